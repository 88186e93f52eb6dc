"""Finds ids and names as whole words in any text, as quickly for many of them as for one."""

import re
import unicodedata
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from rating_worker.rules.problems import quoted

# Of the scripts that put blanks between words. Any later character is a word by itself.
_LETTER = "[0-9A-Za-z_\u00c0-\u0dff\u1e00-\u1fff]"
_WORD = re.compile(f"{_LETTER}+|[^\0-\u0dff]")
_ESCAPE = re.compile(r'\\(?:u([0-9a-fA-F]{4})|(["\\/])|[nrtbf])')
_BINARY = re.compile("[\0-\x08\x0e-\x1f\udc80-\udcff]")
# A dead letter holds an entry, whose JSON holds `sides` as JSON text.
_DEEPEST_ESCAPE = 3
# A shorter text is too often another word or number.
_DISTINCT_LENGTH = 5
_NOT_PLAIN = b"\1"


def _as_in_a_word(byte: int) -> bytes:
    character = chr(byte)
    if byte > 127 or character == "\\" or _BINARY.match(character):
        return _NOT_PLAIN
    return character.lower().encode() if _WORD.match(character) else b" "


_TO_WORDS = b"".join(map(_as_in_a_word, range(256)))


class _Term(NamedTuple):
    text: str
    # Whom it names. None for another player's id, which hides the terms inside it.
    player_id: str | None
    replacement: str


class Mentions:
    def __init__(self) -> None:
        # The ids of those who have been found.
        self.found: set[str] = set()
        # Each under its longest word, in lower case and UTF-8.
        self._terms: dict[bytes, set[_Term]] = {}

    def add_id(self, player_id: str, alias: str) -> None:
        self._add(_Term(player_id, player_id, alias))
        # An error text has it with escapes, or with its middle left out.
        for shown in (quoted(player_id), repr(player_id)):
            self._add(_Term(shown, player_id, repr(alias)))

    def add_name(self, name: str, player_id: str, alias: str) -> None:
        if len(name) > 1 and _words(name):
            spellings = unicodedata.normalize("NFC", name), unicodedata.normalize("NFD", name)
            for spelling in (name, *spellings):
                self._add(_Term(spelling, player_id, alias))

    def spare(self, other_id: str) -> None:
        """So that `ana-2` stays as it is where `ana` goes."""
        if self._candidates(other_id):
            self._add(_Term(other_id, None, other_id))

    def may_be_in(self, raw: bytes) -> bool:
        """A quick look that never misses one."""
        plain = raw.translate(_TO_WORDS)
        if _NOT_PLAIN not in plain:
            return b"" in self._terms or not self._terms.keys().isdisjoint(plain.split())
        text = raw.decode(errors="surrogateescape")
        return bool(_BINARY.search(text)) or any(map(self._candidates, _unescapings(text)))

    def are_in(self, text: str, short_numbers: bool = True) -> bool:
        return any(
            self._scrub(each, short_numbers) != each or self._are_in_binary(each)
            for each in _unescapings(text)
        )

    def _are_in_binary(self, text: str) -> bool:
        if not _BINARY.search(text):
            return False
        # Binary formats put no blanks between words, and UTF-16 puts NULs inside them.
        text = text.replace("\0", "")
        inside = [term for terms in self._terms.values() for term in terms if term.text in text]
        for term in sorted(inside, key=_precedence):
            if term.player_id and term.text in text and not _is_short_number(term.text):
                self.found.add(term.player_id)
                return True
            text = text.replace(term.text, " ")
        return False

    def scrubbed(self, text: str, short_numbers: bool = True) -> str:
        """With the alias for each. What hides one behind escapes is replaced whole."""
        text = self._scrub(text, short_numbers)
        return "erased" if "\\" in text and self.are_in(text, short_numbers) else text

    def _scrub(self, text: str, short_numbers: bool) -> str:
        terms = [t for t in self._candidates(text) if short_numbers or not _is_short_number(t.text)]
        if not terms:
            return text
        terms.sort(key=_precedence)

        def replacement(match: re.Match[str]) -> str:
            term = terms[(match.lastindex or 0) - 1]
            self.found.update(filter(None, [term.player_id]))
            return term.replacement

        return _pattern(tuple(terms)).sub(replacement, text)

    def _add(self, term: _Term) -> None:
        longest = max(_words(term.text), key=len, default=b"")
        self._terms.setdefault(longest, set()).add(term)

    def _candidates(self, text: str) -> set[_Term]:
        return {term for word in {b"", *_words(text)} for term in self._terms.get(word, ())}


def _words(text: str) -> list[bytes]:
    return [word.lower().encode(errors="replace") for word in _WORD.findall(text)]


def _precedence(term: _Term) -> tuple[int, bool, str, str]:
    return -len(term.text), term.player_id is not None, term.text, term.replacement


def _is_short_number(text: str) -> bool:
    return len(text) < _DISTINCT_LENGTH and text.isdecimal()


@lru_cache(1024)
def _pattern(terms: tuple[_Term, ...]) -> re.Pattern[str]:
    groups = []
    for text, player_id, _ in terms:
        flags = "i" if player_id and len(text) >= _DISTINCT_LENGTH else ""
        before = f"(?<!{_LETTER})" if re.match(_LETTER, text[0]) else ""
        after = f"(?!{_LETTER})" if re.match(_LETTER, text[-1]) else ""
        groups.append(f"({before}(?{flags}:{re.escape(text)}){after})")
    return re.compile("|".join(groups))


def _unescapings(text: str) -> Iterator[str]:
    """The text, then with one more level of JSON's escapes undone, for JSON that may be broken."""
    yield text
    for _ in range(_DEEPEST_ESCAPE):
        text, escapes = _ESCAPE.subn(lambda m: chr(int(m[1], 16)) if m[1] else m[2] or " ", text)
        if not escapes:
            return
        # Joins the two halves of a character such as an emoji.
        text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        yield text
