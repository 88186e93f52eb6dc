"""What merging one account into another does, then and to the entries that follow."""

from msgspec.structs import replace

from rating_schemas import PlayerMerged
from rating_worker.errors import Rejected
from rating_worker.ledger.entries import id_time
from rating_worker.ledger.outcome import Outcome, Step, adjustments_of
from rating_worker.ledger.records import Record, Verdict
from rating_worker.ledger.working import WorkingState
from rating_worker.rules.match import Match
from rating_worker.rules.problems import quoted
from rating_worker.rules.standing import Standing


def merge(state: WorkingState, event: PlayerMerged, log_id: str) -> Outcome:
    old_id, new_id = event.player_id, state.holder(event.into)
    old, new = state.account(old_id), state.account(new_id)
    if old.merged_into and state.holder(old_id) == new_id:
        return Outcome("correction")
    if old.merged_into or old_id == new_id:
        field, merged = ("player_id", old_id) if old.merged_into else ("into", event.into)
        raise Rejected(
            f"{field}: {quoted(merged)} has been merged into {quoted(state.holder(merged))}; "
            "name two accounts that still stand apart"
        )
    if old.standings and new.standings and old.computer != new.computer:
        raise Rejected("into: only one of the two is a computer; merge two of one kind")

    number, steps, announced = state.journal.length + 1, list[Step](), list[Step]()
    for pool, theirs in old.standings.items():
        mine = new.standings.get(pool)
        joined = theirs
        if mine:
            kept, loser = (theirs, new) if theirs.games > mine.games else (mine, old)
            loser.dropped_at = {**loser.dropped_at, pool: number}
            joined = _summed(kept, mine, theirs)
        joined = state.model.judged(replace(joined, log_id=log_id))
        steps.append(Step(new_id, pool, None, mine or state.model.start(), joined, "player"))
        # As with `rating.set`, creating a standing announces nothing.
        announced += steps[-1:] if mine else ()
        state.changes.pools[pool].append(old_id)

    new.computer = new.computer if new.standings else old.computer
    new.last_rated_at = max(filter(None, (new.last_rated_at, old.last_rated_at)), default=None)
    new.absorbed += (old_id, *old.absorbed)
    state.rename(new_id, new.name or old.name)
    for player_id, account in ((old_id, old), (new_id, new)):
        state.changes.former_names.setdefault(player_id, account.name)
    old.standings, old.name, old.absorbed, old.merged_into = {}, None, (), new_id
    state.totals.merges += 1
    adjustments = adjustments_of(steps)
    record = Record("merge", log_id, id_time(log_id), {}, None, adjustments, 0, event.reason)
    state.write(record, steps, [new_id, old_id])
    return Outcome("correction", record, announced)


def _summed(kept: Standing, one: Standing, other: Standing) -> Standing:
    return replace(
        kept,
        games=one.games + other.games,
        wins=one.wins + other.wins,
        draws=one.draws + other.draws,
        losses=one.losses + other.losses,
        peak=max(one.peak, other.peak),
    )


def holders(state: WorkingState, accounts: tuple[str | None, ...]) -> tuple[str | None, ...]:
    return tuple(player_id and state.holder(player_id) for player_id in accounts)


def as_merged(state: WorkingState, match: Match) -> Match:
    """With each account that has been merged replaced by the one that now stands for it."""
    accounts = holders(state, match.accounts)
    if accounts == match.accounts:
        return match
    # A name that comes under the old id is the old account's.
    sent = zip(match.names, match.accounts, accounts, strict=False)
    names = tuple(name if was == now else None for name, was, now in sent)
    merged = replace(match, accounts=accounts, names=names)
    for player_id in filter(None, accounts):
        if accounts.count(player_id) > 1:
            merged.seating_error = (
                f"players: two of them have been merged into {quoted(player_id)}, and nobody can "
                "play themselves; send different players"
            )
    return merged


def was_dropped(
    state: WorkingState, first: Verdict, number: int, player_id: str, pool: str
) -> bool:
    """Whether a merge kept another rating than the one which this game's points went to.

    `first` is the game as it first came, in the record with this number.
    """
    then = [
        each for each in first.accounts if each and state.holder(each) == state.holder(player_id)
    ]
    holder = player_id if player_id in then else next(iter(then), None)
    while holder:
        account = state.account(holder)
        if account.dropped_at.get(pool, 0) > number:
            return True
        # A merged account's last record is its merge.
        holder, number = account.merged_into, account.latest_record
    return False
