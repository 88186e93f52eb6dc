"""A realm in Redis: its head, its log, the fold's state, and the commit that changes them."""
