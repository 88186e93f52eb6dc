"""Each function does one harm to a storm, waits for proof that it was felt, and undoes it."""

import os
import signal
import subprocess
import time
from contextlib import contextmanager

from tests.faults import history_faults
from tests.support.servers import COMMAND, until
from tests.support.topologies import ask


@contextmanager
def _until_a_worker_fails(storm):
    before = storm.failures()
    yield
    until(lambda: storm.failures() > before, what="a worker to feel the fault")


def kill_worker(storm):
    worker = storm.active_worker()
    worker.kill()
    storm.time_takeover()
    worker.start()


def freeze_worker(storm):
    worker = storm.active_worker()
    worker.process.send_signal(signal.SIGSTOP)
    storm.time_takeover()
    worker.process.send_signal(signal.SIGCONT)


def _cut(storm, when):
    before = storm.failures()

    def felt():
        # A worker that is losing a race drops its connection unread, and so misses a cut.
        if storm.proxy.cut is None and storm.failures() > before:
            return True
        storm.proxy.cut = when
        return False

    until(lambda: felt() or time.sleep(0.2), what="a commit to cut")


def cut_before_commit(storm):
    _cut(storm, "before")


def cut_before_reply(storm):
    _cut(storm, "after")


def restart_redis(storm):
    """It comes back with what its persistence has kept, which may be nothing."""
    with _until_a_worker_fails(storm):
        storm.redis_server.kill()
    storm.redis_server.start()


def roll_back(storm):
    server = storm.redis_server
    until(server.redis.save)
    storm.wait_for_progress()
    restart_redis(storm)


def flush(storm):
    storm.redis_server.redis.flushall()


def flush_while_healing(storm):
    flush(storm)
    time.sleep(storm.dice.uniform(0.3, 1))
    storm.dice.choice([flush, restart_redis, _restart_workers])(storm)


def lose_redis_with_no_worker(storm):
    _restart_workers(storm, storm.dice.choice([flush, _kill_and_start]))


def _kill_and_start(storm):
    storm.redis_server.kill()
    storm.redis_server.start()


def _restart_workers(storm, meanwhile=lambda _: None):
    for worker in storm.workers:
        worker.kill()
    meanwhile(storm)
    for worker in storm.workers:
        worker.start()


def tear_a_write(storm):
    """Redis drops the half at first, and applies it at the start after that."""
    server = storm.redis_server
    server.kill()
    file = max(server.directory.glob("appendonlydir/*.incr.aof"), key=os.path.getmtime)
    os.truncate(file, max(file.stat().st_size - storm.dice.randrange(20_000), 0))
    server.start()
    storm.wait_for_progress()
    restart_redis(storm)


def delete_a_key(storm):
    names = "realm", "events", "accounts", "games", "journal", "ratings:fast", "board:fast", "names"
    storm.redis_server.redis.delete(storm.site.key(storm.dice.choice(names)))


def flush_scripts(storm):
    storm.redis_server.redis.script_flush()


def fill_memory(storm):
    redis, pause = storm.redis_server.redis, storm.site.key("pause")
    # A full Redis takes no games either, so hold some back for the worker to fail on.
    redis.set(pause, 1)
    until(lambda: storm.site.status()["lag"])
    with _until_a_worker_fails(storm):
        redis.config_set("maxmemory", 1)
        redis.delete(pause)
    redis.config_set("maxmemory", 0)


def wrong_type(storm):
    redis, key = (
        storm.redis_server.redis,
        storm.site.key(storm.dice.choice(["changes", "accounts"])),
    )
    until(lambda: redis.exists(key))
    with _until_a_worker_fails(storm):
        redis.pipeline().rename(key, "aside").set(key, "oops").execute()
    redis.rename("aside", key)


def deny_command(storm):
    command = storm.dice.choice(["xadd", "zadd", "hset", "hdel", "xgroup|setid", "eval", "hmget"])
    with _until_a_worker_fails(storm):
        ask(storm.redis_server, "ACL", "SETUSER", "worker", f"-{command}")
    ask(storm.redis_server, "ACL", "SETUSER", "worker", f"+{command}")


def _kill_midway(storm, arguments, has_begun, seconds):
    command = [*COMMAND, *arguments, *storm.site.where]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        until(lambda: has_begun() or process.poll() is not None)
        time.sleep(storm.dice.uniform(0, seconds))
        process.kill()
    assert process.returncode in (0, -signal.SIGKILL)


def kill_replay(storm):
    def claim():
        return storm.redis_server.redis.hget(storm.site.key("staged:realm"), "generation")

    former = claim()
    arguments = ["replay"]
    _kill_midway(storm, arguments, lambda: claim() not in (former, None), 1)


def kill_archive(storm):
    former = storm.archive.stat().st_mtime_ns
    arguments = ["archive", storm.archive, "--trim"]
    _kill_midway(storm, arguments, lambda: storm.archive.stat().st_mtime_ns != former, 0.1)


def _maintenance(storm):
    return {
        "replay": ["replay"],
        "archive": ["archive", storm.archive, "--trim"],
        "ruleset adopt": ["ruleset", "adopt", storm.ruleset],
        "verify": ["verify"],
    }


def _start(storm, name):
    command = [*COMMAND, *_maintenance(storm)[name], *storm.site.where]
    return subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)


def _ends_well_or_says(process, *refusals):
    _, error = process.communicate()
    assert process.returncode == 0 or any(words in error for words in refusals), error
    return process.returncode == 0


def overlap_commands(storm):
    names = storm.dice.choices(list(_maintenance(storm)), k=storm.dice.randint(2, 3))
    processes = [(name, _start(storm, name)) for name in names]
    # A verify begins again after one switch, and gives up after two.
    refusals = {"verify": ["Run it again"] * (names.count("replay") > 1)}
    ended_well = [
        _ends_well_or_says(process, *refusals.get(name, ["is running on this realm"]))
        for name, process in processes
    ]
    assert any(ended_well)


def _displace(storm, stalled, other):
    redis, claim = storm.redis_server.redis, storm.site.key("claim")
    while True:
        process = _start(storm, stalled)
        while process.poll() is None and not redis.exists(claim):
            time.sleep(0.001)
        process.send_signal(signal.SIGSTOP)
        try:
            if felt := process.poll() is None and redis.exists(claim):
                assert _ends_well_or_says(_start(storm, other))
        finally:
            process.send_signal(signal.SIGCONT)
        _ends_well_or_says(process, "took the realm over")
        if felt:
            return


def archive_displaces_frozen_replay(storm):
    _displace(storm, "replay", "archive")


def replay_displaces_frozen_archive(storm):
    _displace(storm, "archive", "replay")


def _promoted(replica):
    until(lambda: replica.redis.info("replication")["role"] == "master", 120, "a failover")


def sentinel_failover(storm):
    _, replica = storm.settled()
    until(lambda: ask(storm.topology.sentinels[0], "SENTINEL", "FAILOVER", "site"))
    _promoted(replica)
    until(lambda: storm.settled()[0] is replica)


def lose_primary_and_tail(storm):
    primary, replica = storm.settled()
    # A wrong password keeps the replica from catching up, while it still answers its peers.
    replica.redis.config_set("masterauth", "wrong")
    primary.redis.client_kill_filter(_type="replica")
    storm.wait_for_progress()
    primary.kill()
    replica.redis.config_set("masterauth", "")
    _promoted(replica)
    storm.rejoin(primary, replica)


def cluster_failover(storm):
    _, replica = storm.settled()
    ask(replica, "CLUSTER", "FAILOVER")
    _promoted(replica)


def move_slot(storm):
    slot, (source, _) = storm.site.realm.server.slot, storm.settled()
    primaries = [storm.topology.settled(other)[0] for other in (0, 6000, 16_000)]
    target = storm.dice.choice([node for node in primaries if node is not source])
    ask(target, "CLUSTER", "SETSLOT", slot, "IMPORTING", source.id)
    ask(source, "CLUSTER", "SETSLOT", slot, "MIGRATING", target.id)
    while keys := ask(source, "CLUSTER", "GETKEYSINSLOT", slot, 1):
        ask(source, "MIGRATE", "127.0.0.1", target.port, keys[0], 0, 60_000)
        time.sleep(storm.dice.uniform(0, 0.1))
    for node in (target, source):
        ask(node, "CLUSTER", "SETSLOT", slot, "NODE", target.id)


_ANYWHERE = [
    kill_worker,
    restart_redis,
    flush,
    flush_while_healing,
    lose_redis_with_no_worker,
    cut_before_commit,
    cut_before_reply,
    delete_a_key,
]
# By how Redis is set up, or else by what the storm is about.
FAULTS = {
    "stock": [
        *_ANYWHERE,
        roll_back,
        roll_back,
        freeze_worker,
        fill_memory,
        wrong_type,
        deny_command,
    ],
    "none": [*_ANYWHERE, flush_scripts],
    "append-only": [tear_a_write, restart_redis, kill_worker],
    "commands": [
        kill_replay,
        kill_archive,
        history_faults.kill_offload,
        history_faults.kill_erase,
        overlap_commands,
        archive_displaces_frozen_replay,
        replay_displaces_frozen_archive,
        roll_back,
    ],
    "sentinel": [sentinel_failover, lose_primary_and_tail],
    "cluster": [cluster_failover, move_slot, lose_primary_and_tail],
}
POSTGRESQL_FAULTS = [history_faults.restart_postgresql]
