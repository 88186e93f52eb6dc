"""Whatever is sent and whatever ops do, in any order, users see what the plain reference says."""

import gzip
import json
import tempfile
from datetime import datetime
from pathlib import Path
from types import SimpleNamespace

import pytest
import zstandard
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    rule,
    run_state_machine_as_test,
)

from rating_worker.errors import RatingError
from rating_worker.operations.archive import archive_log
from rating_worker.operations.erase.command import Request as EraseRequest
from rating_worker.operations.erase.command import erase
from rating_worker.operations.replay import Request, replay
from rating_worker.operations.restore import restore
from rating_worker.operations.verify import verify
from rating_worker.rules.aliases import is_alias
from rating_worker.store.history.full_log import FullLog
from rating_worker.store.history.segments import Archive
from rating_worker.store.state.log import LAST_POSSIBLE_ID
from rating_worker.worker.consume import Worker
from rating_worker.worker.settings import Settings
from tests.support.events import NOON, comparable, game, moves_in
from tests.support.reference import Reference
from tests.support.stories import DAY, RULESETS, Story

RECOMPUTE = None
OPPONENTS = st.sampled_from(["ana", "ben", "eve"])


class Operations(RuleBasedStateMachine):
    def __init__(self, site):
        super().__init__()
        site.start_afresh()
        self.site, self.realm = site, site.realm
        self.folder = tempfile.TemporaryDirectory()
        self.archive = None
        # Each is a log id and an event. `applied` also has the place of the last recompute.
        self.applied, self.waiting = [], []
        self.due, self.heard, self.overridden = [], {}, set()
        self.snapshot, self.backfills, self.ranks_heard = {}, set(), set()
        # One of the story's players, under an id that is easy to look for, and who has been erased.
        self.leaver, self.erased = "leaver-0", []

    def teardown(self):
        self.folder.cleanup()

    @initialize(rules=st.sampled_from(RULESETS), seed=st.integers(0, 10**6))
    def start(self, rules, seed):
        self.rules = rules
        self.reference, self.story = Reference(rules), Story(seed, rules)
        self.reference.backfills = self.backfills
        self.realm.start(rules)
        self.send(20, work=True)

    @rule(how_many=st.integers(3, 20), work=st.sampled_from([True, True, False]))
    def send(self, how_many, work):
        told = json.dumps(self.story.events(how_many)).replace('"cy"', f'"{self.leaver}"')
        self.append(json.loads(told))
        if work:
            self.work()

    @rule(data=st.data())
    def repeat(self, data):
        self.append([data.draw(st.sampled_from([*filter(None, self.applied)]))[1]])

    def append(self, events):
        self.waiting += zip(self.site.send(*events), events, strict=True)

    @rule()
    def work(self):
        after = [*filter(None, self.applied), *self.waiting][-1][0]
        Worker(self.realm, Settings(drain=True)).run()
        ticks = [it for some in FullLog(self.realm).between(after, LAST_POSSIBLE_ID) for it in some]
        for entry in [*self.waiting, *((id_, json.loads(fields[1])) for id_, fields in ticks)]:
            self.due += self.reference.apply(*entry)
            self.applied.append(entry)
        self.waiting = []

    @rule(recompute=st.booleans())
    def replay(self, recompute):
        before = self.site.standings()
        result = replay(self.realm, Request(archive_dir=self.archive, recompute=recompute))
        if recompute:
            self.reference.recompute()
            self.applied = [*filter(None, self.applied), RECOMPUTE]
        else:
            assert self.site.standings() == before
        self.note_rebuild(before, result)

    @rule(days=st.sampled_from([-45, -10, 10]), players=st.lists(OPPONENTS, min_size=1, max_size=3))
    def backfill(self, days, players):
        """Each game has a newcomer and an hour of its own, so that no limit bars it."""
        self.work()
        file, before = Path(self.folder.name) / "old.jsonl", self.site.standings()
        old = [
            game(f"old-{n}", f"old-{n}", player, ended_at=NOON + days * DAY + 3600 * n)
            for n, player in enumerate(players, len(self.backfills))
        ]
        file.write_text("\n".join(map(json.dumps, old)))
        after = [*filter(None, self.applied)][-1][0]
        result = self.site.cli("import", file, "--backfill", "--json").json
        for entries in FullLog(self.realm).between(after, LAST_POSSIBLE_ID):
            for log_id, fields in entries:
                self.backfills |= {log_id} if b"import_backfill" in fields else set()
                self.applied.append((log_id, json.loads(fields[1])))
                self.reference.apply(*self.applied[-1])
        self.reference.recompute()
        self.applied = [*filter(None, self.applied), RECOMPUTE]
        self.note_rebuild(before, SimpleNamespace(switched=True, **result))

    @rule(rules=st.sampled_from(RULESETS))
    def replay_under_other_rules(self, rules):
        before, request = (
            self.site.standings(),
            Request(rules, archive_dir=self.archive, force=True),
        )
        if any(event.get("type") == "ruleset.adopted" for _, event in self.waiting):
            with pytest.raises(RatingError, match="adopts a ruleset"):
                replay(self.realm, request)
            return
        result = replay(self.realm, request)
        self.rules, self.overridden = rules, {entry[0] for entry in self.applied if entry}
        self.renew_reference()
        self.note_rebuild(before, result)

    def renew_reference(self):
        self.reference = reference = Reference(self.rules)
        reference.backfills = self.backfills
        for entry in self.applied:
            reference.follows_adoptions = not entry or entry[0] not in self.overridden
            reference.apply(*entry) if entry else reference.recompute()
        reference.follows_adoptions = True

    def note_rebuild(self, before, result):
        def numbers(standings):
            """A division follows from the rules, so a new one alone is no change of standing."""
            return {key: each | {"division": None} for key, each in standings.items()}

        before, after = numbers(before), numbers(self.site.standings())
        moved = {key[1] for key in before | after if before.get(key) != after.get(key)}
        assert (result.switched, result.players_changed) == (True, len(moved))
        assert not moved or self.site.changes()[-1]["type"] == "ratings.rebuilt"

    @rule(trim=st.booleans())
    def copy_to_disk(self, trim):
        self.archive = Path(self.folder.name)
        archive_log(self.realm, self.archive, trim)

    @rule(trim=st.booleans())
    def lose_redis_and_restore(self, trim):
        self.copy_to_disk(trim=False)
        self.site.start_afresh()
        self.snapshot = {}
        restore(self.realm, Archive.open(self.archive), trim)
        resent, self.waiting = [event for _, event in self.waiting], []
        self.append(resent)

    @rule(remember=st.booleans())
    def roll_redis_back(self, remember):
        """To nothing at all, unless a snapshot was taken."""
        self.work()
        self.each_announcement_is_made_once()
        ranks = self.ranks_heard.copy()
        self.site.roll_back(self.snapshot)
        self.work()
        self.each_announcement_is_made_once()
        assert self.ranks_heard == ranks
        self.snapshot = self.site.snapshot() if remember else {}

    @rule()
    def lose_the_boards(self):
        self.work()
        self.each_announcement_is_made_once()
        boards, ranks = self.site.boards(), self.ranks_heard.copy()
        self.site.redis.delete(self.site.key("names"), *self.site.redis.keys("*:board:*"))
        self.work()
        self.each_announcement_is_made_once()
        assert (self.site.boards(), self.ranks_heard) == (boards, ranks)

    @rule()
    def take_a_snapshot(self):
        self.snapshot = self.site.snapshot()

    @rule()
    def drop_old_history(self):
        self.work()
        Worker(self.realm, Settings(drain=True, keep_days=0)).run()

    @rule()
    def erase(self):
        def log():
            return dict(it for some in FullLog(self.realm).through(LAST_POSSIBLE_ID) for it in some)

        self.work()
        self.each_announcement_is_made_once()
        before, standings = log(), self.site.standings()
        gone = erase(self.realm, EraseRequest([self.leaver], self.archive)).erased
        self.erased.append(self.leaver)
        self.leaver, after = f"leaver-{len(self.erased)}", log()
        for log_id, fields in before.items():
            names_them = any(json.dumps(it).encode() in fields[1] for it in gone)
            assert after[log_id] == fields or names_them
        kept = {
            key: it for key, it in standings.items() if key[1] not in gone and not is_alias(key[1])
        }
        assert {k: it for k, it in self.site.standings().items() if not is_alias(k[1])} == kept
        self.applied = [it and (it[0], json.loads(after[it[0]][1])) for it in self.applied]
        self.renew_reference()

    def export(self, what):
        return [json.loads(row) for row in self.site.cli("export", what).out.splitlines()]

    @invariant()
    def standings_and_boards_follow_the_rules(self):
        site, reference = self.site, self.reference
        assert comparable(site.standings()) == comparable(reference.standings)
        assert site.boards() == reference.boards
        assert set(site.status()["pools"]) == reference.pools
        named = {row["player_id"]: row["name"] for row in self.export("standings")}
        assert named == {player_id: reference.names.get(player_id) for player_id in named}
        assert verify(self.realm).differences == []

    @invariant()
    def each_announcement_is_made_once(self):
        changes = [each for each in self.site.changes() if each["type"] == "rating.changed"]
        assert len({each["event_id"] for each in changes}) == len(changes)
        for change in changes:
            assert self.heard.setdefault(change["event_id"], change) == change
        ranks = (each for each in self.site.changes() if each["type"] == "rank.changed")
        self.ranks_heard |= {each["event_id"] for each in ranks}
        assert moves_in(self.heard.values()) == sorted(self.due, key=str)

    @invariant()
    def no_store_names_those_who_were_erased(self):
        stores = {**self.site.dump(), **self.site.database_bytes()} if self.erased else {}
        stores.pop(self.site.key("changes").encode(), None)
        pages = stores.get(self.site.key("journal").encode(), {})
        stores["pages"] = [zstandard.decompress(page) for page in pages.values() if page]
        files = self.archive.glob("*.gz") if self.archive and self.erased else ()
        stores |= {file: gzip.decompress(file.read_bytes()) for file in files}
        for player_id in self.erased:
            assert [name for name, held in stores.items() if player_id in repr(held)] == []

    @invariant()
    def exports_show_what_stands(self):
        reference = self.reference
        assert moves_in(self.export("changes")) == sorted(reference.moves, key=str)
        rows = self.export("games")
        for label in {row["tournament"] for row in rows} - {None}:
            own = [
                it for it in reference.games.values() if it.versions[-1].event.tournament == label
            ]
            assert self.site.client.tournament(label).games == sum(it.stands for it in own)
        assert sorted(row["game_id"] for row in rows) == sorted(reference.games)
        for row in rows:
            game = reference.games[row["game_id"]]
            version = game.versions[-1]
            assert (row["annulled"], row["half_moves"]) == (game.annulled, version.event.half_moves)
            assert row["clock_seconds"] == version.event.clock_seconds
            assert datetime.fromisoformat(row["ended_at"]) == version.time
            assert game.annulled or row["class"] == version.game_class

    @invariant()
    def history_has_every_move_and_nobody_against_themselves(self):
        reference = self.reference
        for player_id in {player_id for _, player_id in reference.standings}:
            rows, own = (
                self.site.client.history(player_id, limit=999).rows,
                reference.ids(player_id),
            )
            shown = [
                (it.game_id, it.pool, it.rating - it.delta, it.rating) for it in rows if it.pool
            ]
            moves = [(move[1], *move[3:]) for move in reference.moves if move[2] in own]
            assert sorted(shown, key=str) == sorted(moves, key=str)
            assert not [row for row in rows if row.opponent_id in own]


def test_any_order(on_sqlite):
    # Shrinking a failure would take minutes against a real server.
    budget = settings(max_examples=30, stateful_step_count=12, phases=[Phase.generate])
    run_state_machine_as_test(lambda: Operations(on_sqlite), settings=budget)
