"""Games from a file that has a row for each player of each game."""

import json
from collections.abc import Iterator
from contextlib import closing
from itertools import groupby, islice
from typing import Any

from rating_worker.importers.lookalikes import appearance
from rating_worker.importers.results import read_result
from rating_worker.importers.rows import Row
from rating_worker.importers.table.cells import Cells, Record, is_true, score
from rating_worker.importers.table.columns import GAME_KEY
from rating_worker.importers.table.games import GameReader
from rating_worker.importers.table.sides import Side, best_place, place_by_points, place_of
from rating_worker.importers.table.values import flag_of
from rating_worker.rules.problems import quoted
from rating_worker.store.state.scratch import temporary_database

_OF_THE_PLAYER = ("player", "place", "points", "team", "name", "kind", "left", "winner", "result")
# A game's rows must agree in these. Other cells, such as a remark, may be about one player.
_MUST_AGREE = ("ended_at", "game", "rated", "termination", "mode", "clock_seconds", "half_moves")
# Well over what a game may have, so that the event's own limit speaks.
_MOST_ROWS = 250


def games_of_player_rows(
    records: Iterator[Record], has_ids: bool, reader: GameReader
) -> Iterator[Row]:
    schema = "CREATE TABLE rows (game TEXT, line INTEGER, record TEXT);"
    with closing(temporary_database(schema)) as database:
        for line, cells, error in records:
            if has_ids:
                key = [cells.get("game_id")]
            else:
                key = [appearance(cells.get(name, "")) for name in GAME_KEY]
            if not (any(key) or error):
                error = "game_id: required, to tell which rows are one game; fill it in each row"
            values = json.dumps(key), line, json.dumps([line, cells, error])
            database.execute("INSERT INTO rows VALUES (?, ?, ?)", values)
        query = "SELECT game, record FROM rows ORDER BY min(line) OVER (PARTITION BY game), line"
        for _, found in groupby(database.execute(query), key=lambda row: row[0]):
            rows = [json.loads(record) for _, record in islice(found, _MOST_ROWS)]
            if row := _game(rows, reader):
                yield row


def _game(rows: list[Record], reader: GameReader) -> Row | None:
    """One bad row spoils its game: without that player, the others would be rated wrongly."""
    sides: dict[str | int, Side] = {}
    shared: Cells = {}
    try:
        for line, cells, error in rows:
            if error:
                raise ValueError(error)
            # A team's name is only a label, so Red and red are one team.
            team = appearance(cells["team"]) if "team" in cells else line
            _seat(sides.setdefault(team, Side([])), cells, reader, line)
            for name, value in cells.items():
                first = value if name in _OF_THE_PLAYER else shared.setdefault(name, value)
                if name in _MUST_AGREE and first.lower() != value.lower():
                    raise ValueError(
                        f"{name}: {quoted(value)} here, but {quoted(first)} in an earlier "
                        "row of this game; make them agree, or give each game its own game_id"
                    )
        line, seated = rows[0][0], list(sides.values())
        winners = _winners([cells for _, cells, _ in rows])
        if not any(side.place for side in seated) and any(s.points is not None for s in seated):
            place_by_points(seated, reader.options.lowest_wins, None if winners else reader.notes)
        _heed_winners(seated, winners, reader, line)
        return reader.game_of_sides([row[0] for row in rows], shared, seated)
    except ValueError as problem:
        return Row(line, error=str(problem))


def _winners(rows: list[Cells]) -> set[str]:
    """The players that a winner column marks, by a flag, by their name or by their team's."""
    winners = set()
    for cells in rows:
        named = appearance(written := cells.get("winner", ""))
        marked = {
            row["player"]
            for row in rows
            if named and named in (appearance(row.get(it, "")) for it in ("player", "name", "team"))
        }
        # A result may be a place or points too, so only its words count.
        word = result if (result := cells.get("result", "")).isalpha() else ""
        flag = flag_of(written or word)
        # Where the players are numbers, 1 is a flag unless all of the game's rows have it.
        if flag and not (marked and all(row.get("winner") == written for row in rows)):
            marked = {cells["player"]}
        elif written and flag is None and not (marked or read_result(written)):
            raise ValueError(
                f"winner: got {quoted(written)}, which is neither yes, no, nor a player of this "
                "game; mend it, or give --column winner= if the column holds something else"
            )
        winners |= marked if flag is not False else set()
    return winners


def _heed_winners(sides: list[Side], winners: set[str], reader: GameReader, line: int) -> None:
    won, best = [not winners.isdisjoint(side.ids) for side in sides], best_place(sides)
    if not winners or won == [best is not None and side.place == best for side in sides]:
        return
    tops_them = all(side.place == best for side, has_won in zip(sides, won, strict=True) if has_won)
    has_points = any(side.points is not None for side in sides)
    if best and not (tops_them or has_points):
        raise ValueError(
            f"winner: {quoted(min(winners))} is marked, but is not first by the places, so two "
            "columns disagree about who won; mend one"
        )
    if has_points and not tops_them:
        what = "Won by the marked player and not by the best score, with all others second"
        reader.notes.count(what, line, "If the lowest score wins, give --lowest-wins.")
    for side, has_won in zip(sides, won, strict=True):
        if has_won or not (tops_them and best):
            side.place = 1 if has_won else 2
        elif side.place and side.place > 0:
            side.place += 1


def _seat(side: Side, cells: Cells, reader: GameReader, line: int) -> None:
    if not (player := cells.get("player")):
        raise ValueError("player: required; write the player's id")
    details: dict[str, Any] = {name: cells[name] for name in ("name", "kind") if name in cells}
    details |= {"left": True} if is_true(cells.get("left", "")) else {}
    side.players.append({"id": player, **details} if details else player)
    place = place_of(cells.get("place", ""), player, reader.notes, line)
    points = score("score", cells["points"]) if "points" in cells and not place else None
    for name, value in (("place", place), ("points", points)):
        if value is not None:
            if getattr(side, name) not in (None, value):
                raise ValueError(
                    f"{name}: {quoted(player)} differs from the rest of team "
                    f"{quoted(cells['team'])}; give a team one place, or leave the teams out with "
                    "--column team="
                )
            setattr(side, name, value)
