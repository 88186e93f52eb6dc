"""Which display name an account has."""

from itertools import zip_longest

from rating_worker.ledger.records import Verdict
from rating_worker.ledger.working import WorkingState
from rating_worker.rules.match import Match


def set_name(state: WorkingState, player_id: str, name: str | None) -> None:
    """Sets the name so that correcting an earlier game cannot undo it. Hidden accounts get none."""
    account = state.account(player_id)
    account.named_in = state.journal.length + 1
    if name != account.name and not (name and account.hidden):
        state.changes.former_names.setdefault(player_id, account.name)
        account.name, account.replaced_names = name, ()


def forget_names(state: WorkingState, player_id: str) -> None:
    """Clears the name of the account, and of every account that was merged into it."""
    set_name(state, player_id, None)
    for merged_id in state.account(player_id).absorbed:
        merged = state.account(merged_id)
        state.changes.former_names.setdefault(merged_id, merged.name_when_merged)
        merged.name_when_merged = None


def rename(state: WorkingState, player_id: str, name: str) -> None:
    """Sets the name. Later games that still carry the replaced name do not change it back."""
    account = state.account(player_id)
    # After several renames in a row, the game server may still send the first name, so keep it too.
    replaced = (*account.replaced_names[:1], account.name)
    if name != account.name and not account.hidden:
        set_name(state, player_id, name)
        account.replaced_names = tuple(each for each in replaced if each and each != name)
    account.named_in = state.journal.length + 1


def take_names(state: WorkingState, match: Match, verdict: Verdict, first_record: int) -> None:
    """Updates the players' names from a version of a game. Call it after writing the record.

    `first_record` is the number of the game's first record. An unrated game names only players who
    have no rating, so that a search can find them.
    """
    is_rated = bool(verdict.moves)
    for player_id in () if verdict.in_history else verdict.accounts:
        if player_id is not None and not state.account(player_id).latest_record:
            state.changes.without_account.add(player_id)
    for player_id, name in zip_longest(verdict.in_history, match.names):
        if player_id is None:
            continue
        account = state.account(player_id)
        if not is_rated:
            if account.standings:
                continue
            state.changes.former_names.setdefault(player_id, account.name)
        is_news = name and first_record >= account.named_in and name not in account.replaced_names
        if is_news and not account.hidden:
            if name != account.name:
                state.changes.former_names.setdefault(player_id, account.name)
            account.name, account.named_in, account.replaced_names = name, first_record, ()
