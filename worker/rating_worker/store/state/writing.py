"""Turns what a batch has changed into steps of a commit."""

from collections.abc import Collection, Sequence
from functools import partial
from itertools import chain

import msgspec

from rating_worker.ledger.journal import Journal
from rating_worker.ledger.listing import unlisted_among
from rating_worker.ledger.state import Changes
from rating_worker.ledger.working import WorkingState
from rating_worker.store import formats
from rating_worker.store.connection.server import Argument
from rating_worker.store.formats.indexes import COMPLETE, landmarks_of, other_games_of
from rating_worker.store.state.commit import Commit
from rating_worker.store.state.keys import StateKeys
from rating_worker.store.state.search import terms_without_accounts, write_terms
from rating_worker.wire.ids import id_order

_TYPES = {"H": "hash", "S": "set", "Z": "zset"}


# Separates account rows. In msgpack 0xc1 occurs only inside a number, and none has nine bytes.
_BETWEEN_ROWS = b"\xc1" * 9 + b"\n"


_encode_lines = msgspec.json.Encoder().encode_lines


def write_records(commit: Commit, keys: StateKeys, changes: Changes) -> dict[int, bytes]:
    """Writes the keys that grow with the log. Returns the journal's pages as they are stored."""
    pages = formats.encode_pages(changes.pages)
    _write_column(commit, "HSET", keys.games, changes.games, _encode_lines(changes.games.values()))
    _write(commit, "HSET", keys.journal, list(chain.from_iterable(pages.items())))
    write_members(commit, keys.landmarks, landmarks_of(changes.pages))
    complete = [COMPLETE] if 0 in changes.pages else []
    write_members(commit, keys.other_games, complete + other_games_of(changes.pages))
    if terms := terms_without_accounts(changes):
        write_members(commit, keys.names, terms)
        commit.track(keys, keys.names)
    _write(commit, "SADD", keys.event_ids, list(changes.event_ids))
    rejected: list[Argument] = []
    for rejection in changes.rejections:
        rejected += id_order(rejection.entry[0])[0], rejection.entry[0]
    _write(commit, "ZADD", keys.rejected, rejected)
    return pages


def free_records(journal: Journal, changes: Changes, pages: dict[int, bytes]) -> None:
    """Frees a batch's records while they are in the CPU cache, and keeps their encoded pages."""
    journal.keep_taken_as({n: partial(formats.decode_page, n, page) for n, page in pages.items()})
    changes.pages.clear()


def write_accounts(commit: Commit, keys: StateKeys, changes: Changes, state: WorkingState) -> None:
    """Writes the keys that grow with the number of players, once for each changed player."""
    for pool, accounts in changes.pools.items():
        standings = {
            id_: standing for id_, it in accounts.items() if (standing := it.standings.get(pool))
        }
        lines = formats.encode_standings(standings.values(), state.ruleset.for_pool(pool))
        _write_column(commit, "HSET", keys.ratings(pool), standings, lines)
        if unlisted := unlisted_among(state, accounts, pool, state.totals.clock):
            merged_away = [id_ for id_ in unlisted if standings.pop(id_, None) is None]
            _write(commit, "HDEL", keys.ratings(pool), merged_away)
            commit.require_type(keys.board(pool), "zset")
            commit.write_lines("ZREM", keys.board(pool), _column(unlisted))
        ratings = _encode_lines([standing.rating for standing in standings.values()])
        _write_column(commit, "ZADD", keys.board(pool), standings, ratings)
        commit.track(keys, keys.board(pool))

    rows = formats.encode_accounts(changes.accounts.values(), _BETWEEN_ROWS)
    _write_column(commit, "HSET", keys.accounts, changes.accounts, rows, _BETWEEN_ROWS)
    write_terms(commit, keys, changes)


def _write(commit: Commit, command: str, key: str, arguments: Sequence[Argument]) -> None:
    if arguments:
        commit.require_type(key, _TYPES[command[0]])
        commit.write_many(command, key, arguments)


def _write_column(
    commit: Commit,
    command: str,
    key: str,
    ids: Collection[str],
    values: bytes,
    between: bytes = b"\n",
) -> None:
    """`values` holds one value for each id, in the same order, separated by `between`."""
    if ids:
        commit.require_type(key, _TYPES[command[0]])
        column = _column(ids)
        if command == "ZADD":
            commit.write_pairs(command, key, values, column, between)
        else:
            commit.write_pairs(command, key, column, values, between)


def _column(ids: Collection[str]) -> str:
    column = "\n".join(ids)
    # No id holds a line break. If one did, every later value would go to the wrong id.
    assert column.count("\n") == len(ids) - 1
    return column


def write_members(commit: Commit, key: str, members: list[bytes]) -> None:
    if members:
        scored: list[Argument] = [part for each in members for part in (0, each)]
        commit.require_type(key, "zset")
        commit.write_many("ZADD", key, scored)
