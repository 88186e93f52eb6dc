"""Rating rules: pure functions of a ruleset, a game and two standings."""
