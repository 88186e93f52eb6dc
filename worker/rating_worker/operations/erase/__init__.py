"""Replaces players' ids by aliases, and drops their names, wherever a realm keeps them."""
