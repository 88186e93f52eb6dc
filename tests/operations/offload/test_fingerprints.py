from functools import partial

import pytest

from rating_worker.errors import StateDamaged
from rating_worker.store.state.fingerprints import Probe, add


def hits(buckets, total, ids):
    probe = Probe(ids, total)
    return probe.hits([buckets.get(bucket) for bucket in probe.buckets])


def test_every_id_is_found_and_no_other_however_the_buckets_grew():
    buckets, ids = {}, []
    # The last steps pass 256 buckets, where each fingerprint loses a byte.
    for size in (1, 190, 1, 5000, 7, 19_400, 100, 9000, 20_000):
        more = [f"game-{len(ids) + n}" for n in range(size)]
        written, split = add(more, len(ids), partial(map, buckets.get))
        buckets |= written
        for bucket in split:
            buckets.pop(bucket, None)
        ids += more
        assert hits(buckets, len(ids), ids[::7]) == ids[::7]
    assert hits(buckets, len(ids), [f"new-{n}" for n in range(20_000)]) == []
    assert sum(map(len, buckets.values())) == 6 * len(ids)


def test_a_lost_bucket_does_not_pass_for_an_empty_one():
    with pytest.raises(StateDamaged):
        hits({}, 1, ["game"])
    with pytest.raises(StateDamaged):
        add(["game"], 1, lambda wanted: [None] * len(wanted))
