"""Proves live state against the log. It writes nothing to Redis."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from rating_worker.maintenance.differences import Difference, Differences
from rating_worker.maintenance.full_log import FullLog, open_archive
from rating_worker.maintenance.refold import Refold
from rating_worker.progress import Progress, unwatched
from rating_worker.store.commit import Overtaken
from rating_worker.store.realm import Realm
from rating_worker.store.scratch import Scratch
from rating_worker.store.stored import find_damage


@dataclass(frozen=True)
class Verified:
    entries: int
    players: int
    differences: list[Difference]


def verify(
    realm: Realm, archive_dir: Path | None = None, progress: Progress = unwatched
) -> Verified:
    # A replay that switches meanwhile may have changed the rules, so begin again once.
    with suppress(Overtaken):
        return _verify(realm, archive_dir, progress)
    return _verify(realm, archive_dir, progress)


def _verify(realm: Realm, archive_dir: Path | None, progress: Progress) -> Verified:
    history = FullLog(realm, open_archive(realm, archive_dir))
    live, origin = realm.started()
    if history.start_is_gone(live):
        raise history.gap(None)
    refold = Refold(history, origin, Scratch(), progress)
    refold.advance(live)
    differences = Differences(realm, refold, live)
    if not refold.missing:
        differences.check_everybody(progress)
    if refold.missing:
        raise history.gap(refold.missing)
    found = sorted(differences, key=lambda difference: (difference.pool, difference.player_id))
    if not found and (damage := next(find_damage(realm.server, realm.keys, live.totals), None)):
        raise damage
    return Verified(refold.state.totals.entries, len(refold.state.accounts), found)
