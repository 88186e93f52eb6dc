"""What `replay --recompute` does: a game's annulments and corrections follow it at once.

Every version keeps its record, but only the last is rated, and not even that one if it is annulled.
So there is never anything to take back, and no later game rests on a rating that was wrong.
"""

from collections.abc import Sequence

from msgspec.structs import replace

from rating_schemas import GameAnnulled
from rating_worker.errors import Rejected
from rating_worker.ledger import games
from rating_worker.ledger.corrections import annul_game, correct_game
from rating_worker.ledger.entries import Entry, Parsed, id_order, id_time
from rating_worker.ledger.merges import as_merged
from rating_worker.ledger.outcome import Outcome
from rating_worker.ledger.records import Record
from rating_worker.ledger.state import Amendment, Hindsight
from rating_worker.ledger.times import game_time
from rating_worker.ledger.working import WorkingState
from rating_worker.rules.match import Match


def learn(
    hindsight: Hindsight,
    entries: Sequence[Entry],
    events: Sequence[Parsed],
    outcomes: Sequence[Outcome],
) -> None:
    """From a fold without hindsight, which tells the amendments from their repeats."""
    for (log_id, _), event, outcome in zip(entries, events, outcomes, strict=True):
        accepted = outcome.name == "correction"
        # An annulment that was rejected for its game's class may find that game rated now.
        may_annul = isinstance(event, GameAnnulled) and outcome.name == "rejected"
        if isinstance(event, Match | GameAnnulled) and (accepted or may_annul):
            amendment = Amendment(log_id, event, accepted)
            hindsight.amendments.setdefault(event.game_id, []).append(amendment)
        elif isinstance(event, GameAnnulled) and outcome.name == "duplicate":
            # At its own entry it would find the game already brought back by a later correction.
            hindsight.settled[log_id] = Outcome("duplicate")


def end_game(state: WorkingState, match: Match, log_id: str) -> Outcome:
    assert state.hindsight
    known = (
        () if match.game_id in state.games else state.hindsight.amendments.get(match.game_id, ())
    )
    amendments = [each for each in known if id_order(each.log_id) > id_order(log_id)]
    versions = amendments and _versions(state, match, amendments, log_id)
    if not versions:
        return games.end_game(state, match, log_id)

    first = last = _set_aside(state, versions.pop(0), log_id, amendments)
    for index, (sent_in, event, _) in enumerate(amendments, 1):
        try:
            if isinstance(event, GameAnnulled):
                outcome = annul_game(state, event, log_id)
            else:
                last = _correct(state, versions.pop(0), log_id, amendments[index:])
                outcome = Outcome("correction", last)
        except Rejected as rejection:
            outcome = Outcome("rejected", error=str(rejection))
        if outcome.record:
            outcome.record.sent_in = sent_in
        state.hindsight.settled[sent_in] = outcome
    assert last.verdict
    return Outcome(last.verdict.game_class, first)


def settled(state: WorkingState, log_id: str) -> Outcome | None:
    """For the entry of an amendment that has already been applied, with its game."""
    outcome = state.hindsight.settled.pop(log_id, None) if state.hindsight else None
    if outcome and outcome.error:
        raise Rejected(outcome.error)
    return outcome and Outcome(outcome.name)


def _versions(
    state: WorkingState, first: Match, amendments: list[Amendment], log_id: str
) -> list[Match]:
    """Each as if it were the game's own entry. Empty if the rules of that time reject one."""
    versions = [as_merged(state, first)]
    for _, event, _ in amendments:
        if isinstance(event, Match):
            ended_at = event.ended_at or versions[-1].ended_at
            versions.append(as_merged(state, replace(event, event_id=None, ended_at=ended_at)))
    try:
        for match in versions:
            # The batch has loaded only the players that its own entries name.
            for player_id in filter(None, match.accounts):
                state.account(player_id)
            games.judge(state, match, game_time(match.ended_at or id_time(log_id), log_id))
    except Rejected:
        return []
    return versions


def _correct(state: WorkingState, match: Match, log_id: str, later: list[Amendment]) -> Record:
    if later:
        return _set_aside(state, match, log_id, later)
    record = correct_game(state, match, log_id).record
    assert record and record.verdict
    for player_id in filter(None, match.accounts if record.verdict.moves else ()):
        state.account(player_id).last_rated_at = record.at
    return record


def _set_aside(state: WorkingState, match: Match, log_id: str, later: list[Amendment]) -> Record:
    """Records a version that a later one supersedes, and rates nothing."""
    at = match.ended_at or id_time(log_id)
    verdict, pools = games.judge(state, match, game_time(at, log_id))
    is_annulled = isinstance(later[0].event, GameAnnulled)
    # An annulment that was accepted stays so, even if a limit now makes its game casual anyway.
    if pools or (is_annulled and later[0].accepted):
        verdict.game_class, verdict.reason = "casual", "annulled" if is_annulled else "corrected"
    record, members = Record("game", log_id, at, {}, verdict), verdict.in_history
    if number := state.games.get(match.game_id):
        former = state.journal[number].verdict
        assert former
        record.kind, record.replaces, record.note = "correction", number, match.reason
        members += former.in_history
    state.write(record, (), members)
    if pools:
        games.take_names(state, match)
    games.introduce(state, match, record)
    return record
