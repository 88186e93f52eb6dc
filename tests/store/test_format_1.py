"""What format 1 stored must open for ever, and its log must fold to the same ratings.

format-1/ holds one realm that went through every preset and every type of event: its archive, its
announcements, and each of its keys as the command that makes it. Never write those files again.
"""

import base64
import gzip
import json
from pathlib import Path

import msgspec
import pytest

from rating_worker.ledger.records import Move
from rating_worker.store.formats.format_1 import MoveRow
from rating_worker.store.segments import Archive
from tests.support.events import NOON, Ledger, annulled, game

FOLDER = Path(__file__).with_name("format-1")
PLAYERS = ["ana", "ben", "cy", "d/é", "7", "bot"]


def loosely(text):
    """The last digits of Glicko-2 depend on the platform's maths library."""
    return json.loads(text, parse_float=lambda number: pytest.approx(float(number)))


def test_a_move_is_laid_out_as_format_1_stored_it():
    def layout(struct):
        fields = msgspec.structs.fields(struct)
        return [(field.name.removeprefix("old_"), field.type, field.default) for field in fields]

    assert layout(Move)[: len(layout(MoveRow))] == layout(MoveRow)


def test_the_fold_announces_what_it_always_has():
    archive = Archive.open(FOLDER / "archive")
    ledger = Ledger(archive.manifest.origin.ruleset)
    ledger.fold([entry for batch in archive.batches() for entry in batch])
    with gzip.open(FOLDER / "changes.jsonl.gz") as lines:
        released = list(map(loosely, lines))
    # The release got corrections wrong under Glicko-2, and all that follows them in a pool.
    went_wrong = set()
    for now, then in zip(map(json.loads, ledger.bodies), released, strict=True):
        if "deviation" in then and then["cause"] in ("annulment", "correction"):
            went_wrong.add(then["pool"])
        assert now["event_id"] == then["event_id"]
        assert now == then or then["pool"] in went_wrong
    assert went_wrong == {"blitz"}


def test_stored_state_reads_and_works_as_if_it_were_built_today(site):
    def everything(but_for_pool=None):
        pools = {"fast", "overall", "blitz"} - {but_for_pool}
        answers = [site.client.leaderboard(pool) for pool in sorted(pools)]
        for game_id in sorted(set(site.redis.hkeys(site.key("games"))) - {"g2", "new"}):
            found = site.client.game(game_id)
            answers += [found] * all(change.pool != but_for_pool for change in found.changes)
        text = [answer.model_dump_json() for answer in answers]
        for player in PLAYERS:
            rows = site.client.history(player, limit=999).rows
            text += [(r.class_, r.game_id, r.pool == but_for_pool or r.rating) for r in rows]
        return text, site.status()["counts"]

    more = annulled("g2"), game("g1"), game("new", ended_at=NOON + 100 * 86_400, clock_seconds=0)
    site.cli("restore", FOLDER / "archive")
    site.rate(*more)
    built_today, but_for_corrected_results = everything(), everything(but_for_pool="blitz")

    site.redis.flushall()
    site.cli("restore", FOLDER / "archive")
    site.redis.delete(*set(site.redis.keys()) - {site.key("events")})
    with gzip.open(FOLDER / "state.json.gz") as file:
        for key, (command, arguments) in json.load(file).items():
            site.realm.server.call(command, key, *map(base64.b64decode, arguments))
    site.rate(*more)
    assert site.redis.hget(site.key("realm"), "format") == "2"
    assert everything(but_for_pool="blitz") == but_for_corrected_results
    assert everything() != built_today
    site.cli("replay", "--archive", FOLDER / "archive")
    assert everything() == built_today
