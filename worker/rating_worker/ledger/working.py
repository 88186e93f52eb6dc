"""The working state of a fold: loads what a batch touches, and notes all that it changes."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime

from rating_schemas.fields import EPOCH
from rating_worker.errors import Rejected
from rating_worker.ledger.course import Waypoint, extend_courses
from rating_worker.ledger.journal import Journal
from rating_worker.ledger.outcome import Step
from rating_worker.ledger.records import Record
from rating_worker.ledger.state import Account, Changes, Origin, Rulesets, Source, Totals
from rating_worker.ledger.view import GameView
from rating_worker.rules.match import Match
from rating_worker.rules.models.base import Model
from rating_worker.rules.pools import MAX_POOLS
from rating_worker.rules.ruleset import Ruleset
from rating_worker.rules.seasons import MAX_SEASON_POOLS, season_of
from rating_worker.wire.entries import Parsed
from rating_worker.wire.ids import id_is_too_high, id_order, id_time

_MOST_USUAL_CLOCKS = 1024
_MOST_GAMES_NOTED = 10


class WorkingState:
    def __init__(self, origin: Origin, totals: Totals, source: Source) -> None:
        self.origin = origin
        self.totals = totals
        self.journal = Journal(totals.records, source.page, source.offloaded_through)
        self.changes = Changes()
        # Kept from batch to batch.
        self.accounts: dict[str, Account] = {}
        # Each known game that the batch names -> the number of its latest record.
        self.games: dict[str, int] = {}
        # The time of the batch's first entry. An earlier `ended_at` needs no credibility check.
        self.surely_past = EPOCH
        self.rulesets = Rulesets(origin, totals, self.journal)
        # Whether to limit the number of pools. Off while a recompute redoes accepted entries.
        self.limits_pools = True
        # The log ids in `origin.merges_as_decided` whose decision differed from this fold's own.
        self.merges_overruled: set[str] = set()
        # A cache: (game name, clock, increment, season) -> pools, once all those pools are in use.
        self._usual_pools: dict[tuple[str, float | None, float, str | None], list[str]] = {}
        # Whether the batch has anything but new games.
        self.batch_amends = False
        self._blank: list[str] = []
        self._waypoints: list[Waypoint] = []
        self._source = source
        self._open_for: Sequence[Parsed] | None = None
        self._event_ids: set[str] = set()
        self.adopt(self.rulesets.at(totals.records))

    def adopt(self, ruleset: Ruleset) -> None:
        self.ruleset = ruleset
        # Once on, `Account.recent` is kept up to date under all later rulesets too.
        self.totals.keeps_recent |= ruleset.tracks_inactivity or ruleset.limits_pairs
        self._usual_pools.clear()

    def model_in(self, pool: str) -> Model:
        return self.ruleset.for_pool(pool).model

    def entry_time(self, log_id: str) -> datetime:
        """When the entry arrived. If its id is no usable time, the log's latest known time."""
        totals = self.totals
        if totals.clock and totals.id_ahead == id_order(log_id)[0]:
            return totals.clock
        if id_is_too_high(log_id):
            return max(id_time(log_id), id_time(totals.last_timely_id), totals.clock or EPOCH)
        return id_time(log_id)

    def game(self, game_id: str) -> GameView | None:
        """The game with this id, if known. Works only for ids that the current batch names."""
        return self.journal.known_game(self.games.get(game_id))

    def open_batch(self, events: Sequence[Parsed]) -> None:
        """Loads what the events touch. The batch before need not have reached the source yet."""
        if events is self._open_for:
            return
        game_ids: list[str] = []
        event_ids: list[str] = []
        player_ids: list[str | None] = []
        self.batch_amends = False
        for event in events:
            if type(event) is Match:
                game_ids.append(event.game_id)
                player_ids += event.accounts
                if event.event_id:
                    event_ids.append(event.event_id)
                    self.batch_amends = True
            else:
                self.batch_amends = True
                game_ids += filter(None, [getattr(event, "game_id", None)])
                event_ids += filter(None, [getattr(event, "event_id", None)])
                player_ids.append(getattr(event, "player_id", None))
        unsaved_games, unsaved_event_ids = self.changes.games, self.changes.event_ids
        with self._source.finding_games(game_ids) as games:
            # Meanwhile, free the previous batch and load the accounts, which takes as long.
            self._open_for, self.changes = events, Changes()
            self._load_accounts(self._take_kept(player_ids))
        self.games = games | unsaved_games
        self._event_ids = self._source.event_ids(event_ids) | unsaved_event_ids

    def close_batch(self) -> Changes:
        extend_courses(self._waypoints)
        self.totals.records = self.journal.length
        self.totals.event_ids += len(self.changes.event_ids)
        self.changes.pages = self.journal.take_unsaved()
        # Drop accounts that got no record, or ids from guests and rejected entries would pile up.
        for player_id in self._blank:
            if not self.accounts[player_id].latest_record:
                del self.accounts[player_id], self.changes.accounts[player_id]
        self._open_for, self._blank, self._waypoints = None, [], []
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

    def holder(self, player_id: str) -> str:
        """The id of the account that this one was finally merged into, or else its own id."""
        while self.totals.merges and (into := self.account(player_id).merged_into):
            player_id = into
        return player_id

    def peek(self, player_ids: Sequence[str]) -> dict[str, Account]:
        """The accounts that exist among these ids. Does not add them to the batch or the cache."""
        kept = {each: self.accounts[each] for each in player_ids if each in self.accounts}
        others = [each for each in player_ids if each not in kept]
        return kept | self._source.accounts(others) if others else kept

    def has_seen(self, event_id: str | None) -> bool:
        return event_id in self.changes.event_ids or event_id in self._event_ids

    def pools_of(self, match: Match, time: datetime, rules: Ruleset) -> Sequence[str]:
        """The pools to rate a match in, all-time pools first. `rules` are those of its game."""
        season = seasons.at(time) if (seasons := rules.seasons) else None
        kind = match.game, match.clock_seconds, match.increment_seconds, season
        in_force = rules is self.ruleset or rules is self.ruleset.for_game(match.game)
        if in_force and (pools := self._usual_pools.get(kind)):
            return pools
        pools = all_time = rules.pools.of(
            match.game, match.clock_seconds or 0, match.increment_seconds
        )
        if season:
            pools = [*pools, *(f"{pool}@{season}" for pool in pools)]
        if not all(map(self.totals.players.get, pools)):
            self.check_room_for(pools, "game")
        elif in_force:
            if len(self._usual_pools) >= _MOST_USUAL_CLOCKS:
                self._usual_pools.clear()
            self._usual_pools[kind] = pools
        for pool in () if rules.pools.tell_games_apart else all_time:
            games = self.totals.games_in.setdefault(pool, [])
            if match.game not in games and len(games) < _MOST_GAMES_NOTED:
                games.append(match.game)
        return pools

    def check_room_for(self, pools: Sequence[str], field: str) -> None:
        in_use = set(self.totals.pools_in_use)
        if not self.limits_pools or in_use.issuperset(pools):
            return
        wanted = in_use.union(pools)
        of_seasons = sum(1 for pool in wanted if season_of(pool))
        if len(wanted) - of_seasons > MAX_POOLS:
            raise Rejected(
                f"{field}: a realm has at most {MAX_POOLS} pools; "
                f"send a {field} that it already has, or use another realm"
            )
        if of_seasons > MAX_SEASON_POOLS:
            raise Rejected(
                f"seasons: a realm has at most {MAX_SEASON_POOLS:,} season pools; "
                "replay under a ruleset with longer seasons, or a later first one"
            )

    def ids_of(self, player_id: str) -> tuple[str, ...]:
        """The account's own id, then the ids of the accounts that were merged into it."""
        return player_id, *self.account(player_id).absorbed

    def records_of(self, player_id: str, account: Account) -> Iterator[int]:
        """The numbers of the account's records, newest first, including its merged accounts'."""
        accounts = {player_id: account} | self.peek(account.absorbed)
        return self.journal.chain({id_: each.latest_record for id_, each in accounts.items()})

    def relist(self, player_id: str) -> None:
        """Marks the account's board rows to be written again."""
        account = self.account(player_id)
        for pool in account.standings:
            self.changes.pools[pool][player_id] = account

    def count_player(self, pool: str, more: int) -> None:
        totals = self.totals
        if pool in totals.players:
            totals.players[pool] += more
            if not totals.players[pool]:
                self._usual_pools.clear()
        elif pool not in totals.pools:
            totals.pools.append(pool)
            totals.players[pool] = more

    def write(
        self,
        record: Record,
        steps: Iterable[Step],
        members: Iterable[str | None],
        rated_at: datetime | None = None,
    ) -> int:
        """Moves the standings, and adds the record to the journal and to the members' history.

        `rated_at` is the end of a new, rated game. It starts the members' minimum interval.
        """
        number, previous, changes = self.journal.length + 1, record.previous, self.changes
        accounts, verdict = changes.accounts, record.verdict
        table = verdict.table if verdict else None
        for step in steps:
            if (player_id := step.account) is not None:
                account, pool = accounts[player_id], step.pool
                if pool not in account.standings or pool in account.vacant:
                    self._join_pool(player_id, account, pool)
                account.standings[pool] = new = step.new
                changes.pools[pool][player_id] = account
                self._waypoints.append((account.courses, pool, number, new.rating))
        for player_id in members:
            if player_id is not None and player_id not in previous:
                account = accounts.get(player_id) or self.account(player_id)
                previous[player_id] = account.latest_record
                account.latest_record = number
                if rated_at and table:
                    account.note_rated(table, rated_at)
                elif rated_at:
                    account.last_rated_at = rated_at
        if game_id := verdict.game_id if verdict else record.awaits:
            changes.games[game_id] = self.games[game_id] = number
        self.journal.append(record)
        return number

    def _join_pool(self, player_id: str, account: Account, pool: str) -> None:
        self.changes.former_names.setdefault(player_id, account.name)
        account.vacant = tuple(each for each in account.vacant if each != pool)
        self.count_player(pool, 1)
