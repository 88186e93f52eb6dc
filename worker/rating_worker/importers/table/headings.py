"""What the headings of a table mean: those that name a field, and those that we assume."""

import re
from collections.abc import Callable, Sequence
from itertools import takewhile
from typing import NamedTuple

from rating_worker.importers.pgn.tags import TAGS
from rating_worker.importers.pgn.times import TELLING_TAGS, TIME_TAGS
from rating_worker.importers.rows import Options
from rating_worker.importers.table import values
from rating_worker.importers.table.columns import (
    KEYS,
    MARKS,
    MOVES,
    SCORES,
    SEATS,
    TAG,
    Columns,
    plain,
)
from rating_worker.importers.table.values import Sample
from rating_worker.wire.entries import MODELS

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
    "tournament": "tourneyname tournamentname eventname competition turnier",
    "tournament_id": "tourneyid tournamentid eventid",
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
    "winner": "winner iswinner won win victory",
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
    "numbered",
    "player1 players1 p1 team1 t1 side1 1 playerone",
    "player2 players2 p2 team2 t2 side2 2 playertwo",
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
_PLAYER_FORMS = f"{_ID_FORMS} {_NAME_FORMS}"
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
_LONE_PLAYER = re.compile(r"(?:players?|p|seat)(\d{1,3}|[a-f])(?:id|name)?")
_PLACINGS = ("first|1st|winner", "second|2nd|runnerup", "third|3rd", "fourth|4th", "fifth|5th")
_SIDE_WORDS = {"white": "1", "home": "1", "red": "1", "winner": "1"}


def fields_of(event_type: str) -> list[str]:
    """The fields that a heading of the same name stands for."""
    # A file's rows do not get to ask for answers.
    fields = [n for n in MODELS[event_type].model_fields if n not in ("answer", "traceparent")]
    if event_type == "rating.set":
        return [*fields, "hidden", "banned"]
    return list(dict.fromkeys([*fields, *SCORES, *MARKS, "time"])) if "white" in fields else fields


def nameable(event_type: str) -> list[str]:
    """What --column can name."""
    fields = fields_of(event_type)
    more = ["winner", "loser", "score", "time_control", "player", "place", "team"]
    return [*fields, *more, "tournament_id"] if "white" in fields else fields


def named_columns(cells: list[str], options: Options) -> Columns:
    # A column with no heading goes by its number, as `Header.title` shows it.
    columns = Columns([plain(cell) or f"column{n}" for n, cell in enumerate(cells, 1)])
    mapped = {name: headings[0] for name, headings in options.columns.items()}
    denied = {plain(name) for name, heading in mapped.items() if not heading}
    for index, heading in enumerate(columns.headings):
        if heading in denied or heading in map(plain, options.unused):
            columns.dismissed.add(index)
            columns.headings[index] = heading if heading in denied else ""
    taken = {plain(heading) for headings in options.columns.values() for heading in headings}
    for name in dict.fromkeys([*fields_of(options.row_type), *mapped]):
        own = [s for s in map(plain, (name, *_ALIASES.get(name, ()))) if s not in taken]
        for spelling in [plain(mapped[name])] if name in mapped else own:
            if spelling and spelling in columns.headings:
                columns.index[name] = columns.headings.index(spelling)
                break
    fields = MODELS[options.row_type].model_fields
    needed = SEATS if "white" in fields else [n for n, f in fields.items() if f.is_required()]
    wanted = [name for name in needed if name != "event_id" and name not in options.constants]
    wanted += [name for name, heading in mapped.items() if heading and name not in wanted]
    columns.missing = [name for name in wanted if name not in columns.index]
    columns.named = bool(columns.index) and not columns.missing
    _take_repeated(columns, options)
    return columns


def _take_repeated(columns: Columns, options: Options) -> None:
    several: dict[str, list[int]] = {}
    for name, headings in options.columns.items():
        if len(headings) > 1:
            # Each column once, so that two with one heading can both be named.
            left = columns.headings.copy()
            for heading in map(plain, headings):
                if heading and heading in left:
                    several.setdefault(name, []).append(left.index(heading))
                    left[left.index(heading)] = ""
            if len(several.get(name, ())) < len(headings):
                columns.index.pop(name, None)
                columns.missing = [*dict.fromkeys([*columns.missing, name])]
    if not several.keys().isdisjoint(columns.missing):
        return
    if "result" in several:
        columns.joined["sets"] = several["result"]
        del columns.index["result"]
    if several.keys() & set(SEATS) and columns.index.keys() >= set(SEATS):
        firsts = [columns.index.pop(seat) for seat in SEATS]
        teams = [several.get(seat, [first]) for seat, first in zip(SEATS, firsts, strict=True)]
        _seat_teams(columns, teams, _stems_of(columns, teams))
        # So that the ids are those of the same teams under headings that we know.
        columns.named = False


def _stems_of(columns: Columns, teams: list[list[int]]) -> list[str]:
    stems = []
    for team in teams:
        letters = zip(*(columns.headings[index] for index in team), strict=False)
        shared = "".join(it[0] for it in takewhile(lambda it: len(set(it)) == 1, letters))
        stems.append(re.sub(r"(?<=.)(player|p)$", "", shared))
    return stems


def _seat_teams(columns: Columns, teams: list[list[int]], stems: list[str]) -> None:
    for pair in _PAIRS:
        if pair.kind in ("winners", "home"):
            is_pair = stems[0] in pair.first.split() and stems[1] in pair.second.split()
            is_turned = stems[1] in pair.first.split() and stems[0] in pair.second.split()
            if is_turned and pair.kind == "winners":
                teams, stems, is_pair = teams[::-1], stems[::-1], True
            columns.pairing = pair.kind if is_pair else columns.pairing
    columns.seat(teams)
    columns.stems = stems


def assume_the_rest(
    columns: Columns, cells: list[str], below: Callable[[], Sample], options: Options
) -> None:
    """Guesses by the headings, and where those do not tell, by the values in the rows `below`."""
    if options.row_type == "rating.set":
        had_name = columns.index.pop("name", None)
        _guess(columns, _STANDING_GUESSES, options)
        if had_name is not None:
            columns.index["name"] = had_name
    elif "white" in MODELS[options.row_type].model_fields:
        _find_players(columns, cells, below, options)
        _find_scores(columns, options)
        for name, pattern in (("remark", _REMARKS), ("forfeit", _FORFEITS), ("sets", r"set\d")):
            if found := [i for i in columns.free() if re.fullmatch(pattern, columns.headings[i])]:
                columns.joined.setdefault(name, found)
        if len(columns.seats) == 2:
            _find_loser(columns, options)
            _go_by_values(columns, below())
    has = {*columns.index, *(["score"] if "points" in columns.index else [])}
    columns.missing = [name for name in columns.missing if name not in has]


def _guess(columns: Columns, guesses: dict[str, str], options: Options) -> None:
    for name, spellings in guesses.items():
        if name not in options.columns:
            columns.assume(name, columns.find(spellings.split()))


def _find_players(
    columns: Columns, cells: list[str], below: Callable[[], Sample], options: Options
) -> None:
    """Settles the table's shape, and on the way guesses the columns that any game may have."""
    # Beside Home and Away, columns such as 1st, P3 and Home 2 hold the scores of periods.
    by_name = [pair for pair in _PAIRS if pair.kind not in ("numbered", "lettered")]
    found = bool(columns.sides) or _find_pair(columns, by_name) or _find_sides(columns)
    found = found or _find_pair(columns, _PAIRS) or _find_teams(columns, cells, below)
    if not (found or "sides" in columns.index):
        if "score" in columns.index:
            columns.index["points"] = columns.index.pop("score")
        _guess(columns, _PLAYER_ROW_GUESSES, options)
        if "score" in options.columns and "points" in columns.assumed:
            del columns.index["points"]
        if "player" in columns.index and columns.index.keys() & {"place", "points", "winner"}:
            columns.shape = "players"
    elif columns.shape == "other":
        columns.shape = "pairs"
    _guess(columns, _GAME_GUESSES, options)
    if columns.shape == "other" and options.columns.keys().isdisjoint(SEATS):
        _find_pair_by_winner(columns, below)
    # Once one side has been named, no guess may stand in for either.
    is_side_named = any(any(options.columns.get(seat, ())) for seat in SEATS)
    if columns.shape != "other" and not is_side_named:
        columns.missing = [name for name in columns.missing if name not in SEATS]


def _find_teams(columns: Columns, cells: list[str], below: Callable[[], Sample]) -> bool:
    has_player = columns.find(_PLAYER_ROW_GUESSES["player"].split()) is not None
    if has_player or columns.index.keys() & {"player", "sides", *SEATS}:
        return False
    if teams := values.teams_among(cells, columns.open_to_guesses(), below()):
        _seat_teams(columns, list(teams.values()), list(teams))
        columns.assumed.update(seat for side in columns.sides for seat in side)
    return bool(teams)


def _find_pair_by_winner(columns: Columns, below: Callable[[], Sample]) -> None:
    if "winner" not in columns.index or columns.index.keys() & {"player", "sides", *SEATS}:
        return
    if pair := values.pair_named_by(columns.index["winner"], columns.open_to_guesses(), below()):
        columns.shape = "pairs"
        for seat, column in zip(SEATS, pair, strict=True):
            columns.assume(seat, column)


def says_loser(heading: str) -> bool:
    losers = " ".join(pair.second for pair in _PAIRS if pair.kind == "winners")
    return heading in _spellings(losers, _PLAYER_FORMS)


def _find_loser(columns: Columns, options: Options) -> None:
    """A column of losers beside both sides' own is read as one of winners, the other way round."""
    index = columns.index
    if columns.has_winner_heading:
        return
    if "loser" in index:
        index["winner"] = index.pop("loser")
    elif not columns.results and "loser" not in options.columns:
        columns.assume("winner", columns.find(list(filter(says_loser, columns.headings))))
    columns.names_the_loser = "winner" in index


def _go_by_values(columns: Columns, sample: Sample) -> None:
    index, free = columns.index, columns.open_to_guesses()
    if not columns.results and (sets := values.sets_among(columns.headings, free, sample)):
        columns.joined["sets"] = sets
    if "winner" in index:
        players = [column for side in columns.seats for column in side]
        winners = [(row[index["winner"]], row) for row in sample if row[index["winner"]]]
        if not any(winner == row[column] for winner, row in winners for column in players):
            keys = values.keys_for(index["winner"], columns.seats, free, sample)
            for name, column in zip(KEYS, keys or (), strict=False):
                columns.assume(name, column)
    if [columns.headings[side[0]] for side in columns.seats] == list(SEATS):
        _find_tags(columns, sample)


def _find_tags(columns: Columns, sample: Sample) -> None:
    tags = [tag for tag in TAGS if "site" in columns.index or not tag.endswith(("elo", "diff"))]
    tags += TIME_TAGS if set(TELLING_TAGS).intersection(columns.headings) else ()
    found = {tag: columns.headings.index(tag) for tag in tags if tag in columns.headings}
    for heading in {"moves", "an", "pgn", "movetext"}.intersection(columns.headings):
        column = columns.headings.index(heading)
        # Moves may be a count too, which does not say whether it is of half-moves.
        if any(re.search("[a-h][1-8]", text) for text in values.filled(sample, column)):
            found[MOVES] = min(column, found.get(MOVES, column))
    # A termination column alone is no sign of PGN, since any table may have one.
    if found.keys() - {"termination"} or "site" in columns.index:
        columns.tags = {TAG + tag: column for tag, column in found.items()}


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
        found = teams
    elif len(lone) > 2:
        found = lone
    elif len(placed) > 1 and in_order and not lone and "result" not in columns.index:
        found = placed
    else:
        return False
    labels = sorted(found, key=_counting)
    columns.seat([[found[it][seat] for seat in sorted(found[it], key=_counting)] for it in labels])
    columns.shape = "placings" if found is placed else "sides"
    for number, side in enumerate(labels, 1):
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


def _by_stems(stems: Sequence[str]) -> _Pair:
    first, second = (f"{stem} team{stem}" if stem else "" for stem in stems)
    return _Pair("stems", first, second)


def _find_scores(columns: Columns, options: Options) -> None:
    index = columns.index
    if len(columns.sides) == 2 and options.columns.keys().isdisjoint(SCORES):
        # Where blue plays white, white_score is a team's, whichever side that is.
        stems = columns.stems or _stems_of(columns, columns.seats)
        if set(stems) & set(SEATS) and stems != list(SEATS):
            columns.stems = stems
            for name in SCORES:
                index.pop(name, None)
    if columns.stems:
        candidates = [_by_stems(columns.stems)]
        candidates += [_NUMBERED] if columns.seats[0] < columns.seats[1] else []
    elif columns.shape == "sides" and len(columns.sides) == 2:
        candidates = [pair for pair in _PAIRS if pair.kind != "opponents"]
        candidates += [] if columns.results else [_by_stems(_stems_of(columns, columns.seats))]
    elif all(seat in index for seat in SEATS):
        white, black = (columns.headings[index[seat]] for seat in SEATS)
        candidates = [
            pair
            for known in _PAIRS
            for pair in (known, _Pair(f"{known.kind} turned", known.second, known.first))
            if white in _spellings(pair.first, _PLAYER_FORMS)
            and black in _spellings(pair.second, _PLAYER_FORMS)
        ]
        columns.pairing = columns.pairing or (candidates[0].kind if candidates else "")
        candidates += [_NUMBERED] if index["white"] < index["black"] else []
        candidates += [] if columns.results or columns.pairing else [_by_stems([white, black])]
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
        is_turned = columns.seats[1] < columns.seats[0] and (columns.stems or not columns.sides)
        pairs.append(twins[::-1] if is_turned else twins)
    for found in pairs:
        if len(set(found)) == len(found) == 2 and None not in found:
            if index.get("score") in found:
                del index["score"]
            for name, column in zip(SCORES, found, strict=True):
                columns.assume(name, column)
            return
