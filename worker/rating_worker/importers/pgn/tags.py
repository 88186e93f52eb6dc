"""What a PGN game's tags mean, in the fields of `game.ended`."""

import re
from typing import Any, NamedTuple

from rating_worker.importers.clocks import clock_fields
from rating_worker.importers.endings import NOT_YET, UNPLAYED, termination_of, unplayed
from rating_worker.importers.lichess import game_of_variant
from rating_worker.importers.notes import Notes
from rating_worker.importers.pgn.times import ended_at
from rating_worker.importers.results import Told, read_result
from rating_worker.importers.rows import Options
from rating_worker.rules.problems import quoted

_SEATS = ("white", "black")
_LICHESS_LINK = re.compile(r"lichess\.org/(\w+)(?:/white|/black)?/?(?:[?#]|$)")
_CHESS_COM_LINK = re.compile(r"chess\.com/(?:analysis/)?(?:(\w+)/)?game/(?:([a-z]+)/)?(\d+)")
_ENGINE_NAME = re.compile(r"lichess AI level \d+|Stockfish level \d+", re.IGNORECASE)
_AGAINST_COMPUTER = re.compile(r"\bvs\.? (computer|bot)\b|^computer (game|opponent)$")
_NEEDS_MOVES = ("checkmate", "stalemate", "repetition", "fifty_moves", "insufficient_material")


class Moves(NamedTuple):
    number: int
    closing_result: str | None
    last_comment: str


def game_fields(
    tags: dict[str, str], moves: Moves, options: Options, notes: Notes, line: int
) -> dict[str, Any]:
    """Empty for a game that is still being played: importing it would use up its id."""
    site = tags.get("site", "").lower()
    linked_id = _linked_id(tags.get("link") or tags.get("site", ""))
    game_id = tags.get("gameid") or linked_id
    lichess = "lichess" in site
    online = bool(linked_id) or "chess.com" in site
    # A program that runs matches between engines keeps to the standard.
    by_program = "gameendtime" in tags or "gamestarttime" in tags

    told, words = _result(tags, moves), tags.get("termination", "")
    players = [tags.get(seat, "") for seat in _SEATS]
    if told.unplayed or (not moves.number and _says_unplayed(moves.last_comment)):
        termination = unplayed(notes, line)
    elif told.result is None and NOT_YET.fullmatch(words):
        termination = "normal"
    else:
        won = told.result in _SEATS
        termination = termination_of(words, players, won, lichess or by_program, notes, line)
    if told.result is None and termination not in ("abandoned", "aborted"):
        notes.leave_out("with no result yet (*)", line)
        return {}
    if moves.number and termination == "normal" and "forfeit" in moves.last_comment.lower():
        notes.count("Taken as played out, though a comment speaks of a forfeit", line)

    half_moves = moves.number or tags.get("plycount")
    if half_moves is None and termination in ("walkout", "abandoned", "aborted"):
        half_moves = 0
    # Elsewhere, a file of results alone has no moves, which does not mean that none were played.
    elif half_moves is None and online and words and termination not in _NEEDS_MOVES:
        half_moves = options.constants.get("half_moves", 0)
        if half_moves == 0:
            advice = "If the export left the moves out, give --set half_moves=NUMBER."
            notes.count("Online games with no moves, so 0 half-moves", line, advice)

    kinds = _kinds(tags, lichess, game_id or "")
    surely_seconds = bool(game_id) or online or by_program
    fields = {
        "game_id": game_id,
        "white": tags.get("white"),
        "black": tags.get("black"),
        "white_kind": kinds[0],
        "black_kind": kinds[1],
        "result": told.result,
        "rated": False if _is_casual(tags, lichess and bool(linked_id), notes, line) else None,
        "termination": termination,
        "half_moves": half_moves,
        **clock_fields(tags.get("timecontrol", ""), surely_seconds, notes, line),
        "game": game_of_variant(tags.get("variant", "")),
        "ended_at": ended_at(tags, online, options, notes, line),
    }
    return {name: value for name, value in fields.items() if value is not None}


def _result(tags: dict[str, str], moves: Moves) -> Told:
    stated = tags.get("result", "*")
    stated = (moves.closing_result or "*") if stated == "*" else stated
    told = Told("draw") if stated in ("1/2", "½") else read_result(stated)
    if told is None or told.stopped:
        raise ValueError(f"result: got {quoted(stated)}; write 1-0, 0-1, 1/2-1/2 or *")
    # Both players lose only by a double forfeit.
    return Told(unplayed=True) if told.scores == (0, 0) else told


def _says_unplayed(comment: str) -> bool:
    # The short marks, such as F, mean that only where they stand alone.
    mark = UNPLAYED.search(comment)
    return bool(mark and (len(mark[0]) > 4 or mark[0] == comment.strip()))


def _linked_id(link: str) -> str | None:
    if match := _CHESS_COM_LINK.search(link):
        return f"chess.com/{match[1] or match[2] or 'live'}/{match[3]}"
    return match[1] if (match := _LICHESS_LINK.search(link)) else None


def _is_casual(tags: dict[str, str], played_on_lichess: bool, notes: Notes, line: int) -> bool:
    event = tags.get("event", "").lower()
    if re.search(r"^(casual|unrated)\b|\b(casual|unrated) .*game", event):
        return True
    if not played_on_lichess or re.match(r"rated .*(game|tournament|swiss|simul)", event):
        return False
    # An arena, Swiss or simul goes by its name alone. It was rated if ratings moved.
    shows_ratings = any(f"{seat}elo" in tags for seat in _SEATS)
    if shows_ratings and not any(f"{seat}ratingdiff" in tags for seat in _SEATS):
        notes.count("Casual, since Lichess shows ratings but no RatingDiff", line)
        return True
    return False


def _kinds(tags: dict[str, str], lichess: bool, game_id: str) -> list[str | None]:
    kinds = [_kind(tags, seat, lichess) for seat in _SEATS]
    event = tags.get("event", "").lower()
    coached = bool(re.search(r"\bvs\.? coach\b", event)) or game_id.startswith("chess.com/coach/")
    if coached and "computer" not in kinds:
        names = (tags.get(seat, "").lower() for seat in _SEATS)
        kinds = ["computer" if re.match(r"coach\b", name) else None for name in names]
    by_bot = _AGAINST_COMPUTER.search(event) or game_id.startswith("chess.com/computer/")
    if (coached or by_bot) and "computer" not in kinds:
        return ["computer", "computer"]  # chess.com does not say which seat was the bot's
    return kinds


def _kind(tags: dict[str, str], seat: str, lichess: bool) -> str | None:
    if (
        tags.get(f"{seat}title", "").upper() == "BOT"
        or tags.get(f"{seat}type", "").lower() in ("program", "computer")
        or tags.get(f"{seat}iscomp", "").lower() == "yes"
        or _ENGINE_NAME.fullmatch(tags.get(seat, ""))
    ):
        return "computer"
    return "guest" if lichess and tags.get(seat, "Anonymous") == "Anonymous" else None
