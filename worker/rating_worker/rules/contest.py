"""The shape of a game and how it ended: all that a model knows of it besides standings and time."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from functools import lru_cache
from itertools import accumulate, groupby
from typing import Literal

import msgspec

from rating_schemas.fields import Kind

Finish = Literal["win", "draw", "loss"]
# What a model has learned about a pool as a whole. Only that model knows what the numbers mean.
Learned = tuple[float, ...]


class Contest(msgspec.Struct, frozen=True, cache_hash=True, gc=False):
    """Holds no player ids, so most games share a few cached instances. Make it with `contest_of`.

    Seats are numbered from 0, side after side.
    """

    # For each seat.
    kinds: tuple[Kind, ...]
    left: tuple[bool, ...]
    # For each side. Lower places are better, and a game without a result has none.
    sides: tuple[range, ...]
    places: tuple[int, ...]
    # True for a one-on-one game in which seat 0 had the first move or the home ground.
    has_first_seat: bool
    # For each seat, and derived from the above. Without places, the last two are empty.
    # A player who left has a loss and scores 0, whatever the place of their side.
    side_of: tuple[int, ...]
    finishes: tuple[Finish, ...]
    scores: tuple[float, ...]
    # Set only if `has_first_seat`, and only under a ruleset that uses them.
    margin: float = 1
    neutral: bool = False
    has_scores: bool = False
    # The pool's learned values before the game. A verdict stores them separately, by pool.
    learned: Learned = ()

    def against(self, seat: int) -> list[tuple[int, float]]:
        """Each other side, and this player's score against it."""
        own = self.side_of[seat]
        sides = range(len(self.sides))
        return [(side, self.score_against(seat, side)) for side in sides if side != own]

    def score_against(self, seat: int, side: int) -> float:
        mine, theirs = self.places[self.side_of[seat]], self.places[side]
        return 0.0 if self.left[seat] or mine > theirs else 1.0 if mine < theirs else 0.5

    def rank(self, seat: int) -> int:
        """The place as on a podium, whatever numbers were sent: after two firsts comes a third."""
        own = self.places[self.side_of[seat]]
        return 1 + sum(other < own for other in self.places)

    def knowing(self, learned: Learned | None) -> "Contest":
        return msgspec.structs.replace(self, learned=learned) if learned else self

    @property
    def is_uneven(self) -> bool:
        return len(set(map(len, self.sides))) > 1

    def sole_opponent(self, seat: int) -> int | None:
        if len(self.sides) > 2:
            return None
        others = self.sides[1 - self.side_of[seat]]
        return others[0] if len(others) == 1 else None


@lru_cache(1024)
def contest_of(
    kinds: tuple[Kind, ...],
    left: tuple[bool, ...],
    sizes: tuple[int, ...],
    places: tuple[int, ...],
    has_first_seat: bool = False,
) -> Contest:
    sides = tuple(
        range(end - size, end) for size, end in zip(sizes, accumulate(sizes), strict=True)
    )
    side_of = tuple(side for side, seats in enumerate(sides) for _ in seats)
    finishes: tuple[Finish, ...] = ()
    scores: tuple[float, ...] = ()
    if places:
        best = min(places)
        at_best: Finish = "win" if places.count(best) == 1 else "draw"
        seats = list(zip(side_of, left, strict=True))
        finishes = tuple(
            "loss" if gone or places[side] != best else at_best for side, gone in seats
        )
        ranking = sorted(places)
        # A side gets 1 point for each side behind it, and half a point for each side tied with it.
        points = [
            len(places) - (bisect_left(ranking, place) + bisect_right(ranking, place) + 1) / 2
            for place in places
        ]
        scores = tuple(0.0 if gone else points[side] / (len(sides) - 1) for side, gone in seats)
    return Contest(kinds, left, sides, places, has_first_seat, side_of, finishes, scores)


def parties(contest: Contest) -> Sequence[tuple[int, list[tuple[int, float]], int]]:
    """Groups adjacent seats of equal side and scores, as (side, `against`, number of seats)."""
    if len(scores := contest.scores) == 2:
        return (0, [(1, scores[0])], 1), (1, [(0, scores[1])], 1)
    return _parties(msgspec.structs.replace(contest, learned=()) if contest.learned else contest)


@lru_cache(256)
def _parties(contest: Contest) -> list[tuple[int, list[tuple[int, float]], int]]:
    seats = range(len(contest.kinds))
    runs = groupby(seats, lambda seat: (contest.side_of[seat], contest.left[seat]))
    listed = [(side, list(run)) for (side, _), run in runs]
    return [(side, contest.against(run[0]), len(run)) for side, run in listed]


def endings(sizes: tuple[int, ...], side: int, has_first_seat: bool = False) -> list[Contest]:
    """Four contests for previews: this side wins alone, all tie, it is last alone, it walks out."""
    account: tuple[Kind] = ("account",)
    kinds = account * sum(sizes)
    nobody = (False,) * sum(sizes)
    its_players = tuple(each == side for each, size in enumerate(sizes) for _ in range(size))
    return [
        contest_of(
            kinds,
            left,
            sizes,
            tuple(mine if each == side else others for each in range(len(sizes))),
            has_first_seat,
        )
        for mine, others, left in (
            (1, 2, nobody),
            (1, 1, nobody),
            (2, 1, nobody),
            (2, 1, its_players),
        )
    ]


class _AsIfEach(Contest, frozen=True, cache_hash=True, gc=False):
    """A hypothetical contest: each seat gets its `scores` value against every other side."""

    def score_against(self, seat: int, side: int) -> float:
        return self.scores[seat]


def endings_of_each(sizes: tuple[int, ...], has_first_seat: bool) -> list[list[Contest]]:
    """For each side, contests that move its own players as its `endings` do.

    A side's change rests only on its own scores, so in a large field four contests serve them all.
    """
    if len(sizes) == 2:
        return [endings(sizes, side, has_first_seat) for side in range(2)]
    tie, seats = endings(sizes, 0)[1], sum(sizes)

    def as_if(finish: Finish, score: float, left: bool = False) -> Contest:
        each = _AsIfEach(*msgspec.structs.astuple(tie))
        return msgspec.structs.replace(
            each, finishes=(finish,) * seats, scores=(score,) * seats, left=(left,) * seats
        )

    return [[as_if("win", 1.0), tie, as_if("loss", 0.0), as_if("loss", 0.0, True)]] * len(sizes)
