"""Old history, which lives in a database instead of Redis.

Redis alone says how much that is, in `Offloaded`. Rows beyond it are never read, so a copy counts
from the one step in which Redis lets go of it. Only `extent`, `fingerprints` and `url` do without
SQLAlchemy, so the rest is imported on first use.
"""
