"""Under a backlog, three batches are in hand at once: committing, folding and parsing."""

import pytest

from rating_worker.store.state.commit import Overtaken
from rating_worker.store.state.log import BATCH
from rating_worker.worker.loop import CommitLoop
from rating_worker.worker.monitor import Monitor
from tests.support.events import games


@pytest.fixture
def log_ids(site):
    return site.send(*games(4 * BATCH))


@pytest.fixture
def loop(site, log_ids):
    """It has committed the first batch, folded the second and read the third."""
    loop = CommitLoop(site.realm, site.realm.start(None), Monitor("default"))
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


def test_a_batch_read_ahead_and_then_rolled_back_does_not_land(site, log_ids, loop):
    site.redis.xdel(site.key("events"), *log_ids[2 * BATCH :])
    with pytest.raises(Overtaken):
        finish(loop)
    assert site.realm.head().position == log_ids[2 * BATCH - 1]
    site.assert_exact()


def test_entries_trimmed_unread_are_counted_exactly(site, log_ids, loop):
    loop.step(0)
    site.redis.xtrim(site.key("events"), minid=log_ids[3 * BATCH + 7], approximate=False)
    with pytest.raises(Overtaken):
        finish(loop)
    site.rate()
    live = site.realm.head()
    assert (live.lost, live.totals.entries) == (BATCH + 7, 3 * BATCH - 7)


def test_games_sent_after_the_read_ahead_are_not_left_behind(site, loop):
    loop.step(0)
    loop.step(0)
    site.send(*games(3, seed=2))
    finish(loop)
    assert site.assert_exact().counts["rated"] == 4 * BATCH + 3
    assert len(site.changes()) == 2 * (4 * BATCH + 3)


def test_a_repeat_is_answered_while_the_batch_with_its_game_is_still_on_its_way(site):
    played = games(2 * BATCH)
    site.send(*played[:BATCH], played[0] | {"answer": True}, *played[BATCH:])
    loop = CommitLoop(site.realm, site.realm.start(None), Monitor("default"))
    loop.step(0)
    site.redis.set(site.key("pause"), 1, px=500)
    finish(loop)
    ((_, answer),) = site.redis.xrange(site.key("answers"))
    assert '"outcome":"duplicate"' in answer["data"]
