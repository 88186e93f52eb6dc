"""When an account last played, and how often it met each opponent on a day.

Both can be derived from the journal. Each account caches them, so that rating a game needs no scan.
Days are ordinals, in UTC.
"""

from collections.abc import Callable, Iterator
from datetime import date, datetime
from itertools import takewhile

from rating_schemas.fields import EPOCH
from rating_worker.ledger.records import Verdict
from rating_worker.ledger.state import Account, Recent
from rating_worker.ledger.times import latest_time
from rating_worker.ledger.view import GameView
from rating_worker.ledger.working import WorkingState
from rating_worker.rules.seasons import season_of

# Enough for today, yesterday, and the day of a clock that is wrong.
DAYS_STORED = 3
_EVERY_DAY = range(date.max.toordinal() + 1)


def last_played(
    state: WorkingState, player_id: str, account: Account, pool: str
) -> datetime | None:
    """The time of the player's latest rated game in the pool that has not been taken back."""
    played = _recent(account).played
    if pool not in played:
        latest: datetime | None = None

        def may_be_later(time: datetime) -> bool:
            return latest is None or time > latest

        for game in _rated_games(state, player_id, account, may_be_later):
            if pool in game.verdict.moves:
                latest = max(game.time, latest or game.time)
        played[pool] = latest
    return played[pool]


def times_met(
    state: WorkingState, player_id: str, opponent: str, day: int, table: str | None
) -> int:
    """How many rated one-on-one games the two played that day, without those taken back."""
    account = state.account(player_id)
    recent = _recent(account)
    if day not in recent.met and day in recent.unknown:
        _recount(state, player_id, recent, day)
    recent.met[day] = on_that_day = recent.met.pop(day, {})
    recent.met, recent.unknown = kept_days(recent, recent.most_days)
    return sum(on_that_day.get(meeting(each, table), 0) for each in state.ids_of(opponent))


def meeting(opponent: str | None, table: str | None) -> str:
    """The key in `Recent.met`. Each table is counted separately. Ids never contain line breaks."""
    assert opponent
    return f"{opponent}\n{table}" if table else opponent


def _recount(state: WorkingState, player_id: str, recent: Recent, day: int) -> None:
    """Rebuilds `recent.met` from the journal, back to `day`, or fully if no game is older."""
    own_ids, recent.met, recent.unknown = state.ids_of(player_id), {}, range(0)

    def reaches_the_day(time: datetime) -> bool:
        if time.toordinal() < day:
            recent.unknown = range(day)
        return time.toordinal() >= day

    for game in _rated_games(state, player_id, state.account(player_id), reaches_the_day):
        if is_duel(game.verdict.accounts):
            first, second = game.verdict.accounts
            met = meeting(second if first in own_ids else first, game.verdict.table)
            _count(recent, met, game.time.toordinal(), 1)
    recent.met = {each: met for each, met in recent.met.items() if each not in recent.unknown}
    # Keep more days from now on, so that out-of-order games do not each rescan the journal.
    recent.most_days = max(2 * len(recent.met), recent.most_days)


def kept_days(recent: Recent, most: int) -> tuple[dict[int, dict[str, int]], range]:
    """`met` and `unknown`, without the days that were asked about longest ago."""
    if len(recent.met) <= most:
        return recent.met, recent.unknown
    days = list(recent.met)
    forgotten = [*days[:-most], *recent.unknown[:1], *recent.unknown[-1:]]
    return {day: recent.met[day] for day in days[-most:]}, range(min(forgotten), max(forgotten) + 1)


def note_rated(state: WorkingState, verdict: Verdict, time: datetime) -> None:
    """Adds a rated version to its players' `Recent`. Call it before its record is written."""
    for seat, account in _seated(state, verdict):
        if state.totals.keeps_recent:
            _recent(account)
        if recent := account.recent:
            for pool in verdict.moves:
                is_first = pool not in account.standings and not season_of(pool)
                if pool in recent.played or (is_first and state.ruleset.tracks_inactivity):
                    recent.played[pool] = max(time, recent.played.get(pool) or time)
            _note_meeting(state, recent, verdict, seat, time, 1)


def note_unrated(state: WorkingState, verdict: Verdict, time: datetime) -> None:
    """Removes a version that was annulled or replaced from its players' `Recent`."""
    for seat, account in _seated(state, verdict):
        if recent := account.recent:
            for pool in verdict.moves:
                if recent.played.get(pool) == time:
                    del recent.played[pool]
            _note_meeting(state, recent, verdict, seat, time, -1)


def is_duel(accounts: tuple[str | None, ...]) -> bool:
    return len(accounts) == 2 and None not in accounts


def _recent(account: Account) -> Recent:
    if account.recent is None:
        unknown = _EVERY_DAY if account.latest_record else range(0)
        account.recent = Recent({}, {}, unknown, DAYS_STORED)
    return account.recent


def _seated(state: WorkingState, verdict: Verdict) -> Iterator[tuple[int, Account]]:
    for seat, player_id in enumerate(verdict.accounts):
        if player_id is not None:
            yield seat, state.account(state.holder(player_id))


def _note_meeting(
    state: WorkingState, recent: Recent, verdict: Verdict, seat: int, time: datetime, more: int
) -> None:
    if not is_duel(verdict.accounts):
        return
    day = time.toordinal()
    if not state.ruleset.limits_pairs:
        recent.met, recent.unknown = {}, _EVERY_DAY
    elif day in recent.met or day not in recent.unknown:
        _count(recent, meeting(verdict.accounts[1 - seat], verdict.table), day, more)
        recent.met, recent.unknown = kept_days(recent, recent.most_days)


def _count(recent: Recent, met: str, day: int, more: int) -> None:
    counts = recent.met.setdefault(day, {})
    counts[met] = counts.get(met, 0) + more


def _rated_games(
    state: WorkingState, player_id: str, account: Account, goes_on: Callable[[datetime], bool]
) -> Iterator[GameView]:
    """The player's rated games that still count, newest record first.

    Before each record, `goes_on` gets an upper bound on the times of all remaining games, and
    returns False to stop the scan.
    """
    journal, own_ids = state.journal, (player_id, *account.absorbed)
    postdated = state.totals.postdated_through

    def may_matter(number: int) -> bool:
        # Test the bound before loading an offloaded record, so that most scans need no database.
        through = journal.offloaded_through(number)
        return (not through or within_reach(through)) and within_reach(journal[number].log_id)

    def within_reach(log_id: str) -> bool:
        return goes_on(max(latest_time(log_id), postdated or EPOCH))

    for game in journal.games(takewhile(may_matter, state.records_of(player_id, account))):
        if game.stands_as_rated and game.seat_of(own_ids) is not None:
            yield game
