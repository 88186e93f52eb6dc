"""What format 1 stored must open for ever, and its log must fold to the same ratings.

format-1/ holds one realm that went through every preset and every type of event: its archive, its
announcements, and each of its keys as the command that makes it. Never write those files again.
"""

import base64
import gzip
import json
from pathlib import Path

import pytest

from rating_worker.store.segments import Archive
from tests.support.events import Ledger, annulled, game

FOLDER = Path(__file__).with_name("format-1")
PLAYERS = ["ana", "ben", "cy", "d/é", "7", "bot"]


def loosely(text):
    """The last digits of Glicko-2 depend on the platform's maths library."""
    return json.loads(text, parse_float=lambda number: pytest.approx(float(number)))


def test_the_fold_announces_what_it_always_has():
    archive = Archive.open(FOLDER / "archive")
    ledger = Ledger(archive.manifest.origin.ruleset)
    ledger.fold([entry for batch in archive.batches() for entry in batch])
    with gzip.open(FOLDER / "changes.jsonl.gz") as lines:
        assert list(map(json.loads, ledger.bodies)) == list(map(loosely, lines))


def test_stored_state_reads_and_works_as_if_it_were_built_today(site):
    def everything():
        site.rate(annulled("g2"), game("g1"), game("new", ended_at=2e9))
        answers = [site.client.leaderboard(pool) for pool in ("fast", "overall", "blitz")]
        answers += map(
            site.client.game, sorted(set(site.redis.hkeys(site.key("games"))) - {"g2", "new"})
        )
        text = [answer.model_dump_json() for answer in answers]
        for player in PLAYERS:
            rows = site.client.history(player, limit=999).rows
            text.append(json.dumps([(row.class_, row.game_id, row.rating) for row in rows]))
        return text, site.status()["counts"]

    site.cli("restore", FOLDER / "archive")
    built_today = everything()

    site.redis.flushall()
    site.cli("restore", FOLDER / "archive")
    site.redis.delete(*set(site.redis.keys()) - {site.key("events")})
    with gzip.open(FOLDER / "state.json.gz") as file:
        for key, (command, arguments) in json.load(file).items():
            site.realm.server.call(command, key, *map(base64.b64decode, arguments))
    assert everything() == built_today
