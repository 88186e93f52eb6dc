"""The order in which a tournament's rounds are played, by their names."""

import re
from collections.abc import Container
from functools import lru_cache

_QUALIFYING, GROUPS, _NUMBERED, _KNOCKOUT = range(4)
# By how many players are left. The match for third place comes just before the final.
_KNOCKOUT_ROUNDS = {
    16: r"eighth[ -]?finals?|achtelfinale|octavos.*",
    8: r"qf|quarters?([ -]?finals?)?|viertelfinale|cuartos.*|quarts?( de finale)?",
    4: r"sf|semis?([ -]?finals?)?|halbfinale|semifinal[ei]s?|demi-finales?",
    3: r"br|bronze.*|.*(third|3rd)[ -]place.*|3rd/4th|3p",
    2: r"f|(the )?final[es]?|championship|gold.*",
    1: r"gf|grand finals?",
}
_FIRST_TO_TENTH = "first second third fourth fifth sixth seventh eighth ninth tenth"
_ORDINALS = {word: number for number, word in enumerate(_FIRST_TO_TENTH.split(), 1)}
_ROMAN = {numeral: n for n, numeral in enumerate("i ii iii iv v vi vii viii ix x".split(), 1)}  # noqa: SIM905


def rank(name: str, others: Container[str] = ()) -> tuple[int, ...] | None:
    """Lower is earlier. `name` is in lower case, as are the file's `others`."""
    # R16 is the last sixteen, unless it follows R15.
    if (match := re.fullmatch(r"r ?(\d{2,4})", name)) and (left := int(match[1])) >= 12:
        follows = f"r{left - 1}" in others or f"r {left - 1}" in others
        return (_NUMBERED, left) if follows or left % 4 else (_KNOCKOUT, -left)
    return _rank(name)


def stage_of(place: tuple[int, ...]) -> tuple[int, ...]:
    """A `rank` without the numbers of boards or groups, which are played side by side."""
    return place[:1] if place[0] == GROUPS else place[:2]


@lru_cache(1024)
def _rank(name: str) -> tuple[int, ...] | None:
    numbers = [int(number) for number in re.findall(r"\d{1,9}", name)]
    if match := re.fullmatch(r"(?:round of|last|top|ro) ?(\d{1,4})", name):
        return _KNOCKOUT, -int(match[1])
    if match := re.fullmatch(r"1/(2|4|8|16|32|64)(?:[ -]?finals?| finale)?", name):
        return _KNOCKOUT, -2 * int(match[1])
    for left, spellings in _KNOCKOUT_ROUNDS.items():
        if re.fullmatch(rf"(?:{spellings})[ .,-]*(?:leg |game )?\d*", name):
            return _KNOCKOUT, -left, *numbers
    numbers += [n for word in name.split() if (n := _ORDINALS.get(word) or _ROMAN.get(word))]
    if re.search(r"^q ?\d|quali|prelim|^er$", name):
        return _QUALIFYING, *numbers
    if re.search(r"^rr|robin|group|pool", name):
        return GROUPS, *numbers
    return (_NUMBERED, *numbers) if numbers else None
