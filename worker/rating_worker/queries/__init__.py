"""What the command line, the pages and the clients read."""
