"""Brings Redis back in line with the database, after it was emptied, rolled back or damaged."""
