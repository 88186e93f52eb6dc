"""Two seats as `white` and `black`, and how two versions of a game differ."""

from collections.abc import Sequence
from functools import cache
from itertools import zip_longest
from typing import Protocol

from rating_schemas.fields import Kind, Result, Seat, Termination
from rating_worker.errors import Rejected
from rating_worker.rules.aliases import is_alias
from rating_worker.rules.contest import Contest, contest_of
from rating_worker.rules.match import Match
from rating_worker.rules.problems import quoted

_SEATS: tuple[Seat, Seat] = ("white", "black")
_PLACES: dict[Result | None, tuple[int, ...]] = {
    "white": (1, 2),
    "black": (2, 1),
    "draw": (1, 1),
    None: (),
}
_RESULTS = {places: result for result, places in _PLACES.items()}
# A placeholder for erased players. It cannot equal an id, since no id begins with a space.
_ERASED = " (erased)"


@cache
def duel(
    result: Result | None,
    walkout: bool = False,
    white_kind: Kind = "account",
    black_kind: Kind = "account",
) -> Contest:
    left = walkout and result == "black", walkout and result == "white"
    return contest_of((white_kind, black_kind), left, (1, 1), _PLACES[result], True)


def margin_of(match: Match) -> float | None:
    """The distance between the two scores, if the game has them."""
    for seat, score in zip(_SEATS, match.tally, strict=False):
        if score is None or isinstance(score, str):
            raise Rejected(
                f"{seat}_score: got {quoted(score)}; send both scores as numbers, or neither"
            )
    return abs(float(match.tally[0] or 0) - float(match.tally[1] or 0)) if match.tally else None


def is_neutral(match: Match) -> bool:
    if isinstance(match.neutral, str):
        raise Rejected(f"neutral: got {quoted(match.neutral)}; send true or false")
    return match.neutral


def seat_name(contest: Contest, seat: int) -> Seat | None:
    return _SEATS[seat] if contest.has_first_seat else None


def seat_labels(contest: Contest) -> tuple[str, ...]:
    """What tells the seats apart in the id of an announcement."""
    return _SEATS if contest.has_first_seat else tuple(map(str, range(len(contest.kinds))))


def result_of(contest: Contest) -> Result | None:
    return _RESULTS[contest.places] if contest.has_first_seat else None


def missing_result(match: Match) -> str:
    return match.result_error or "result: required of a finished game; send white, black or draw"


class Version(Protocol):
    """The fields of a `Match` or `Verdict` that tell a resent game from a conflicting one."""

    contest: Contest
    accounts: tuple[str | None, ...]
    rated: bool | None
    termination: Termination


def differences(first: Version, second: Version) -> list[str]:
    """Describes each field in which two versions differ. Empty if the second repeats the first.

    An erased player's original id is unknown, so their alias matches any other account.
    """
    were, are = first.accounts, second.accounts
    found = []
    then: dict[str, object] = {"rated": first.rated, "termination": first.termination}
    now: dict[str, object] = {"rated": second.rated, "termination": second.termination}
    if first.contest.has_first_seat and second.contest.has_first_seat:
        are = tuple(
            was if id_ and is_alias(was) else id_ for was, id_ in zip(were, are, strict=True)
        )
        then, now = (
            _duel_fields(first.contest, were) | then,
            _duel_fields(second.contest, are) | now,
        )
    else:
        if any(map(is_alias, were)):
            were = tuple(_ERASED if is_alias(was) else was for was in were)
            are = tuple(_ERASED if id_ and id_ not in were else id_ for id_ in are)
        lineups = lineup(first.contest, were), lineup(second.contest, are)
        pairs = zip_longest(*lineups, fillvalue="no more")
        found = [f"sides: {a:.200}, not {b:.200}" for a, b in pairs if a != b][:1]
    return found + [
        f"{field} {quoted(then[field])}, not {quoted(now[field])}"
        for field in then
        if then[field] != now[field]
    ]


def _duel_fields(contest: Contest, accounts: tuple[str | None, ...]) -> dict[str, object]:
    return {"white": accounts[0], "black": accounts[1], "result": result_of(contest)}


def lineup(contest: Contest, accounts: Sequence[str | None]) -> list[str]:
    """Each side in words, best first. Equal for two games only if sides and results are."""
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
