"""The part of a game server that reports finished games."""

import os
import time
import uuid
from datetime import UTC, datetime

from rating_schemas import GameEnded
from rating_worker import Client, RatingError

ratings = Client(os.environ.get("RATING_REDIS_URL", "redis://127.0.0.1:6379"))


def report(game: GameEnded) -> None:
    """After an error the game may or may not be in the log. A repeat counts once, so resend."""
    while True:
        try:
            ratings.emit(game)
            return
        except RatingError as error:
            print(f"Will resend {game.game_id}: {error}", flush=True)
            time.sleep(1)


# Choose the id when the game starts, and store it with the game: every resend needs the same one.
game_id = uuid.uuid4().hex
report(
    GameEnded(
        game_id=game_id,
        white="ana",
        black="ben",
        result="white",
        rated=True,
        termination="resignation",
        half_moves=41,
        clock_seconds=300,
        ended_at=datetime.now(UTC),
    )
)
print(f"Reported {game_id}")
