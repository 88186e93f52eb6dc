"""Finds the games that a correction is for, and makes sure that none of them is still unread."""

import time
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import Any

from rating_schemas.inbound import GameFields
from rating_worker.errors import RatingError
from rating_worker.ledger.entries import START, Fields, id_order, parse, read_event
from rating_worker.ledger.view import GameView
from rating_worker.maintenance.full_log import open_archive
from rating_worker.queries.games import known_game
from rating_worker.queries.items import Chain
from rating_worker.queries.reader import Reader, look
from rating_worker.rules.match import Match
from rating_worker.store.log import LAST_POSSIBLE_ID
from rating_worker.store.realm import Realm

# These are of one entry, not of the game.
_NOT_AMENDED = {"type", "game_id", "event_id", "reason", "answer", "traceparent"}


def unread_games(
    realm: Realm, wait_seconds: float, matters: Callable[[Match], bool], through: str | None = None
) -> int:
    """Of those in the log through that entry, or by now: how many are unread after the wait."""
    deadline, last_id = time.monotonic() + wait_seconds, through or realm.log.view(START).last_id
    while True:
        position = realm.checkpoint().position
        if id_order(position) >= id_order(last_id) or time.monotonic() >= deadline:
            break
        time.sleep(0.02)
    unread = (
        parse(fields) for batch in realm.log.batches(position, last_id) for _, fields in batch
    )
    return sum(isinstance(event, Match) and matters(event) for event in unread)


def rated_games_of(reader: Reader, player_id: str) -> Iterator[GameView]:
    """Those that stand now, newest first."""
    chain = Chain(reader, reader.state().holder(player_id))
    for game in reader.journal.games(chain.numbers()):
        if game.stands_as_rated and game.seat_of(chain.own_ids) is not None:
            yield game


def refunds_for(reader: Reader, player_id: str) -> Iterator[tuple[str, bool]]:
    """Each game in which somebody else lost points, and whether anybody else won some.

    Only where nobody did can the game be annulled whole.
    """
    own_ids = reader.person(player_id)
    for game in rated_games_of(reader, player_id):
        others = [it for it in game.seated_stakes if it.counts and it.account not in own_ids]
        is_unforfeited = game.refunded and game.forfeits.isdisjoint(own_ids)
        if is_unforfeited or any(stake.move.delta < 0 for stake in others):
            yield game.verdict.game_id, any(max(it.move.delta, it.points) > 0 for it in others)


def unknown_games(realm: Realm, game_ids: Collection[str]) -> set[str]:
    """Those that neither the realm nor the unread part of the log has."""
    position = realm.checkpoint().position
    known = look(realm, lambda reader: reader.games(game_ids)) if position != START else {}
    unknown = set(game_ids).difference(known)
    for entries in realm.log.batches(position, LAST_POSSIBLE_ID) if unknown else ():
        events = (parse(fields) for _, fields in entries)
        unknown -= {it.game_id for it in events if isinstance(it, Match) and not it.event_id}
    return unknown


def fields_as_sent(reader: Reader, game_id: str, archive_dir: Path | None) -> dict[str, Any]:
    """Of its latest version."""
    latest = known_game(reader, game_id).latest.record
    log_id = latest.sent_in or latest.log_id
    fields = reader.realm.log.entry(log_id) or _archived(reader.realm, log_id, archive_dir)
    event = read_event(fields or [])
    if not isinstance(event, GameFields) or event.game_id != game_id:
        raise RatingError(
            f"The log no longer has this game's entry, {log_id}, to take its other fields from. "
            "Give --archive DIR, or leave --amend out and give the whole game."
        )
    return event.model_dump(exclude_unset=True, exclude_none=True, exclude=_NOT_AMENDED)


def amended(sent: dict[str, Any], given: dict[str, str]) -> dict[str, Any]:
    """A display name follows its player to another seat, and leaves with them."""
    seats = ("white", "black")
    names = {sent.get(seat): sent.get(f"{seat}_name") for seat in seats}
    return (
        sent | {f"{seat}_name": names.get(given[seat]) for seat in seats if seat in given} | given
    )


def _archived(realm: Realm, log_id: str, directory: Path | None) -> Fields | None:
    archive, wanted = open_archive(realm, directory), id_order(log_id)
    for batch in archive.batches(f"{max(wanted[0] - 1, 0)}-0") if archive else ():
        if id_order(batch[-1][0]) >= wanted:
            return dict(batch).get(log_id)
    return None
