"""What format 1 stored must open for ever, and its log must fold to the same ratings.

format-1/ holds one realm that went through every preset and every type of event: its archive, its
announcements, and each of its keys as the command that makes it. Never write those files again.
"""

import base64
import gzip
import json
from pathlib import Path

import pytest

from rating_worker.store.history.segments import Archive
from tests.support.events import Ledger

FOLDER = Path(__file__).parent.with_name("format-1")
PLAYERS = ["ana", "ben", "cy", "d/é", "7", "bot"]


def loosely(text):
    """The last digits of Glicko-2 depend on the platform's maths library."""
    return json.loads(text, parse_float=lambda number: pytest.approx(float(number)))


def test_the_fold_announces_what_it_always_has():
    archive = Archive.open(FOLDER / "archive")
    ledger = Ledger(archive.manifest.origin.ruleset)
    ledger.fold([entry for batch in archive.batches() for entry in batch])
    with gzip.open(FOLDER / "changes.jsonl.gz") as lines:
        released = list(map(loosely, lines))
    # The release rated corrections by other rules, and all that follows one in a pool rests on it.
    went_wrong, alike = set(), 0
    today = {change["event_id"]: change for change in map(json.loads, ledger.bodies)}
    for then in released:
        if then["cause"] == "correction" or ("deviation" in then and then["cause"] == "annulment"):
            went_wrong.add(then["pool"])
        if then["pool"] not in went_wrong:
            assert today[then["event_id"]] == then
            alike += 1
    assert alike > 20
    assert today.keys() <= {then["event_id"] for then in released}


def test_stored_state_reads_whole_and_a_replay_brings_it_up_to_date(site):
    def everything():
        answers = [site.client.leaderboard(pool) for pool in ("blitz", "fast", "overall")]
        answers += map(site.client.game, sorted(site.redis.hkeys(site.key("games"))))
        answers += (site.client.history(player, limit=999) for player in PLAYERS)
        return [answer.model_dump_json() for answer in answers]

    site.cli("restore", FOLDER / "archive")
    built_today = everything()
    site.redis.delete(*set(site.redis.keys()) - {site.key("events")})
    site.lose_database()
    with gzip.open(FOLDER / "state.json.gz") as file:
        for key, (command, arguments) in json.load(file).items():
            site.realm.server.call(command, key, *map(base64.b64decode, arguments))
    with gzip.open(FOLDER / "changes.jsonl.gz") as lines:
        last = {
            (it["pool"], it["player_id"]): it for it in map(json.loads, lines) if not it["guest"]
        }
    for (pool, player), change in last.items():
        rows = site.client.history(player, limit=999).rows
        assert next(row.rating for row in rows if row.pool == pool) == change["new_rating"]
    assert everything() != built_today
    as_stored = site.standings()
    site.rate()
    assert (site.redis.hget(site.key("realm"), "format"), site.standings()) == ("3", as_stored)
    site.cli("replay", "--archive", FOLDER / "archive", "--force")
    assert everything() == built_today
