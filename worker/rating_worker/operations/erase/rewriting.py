"""Rewrites log entries so that erased players are not in them. The rules are in docs/erase.md.

A rewritten entry means the same to the fold, except for ids, names and reasons. An unreadable entry
stays unreadable.
"""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import chain
from typing import Any

from rating_schemas import PlayerRenamed
from rating_schemas.fields import MAX_TEXT_LENGTH, parse_text
from rating_schemas.inbound import ONLY_IF_EXPORTED
from rating_worker.operations.erase.document import Document, as_json
from rating_worker.operations.erase.mentions import Mentions
from rating_worker.rules.aliases import ALIAS, FORMER_PLAYER
from rating_worker.store.streams.receipts import NO_DIGEST
from rating_worker.wire.entries import (
    MODELS,
    Entry,
    Fields,
    Unreadable,
    is_too_large,
    read_event,
)
from rating_worker.wire.options import options_in

# Fields in which an accepted entry can hold any text, which the worker then ignores.
_LENIENT = re.compile(
    "(white_|black_)?(rating|games|score)|neutral|answer|traceparent|exported|"
    + "|".join(ONLY_IF_EXPORTED)
)
_NUMBER_OR_FLAG = re.compile(r"[\d\s.e+-]*|\s*(true|false|yes|no)\s*", re.IGNORECASE)
_ERASED = "erased"


def concerned(entries: list[Entry], mentions: Mentions) -> Iterator[int]:
    """Yields the index of each entry that may need rewriting. Checks the whole batch first."""
    if mentions.may_concern(b" ".join(chain.from_iterable([fields for _, fields in entries]))):
        yield from (n for n, (_, it) in enumerate(entries) if mentions.may_concern(b" ".join(it)))


def names_of(player_ids: Iterable[str], batches: Iterable[list[Entry]]) -> dict[str, set[str]]:
    """Maps each of these ids that occurs as a player in the log to all the names that it had."""
    wanted, found = set(player_ids), dict[str, set[str]]()
    mentions = Mentions(wanted)
    for entries in batches:
        for index in concerned(entries, mentions):
            for player_id, holder, _, name_field in Document(entries[index][1]).players():
                if player_id in wanted:
                    names = found.setdefault(player_id, set())
                    with suppress(ValueError):
                        if name_field and (name := parse_text(holder.get(name_field))):
                            names.add(name)
    return found


class Rewriter:
    """Rewrites entries deterministically. An unchanged entry keeps its original `Fields` object."""

    def __init__(self, aliases: Mapping[str, str], mentions: Mentions) -> None:
        self.mentions, self.aliases = mentions, aliases
        # By log id: the entries that were rewritten, and those in which an erased id has to stay.
        self.changed: dict[str, Fields] = {}
        self.still_holding: dict[str, Fields] = {}

    def entries(self, entries: list[Entry]) -> list[Entry]:
        rewritten = list(entries)
        for index in concerned(entries, self.mentions):
            log_id, fields = entries[index]
            if (new := self._entry(entries[index])) is not fields:
                rewritten[index], self.changed[log_id] = (log_id, new), new
            # An alias may hold a short id by chance.
            without_aliases = ALIAS.sub("", b" ".join(new).decode(errors="replace"))
            if self.mentions.has_id(without_aliases.encode()):
                self.still_holding[log_id] = new
        return rewritten

    def _entry(self, entry: Entry) -> Fields:
        fields = entry[1]
        document, event = Document(fields), read_event(fields)
        theirs = [each for each in document.players() if each.player_id in self.aliases]
        if not document.is_parsable:
            is_touched = theirs or self.mentions.has_distinct_id(b" ".join(fields))
            return self._stub(entry, event.type) if is_touched else fields
        before = document.to_fields()
        for player_id, holder, key, name_field in theirs:
            holder[key] = self.aliases[player_id]
            if name_field:
                holder.pop(name_field, None)
        lenient = "sides", "tournament", "actor", "reason"
        ignored = [name for name in lenient if getattr(event, name, ()) is None]
        self._clean(document, bool(theirs), ignored)
        if theirs and isinstance(event, PlayerRenamed):
            document.body["name"] = document.body["player_id"]
        if document.to_fields() == before and not self._is_shadowed(fields, before):
            return fields
        # The event's digest would let somebody confirm a guess at the erased id.
        if "command_receipt" in document.flat:
            document.flat["command_receipt"] = NO_DIGEST.decode()
        while is_too_large(new := document.to_fields()) and document.body.get("reason"):
            document.body["reason"] = document.body["reason"][:-1]
        if isinstance(event, Unreadable) and not isinstance(read_event(new), Unreadable):
            return self._stub(entry, event.type)
        return new

    def _clean(self, document: Document, is_theirs: bool, ignored: list[str]) -> None:
        """Removes mentions of erased players from all fields but the players' ids and names."""
        for values, known in document.parts:
            for name, value in list(values.items()):
                if name not in known or name in ignored:
                    if is_theirs or self._holds_id(name) or self._holds_id(value):
                        del values[name]
                elif name == "reason" and is_theirs and "player_id" in known:
                    del values[name]
                elif name == "actor" and is_theirs:
                    if self.mentions.scrubbed(_text(value)) != _text(value):
                        values[name] = FORMER_PLAYER
                elif name == "reason" and isinstance(value, str | int):
                    if (text := self.mentions.scrubbed(str(value))) != str(value):
                        values[name] = text[: max(MAX_TEXT_LENGTH, len(str(value)))]
                elif (
                    _LENIENT.fullmatch(name)
                    and not _NUMBER_OR_FLAG.fullmatch(text := _text(value))
                    and (
                        self._holds_id(value)
                        or (is_theirs and self.mentions.scrubbed(text) != text)
                    )
                ):
                    values[name] = _ERASED

    def _holds_id(self, value: Any) -> bool:
        return self.mentions.has_distinct_id(_text(value).encode(errors="surrogateescape"))

    def _is_shadowed(self, fields: Fields, as_read: Fields) -> bool:
        """Whether an erased id is only in a field that a later field of the same name overrides."""
        holds = self.mentions.has_distinct_id
        return holds(b" ".join(fields)) and not holds(b" ".join(as_read))

    def _stub(self, entry: Entry, event_type: str) -> Fields:
        """An unreadable placeholder. It keeps the entry's type, for rulesets that ignore it."""
        if event_type not in MODELS and self._holds_id(event_type):
            event_type = _ERASED
        stub = [b"type", event_type.encode(errors="surrogateescape"), b"data", _ERASED.encode()]
        options = options_in([entry]).get(entry[0])
        return [*stub, b"answer", b"1"] if options and options.answer else stub


def _text(value: Any) -> str:
    return value if isinstance(value, str) else as_json(value)
