"""Whatever ops do, in whatever order, live state is a plain fold and nothing is announced twice."""

import tempfile
from pathlib import Path

import pytest
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    rule,
    run_state_machine_as_test,
)

from rating_schemas import RulesetAdopted
from rating_worker.errors import RatingError
from rating_worker.ledger.entries import parse
from rating_worker.maintenance.archive import archive_log
from rating_worker.maintenance.replay import Request, replay
from rating_worker.maintenance.restore import restore
from rating_worker.maintenance.verify import verify
from rating_worker.rules.loading import load_ruleset
from rating_worker.store.segments import Archive
from rating_worker.worker.consume import Settings, Worker
from tests.support import strategies
from tests.support.events import Ledger, as_fields


class Operations(RuleBasedStateMachine):
    def __init__(self, site):
        super().__init__()
        site.redis.flushall()
        self.site, self.realm = site, site.realm
        self.folder = tempfile.TemporaryDirectory()
        self.archive = None
        self.applied, self.waiting = [], []
        self.due, self.heard_before_restores = [], []

    def teardown(self):
        self.folder.cleanup()

    @initialize(preset=strategies.presets, first=strategies.games())
    def start(self, preset, first):
        self.plain = Ledger(preset)
        self.realm.start(load_ruleset(preset))
        self.send([first], work=True)

    @rule(events=st.lists(strategies.events, min_size=3, max_size=12), work=st.booleans())
    def send(self, events, work):
        self.append([as_fields(event) for event in events])
        if work:
            self.work()

    @rule(data=st.data())
    def repeat(self, data):
        self.append([data.draw(st.sampled_from(self.applied))[1]])

    def append(self, entries):
        self.waiting += zip(self.site.send(*entries), entries, strict=True)

    @rule()
    def work(self):
        Worker(self.realm, Settings(drain=True)).run()
        if self.waiting:
            # With the ticks of the clock that the worker has added.
            self.waiting += self.realm.log.read(self.waiting[-1][0], 9).unread
        self.plain.fold(self.waiting)
        self.due += self.plain.bodies
        self.applied, self.waiting = self.applied + self.waiting, []

    @rule(preset=st.none() | strategies.presets)
    def replay(self, preset):
        before = self.numbers()
        request = Request(preset and load_ruleset(preset), archive_dir=self.archive, force=True)
        if preset and any(isinstance(parse(fields), RulesetAdopted) for _, fields in self.waiting):
            with pytest.raises(RatingError, match="adopts a ruleset"):
                replay(self.realm, request)
            return
        result = replay(self.realm, request)
        if preset:
            self.plain = Ledger(preset, overridden_through=self.applied[-1][0])
            self.plain.fold(self.applied)
        after = self.numbers()
        moved = {key[1] for key in before | after if before.get(key) != after.get(key)}
        assert (result.switched, result.players_changed) == (True, len(moved))
        self.due += ["rebuilt"] * bool(moved)

    def numbers(self):
        """A division follows from the rules, so a new one alone is no change of standing."""
        return {key: each | {"division": None} for key, each in self.plain.standings.items()}

    @rule(trim=st.booleans())
    def copy_to_disk(self, trim):
        self.archive = Path(self.folder.name)
        archive_log(self.realm, self.archive, trim)

    @rule(trim=st.booleans())
    def lose_redis_and_restore(self, trim):
        self.copy_to_disk(trim=False)
        self.heard_before_restores += self.site.bodies()
        self.site.redis.flushall()
        restore(self.realm, Archive.open(self.archive), trim)
        resent, self.waiting = [fields for _, fields in self.waiting], []
        self.append(resent)

    @invariant()
    def state_is_a_plain_fold(self):
        assert self.site.standings() == self.plain.standings
        assert self.site.boards() == self.plain.boards
        assert self.realm.checkpoint().totals == self.plain.state.totals
        assert verify(self.realm, self.archive).differences == []

    @invariant()
    def each_announcement_is_made_once(self):
        heard = [*self.heard_before_restores, *self.site.bodies()]
        assert ["rebuilt" if "ratings.rebuilt" in body else body for body in heard] == self.due

    @invariant()
    def history_adds_up(self):
        for (pool, player_id), standing in self.plain.standings.items():
            rows = [
                r for r in self.site.client.history(player_id, limit=999).rows if r.pool == pool
            ]
            assert rows[0].rating == standing["rating"]
            # A merged history also has the changes of the rating that was not kept.
            if not self.plain.state.accounts[player_id].absorbed:
                start = rows[-1].rating - rows[-1].delta
                assert start + sum(row.delta for row in rows) == standing["rating"]


def test_any_order(site):
    # Shrinking a failure would take minutes against a real server.
    budget = settings(max_examples=25, stateful_step_count=20, phases=[Phase.generate])
    run_state_machine_as_test(lambda: Operations(site), settings=budget)
