"""The search index: a sorted set of terms in text order, each followed by a NUL and an id.

An account's terms are its id and its name, and the text that it is shown by from each later word
on, without accents. Format 1 had only the first two, so its index is a part of today's.
"""

import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, islice
from typing import Any

from rating_worker.ledger.state import Changes
from rating_worker.rules.aliases import is_alias
from rating_worker.store.connection.server import Argument, Command
from rating_worker.store.state.commit import Commit
from rating_worker.store.state.keys import StateKeys

# Bounds the memory that one name can take.
_MOST_LATER_WORDS = 5
# Letters that Unicode does not split into a base and an accent.
_PLAIN_LETTERS = str.maketrans(
    dict(zip("øłđðħ\u0131", "olddhi", strict=True)) | {"æ": "ae", "œ": "oe", "þ": "th"}
)
_ACCENTS = re.compile("[\u0300-\u036f]")
# Kana and Han are written without spaces, so each character may begin a word.
_UNSPACED = "[\u3040-\u30ff\u3400-\u9fff]"
_LETTER = r"[^\W\d_]"
_LETTERS_THEN_DIGITS = re.compile("[A-Z]?[a-z]*[-_0-9]*")
# Inside a handle or a random id, one or two letters are seldom a word.
_WORD_START = re.compile(rf"(?<=\s)\w|(?<!{_LETTER}){_LETTER}(?={_LETTER}{{2}})|{_UNSPACED}")


def plain(text: str) -> str:
    """In lower case, and without accents."""
    if text.isascii():
        return text.lower()
    apart = _ACCENTS.sub("", unicodedata.normalize("NFKD", text).casefold())
    return unicodedata.normalize("NFC", apart).translate(_PLAIN_LETTERS)


def terms(player_id: str, name: str | None) -> list[str]:
    texts = [player_id.casefold(), name.casefold()] if name else [player_id.casefold()]
    shown = name or player_id
    if not _LETTERS_THEN_DIGITS.fullmatch(shown):
        shown = unicodedata.normalize("NFC", shown)
        starts = sorted({*_capitals_inside(shown), *_word_starts(shown)} - {0})
        texts += (plain(shown[start:]) for start in [0, *starts[-_MOST_LATER_WORDS:]])
    # No id holds a NUL, so what follows the last one is the id.
    return [f"{text}\0{player_id}" for text in dict.fromkeys(texts)]


def _word_starts(text: str) -> Iterator[int]:
    return (match.start() for match in _WORD_START.finditer(text))


def _capitals_inside(text: str) -> Iterator[int]:
    """The S of DragonSlayer, the H of GMHikaru, and the G of magnusGM."""
    for at in range(1, len(text) - 1):
        before, letter, after = text[at - 1], text[at], text[at + 1]
        if letter.isupper() and (after.islower() or (before.islower() and after.isupper())):
            yield at


def write_terms(commit: Commit, keys: StateKeys, changes: Changes) -> None:
    stale: list[Argument] = []
    current: list[Argument] = []
    for player_id, former_name in changes.former_names.items():
        account = changes.accounts[player_id]
        withheld = account.hidden or account.merged_into or is_alias(player_id)
        listed = account.latest_record and not withheld
        now = terms(player_id, account.name) if listed else []
        if not listed or former_name != account.name:
            stale += (term for term in terms(player_id, former_name) if term not in now)
        for term in now:
            current += 0, term
    for command, arguments in (("ZREM", stale), ("ZADD", current)):
        if arguments:
            commit.require_type(keys.names, "zset")
            commit.write_many(command, keys.names, arguments)


class SearchIndex:
    def __init__(self, read: Callable[[Sequence[Command]], list[Any]], keys: StateKeys) -> None:
        self._read = read
        self._key = keys.names

    def starting(self, text: str, limit: int) -> list[str]:
        """The ids of the accounts with a term that starts so. One that equals it comes first."""
        # An account can match by several of its terms.
        options = "BYLEX", "LIMIT", 0, 3 * limit
        spellings = dict.fromkeys([text.casefold(), plain(text)])
        found = self._read([("ZRANGE", self._key, *_span(each), *options) for each in spellings])
        ids = dict.fromkeys(term.rpartition(b"\0")[2].decode() for term in chain(*found))
        return list(islice(ids, limit))

    def rarest(self, words: Sequence[str]) -> str:
        """Of those that some term starts with, if any does."""
        counts = self._read([("ZLEXCOUNT", self._key, *_span(word)) for word in words])
        return min(zip(counts, words, strict=True), key=lambda pair: (not pair[0], pair[0]))[1]


def _span(start: str) -> tuple[bytes, bytes]:
    # No UTF-8 text has the byte 0xff.
    return b"[" + start.encode(), b"(" + start.encode() + b"\xff"
