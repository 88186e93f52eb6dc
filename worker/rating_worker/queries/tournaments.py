"""A tournament's games and its table. An index avoids reading any other games."""

from collections import defaultdict
from dataclasses import dataclass, field
from math import fsum

from rating_worker.errors import NotFound
from rating_worker.ledger.view import GameView
from rating_worker.queries.reader import Reader
from rating_worker.queries.reports import Tournament, TournamentRow
from rating_worker.rules.aliases import shown_name
from rating_worker.rules.models.base import expected, side_ratings, whole

_FURTHEST_FROM_THE_OPPONENTS = 800


@dataclass
class _Entrant:
    games: int = 0
    score: float = 0
    delta: int = 0
    # An opposing side's rating -> games against it. With n opposing sides, each counts as 1/n game.
    faced: defaultdict[float, float] = field(default_factory=lambda: defaultdict(float))


def games_of(reader: Reader, name: str) -> list[GameView]:
    """The games of any class whose latest version belongs to the tournament, oldest first."""
    numbers = [n for n in reader.other_games.of_tournament(name) if n <= reader.journal.length]
    game_ids = list(dict.fromkeys(reader.journal[number].game_id or "" for number in numbers))
    games = reader.games_in_batches(game_ids)
    if own := [game for game in games if game.verdict.tournament == name]:
        return sorted(own, key=lambda game: game.first.number)
    raise NotFound(f"No game has the tournament {name!r}. Names are case-sensitive.")


def tournament(reader: Reader, name: str) -> Tournament:
    games = [game for game in games_of(reader, name) if game.stands_as_rated]
    holder, entrants = reader.state().holder, defaultdict[str, _Entrant](_Entrant)
    for game in games:
        pool = next(iter(game.verdict.moves))
        before, contest = game.verdict.found_in(pool)
        ratings = side_ratings(before, contest)
        for stake in game.seated_stakes:
            if stake.pool == pool and stake.counts and stake.seat is not None:
                entrant = entrants[holder(stake.account)]
                entrant.games += 1
                entrant.score += contest.scores[stake.seat]
                entrant.delta += stake.points
                for side, _ in contest.against(stake.seat):
                    entrant.faced[ratings[side]] += 1 / (len(ratings) - 1)
    accounts = reader.stored.accounts(entrants)
    rows = [
        TournamentRow(
            player_id=player_id,
            name=shown_name(player_id, accounts[player_id].name),
            games=entrant.games,
            score=round(entrant.score, 6),
            performance=_performance(entrant),
            delta=entrant.delta,
        )
        for player_id, entrant in entrants.items()
    ]
    rows.sort(key=lambda row: (-row.score, -row.performance, row.player_id))
    return Tournament(name=name, games=len(games), rows=rows)


def _performance(entrant: _Entrant) -> int:
    faced = entrant.faced.items()
    mean = fsum(rating * games for rating, games in faced) / entrant.games
    low, high = mean - _FURTHEST_FROM_THE_OPPONENTS, mean + _FURTHEST_FROM_THE_OPPONENTS
    while high - low > 1e-4:
        middle = (low + high) / 2
        if sum(games * expected(middle - rating) for rating, games in faced) < entrant.score:
            low = middle
        else:
            high = middle
    return whole(round(high, 3))
