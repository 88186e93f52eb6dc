"""The commit lands whole, or not at all."""

import pytest

from rating_worker.errors import RedisFailure
from rating_worker.jobs.monitor import Monitor
from rating_worker.jobs.shift import Shift
from rating_worker.store.commit import Commit, Overtaken
from tests.support.events import game, games


def next_shift(site):
    return Shift(site.realm, site.realm.start(None), Monitor("default"))


def test_a_worker_that_slept_through_another_commit_lands_nothing(site):
    site.send(*games(600))
    sleeper = next_shift(site)
    sleeper.step(0)  # folds a full batch, and holds its commit back for the next step
    site.rate()
    with pytest.raises(Overtaken):
        sleeper._land(sleeper._waiting)
    site.assert_exact()


def test_a_batch_whose_last_entry_was_rolled_back_does_not_land(site):
    log_ids = site.send(*games(500))
    shift = next_shift(site)
    shift.step(0)
    site.redis.xdel(site.key("events"), log_ids[-1])
    with pytest.raises(Overtaken):
        shift.step(0)
    assert site.changes() == []


@pytest.mark.parametrize("key", ["changes", "dead", "board:fast", "names", "rejected"])
def test_a_key_of_the_wrong_type_is_found_before_the_first_write(site, key):
    shift = next_shift(site)
    site.send(game(), {})
    site.redis.set(site.key(key), "oops")
    before = site.dump()
    with pytest.raises(RedisFailure, match=f"{key} is a string"):
        shift.step(0)
    assert site.dump() == before


def test_a_failure_that_slips_through_is_exposed(site):
    site.rate(game())
    commit = Commit(site.key("realm"), site.realm.snapshot().token)
    commit.write("INCR", site.key("ruleset"))
    with pytest.raises(RedisFailure):
        commit.run(site.realm.server)
    assert "failed midway" in site.cli("run", "--drain", status=1).err
    site.cli("replay")
    site.rate(game())
    site.assert_exact()
