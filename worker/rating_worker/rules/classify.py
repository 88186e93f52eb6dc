"""Decides a game's class, and refuses an event that lacks what the ruleset requires."""

from msgspec.structs import replace

from rating_schemas.fields import GameClass
from rating_schemas.inbound import RatingSet
from rating_worker.errors import Rejected
from rating_worker.rules.match import Match, without_computers
from rating_worker.rules.ruleset import Ruleset
from rating_worker.rules.seats import missing_result


def as_seen_by(ruleset: Ruleset, game: Match) -> tuple[Ruleset, Match]:
    """The rules for this game, and the match without computer-only sides if they ignore those."""
    rules = ruleset
    if game.game in ruleset.tables:
        rules, game = ruleset.tables[game.game], replace(game, table=game.game)
    elif ruleset.only_listed_games:
        raise Rejected(
            f"game: got {game.game!r}, which {ruleset.name} does not list; send one of "
            f"{', '.join(ruleset.tables)}, or adopt a ruleset with a table for it"
        )
    return rules, without_computers(game) if rules.rate_around_computers else game


def classify(ruleset: Ruleset, game: Match) -> tuple[GameClass, str]:
    """The class and its reason, by what the game itself says. A ban or a limit may still bar it."""
    if game.mode != "online":
        return "offline", game.mode
    if game.seating_error:
        raise Rejected(game.seating_error)
    contest, termination = game.contest, game.termination
    if "computer" in contest.kinds:
        return "computer", "computer_seat"
    if termination == "abandoned" or termination == "timeout_takeover":
        return "abandoned", termination
    if termination == "aborted":
        return "aborted", "aborted"
    half_moves, minimum = game.half_moves, ruleset.minimum_half_moves
    if half_moves is not None and half_moves < minimum:
        return "aborted", "too_few_moves"

    if not contest.places:
        raise Rejected(missing_result(game))
    if not game.rated:
        if game.rated is None:
            raise Rejected("rated: required of a finished game; send true or false")
        return "casual", "not_rated"
    if "guest" in contest.kinds and not ruleset.rate_guests:
        return "casual", "guest"
    if ruleset.uneven_sides == "casual" and not contest.has_first_seat and contest.is_uneven:
        return "casual", "uneven_sides"

    if half_moves is None and minimum:
        raise Rejected(
            f"half_moves: required, since {ruleset.name} aborts games under {minimum}; "
            "send the number of turns played"
        )
    if game.clock_seconds is None and ruleset.pools.by_speed:
        raise Rejected(
            f"clock_seconds: required, since {ruleset.name} pools by speed; "
            "send each player's starting time, or 0 for an untimed game"
        )
    if game.ended_at is None and ruleset.seconds_between_rated_games:
        raise Rejected(
            f"ended_at: required, since {ruleset.name} limits how often games are rated; "
            "send RFC 3339 or Unix time"
        )
    return "rated", "rated"


def check_set(ruleset: Ruleset, event: RatingSet, pool: str, new_account_standing: bool) -> None:
    if not ruleset.can_have(pool):
        raise Rejected(
            f"pool: {ruleset.name} has no pool {pool!r}; send {ruleset.pools_in_words(pool)}"
        )
    ruleset = ruleset.for_pool(pool)
    if ruleset.lowest_rating is not None and event.rating < ruleset.lowest_rating:
        raise Rejected(
            f"rating: under {ruleset.name}'s floor; send {ruleset.lowest_rating} or more"
        )
    if new_account_standing and event.games is None:
        raise Rejected(
            "games: required for a new standing, since K depends on it; "
            "send the number of rated games played so far"
        )
