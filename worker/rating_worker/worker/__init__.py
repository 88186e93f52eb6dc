"""The live worker: its loop of commits, and what it shows of itself."""
