"""What a PGN game's tags mean, in the fields of `game.ended`."""

import re
from typing import Any, NamedTuple

from rating_worker.importers.clocks import clock_fields
from rating_worker.importers.endings import NOT_YET, UNPLAYED, termination_of, unplayed
from rating_worker.importers.lichess import game_of_variant
from rating_worker.importers.notes import Notes
from rating_worker.importers.pgn.times import ended_at
from rating_worker.importers.results import Told, read_result
from rating_worker.importers.rows import Options, without_none
from rating_worker.importers.tournaments import label_of
from rating_worker.rules.problems import quoted

_SEATS = ("white", "black")
# What `circumstances` and `half_moves_of` read, besides the seats, Event, Site and TimeControl.
TAGS = (
    *("termination", "link", "variant"),
    *(seat + fact for seat in _SEATS for fact in ("title", "type", "iscomp", "elo", "ratingdiff")),
)
_LICHESS_LINK = re.compile(r"lichess\.org/(\w+)(?:/white|/black)?/?(?:[?#]|$)")
_CHESS_COM_LINK = re.compile(r"chess\.com/(?:analysis/)?(?:(\w+)/)?game/(?:([a-z]+)/)?(\d+)")
_ENGINE_NAME = re.compile(r"lichess AI level \d+|Stockfish level \d+", re.IGNORECASE)
_AGAINST_COMPUTER = re.compile(r"\bvs\.? (computer|bot)\b|^computer (game|opponent)$")
_NEEDS_MOVES = ("checkmate", "stalemate", "repetition", "fifty_moves", "insufficient_material")


class Moves(NamedTuple):
    number: int
    closing_result: str | None
    last_comment: str


def is_stated(tag: str, value: str) -> bool:
    return bool(value.strip("?.: ")) and (value != "-" or tag == "timecontrol")


class Source(NamedTuple):
    """Who wrote a game's tags, as far as they show it."""

    game_id: str | None
    lichess: bool
    online: bool
    # A program that runs matches between engines keeps to the standard.
    by_program: bool


def source_of(tags: dict[str, str]) -> Source:
    site = tags.get("site", "").lower()
    linked_id = _linked_id(tags.get("link") or tags.get("site", ""))
    return Source(
        tags.get("gameid") or linked_id,
        "lichess" in site,
        bool(linked_id) or "chess.com" in site,
        "gameendtime" in tags or "gamestarttime" in tags,
    )


def game_fields(
    tags: dict[str, str], moves: Moves, options: Options, notes: Notes, line: int
) -> dict[str, Any]:
    """Empty for a game that is still being played: importing it would use up its id."""
    source, told, words = source_of(tags), _result(tags, moves), tags.get("termination", "")
    players = [tags.get(seat, "") for seat in _SEATS]
    if told.unplayed or (not moves.number and _says_unplayed(moves.last_comment)):
        termination = unplayed(notes, line)
    elif told.result is None and NOT_YET.fullmatch(words):
        termination = "normal"
    else:
        won, can_be_left = told.result in _SEATS, source.lichess or source.by_program
        termination = termination_of(words, players, won, can_be_left, notes, line)
    if told.result is None and termination not in ("abandoned", "aborted"):
        notes.leave_out("with no result yet (*)", line)
        return {}
    if moves.number and termination == "normal" and "forfeit" in moves.last_comment.lower():
        notes.count("Taken as played out, though a comment speaks of a forfeit", line)
    fields = {
        "game_id": source.game_id,
        "white": tags.get("white"),
        "black": tags.get("black"),
        "result": told.result,
        "termination": termination,
        "half_moves": half_moves_of(tags, moves.number, termination, source, options, notes, line),
        **circumstances(tags, source, notes, line),
        "ended_at": ended_at(tags, source.online, options, notes, line),
    }
    return without_none(fields)


def circumstances(tags: dict[str, str], source: Source, notes: Notes, line: int) -> dict[str, Any]:
    """Who is no account, whether it was casual, the clock and the variant, where the tags say."""
    kinds = _kinds(tags, source.lichess, source.game_id or "")
    surely_seconds = bool(source.game_id) or source.online or source.by_program
    fields = {
        "white_kind": kinds[0],
        "black_kind": kinds[1],
        "rated": False if _is_casual(tags, source.lichess and source.online, notes, line) else None,
        **clock_fields(tags.get("timecontrol", ""), surely_seconds, notes, line),
        "game": game_of_variant(tags.get("variant", "")),
    }
    return without_none(fields)


def half_moves_of(
    tags: dict[str, str],
    counted: int,
    termination: str,
    source: Source,
    options: Options,
    notes: Notes,
    line: int,
) -> int | str | None:
    if half_moves := counted or tags.get("plycount"):
        return half_moves
    if termination in ("walkout", "abandoned", "aborted"):
        return 0
    # Elsewhere, a file of results alone has no moves, which does not mean that none were played.
    if not (source.online and "termination" in tags) or termination in _NEEDS_MOVES:
        return None
    if "half_moves" not in options.constants:
        advice = "If the export left the moves out, give --set half_moves=NUMBER."
        notes.count("Online games with no moves, so 0 half-moves", line, advice)
    return options.constants.get("half_moves", 0)


def label_in(tags: dict[str, str], is_dated: bool) -> tuple[str, str] | None:
    """chess.com has a tournament's address in a tag of its own. 1999.??.?? still tells the year."""
    year = "" if is_dated else tags.get("date", "")[:4]
    label = label_of(tags.get("event", ""), year if year.isdecimal() else "")
    return label or label_of(tags.get("tournament", ""))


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
