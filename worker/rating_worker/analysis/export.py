"""A realm's standings, games and changes as flat rows, in constant memory.

Where an event has a field, the column has that field's name, so that `import` reads the rows back.
`own` limits the rows to one person, as `ids_of_person` gives them.
"""

import hashlib
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime
from itertools import chain
from typing import Any

import msgspec

from rating_schemas.inbound import ONLY_IF_EXPORTED
from rating_worker.analysis.games import every_game, in_log_order, merged_people
from rating_worker.ledger.changes import changes as changes_of
from rating_worker.ledger.records import CAUSE_OF, Record
from rating_worker.ledger.times import occurred_at
from rating_worker.ledger.view import GameView, Stage
from rating_worker.operations.rebuilding.placing import Placing
from rating_worker.queries.items import Chain, opponent_of
from rating_worker.queries.reader import Reader, no_such_player
from rating_worker.queries.spans import Span
from rating_worker.rules.match import Match
from rating_worker.rules.models.base import expected_scores
from rating_worker.rules.seasons import all_time_pool
from rating_worker.rules.seats import result_of, seat_name
from rating_worker.store.history.full_log import FullLog
from rating_worker.store.state.log import BATCH
from rating_worker.store.state.realm import Realm
from rating_worker.store.state.scratch import temporary_database
from rating_worker.wire.entries import Entry, parse
from rating_worker.wire.ids import START, id_order

# A row is a `rating.set`, with what else is known of the standing. Spreadsheets rely on the order
# of the columns, so a field that is new to that event comes last.
_FIRST_COLUMNS = (
    "player_id pool name kind hidden banned rating games wins draws losses peak provisional "
    "division exact_rating deviation volatility played_at log_id event_id exported"
)
StandingRow: Any = msgspec.defstruct(
    "StandingRow",
    [(name, Any, None) for name in dict.fromkeys([*_FIRST_COLUMNS.split(), *ONLY_IF_EXPORTED])],
    gc=False,
)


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
    refunded: bool = False
    tournament: str | None = None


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
    expected_score: float | None = None


def all_about(realm: Realm, player_id: str) -> dict[str, list[Any]]:
    """The three exports of one person."""
    reader, position, history = Reader(realm), realm.head().position, FullLog(realm)
    own = ids_of_person(reader, player_id)
    return {
        "standings": list(standings(reader, position, own)),
        "games": list(games(reader, lambda: history.between(START, position), own, Span())),
        "changes": list(changes(reader, own, Span())),
    }


def ids_of_person(reader: Reader, player_id: str) -> list[str]:
    """With those of the accounts that have been merged with this one. Raises `NotFound`."""
    own = reader.person(player_id)
    # Somebody who has only aborted games has no account.
    if not reader.stored.accounts(own) and not any(_seats(g, own) for g in every_game(reader)):
        raise no_such_player(player_id)
    return own


def standings(reader: Reader, position: str, own: list[str] | None) -> Iterator[Any]:
    """By id. `position` tells this export's event ids from those of a later one."""
    for player_ids in [own] if own else _sorted_ids(reader):
        accounts = reader.stored.accounts(player_ids)
        for id_ in filter(accounts.__contains__, player_ids):
            account = accounts[id_]
            for pool, held in sorted(account.standings.items()):
                digest = hashlib.sha256(f"{pool}:{id_}".encode()).hexdigest()[:24]
                yield StandingRow(
                    **held.exported(),
                    player_id=id_,
                    pool=pool,
                    name=account.name,
                    kind="computer" if account.computer else "account",
                    hidden=account.hidden,
                    banned=account.banned,
                    division=reader.ruleset.for_pool(pool).division_of(held),
                    event_id=f"export:{position}:{digest}",
                    exported=True,
                    vacant=pool in account.vacant,
                    pool_internals=[*reader.totals.learned.get(all_time_pool(pool), ())] or None,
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


def games(
    reader: Reader, log: Callable[[], Iterable[list[Entry]]], own: list[str] | None, span: Span
) -> Iterator[GameRow]:
    """Of every class. A player's include those from which a correction has since removed them."""
    entries, backfilled = chain.from_iterable(log()), None
    entry = next(entries, None)
    for game in in_log_order(reader):
        if (own and not _seats(game, own)) or game.time not in span:
            continue
        record = game.latest.record
        log_id = record.own_log_id
        if record.sent_in and not record.replaces:
            backfilled = backfilled or Placing.of(log())
            yield _game_row(game, log_id, backfilled.game(log_id), own)
            continue
        while entry and entry[0] != log_id and id_order(entry[0]) < id_order(log_id):
            entry = next(entries, None)
        sent = None
        if entry and entry[0] == log_id:
            sent, entry = parse(entry[1]), next(entries, None)
        yield _game_row(game, log_id, sent if isinstance(sent, Match) else None, own)


def _seats(game: GameView, own: list[str]) -> bool:
    return any(stage.verdict.seat_of(own) is not None for stage in game.stages)


def _game_row(game: GameView, log_id: str, sent: Match | None, named: list[str] | None) -> GameRow:
    """It has display names only for the ids in `named`."""
    verdict = game.verdict
    contest, ids = verdict.contest, verdict.accounts
    if sent and len(sent.accounts) > len(ids):
        # With the computers that its rules left out. People keep their order, and any merged id.
        people = iter(ids)
        contest = sent.contest
        ids = tuple(None if kind == "computer" else next(people) for kind in contest.kinds)
    row = GameRow(
        verdict.game_id,
        game.time,
        verdict.game_class,
        verdict.reason,
        game.annulled,
        # Or an import would rate it again.
        verdict.rated and not game.annulled,
        verdict.termination,
        verdict.half_moves,
        log_id,
        refunded=bool(game.refunds_of),
        tournament=verdict.tournament,
    )
    brought = sent.brought if sent else ()
    names = []
    if sent:
        row.mode, row.game = sent.mode, sent.game
        row.clock_seconds, row.increment_seconds = sent.clock_seconds, sent.increment_seconds
        if None in ids:
            ids = tuple(account or id_ for account, id_ in zip(ids, sent.player_ids, strict=True))
        if named:
            names = [n if id_ in named else None for id_, n in zip(ids, sent.names, strict=False)]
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


def changes(reader: Reader, own: list[str] | None, span: Span) -> Iterator[ChangeRow]:
    """Every move of an account's rating, oldest first."""
    numbers: Iterable[int] = range(1, reader.journal.length + 1)
    if own:
        has_account = reader.stored.accounts(own)
        newest_first = Chain(reader, own[0]).numbers(reader.journal.length) if has_account else ()
        numbers = reversed(list(newest_first))
    people = merged_people(reader)
    for number in numbers:
        record = reader.journal[number]
        verdict, at = record.verdict, occurred_at(record)
        if at not in span:
            continue
        expected = _expected_scores(reader, number, record) if verdict else {}
        # A game's reason may be about anybody who played in it.
        reason = None if own and verdict else record.note
        for change in changes_of(record, own):
            if (player_id := change.player_id) is None:
                continue
            moved = player_id, change.pool, change.old_rating, change.new_rating, change.delta
            row = ChangeRow(
                *moved, CAUSE_OF[record.kind], at, record.shown_log_id, reason, record.game_id
            )
            if verdict is None:
                yield row
                continue
            person = people.get(player_id, ())
            contest, seat = verdict.contest, change.seat
            if seat is not None or (seat := verdict.seat_of(person)) is not None:
                row.seat = seat_name(contest, seat)
                row.opponent_id = opponent_of(verdict, seat, person)
                if change.pool in expected:
                    row.expected_score = expected[change.pool][contest.side_of[seat]]
                if contest.places:
                    row.place, row.score = (
                        contest.places[contest.side_of[seat]],
                        contest.scores[seat],
                    )
            yield row


def _expected_scores(reader: Reader, number: int, record: Record) -> dict[str, list[float]]:
    """For each pool and side of the record's verdict, from what the game found."""
    assert record.verdict
    first = Stage(number, record, record.verdict, occurred_at(record))
    version = reader.journal.game(number).latest if record.replaces else first
    model, verdict = reader.rulesets.of(version).model, version.verdict
    return {
        pool: expected_scores(model.predict(*verdict.found_in(pool), version.time))
        for pool in verdict.moves
    }
