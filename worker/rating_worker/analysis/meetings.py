"""Rated games as each player met each opponent, sorted by player in a temporary file."""

import statistics
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

from rating_worker.ledger.records import Verdict
from rating_worker.rules.models.base import side_ratings
from rating_worker.store.state.scratch import temporary_database

# In half-moves, for a pool that has too few games to show how long they usually are.
_QUICK_UNLESS_KNOWN = 20
_GAMES_THAT_SHOW_A_LENGTH = 200
_QUICK_SHARE_OF_USUAL = 1 / 3


class Meeting(NamedTuple):
    player: str
    opponent: str
    game_id: str
    # The game's place in the log.
    order: int
    pool: str
    score: float
    # A game weighs 1, shared among the sides that the player faced.
    weight: float
    # The player's side's rating before the game, less the opponent's side's.
    lead: float
    # What the game moved the player's rating by, and the opponent's.
    points: int
    their_points: int
    # The rated games that the two had played before it, against anybody.
    games_of_both: int
    # 0 if the loser left a game of unknown length.
    half_moves: int | None


class Meetings:
    """Of a game of many sides it keeps only those with a winner, since no others feed anybody."""

    def __init__(self, games: Iterable[Verdict]) -> None:
        # Player -> their rated games, including any from before those that were read.
        self.games: Counter[str] = Counter()
        self._lengths: defaultdict[str, Counter[int]] = defaultdict(Counter)
        self._database = temporary_database(
            f"CREATE TABLE meetings ({', '.join(f'[{name}]' for name in Meeting._fields)});"
        )
        self._database.executemany(
            f"INSERT INTO meetings VALUES ({', '.join('?' * len(Meeting._fields))})",
            (meeting for order, game in enumerate(games) for meeting in self._of(order, game)),
        )
        self._database.execute("CREATE INDEX by_player ON meetings (player)")
        self._quick_up_to = {pool: _quick_up_to(seen) for pool, seen in self._lengths.items()}

    def __del__(self) -> None:
        self._database.close()

    def by_player(self) -> Iterator[tuple[str, list[Meeting]]]:
        """Each player's, oldest first."""
        rows = self._database.execute("SELECT * FROM meetings ORDER BY player, rowid")
        for player, own in groupby(map(Meeting._make, rows), attrgetter("player")):
            yield player, list(own)

    def is_quick(self, meeting: Meeting) -> bool:
        limit = self._quick_up_to.get(meeting.pool, 0)
        return meeting.half_moves is not None and meeting.half_moves <= limit

    def _of(self, order: int, verdict: Verdict) -> Iterator[Meeting]:
        contest, half_moves = verdict.contest, verdict.half_moves
        pool, moves = next(iter(verdict.moves.items()))
        if half_moves is not None:
            self._lengths[pool][half_moves] += 1
        ratings = side_ratings([move.before for move in moves], contest)
        seated = [
            (seat, contest.side_of[seat], player)
            for seat, player in enumerate(verdict.accounts)
            if player is not None
        ]
        winners = [each for each in seated if contest.finishes[each[0]] != "loss"]
        weight = 1 / (len(ratings) - 1)
        for seat, side, player in seated:
            self.games[player] = max(self.games[player], moves[seat].old_games) + 1
            for other, its_side, opponent in (
                winners if contest.finishes[seat] == "loss" else seated
            ):
                if its_side != side and opponent != player:
                    left = contest.left[seat] or contest.left[other]
                    yield Meeting(
                        player,
                        opponent,
                        verdict.game_id,
                        order,
                        pool,
                        contest.score_against(seat, its_side),
                        weight,
                        ratings[side] - ratings[its_side],
                        moves[seat].delta,
                        moves[other].delta,
                        moves[seat].old_games + moves[other].old_games,
                        0 if half_moves is None and left else half_moves,
                    )


def _quick_up_to(lengths: Counter[int]) -> float:
    """Twenty half-moves are a rout in chess, and a whole game of Connect Four."""
    if lengths.total() < _GAMES_THAT_SHOW_A_LENGTH:
        return _QUICK_UNLESS_KNOWN
    return statistics.median(lengths.elements()) * _QUICK_SHARE_OF_USUAL
