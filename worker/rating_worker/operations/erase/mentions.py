"""Finds ids and names in text. Searching for many is about as fast as searching for one."""

import re
import unicodedata
from collections.abc import Collection, Container, Iterable, Iterator
from itertools import groupby

from rating_worker.rules.aliases import FORMER_PLAYER

# A letter of a script that puts spaces between words. Any other character is a word by itself.
_LETTER = "[0-9A-Za-z_\u00c0-\u0dff\u1e00-\u1fff]"
_EDGE = f"(?:(?<!{_LETTER})|(?!{_LETTER}))"
_ID_LIKE = re.compile(r"[\w@.:+-]*")
_ESCAPE = re.compile(r'\\(?:u([0-9a-fA-F]{4})|(["\\/])|[nrtbf])')
# JSON can be nested as text three deep: a dead letter holds an entry, which holds `sides`.
_DEEPEST_ESCAPE = 3
# An id shorter than this is too often an unrelated word or number. Ids and names of at least this
# length are matched in any letter case.
DISTINCT_LENGTH = 5


class Mentions:
    def __init__(
        self, ids: Collection[str], names: Collection[str] = (), other_ids: Container[str] = ()
    ) -> None:
        spellings = {unicodedata.normalize(form, it) for it in names for form in ("NFC", "NFD")}
        spellings = {it for it in {*names, *spellings} if len(it) > 1 and re.search(r"\w", it)}
        self._roughly = re.compile(_any_of(id_.lower() for id_ in ids))
        self._anywhere = re.compile(_in_their_case(ids))
        distinct = [id_ for id_ in ids if len(id_) >= DISTINCT_LENGTH]
        self._distinct_id = re.compile(f"{_EDGE}{_in_their_case(distinct)}{_EDGE}")
        self._id_or_name = re.compile(f"{_EDGE}{_in_their_case([*ids, *spellings])}{_EDGE}")
        self._ids, self._other_ids = ids, other_ids
        self._may_be_escaped = any(re.search(r'["\\]', id_) for id_ in ids)

    def may_concern(self, raw: bytes) -> bool:
        """A quick filter: True if the text may hold an id, or a reason, which may hold a name."""
        text = _text(raw)
        is_escaped = self._may_be_escaped or "\\u" in text or "\\/" in text
        texts = _unescapings(text) if is_escaped else [text]
        return any("reason" in each or self._roughly.search(each.lower()) for each in texts)

    def has_id(self, raw: bytes) -> bool:
        """Whether the text holds one of the ids, even inside a longer word."""
        return any(map(self._anywhere.search, _unescapings(_text(raw))))

    def has_distinct_id(self, raw: bytes) -> bool:
        """Whether the text holds an id of at least `DISTINCT_LENGTH`, as a whole word."""
        matches = (
            it for each in _unescapings(_text(raw)) for it in self._distinct_id.finditer(each)
        )
        return not all(map(self._is_in_other_id, matches))

    def scrubbed(self, text: str) -> str:
        """Replaces each id or name that occurs as a whole word by `FORMER_PLAYER`."""
        return self._id_or_name.sub(
            lambda match: match[0] if self._is_in_other_id(match) else FORMER_PLAYER, text
        )

    def _is_in_other_id(self, match: re.Match[str]) -> bool:
        """Whether the match is part of another player's id, as `ana` is part of `ana-2`."""
        text, start, end = match.string, *match.span()
        before = _ID_LIKE.match(text[max(start - 200, 0) : start][::-1])
        after = _ID_LIKE.match(text, end)
        assert before and after
        word = (before[0][::-1] + match[0] + after[0]).strip(".:-")
        return word != match[0] and word not in self._ids and word in self._other_ids


def _text(raw: bytes) -> str:
    # UTF-16 puts NULs inside words.
    return raw.replace(b"\0", b"").decode(errors="replace")


def _in_their_case(terms: Collection[str]) -> str:
    long = _any_of(term.lower() for term in terms if len(term) >= DISTINCT_LENGTH)
    return f"(?:(?i:{long})|{_any_of(it for it in terms if len(it) < DISTINCT_LENGTH)})"


def _any_of(terms: Iterable[str]) -> str:
    """A pattern in the shape of a tree, so that matching does not try each term in turn."""
    ordered = sorted(set(terms))
    if len(ordered) <= 1:
        return re.escape(ordered[0]) if ordered else "(?!)"
    groups = groupby(filter(None, ordered), key=lambda term: term[0])
    branches = [re.escape(first) + _any_of(term[1:] for term in group) for first, group in groups]
    return f"(?:{'|'.join(branches)}){'' if ordered[0] else '?'}"


def _unescapings(text: str) -> Iterator[str]:
    """Yields the text, then again after undoing each level of JSON escapes, even in bad JSON."""
    yield text
    for _ in range(_DEEPEST_ESCAPE):
        text, escapes = _ESCAPE.subn(lambda m: chr(int(m[1], 16)) if m[1] else m[2] or " ", text)
        if not escapes:
            return
        # Joins the two halves of a character such as an emoji.
        text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        yield text
