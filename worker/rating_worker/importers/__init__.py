"""Files of games and ratings, read as events."""
