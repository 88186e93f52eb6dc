"""The words that files use for how a game ended, as our terminations."""

import re
from collections.abc import Iterable

from rating_worker.importers.notes import Notes
from rating_worker.rules.problems import quoted

UNPLAYED = re.compile(
    r"\b(?:unplayed|not played|no[ -]?(?:show|start|contest)|(?<!time )forfeit(?:ed|s)?(?! on time)"
    r"|forfait|ff?t?|walk[ -]?over|w[./]?o|def(?:ault(?:ed)?)?|bye|kampflos|cancell?ed|canc|void"
    r"|awarded|awd)\b\.?",
    re.IGNORECASE,
)
NOT_YET = re.compile(
    r"unterminated|ongoing|in progress|live|scheduled|upcoming|pending|postponed|ppd|adjourned"
    r"|not started|tb[acd]",
    re.IGNORECASE,
)
# The first that the text contains decides.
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
# These stay `normal`: a game that came in as that before would conflict with a finer word.
_ORDINARY = re.compile(
    r"|normal|(?:(?:white|black) )?(?:mate[sd]?|resign(?:s|ed)?)|drawn?|(?:out ?of ?)?time|flag"
    r"|retired|completed?|finished|played"
)


def termination_of(
    text: str, players: Iterable[str], won: bool, online: bool, notes: Notes, line: int
) -> str:
    """Online, a game that was abandoned and yet `won` is one that the loser left."""
    # chess.com begins with the winner's name, which may contain any of our words.
    _, names_winner, how = text.lower().replace("_", " ").rpartition(" won")
    for player in players:
        how = how.removeprefix(f"{player.lower().replace('_', ' ')} ") if player else how
    ours = next((ours for theirs, ours in _TERMINATIONS.items() if theirs in how), None)
    if ours == "abandoned" and won:
        # In French and Spanish, a like word means resignation.
        if "abandoned" not in how and not names_winner:
            ours = None
        elif online or names_winner:
            return "walkout"
    if ours:
        return ours
    if UNPLAYED.search(how):
        return unplayed(notes, line)
    if not _ORDINARY.fullmatch(how.strip()):
        notes.count(f"Taken as played out, with the termination {quoted(how.strip())}", line)
    return "normal"


def unplayed(notes: Notes, line: int) -> str:
    notes.count("Not rated, as forfeited or unplayed", line)
    return "aborted"
