"""The command that shows who corrected what."""

from itertools import islice

from rating_worker.cli.options import Json, Limit, Where
from rating_worker.cli.output import note, say, show_json_list, show_table, when
from rating_worker.queries.audit import audit_rows, is_complete
from rating_worker.queries.reader import Reader
from rating_worker.queries.reports import AuditRow
from rating_worker.rules.aliases import shown_name

# Suffixes for the actions that the event's type alone does not identify.
_DETAILS = {"unbanned": " (lifted)", "shown": " (lifted)", "refund": " (refund)"}


def audit(where: Where, limit: Limit = 20, as_json: Json = False) -> None:
    """List corrections, newest first: who sent each, when and why.

    Examples:
      rating-worker audit
      rating-worker audit --limit 1000 --json
    """
    with where.open() as realm:
        reader = Reader(realm)
        rows = islice(audit_rows(reader), limit)
        if as_json:
            show_json_list(rows)
        elif cells := list(map(_cells, rows)):
            show_table(["When (UTC)", "Actor", "Type", "Of", "Reason"], cells)
        else:
            say("Nothing has been corrected.")
    if not is_complete(reader):
        note("Corrections from before the upgrade are missing. `rating-worker replay` adds them.")


def _cells(row: AuditRow) -> list[object]:
    players = " into ".join(map(shown_name, filter(None, [row.player_id, row.into])))
    kind, subject = row.type + _DETAILS.get(row.action, ""), row.game_id or players or row.ruleset
    return [when(row.occurred_at), row.actor, kind, subject, row.reason or ""]
