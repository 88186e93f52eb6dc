"""Finds ids that a person would take for one. They stay apart: an id is exact."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator

_MOST_LISTED = 50
# Cyrillic and Greek capitals that are drawn like Latin ones, and dashes of every length.
_DRAWN_ALIKE = str.maketrans(
    "\u0410\u0412\u0415\u041a\u041c\u041d\u041e\u0420\u0421\u0422\u0423\u0425\u0391\u039f"
    "\u2010\u2011\u2012\u2013\u2014",
    "ABEKMHOPCTYXAO-----",
)
# Spaces, accents, marks of no width, and the punctuation of initials.
_OVERLOOKED = re.compile(
    "[\\s\u0300-\u036f\u00ad\u200b-\u200f\u202a-\u202e\u2060\ufe0f\ufeff'`\u2018\u2019\u02bc]"
    r"|(?<!\d)[.,]|[.,](?!\d)"
)


def appearance(name: str) -> str:
    if name.isascii() and name.isalnum():
        return name.upper()
    return _OVERLOOKED.sub("", unicodedata.normalize("NFKD", name).upper().translate(_DRAWN_ALIKE))


def describe_lookalikes(in_file: set[str], in_realm: Iterable[str] = ()) -> Iterator[str]:
    first: dict[str, str] = {}
    groups: defaultdict[str, set[str]] = defaultdict(set)
    for player_id in in_file:
        if (other := first.setdefault(look := appearance(player_id), player_id)) != player_id:
            groups[look] |= {player_id, other}
    for player_id in in_realm:
        if player_id not in in_file and (look := appearance(player_id)) in first:
            groups[look] |= {player_id, first[look]}
    if groups:
        yield (
            "Warning: these ids look alike, but each is a player of its own. "
            "If they are one person, write the name one way:"
        )
    for look in sorted(groups)[:_MOST_LISTED]:
        spellings = sorted(groups[look])
        yield "  " + ", ".join(
            _shown(name) + ("" if name in in_file else " (in the realm)") for name in spellings
        )
    if len(groups) > _MOST_LISTED:
        yield f"  and {len(groups) - _MOST_LISTED:,} more groups"


def _shown(name: str) -> str:
    """With the difference visible. repr sees to odd spaces, but not to a separate accent."""
    mixes_scripts = re.search("[A-Za-z]", name) and re.search("[\u0370-\u04ff]", name)
    if mixes_scripts or not unicodedata.is_normalized("NFC", name):
        return f"{name!r} (written {name!a})"
    return repr(name)
