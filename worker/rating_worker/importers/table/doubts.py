"""Checks how a table was read against its values, and refuses a reading that they contradict."""

import re
import shlex
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from difflib import SequenceMatcher
from itertools import combinations
from typing import NamedTuple

from rating_worker.importers.notes import Notes
from rating_worker.importers.results import Scores, Told, by_scores, read_result
from rating_worker.importers.rows import Options
from rating_worker.importers.table import values
from rating_worker.importers.table.columns import SCORES, SEATS, plain
from rating_worker.importers.table.header import Header
from rating_worker.importers.table.headings import says_loser
from rating_worker.importers.table.outcomes import side_called, side_hinted_at
from rating_worker.importers.table.values import filled, flag_of, nearly_all, scores_in
from rating_worker.importers.words import listed
from rating_worker.rules.problems import quoted

ROWS_EXAMINED = 1000
_TOO_MANY_FOR_ONE_SIDE = 20
_WON_AND_LOST = [("w", "l"), ("win", "loss"), ("won", "lost")]
_SIDE_WORDS = [("1", "2"), ("a", "b"), ("h", "a"), ("home", "away"), ("white", "black")]
_ADD_WINNER = "If so, add a column with the winner's name"
_PARTNER = re.compile(r"partner|mate")


class _Game(NamedTuple):
    """A game as it was read."""

    line: int
    # One, or one for each player.
    rows: list[list[str]]
    sides: list[list[str]]
    # Empty if it has no result.
    places: Sequence[int]
    scores: Scores | None

    @property
    def row(self) -> list[str]:
        return self.rows[0]

    @property
    def has_winner(self) -> bool:
        return len(set(self.places)) > 1

    @property
    def result(self) -> str | None:
        """None unless it has two sides with places. The lower place wins."""
        return by_scores(*self.places[::-1]) if len(self.places) == 2 else None

    def is_best(self, side: int) -> bool:
        return bool(self.places) and self.places[side] == min(self.places)


class Doubts:
    def __init__(self, header: Header, options: Options, notes: Notes) -> None:
        self._header, self._columns = header, header.columns
        self._options, self._notes = options, notes
        # By line, the first rows.
        self.rows: dict[int, list[str]] = {}
        self._games: list[_Game] = []
        # How often each outcome occurred, as far as its first three sides tell.
        self._places: defaultdict[Sequence[int], int] = defaultdict(int)

    def see(
        self,
        lines: Sequence[int],
        sides: list[list[str]],
        places: tuple[int, ...],
        scores: Scores | None = None,
    ) -> None:
        self._places[places[:3]] += 1
        if lines[-1] in self.rows:
            rows = [self.rows[line] for line in lines]
            self._games.append(_Game(lines[0], rows, sides, places, scores))

    def settle(self) -> None:
        sample = [row for game in self._games for row in game.rows]
        unused = [it for it in self._columns.open_to_guesses() if filled(sample, it)]
        if self._columns.shape == "players":
            doubts = [*self._of_player_rows(unused), *self._winners(unused)]
        else:
            doubts = [*self._players(unused), *self._winners(unused), *self._scores(unused)]
            if len(self._columns.seats) == 2:
                doubts += [*self._losers(), *self._split_scores(), *self._draws(unused)]
                doubts = doubts or list(self._colours(unused))
        if not any(self._places):
            # No row has a result, so each is invalid already, and these may show the cure.
            for doubt in doubts:
                self._notes.say(doubt)
        else:
            self._notes.refusals += doubts or self._one_sided()

    def _one_sided(self) -> list[str]:
        columns, options = self._columns, self._options
        first, second, drawn = (self._places.get(places, 0) for places in ((1, 2), (2, 1), (1, 1)))
        side = SEATS[first < second]
        is_given = "result" in options.constants or side in options.results.values()
        has_places = columns.shape == "placings" or "side 1 place" in columns.index
        if is_given or columns.has_winner_heading or has_places or len(columns.seats) != 2:
            return []
        if min(first, second) or first + second < _TOO_MANY_FOR_ONE_SIDE:
            return []
        winners, losers = columns.seats[:: 1 if first else -1]
        if drawn:
            self._notes.say(f"{self._named(winners)} never loses. Check how results are written.")
            return []
        truly = f"--set result={side}"
        if first and not columns.sides:
            truly = f"{self._option('winner', winners)} {self._option('loser', losers)}"
        return [
            f"The side in {self._named(winners)} wins every one of {first + second:,} games, as "
            "happens where scores are written winner first. Name the column that says who won with "
            f"--column winner=HEADING. Only if that side truly is always the winner, give {truly}."
        ]

    def _players(self, unused: list[int]) -> Iterator[str]:
        """Partners that the reading has left out."""
        everybody = {name for game in self._games for side in game.sides for name in side}
        headings, seats = self._columns.headings, self._columns.seats
        stems = {values.series_of(headings[column]) for side in seats for column in side} - {None}

        def holds_players(column: int) -> bool:
            names = [(game.row[column], game) for game in self._games if game.row[column]]
            if any(name in side for name, game in names for side in game.sides):
                return False
            by_values = [name in everybody and values.is_name(name) for name, _ in names]
            if self._merged_with(column) in [seat for side in seats for seat in side]:
                return nearly_all(values.is_name(it) for it, _ in names)
            if _PARTNER.search(headings[column]) or values.series_of(headings[column]) in stems:
                return nearly_all(values.is_name(it) or it.isdecimal() for it, _ in names)
            return 2 * sum(by_values) >= len(names) > 0

        if found := list(filter(holds_players, unused)):
            cure = "--column white=HEADING for each player of one side, and likewise black"
            if teams := self._with_partners(found):
                cure = " ".join(map(self._option, SEATS, teams))
            yield self._doubt(found, "like more players", f"If they played in teams, give {cure}")

    def _with_partners(self, partners: list[int]) -> list[list[int]] | None:
        """Each goes to the side with a like heading. None unless that makes even sides."""
        seats, headings = self._columns.seats, self._columns.headings
        if len(seats) != 2:
            return None
        teams = [list(side) for side in seats]
        for column in partners:
            if own := [team for team in teams if self._merged_with(column) in team]:
                own[0].append(column)
                continue
            likeness = [
                SequenceMatcher(None, headings[it[0]], headings[column]).ratio() for it in seats
            ]
            if likeness[0] == likeness[1]:
                return None
            teams[likeness[1] > likeness[0]].append(column)
        return teams if len(teams[0]) == len(teams[1]) else None

    def _merged_with(self, column: int) -> int | None:
        """A heading that is merged over several columns stands in the first of them."""
        cells = self._header.split.cells
        if plain(cells[column]):
            return None
        return next((it for it in reversed(range(column)) if plain(cells[it])), None)

    def _losers(self) -> Iterator[str]:
        """A column of losers that has been named as the result."""
        columns = self._columns
        for name in ("result", "winner", "score"):
            column = columns.index.get(name)
            if column is None or columns.field_shown(name) == "loser":
                continue
            if says_loser(columns.headings[column]) and self._picks(column, []):
                yield (
                    f"As the {name}, the column {self._named([column])} would make each loser win. "
                    f"In place of that, give {self._option('loser', [column])}."
                )

    def _split_scores(self) -> Iterator[str]:
        """A score in two columns, of which one has been read as the result, or neither."""
        columns, cells = self._columns, self._header.split.cells
        if columns.knows_the_winner or columns.results - {"result", "score"}:
            return
        # Not only the valid games' rows, since half a score often makes a row invalid.
        sample = list(self.rows.values())
        read = [columns.index[name] for name in columns.results]
        free = columns.open_to_guesses()
        counts = {
            it: found for it in sorted(read + free) if (found := values.counts_in(sample, it))
        }

        def are_halves(first: int, second: int) -> bool:
            if values.differ_in_one_word(cells[first], cells[second]):
                return True
            if any(plain(row[it]) for it in range(first + 1, second) for row in sample):
                return False
            # Boards and rounds begin at 1, and flags end there.
            are_alike = all(min(counts[it]) == 0 and max(counts[it]) > 1 for it in (first, second))
            return are_alike or not plain(cells[second])

        pairs = [it for it in combinations(counts, 2) if set(read) <= set(it) and are_halves(*it)]
        pairs = [self._as_seated(*pair) for pair in pairs]
        if not pairs or (read and all(map(self._agrees_with_scores, pairs))):
            return
        options = " ".join(map(self._option, SCORES, ([it] for it in pairs[0])))
        if len(pairs) > 1:
            options = "--column white_score=HEADING --column black_score=HEADING for the final one"
        halves = sorted({it for pair in pairs for it in pair}.difference(read))
        how = "like the two sides' scores"
        if read:
            how = f"like the other half of a score in {self._named(read)}"
        if columns.results & self._options.columns.keys():
            options += f" in place of {self._option(min(columns.results), read)}"
        yield self._doubt(halves, how, f"If so, give {options}")

    def _as_seated(self, first: int, second: int) -> tuple[int, int]:
        """Two columns of scores, white's first: by their headings, or else in the sides' order."""
        cells, (white, black) = self._header.split.cells, self._columns.seats
        words = [set(values.heading_words(cells[it])) for it in (first, second, white[0], black[0])]
        straight = len(words[0] & words[2]) + len(words[1] & words[3])
        crossed = len(words[0] & words[3]) + len(words[1] & words[2])
        is_turned = crossed > straight if crossed != straight else black < white
        return (second, first) if is_turned else (first, second)

    def _agrees_with_scores(self, pair: tuple[int, int]) -> bool:
        """Whether the pair, read as a score, gives each result as read. League points do."""
        decided = [game for game in self._games if game.places]
        told = (read_result(":".join(game.row[it] for it in pair)) for game in decided)
        return bool(decided) and all(
            not (it and it.scores) or it.result == game.result
            for game, it in zip(decided, told, strict=True)
        )

    def _draws(self, unused: list[int]) -> Iterator[str]:
        """Winner and Loser cannot show a draw, so people mark it in another column."""
        columns = self._columns
        has_only_names = columns.pairing == "winners" and not columns.results
        won = [game for game in self._games if game.has_winner]
        for column in (*unused, *columns.joined.get("remark", ())):
            texts = {game.row[column] for game in self._games} - {""}
            marks = set(filter(_says_draw, texts)) if has_only_names else set()
            if _says_draw(re.sub("^(?:is|was)", "", columns.headings[column])):
                are_flags = all(flag_of(it) is not None or _says_draw(it) for it in texts)
                marks |= {it for it in texts if are_flags and flag_of(it) is not False}
            if not (lines := [game.line for game in won if game.row[column] in marks]):
                continue
            cure = "If it does, write draw as the result of those games"
            if has_only_names:
                cure = "If it does, add a column headed Result, with draw in those rows"
            if has_only_names and all(flag_of(it) is False for it in texts - marks):
                meanings = (f"{it}={'draw' if it in marks else 'white'}" for it in sorted(texts))
                given = " ".join(f"--result {shlex.quote(it)}" for it in meanings)
                cure = f"If it does, give {self._option('result', [column])} {given}"
            how = f"as if it marks draws, such as line {lines[0]}, which was read as a win"
            yield self._doubt([column], how, cure)

    def _colours(self, unused: list[int]) -> Iterator[str]:
        """Beside a column that says who had black, or was away, 0-1 has two readings."""
        columns = self._columns
        if columns.knows_the_winner or columns.pairing.startswith(("colours", "home")):
            return
        written = [columns.index[it] for it in ("result", "score") if it in columns.index]
        scored = [
            game
            for game in self._games
            if game.has_winner
            and any(game.row[it][:1].isdecimal() and scores_in(game.row[it]) for it in written)
        ]
        for column in unused if scored else ():
            seconds = _second_seats({game.row[column].lower() for game in self._games} - {""})
            if game := next((it for it in scored if it.row[column].lower() in seconds), None):
                yield (
                    f"The column {self._named([column])} says {quoted(game.row[column])} on "
                    f"line {game.line}, so it is unclear whose score comes first there. If it is "
                    "white's or the home side's, write each result as W, L or D, or as the "
                    "winner's name. Only if it is always that of "
                    f"{self._named(columns.seats[0])}, give --unused {self._typed(column)}."
                )

    def _winners(self, unused: list[int]) -> Iterator[str]:
        """A column that picks a side in each game may be the toss, or may be who really won."""
        if self._columns.knows_the_winner:
            return
        for column in unused:
            picks = self._picks(column, unused)
            heading, as_loser = self._columns.headings[column], self._option("loser", [column])
            has_two_sides = len(self._columns.seats) == 2
            if "loser" in heading or says_loser(heading):
                lines = [it.line for it, side in picks if it.has_winner and it.is_best(side)]
                how = "like the loser"
                how += f", and on line {min(lines)} names the winner as read" if lines else ""
                if lines or (picks and not any(self._places)):
                    cure = f"If it is, give {as_loser}" if has_two_sides else _ADD_WINNER
                    yield self._doubt([column], how, cure)
                continue
            against = [(it, side) for it, side in picks if not it.is_best(side)]
            if not against or (against[0][0].places and _is_steady(picks, against)):
                continue
            how = "like the winner, since it picks one side in each game"
            if (game := against[0][0]).places:
                how += f", and on line {game.line} not the one that won as read"
            cure = f"If it is, give {self._option('winner', [column])}"
            cure += f". If it is the loser, give {as_loser}" if has_two_sides else ""
            yield self._doubt([column], how, cure)
        yield from self._flag_pairs(unused)

    def _picks(self, column: int, unused: list[int]) -> list[tuple[_Game, int]]:
        """The side that it names in each game, if it does that throughout."""
        games = [game for game in self._games if game.row[column].strip("-")]
        seats, named = self._columns.seats, []
        for game in games:
            text = game.row[column]
            is_shared = all(row[column] in (text, "") for row in game.rows)
            side = side_called(text, game.sides)
            side = side_hinted_at(text, game.sides) if side is None else side
            named.append(side if is_shared else None)
        if not nearly_all(
            it is not None or _is_tie(game, column) for game, it in zip(games, named, strict=True)
        ):
            sample = [game.row for game in games]
            keys = len(seats) == 2 and values.keys_for(column, seats, unused, sample)
            named = [
                side_called(row[column], [[row[key]] for key in keys]) if keys else None
                for row in sample
            ]
        picks = [(game, side) for game, side in zip(games, named, strict=True) if side is not None]
        # A column of mostly nothing, such as red cards, may hit a player's number by chance.
        decided = sum(len(set(game.places)) != 1 for game in self._games)
        return picks if picks and 2 * len(picks) >= decided else self._picks_by_word(column, games)

    def _picks_by_word(self, column: int, games: list[_Game]) -> list[tuple[_Game, int]]:
        """Won and lost are results. 1 and 2 are mostly not, unless one side has all the scores."""
        words = {game.row[column].lower() for game in games if not _is_tie(game, column)}
        is_one_sided = len(games) > 2 and all(
            it.scores and it.places == games[0].places for it in games
        )
        pairs = [*_WON_AND_LOST, *(_SIDE_WORDS if is_one_sided else ())]
        pair = next((it for it in pairs if words == set(it)), None)
        if len(self._columns.seats) != 2 or not pair:
            return []
        texts = (game.row[column].lower() for game in games)
        return [(game, pair.index(it)) for game, it in zip(games, texts, strict=True) if it in pair]

    def _flag_pairs(self, unused: list[int]) -> Iterator[str]:
        """Two columns, such as won1 and won2, of which one is true in each game."""
        games = [game for game in self._games if len(game.places) == 2 and len(game.rows) == 1]
        flags = {it: [flag_of(game.row[it]) for game in games] for it in unused}
        flags = {column: said for column, said in flags.items() if None not in said and any(said)}
        seats = self._columns.seats
        for own in flags if len(seats) == 2 and len(games) > 2 else ():
            for other in {own + 1, own + seats[1][0] - seats[0][0]}.intersection(flags):
                said = list(zip(games, flags[own], flags[other], strict=True))
                against = [game for game, first, _ in said if not game.is_best(0 if first else 1)]
                if against and all(first != second for _, first, second in said):
                    how = f"like a result that differs on line {against[0].line}"
                    yield self._doubt([own, other], how, _ADD_WINNER)

    def _of_player_rows(self, unused: list[int]) -> Iterator[str]:
        player = self._columns.index["player"]
        games = [game for game in self._games if len(game.sides) > 1]
        for column in unused:
            # For each game and side, what its players have in this column.
            said = [
                [{row[column] for row in game.rows if row[player] in side} for side in game.sides]
                for game in games
            ]
            if not games or any(len(texts) != 1 for sides in said for texts in sides):
                continue
            by_side = [
                (game, [it.pop() for it in sides]) for game, sides in zip(games, said, strict=True)
            ]
            if (
                doubt := self._flag(column, by_side)
                or self._ranks(column, by_side)
                or self._teams(column, by_side)
            ):
                yield doubt

    def _flag(self, column: int, said: list[tuple[_Game, list[str]]]) -> str | None:
        flags = [(game, list(map(flag_of, texts))) for game, texts in said]
        once = [
            (game, it.index(True))
            for game, it in flags
            if None not in it and sum(map(bool, it)) == 1
        ]
        against = [game for game, side in once if not game.is_best(side)]
        # Some games are shared.
        is_once = 2 * len(once) >= len(flags) and nearly_all(None not in it for _, it in flags)
        if not (against and is_once) or self._columns.knows_the_winner:
            return None
        how = (
            "like the winner, since it is true once in each game, and in that of line "
            f"{against[0].line} not for the one who won as read"
        )
        return self._doubt([column], how, f"If it is, give {self._option('winner', [column])}")

    def _ranks(self, column: int, said: list[tuple[_Game, list[str]]]) -> str | None:
        def is_reversed(game: _Game, texts: list[str]) -> bool:
            ranks = [str(1 + sum(other > place for other in game.places)) for place in game.places]
            return len(set(texts)) > 1 and texts == ranks

        if "place" in self._columns.index or not nearly_all(is_reversed(*it) for it in said):
            return None
        how = "like places, in the opposite order to the scores"
        return self._doubt([column], how, f"If it is, give {self._option('place', [column])}")

    def _teams(self, column: int, said: list[tuple[_Game, list[str]]]) -> str | None:
        def groups_them(game: _Game, texts: list[str]) -> bool:
            teams = set(zip(texts, game.places, strict=False))
            return 1 < len(teams) == len(set(texts)) <= len(texts) / 2 and all(
                map(values.is_name, texts)
            )

        if "team" in self._columns.index or not nearly_all(groups_them(*it) for it in said):
            return None
        how = "like teams, since those who share a value share their place"
        return self._doubt([column], how, f"If it is, give {self._option('team', [column])}")

    def _scores(self, unused: list[int]) -> Iterator[str]:
        """Another set, the final score where a part of it was read, or a second result."""
        columns, sample = self._columns, [game.row for game in self._games]
        if len(columns.seats) != 2 or columns.knows_the_winner:
            return
        used = [columns.index[it] for it in ("result", "score") if it in columns.index]
        used += columns.joined.get("sets", [])
        stems = {values.series_of(columns.headings[it]) for it in used} - {None}
        akin = [it for it in unused if values.series_of(columns.headings[it]) in stems]
        found = [it for it in unused if values.holds_scores(sample, it, it in akin)]
        if not (set(akin) & set(found) or self._contradict(found)):
            yield from self._paired_sets(unused)
            return
        every = sorted([*used, *found])
        wholes = [it for it in found if all(_is_part(sample, other, it) for other in every)]
        cure = "Name the column with the whole result with --column result=HEADING"
        if wholes and not (akin and values.can_be_sets(sample, every)):
            cure = f"If that is the result, give {self._option('result', wholes[:1])}"
        elif len(every) > 1 and values.can_be_sets(sample, every):
            cure = f"If each holds one set, give {self._option('result', every)}"
        yield self._doubt(found, "like a result, or another set", cure)

    def _contradict(self, found: list[int]) -> bool:
        """Whether these columns contradict the results. Their sets or a half-time score do not."""
        games = [game for game in self._games if any(game.row[it] for it in found)]
        if not any(game.places for game in games):
            return bool(games)

        def agrees(game: _Game, columns: Iterable[int]) -> bool:
            told = read_result(" ".join(game.row[column] for column in columns))
            return not (told and told.result) or game.result in (told.result, None)

        def is_within(game: _Game, column: int) -> bool:
            part, whole = scores_in(game.row[column]), game.scores
            return not part or bool(whole and part[0] <= whole[0] and part[1] <= whole[1])

        def is_harmless(column: int) -> bool:
            return (
                values.is_period(self._columns.headings[column])
                or all(agrees(game, [column]) for game in games)
                or nearly_all(is_within(game, column) for game in games)
            )

        return not (all(agrees(game, found) for game in games) or all(map(is_harmless, found)))

    def _paired_sets(self, unused: list[int]) -> Iterator[str]:
        """As in set1_home and set1_away, where the first pair was named as the scores."""
        columns = self._columns
        used = [columns.index[it] for it in SCORES if it in columns.index]
        stems = [values.series_of(columns.headings[column]) for column in used]
        found = [it for it in unused if values.series_of(columns.headings[it]) in stems]
        if found and None not in stems and len(set(stems)) == 2:
            cure = "Write each set in one cell, as in 6-4, or add a column with the winner's name"
            yield self._doubt(found, "like another set", cure)

    def _doubt(self, found: Sequence[int], how: str, cure: str) -> str:
        one = len(found) == 1
        dismissal = " ".join(f"--unused {self._typed(column)}" for column in found)
        return (
            f"The column{'' if one else 's'} {self._named(found)} {'is' if one else 'are'} not "
            f"used, but look{'s' if one else ''} {how}. {cure}. Only if "
            f"{'it has' if one else 'they have'} nothing to do with who played or won, give "
            f"{dismissal}."
        )

    def _named(self, columns: Sequence[int]) -> str:
        return listed([quoted(self._header.title(column)) for column in columns])

    def _option(self, field: str, columns: Sequence[int]) -> str:
        return " ".join(f"--column {field}={self._typed(column)}" for column in columns)

    def _typed(self, column: int) -> str:
        return shlex.quote(self._header.title(column))


def _is_steady(picks: list[tuple[_Game, int]], against: list[tuple[_Game, int]]) -> bool:
    """It picks one side nearly always, win or lose, as the country does that hosts a match."""
    ((usual, _),) = Counter(side for _, side in picks).most_common(1)
    is_no_chance = usual == 0 or len(picks) > 4
    is_usual = nearly_all(side == usual for _, side in picks)
    return is_usual and is_no_chance and any(side == usual for _, side in against)


def _says_draw(text: str) -> bool:
    """A lone letter may stand for anything."""
    told = read_result(text) if len(text) > 1 else None
    return told is not None and told.result == "draw" and told.scores in (None, (0.5, 0.5))


def _second_seats(texts: set[str]) -> set[str]:
    """The texts that mean black or away, if all of a column's texts name a seat."""
    if texts in ({"w", "b"}, {"w", "s"}, {"h", "a"}, {"h", "a", "n"}):
        return texts - {"w", "h", "n"}
    seats = {it: read_result(it) for it in texts - {"neutral"}}
    if all(
        len(it) > 1 and flag_of(it) is None and told in [*map(Told, SEATS)]
        for it, told in seats.items()
    ):
        return {it for it, told in seats.items() if told == Told("black")}
    return set()


def _is_tie(game: _Game, column: int) -> bool:
    """Whether the game is drawn, or the cell says in some way that nobody won."""
    text = game.row[column]
    told = read_result(text)
    is_drawn = len(set(game.places)) == 1
    return text == "0" or is_drawn or bool(told and told.result not in SEATS)


def _is_part(sample: values.Sample, column: int, whole: int) -> bool:
    pairs = ((scores_in(row[column]), scores_in(row[whole])) for row in sample)
    return all(a[0] <= b[0] and a[1] <= b[1] for a, b in pairs if a and b)
