"""Dry runs: the real fold on top of a realm's live state, saving nothing to Redis."""

import pickle
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from copy import deepcopy

from msgspec.structs import replace

from rating_worker.ledger.fold import fold
from rating_worker.ledger.journal import PAGE_RECORDS
from rating_worker.ledger.outcome import Outcome
from rating_worker.ledger.records import Record
from rating_worker.ledger.state import Account, Origin
from rating_worker.ledger.working import WorkingState
from rating_worker.rules.ruleset import Ruleset
from rating_worker.store.state.realm import Head, Realm
from rating_worker.store.state.scratch import Scratch
from rating_worker.store.state.stored import StoredState
from rating_worker.wire.entries import Entry, Parsed

# A dry run numbers its pages from here, so they never collide with those that a worker adds.
_FIRST_PAGE = 2**40
_MOST_ACCOUNTS_KEPT = 20_000


class _Overlay(Scratch):
    """The realm's state, with the fold's own changes on top of it."""

    def __init__(self, stored: StoredState | None) -> None:
        super().__init__()
        self._stored = stored
        self._database.execute("CREATE TABLE accounts (id TEXT PRIMARY KEY, account BLOB)")

    def save_accounts(self, accounts: dict[str, Account]) -> None:
        for id_, it in accounts.items():
            plain = replace(it, dropped_at={**it.dropped_at}, last_rated_in={**it.last_rated_in})
            self._database.execute(
                "REPLACE INTO accounts VALUES (?, ?)", (id_, pickle.dumps(plain))
            )

    def accounts(self, player_ids: Collection[str]) -> dict[str, Account]:
        own = {id_: pickle.loads(saved) for id_, saved in self._select("accounts", player_ids)}
        return (self._stored.accounts(player_ids) if self._stored else {}) | own

    @contextmanager
    def finding_games(self, game_ids: Collection[str]) -> Iterator[dict[str, int]]:
        found: dict[str, int] = {}
        if self._stored:
            with self._stored.finding_games(game_ids) as found:
                pass
        with super().finding_games(game_ids) as own:
            yield found | own

    def event_ids(self, event_ids: Collection[str]) -> set[str]:
        stored = self._stored.event_ids(event_ids) if self._stored else set()
        return stored | super().event_ids(event_ids)

    def offloaded_through(self, record: int) -> str | None:
        return self._stored.offloaded_through(record) if self._stored else None

    def page(self, number: int) -> list[Record]:
        if self._stored and number < _FIRST_PAGE:
            return self._stored.page(number)
        return super().page(number)


class Trial:
    """A dry run on a realm. Its reads raise `Overtaken` once a replay has switched the state."""

    def __init__(self, realm: Realm, head: Head, if_new: Ruleset | None = None) -> None:
        """`if_new` are the rules for a realm that has none yet."""
        self.stored = StoredState(realm, head)
        self._overlay = _Overlay(self.stored if head.origin else None)
        totals = replace(deepcopy(head.totals), records=_FIRST_PAGE * PAGE_RECORDS)
        origin = head.origin or Origin((if_new or head.ruleset).to_json())
        self.state = WorkingState(origin, totals, self._overlay)

    def fold(self, entries: Sequence[Entry], events: Sequence[Parsed]) -> list[Outcome]:
        if len(self.state.accounts) > _MOST_ACCOUNTS_KEPT:
            self._overlay.save_accounts(self.state.accounts)
            self.state.accounts.clear()
        changes = fold(self.state, entries, events)
        self._overlay.save_records(changes)
        return changes.outcomes
