"""Finds the games that a correction is for, and makes sure that none of them is still unread."""

import time
from collections.abc import Callable, Iterator
from datetime import datetime
from pathlib import Path
from typing import Any

from rating_schemas.inbound import GameFields
from rating_worker.errors import RatingError
from rating_worker.ledger.entries import START, Fields, id_order, parse, read_event
from rating_worker.ledger.records import Verdict
from rating_worker.ledger.times import time_of
from rating_worker.maintenance.full_log import open_archive
from rating_worker.queries.games import not_found
from rating_worker.queries.history import record_numbers
from rating_worker.queries.reader import Reader
from rating_worker.rules.match import Match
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


def rated_games_of(reader: Reader, player_id: str) -> Iterator[tuple[Verdict, int, datetime]]:
    """Those that stand now, newest first: each with the player's seat, and its time."""
    own, superseded = reader.ids_of(reader.state().holder(player_id)), set()
    for number in record_numbers(reader, own):
        record = reader.journal[number]
        if (verdict := record.verdict) is None or verdict.game_id in superseded:
            continue
        if record.replaces:
            superseded.add(verdict.game_id)
        seats = [seat for seat, each in enumerate(verdict.accounts) if each in own]
        if seats and verdict.moves and record.kind != "annulment":
            yield verdict, seats[0], time_of(reader.journal.versions(number))


def cost_an_opponent(verdict: Verdict, seat: int) -> bool:
    side_of = verdict.contest.side_of
    return any(
        move.delta < 0 and side != side_of[seat]
        for moves in verdict.moves.values()
        for move, side in zip(moves, side_of, strict=True)
    )


def fields_as_sent(reader: Reader, game_id: str, archive_dir: Path | None) -> dict[str, Any]:
    """Of its latest version, without the names, which may since have changed."""
    if (number := reader.stored.game(game_id)) is None:
        raise not_found(reader, game_id)
    latest = next(v for v in reader.journal.versions(number) if v.kind != "annulment")
    log_id = latest.sent_in or latest.log_id
    fields = reader.realm.log.entry(log_id) or _archived(reader.realm, log_id, archive_dir)
    event = read_event(fields or [])
    if not isinstance(event, GameFields) or event.game_id != game_id:
        raise RatingError(
            f"The log no longer has this game's entry, {log_id}, to take its other fields from. "
            "Give --archive DIR, or leave --amend out and give the whole game."
        )
    sent = event.model_dump(exclude_unset=True, exclude_none=True, exclude=_NOT_AMENDED)
    for player in (player for side in sent.get("sides", ()) for player in side["players"]):
        if isinstance(player, dict):
            player.pop("name", None)
    return {name: value for name, value in sent.items() if not name.endswith("_name")}


def _archived(realm: Realm, log_id: str, directory: Path | None) -> Fields | None:
    archive, wanted = open_archive(realm, directory), id_order(log_id)
    for batch in archive.batches(f"{max(wanted[0] - 1, 0)}-0") if archive else ():
        if id_order(batch[-1][0]) >= wanted:
            return dict(batch).get(log_id)
    return None
