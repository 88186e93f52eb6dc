"""Everything that knows how state and streams are kept."""
