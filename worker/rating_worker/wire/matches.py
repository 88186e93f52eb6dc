"""The one place where a game, however it was sent and read, becomes a `Match`."""

from collections.abc import Sequence
from typing import Any

from rating_schemas import Side, SidePlayer
from rating_schemas.fields import Kind
from rating_schemas.inbound import GameFields
from rating_worker.rules.contest import contest_of
from rating_worker.rules.match import Match
from rating_worker.rules.seats import duel

_ACCOUNT = SidePlayer(id="anybody")
_ACCOUNTS: tuple[Kind, ...] = ("account",)


def match_of(game: GameFields) -> Match:
    """Makes a `Match` from the public model, or from its fast equivalent in quick.py."""
    white, black, white_kind, black_kind = game.white, game.black, game.white_kind, game.black_kind
    seats = white, black
    match = Match(
        game.game_id,
        duel(game.result, game.termination == "walkout", white_kind, black_kind),
        seats,
        seats,
        game.rated,
        game.termination,
        game.mode,
        game.half_moves,
        game.clock_seconds,
        game.increment_seconds,
        game.game,
        game.ended_at,
        game.tournament,
    )
    if game.sides:
        _seat_sides(match, game.sides)
        return match
    if white_kind != "account" or black_kind != "account":
        match.accounts = (
            white if white_kind == "account" else None,
            black if black_kind == "account" else None,
        )
        if "guest" in match.contest.kinds:
            match.brought = (
                (game.white_rating, game.white_games) if white_kind == "guest" else (None, None),
                (game.black_rating, game.black_games) if black_kind == "guest" else (None, None),
            )
    if game.white_name or game.black_name:
        match.names = game.white_name, game.black_name
    if white is None or black is None or white == black:
        match.seating_error = _seating_error(match)
    if game.white_score is not None or game.black_score is not None:
        match.tally = game.white_score, game.black_score
    if game.neutral:
        match.neutral = game.neutral
    return match


def _seating_error(match: Match) -> str | None:
    kinds = match.contest.kinds
    for seat, player_id, kind in zip(("white", "black"), match.player_ids, kinds, strict=True):
        if kind == "account" and player_id is None:
            return f"{seat}: required; send the player's id, or {seat}_kind guest or computer"
    if kinds == ("account", "account"):
        return "black: the same id as white; send two players, or mode pass_and_play"
    return None


def _seat_sides(match: Match, sides: Sequence[Side]) -> None:
    """Seats the players of `sides`, in an order that does not depend on how they were sent."""
    has_details, teams = False, []
    for side in sides:
        for player in side.players:
            has_details |= type(player) is not str
    for side in sides:
        # Bare ids sort as `_seat` would sort them.
        team: list[Any] = sorted(map(_seat, side.players)) if has_details else sorted(side.players)
        teams.append((side.place or 0, team))
    seats, sizes, places = [], [], []
    for place, team in sorted(teams):
        seats += team
        sizes.append(len(team))
        places.append(place)
    if not places[0]:
        unplaced, places = [side.place for side in sides].index(None) + 1, []
        match.result_error = (
            f"sides: side {unplaced}: place: required of a finished game; "
            "send a whole number from 1 for every side"
        )
    kinds, left = _ACCOUNTS * len(seats), (False,) * len(seats)
    match.player_ids = match.accounts = tuple(seats)
    if has_details:
        players = [player for *_, player in seats]
        kinds, left = tuple(it.kind for it in players), tuple(it.left for it in players)
        match.player_ids = tuple(it.id for it in players)
        match.accounts = tuple(it.id if it.kind == "account" else None for it in players)
        if any(it.name for it in players):
            match.names = tuple(it.name for it in players)
        if "guest" in kinds:
            match.brought = tuple((it.rating, it.games) for it in players)
    match.contest = contest_of(kinds, left, tuple(sizes), tuple(places))


def _seat(player: str | SidePlayer) -> tuple[str, str, str, SidePlayer]:
    """A seat's sort key, followed by its player."""
    if isinstance(player, str):
        player = _ACCOUNT.model_copy(update={"id": player})
    # Players without an id can only be ordered by their other fields.
    return player.id or "", player.kind, "" if player.id else player.model_dump_json(), player
