"""A realm's database, on SQLite or PostgreSQL: the log, and any history that has left Redis."""
