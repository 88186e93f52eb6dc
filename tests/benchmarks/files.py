"""The workload as the files that people import."""

import csv
import json

from tests.benchmarks.workload import as_doubles, games

_RESULTS = {"white": "1-0", "black": "0-1", "draw": "1/2-1/2"}
_MOVES = "1. e4 e5 2. Nf3 Nc6 3. Bb5 a6 4. Ba4 Nf6 5. O-O Be7 6. Re1 b5"


def write_files(folder, count, players):
    """games.jsonl, games.csv, games.pgn and teams.jsonl"""
    with (
        (folder / "games.jsonl").open("w") as lines,
        (folder / "teams.jsonl").open("wb") as teams,
        (folder / "games.csv").open("w", newline="") as table,
        (folder / "games.pgn").open("w") as pgn,
    ):
        rows = csv.writer(table)
        for number, line in enumerate(games(count, players)):
            game = json.loads(line)
            lines.write(f"{line}\n")
            rows.writerows([game.values()] if number else [game.keys(), game.values()])
            pgn.write(_as_pgn(game))
            teams.write(as_doubles(game)[1] + b"\n")


def _as_pgn(game):
    (date, time), result = game["ended_at"][:-1].split("T"), _RESULTS[game["result"]]
    tags = {"Event": "Rated Blitz game", "White": game["white"], "Black": game["black"]}
    tags |= {"Result": result, "UTCDate": date.replace("-", "."), "UTCTime": time}
    head = "".join(f'[{name} "{it}"]\n' for name, it in (tags | {"TimeControl": "300+2"}).items())
    return f"{head}\n{_MOVES} {result}\n\n"
