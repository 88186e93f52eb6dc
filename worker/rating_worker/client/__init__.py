"""What other services import: emit, subscribe and look up."""
