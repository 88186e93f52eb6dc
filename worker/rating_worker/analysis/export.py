"""A realm's standings, games and changes as flat rows, in constant memory.

Where an event has a field, the column has that field's name, so that `import` reads the rows back.
"""

import hashlib
from collections.abc import Iterable, Iterator
from datetime import datetime
from itertools import chain
from typing import Any

import msgspec

from rating_worker.analysis.games import JudgedGame, judged_games
from rating_worker.ledger.entries import Entry, id_order, parse
from rating_worker.ledger.records import Record, Verdict
from rating_worker.queries.history import records_of
from rating_worker.queries.reader import Reader
from rating_worker.rules.match import Match
from rating_worker.rules.seats import result_of, seat_name
from rating_worker.store.log import BATCH
from rating_worker.store.scratch import temporary_database


class StandingRow(msgspec.Struct, gc=False):
    player_id: str
    pool: str
    name: str | None
    kind: str
    hidden: bool
    rating: int
    games: int
    wins: int
    draws: int
    losses: int
    peak: int
    provisional: bool
    exact_rating: float | None
    deviation: float | None
    volatility: float | None
    played_at: datetime | None
    log_id: str
    event_id: str
    exported: bool = True


class GameRow(msgspec.Struct, gc=False, rename={"game_class": "class"}):
    game_id: str
    ended_at: datetime
    game_class: str
    reason: str
    annulled: bool
    rated: bool | None
    termination: str
    half_moves: int | None
    log_id: str
    white: str | None = None
    black: str | None = None
    result: str | None = None
    white_kind: str | None = None
    black_kind: str | None = None
    sides: list[dict[str, Any]] | None = None
    # The journal does not keep the rest, so it comes from the game's entry.
    mode: str | None = None
    game: str | None = None
    clock_seconds: float | None = None
    increment_seconds: float | None = None
    white_score: float | str | None = None
    black_score: float | str | None = None
    neutral: bool | str | None = None
    white_rating: int | None = None
    white_games: int | None = None
    black_rating: int | None = None
    black_games: int | None = None
    white_name: str | None = None
    black_name: str | None = None


class ChangeRow(msgspec.Struct, gc=False):
    player_id: str
    pool: str
    old_rating: int
    new_rating: int
    delta: int
    cause: str
    occurred_at: datetime
    log_id: str
    reason: str | None
    game_id: str | None = None
    seat: str | None = None
    place: int | None = None
    score: float | None = None
    opponent_id: str | None = None


def standings(reader: Reader, position: str, player_id: str | None) -> Iterator[StandingRow]:
    """By id. `position` tells this export's event ids from those of a later one."""
    for player_ids in _sorted_ids(reader) if player_id is None else [[player_id]]:
        accounts = reader.stored.accounts(player_ids)
        for id_ in filter(accounts.__contains__, player_ids):
            account = accounts[id_]
            for pool, held in sorted(account.standings.items()):
                digest = hashlib.sha256(f"{pool}:{id_}".encode()).hexdigest()[:24]
                yield StandingRow(
                    id_,
                    pool,
                    account.name,
                    "computer" if account.computer else "account",
                    account.hidden,
                    held.rating,
                    held.games,
                    held.wins,
                    held.draws,
                    held.losses,
                    held.peak,
                    held.provisional,
                    held.exact_rating,
                    held.deviation,
                    held.volatility,
                    held.played_at,
                    held.log_id,
                    f"export:{position}:{digest}",
                )


def _sorted_ids(reader: Reader) -> Iterator[list[str]]:
    """Each once, which Redis's scan does not promise."""
    database = temporary_database("CREATE TABLE ids (id TEXT PRIMARY KEY) WITHOUT ROWID;")
    try:
        for found in reader.stored.account_ids(BATCH):
            database.executemany("REPLACE INTO ids VALUES (?)", zip(found, strict=True))
        cursor = database.execute("SELECT id FROM ids ORDER BY id")
        while rows := cursor.fetchmany(BATCH):
            yield [id_ for (id_,) in rows]
    finally:
        database.close()


def games(reader: Reader, log: Iterable[list[Entry]], player_id: str | None) -> Iterator[GameRow]:
    """Of every class. A player's include those from which a correction has since removed them."""
    entries = chain.from_iterable(log)
    entry = next(entries, None)
    for game in judged_games(reader):
        if player_id is not None and not _seats(game, player_id):
            continue
        while entry and entry[0] != game.log_id and id_order(entry[0]) < id_order(game.log_id):
            entry = next(entries, None)
        sent = None
        if entry and entry[0] == game.log_id:
            sent, entry = parse(entry[1]), next(entries, None)
        yield _game_row(game, sent if isinstance(sent, Match) else None, player_id)


def _seats(game: JudgedGame, player_id: str) -> bool:
    return player_id in game.verdict.accounts or any(
        version.verdict and player_id in version.verdict.accounts for version in game.versions
    )


def _game_row(game: JudgedGame, sent: Match | None, named: str | None) -> GameRow:
    """Only the player who is `named` has their display name in it."""
    verdict = game.verdict
    contest = verdict.contest
    row = GameRow(
        verdict.game_id,
        game.ended_at,
        verdict.game_class,
        verdict.reason,
        game.annulled,
        # Or an import would rate it again.
        verdict.rated and not game.annulled,
        verdict.termination,
        verdict.half_moves,
        game.log_id,
    )
    ids, brought = (sent.player_ids, sent.brought) if sent else (verdict.accounts, ())
    names = []
    if sent:
        row.mode, row.game = sent.mode, sent.game
        row.clock_seconds, row.increment_seconds = sent.clock_seconds, sent.increment_seconds
        if named is not None:
            names = [n if id_ == named else None for id_, n in zip(ids, sent.names, strict=False)]
    elif verdict.game_class == "offline":
        row.mode = verdict.reason
    if contest.has_first_seat:
        row.white, row.black = ids
        row.result = result_of(contest)
        row.white_kind, row.black_kind = contest.kinds
        if sent:
            row.white_score, row.black_score = sent.tally or (None, None)
            row.neutral = sent.neutral
        if brought:
            (row.white_rating, row.white_games), (row.black_rating, row.black_games) = brought
        if names:
            row.white_name, row.black_name = names
        return row

    def player(seat: int) -> object:
        rating, games = brought[seat] if brought else (None, None)
        details = {
            "name": names[seat] if names else None,
            "kind": None if contest.kinds[seat] == "account" else contest.kinds[seat],
            "rating": rating,
            "games": games,
            "left": contest.left[seat] or None,
        }
        given = {name: value for name, value in details.items() if value is not None}
        return {"id": ids[seat], **given} if given or ids[seat] is None else ids[seat]

    row.sides = [{"players": list(map(player, seats))} for seats in contest.sides]
    for side, place in zip(row.sides, contest.places, strict=False):
        side["place"] = place
    return row


def changes(reader: Reader, player_id: str | None) -> Iterator[ChangeRow]:
    """Every move of an account's rating, oldest first."""
    if player_id is None:
        return chain.from_iterable(map(_change_rows, reader.journal.after(0)))
    account = reader.stored.accounts([player_id]).get(player_id)
    chained = records_of(reader, player_id, account.latest_record) if account else ()
    numbers = [number for number, _ in chained]
    rows = chain.from_iterable(_change_rows(reader.journal[n]) for n in reversed(numbers))
    return (row for row in rows if row.player_id == player_id)


def _change_rows(record: Record) -> Iterator[ChangeRow]:
    verdict = record.verdict
    if verdict and record.kind == "game":
        moved = [
            (player_id, pool, move.delta, move.before.rating + move.delta)
            for pool, moves in verdict.moves.items()
            for player_id, move in zip(verdict.accounts, moves, strict=True)
            if player_id is not None
        ]
    else:
        moved = [(a.player_id, a.pool, a.delta, a.rating) for a in record.adjustments]
    cause = record.kind, record.at, record.log_id, record.note
    for player_id, pool, delta, rating in moved:
        row = ChangeRow(player_id, pool, rating - delta, rating, delta, *cause)
        if verdict:
            _add_game(row, verdict)
        yield row


def _add_game(row: ChangeRow, verdict: Verdict) -> None:
    row.game_id = verdict.game_id
    if row.player_id in verdict.accounts:
        contest, seat = verdict.contest, verdict.accounts.index(row.player_id)
        row.seat = seat_name(contest, seat)
        if contest.places:
            row.place, row.score = contest.places[contest.side_of[seat]], contest.scores[seat]
        if (other := contest.sole_opponent(seat)) is not None:
            row.opponent_id = verdict.accounts[other]
