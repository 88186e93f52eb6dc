"""A made-up league, in which teams keep a known share of their strength from season to season."""

import math
import random
from datetime import UTC, datetime, timedelta


def league(seasons, teams=16, rounds=16, kept=0.6, home=3.0, seed=1):
    """Strength and `home` are in points of margin. A game's luck has a deviation of 12."""
    dice, played = random.Random(seed), []
    strengths = [dice.gauss(0, 7) for _ in range(teams)]
    for season in range(seasons):
        strengths = [kept * s + dice.gauss(0, 7 * math.sqrt(1 - kept**2)) for s in strengths]
        for round_ in range(rounds):
            day = datetime(1960 + season, 9, 5, tzinfo=UTC) + timedelta(days=200 * round_ / rounds)
            order = dice.sample(range(teams), teams)
            for host, guest in zip(order[::2], order[1::2], strict=True):
                margin = round(strengths[host] - strengths[guest] + home + dice.gauss(0, 12))
                played.append(
                    {
                        "game_id": f"g{len(played)}",
                        "white": f"team{host}",
                        "black": f"team{guest}",
                        "result": "white" if margin > 0 else "black" if margin else "draw",
                        "white_score": 20 + max(margin, 0),
                        "black_score": 20 - min(margin, 0),
                        "rated": True,
                        "half_moves": 40,
                        "clock_seconds": 3600,
                        "ended_at": day.isoformat(),
                    }
                )
    return played
