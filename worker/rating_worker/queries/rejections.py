"""The rejected entries that nobody has dealt with yet."""

import re
from dataclasses import dataclass
from datetime import datetime

from rating_schemas import DeadLetter, InboundEvent
from rating_worker.ledger.view import GameView
from rating_worker.queries.reader import Reader
from rating_worker.store.streams.dead import dead_letters, original_entry
from rating_worker.wire.entries import Unreadable, read_event
from rating_worker.wire.ids import id_time, is_before

NEWEST_CHECKED = 200
_MENDED_ONLY_BY = {"game.corrected": ["correction"], "game.annulled": ["annulment", "refund"]}
_QUOTED_REASON = re.compile(r"\breason: got .*; send", re.DOTALL)


@dataclass(frozen=True)
class OpenRejection:
    log_id: str
    at: datetime
    game_id: str | None
    error: str
    # None if the entry cannot be parsed, in which case sending it again cannot help.
    event: InboundEvent | None


def open_rejections(reader: Reader) -> list[OpenRejection]:
    """Newest first. If a game or event was rejected several times, only the last is listed."""
    letters = list(dead_letters(reader.realm, NEWEST_CHECKED))
    events = list(map(_event_in, letters))
    event_ids = [getattr(event, "event_id", None) for event in events]
    games = reader.games({letter.game_id for letter in letters if letter.game_id})
    counted = reader.stored.event_ids(set(filter(None, event_ids)))
    found: dict[object, OpenRejection] = {}
    for letter, event, event_id in zip(letters, events, event_ids, strict=True):
        is_settled = event_id in counted or event.type in reader.ruleset.ignore_event_types
        if is_settled or _is_mended(letter, event.type, games.get(letter.game_id or "")):
            continue
        found.setdefault(
            (event.type, letter.game_id or event_id or letter.entry),
            OpenRejection(
                letter.log_id,
                id_time(letter.log_id),
                letter.game_id,
                error_of(letter, reader.for_staff),
                None if isinstance(event, Unreadable) else event,
            ),
        )
    return list(found.values())


def error_of(letter: DeadLetter, for_staff: bool) -> str:
    """Returns the letter's error. A reason that the error quotes is left out, except for staff."""
    return letter.error if for_staff else _QUOTED_REASON.sub("reason: send", letter.error)


def _event_in(letter: DeadLetter) -> InboundEvent | Unreadable:
    try:
        return read_event(original_entry(letter, None) or [])
    except (ValueError, AttributeError):
        return Unreadable(letter.error)  # somebody else's letter


def _is_mended(letter: DeadLetter, event_type: str, game: GameView | None) -> bool:
    """Whether the game has a record from this entry, as after a replay, or from a later one.

    A rejected correction or annulment is mended only by a record of its own kind.
    """
    kinds = _MENDED_ONLY_BY.get(event_type)
    return any(
        not is_before(record.own_log_id, letter.log_id)
        for _, record, _, _ in (game.stages if game else ())
        if kinds is None or record.kind in kinds
    )
