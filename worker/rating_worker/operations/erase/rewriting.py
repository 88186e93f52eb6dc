"""What becomes of an entry, a dead letter or a receipt that names an erased player.

The fold reads the same from a rewritten entry, but for ids, names and reasons. What it could not
read stays unreadable.
"""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from rating_schemas import InboundEvent, PlayerMerged, PlayerRenamed
from rating_schemas.fields import MAX_TEXT_LENGTH, parse_id, parse_text
from rating_worker.errors import RatingError
from rating_worker.ledger.state import Rejection
from rating_worker.operations.erase.document import Document, Part, as_json
from rating_worker.operations.erase.mentions import Mentions
from rating_worker.store.streams.dead import letter_of, rejection_in
from rating_worker.store.streams.receipts import NO_DIGEST
from rating_worker.wire.entries import (
    MAX_ENTRY_BYTES,
    MODELS,
    Entry,
    Fields,
    Unreadable,
    read_event,
    size_of,
)
from rating_worker.wire.options import options_in

# Each field that holds a player's id -> the one that holds that player's name.
_NAMED_BY = {
    "white": "white_name",
    "black": "black_name",
    "player_id": "name",
    "into": None,
    "refund_of": None,
    "id": "name",
}
# What counts once by these would count again if they changed.
_KEYS = ("game_id", "event_id")
# An entry can be accepted whatever text these hold.
_LENIENT = re.compile(
    "(white_|black_)?(rating|games|score)|neutral|answer|traceparent|exported|exact_rating|played_at"
)
_NUMBER_OR_FLAG = re.compile(r"[\d\s.e+-]*|\s*(true|false|yes|no)\s*", re.IGNORECASE)
_ERASED = "erased"
_STUB_ERROR = "entry: it could not be read, and was emptied when a player in it was erased"


class Rewriter:
    """Each method returns the very fields that it was given if they need no change."""

    def __init__(self, aliases: Mapping[str, str]) -> None:
        self.mentions = Mentions()
        self._learning = True
        # Game ids and event ids that hold an erased id or name, and must stay.
        self.kept_keys: set[str] = set()
        # Of the entries that changed.
        self.event_ids: set[str] = set()
        # Entries that merge an erased account with one that is not.
        self.half_merges: set[str] = set()
        self._aliases = aliases
        self._stubs: dict[str, Fields] = {}
        for player_id, alias in aliases.items():
            self.mentions.add_id(player_id, alias)

    def stop_learning(self) -> None:
        """Until now, each name that they went by was added to the mentions.

        From now on an entry is rewritten the same each time, in the archive as in the log.
        """
        self._learning = False
        self._stubs.clear()

    def entry(self, entry: Entry) -> Fields:
        log_id, fields = entry
        if not self.mentions.may_be_in(b" ".join(fields)):
            return fields
        event = read_event(fields)
        if not isinstance(event, Unreadable):
            return self._readable(entry, event)
        new = self._unreadable(fields, event.type)
        return new or self._stubs.setdefault(log_id, self._stub(entry, event.type))

    def letter(self, letter: Entry) -> Fields:
        """Call it after `entry` for the log: a letter may hold only the start of its entry."""
        fields = letter[1]
        if (old := rejection_in(fields)) is None:
            return [_ERASED.encode(), b"1"] if self._is_in_any(fields) else fields
        log_id, was = old.entry
        new = self._stubs.get(log_id) or self.entry(old.entry)
        error = self.mentions.scrubbed(old.error, short_numbers=False)
        if log_id in self._stubs:
            error = _STUB_ERROR
        elif new is not was and isinstance(event := read_event(new), Unreadable):
            error = event.error
        if new is was and error == old.error:
            return fields
        return letter_of(Rejection((log_id, new), old.game_id, error))

    def receipt(self, receipt: Entry) -> Fields:
        *head, data = fields = receipt[1]
        if not self.mentions.may_be_in(data):
            return fields
        body = json.loads(data)
        for adjustment in body["adjustments"]:
            self._replace(adjustment, "player_id")
        body["error"] = body["error"] and self.mentions.scrubbed(body["error"], short_numbers=False)
        return fields if body == json.loads(data) else [*head, as_json(body).encode()]

    def _readable(self, entry: Entry, event: InboundEvent) -> Fields:
        log_id, fields = entry
        document = Document(fields, type(event).model_fields)
        before = document.to_fields()
        is_theirs = self._replace_players(document)
        self._clean(document, is_theirs)
        body = document.body
        # Where it is not read, this is a producer's own field.
        if getattr(event, "sides", ()) is None and (is_theirs or self._is_in(body.get("sides"))):
            body.pop("sides", None)
        if isinstance(event, PlayerRenamed) and is_theirs:
            body["name"] = body["player_id"]
        if document.to_fields() == before and not self._is_shadowed(document, fields):
            return fields
        if "command_receipt" in document.flat:
            document.flat["command_receipt"] = NO_DIGEST.decode()
        if size_of(new := document.to_fields()) > MAX_ENTRY_BYTES:
            raise RatingError(
                f"With aliases, the entry {log_id} would be over {MAX_ENTRY_BYTES} bytes, and so "
                "be rejected. Nothing was changed. Erase fewer of its players."
            )
        self.event_ids.update(filter(None, [getattr(event, "event_id", None)]))
        merged = {event.player_id, event.into} if isinstance(event, PlayerMerged) else set()
        if len(merged & self._aliases.keys()) == 1:
            self.half_merges.add(log_id)
        return new

    def _unreadable(self, fields: Fields, event_type: str) -> Fields | None:
        """None if it names them in a way that only emptying it is sure to remove."""
        try:
            if size_of(fields) > MAX_ENTRY_BYTES:
                raise ValueError("too large")
            document = Document(fields, MODELS[event_type].model_fields)
        except (ValueError, KeyError):
            return None if self._is_in_any(fields) else fields
        if is_theirs := self._replace_players(document):
            self._clean(document, is_theirs)
        if any(map(self._has_more, document.parts)):
            return None
        if not is_theirs:
            return None if self._is_shadowed(document, fields) else fields
        now = read_event(new := document.to_fields())
        return new if isinstance(now, Unreadable) and now.type == event_type else None

    def _stub(self, entry: Entry, event_type: str) -> Fields:
        """Unreadable as the entry was, and ignored by the rulesets that ignored that."""
        if event_type not in MODELS and self.mentions.are_in(event_type):
            event_type = _ERASED
        stub = [b"type", event_type.encode(errors="surrogateescape"), b"data", _ERASED.encode()]
        options = options_in([entry]).get(entry[0])
        return [*stub, b"answer", b"1"] if options and options.answer else stub

    def _replace_players(self, document: Document) -> bool:
        """Whether any of them is an erased one."""
        replaced = False
        for values, known in document.parts:
            for id_field in _NAMED_BY.keys() & known:
                replaced |= self._replace(values, id_field)
        for players in document.teams:
            for seat, player in enumerate(players):
                replaced |= self._replace(holder := {"id": player}, "id")
                players[seat] = holder["id"]
        return replaced

    def _replace(self, values: dict[str, Any], id_field: str) -> bool:
        try:
            player_id = parse_id(values.get(id_field))
            values[id_field] = alias = self._aliases[player_id]
        except (ValueError, KeyError):
            return False
        self.mentions.found.add(player_id)
        if name_field := _NAMED_BY[id_field]:
            with suppress(ValueError):
                if (name := parse_text(values.pop(name_field, None))) and self._learning:
                    self.mentions.add_name(name, player_id, alias)
        return True

    def _clean(self, document: Document, is_theirs: bool) -> None:
        """All but the ids and names of the players."""
        for values, known in document.parts:
            for name, value in list(values.items()):
                if name not in known:
                    if is_theirs or self._is_in([name, value]):
                        del values[name]
                elif name == "reason" and is_theirs and "player_id" in known:
                    del values[name]
                elif name == "reason" and self._is_in(value, short_numbers=True):
                    values[name] = self.mentions.scrubbed(str(value))[:MAX_TEXT_LENGTH]
                elif _LENIENT.fullmatch(name) and not _is_plain(value) and self._is_in(value):
                    values[name] = _ERASED
                elif name in _KEYS and is_theirs and self._is_in(str(value).replace("_", " ")):
                    self.kept_keys.add(str(value).strip())

    def _has_more(self, part: Part) -> bool:
        """Whether a part of an unreadable entry names them anywhere but in an id's field."""
        return any(
            self._is_in(value if name in part.known else [name, value], short_numbers=True)
            for name, value in part.values.items()
            if not (name in part.known and (name in (*_KEYS, "type", "data") or _is_plain(value)))
        )

    def _is_shadowed(self, document: Document, fields: Fields) -> bool:
        return document.has_repeats and self._is_in_any(fields)

    def _is_in_any(self, fields: Fields) -> bool:
        return self.mentions.are_in(b" ".join(fields).decode(errors="surrogateescape"))

    def _is_in(self, value: Any, short_numbers: bool = False) -> bool:
        text = value if isinstance(value, str) else as_json(value)
        return value is not None and self.mentions.are_in(text, short_numbers)


def _is_plain(value: Any) -> bool:
    return bool(_NUMBER_OR_FLAG.fullmatch(str(value)))
