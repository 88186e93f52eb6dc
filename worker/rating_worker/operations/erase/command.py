"""Erases players: finds their ids and names, switches to a rewritten history, and drops the old."""

import secrets
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from itertools import chain
from pathlib import Path

from rating_worker.errors import DatabaseFailure, RatingError
from rating_worker.ledger.working import WorkingState
from rating_worker.operations.archive import bring_up_to_erasure
from rating_worker.operations.erase.announcing import announce_erased
from rating_worker.operations.erase.mentions import Mentions
from rating_worker.operations.erase.rewriting import Rewriter, names_of
from rating_worker.operations.erase.switch import Erasure
from rating_worker.operations.rebuilding.refold import Destination
from rating_worker.progress import Progress, unwatched
from rating_worker.rules.aliases import RANDOM_DIGITS, alias_from
from rating_worker.store.database.saved_log import SavedLog, drop_logs
from rating_worker.store.files import sole_use_of
from rating_worker.store.history.attaching import attach
from rating_worker.store.history.full_log import FullLog, saved_log_of, started
from rating_worker.store.history.handing_over import open_archive, whole_history
from rating_worker.store.history.ownership import drop_unused
from rating_worker.store.history.segments import Archive
from rating_worker.store.history.staging import Staging
from rating_worker.store.state import watch
from rating_worker.store.state.commit import Commit
from rating_worker.store.state.log import BATCH, LAST_POSSIBLE_ID
from rating_worker.store.state.realm import Realm
from rating_worker.store.state.scratch import Scratch
from rating_worker.store.state.stored import StoredState
from rating_worker.store.state.trim import DEFAULT_KEEP_CHANGES_DAYS
from rating_worker.wire.entries import Entry, read_event
from rating_worker.wire.ids import START, id_order, is_before


@dataclass(frozen=True)
class Request:
    player_ids: list[str]
    archive_dir: Path | None = None
    archive_lost: bool = False
    dry_run: bool = False
    notify: bool = False


@dataclass(frozen=True)
class KeptEntry:
    log_id: str
    game_id: str | None


@dataclass
class Erased:
    changes_expire_at: datetime
    answers_expire_at: datetime
    switched: bool = False
    # The requested ids that were found, then the accounts that a merge joined to them.
    erased: list[str] = field(default_factory=list)
    not_found: list[str] = field(default_factory=list)
    # How many entries were rewritten in the log, in the archive and among the dead letters.
    log_entries: int = 0
    archive_entries: int = 0
    dead_letters: int = 0
    # The entries in which an erased id has to stay, and the game and event ids that hold one.
    kept_entries: list[KeptEntry] = field(default_factory=list)
    kept_ids: list[str] = field(default_factory=list)
    # The realm has an archive that was not given.
    archive_is_left: bool = False


def erase(realm: Realm, request: Request, progress: Progress = unwatched) -> Erased:
    directory = request.archive_dir
    live, _ = started(realm, directory)
    if live.database and not saved_log_of(realm) and not realm.databases.given:
        raise DatabaseFailure(
            f"The realm's {realm.database} cannot be reached from here, and would keep their ids "
            f"and names. Nothing was changed. Run this on {live.database.host}, or give --database."
        )
    if request.dry_run:
        return _erase(realm, request, Scratch(), progress)
    with ExitStack() as stack:
        staging = stack.enter_context(Staging(realm, "erase"))
        archive = open_archive(realm, directory) if directory else None
        if directory:
            stack.enter_context(sole_use_of(directory, "archive or erase command"))
        saved = attach(realm, archived=archive.manifest if archive else None)
        try:
            result = _erase(realm, request, staging, progress)
        except BaseException:
            with suppress(RatingError):
                _drop_old_logs(realm, staging, saved)
            raise
        while request.notify and result.not_found and not _notify(realm, result.not_found):
            pass
        # Do this even if nobody was found: an earlier run may have been killed just before here.
        if archive:
            result.archive_entries = bring_up_to_erasure(
                archive, FullLog(realm), realm.started()[1]
            )
            archive.settle()
        elif request.archive_lost:
            watch.record(realm, archived=None)
        _drop_old_logs(realm, staging, saved)
        saved.database.forget_dropped()
        return result


def _notify(realm: Realm, player_ids: list[str]) -> bool:
    """Publishes `player.erased`. Returns False if a worker committed first: then try again."""
    head = realm.head()
    commit = Commit(realm.keys.realm, head.token)
    announce_erased(commit, realm, player_ids, secrets.token_hex(6), head.position)
    return bool(commit.run(realm.server))


def _drop_old_logs(realm: Realm, staging: Staging, saved: SavedLog) -> None:
    """Drops the log tables and the offloaded history that the realm no longer uses."""
    drop_unused(realm, staging.claim)
    if now := SavedLog.open(saved.database):
        drop_logs(saved.database, but=now.head.log_table)


def _erase(realm: Realm, request: Request, destination: Destination, progress: Progress) -> Erased:
    history = whole_history(realm, request.archive_dir, request.dry_run)
    live, origin = realm.started()
    if history.surely_has_a_gap(live):
        raise history.gap()
    stored = StoredState(realm, live)
    everybody = _with_merged(WorkingState(origin, live.totals, stored), request.player_ids)

    def whole_log() -> Iterator[list[Entry]]:
        done = 0
        for entries in history.between(START, LAST_POSSIBLE_ID):
            done += len(entries)
            progress("Looking for names", done, max(live.totals.entries, done))
            yield entries

    names, now = names_of(everybody, whole_log()), datetime.now(UTC).replace(microsecond=0)
    days = DEFAULT_KEEP_CHANGES_DAYS if live.keep_changes_days is None else live.keep_changes_days
    result = Erased(now + timedelta(days=days), now + timedelta(hours=1))
    result.erased = [player_id for player_id in everybody if player_id in names]
    result.not_found = [player_id for player_id in everybody if player_id not in names]
    if not names:
        return result
    archive = Archive.open(request.archive_dir) if request.archive_dir else None
    if history.is_archived_elsewhere(archive) and not request.archive_lost:
        if archive:
            raise RatingError(
                f"{archive.directory} is an older copy of this realm's archive. Nothing was "
                "changed. Give the folder that `rating-worker archive` wrote last."
            )
        result.archive_is_left = True
    aliases = {id_: alias_from(secrets.token_hex(RANDOM_DIGITS // 2)) for id_ in result.erased}
    others = set(chain.from_iterable(stored.account_ids(BATCH)))
    rewriter = Rewriter(aliases, Mentions(aliases, set().union(*names.values()), others))
    erasure = Erasure(realm, history, rewriter, live.position, destination, progress)
    if isinstance(destination, Staging):
        erasure.carry_out(destination)
        watch.record_exit_reason(realm, None)
        result.switched = True
    else:
        erasure.preview()
    _count(result, rewriter, archive.manifest.last_id if archive else START)
    result.dead_letters = erasure.reports.letters_changed
    return result


def _count(result: Erased, rewriter: Rewriter, archived_through: str) -> None:
    result.log_entries = len(rewriter.changed)
    result.archive_entries = sum(not is_before(archived_through, it) for it in rewriter.changed)
    keys: set[str | None] = set()
    for log_id in sorted(rewriter.still_holding, key=id_order):
        event = read_event(rewriter.still_holding[log_id])
        result.kept_entries.append(KeptEntry(log_id, getattr(event, "game_id", None)))
        keys |= {getattr(event, "game_id", None), getattr(event, "event_id", None)}
    result.kept_ids = sorted(it for it in keys if it and rewriter.mentions.has_id(it.encode()))


def _with_merged(state: WorkingState, player_ids: list[str]) -> list[str]:
    """Returns the ids, then those of all accounts that a merge has joined to any of them."""
    accounts = state.peek(player_ids)
    holders = state.peek([state.holder(player_id) for player_id in accounts])
    joined = (id_ for holder, account in holders.items() for id_ in (holder, *account.absorbed))
    return list(dict.fromkeys([*player_ids, *joined]))
