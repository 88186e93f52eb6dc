"""Which account stands for a merged one, and whose rating each merge kept."""

from msgspec.structs import replace

from rating_worker.ledger.working import WorkingState
from rating_worker.rules.match import Match
from rating_worker.rules.problems import quoted


def holders(state: WorkingState, accounts: tuple[str | None, ...]) -> tuple[str | None, ...]:
    return tuple(player_id and state.holder(player_id) for player_id in accounts)


def as_merged(state: WorkingState, match: Match) -> Match:
    """With each account that has been merged replaced by the one that now stands for it."""
    merged = reseated(match, accounts := holders(state, match.accounts))
    for player_id in filter(None, accounts if merged is not match else ()):
        if accounts.count(player_id) > 1:
            merged.seating_error = (
                f"players: two of them have been merged into {quoted(player_id)}, and nobody can "
                "play themselves; send different players"
            )
    return merged


def reseated(match: Match, accounts: tuple[str | None, ...]) -> Match:
    if accounts == match.accounts:
        return match
    # A name belongs to the account under whose id it came.
    sent = zip(match.names, match.accounts, accounts, strict=False)
    names = tuple(name if was == now else None for name, was, now in sent)
    return replace(match, accounts=accounts, names=names)


def was_dropped(state: WorkingState, player_id: str, pool: str, since: int) -> bool:
    """Whether a merge has kept another rating over the one that this account had at that record."""
    holder: str | None = player_id
    while holder and state.totals.merges:
        account = state.account(holder)
        if account.dropped_at.get(pool, 0) > since:
            return True
        # A merged account's last record is its merge.
        holder, since = account.merged_into, max(since, account.latest_record)
    return False


def forerunner(state: WorkingState, player_id: str, pool: str, since: int) -> str:
    """Of the person's accounts at that record, the one whose rating they have today."""
    for each in state.ids_of(player_id):
        account = state.account(each)
        was_apart = not account.merged_into or account.latest_record > since
        if was_apart and not was_dropped(state, each, pool, since):
            return each
    return player_id
