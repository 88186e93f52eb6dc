"""Rewrites what the worker has said about entries: dead letters, answers and receipts."""

import json
from collections.abc import Iterable
from typing import Any

from rating_worker.ledger.state import Rejection
from rating_worker.operations.erase.document import as_json
from rating_worker.operations.erase.mentions import Mentions
from rating_worker.operations.erase.rewriting import Rewriter
from rating_worker.rules.problems import quoted
from rating_worker.store.streams.dead import letter_of, rejection_in
from rating_worker.wire.entries import Entry

_NO_LONGER_KNOWN = "entry: it was rejected, and a player in it has since been erased"


class Reports:
    def __init__(self, rewriter: Rewriter) -> None:
        self._rewriter = rewriter
        # An error quotes an id with escapes, or with its middle left out.
        self._quoted = Mentions([form(id_) for id_ in rewriter.aliases for form in (quoted, repr)])
        # Log id -> the error with which the fold rejects that entry after it has been rewritten.
        self._errors: dict[str, str] = {}
        self.letters_changed = 0

    def note(self, rejections: Iterable[Rejection]) -> None:
        changed = self._rewriter.changed
        self._errors |= {it.entry[0]: it.error for it in rejections if it.entry[0] in changed}

    def letters(self, letters: list[Entry]) -> list[Entry]:
        rewritten = []
        for letter_id, fields in letters:
            if old := rejection_in(fields):
                log_id, entry = old.entry
                entry = self._rewriter.changed.get(log_id, entry)
                new = Rejection((log_id, entry), old.game_id, self._error(log_id, old.error))
                self.letters_changed += new != old
                rewritten.append((letter_id, fields if new == old else letter_of(new)))
            elif not self._rewriter.mentions.has_distinct_id(b" ".join(fields)):
                rewritten.append((letter_id, fields))
        return rewritten

    def outcomes(self, entries: list[Entry]) -> list[Entry]:
        """Rewrites a batch of answers or receipts."""
        return [(id_, [*fields[:-1], self._outcome(fields[-1])]) for id_, fields in entries]

    def _outcome(self, data: bytes) -> bytes:
        if not (b'"error":"' in data or self._rewriter.mentions.may_concern(data)):
            return data
        body: dict[str, Any] = json.loads(data)
        aliases, before = self._rewriter.aliases, as_json(body)
        for change in body.get("changes") or body.get("adjustments") or ():
            if change.get("player_id") in aliases:
                change["player_id"] = aliases[change["player_id"]]
        if body.get("error"):
            body["error"] = self._error(body["log_id"], body["error"])
        if also := body.get("also"):
            body["also"] = list(map(self._rewriter.mentions.scrubbed, also))
        return data if as_json(body) == before else as_json(body).encode()

    def _error(self, log_id: str, error: str) -> str:
        if log_id in self._rewriter.changed:
            return self._errors.get(log_id, _NO_LONGER_KNOWN)
        # The error of an unchanged entry can still name an erased player, if the entry conflicted
        # with their game. An error with ": got " quotes only the entry itself.
        return error if ": got " in error else self._quoted.scrubbed(error)
