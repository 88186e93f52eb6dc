"""What the status page shows."""

from datetime import timedelta

from rating_worker.queries.reader import look
from rating_worker.queries.rejections import NEWEST_CHECKED, open_rejections
from rating_worker.queries.status import status
from rating_worker.store.state.realm import Realm
from rating_worker.wire.ids import START, id_time
from rating_worker.words import counted

_REJECTIONS_SHOWN = 10
# How long a rejection causes a warning. Counted back from the last entry, not from now, so that the
# warning stays on an idle realm.
_RECENT = timedelta(days=1)


def status_facts(realm: Realm, for_staff: bool) -> dict[str, object]:
    found, warnings = status(realm), []
    latest = None if found.position == START else id_time(found.position)
    total = found.counts.get("rejected", 0)
    still_open = look(realm, open_rejections, for_staff) if total else []
    if recent := [each for each in still_open if latest and latest - each.at <= _RECENT]:
        at_least = "At least " * (found.streams["dead"] > NEWEST_CHECKED)
        warnings.append(
            f"{at_least}{counted(len(recent), 'recent entry was', 'recent entries were')} "
            "rejected, and nobody has mended that. The table below says why."
        )
    elif total and total == sum(n for name, n in found.counts.items() if name != "tick"):
        warnings.append("Every entry so far has been rejected, so no game has been rated.")
    return {
        "status": found,
        "warnings": [*found.warnings, *warnings],
        "latest": latest,
        "rejected": still_open[:_REJECTIONS_SHOWN],
        "checked": min(found.streams["dead"], NEWEST_CHECKED),
    }
