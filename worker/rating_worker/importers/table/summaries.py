"""Tells a row of totals or averages from a player or a game."""

import re

from rating_worker.importers.notes import Notes
from rating_worker.importers.table.cells import Cells
from rating_worker.importers.table.columns import Columns
from rating_worker.rules.problems import quoted

_LABEL = re.compile(
    r"(?:(?:grand|sub|overall|club|team)[ -]?)?(?:totals?|totale|sum|summary|average|avg|mean"
    r"|median|count|overall|all players|minimum|maximum|gesamt(?:summe)?|summe|durchschnitt"
    r"|mittelwert|moyenne|somme|promedio|totaal|suma|razem|итого|всего|合計|合计|総計|Σ|Ø)"
    r"(?: (?:ratings?|games|players|elo))?\.?\s*(?::.*|\(.*\))?",
    re.IGNORECASE,
)
_NUMBER = re.compile(r"[\d\s.,+-]*")
# Few ratings are higher, so few real ones can equal the sum of those above them.
_HIGH_RATING = 3000


class Summaries:
    def __init__(self, columns: Columns, notes: Notes) -> None:
        self._notes = notes
        self._of_games = columns.shape != "other"
        self._players = ["white", "black", "player", *(s for side in columns.sides for s in side)]
        self._players_needed = 1 if columns.shape == "players" else 2
        # A program wrote a file that has ids, and it wrote no totals.
        self._of_ratings = "rating" in columns.index and "event_id" not in columns.index
        self._sum = 0.0
        self._rows = 0
        self._after_summary = False

    def leaves_out(self, line: int, row: list[str], cells: Cells) -> bool:
        label = next(filter(None, row))
        if self._of_games:
            is_summary = bool(_LABEL.fullmatch(label)) and not self._is_game(label, cells)
            advice = ""
        elif self._of_ratings:
            if not _NUMBER.fullmatch(player := cells.get("player_id", "")):
                label = player
            is_summary = self._after_summary = self._sums_up(label, cells)
            advice = "If it is a player, use `rating-worker set`."
        else:
            return False
        if is_summary:
            self._notes.leave_out(f"as the summary row {quoted(label)}", line, advice)
        return is_summary

    def _is_game(self, label: str, cells: Cells) -> bool:
        """A team may well be called Total."""
        players = [cells[name] for name in self._players if name in cells]
        named = [player for player in players if not _NUMBER.fullmatch(player)]
        return label != cells.get("ended_at") and len(named) >= self._players_needed

    def _sums_up(self, label: str, cells: Cells) -> bool:
        # Max is a name too.
        if _LABEL.fullmatch(label) or (self._after_summary and label.lower() in ("min", "max")):
            return True
        if not re.fullmatch(r"\d+(\.\d+)?", text := cells.get("rating", "")):
            return False
        if (rating := float(text)) == self._sum > _HIGH_RATING and self._rows > 1:
            return True
        self._sum += rating
        self._rows += 1
        return False
