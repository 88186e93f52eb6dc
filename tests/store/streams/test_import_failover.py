"""A demoted primary goes on taking writes until it is told, and then forgets them."""

import pytest

from rating_worker import RatingError
from rating_worker.store.state.realm import Realm
from rating_worker.store.streams.appending import append_confirmed
from tests.support.events import as_fields, games
from tests.support.servers import until
from tests.support.topologies import Sentinels, ask

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("failover_before", [None, 1, 3])
def test_an_import_says_appended_only_of_what_the_primary_has(failover_before):
    with Sentinels() as sentinels, Realm(sentinels.url) as realm:
        primary, replica = sentinels.settled()

        def batches():
            for number in range(4):
                if number == failover_before:
                    until(lambda: ask(sentinels.sentinels[0], "SENTINEL", "FAILOVER", "site"))
                    until(lambda: replica.redis.info("replication")["role"] == "master")
                yield [as_fields(game) for game in games(50, seed=number)]

        try:
            appended = append_confirmed(realm, batches())
        except RatingError as error:
            assert failover_before is not None
            assert "Run the same command again" in str(error)
            assert replica.redis.xlen(realm.log.key) < 200
        else:
            holder = primary if failover_before is None else replica
            assert appended == holder.redis.xlen(realm.log.key) == 200
