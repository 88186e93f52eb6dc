"""What a PGN game's tags mean, in the fields of `game.ended`."""

import re
from contextlib import suppress
from typing import Any

from rating_worker.errors import RatingError
from rating_worker.importers.dates import DayAndMonth, to_rfc3339
from rating_worker.importers.rows import DateOrder, Options, note_once

_LICHESS_LINK = re.compile(r"lichess\.org/(\w+)(?:/white|/black)?/?(?:[?#]|$)")
_CHESS_COM_LINK = re.compile(r"chess\.com/(?:analysis/)?(?:(\w+)/)?game/(?:([a-z]+)/)?(\d+)")
# The standard says seconds, but over the board people write 90+30 for an hour and a half.
_MOST_MINUTES = 150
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


def game_fields(
    tags: dict[str, str], moves: int, closing_result: str | None, options: Options, notes: list[str]
) -> dict[str, Any]:
    """Empty for a game that is still being played: importing it would use up its id."""
    site, event = tags.get("site", "").lower(), tags.get("event", "").lower()
    result = tags.get("result", "*")
    result = (closing_result or "*") if result == "*" else result
    termination = _termination(tags.get("termination", "").lower(), result, "lichess" in site)
    if result == "*" and termination not in ("abandoned", "aborted"):
        note_once(notes, "Games with no result yet (*) are left out.")
        return {}
    # A file of results alone has no moves, which does not mean that none were played.
    unplayed = 0 if termination in ("walkout", "abandoned", "aborted") else None
    kinds = [_kind(tags, seat, "lichess" in site) for seat in ("white", "black")]
    if re.search(r"\bvs\.? (computer|bot)\b|^computer game$", event) and "computer" not in kinds:
        kinds = ["computer", "computer"]  # chess.com does not say which seat was the bot's
    variant = re.sub("[^a-z0-9]", "", tags.get("variant", "").lower())[:32]
    clock, increment = _clock(tags.get("timecontrol", ""))
    game_id = tags.get("gameid") or _linked_id(tags.get("link") or tags.get("site", ""))
    if not (game_id or "chess.com" in site) and 0 < float(clock or 0) <= _MOST_MINUTES:
        note_once(
            notes, "A TimeControl such as 90+30 could be minutes or seconds, so it gives no clock."
        )
        clock = None
    casual = re.search(r"^(casual|unrated)\b|\b(casual|unrated) .*game", event)
    fields = {
        "game_id": game_id,
        "white": tags.get("white"),
        "black": tags.get("black"),
        "white_kind": kinds[0],
        "black_kind": kinds[1],
        "result": result,
        "rated": False if casual else None,
        "termination": termination,
        "half_moves": moves or tags.get("plycount", unplayed),
        "clock_seconds": clock,
        "increment_seconds": increment,
        "game": None if variant in ("", "standard", "fromposition", "normal") else variant,
        "ended_at": _end(tags, options.date_order),
    }
    return {name: value for name, value in fields.items() if value is not None}


def _linked_id(link: str) -> str | None:
    if match := _CHESS_COM_LINK.search(link):
        return f"chess.com/{match[1] or match[2] or 'live'}/{match[3]}"
    return match[1] if (match := _LICHESS_LINK.search(link)) else None


def _termination(tag: str, result: str, lichess: bool) -> str:
    # chess.com begins with the winner's name, which may contain any of our words.
    _, won, how = tag.rpartition(" won")
    termination = next((ours for theirs, ours in _TERMINATIONS.items() if theirs in how), "normal")
    if termination == "abandoned" and result in ("1-0", "0-1") and (lichess or won):
        return "walkout"
    return termination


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


def _end(tags: dict[str, str], order: DateOrder | None) -> str | None:
    pairs = ("enddate", "endtime"), ("utcdate", "utctime"), ("date", "endtime"), ("date", "time")
    timed = [(date, tags[time]) for date, time in pairs if _UTC_CLOCK.fullmatch(tags.get(time, ""))]
    for date, clock in [*timed, *((date, "") for date, _ in pairs)]:
        written, dates = tags.get(date, ""), DayAndMonth()
        dates.see(written, 0)
        try:
            settled = order or dates.settle()
        except RatingError:
            raise ValueError(
                f"the date {written!r} could have the day or the month first; give --date-order"
            ) from None
        # A date such as 1999.??.?? is no date.
        with suppress(ValueError):
            return to_rfc3339(f"{written} {clock}", settled)
    return None
