"""What the headings of a CSV file mean: those that name a field, and those that we assume."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from rating_worker.importers.rows import Options
from rating_worker.wire.entries import MODELS

SEATS = ("white", "black")
SCORES = ("white_score", "black_score")
# No part of an event, but they tell apart the games of one pair on one day.
MARKS = ("round", "board", "event", "tournament")

# These count as the field's own name. Derived ids depend on that, so add only to the guesses.
_ALIASES = {
    "ended_at": ("date", "datetime", "timestamp", "played_at"),
    "player_id": ("player", "id"),
    "half_moves": ("plies", "ply_count"),
}
# As `plain` spells them, the likeliest first.
_GAME_GUESSES = {
    "ended_at": "enddate matchdate gamedate dateplayed utcdate dateutc datetimeutc finishedat "
    "playedon played tourneydate tournamentdate eventdate startdate datum fecha data",
    "time": "endtime utctime timeutc starttime kickoff kickofftime uhrzeit",
    "result": "outcome ftr res ergebnis resultado résultat resultat risultato",
    "winner": "winner winnerid winnername winningteam winningplayer wonby victor sieger",
    "score": "score finalscore scores sets setscores ft",
    "round": "roundnumber roundno rnd rd matchday stage runde",
    "tournament": "tourneyid tournamentid tourneyname tournamentname eventname competition",
    "time_control": "timecontrol",
    "season": "season year",
    "site": "site link url",
}
_STANDING_GUESSES = {
    "player_id": "userid username user handle nickname name playername",
    "rating": "elo elorating currentrating",
    "games": "gamesplayed played ratedgames matches matchesplayed",
}
_PLAYER_ROW_GUESSES = {
    "player": "playerid player userid username playername name driver",
    "place": "place position rank finish placement placing pos",
    "points": "score points vp",
    "team": "team side teamid teamname",
    "match": "matchid gameno gamenumber match race raceid session table",
    "name": "name playername",
    "kind": "kind",
    "left": "left",
}
_REMARKS = re.compile(r"(?:match|game)?status|comments?|notes?|remarks?")
_FORFEITS = re.compile(r"(?:is)?(?:forfeit(?:ed)?|walkover|wo|default(?:ed)?|unplayed)")


class _Pair(NamedTuple):
    kind: str
    first: str
    second: str


_NUMBERED = _Pair(
    "numbered", "player1 p1 team1 t1 side1 1 playerone", "player2 p2 team2 t2 side2 2 playertwo"
)
_PAIRS = (
    _Pair("colours", "white weiss w", "black schwarz b"),
    _Pair("home", "home heim host h", "away visitor visiting road guest gast auswärts a"),
    _NUMBERED,
    _Pair("lettered", "playera teama sidea a", "playerb teamb sideb b"),
    _Pair("winners", "winner winners winning winnertie w", "loser losers losing losertie l"),
    _Pair("winners", "sieger", "verlierer"),
    _Pair("colours", "red", "blue"),
    _Pair("opponents", "player team", "opponent opp"),
)  # fmt: skip
_ID_FORMS = "{} {}team {}player player{} team{} {}id {}playerid {}teamid {}userid id{} {}username"
_NAME_FORMS = "{}name name{} {}playername {}teamname"
_SCORE_FORMS = (
    "{}score score{} {}teamscore {}goals goals{} {}teamgoals ft{}g {}g {}sets sets{} pts{}"
)
# Beside a result, points are more often those of the table or of a ranking.
_POINT_FORMS = "{}points points{} {}pts"

_SEAT_IN_SIDE = re.compile(
    r"(?:(?:team|side|pair|t)(?P<side>\d{1,3}|[a-z])(?:player|p|member)?"
    r"|(?P<word>white|black|home|away|red|blue|winner|loser)s?(?:player|p)?)"
    r"(?P<seat>\d{1,3}|[a-d])(?:id|name)?"
)
_LONE_PLAYER = re.compile(r"(?:player|p|seat)(\d{1,3}|[a-f])(?:id|name)?")
_PLACINGS = ("first|1st|winner", "second|2nd|runnerup", "third|3rd", "fourth|4th", "fifth|5th")
_SIDE_WORDS = {"white": "1", "home": "1", "red": "1", "winner": "1"}

Shape = Literal["pairs", "sides", "placings", "players", "other"]


def plain(heading: str) -> str:
    """`Game ID`, `game_id` and `gameId` are one heading."""
    return re.sub(r"[\W_]+", "", heading.casefold())


def fields_of(event_type: str) -> list[str]:
    """Those that a heading of the same name stands for."""
    # A file's rows do not get to ask for answers.
    fields = [n for n in MODELS[event_type].model_fields if n not in ("answer", "traceparent")]
    if event_type == "rating.set":
        return [*fields, "hidden", "banned"]
    return list(dict.fromkeys([*fields, *SCORES, *MARKS, "time"])) if "white" in fields else fields


def nameable(event_type: str) -> list[str]:
    """What --column can name."""
    fields = fields_of(event_type)
    more = ["winner", "loser", "score", "time_control", "player", "place", "team"]
    return fields + more if "white" in fields else fields


@dataclass
class Columns:
    headings: list[str]
    shape: Shape = "other"
    # Field -> the index of its column.
    index: dict[str, int] = field(default_factory=dict)
    assumed: set[str] = field(default_factory=set)
    # Whether the players' columns were named, by the file or by --column. Then no assumed column
    # goes into a derived id: the file could be imported before we knew that heading.
    named: bool = False
    # The kind of `_Pair` that heads the two sides.
    pairing: str = ""
    # For each side, the fields that hold its players.
    sides: list[list[str]] = field(default_factory=list)
    # Field -> the columns whose cells it joins.
    joined: dict[str, list[int]] = field(default_factory=dict)
    missing: list[str] = field(default_factory=list)

    def used(self) -> set[int]:
        return {*self.index.values(), *(i for indexes in self.joined.values() for i in indexes)}

    def find(self, spellings: list[str]) -> int | None:
        used = self.index.values()
        for spelling in filter(self.headings.__contains__, spellings):
            for index, heading in enumerate(self.headings):
                if heading == spelling and index not in used:
                    return index
        return None

    def assume(self, name: str, index: int | None) -> None:
        if index is not None and name not in self.index:
            self.index[name] = index
            self.assumed.add(name)


def named_columns(cells: list[str], event_type: str, options: Options) -> Columns:
    columns, mapped = Columns([plain(cell) for cell in cells]), options.columns
    taken = {plain(heading) for heading in mapped.values()}
    for name in dict.fromkeys([*fields_of(event_type), *mapped]):
        own = [s for s in map(plain, (name, *_ALIASES.get(name, ()))) if s not in taken]
        for spelling in [plain(mapped[name])] if name in mapped else own:
            if spelling and spelling in columns.headings:
                columns.index[name] = columns.headings.index(spelling)
                break
    fields = MODELS[event_type].model_fields
    needed = SEATS if "white" in fields else [n for n, f in fields.items() if f.is_required()]
    wanted = [name for name in needed if name != "event_id" and name not in options.constants]
    wanted += [name for name, heading in mapped.items() if heading and name not in wanted]
    columns.missing = [name for name in wanted if name not in columns.index]
    columns.named = bool(columns.index) and not columns.missing
    return columns


def assume_the_rest(columns: Columns, event_type: str, options: Options) -> None:
    def guess(guesses: dict[str, str]) -> None:
        for name, spellings in guesses.items():
            if name not in options.columns:
                columns.assume(name, columns.find(spellings.split()))

    if event_type == "rating.set":
        had_name = columns.index.pop("name", None)
        guess(_STANDING_GUESSES)
        columns.index |= {} if had_name is None else {"name": had_name}
    elif "white" in MODELS[event_type].model_fields:
        # Beside Home and Away, columns such as 1st, P3 and Home 2 hold the scores of periods.
        by_name = [pair for pair in _PAIRS if pair.kind not in ("numbered", "lettered")]
        found = _find_pair(columns, by_name) or _find_sides(columns) or _find_pair(columns, _PAIRS)
        if not (found or "sides" in columns.index):
            guess(_PLAYER_ROW_GUESSES)
            if "player" in columns.index and columns.index.keys() & {"place", "points"}:
                columns.shape = "players"
        elif columns.shape == "other":
            columns.shape = "pairs"
        guess(_GAME_GUESSES)
        if columns.shape != "other":
            columns.missing = [name for name in columns.missing if name not in SEATS]
        _find_scores(columns, options)
        for name, pattern in (("remark", _REMARKS), ("forfeit", _FORFEITS), ("sets", r"set\d")):
            fitting = [i for i, h in enumerate(columns.headings) if re.fullmatch(pattern, h)]
            if free := [index for index in fitting if index not in columns.used()]:
                columns.joined[name] = free
    columns.missing = [name for name in columns.missing if name not in columns.index]


def _spellings(words: str, forms: str) -> list[str]:
    # A lone digit or letter says too little.
    spellings = (form.format(word) for form in forms.split() for word in words.split())
    return [spelling for spelling in spellings if len(spelling) > 1]


def _find_pair(columns: Columns, pairs: Sequence[_Pair]) -> bool:
    index = columns.index
    if "loser" in index:
        columns.assume("winner", columns.find(["winner"]))
        if "winner" in index:
            index["white"], index["black"] = index.pop("winner"), index.pop("loser")
            columns.pairing = "winners"
    for pair in pairs:
        if all(seat in index for seat in SEATS):
            break
        ids, names = (
            [columns.find(_spellings(words, forms)) for words in (pair.first, pair.second)]
            for forms in (_ID_FORMS, _NAME_FORMS)
        )
        found = names if None in ids else ids
        if None not in found and found[0] != found[1] and not index.keys() & set(SEATS):
            for seat, player, name in zip(SEATS, found, names, strict=True):
                columns.assume(seat, player)
                columns.assume(f"{seat}_name", None if name == player else name)
    if columns.named or all(seat in index for seat in SEATS):
        columns.shape = "pairs"
        return True
    return False


def _find_sides(columns: Columns) -> bool:
    """Teams, or more than two players, with a row for each game."""
    teams: dict[str, dict[str, int]] = {}
    lone: dict[str, dict[str, int]] = {}
    placed: dict[str, dict[str, int]] = {}
    for index, heading in enumerate(columns.headings):
        if match := _SEAT_IN_SIDE.fullmatch(heading):
            side = match["side"] or _SIDE_WORDS.get(match["word"], "2")
            teams.setdefault(side, {}).setdefault(match["seat"], index)
            columns.pairing = "winners" if match["word"] == "loser" else columns.pairing
        elif match := _LONE_PLAYER.fullmatch(heading):
            lone.setdefault(match[1], {"": index})
        for place, words in enumerate(_PLACINGS, 1):
            if re.fullmatch(f"(?:{words}|{place}th)(?:place)?", heading):
                placed.setdefault(str(place), {"": index})
    in_order = placed.keys() == set(map(str, range(1, len(placed) + 1)))
    if len(teams) > 1:
        found, columns.shape = teams, "sides"
    elif len(lone) > 2:
        found, columns.shape = lone, "sides"
    elif len(placed) > 1 and in_order and not lone and "result" not in columns.index:
        found, columns.shape = placed, "placings"
    else:
        return False
    for number, side in enumerate(sorted(found, key=_counting), 1):
        indexes = (found[side][seat] for seat in sorted(found[side], key=_counting))
        seats = {f"side {number} player {n}": index for n, index in enumerate(indexes, 1)}
        columns.index |= seats
        columns.sides.append(list(seats))
        words = " ".join(
            f"{word}{side}" for word in ("team", "side", "pair", "t", "player", "p", "")
        )
        places = _spellings(words, "{}place place{} {}rank rank{} {}position position{}")
        columns.assume(f"side {number} place", columns.find(places))
        if len(found) > 2:
            scores = _spellings(words, f"{_SCORE_FORMS} {_POINT_FORMS}")
            columns.assume(f"side {number} score", columns.find(scores))
    return True


def _counting(label: str) -> tuple[int, str]:
    return len(label), label


def _find_scores(columns: Columns, options: Options) -> None:
    index = columns.index
    if columns.shape == "sides" and len(columns.sides) == 2:
        candidates = [pair for pair in _PAIRS if pair.kind != "opponents"]
    elif all(seat in index for seat in SEATS):
        white, black = (columns.headings[index[seat]] for seat in SEATS)
        candidates = [
            pair
            for known in _PAIRS
            for pair in (known, _Pair(f"{known.kind} turned", known.second, known.first))
            if white in _spellings(pair.first, f"{_ID_FORMS} {_NAME_FORMS}")
            and black in _spellings(pair.second, f"{_ID_FORMS} {_NAME_FORMS}")
        ]
        columns.pairing = columns.pairing or (candidates[0].kind if candidates else "")
        candidates += [_NUMBERED] if index["white"] < index["black"] else []
    else:
        return
    if any(name in index or name in options.columns for name in SCORES):
        return
    has_result = columns.pairing == "winners" or index.keys() & {"result", "winner"}
    forms = _SCORE_FORMS if has_result else f"{_SCORE_FORMS} {_POINT_FORMS}"
    pairs = [[columns.find(_spellings(words, forms)) for words in pair[1:]] for pair in candidates]
    # As in Home, Score, Away, Score.
    for twin in ("score", "goals") if has_result else ("score", "goals", "points"):
        twins: list[int | None] = [i for i, h in enumerate(columns.headings) if h == twin]
        pairs.append(twins[::-1] if index.get("black", 1) < index.get("white", 0) else twins)
    for found in pairs:
        if len(found) == 2 and None not in found:
            if index.get("score") in found:
                del index["score"]
            for name, column in zip(SCORES, found, strict=True):
                columns.assume(name, column)
            return
