"""A recompute calculates ratings again, but keeps every decision, such as a game's class.

It folds the log twice. The first fold is an ordinary one, and `Deciding` notes its decisions as
rulings. The second, `Redoing`, follows those rulings, and applies every annulment and correction at
its game's entry. It rates only a game's last version, so no later game rests on a wrong rating.

The second fold also moves each back-filled game to its place in time. No class has been announced
for such a game, so bans and limits are checked at that place.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from msgspec.structs import replace

from rating_schemas import PlayerMerged, PlayerRenamed, RatingSet
from rating_worker.errors import Rejected
from rating_worker.ledger import corrections, games, merges, players
from rating_worker.ledger.fold import apply_once
from rating_worker.ledger.holders import as_merged, reseated
from rating_worker.ledger.judging import BARS, NO_BAR
from rating_worker.ledger.outcome import Outcome
from rating_worker.ledger.records import Record
from rating_worker.ledger.times import latest_time
from rating_worker.ledger.working import WorkingState
from rating_worker.rules.match import Match, seated_as
from rating_worker.rules.ruleset import Ruleset
from rating_worker.wire.entries import Parsed, amends_a_game
from rating_worker.wire.ids import id_order


class Barred(NamedTuple):
    """A game that was casual because of a ban or a limit."""

    bar: str


class Amended(NamedTuple):
    """One correction, annulment or refund of a game."""

    # The amendment's record, as the first fold wrote it.
    record: Record
    # For a correction: the new version, and the ruleset that judged it (None for ruleset 0).
    match: Match | None
    ruleset: Ruleset | None


class Settled(NamedTuple):
    """An entry that does nothing at its own place: it had no effect, or is applied at its game."""

    outcome: str
    error: str | None = None
    correction: Record | None = None


class Merged(NamedTuple):
    kept_old: dict[str, bool]


class Renamed(NamedTuple):
    replaced_names: tuple[str, ...]


class Backfilled(NamedTuple):
    """The ruleset in force when a back-filled game was sent. Not noted if that was ruleset 0."""

    number: int
    ruleset: Ruleset


Ruling = Backfilled | Barred | Amended | Settled | Merged | Renamed


class Deciding:
    """Collects rulings. Pass its `apply` to the first fold. Most entries need no ruling."""

    def __init__(self) -> None:
        # (id of the entry at which it applies, ruling). The caller may empty this between batches.
        self.rulings: list[tuple[str, Ruling]] = []
        self.has_amendments = False

    def apply(self, state: WorkingState, event: Parsed, log_id: str) -> Outcome:
        try:
            if type(event) is Match and event.is_backfill:
                return self._backfill(state, event, log_id)
            outcome = apply_once(state, event, log_id)
        except Rejected as rejection:
            self.rulings.append((log_id, Settled("rejected", str(rejection))))
            raise
        if outcome.name != "rated":
            self.rulings += self._rulings(state, event, log_id, outcome)
        return outcome

    def _backfill(self, state: WorkingState, match: Match, log_id: str) -> Outcome:
        """Rates a back-filled game at its log position, only so that later entries can find it."""
        accounts = [state.account(state.holder(it)) for it in match.accounts if it]
        intervals = [(it, it.last_rated_at, it.last_rated_in) for it in accounts]
        outcome = games.end_game(state, match, log_id, NO_BAR)
        for account, rated_at, rated_in in intervals:
            account.last_rated_at, account.last_rated_in = rated_at, rated_in
        if outcome.record is None:
            self.rulings.append((log_id, Settled(outcome.name)))
            return outcome
        self.has_amendments = True
        if number := len(state.totals.adoptions):
            self.rulings.append((log_id, Backfilled(number, state.ruleset)))
        if (game := state.game(match.game_id)) and game.annulled:
            annulment = game.stages[-1].record
            self.rulings.append((log_id, Amended(annulment, None, None)))
            self.rulings.append((annulment.sent_in or "", Settled("correction")))
        return outcome

    def _rulings(
        self, state: WorkingState, event: Parsed, log_id: str, outcome: Outcome
    ) -> Iterator[tuple[str, Ruling]]:
        record = outcome.record
        for each in (*outcome.earlier, outcome):
            if each.record and each.record.replaces:
                self.has_amendments = True
                yield _amendment(state, event, each.record)
        if record is None:
            if outcome.left_alone or amends_a_game(event) or outcome.name == "ignored":
                yield log_id, Settled(outcome.name)
        elif record.replaces:
            yield log_id, Settled("correction", None, record if record.is_version else None)
        elif record.verdict and record.verdict.reason in BARS:
            yield log_id, Barred(record.verdict.reason)
        elif record.kept_old is not None:
            yield log_id, Merged(record.kept_old)
        if isinstance(event, PlayerRenamed) and outcome.name == "correction":
            yield log_id, Renamed(state.account(state.holder(event.player_id)).replaced_names)


class Redoing:
    """Follows the rulings for one batch of entries. Pass its `apply` to the second fold."""

    def __init__(self, rulings: Iterable[tuple[str, Ruling]], through: str) -> None:
        self._through = id_order(through)
        self._rulings: defaultdict[str, list[Ruling]] = defaultdict(list)
        for log_id, ruling in rulings:
            self._rulings[log_id].append(ruling)

    def apply(self, state: WorkingState, event: Parsed, log_id: str) -> Outcome:
        if id_order(log_id) > self._through:
            return apply_once(state, event, log_id)
        state.limits_pools = False
        try:
            return _redo(state, event, log_id, self._rulings.get(sent_in(event, log_id), ()))
        finally:
            state.limits_pools = True


def sent_in(event: Parsed, log_id: str) -> str:
    """The id of the entry that sent the event. A back-filled game is rated at another entry."""
    return event.sent_in or log_id if type(event) is Match else log_id


def _amendment(state: WorkingState, event: Parsed, record: Record) -> tuple[str, Amended]:
    game = state.game(record.game_id or "")
    assert game and record.verdict
    if not isinstance(event, Match):
        return game.first.record.log_id, Amended(record, None, None)
    # Accounts may have been merged since the game. Seat the stake's account, which at the game's
    # entry held the rating that the correction moved.
    accounts = list(record.verdict.accounts)
    for stake in reversed(record.stakes or ()):
        if stake.seat is not None:
            accounts[stake.seat] = stake.account
    match = reseated(seated_as(record.verdict.contest, event), tuple(accounts))
    return game.first.record.log_id, Amended(
        record, match, state.rulesets[record.rules] if record.rules else None
    )


def _redo(state: WorkingState, event: Parsed, log_id: str, rulings: Sequence[Ruling]) -> Outcome:
    match rulings, event:
        case [Settled(_, str(error))], _:
            raise Rejected(error)
        case [Settled(name, _, correction)], _:
            if correction:
                corrections.note_interval(state, correction)
            return _counted(state, event, Outcome(name))
        case _, Match():
            return _redo_game(state, event, log_id, rulings)
        case [Merged(kept_old)], PlayerMerged():
            return _counted(state, event, merges.merge(state, event, log_id, kept_old))
        case [Renamed(replaced)], PlayerRenamed():
            outcome = apply_once(state, event, log_id)
            account = state.account(state.holder(event.player_id))
            account.replaced_names = tuple(dict.fromkeys(replaced + account.replaced_names))
            return outcome
        case _, RatingSet():
            return apply_once(state, _as_applied(state, event, log_id), log_id)
    return apply_once(state, event, log_id)


def _counted(state: WorkingState, event: Parsed, outcome: Outcome) -> Outcome:
    event_id = getattr(event, "event_id", None)
    if event_id and outcome.name != "ignored" and not state.has_seen(event_id):
        state.changes.event_ids.add(event_id)
    return outcome


def _as_applied(state: WorkingState, event: RatingSet, log_id: str) -> RatingSet:
    """The event, adjusted to apply as in the first fold, even if other standings exist now."""
    standings = state.account(state.holder(event.player_id)).standings
    is_new = players.pool_of_set(state, event, log_id) not in standings
    games = 0 if event.games is None and is_new else event.games
    return event.model_copy(update={"if_absent": False, "games": games})


def _redo_game(
    state: WorkingState, match: Match, log_id: str, rulings: Sequence[Ruling]
) -> Outcome:
    if not rulings:
        return games.end_game(state, match, log_id, None if match.sent_in else NO_BAR)
    bar = next((each.bar for each in rulings if isinstance(each, Barred)), NO_BAR)
    amendments = [each for each in rulings if isinstance(each, Amended)]
    fates = _fates(amendments)
    if match.sent_in:
        _rate_backfilled(state, match, log_id, fates[0], rulings[0])
    else:
        games.end_game(state, match, log_id, bar, fates[0])
    for amendment, fate in zip(amendments, fates[1:], strict=True):
        _redo_amendment(state, amendment, log_id, fate)
    game = state.game(match.game_id)
    assert game
    if game.stands_as_rated and game.time > latest_time(log_id):
        state.totals.postdated_through = max(game.time, state.totals.postdated_through or game.time)
    return Outcome(game.verdict.game_class, game.latest.record, time=game.time)


def _rate_backfilled(
    state: WorkingState, match: Match, log_id: str, fate: str | None, ruling: Ruling
) -> Outcome:
    """Rates a back-filled game by the ruleset in force at its place in time.

    Falls back on the ruleset in force when the game was sent, if the earlier one rejects the game
    or only the later one has a table for it.
    """
    if not isinstance(ruling, Backfilled):
        return games.end_game(state, match, log_id, None, fate)
    if match.game in state.ruleset.tables or match.game not in ruling.ruleset.tables:
        with suppress(Rejected):
            return games.end_game(state, match, log_id, None, fate)
    state.rulesets.known.setdefault(ruling.number, ruling.ruleset)
    return games.end_game(state, match, log_id, None, fate, ruling.number)


def _fates(amendments: Sequence[Amended]) -> list[str | None]:
    """For the game, then each amendment: whether its version is later annulled or corrected."""
    fates: list[str | None] = [None]
    for amendment in reversed(amendments):
        words = {"annulment": "annulled", "correction": "corrected"}
        fates.append(words.get(amendment.record.kind, fates[-1]))
    return fates[::-1]


def _redo_amendment(state: WorkingState, amendment: Amended, log_id: str, fate: str | None) -> None:
    decided, match, ruleset = amendment
    game = state.game(decided.game_id or "")
    assert game and decided.verdict
    record = replace(decided, log_id=log_id, sent_in=decided.own_log_id, previous={})
    if record.rules and ruleset:
        # This fold may not yet have reached the entry that adopts this ruleset.
        state.rulesets.known.setdefault(record.rules, ruleset)
    if match:
        bar = decided.verdict.reason if decided.verdict.reason in BARS else NO_BAR
        corrections.correct(state, game, as_merged(state, match), record, bar, fate)
    else:
        corrections.annul(state, game, record)
