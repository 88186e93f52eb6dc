"""What the events about one player do."""

from msgspec.structs import replace

from rating_schemas import PlayerBanned, PlayerHidden, PlayerRenamed, RatingSet
from rating_worker.ledger import names
from rating_worker.ledger.outcome import Outcome, Step, adjustments_of
from rating_worker.ledger.records import Record, RecordKind
from rating_worker.ledger.vacancy import declare, vacate_if_empty
from rating_worker.ledger.working import WorkingState
from rating_worker.rules.classify import check_set
from rating_worker.rules.seasons import all_time_pool

_RENAMED = "The name is changed."


def set_rating(state: WorkingState, event: RatingSet, log_id: str) -> Outcome:
    player_id, at = state.holder(event.player_id), state.entry_time(log_id)
    pool, account = pool_of_set(state, event, log_id), state.account(player_id)
    old, former_name = account.standings.get(pool), account.name
    computer = account.computer if event.kind is None else event.kind == "computer"
    is_new = old is None and pool not in account.vacant
    check_set(state.ruleset, event, pool, new_account_standing=is_new and not computer)
    if not (had_rating := account.has_rating(pool)):
        state.check_room_for([pool], "pool")
    elif event.if_absent:
        return Outcome("correction", left_alone=True)
    also = []
    if computer != account.computer:
        also.append(f"The kind is now {event.kind}.")
        account.computer = computer
        state.relist(player_id)
    if event.name:
        names.set_name(state, player_id, event.name)
    also += [_RENAMED] * (account.name != former_name)
    model = state.model_in(pool)
    new = model.set(old, event, computer, log_id)
    if learned := model.told(tuple(event.pool_internals or ())):
        state.totals.learned.setdefault(all_time_pool(pool), learned)
    if not event.vacant:
        declare(state, player_id, pool)
    if old and had_rating and new == replace(old, log_id=log_id):
        return Outcome("correction", also=also)
    steps = [Step(player_id, pool, None, old or model.start(), new, "player")]
    record = Record("set", log_id, at, {}, None, adjustments_of(steps), 0, event.reason)
    record.actor = event.actor
    state.write(record, steps, [player_id])
    vacate_if_empty(state, player_id, pool)
    # Creating a standing announces nothing.
    return Outcome("correction", record, steps if old else (), also=also)


def pool_of_set(state: WorkingState, event: RatingSet, log_id: str) -> str:
    return state.ruleset.pool_at(state.origin.mapped(event.pool, log_id), state.entry_time(log_id))


def hide(state: WorkingState, event: PlayerHidden, log_id: str) -> Outcome:
    player_id = state.holder(event.player_id)
    account = state.account(player_id)
    if account.hidden == event.hidden:
        return Outcome("correction")
    state.changes.former_names.setdefault(player_id, account.name)
    account.hidden = event.hidden
    names.forget_names(state, player_id)
    state.relist(player_id)
    return _recorded(state, player_id, "hidden" if event.hidden else "shown", log_id, event)


def ban(state: WorkingState, event: PlayerBanned, log_id: str) -> Outcome:
    player_id = state.holder(event.player_id)
    account = state.account(player_id)
    if account.banned == event.banned:
        return Outcome("correction")
    account.banned = event.banned
    state.totals.bans += 1 if event.banned else -1
    state.relist(player_id)
    kind: RecordKind = "banned" if event.banned else "unbanned"
    return _recorded(state, player_id, kind, log_id, event)


def rename(state: WorkingState, event: PlayerRenamed, log_id: str) -> Outcome:
    player_id = state.holder(event.player_id)
    account = state.account(player_id)
    former_name = account.name
    names.rename(state, player_id, event.name)
    # Record a rename if it has an actor, or if the account is new, since an account is only saved
    # once it has a record. Other renames are just a site passing a name on.
    if event.actor or not account.latest_record:
        _recorded(state, player_id, "named", log_id, event)
    return Outcome("correction", also=[_RENAMED] * (account.name != former_name))


def _recorded(
    state: WorkingState,
    player_id: str,
    kind: RecordKind,
    log_id: str,
    event: PlayerHidden | PlayerBanned | PlayerRenamed,
) -> Outcome:
    record = Record(
        kind, log_id, state.entry_time(log_id), {}, note=event.reason, actor=event.actor
    )
    state.write(record, (), [player_id])
    return Outcome("correction", record)
