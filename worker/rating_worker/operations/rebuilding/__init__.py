"""Folding the log again beside a busy worker, for replay, restore, verify and erase."""
