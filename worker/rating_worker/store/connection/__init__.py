"""Reaching Redis. Nothing here knows about ratings."""
