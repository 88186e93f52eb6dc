"""Under a backlog, three batches are in hand at once: committing, folding and parsing."""

import pytest

from rating_worker.errors import Overtaken
from rating_worker.store.state.log import BATCH
from tests.support.events import games


@pytest.fixture
def log_ids(site):
    return site.send(*games(12 * BATCH))


@pytest.fixture
def loop(site, log_ids):
    """It has committed the first batch, folded the second, and saved the first four."""
    loop = site.commit_loop()
    loop.step(0)
    loop.step(0)
    assert site.realm.head().position == log_ids[BATCH - 1]
    return loop


def finish(loop):
    assert not all(loop.step(0) for _ in range(10))


@pytest.mark.parametrize("size", [2 * BATCH - 1, 2 * BATCH, 2 * BATCH + 1, 3 * BATCH])
def test_a_backlog_sent_twice_counts_once_wherever_the_batches_end(site, size):
    site.rate(*games(size), *reversed(games(size)))
    counts = site.assert_exact().counts
    assert (counts["rated"], counts["duplicate"]) == (size, size)


def test_a_batch_that_was_saved_counts_though_redis_then_loses_it(site, log_ids, loop):
    site.redis.xtrim(site.key("events"), minid=log_ids[4 * BATCH], approximate=False)
    with pytest.raises(Overtaken):
        finish(loop)
    site.rate()
    assert site.assert_exact().counts == {"rated": 12 * BATCH}
    assert site.status()["lost"] == 0


def test_entries_trimmed_unread_are_counted_exactly(site, log_ids, loop):
    site.redis.xtrim(site.key("events"), minid=log_ids[9 * BATCH + 7], approximate=False)
    site.rate()
    live = site.realm.head()
    assert (live.lost, live.totals.entries) == (BATCH + 7, 11 * BATCH - 7)


def test_games_sent_after_the_read_ahead_are_not_left_behind(site, loop):
    loop.step(0)
    loop.step(0)
    site.send(*games(3, seed=2))
    finish(loop)
    assert site.assert_exact().counts["rated"] == 12 * BATCH + 3
    assert len(site.changes()) == 2 * (12 * BATCH + 3)


def test_a_repeat_is_answered_while_the_batch_with_its_game_is_still_on_its_way(site):
    played = games(2 * BATCH)
    site.send(*played[:BATCH], played[0] | {"answer": True}, *played[BATCH:])
    loop = site.commit_loop()
    loop.step(0)
    site.redis.set(site.key("pause"), 1, px=500)
    finish(loop)
    ((_, answer),) = site.redis.xrange(site.key("answers"))
    assert '"outcome":"duplicate"' in answer["data"]
