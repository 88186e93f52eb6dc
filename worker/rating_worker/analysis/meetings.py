"""Rated games as each player met each opponent, parted by player in a temporary file."""

import statistics
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache
from zlib import crc32

import msgspec

from rating_worker.ledger.records import Verdict
from rating_worker.rules.contest import Contest
from rating_worker.rules.models.base import side_ratings
from rating_worker.store.state.scratch import temporary_database

# In half-moves, for a pool that has too few games to show how long they usually are.
_QUICK_UNLESS_KNOWN = 20
_GAMES_THAT_SHOW_A_LENGTH = 200
_QUICK_SHARE_OF_USUAL = 1 / 3
_GAMES_IN_MEMORY = 20_000


class Meeting(msgspec.Struct, array_like=True, gc=False):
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
    """Two players who both lost a game do not meet in it, since neither fed the other."""

    def __init__(self, games: Iterable[Verdict], about_how_many: int) -> None:
        # Player -> their rated games, including any from before those that were read.
        self.games: dict[str, int] = {}
        self._lengths: defaultdict[str, Counter[int]] = defaultdict(Counter)
        self._parts = about_how_many // _GAMES_IN_MEMORY + 1
        self._database = temporary_database(
            "CREATE TABLE meetings (part, packed); CREATE INDEX by_part ON meetings (part);"
        )
        unsaved: defaultdict[str, list[Meeting]] = defaultdict(list)
        seats = 0
        for order, game in enumerate(games):
            self._note(order, game, unsaved)
            if (seats := seats + len(game.accounts) ** 2) >= 4 * _GAMES_IN_MEMORY:
                self._save(unsaved)
                seats = 0
        self._save(unsaved)
        self._quick_up_to = {pool: _quick_up_to(seen) for pool, seen in self._lengths.items()}

    def __del__(self) -> None:
        self._database.close()

    def _save(self, unsaved: dict[str, list[Meeting]]) -> None:
        parts: defaultdict[int, list[list[Meeting]]] = defaultdict(list)
        for player, own in unsaved.items():
            parts[crc32(player.encode()) % self._parts].append(own)
        rows = ((part, msgspec.msgpack.encode(each)) for part, each in parts.items())
        self._database.executemany("INSERT INTO meetings VALUES (?, ?)", rows)
        unsaved.clear()

    def by_player(self) -> Iterator[list[Meeting]]:
        """Each player's, oldest first."""
        for part in range(self._parts):
            players: defaultdict[str, list[Meeting]] = defaultdict(list)
            query = "SELECT packed FROM meetings WHERE part = ? ORDER BY rowid"
            for (packed,) in self._database.execute(query, [part]):
                for own in msgspec.msgpack.decode(packed, type=list[list[Meeting]]):
                    players[own[0].player] += own
            yield from players.values()

    def is_quick(self, meeting: Meeting) -> bool:
        limit = self._quick_up_to.get(meeting.pool, 0)
        return meeting.half_moves is not None and meeting.half_moves <= limit

    def _note(self, order: int, verdict: Verdict, unsaved: dict[str, list[Meeting]]) -> None:
        contest, half_moves, accounts = verdict.contest, verdict.half_moves, verdict.accounts
        pool, moves = next(iter(verdict.moves.items()))
        if half_moves is not None:
            self._lengths[pool][half_moves] += 1
        ratings = side_ratings([move.before for move in moves], contest)
        weight, games = 1 / (len(ratings) - 1), self.games
        for player, move, (side, met) in zip(accounts, moves, _who_meets(contest), strict=True):
            if player is None:
                continue
            games[player] = max(games.get(player, 0), move.old_games) + 1
            for other, its_side, score, left in met:
                if (opponent := accounts[other]) is not None and opponent != player:
                    unsaved[player].append(
                        Meeting(
                            player,
                            opponent,
                            verdict.game_id,
                            order,
                            pool,
                            score,
                            weight,
                            ratings[side] - ratings[its_side],
                            move.delta,
                            moves[other].delta,
                            move.old_games + moves[other].old_games,
                            0 if half_moves is None and left else half_moves,
                        )
                    )


@lru_cache(64)
def _who_meets(contest: Contest) -> list[tuple[int, list[tuple[int, int, float, bool]]]]:
    """For each seat: its side, and each opponent's seat, side, the score and if either left."""
    seats = list(enumerate(contest.side_of))
    winners = [each for each in seats if contest.finishes[each[0]] != "loss"]
    return [
        (
            side,
            [
                (
                    other,
                    its,
                    contest.score_against(seat, its),
                    contest.left[seat] or contest.left[other],
                )
                for other, its in (winners if contest.finishes[seat] == "loss" else seats)
                if its != side
            ],
        )
        for seat, side in seats
    ]


def _quick_up_to(lengths: Counter[int]) -> float:
    """Twenty half-moves are a rout in chess, and a whole game of Connect Four."""
    if lengths.total() < _GAMES_THAT_SHOW_A_LENGTH:
        return _QUICK_UNLESS_KNOWN
    return statistics.median(lengths.elements()) * _QUICK_SHARE_OF_USUAL
