"""Results in the notations that mean one thing wherever they stand."""

import re
import unicodedata
from dataclasses import dataclass, replace
from functools import lru_cache

from rating_worker.importers.endings import NOT_YET, UNPLAYED

Scores = tuple[float, float]

_WORDS = {
    "white": "white|w|wins?|won|victory|home|h|first|weiss|(player|team|side|p) ?(1|a|one)",
    "black": "black|b|l|loss|lost|lose|defeat|away|visitor|second|schwarz"
    "|(player|team|side|p) ?(2|b|two)",
    "draw": "drawn?|d|tied?|t|x|=|=-=|remis|unentschieden|nulle?|empate|tablas|patta|halved",
}
_WORD = re.compile(
    "(?:{})(?: (?:wins?|won|team))?".format(
        "|".join(f"(?P<{result}>{words})" for result, words in _WORDS.items())
    )
)
_NO_RESULT = re.compile(rf"[\s*?:._-]*|vs?\.?|n/?a|nan|null|none|p-p|{NOT_YET.pattern}")
_FORFEIT = re.compile(
    r"([+-]|[01][fk]|[fk][01]?|[01](?=.?[01]?[fk])) ?[-:/]? ?([+-]|[01]?[fk]|[fk][01])"
)
_NUMBER = r"(\d{1,9}(?:\.\d{1,6}|,[05](?!\d))?|[.,]5)"
_PAIR = re.compile(rf"{_NUMBER} ?(?:[-:/x]|to|vs?) ?{_NUMBER}|(\d{{1,9}})(?:, ?| )(\d{{1,9}})")
_SET = re.compile(r"\[?(\d{1,3}) ?[-:/] ?(\d{1,3})\]?[ ,;/]*")
_SHORTEST_SET = 6
# A half-time score, a tie-break, a shoot-out, extra time.
_ASIDE = re.compile(
    r"\([^()]*\)|\b(?:a\.?e\.?t|e\.?t|\d?ot|so|n\.? ?[ve]|i\.? ?e|p(?:ens?|enalties)?)\b\.?"
)
_LAST_BRACKET = re.compile(r"(?P<before>.*)\((?P<inside>[^()]*\d[^()]*)\)")
_RETIRED = re.compile(r"\b(?:ret(?:ired|'?d)?|r)\b\.?")
_BROKEN_OFF = re.compile(r"\b(?:abn|abd|abandoned|aborted|unfinished|annulled)\b")
_GO = re.compile(r"([wb])\+(?:(f|forfeit)|[\d.]*|r|resign|t|time)")


@dataclass(frozen=True, slots=True)
class Told:
    """What a cell says. With nothing set, that the game has no result yet."""

    result: str | None = None
    scores: Scores | None = None
    unplayed: bool = False
    # Somebody gave up, so the score does not show who won.
    stopped: bool = False
    # The side that a bracket after level sets gives the match to, or "unclear". It is kept
    # apart from the result and scores, which go into derived ids.
    decider: str | None = None


def spelled(text: str) -> str:
    """One spelling for every dash, space, half and letter case."""
    text = re.sub(r"(?<![\d/])1/2(?![\d/])", "½", text.casefold())
    text = re.sub(r"(?<!\d)½", "0.5", text).replace("½", ".5")
    text = re.sub("[\u2010-\u2015\u2212]", "-", unicodedata.normalize("NFKC", text))
    return " ".join(text.replace("\u00d7", "x").split())


def by_scores(white: float, black: float) -> str:
    return "white" if white > black else "black" if black > white else "draw"


@lru_cache(4096)
def read_result(written: str) -> Told | None:
    """From the first side's view. None if the text alone does not tell."""
    text = spelled(written)
    if text in ("-/-", "---", "0f-0f") or _BROKEN_OFF.search(text):
        return Told(unplayed=True)
    if _NO_RESULT.fullmatch(text):
        return Told()
    if word := _WORD.fullmatch(text):
        return Told(word.lastgroup)
    if match := _FORFEIT.fullmatch(text):
        won = [bool({"+", "1"} & set(part)) for part in match.groups()]
        return Told(by_scores(*won) if won[0] != won[1] else None, unplayed=True)
    if match := _GO.fullmatch(text):
        return Told("white" if match[1] == "w" else "black", unplayed=bool(match[2]))
    if (rest := UNPLAYED.sub("", text)) != text:
        # Several sets were played before a default.
        if (sets := _sets(_ASIDE.sub(" ", rest).strip())) and len(sets) > 1:
            return Told(stopped=True)
        return Told(unplayed=True)
    if (rest := _RETIRED.sub("", text)) != text:
        return Told(stopped=True) if re.fullmatch(r"[\d\W]*", rest) else None
    first, _, rest = text.partition(" ")
    if (word := _WORD.fullmatch(first.rstrip(","))) and (told := _score(rest)):
        return replace(told, result=word.lastgroup)
    return _score(text)


def _score(written: str) -> Told | None:
    text, decider, stopped = _ASIDE.sub(" ", written).strip(), None, False
    if match := _PAIR.fullmatch(text):
        # 0,5 is half a point, not a game lost by five.
        if re.fullmatch(r"\d+,[05]", text):
            return None
        white, black = (float(part.replace(",", ".")) for part in match.groups() if part)
    elif sets := _sets(text):
        white, black = sum(a > b for a, b in sets), sum(b > a for a, b in sets)
        decider = _decider(written, sets[-1]) if white == black > 0 else None
        stopped = _ends_in_mid_set(sets)
    else:
        return None
    return Told(by_scores(white, black), (white, black), stopped=stopped, decider=decider)


def _ends_in_mid_set(sets: list[tuple[int, int]]) -> bool:
    """As in 6-4 1-2. After level sets, 1-0 stands for a deciding tie-break."""
    *earlier, last = sets
    is_level = sum(a > b for a, b in earlier) == sum(b > a for a, b in earlier)
    if not earlier or (is_level and sum(last) == 1):
        return False
    return max(last) < _SHORTEST_SET <= min(map(max, earlier))


def _decider(written: str, last_set: tuple[int, int]) -> str | None:
    """A match tie-break, as in 6-4 2-6 (10-7). In 6-4 6-7 (5-7) it may be the last set's own."""
    if not (match := _LAST_BRACKET.fullmatch(written)):
        return None
    points = _sets(match["inside"].strip())
    if len(points) != 1 or (side := by_scores(*points[0])) == "draw":
        return "unclear"
    lacks_tie_break = abs(last_set[0] - last_set[1]) == 1 and match["before"].strip()[-1] != ")"
    return "unclear" if lacks_tie_break and side == by_scores(*last_set) else side


def _sets(text: str) -> list[tuple[int, int]]:
    sets, position = [], 0
    while match := _SET.match(text, position):
        sets.append((int(match[1]), int(match[2])))
        position = match.end()
        if text[position - 1 : position + 1].isdecimal() and position < len(text):
            return []
    return sets if position == len(text) else []
