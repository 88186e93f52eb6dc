"""Read-only pages and JSON over the same look-ups as the command line."""
