"""What the realm will make of a file, found by running the fold on top of it and saving nothing."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from rating_schemas import RatingSet
from rating_worker.importers.lookalikes import appearance
from rating_worker.importers.spool import Invalid, Spool
from rating_worker.ledger.outcome import Outcome
from rating_worker.ledger.shared_pools import shared_pool_warning
from rating_worker.ledger.working import WorkingState
from rating_worker.operations.trial import Trial
from rating_worker.progress import Progress
from rating_worker.rules.match import Match
from rating_worker.rules.ruleset import Ruleset
from rating_worker.store.state.log import BATCH
from rating_worker.store.state.realm import Realm
from rating_worker.store.state.stored import StoredState
from rating_worker.wire.entries import Entry, Parsed, parse_all

_MOST_LISTED = 20


@dataclass
class Foreseen:
    repeats: int = 0
    # Ratings that `if_absent` will skip, and the first few as (player, theirs, the realm's).
    kept: int = 0
    kept_examples: list[tuple[str, int, int]] = field(default_factory=list)
    # Entry id -> why.
    conflicts: dict[str, str] = field(default_factory=dict)
    # Entries whose game differs from the realm's first version, which has been put right since.
    outdated: list[str] = field(default_factory=list)
    rejected: int = 0
    rejections: list[Invalid] = field(default_factory=list)
    # The realm's players whose ids look like one in the file.
    other_players: set[str] = field(default_factory=set)
    # If this file is what makes several games move one pool.
    shared_pool: str | None = None


def foresee(realm: Realm, spool: Spool, if_new: Ruleset, progress: Progress) -> Foreseen:
    """Entries that still wait in the log count as applied. Raises `Overtaken` after a switch."""
    live, foreseen = realm.head(), Foreseen()
    trial = Trial(realm, live, if_new)
    state, stored = trial.state, trial.stored

    def folded(entries: list[Entry]) -> Iterator[tuple[Entry, Parsed, Outcome]]:
        events = parse_all(entries)
        return zip(entries, events, trial.fold(entries, events), strict=True)

    looks = set(map(appearance, spool.screen.accounts))

    def notice(player_ids: Iterable[str]) -> None:
        others = (player for player in player_ids if player not in spool.screen.accounts)
        foreseen.other_players.update(other for other in others if appearance(other) in looks)

    # Only a new player can be an old one, spelled another way.
    if live.origin and _has_newcomers(stored, spool.screen.accounts):
        for player_ids in stored.account_ids(BATCH):
            notice(player_ids)
    waiting, done = realm.log.view(live.position), 0
    total = waiting.lag(live.consumed) + spool.valid
    for entries in realm.log.batches(live.position, waiting.last_id):
        folded(entries)
        notice(state.changes.accounts)
        progress("Comparing with the realm", done := done + len(entries), total)
    was_shared = shared_pool_warning(state.totals, state.ruleset)
    for entries in spool.batches():
        for (entry_id, _), event, outcome in folded(entries):
            if outcome.record is None:
                _tally(foreseen, state, spool, entry_id, event, outcome)
        progress("Comparing with the realm", done := done + len(entries), total)
    if (is_shared := shared_pool_warning(state.totals, state.ruleset)) != was_shared:
        foreseen.shared_pool = is_shared
    return foreseen


def _has_newcomers(stored: StoredState, player_ids: set[str]) -> bool:
    return len(player_ids) > BATCH or len(stored.accounts(player_ids)) < len(player_ids)


def _tally(
    foreseen: Foreseen,
    state: WorkingState,
    spool: Spool,
    entry_id: str,
    event: Parsed,
    outcome: Outcome,
) -> None:
    if outcome.name == "duplicate":
        foreseen.repeats += 1
    elif outcome.error:
        if isinstance(event, Match) and outcome.error.startswith("game_id: conflict"):
            game = state.journal.game(state.games[event.game_id])
            # One within the file is the producer's own, and becomes a dead letter as it would live.
            if not game.first.record.log_id.startswith(spool.timeline.id_start):
                if len(game.stages) > 1:
                    foreseen.outdated.append(entry_id)
                else:
                    foreseen.conflicts[entry_id] = _conflict(event.game_id, outcome.error)
                return
        foreseen.rejected += 1
        if foreseen.rejected <= _MOST_LISTED:
            foreseen.rejections.append(Invalid(spool.timeline.line_of(entry_id), outcome.error))
    elif isinstance(event, RatingSet) and outcome.left_alone:
        foreseen.kept += 1
        standing = state.account(event.player_id).standings.get(event.pool)
        if standing and len(foreseen.kept_examples) < 3:
            foreseen.kept_examples.append((event.player_id, event.rating, standing.rating))


def _conflict(game_id: str, error: str) -> str:
    difference = error.partition("; ")[2].rpartition("; ")[0]
    return (
        f"game_id: conflict with the realm's game {game_id!r}; {difference}; "
        "change it with `correct` or `annul`, or give another game its own id"
    )
