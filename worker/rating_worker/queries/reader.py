"""A realm as look-ups see it: one generation, even if a replay switches meanwhile."""

from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from rating_worker.errors import NotFound
from rating_worker.ledger.journal import Journal
from rating_worker.ledger.state import Account, ruleset_at
from rating_worker.rules.ruleset import Ruleset
from rating_worker.store.boards import Boards
from rating_worker.store.commit import Overtaken
from rating_worker.store.realm import Realm
from rating_worker.store.stored import StoredState

Answer = TypeVar("Answer")


class Reader:
    def __init__(self, realm: Realm) -> None:
        self.realm = realm
        self.keys = realm.keys
        checkpoint, self.origin = realm.started()
        self.ruleset = checkpoint.ruleset
        self.totals = checkpoint.totals
        self.stored = StoredState(realm.server, realm.keys, "generation", checkpoint.generation)
        self.boards = Boards(self.stored, realm.keys)
        self.journal = Journal(self.totals.records, self.stored.page)

    @property
    def pools(self) -> list[str]:
        return list(dict.fromkeys([*self.ruleset.pools.named, *self.totals.pools]))

    def pool(self, name: str) -> str:
        pool = name.strip().lower()
        if pool not in self.pools and not self.ruleset.pools.can_have(pool):
            raise NotFound(f"There is no pool {name!r}. This realm has: {', '.join(self.pools)}.")
        return pool

    def account(self, player_id: str) -> Account:
        if account := self.stored.accounts([player_id]).get(player_id):
            return account
        raise NotFound(f"There is no player {player_id!r}. Ids are case-sensitive.")

    def ruleset_at(self, record: int) -> Ruleset:
        return ruleset_at(self.origin, self.totals, self.journal, record)


def look(realm: Realm, question: Callable[[Reader], Answer]) -> Answer:
    with suppress(Overtaken):
        return question(Reader(realm))
    return question(Reader(realm))
