"""Which account stands for a merged one, and whose rating each merge kept."""

from msgspec.structs import replace

from rating_worker.ledger.working import WorkingState
from rating_worker.rules.match import Match
from rating_worker.rules.problems import quoted


def holders(state: WorkingState, accounts: tuple[str | None, ...]) -> tuple[str | None, ...]:
    return tuple(player_id and state.holder(player_id) for player_id in accounts)


def as_merged(state: WorkingState, match: Match) -> Match:
    """The match, with each merged account replaced by the account that it was merged into."""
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
    # Keep a name only if its seat still has the account id that the name was sent with.
    sent = zip(match.names, match.accounts, accounts, strict=False)
    names = tuple(name if was == now else None for name, was, now in sent)
    return replace(match, accounts=accounts, names=names)


def was_dropped(state: WorkingState, player_id: str, pool: str, since: int) -> bool:
    """Whether a merge has discarded the rating that this account had at record number `since`."""
    holder: str | None = player_id
    while holder and state.totals.merges:
        account = state.account(holder)
        if account.dropped_at.get(pool, 0) > since:
            return True
        # A merged account's last record is its merge.
        holder, since = account.merged_into, max(since, account.latest_record)
    return False


def forerunner(state: WorkingState, player_id: str, pool: str, since: int) -> str:
    """Which of the person's accounts had, at record `since`, the rating that merges have kept."""
    for each in state.ids_of(player_id):
        account = state.account(each)
        was_apart = not account.merged_into or account.latest_record > since
        if was_apart and not was_dropped(state, each, pool, since):
            return each
    return player_id
