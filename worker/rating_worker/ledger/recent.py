"""When an account last played, and how often it met each opponent on a day.

The journal holds both. An account remembers the answers, so that a game costs no walk through it.
"""

from collections.abc import Iterator
from datetime import datetime

from rating_worker.ledger.journal import Journal
from rating_worker.ledger.records import Verdict
from rating_worker.ledger.state import Account, Recent
from rating_worker.ledger.times import latest_time, time_of
from rating_worker.rules.seasons import season_of


def recent(account: Account) -> Recent:
    """Whatever adds a record without noting it here, such as a correction, makes it forget."""
    if account.recent is None or account.recent.through != account.latest_record:
        account.recent = Recent(account.latest_record, {}, {})
    return account.recent


def last_played(journal: Journal, chains: dict[str, Account], pool: str) -> datetime | None:
    """The time of the latest rated game that stands. The first account has absorbed the others."""
    played = recent(next(iter(chains.values()))).played
    if pool not in played:
        latest, seen = None, set[str]()
        for player_id, account in chains.items():
            for bound, time, verdict in _rated_games(journal, player_id, account, seen):
                if latest and bound <= latest:
                    break
                if (
                    time
                    and verdict
                    and pool in verdict.moves
                    and not chains.keys().isdisjoint(verdict.accounts)
                ):
                    latest = max(time, latest or time)
        played[pool] = latest
    return played[pool]


def times_met(journal: Journal, player_id: str, account: Account, opponent: str, day: int) -> int:
    """Ask of the account with the lower id. The day is an ordinal, in UTC."""
    met = recent(account).met
    if not met or day < min(met):
        met.clear()
        met[day] = {}
        for bound, time, verdict in _rated_games(journal, player_id, account, set()):
            if bound.toordinal() < day:
                break
            if time and verdict and time.toordinal() >= day:
                _count(met, player_id, verdict, time)
    for past in [each for each in met if each < day - 1]:
        del met[past]
        # The earliest day says from when on it is complete.
        met.setdefault(day - 1, {})
    return met.get(day, {}).get(opponent, 0)


def note_game(player_id: str, account: Account, verdict: Verdict, time: datetime) -> Recent:
    """Just before its record is written. Afterwards, set `through` to that record."""
    known = recent(account)
    for pool in verdict.moves:
        if pool in known.played or (pool not in account.standings and not season_of(pool)):
            known.played[pool] = max(time, known.played.get(pool) or time)
    if known.met and verdict.moves and time.toordinal() >= min(known.met):
        _count(known.met, player_id, verdict, time)
    return known


def pair_of(accounts: tuple[str | None, ...]) -> list[str]:
    """The lower id first. Empty unless the game is between just two accounts."""
    named = sorted(filter(None, accounts))
    return named if len(named) == len(accounts) == 2 else []


def _count(
    met: dict[int, dict[str, int]], player_id: str, verdict: Verdict, time: datetime
) -> None:
    if (pair := pair_of(verdict.accounts)) and pair[0] == player_id:
        counts = met.setdefault(time.toordinal(), {})
        counts[pair[1]] = counts.get(pair[1], 0) + 1


def _rated_games(
    journal: Journal, player_id: str, account: Account, seen: set[str]
) -> Iterator[tuple[datetime, datetime | None, Verdict | None]]:
    """Newest record first: a time that none from here on is after, then the game's time, or None
    if this is no rated game that stands. Before reading an older record, it gives the first alone.
    """
    number = account.latest_record
    while number:
        # Most walks end here, so a new game needs no database.
        if through := journal.offloaded_through(number):
            yield latest_time(through), None, None
        record = journal[number]
        if verdict := record.verdict:
            stands = verdict.moves and record.kind != "annulment" and verdict.game_id not in seen
            seen.add(verdict.game_id)
            if record.replaces:
                yield latest_time(record.log_id), None, None
            time = time_of(journal.versions(number)) if stands else None
            yield latest_time(record.log_id), time, verdict
        number = record.previous[player_id]
