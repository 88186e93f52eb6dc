"""The rating models. Each has a file, with its section of a ruleset and its arithmetic."""
