"""Every write that a person can ask for, and `verify`. Commands and routes only call these."""
