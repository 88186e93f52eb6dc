"""The search index: a sorted set of terms in text order, each followed by a NUL and an id.

An account's terms are its id, its name, and each tail of its displayed name that starts at a word,
without accents. A word that contains punctuation ("signs") is also indexed without it. Earlier
formats had only some of these terms, so their index is a subset of the current one.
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

# These bound the memory that one name can take.
_MOST_LATER_WORDS = 5
_MOST_NUMBERS = 2
# Letters that Unicode does not split into a base and an accent.
_PLAIN_LETTERS = str.maketrans(
    dict(zip("øłđðħ\u0131", "olddhi", strict=True)) | {"æ": "ae", "œ": "oe", "þ": "th"}
)
_ACCENTS = re.compile("[\u0300-\u036f]")
# Kana and Han are written without spaces, so each character may begin a word.
_UNSPACED = "[\u3040-\u30ff\u3400-\u9fff]"
_LETTER = r"[^\W\d_]"
_ONE_WORD = re.compile(r"[A-Z]?[a-z]*(\d{5,})?|\d+")
_SIGNS = re.compile(r"[\W_]+")
# Inside a handle or a random id, one or two letters are seldom a word.
_WORD_START = re.compile(rf"(?<=\s)\w|(?<!{_LETTER}){_LETTER}(?={_LETTER}{{2}})|{_UNSPACED}")
# A number after a space or punctuation, or a short number that ends a word, such as a year.
_NUMBER_START = re.compile(
    rf"(?<=[\W_])\d(?=\d+(?![^\W_]))|(?<={_LETTER})\d(?=\d{{1,3}}(?![^\W_]))"
)


def plain(text: str) -> str:
    """In lower case, and without accents."""
    if text.isascii():
        return text.lower()
    apart = _ACCENTS.sub("", unicodedata.normalize("NFKD", text).casefold())
    return unicodedata.normalize("NFC", apart).translate(_PLAIN_LETTERS)


def without_signs(text: str) -> str:
    return _SIGNS.sub("", plain(text))


def terms(player_id: str, name: str | None) -> list[str]:
    texts = [player_id.casefold(), name.casefold()] if name else [player_id.casefold()]
    shown = name or player_id
    if not _ONE_WORD.fullmatch(shown):
        shown = unicodedata.normalize("NFC", shown)
        starts = sorted({*_capitals_inside(shown), *_word_starts(shown)} - {0})
        texts += (plain(shown[start:]) for start in [0, *starts[-_MOST_LATER_WORDS:]])
        numbers = [match.start() for match in _NUMBER_START.finditer(shown)]
        texts += (plain(shown[start:]) for start in numbers[-_MOST_NUMBERS:])
        signed = [word for word in shown.split() if _SIGNS.search(word.strip(",."))]
        texts += filter(None, map(without_signs, signed[-_MOST_LATER_WORDS:]))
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


def terms_without_accounts(changes: Changes) -> list[bytes]:
    """Indexes only their ids. Without an account to store a name, `hide` could not remove it."""
    player_ids = (each for each in changes.without_account if not is_alias(each))
    return [term.encode() for player_id in player_ids for term in terms(player_id, None)]


def write_terms(commit: Commit, keys: StateKeys, changes: Changes) -> None:
    stale: list[Argument] = []
    current: list[Argument] = []
    for player_id, former_name in changes.former_names.items():
        account = changes.accounts[player_id]
        listed = account.latest_record and not (account.hidden or is_alias(player_id))
        name = account.name or account.name_when_merged
        now = terms(player_id, name) if listed else []
        if not listed or former_name != name:
            stale += (term for term in terms(player_id, former_name) if term not in now)
        for term in now:
            current += 0, term
    for command, arguments in (("ZREM", stale), ("ZADD", current)):
        if arguments:
            commit.require_type(keys.names, "zset")
            commit.write_many(command, keys.names, arguments)
    if stale or current:
        commit.track(keys, keys.names)


class SearchIndex:
    def __init__(self, read: Callable[[Sequence[Command]], list[Any]], keys: StateKeys) -> None:
        self._read = read
        self._key = keys.names

    def starting(self, text: str, limit: int) -> list[str]:
        """The ids of the accounts with a term that starts with `text`, exact matches first."""
        # An account can match by several of its terms.
        options = "BYLEX", "LIMIT", 0, 3 * limit
        spellings = dict.fromkeys([text.casefold(), plain(text), without_signs(text) or text])
        found = self._read([("ZRANGE", self._key, *_span(each), *options) for each in spellings])
        ids = dict.fromkeys(term.rpartition(b"\0")[2].decode() for term in chain(*found))
        return list(islice(ids, limit))

    def rarest(self, words: Sequence[str]) -> str:
        """The word that starts the fewest terms. A word that starts none is chosen last."""
        counts = self._read([("ZLEXCOUNT", self._key, *_span(word)) for word in words])
        return min(zip(counts, words, strict=True), key=lambda pair: (not pair[0], pair[0]))[1]


def _span(start: str) -> tuple[bytes, bytes]:
    # No UTF-8 text has the byte 0xff.
    return b"[" + start.encode(), b"(" + start.encode() + b"\xff"
