"""PGN, as Lichess, chess.com and over-the-board files write it. Moves are counted, not checked."""

import re
from collections.abc import Iterator
from typing import TextIO, cast

import chess
import chess.pgn

from rating_worker.importers.pgn_tags import game_fields
from rating_worker.importers.rows import Options, Row

_TAG_LINE = re.compile(r'\s*\ufeff?\[\w+\s+"')


class _Lines:
    """Counts lines, and puts in the empty line between games that the parser relies on."""

    def __init__(self, lines: Iterator[str]) -> None:
        self.number = 0
        self._lines = self._separated(lines)

    def readline(self) -> str:
        return next(self._lines, "")

    def _separated(self, lines: Iterator[str]) -> Iterator[str]:
        in_moves = False
        for line in lines:
            is_tag = bool(_TAG_LINE.match(line))
            if is_tag and in_moves:
                yield "\n"
            in_moves = not is_tag and not line.isspace()
            self.number += 1
            yield line


class _Game(chess.pgn.BaseVisitor["_Game"]):
    def __init__(self, lines: _Lines) -> None:
        self.tags: dict[str, str] = {}
        self.moves: list[str] = []
        self.closing_result: str | None = None
        self.two_sets_of_tags = False
        self.line = 0
        self._lines = lines

    def begin_game(self) -> None:
        self.line = self._lines.number

    def visit_header(self, tagname: str, tagvalue: str) -> None:
        name, value = tagname.lower(), tagvalue.strip()
        self.two_sets_of_tags |= name == "white" and name in self.tags
        if value.strip("?.: ") and (value != "-" or name == "timecontrol"):
            self.tags[name] = value

    def begin_parse_san(self, board: chess.Board, san: str) -> chess.pgn.SkipType:
        # The parser takes "(" for a variation only once the board has a move.
        if not board.move_stack:
            board.push(chess.Move.null())
        self.moves.append(san)
        return chess.pgn.SKIP

    def begin_variation(self) -> chess.pgn.SkipType:
        return chess.pgn.SKIP

    def visit_result(self, result: str) -> None:
        self.closing_result = result

    def handle_error(self, error: Exception) -> None:
        """A variant or position that the library does not know still has players and a result."""

    def result(self) -> "_Game":
        return self


def read_pgn(lines: Iterator[str], options: Options, notes: list[str]) -> Iterator[Row]:
    source = _Lines(lines)
    while game := chess.pgn.read_game(cast(TextIO, source), Visitor=lambda: _Game(source)):
        # Anything else is a title or a remark between games.
        if not (game.tags or game.closing_result):
            continue
        try:
            if flaw := _flaw(game):
                raise ValueError(flaw)
            fields = game_fields(game.tags, len(game.moves), game.closing_result, options, notes)
        except ValueError as problem:
            yield Row(game.line, error=str(problem))
            continue
        if fields:
            marks = [game.tags.get(tag, "") for tag in ("event", "round", "board")]
            # A round tells games apart by itself, also when their moves are only entered later.
            moves = [] if "round" in game.tags else game.moves
            yield Row(game.line, {"rated": True, **options.constants, **fields}, (*marks, *moves))


def _flaw(game: _Game) -> str | None:
    if not game.tags:
        return "moves with no tags; remove any empty line inside the game before, or add the tags"
    if game.two_sets_of_tags:
        return "two games' tags run together; end each game with its result and an empty line"
    stated = game.tags.get("result", "*")
    if stated in ("1-0", "0-1", "1/2-1/2"):
        if game.moves and game.closing_result is None:
            return "the moves do not end with the result, so they may be cut short; add it"
        if game.closing_result not in (None, "*", stated):
            return f"the Result tag says {stated}, the moves {game.closing_result}; make them agree"
    return None
