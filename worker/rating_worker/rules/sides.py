"""From the `sides` of an event to seats, in an order that does not depend on how they were sent."""

from collections.abc import Sequence

from rating_schemas import Side, SidePlayer
from rating_worker.rules.contest import Contest, contest_of
from rating_worker.rules.match import Match


def seat_sides(match: Match, sides: Sequence[Side]) -> None:
    """Fills in who played, and how it ended."""
    teams = [(side.place or 0, sorted(map(_as_object, side.players), key=_order)) for side in sides]
    teams.sort(key=lambda team: (team[0], list(map(_order, team[1]))))
    players = [player for _, team in teams for player in team]
    unplaced = [number for number, side in enumerate(sides, 1) if side.place is None]
    match.contest = contest_of(
        tuple(player.kind for player in players),
        tuple(player.left for player in players),
        tuple(len(team) for _, team in teams),
        () if unplaced else tuple(place for place, _ in teams),
    )
    match.player_ids = tuple(player.id for player in players)
    match.accounts = tuple(player.id if player.kind == "account" else None for player in players)
    if any(player.name for player in players):
        match.names = tuple(player.name for player in players)
    if "guest" in match.contest.kinds:
        match.brought = tuple((player.rating, player.games) for player in players)
    if unplaced:
        match.result_error = (
            f"sides: side {unplaced[0]}: place: required of a finished game; "
            "send a whole number from 1 for every side"
        )


def lineup(contest: Contest, accounts: Sequence[str | None]) -> list[str]:
    """Each side in words, best first. Equal for two games just if the same happened in both."""
    ranks = {place: rank for rank, place in enumerate(sorted(set(contest.places)), 1)}
    sides = []
    for side, seats in enumerate(contest.sides):
        names = (
            (repr(accounts[seat]) if accounts[seat] else "no account")
            + " (left)" * contest.left[seat]
            for seat in seats
        )
        sides.append((ranks[contest.places[side]] if ranks else 0, " with ".join(sorted(names))))
    return [f"{names} in place {rank}" if rank else names for rank, names in sorted(sides)]


def _as_object(player: str | SidePlayer) -> SidePlayer:
    return _ACCOUNT.model_copy(update={"id": player}) if isinstance(player, str) else player


def _order(player: SidePlayer) -> tuple[str, str, str]:
    # Players without an id differ only in the rest.
    return player.id or "", player.kind, "" if player.id else player.model_dump_json()


_ACCOUNT = SidePlayer(id="anybody")
