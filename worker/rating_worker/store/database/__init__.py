"""SQLite or PostgreSQL. `sql` and `tables` load SQLAlchemy, so they are imported on first use."""
