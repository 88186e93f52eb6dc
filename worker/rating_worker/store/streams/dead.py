"""The stream of rejected entries."""

import base64
import json
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from pydantic import ValidationError

from rating_schemas import DeadLetter
from rating_worker.errors import NotFound
from rating_worker.ledger.state import Rejection
from rating_worker.store.connection.server import Command, as_dict
from rating_worker.store.state.commit import Commit
from rating_worker.store.state.log import BATCH
from rating_worker.store.state.realm import Realm
from rating_worker.wire.entries import MAX_ENTRY_BYTES, Fields, Shortened, size_of
from rating_worker.wire.ids import START

KEPT = 100_000
_START_OF_OVERSIZED_BYTES = 1024
_START_OF_BINARY_BYTES = 64


def write_dead_letters(commit: Commit, key: str, rejections: Sequence[Rejection]) -> None:
    if not rejections:
        return
    commit.require_type(key, "stream")
    for rejection in rejections:
        commit.write("XADD", key, "*", *letter_of(rejection))
    commit.write("XTRIM", key, "MAXLEN", KEPT)


def append_dead_letters(realm: Realm, rejections: Iterable[Rejection], key: str) -> None:
    """Writes the letters outside a commit, for when there are too many for one."""
    start = "XADD", key, "MAXLEN", str(KEPT), "*"
    adds: Iterator[Command] = ([*start, *letter_of(each)] for each in rejections)
    while batch := list(islice(adds, BATCH)):
        realm.server.pipeline(batch)


def letter_of(rejection: Rejection) -> Fields:
    log_id, fields = rejection.entry
    game_id = ("game_id", rejection.game_id) if rejection.game_id else ()
    parts = ("log_id", log_id, *game_id, "error", rejection.error, *_copy(fields))
    return [part.encode() if isinstance(part, str) else part for part in parts]


def rejection_in(fields: Fields) -> Rejection | None:
    """The rejection that a dead letter records, or None if another program wrote the letter."""
    try:
        letter = DeadLetter.model_validate(as_dict(fields))
        return Rejection((letter.log_id, _copied(letter)), letter.game_id, letter.error)
    except (ValueError, AttributeError):
        return None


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


def newest_letter_id(realm: Realm) -> str:
    """The stream id of the newest dead letter, or `START` if there is none."""
    newest = realm.server.call("XREVRANGE", realm.keys.dead, "+", "-", "COUNT", 1)
    return newest[0][0].decode() if newest else START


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


def original_entry(letter: DeadLetter, fields: Fields | None) -> Fields | None:
    """The log's `fields`, or else the letter's copy. None if an oversized entry was cut short."""
    if fields:
        return None if isinstance(fields, Shortened) else fields
    return None if letter.error.startswith("entry:") else _copied(letter)


def _copied(letter: DeadLetter) -> Fields:
    if letter.entry_base64:
        return list(map(base64.b64decode, letter.entry_base64.split(" ")))
    texts = (text for pair in json.loads(letter.entry).items() for text in pair)
    return [text.encode(errors="surrogateescape") for text in texts]


def _copy(fields: Fields) -> tuple[str | bytes, ...]:
    size = size_of(fields)
    oversized = size > MAX_ENTRY_BYTES
    kept = _start(fields, _START_OF_OVERSIZED_BYTES) if oversized else fields
    text = _as_json(kept)
    # JSON takes six bytes for each byte that is not text, so mostly binary entries go in base64.
    if len(text) <= 2 * sum(map(len, kept)) + 8 * len(kept) + 128:
        return "entry", text
    start = "entry", _as_json(_start(fields, _START_OF_BINARY_BYTES))
    if oversized:
        return start
    return *start, "entry_base64", b" ".join(map(base64.b64encode, fields))


def _start(fields: Fields, room: int) -> Fields:
    start = []
    for field in islice(fields, 2 * max(room // 50, 2)):
        start.append(field[: max(room, 32)])
        room -= len(field)
    return start


def _as_json(fields: Fields) -> bytes:
    texts = [field.decode(errors="surrogateescape") for field in fields]
    flat = dict(zip(texts[::2], texts[1::2], strict=True))
    # Each byte that is not UTF-8 becomes a JSON escape, so the copy loses nothing.
    return json.dumps(flat, ensure_ascii=False).encode(errors="backslashreplace")
