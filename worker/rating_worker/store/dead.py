"""The stream of rejected entries."""

import json
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from pydantic import ValidationError

from rating_schemas import DeadLetter
from rating_worker.errors import NotFound
from rating_worker.ledger.entries import MAX_ENTRY_BYTES, Fields
from rating_worker.ledger.state import Rejection
from rating_worker.store.commit import Commit
from rating_worker.store.log import BATCH
from rating_worker.store.realm import Realm
from rating_worker.store.server import as_dict

KEPT = 100_000
_START_OF_OVERSIZED_BYTES = 1024


def write_dead_letters(commit: Commit, key: str, rejections: Sequence[Rejection]) -> None:
    if not rejections:
        return
    commit.require_type(key, "stream")
    for rejection in rejections:
        commit.write("XADD", key, "*", *_letter(rejection))
    commit.write("XTRIM", key, "MAXLEN", KEPT)


def append_dead_letters(realm: Realm, rejections: Iterable[Rejection]) -> None:
    """For more than one commit should hold."""
    adds = (("XADD", realm.keys.dead, "MAXLEN", str(KEPT), "*", *_letter(r)) for r in rejections)
    while batch := list(islice(adds, BATCH)):
        realm.server.pipeline(batch)


def _letter(rejection: Rejection) -> tuple[str, ...]:
    log_id, fields = rejection.entry
    game_id = ("game_id", rejection.game_id) if rejection.game_id else ()
    return ("log_id", log_id, *game_id, "error", rejection.error, "entry", _copy(fields))


def dead_letters(realm: Realm, limit: int = KEPT) -> Iterator[DeadLetter]:
    """Newest first."""
    end = "+"
    while limit > 0:
        page = realm.server.call("XREVRANGE", realm.keys.dead, end, "-", "COUNT", min(limit, BATCH))
        if not page:
            return
        for _, fields in page:
            try:
                yield DeadLetter.model_validate(as_dict(fields))
            except (ValidationError, UnicodeDecodeError):
                continue  # somebody else's entry
        end, limit = f"({page[-1][0].decode()}", limit - len(page)


def find_dead_letters(realm: Realm, ids: Sequence[str]) -> list[DeadLetter]:
    """The newest letter for each log id or game id, oldest first."""
    wanted, found = set(ids), []
    for letter in dead_letters(realm):
        if matched := wanted & {letter.log_id, letter.game_id}:
            found.append(letter)
            wanted -= matched
        if not wanted:
            return found[::-1]
    raise NotFound(
        f"No dead letter has the id {', '.join(map(repr, sorted(wanted)))}. "
        "`rating-worker dead list` shows them."
    )


def original_entry(realm: Realm, letter: DeadLetter) -> Fields | None:
    """None for an oversized entry that has left the log."""
    if fields := realm.log.entry(letter.log_id):
        return fields
    if letter.error.startswith("entry:"):
        return None
    texts = (text for pair in json.loads(letter.entry).items() for text in pair)
    return [text.encode(errors="surrogateescape") for text in texts]


def _copy(fields: Fields) -> str:
    if sum(map(len, fields)) > MAX_ENTRY_BYTES:
        room, start = _START_OF_OVERSIZED_BYTES, []
        for field in islice(fields, 40):
            start.append(field[: max(room, 32)])
            room -= len(field)
        fields = start
    # JSON's escapes carry the bytes that are not UTF-8, so the copy loses nothing.
    texts = [field.decode(errors="surrogateescape") for field in fields]
    return json.dumps(dict(zip(texts[::2], texts[1::2], strict=True)))
