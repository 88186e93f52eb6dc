"""A realm as look-ups see it: one generation, even if a replay switches meanwhile."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from typing import TypeVar

from rating_worker.errors import NotFound, Overtaken
from rating_worker.ledger.journal import Journal
from rating_worker.ledger.records import Record
from rating_worker.ledger.state import Account, Rulesets
from rating_worker.ledger.view import GameView
from rating_worker.ledger.working import WorkingState
from rating_worker.rules.seasons import all_time_pool, season_of
from rating_worker.store.state.boards import Boards
from rating_worker.store.state.indexes import OtherGames
from rating_worker.store.state.log import BATCH
from rating_worker.store.state.realm import Realm
from rating_worker.store.state.stored import StoredState

Answer = TypeVar("Answer")


class Reader:
    def __init__(self, realm: Realm, for_staff: bool = True) -> None:
        self.realm = realm
        self.for_staff = for_staff
        head, self.origin = realm.started()
        self.ruleset = head.ruleset
        self.totals = head.totals
        self.stored = StoredState(realm, head)
        self.boards = Boards(self.stored, realm.keys)
        self.other_games = OtherGames(self.stored)
        self.journal = Journal(self.totals.records, self.stored.page_to_pick_from)
        self.rulesets = Rulesets(self.origin, self.totals, self.journal)
        self._accounts: dict[str, Account | None] = {}

    @property
    def pools(self) -> list[str]:
        """The names of the all-time pools, without their seasons."""
        stored = map(all_time_pool, self.totals.pools_in_use)
        return list(dict.fromkeys([*self.ruleset.named_pools, *stored]))

    def seasons(self, pool: str) -> list[str]:
        """The season pools of an all-time pool that have a standing, newest first."""
        in_use = self.totals.pools_in_use
        return sorted((name for name in in_use if name.startswith(f"{pool}@")), reverse=True)

    def pool(self, name: str) -> str:
        pool = self.ruleset.pool_at(name.strip().lower(), datetime.now(UTC))
        if pool in self.totals.pools or self.ruleset.can_have(pool):
            return pool
        if season_of(pool) and self.ruleset.for_pool(pool).seasons:
            raise NotFound(f"There is no pool {name!r}. Give {self.ruleset.pools_in_words(pool)}.")
        has = "has no seasons, only" if season_of(pool) else "has"
        raise NotFound(f"There is no pool {name!r}. This realm {has}: {', '.join(self.pools)}.")

    def reason_and_actor(self, record: Record) -> tuple[str | None, str | None]:
        """Returns the record's reason and actor to staff only. Every look-up must use this."""
        if not self.for_staff:
            return None, None
        return None if record.kind == "ruleset" else record.note, record.actor

    def state(self) -> WorkingState:
        """A throwaway `WorkingState`, for calling the ledger's functions. It is never saved."""
        return WorkingState(self.origin, self.totals, self.stored)

    def accounts(self, player_ids: Collection[str]) -> dict[str, Account]:
        """Returns the accounts that exist. Each is read once, so all parts of a page agree."""
        if unread := [id_ for id_ in player_ids if id_ not in self._accounts]:
            self._accounts |= dict.fromkeys(unread) | self.stored.accounts(unread)
        return {id_: account for id_ in player_ids if (account := self._accounts[id_])}

    def holders(self, player_ids: Collection[str]) -> dict[str, str]:
        """Maps each id to the id of the account that it was merged into, or else to itself."""
        accounts = self.accounts(player_ids) if self.totals.merges else {}
        merged = {id_: it.merged_into for id_, it in accounts.items() if it.merged_into}
        onward = self.holders(list(merged.values())) if merged else {}
        return {id_: onward[merged[id_]] if id_ in merged else id_ for id_ in player_ids}

    def ids_of(self, player_id: str) -> list[str]:
        """Returns this id, then the ids of the accounts that were merged into it."""
        account = self.accounts([player_id]).get(player_id) if self.totals.merges else None
        return [player_id, *(account.absorbed if account else ())]

    def account(self, player_id: str) -> Account:
        if account := self.accounts([player_id]).get(player_id):
            return account
        raise no_such_player(player_id)

    def person(self, player_id: str) -> list[str]:
        """Returns all ids that merges have joined with this one, the surviving account's first."""
        return self.ids_of(self.holders([player_id])[player_id])

    def games(self, game_ids: Collection[str]) -> dict[str, GameView]:
        """Returns the known games by id, ignoring records written since this reader was made."""
        with self.stored.finding_games(game_ids) as numbers:
            pass
        views = {game_id: self._game_as_begun(number) for game_id, number in numbers.items()}
        return {game_id: view for game_id, view in views.items() if view}

    def games_in_batches(self, game_ids: Sequence[str]) -> Iterator[GameView]:
        """As `games`, for more of them than one request should ask for."""
        for start in range(0, len(game_ids), BATCH):
            yield from self.games(game_ids[start : start + BATCH]).values()

    def _game_as_begun(self, number: int) -> GameView | None:
        while number > self.journal.length:
            number = Journal(number, self.stored.page)[number].replaces
        return self.journal.known_game(number)


def no_such_player(player_id: str) -> NotFound:
    return NotFound(f"There is no player {player_id!r}. Ids are case-sensitive.")


def look(realm: Realm, question: Callable[[Reader], Answer], for_staff: bool = True) -> Answer:
    return again_if_overtaken(lambda: question(Reader(realm, for_staff)))


def again_if_overtaken(reading: Callable[[], Answer]) -> Answer:
    """A replay may switch the realm while it is being read, so begin again once."""
    with suppress(Overtaken):
        return reading()
    return reading()
