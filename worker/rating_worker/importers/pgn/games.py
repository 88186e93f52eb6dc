"""Reads each game's tags and moves. Moves are counted, not checked."""

import io
import re
from collections.abc import Iterator

import chess
import chess.pgn

from rating_worker.importers import ids
from rating_worker.importers.notes import Notes
from rating_worker.importers.pgn.layout import GameText, game_texts
from rating_worker.importers.pgn.tags import Moves, game_fields, is_stated, label_in
from rating_worker.importers.rows import Options, Row

# A result as a word processor sets it.
_TYPESET_RESULT = re.compile("(?<!\\S)(1|0|½|1/2) ?[-:\u2010-\u2015] ?(1|0|½|1/2)$")


class _Game(chess.pgn.BaseVisitor["_Game"]):
    def __init__(self) -> None:
        self.tags: dict[str, str] = {}
        self.moves: list[str] = []
        self.closing_result: str | None = None
        self.last_comment = ""
        self.has_board = False

    def visit_header(self, tagname: str, tagvalue: str) -> None:
        name, value = tagname.lower(), tagvalue.strip()
        if is_stated(name, value):
            self.tags[name] = value

    def visit_board(self, board: chess.Board) -> None:
        self.has_board = True

    def begin_parse_san(self, board: chess.Board, san: str) -> chess.pgn.SkipType:
        # The parser takes "(" for a variation only once the board has a move.
        if not board.move_stack:
            board.push(chess.Move.null())
        self.moves.append(san)
        return chess.pgn.SKIP

    def begin_variation(self) -> chess.pgn.SkipType:
        return chess.pgn.SKIP

    def visit_comment(self, comment: str | list[str]) -> None:
        self.last_comment = comment if isinstance(comment, str) else " ".join(comment)

    def visit_result(self, result: str) -> None:
        self.closing_result = result

    def handle_error(self, error: Exception) -> None:
        """A variant or position that the library does not know still has players and a result."""

    def result(self) -> "_Game":
        return self


def read_pgn(lines: Iterator[str], options: Options, notes: Notes) -> Iterator[Row]:
    for text in game_texts(lines, notes):
        try:
            if row := _row(text, options, notes):
                yield row
        except ValueError as problem:
            yield Row(text.line, error=str(problem))


def _row(text: GameText, options: Options, notes: Notes) -> Row | None:
    game = played = _parsed([tag.text for tag in text.tags], text.below)
    # The library skips the moves after a position that it does not know.
    if text.beside or not game.has_board:
        played = _parsed([], [text.beside, *text.below])
    tags = game.tags
    if not tags:
        if played.moves and played.closing_result:
            raise ValueError("moves with no tags; add the tags, with White, Black and Result")
        return None  # a title or a remark between games
    stated = tags.get("result", "*")
    if stated in ("1-0", "0-1", "1/2-1/2"):
        if game.moves and played.closing_result is None:
            raise ValueError(
                "the moves do not end with the result, so they may be cut short; add it"
            )
        if played.closing_result not in (None, "*", stated):
            raise ValueError(
                f"the Result tag says {stated}, the moves {played.closing_result}; make them agree"
            )
    moves = Moves(len(played.moves), played.closing_result, played.last_comment)
    if not (fields := game_fields(tags, moves, options, notes, text.line)):
        return None
    marks, in_id = ids.of_pgn(tags, game.moves, "game_id" in fields, options)
    tournament = f"{tags.get('event')} {'' if 'ended_at' in fields else tags.get('date')}"
    content = {"rated": True, **options.constants, **fields}
    label = None if "tournament" in content else label_in(tags, "ended_at" in fields)
    return Row(text.line, content, marks, "", in_id, tournament, tags.get("round", ""), label)


def _parsed(tags: list[str], moves: list[str]) -> _Game:
    movetext = "\n".join(filter(None, moves))
    if ending := _TYPESET_RESULT.search(movetext, max(len(movetext) - 12, 0)):
        movetext = movetext[: ending.start()] + "-".join(ending.groups()).replace("½", "1/2")
    source = io.StringIO("\n".join([*tags, "", movetext]))
    return chess.pgn.read_game(source, Visitor=_Game) or _Game()
