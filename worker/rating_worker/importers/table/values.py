"""What a column holds, as far as its values show it. No heading's meaning is known here."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import combinations

from rating_worker.importers.results import Scores, read_result

# Rows of equal length.
Sample = Sequence[Sequence[str]]

# A few cells of any column are notes or slips.
_NEARLY_ALL = 0.9
_WORDS = re.compile(r"[^\W\d_]+|\d+")
_CAMEL_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")
_EXPONENT = re.compile(r"[\d.,+-]+[eE][+-]?\d+")
_COUNT = re.compile(r"\d{1,3}(?:[.,][05])?")
_SEAT = re.compile(r"(?:team)?(?:player|p)?(?:\d+|[a-d])")
_CLOCK_OR_SEASON = re.compile(r"\d\d?:[0-5]\d(?::\d\d)?|(?:19|20)\d\d[-/]\d+")
# The parts of a game whose scores are added up.
_PERIODS = re.compile(
    r"half|halb|period|quart|viertel|drittel|inning|^(?:h|ht|hz|p|q|ot)\d*(?:score|result)?$"
)
_YES = re.compile(r"t(?:rue)?|1(?:\.0)?|y(?:es)?|[x*✓✔]|w(?:in|on|inner)?|ja|oui|s[ií]m?|wahr|vrai")
_NO = re.compile(
    r"|f(?:alse)?|0(?:\.0)?|non?|n|-|l(?:oss|ost|ose|oser)?|ne(?:in|e|i|j)|n[aã]o|falsch|faux"
)


def nearly_all(facts: Iterable[object]) -> bool:
    """False if there are no facts."""
    truths = [bool(fact) for fact in facts]
    return sum(truths) >= _NEARLY_ALL * len(truths) > 0


def filled(sample: Sample, column: int) -> list[str]:
    return [row[column] for row in sample if row[column].strip("-")]


def words_in(text: str) -> list[str]:
    return _WORDS.findall(text.casefold())


def is_name(text: str) -> bool:
    if _EXPONENT.fullmatch(text):
        return False
    return any(map(str.isalpha, text)) and (len(text) == 1 or read_result(text) is None)


def flag_of(text: str) -> bool | None:
    """Whether it says yes or won. None if it says neither that nor the opposite."""
    return True if _YES.fullmatch(text.lower()) else False if _NO.fullmatch(text.lower()) else None


def scores_in(text: str) -> Scores | None:
    return told.scores if (told := read_result(text)) else None


def holds_scores(sample: Sample, column: int, may_look_like_times: bool = False) -> bool:
    texts = filled(sample, column)
    if not may_look_like_times and all(map(_CLOCK_OR_SEASON.fullmatch, texts)):
        return False
    told = list(map(read_result, texts))
    return any(it and it.scores for it in told) and nearly_all(
        it and (it.scores or not it.result) for it in told
    )


def counts_in(sample: Sample, column: int) -> set[float]:
    """Empty unless it holds numbers that could be one side's score. Ratings are too high."""
    texts = filled(sample, column)
    counts = [float(text.replace(",", ".")) for text in texts if _COUNT.fullmatch(text)]
    return set(counts) if len(counts) >= _NEARLY_ALL * len(texts) else set()


def heading_words(cell: str) -> list[str]:
    return words_in(_CAMEL_HUMP.sub(" ", cell))


def differ_in_one_word(first: str, second: str) -> bool:
    """As the headings `Legs 1` and `Legs 2` do."""
    ours, theirs = heading_words(first), heading_words(second)
    return len(ours) == len(theirs) > 1 and sum(map(str.__ne__, ours, theirs)) == 1


def pair_named_by(column: int, free: Sequence[int], sample: Sample) -> list[int]:
    """The two columns, if there are just two, of which `column` repeats one in each row."""
    rows = [row for row in sample if is_name(row[column])]
    found = [other for other in free if any(row[other] == row[column] for row in rows)]
    is_pair = len(found) == 2 and nearly_all(
        (row[found[0]] == row[column]) != (row[found[1]] == row[column]) for row in rows
    )
    return found if is_pair else []


def series_of(heading: str) -> str | None:
    """What `satz1` and `satz2` have in common. The heading is `plain`."""
    stem = re.sub(r"\d+(?:st|nd|rd|th)?", "", heading, count=1)
    return stem if stem != heading else None


def is_period(heading: str) -> bool:
    return bool(_PERIODS.search(heading))


def can_be_sets(sample: Sample, columns: Sequence[int]) -> bool:
    """No set is tied, and no game. A column of 1-0 and 0-1 holds results, and no sets."""
    for column in columns:
        if (texts := filled(sample, column)) and all(sum(scores_in(it) or ()) <= 1 for it in texts):
            return False
    games = ([it for column in columns if (it := scores_in(row[column]))] for row in sample)
    return nearly_all(
        all(a != b for a, b in sets) and sum(1 if a > b else -1 for a, b in sets)
        for sets in games
        if sets
    )


def sets_among(headings: Sequence[str], free: Iterable[int], sample: Sample) -> list[int]:
    """The one series of numbered columns that holds sets, if there is one."""
    series = defaultdict(list)
    for column in free:
        if (stem := series_of(headings[column])) and not is_period(stem):
            series[stem].append(column)
    found = [
        columns
        for columns in series.values()
        if len(columns) > 1
        and all(holds_scores(sample, it, True) or not filled(sample, it) for it in columns)
        and can_be_sets(sample, columns)
    ]
    return found[0] if len(found) == 1 else []


def teams_among(cells: Sequence[str], free: Sequence[int], sample: Sample) -> dict[str, list[int]]:
    """Two teams by what their headings share, as in red_1, red_2, green_1 and green_2."""
    words = {
        column: heading_words(cells[column])
        for column in free
        if nearly_all(map(is_name, filled(sample, column)))
    }
    found = []
    # The team's word may be anywhere, as in `red attack`, `attack red` and `team red 1`.
    for position in range(3):
        teams: defaultdict[str, dict[str, int]] = defaultdict(dict)
        for column, heading in words.items():
            if len(heading) > max(position, 1) and heading[position].isalpha():
                seat = "".join([*heading[:position], *heading[position + 1 :]])
                teams[heading[position]][seat] = column
        alike = [
            pair
            for pair in combinations(teams, 2)
            if len(teams[pair[0]]) > 1 and teams[pair[0]].keys() == teams[pair[1]].keys()
        ]
        if len(alike) == 1 and _are_seats([teams[team] for team in alike[0]], sample):
            found.append({team: list(teams[team].values()) for team in alike[0]})
    # `red attack` is of the team red or of the team attack. Only teams have scores.
    others = {
        word for column in free if column not in words for word in heading_words(cells[column])
    }
    scored = [pair for pair in found if others >= pair.keys()]
    return (scored or found)[0] if len(scored or found) == 1 else {}


def _are_seats(teams: list[dict[str, int]], sample: Sample) -> bool:
    """Attack and defence have the same people in them. Name and country have not."""
    pools = [{it for team in teams for it in filled(sample, team[seat])} for seat in teams[0]]
    share_people = all(any(pool & other for other in pools if other is not pool) for pool in pools)
    return share_people or all(map(_SEAT.fullmatch, teams[0]))


def keys_for(
    column: int, seats: Sequence[Sequence[int]], free: Sequence[int], sample: Sample
) -> tuple[int, int] | None:
    """The columns with the two sides' numbers or team names, if `column` names one of those."""
    rows = [row for row in sample if row[column].strip("-0") and _may_be_a_key(row[column])]
    (first, *partners), (second, *_) = seats
    for own in free:
        if own == column or not nearly_all(row[own] for row in rows):
            continue
        for other in {own + second - first, own + 1}.intersection(free) - {column}:
            if not nearly_all(
                (row[own] == row[column]) != (row[other] == row[column]) for row in rows
            ):
                continue
            pairs = [(row[a], row[b]) for row in rows for a, b in ((first, own), (second, other))]
            known = set(pairs)
            is_one_to_one = len(known) == len(dict(known)) == len({key for _, key in known})
            is_no_chance = len(known) < len(pairs) or abs(own - first) <= 2
            if (
                all(is_name(key) for _, key in known)
                if partners
                else is_one_to_one and is_no_chance
            ):
                return own, other
    return None


def _may_be_a_key(text: str) -> bool:
    told = read_result(text)
    return told is None or told.result in ("white", "black")
