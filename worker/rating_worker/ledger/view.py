"""A game's current state, from its records: the version that counts, its time and its stakes."""

from collections.abc import Collection
from datetime import datetime
from typing import NamedTuple

from msgspec.structs import replace

from rating_worker.ledger.records import Record, Stake, Verdict
from rating_worker.ledger.times import arrival, game_time, latest_time

# The reasons that `set_aside` gives to a version that would otherwise have been rated.
SET_ASIDE = ("annulled", "corrected")


class Stage(NamedTuple):
    """One of a game's records."""

    number: int
    record: Record
    verdict: Verdict
    # The game's time, as of this record.
    time: datetime


class GameView:
    """Built from a game's records in order. Adding a record does not reread the earlier ones."""

    def __init__(self, number: int, record: Record) -> None:
        assert record.verdict
        self.time = game_time(record.at, record.own_log_id)
        self.first = Stage(number, record, record.verdict, self.time)
        # The latest version, which stands unless the game is annulled.
        self.latest = self.first
        self.stages = [self.first]
        self.annulled = False
        self.annulments = self.refunds = 0
        # For each refund, the ids of the player it names. Refunds last until the game is annulled.
        self.refunds_of: list[tuple[str, ...]] = []
        # The first rated version for each pair of ruleset and game name. Empty if never rated.
        self.rated_versions = [self.first] if _was_rated(record.verdict) else []
        # Each pool's learned values from before it first rated this game.
        self.learned = record.verdict.learned or {}
        self._sent_end = record.at
        self._stakes: dict[tuple[str, str], Stake] = {}
        self._seated: list[Stake] = []
        self._points: dict[tuple[str, str, int], int] = {}
        self._stages_staked = 0

    def add(self, number: int, record: Record) -> None:
        assert record.verdict
        if record.kind == "correction" and self._brings_a_time(record):
            self.time = self._sent_end = record.at
        stage = Stage(number, record, record.verdict, self.time)
        self.stages.append(stage)
        if record.kind == "correction":
            self.latest, self.annulled = stage, False
            self.learned = (stage.verdict.learned or {}) | self.learned
            known = ((each.record.rules, each.verdict.game) for each in self.rated_versions)
            if _was_rated(stage.verdict) and (record.rules, stage.verdict.game) not in known:
                self.rated_versions.append(stage)
        elif record.kind == "refund":
            self.refunds += 1
            self.refunds_of.append(record.refund_of)
        else:
            self.annulments += 1
            self.annulled, self.refunds_of = True, []

    @property
    def verdict(self) -> Verdict:
        return self.latest.verdict

    @property
    def stands_as_rated(self) -> bool:
        return bool(self.latest.verdict.moves) and not self.annulled

    def is_refunded_of(self, own_ids: Collection[str]) -> bool:
        return any(each in own_ids for ids in self.refunds_of for each in ids)

    def seat_of(self, own_ids: Collection[str]) -> int | None:
        """The person's seat in the latest version. None if they have none, or it is annulled."""
        return None if self.annulled else self.verdict.seat_of(own_ids)

    def counts_for(self, seat: int, pool: str) -> bool:
        """Whether the game currently counts for this seat in this pool."""
        if not self.refunds_of:
            return not self.annulled and pool in self.verdict.moves
        return any(it.counts and (it.seat, it.pool) == (seat, pool) for it in self.seated_stakes)

    def time_after(self, correction: Record) -> datetime:
        return correction.at if self._brings_a_time(correction) else self.time

    def stake(self, account: str, pool: str) -> Stake | None:
        """The account's latest stake in this pool. None if no version has rated it there."""
        self._update_stakes()
        return self._stakes.get((account, pool))

    def points_for(self, stake: Stake) -> int:
        """The net points that the game should have moved the rating by, given this stake.

        If the same change applied before, returns the points that it moved then, after the floor.
        """
        self._update_stakes()
        delta = stake.move.delta
        return self._points.get((stake.account, stake.pool, delta), delta) if stake.counts else 0

    @property
    def seated_stakes(self) -> list[Stake]:
        """The stakes of the latest version's accounts, whether or not they count."""
        self._update_stakes()
        return self._seated

    def _brings_a_time(self, correction: Record) -> bool:
        """Whether the correction has a new and credible end time, which replaces the game's."""
        # In earlier formats, a correction sent without an end time has its arrival time in `at`.
        is_new = correction.at not in (self._sent_end, self.time, arrival(correction))
        return is_new and correction.at <= latest_time(correction.own_log_id)

    def _update_stakes(self) -> None:
        """Works out the stakes on demand, since most readers want only the latest version."""
        for _, record, verdict, _ in self.stages[self._stages_staked :]:
            stakes = record.stakes
            if stakes is None:
                undone = [replace(each, counts=False, points=0) for each in self._seated]
                if record.is_version:
                    undone = [*(replace(each, seat=None) for each in undone), *stakes_of(verdict)]
                stakes = tuple(undone)
            self._stakes.update(((each.account, each.pool), each) for each in stakes)
            self._seated = [each for each in stakes if each.seat is not None]
            for each in (each for each in stakes if each.counts):
                self._points[each.account, each.pool, each.move.delta] = each.points
        self._stages_staked = len(self.stages)


def _was_rated(verdict: Verdict) -> bool:
    return bool(verdict.moves) or verdict.reason in SET_ASIDE


def stakes_of(verdict: Verdict) -> list[Stake]:
    return [
        Stake(account, pool, seat, moves[seat], True, moves[seat].delta)
        for pool, moves in verdict.moves.items()
        for seat, account in enumerate(verdict.accounts)
        if account is not None
    ]
