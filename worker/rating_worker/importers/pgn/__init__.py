"""PGN, as Lichess, chess.com, engines and over-the-board files write it."""
