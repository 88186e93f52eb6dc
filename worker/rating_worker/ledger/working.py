"""The working state of a fold: loads what a batch touches, and notes all that it changes."""

from collections.abc import Iterable, Sequence

from rating_schemas import GameEnded
from rating_schemas.fields import Cause
from rating_worker.errors import Rejected
from rating_worker.ledger.announcements import Step, announce
from rating_worker.ledger.entries import Parsed
from rating_worker.ledger.journal import Journal, Record
from rating_worker.ledger.state import Account, Changes, Source, Totals
from rating_worker.rules.rater import Rater
from rating_worker.rules.ruleset import MAX_POOLS, Ruleset
from rating_worker.rules.standing import Standing
from rating_worker.rules.typed_json import TypedJsonGame


class WorkingState:
    def __init__(self, ruleset: Ruleset, totals: Totals, source: Source, announcing: bool) -> None:
        self.adopt(ruleset)
        self.totals = totals
        self.announcing = announcing
        self.journal = Journal(totals.records, source.page)
        self.changes = Changes()
        # Kept from batch to batch.
        self.accounts: dict[str, Account] = {}
        # Each known game that the batch names -> the number of its latest record.
        self.games: dict[str, int] = {}
        self._blank: list[str] = []
        self._source = source
        self._open_for: Sequence[Parsed] | None = None
        self._event_ids: set[str] = set()

    def adopt(self, ruleset: Ruleset) -> None:
        self.ruleset, self.rater = ruleset, Rater(ruleset)

    def open_batch(self, events: Sequence[Parsed]) -> None:
        """Loads what the events touch. The batch before need not have reached the source yet."""
        if events is self._open_for:
            return
        game_ids: list[str] = []
        event_ids: list[str] = []
        player_ids: list[str | None] = []
        for event in events:
            if type(event) is TypedJsonGame or type(event) is GameEnded:
                game_ids.append(event.game_id)
                player_ids += event.white, event.black
            else:
                game_ids += filter(None, [getattr(event, "game_id", None)])
                event_ids += filter(None, [getattr(event, "event_id", None)])
                player_ids += (
                    getattr(event, name, None) for name in ("player_id", "white", "black")
                )
        self._open_for, before, self.changes = events, self.changes, Changes()
        with self._source.finding_games(game_ids) as games:
            unknown = self._take_kept(player_ids)
        self.games = games | before.games
        self._event_ids = self._source.event_ids(event_ids) | before.event_ids
        self._load_accounts(unknown)

    def close_batch(self) -> Changes:
        self.totals.records = self.journal.length
        self.totals.event_ids += len(self.changes.event_ids)
        self.changes.pages = self.journal.take_unsaved()
        # Guests and rejected entries bring endless ids, which must not pile up here.
        for player_id in self._blank:
            if not self.accounts[player_id].latest_record:
                del self.accounts[player_id], self.changes.accounts[player_id]
        self._open_for, self._blank = None, []
        return self.changes

    def _take_kept(self, player_ids: Iterable[str | None]) -> set[str]:
        """Adds to the batch the accounts that are in memory, and returns the ids of the others."""
        kept, in_batch, unknown = self.accounts, self.changes.accounts, set()
        for player_id in player_ids:
            if player_id is not None:
                try:
                    in_batch[player_id] = kept[player_id]
                except KeyError:
                    unknown.add(player_id)
        return unknown

    def _load_accounts(self, player_ids: set[str]) -> None:
        found = self._source.accounts(player_ids)
        for player_id in player_ids.difference(found):
            found[player_id] = Account()
            self._blank.append(player_id)
        self.accounts.update(found)
        self.changes.accounts.update(found)

    def account(self, player_id: str) -> Account:
        if player_id not in self.changes.accounts:
            self._load_accounts(self._take_kept([player_id]))
        return self.changes.accounts[player_id]

    def has_seen(self, event_id: str | None) -> bool:
        return event_id in self.changes.event_ids or event_id in self._event_ids

    def check_room_for(self, pools: list[str], field: str) -> None:
        known = self.totals.pools
        if len(known) + len(pools) > MAX_POOLS and len({*known, *pools}) > MAX_POOLS:
            raise Rejected(
                f"{field}: a realm has at most {MAX_POOLS} pools; "
                f"send a {field} that it already has, or use another realm"
            )

    def join_pool(self, player_id: str, pool: str) -> None:
        """Call before an account gets its first standing there."""
        self.changes.former_names.setdefault(player_id, self.account(player_id).name)
        if pool not in self.totals.pools:
            self.totals.pools.append(pool)

    def put_standing(self, player_id: str, pool: str, new: Standing) -> None:
        standings = self.account(player_id).standings
        if pool not in standings:
            self.join_pool(player_id, pool)
        standings[pool] = new
        self.changes.pools[pool].append(player_id)

    def rename(self, player_id: str | None, name: str | None) -> None:
        if player_id and name:
            account = self.account(player_id)
            if name != account.name and not account.hidden:
                self.changes.former_names.setdefault(player_id, account.name)
                account.name = name

    def write(self, record: Record, player_ids: Iterable[str | None]) -> int:
        """Adds the record to the journal and to the history of these accounts."""
        number, previous = self.journal.length + 1, record.previous
        changes = self.changes
        if record.verdict is not None:
            changes.games[record.verdict.game_id] = self.games[record.verdict.game_id] = number
        for player_id in player_ids:
            if player_id is not None and player_id not in previous:
                account = changes.accounts.get(player_id) or self.account(player_id)
                previous[player_id] = account.latest_record
                account.latest_record = number
        self.journal.append(record)
        return number

    def announce(self, cause: Cause, key: str, record: Record, steps: Iterable[Step]) -> None:
        if self.announcing:
            for step in steps:
                self.changes.announcements.append(announce(cause, key, record, step))
