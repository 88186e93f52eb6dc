"""What the events about one player do."""

from msgspec.structs import replace

from rating_schemas import PlayerHidden, RatingSet
from rating_worker.ledger.entries import id_time
from rating_worker.ledger.outcome import Outcome, Step, adjustments_of
from rating_worker.ledger.records import Record
from rating_worker.ledger.working import WorkingState
from rating_worker.rules.classify import check_set


def set_rating(state: WorkingState, event: RatingSet, log_id: str) -> Outcome:
    player_id, pool = event.player_id, event.pool
    account = state.account(player_id)
    old = account.standings.get(pool)
    computer = account.computer if event.kind is None else event.kind == "computer"
    check_set(state.ruleset, event, new_account_standing=old is None and not computer)
    state.check_room_for([pool], "pool")
    if old and event.if_absent:
        return Outcome("correction")
    account.computer = computer
    state.rename(player_id, event.name)
    new = state.model.set(old, event, computer, log_id)
    if old and new == replace(old, log_id=log_id):
        return Outcome("correction")
    steps = [Step(player_id, pool, None, old or state.model.start(), new, "player")]
    record = Record(
        "set", log_id, id_time(log_id), {}, None, adjustments_of(steps), 0, event.reason
    )
    state.write(record, steps, [player_id])
    # Creating a standing announces nothing.
    return Outcome("correction", record, steps if old else ())


def hide(state: WorkingState, event: PlayerHidden, log_id: str) -> Outcome:
    account = state.account(event.player_id)
    if account.hidden == event.hidden:
        return Outcome("correction")
    state.changes.former_names.setdefault(event.player_id, account.name)
    account.hidden, account.name = event.hidden, None
    for pool in account.standings:
        state.changes.pools[pool].append(event.player_id)
    record = Record("hidden" if event.hidden else "shown", log_id, id_time(log_id), {})
    state.write(record, (), [event.player_id])
    return Outcome("correction", record)
