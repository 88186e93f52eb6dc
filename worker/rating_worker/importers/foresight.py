"""What the realm will make of a file, found by running the fold on top of it and saving nothing."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache
from typing import Literal

from rating_schemas import RatingSet
from rating_worker.importers.edits import Edits, find_edits
from rating_worker.importers.lateness import Late, Lateness, could_be_late_before
from rating_worker.importers.lookalikes import appearance
from rating_worker.importers.spool import Invalid, Spool
from rating_worker.importers.tournaments import Days, day_of
from rating_worker.ledger.outcome import Outcome
from rating_worker.ledger.players import pool_of_set
from rating_worker.ledger.records import Record
from rating_worker.ledger.shared_pools import shared_pool_warning
from rating_worker.ledger.times import occurred_at
from rating_worker.operations.trial import Trial
from rating_worker.progress import Progress
from rating_worker.queries.reader import Reader
from rating_worker.rules.match import Match
from rating_worker.store.history.full_log import FullLog
from rating_worker.store.state.indexes import OtherGames
from rating_worker.store.state.log import BATCH
from rating_worker.store.state.realm import Realm
from rating_worker.store.state.stored import StoredState
from rating_worker.wire.entries import Entry, Parsed, parse_all

_MOST_LISTED = 20
# When a file's games are rated: now, now even though they are old, or at their own time.
Timing = Literal["now", "late", "backfill"]


@dataclass
class Foreseen:
    repeats: int = 0
    edits: Edits = field(default_factory=Edits)
    # Ratings that `if_absent` will skip, and the first few as (player, theirs, the realm's).
    kept: int = 0
    kept_examples: list[tuple[str, int, int]] = field(default_factory=list)
    # Entry id -> why.
    conflicts: dict[str, str] = field(default_factory=dict)
    # Entries whose game differs from the realm's first version, which has been put right since.
    outdated: list[str] = field(default_factory=list)
    rejected: int = 0
    # Whether any row is rejected for another reason than a conflict.
    any_rejected: bool = False
    rejections: list[Invalid] = field(default_factory=list)
    # The realm's players whose ids look like one in the file.
    other_players: set[str] = field(default_factory=set)
    # The warning, if this file is what makes several games move one pool.
    shared_pool: str | None = None
    late: Late | None = None
    # Only for a back-fill: the entries of games that the realm has already.
    known: list[str] = field(default_factory=list)
    # For each rating in the file: the player, the pool, that rating, and the realm's if it has one.
    ratings: list[tuple[str, str, int, int | None]] = field(default_factory=list)


def foresee(
    realm: Realm, spool: Spool, progress: Progress, timing: Timing, correct: bool
) -> Foreseen:
    """Entries that still wait in the log count as applied. Raises `Overtaken` after a switch.

    It also settles the labels of the spool's tournaments, which depend on the realm's.
    """
    # A new game only moves ratings, and none of those is foreseen. So in a file of games, it is
    # enough to fold those that may be repeats or late, and one of each kind, unless that fails.
    if spool.has_only_games:
        foreseen = _Foresight(realm, spool, progress, timing).look(correct, every_entry=False)
        if not foreseen.any_rejected:
            return foreseen
    return _Foresight(realm, spool, progress, timing).look(correct, every_entry=True)


class _Foresight:
    def __init__(self, realm: Realm, spool: Spool, progress: Progress, timing: Timing) -> None:
        self._realm, self._spool, self._progress, self._timing = realm, spool, progress, timing
        self._live = realm.head()
        self._trial = Trial(realm, self._live, spool.screen.suited)
        self._waiting = realm.log.view(self._live.position)
        self._labels = _LabelsInUse(self._trial, is_started=bool(self._live.origin))
        self._looks = set(map(appearance, spool.screen.accounts))
        self._lateness, self._foreseen, self._done = Lateness(), Foreseen(), 0

    def look(self, correct: bool, every_entry: bool) -> Foreseen:
        spool, foreseen, state = self._spool, self._foreseen, self._trial.state
        # Only a new player can be an old one, spelled another way.
        if self._live.origin and _has_newcomers(self._trial.stored, spool.screen.accounts):
            for player_ids in self._trial.stored.account_ids(BATCH):
                self._notice_lookalikes(player_ids)
        self._fold_what_waits()
        if state.totals.entries:
            spool.timeline.tournaments.settle(self._labels.days_of)
            if spool.derived_games or correct:
                log = cache(lambda: FullLog(self._realm))
                foreseen.edits = find_edits(spool, state, lambda id_: log().entry(id_), correct)
            if not every_entry:
                self._single_out_what_history_bears_on()
        was_shared = shared_pool_warning(state.totals, state.ruleset)
        self._fold_the_file(correct, every_entry)
        if (is_shared := shared_pool_warning(state.totals, state.ruleset)) != was_shared:
            foreseen.shared_pool = is_shared
        reader = Reader(self._realm) if self._live.origin else None
        foreseen.late = self._lateness.find(reader, state)
        return foreseen

    def _fold_what_waits(self) -> None:
        state = self._trial.state
        for entries in self._realm.log.batches(self._live.position, self._waiting.last_id):
            for _, _, outcome in self._folded(entries):
                if outcome.record:
                    self._lateness.see_waiting(outcome.record)
                    self._labels.see_waiting(outcome.record)
            self._notice_lookalikes(state.changes.accounts)
            self._spool.timeline.single_out(state.changes.games)

    def _single_out_what_history_bears_on(self) -> None:
        timeline = self._spool.timeline
        for game_ids in timeline.game_ids() if self._live.origin else ():
            with self._trial.stored.finding_games(game_ids) as known:
                pass
            timeline.single_out(known)
        timeline.single_out(edit.row_id for edit in self._foreseen.edits.new)
        if self._timing == "now":
            timeline.single_out_before(could_be_late_before())

    def _fold_the_file(self, correct: bool, every_entry: bool) -> None:
        foreseen, edits = self._foreseen, self._foreseen.edits
        corrections = {edit.entry_id: edit.applied_to for edit in edits.new}
        passed_over = {
            *edits.made,
            *edits.outdated,
            *edits.refused,
            *(() if correct else corrections),
        }
        for batch in self._spool.timeline.batches(only_singled_out=not every_entry):
            entries = [
                (id_, [name, corrections[id_](data) if id_ in corrections else data])
                for id_, (name, data) in batch
                if id_ not in passed_over
            ]
            for (entry_id, _), event, outcome in self._folded(entries):
                if outcome.error and not _is_conflict(outcome.error):
                    foreseen.any_rejected = True
                if self._timing == "backfill" and entry_id not in corrections:
                    self._check_for_backfill(entry_id, event, outcome)
                if type(event) is RatingSet and not outcome.error and outcome.name != "duplicate":
                    self._note_rating(entry_id, event, outcome)
                if outcome.record is None:
                    self._note_no_effect(entry_id, event, outcome)
                elif outcome.time and outcome.name == "rated" and self._timing == "now":
                    self._lateness.see_new(outcome.record, outcome.time)

    def _check_for_backfill(self, entry_id: str, event: Parsed, outcome: Outcome) -> None:
        """A back-fill appends only games that are sure to count."""
        foreseen = self._foreseen
        if type(event) is not Match or event.event_id:
            foreseen.conflicts[entry_id] = "--backfill takes only games; import this row without it"
        elif outcome.error:
            foreseen.conflicts[entry_id] = outcome.error
        elif outcome.name == "duplicate":
            foreseen.known.append(entry_id)

    def _note_rating(self, entry_id: str, event: RatingSet, outcome: Outcome) -> None:
        state = self._trial.state
        pool = pool_of_set(state, event, entry_id)
        if outcome.record:
            held = outcome.steps[0].old if outcome.steps else None
        else:
            held = state.account(state.holder(event.player_id)).standings.get(pool)
        in_realm = held.rating if held else None
        self._foreseen.ratings.append((event.player_id, pool, event.rating, in_realm))

    def _note_no_effect(self, entry_id: str, event: Parsed, outcome: Outcome) -> None:
        foreseen = self._foreseen
        if outcome.name == "duplicate":
            foreseen.repeats += 1
        elif outcome.error:
            self._note_rejection(entry_id, event, outcome.error)
        elif isinstance(event, RatingSet) and outcome.left_alone:
            foreseen.kept += 1
            standing = self._trial.state.account(event.player_id).standings.get(event.pool)
            if standing and len(foreseen.kept_examples) < 3:
                foreseen.kept_examples.append((event.player_id, event.rating, standing.rating))

    def _note_rejection(self, entry_id: str, event: Parsed, error: str) -> None:
        foreseen, state, timeline = self._foreseen, self._trial.state, self._spool.timeline
        if isinstance(event, Match) and _is_conflict(error):
            game = state.journal.game(state.games[event.game_id])
            # A conflict within the file is the producer's own, and becomes a dead letter as usual.
            if not game.first.record.log_id.startswith(timeline.id_start):
                if len(game.stages) > 1:
                    foreseen.conflicts.pop(entry_id, None)
                    foreseen.outdated.append(entry_id)
                else:
                    foreseen.conflicts[entry_id] = _conflict(event.game_id, error)
                return
        if entry_id not in foreseen.conflicts:
            foreseen.rejected += 1
            if foreseen.rejected <= _MOST_LISTED:
                foreseen.rejections.append(Invalid(timeline.line_of(entry_id), error))

    def _folded(self, entries: list[Entry]) -> Iterator[tuple[Entry, Parsed, Outcome]]:
        events = parse_all(entries)
        outcomes = self._trial.fold(entries, events)
        self._done += len(entries)
        total = self._waiting.lag(self._live.consumed) + self._spool.valid
        self._progress("Comparing with the realm", self._done, total)
        return zip(entries, events, outcomes, strict=True)

    def _notice_lookalikes(self, player_ids: Iterable[str]) -> None:
        others = (player for player in player_ids if player not in self._spool.screen.accounts)
        self._foreseen.other_players.update(it for it in others if appearance(it) in self._looks)


class _LabelsInUse:
    """The labels of the realm's tournaments, including those of games that wait in the log."""

    def __init__(self, trial: Trial, is_started: bool) -> None:
        self._journal = trial.state.journal
        self._index = OtherGames(trial.stored) if is_started else None
        self._waiting: defaultdict[str, set[int]] = defaultdict(set)

    def see_waiting(self, record: Record) -> None:
        if record.verdict and record.verdict.tournament and record.is_version:
            self._waiting[record.verdict.tournament].add(_day(record))

    def days_of(self, label: str) -> Days | None:
        numbers = self._index.of_tournament(label) if self._index else []
        days = {_day(self._journal[n]) for n in (*numbers[:1], *numbers[-1:])}
        days |= self._waiting.get(label, set())
        return (min(days), max(days)) if days else None


def _day(record: Record) -> int:
    return day_of(occurred_at(record).timestamp())


def _has_newcomers(stored: StoredState, player_ids: set[str]) -> bool:
    return len(player_ids) > BATCH or len(stored.accounts(player_ids)) < len(player_ids)


def _is_conflict(error: str) -> bool:
    return error.startswith("game_id: conflict")


def _conflict(game_id: str, error: str) -> str:
    difference = error.partition("; ")[2].rpartition("; ")[0]
    return (
        f"game_id: conflict with the realm's game {game_id!r}; {difference}; "
        "give --correct if only its result has been edited, or else change it with `correct` or "
        "`annul`, or give another game its own id"
    )
