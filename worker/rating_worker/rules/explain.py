"""Why a game got its class, in words."""

from rating_worker.rules.ruleset import Ruleset


def explain_reason(ruleset: Ruleset, reason: str) -> str:
    if reason == "rated":
        return "It was a finished, rated online game."
    return {
        "offline": "It was played offline, and only online games are rated.",
        "pass_and_play": "It was played on one device, and only online games are rated.",
        "computer_seat": "One seat was a computer's, and games against computers are not rated.",
        "abandoned": "Nobody finished it.",
        "timeout_takeover": "A bot took over a seat whose timer ran out.",
        "aborted": "It was aborted.",
        "too_few_moves": (
            "Nobody made a move."
            if ruleset.minimum_half_moves == 1
            else f"It had fewer than {ruleset.minimum_half_moves} half-moves."
        ),
        "not_rated": "It was set up as a casual game.",
        "guest": "One seat was a guest's, and games with guests are not rated.",
        "uneven_sides": "Its sides differed in size, and such games are not rated.",
        "banned": "One of its players was banned, and a banned player's games are not rated.",
        "annulled": "It was annulled, so it moves no rating.",
        "corrected": "It was corrected, and ratings have been recomputed without this version.",
        "pair_limit": (
            f"These two players had already had {ruleset.games_per_pair_per_day} of their games "
            "rated that day (UTC), which is the limit."
        ),
        "rate_limited": (
            f"It ended less than {ruleset.seconds_between_rated_games:g} seconds "
            "from a rated game of one of its players."
        ),
    }[reason]
