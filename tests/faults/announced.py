"""Proves that each answer and each change of rank was published once."""

import json
from collections import Counter

from rating_worker.store.history.handing_over import whole_history
from rating_worker.store.state.log import LAST_POSSIBLE_ID

TOP = 10
_MOST_ANSWERS_KEPT = 100_000


def prove_each_once(site, archive, none_lost):
    answers = [json.loads(body) for body in site.bodies(site.key("answers"))]
    assert max(Counter(answer["log_id"] for answer in answers).values()) == 1
    if none_lost:
        published = site.changes()
        _prove_answers(site, archive, answers, published)
        _prove_ranks(site, published)


def _prove_answers(site, archive, answers, published):
    asking = [
        log_id
        for entries in whole_history(site.realm, archive).through(LAST_POSSIBLE_ID)
        for log_id, fields in entries
        if b"answer" in b"".join(fields)
    ]
    assert [answer["log_id"] for answer in answers] == asking[-_MOST_ANSWERS_KEPT:]

    announced = {}
    for change in published:
        if change["type"] == "rating.changed" and change["cause"] == "game":
            announced.setdefault(change["game_id"], []).append(change)
    for answer in answers:
        changes = announced.get(answer["game_id"], [])
        assert _moves(answer["changes"]) == _moves(changes)
        if changes:
            assert (answer["outcome"] == "applied") == (answer["log_id"] == changes[0]["log_id"])


def _moves(changes):
    return [
        (each["player_id"], each["pool"], each["new_rating"], each["delta"]) for each in changes
    ]


def _prove_ranks(site, published):
    """One that was lost or doubled would break its player's chain, or leave it off the board."""
    changes = [change for change in published if change["type"] == "rank.changed"]
    assert len({change["event_id"] for change in changes}) == len(changes) > TOP
    ranks = {}
    for change in changes:
        listed = change["pool"], change["player_id"]
        assert change["old_rank"] == ranks.get(listed) != change["new_rank"]
        ranks[listed] = change["new_rank"]
    top = {}
    for pool in site.realm.head().totals.pools:
        rows = site.client.leaderboard(pool, limit=2 * TOP + 1).rows
        # A tie that reaches past twice the top is not announced.
        last = min(TOP, rows[-1].rank - 1) if len(rows) > 2 * TOP else TOP
        top |= {(pool, row.player_id): row.rank for row in rows if row.rank <= last}
    assert {listed: rank for listed, rank in ranks.items() if rank} == top
