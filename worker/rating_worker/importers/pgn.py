"""PGN, as Lichess, chess.com and over-the-board files write it. Moves are counted, not checked."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, TextIO, cast

import chess
import chess.pgn

from rating_worker.importers.dates import to_rfc3339
from rating_worker.importers.rows import Options, Row

_TAG_LINE = re.compile(r'\s*\ufeff?\[\w+\s+"')
_GAME_LINK = re.compile(
    r"(?:lichess\.org/(\w+)(?:/white|/black)?|(chess\.com)/(?:game/(\w+)|(\w+)/game)/(\d+))/?$"
)
_TIME_CONTROL = re.compile(r"(?:(\d+)/|\*)?(\d+(?:\.\d+)?)(?:\+(\d+(?:\.\d+)?))?(?::.*)?")
_UTC_CLOCK = re.compile(r"\d\d?:\d\d(:\d\d)?( ?(UTC|GMT)?([+-]\d\d:?\d\d)?)")
_ENGINE_NAME = re.compile(r"lichess AI level \d+|Stockfish level \d+", re.IGNORECASE)
# The first that the Termination tag contains decides.
_TERMINATIONS = {
    "timeout": "timeout",
    "on time": "timeout",
    "time forfeit": "timeout",
    "checkmate": "checkmate",
    "stalemate": "stalemate",
    "resignation": "resignation",
    "agreement": "agreement",
    "repetition": "repetition",
    "50": "fifty_moves",
    "insufficient": "insufficient_material",
    "abort": "aborted",
    "abandon": "abandoned",
}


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
        if value.strip("?.: "):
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
        if game.tags or game.closing_result:
            if error := _flaw(game):
                yield Row(game.line, error=error)
            else:
                marks = [game.tags.get(tag, "") for tag in ("event", "round", "board")]
                fields = {name: value for name, value in _fields(game).items() if value is not None}
                yield Row(
                    game.line, {"rated": True, **options.constants, **fields}, (*marks, *game.moves)
                )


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


def _fields(game: _Game) -> dict[str, Any]:
    tags = game.tags
    site, event = tags.get("site", "").lower(), tags.get("event", "").lower()
    result = tags.get("result", "*")
    result = (game.closing_result or "*") if result == "*" else result
    termination = _termination(tags.get("termination", "").lower(), result, "lichess" in site)
    # A file of results alone has no moves, which does not mean that none were played.
    unplayed = 0 if termination in ("walkout", "abandoned", "aborted") else None
    kinds = [_kind(tags, seat, "lichess" in site) for seat in ("white", "black")]
    if re.search(r"\bvs\.? (computer|bot)\b", event) and "computer" not in kinds:
        kinds = ["computer", "computer"]  # chess.com does not say which seat was the bot's
    variant = re.sub("[^a-z0-9]", "", tags.get("variant", "").lower())[:32]
    clock, increment = _clock(tags.get("timecontrol", ""))
    return {
        "game_id": tags.get("gameid") or _linked_id(tags.get("link") or tags.get("site", "")),
        "white": tags.get("white"),
        "black": tags.get("black"),
        "white_kind": kinds[0],
        "black_kind": kinds[1],
        "result": result,
        "rated": False if re.search(r"^casual\b|\bcasual .*game|\bunrated\b", event) else None,
        "termination": termination,
        "half_moves": len(game.moves) or tags.get("plycount", unplayed),
        "clock_seconds": clock,
        "increment_seconds": increment,
        "game": None if variant in ("", "standard", "fromposition", "normal") else variant,
        "ended_at": _end(tags),
    }


def _linked_id(link: str) -> str | None:
    if match := _GAME_LINK.search(link):
        return "/".join(filter(None, match.groups()))
    return None


def _termination(tag: str, result: str, lichess: bool) -> str:
    # chess.com begins with the winner's name, which may contain any of our words.
    _, won, how = tag.rpartition(" won")
    termination = next((ours for theirs, ours in _TERMINATIONS.items() if theirs in how), "normal")
    if termination == "abandoned" and result in ("1-0", "0-1") and (lichess or won):
        return "walkout"
    return "abandoned" if result == "*" and termination != "aborted" else termination


def _kind(tags: dict[str, str], seat: str, lichess: bool) -> str | None:
    if (
        tags.get(f"{seat}title", "").upper() == "BOT"
        or tags.get(f"{seat}type", "").lower() in ("program", "computer")
        or tags.get(f"{seat}iscomp", "").lower() == "yes"
        or _ENGINE_NAME.fullmatch(tags.get(seat, ""))
    ):
        return "computer"
    return "guest" if lichess and tags.get(seat, "Anonymous") == "Anonymous" else None


def _clock(control: str) -> tuple[str | None, str | None]:
    match = _TIME_CONTROL.fullmatch(control.replace(" ", ""))
    # Days for each move, as in 1/86400, are no clock for the game.
    if control == "-" or (match and match[1] == "1"):
        return "0", "0"
    return (match[2], match[3] or "0") if match else (None, None)


def _end(tags: dict[str, str]) -> str | None:
    for date, time in (("enddate", "endtime"), ("utcdate", "utctime"), ("date", "time")):
        clock = tags.get(time, "")
        if not _UTC_CLOCK.fullmatch(clock):
            if date == "enddate" and "utcdate" in tags:
                continue
            clock = ""
        # Only the standard's own order, year first, cannot be misread.
        if re.match(r"\d{4}\D", tags.get(date, "")):
            with suppress(ValueError):
                return to_rfc3339(f"{tags[date]} {clock}", "dmy")
    return None
