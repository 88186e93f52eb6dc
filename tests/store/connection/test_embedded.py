import json
import os
import signal
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from itertools import accumulate
from threading import Event
from types import SimpleNamespace

import httpx
import pytest
import redis

from rating_worker import RatingError
from rating_worker.store.connection.embedded import embedded_server, reserve_port, server_program
from rating_worker.store.connection.server import pack
from rating_worker.store.connection.torn_writes import drop_torn_write
from rating_worker.store.files import sole_use_of
from rating_worker.worker import monitor
from tests.support.events import game, games
from tests.support.ports import unused_port
from tests.support.servers import COMMAND, tear_last_commit, until
from tests.support.site import Site, cli


@contextmanager
def site_at(url):
    with (
        redis.Redis.from_url(url, decode_responses=True) as client,
        Site(SimpleNamespace(redis=client, url=url)) as site,
    ):
        yield site


@contextmanager
def embedded_site(directory, **how):
    url = f"redis://127.0.0.1:{unused_port()}"
    with embedded_server(directory, url, **how), site_at(url) as site:
        yield site


@contextmanager
def embedded_worker(directory, url, **how):
    run = [*COMMAND, "run", "--embedded", directory, "--redis", url]
    with subprocess.Popen(run, stderr=subprocess.PIPE, text=True, **how) as worker:
        try:
            assert json.loads(worker.stderr.readline())["event"] == "worker_started"
            yield worker
        finally:
            worker.terminate()
            worker.communicate()


def test_the_system_gives_a_reserved_port_to_nobody_else():
    reserved = {reserve_port() for _ in range(100)}
    for _ in range(2000):
        with socket.create_server(("127.0.0.1", 0)) as another_program:
            assert another_program.getsockname()[1] not in reserved


def test_an_embedded_server_acknowledges_only_what_is_on_disk(tmp_path):
    with embedded_site(tmp_path) as site:
        settings = site.redis.config_get("append*")
    assert (settings["appendonly"], settings["appendfsync"]) == ("yes", "always")


def test_an_embedded_server_stops_with_the_worker_and_keeps_its_data(tmp_path):
    url = f"redis://:s3cret@127.0.0.1:{unused_port()}"
    (tmp_path / "game.jsonl").write_text(json.dumps(game()))
    for command in (["import", tmp_path / "game.jsonl"], ["status"]):
        with embedded_worker(tmp_path / "data", url) as worker:
            cli(*command, "--redis", url)
            until(lambda: cli("status", "--json", "--redis", url).json["counts"]["rated"] == 1)
        assert worker.returncode == 0
        assert "Cannot reach" in cli("status", "--redis", url, status=1).err


def test_a_worker_whose_embedded_server_dies_says_so_and_exits_for_a_restart(tmp_path):
    url = f"redis://127.0.0.1:{unused_port()}"
    with embedded_worker(tmp_path, url) as worker, site_at(url) as site:
        site.send(*games(5))
        os.kill(site.redis.info()["process_id"], signal.SIGKILL)
        until(worker.poll, what="the worker to exit")
        said = worker.stderr.read()
    assert worker.returncode == 1
    assert "The embedded server has stopped" in said.splitlines()[-1]
    assert str(tmp_path / "server.log") in said.splitlines()[-1]
    with embedded_site(tmp_path) as site:
        site.rate()
        assert site.assert_exact().counts == {"rated": 5}


def is_free(directory):
    with suppress(RatingError), sole_use_of(directory, "server"):
        return True


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGHUP])
def test_the_server_does_not_outlive_a_killed_worker(tmp_path, number):
    url = f"redis://127.0.0.1:{unused_port()}"
    # Under nohup it would inherit that SIGHUP is ignored.
    heed_hangups = partial(signal.signal, signal.SIGHUP, signal.SIG_DFL)
    with embedded_worker(tmp_path, url, preexec_fn=heed_hangups) as worker, site_at(url) as site:
        try:
            site.send(*games(5))
            worker.send_signal(number)
            until(lambda: is_free(tmp_path), what="the server to stop")
        finally:
            with suppress(redis.ConnectionError):
                site.redis.shutdown()
    with embedded_site(tmp_path) as site:
        site.rate()
        assert site.assert_exact().counts == {"rated": 5}


def test_a_server_that_dies_in_a_rewrite_leaves_no_child_with_the_folder(tmp_path):
    stopped = Event()
    with (
        pytest.raises(RatingError, match="has stopped"),
        embedded_site(tmp_path, once_stopped=stopped.set) as site,
    ):
        site.rate(*games(5))
        site.redis.config_set("rdb-key-save-delay", 10_000_000)
        site.redis.bgrewriteaof()
        os.kill(site.redis.info()["process_id"], signal.SIGKILL)
        until(stopped.is_set)
    until(lambda: is_free(tmp_path), what="the rewrite to end")


def test_an_interrupt_just_as_the_server_is_started_leaves_none(tmp_path, monkeypatch):
    stand_in = tmp_path / "redis-server"
    stand_in.write_text("#!/bin/sh\ncat > given.partial; mv given.partial given; exec sleep 60\n")
    stand_in.chmod(0o700)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    started, start = [], subprocess.Popen

    def interrupted(command, **how):
        process = start(command, **how)
        if command[0] != str(stand_in):
            return process
        started.append(process)
        until((tmp_path / "given").exists, what="the settings to be read")
        raise KeyboardInterrupt

    monkeypatch.setattr(subprocess, "Popen", interrupted)
    with pytest.raises(KeyboardInterrupt), embedded_site(tmp_path):
        pass
    assert started[0].wait(10) < 0
    assert (tmp_path / "given").read_text().startswith("bind ")


def test_a_second_worker_is_told_that_the_folder_is_in_use(tmp_path):
    with embedded_site(tmp_path) as site:
        said = cli("run", "--embedded", tmp_path, "--redis", site.url, status=1).err
        assert "Another embedded server" in said and site.redis.ping()


def test_a_long_load_is_no_reason_to_restart(tmp_path, monkeypatch):
    with embedded_site(tmp_path) as site:
        site.rate(game())
    (file,) = tmp_path.glob("appendonlydir/*.incr.aof")
    file.write_bytes(file.read_bytes() + pack(("INCR", "padding")) * 300_000)
    slow = tmp_path / "redis-server"
    slow.write_text(f'#!/bin/sh\nexec "{server_program()}" --key-load-delay 50 "$@"\n')
    slow.chmod(0o700)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(monitor, "STUCK_SECONDS", 2)
    url, address = f"redis://127.0.0.1:{unused_port()}", f"127.0.0.1:{unused_port()}"

    def probe_during_the_load():
        with redis.Redis.from_url(url) as client:
            until(lambda: client.info()["loading"])
            try:
                time.sleep(monitor.STUCK_SECONDS)
                return [
                    httpx.get(f"http://{address}{path}", trust_env=False).status_code
                    for path in ("/healthz", "/readyz")
                ]
            finally:
                client.config_set("key-load-delay", 0)

    with ThreadPoolExecutor() as pool:
        statuses = pool.submit(probe_during_the_load)
        cli("run", "--drain", "--embedded", tmp_path, "--redis", url, "--http", address)
    assert statuses.result() == [200, 503]


@pytest.mark.parametrize("at", [b'"game_id":"last"', b"XGROUP", b"*1\r\n$4\r\nEXEC", b"XEC\r\n"])
def test_half_a_commit_does_not_come_back_at_a_later_start(tmp_path, at):
    with embedded_site(tmp_path) as site:
        site.rate(game())
        site.rate(*games(5), game("last"))
    tear_last_commit(tmp_path, at)
    with embedded_site(tmp_path) as site:
        site.rate(game())
    with embedded_site(tmp_path) as site:
        assert site.assert_exact().counts == {"rated": 8}


def test_a_game_sent_after_a_torn_write_outlasts_the_next_start(tmp_path):
    with embedded_site(tmp_path) as site:
        site.rate(game("last"))
    tear_last_commit(tmp_path, b'"game_id":"last"')
    with embedded_site(tmp_path) as site:
        site.send(game())
    with embedded_site(tmp_path) as site:
        site.rate()
        assert site.assert_exact().counts == {"rated": 2}


def test_a_file_that_ends_at_any_byte_keeps_every_whole_write(tmp_path):
    commit = [("MULTI",), ("HSET", "k", "MULTI", "\r\n"), ("SET", "k", "EXEC"), ("EXEC",)]
    writes = [pack(("SET", "k", "")), b"".join(map(pack, commit)), pack(("SET", "k", "v"))]
    whole, ends = b"".join(writes), [0, *accumulate(map(len, writes))]
    (tmp_path / "appendonlydir").mkdir()
    (tmp_path / "appendonlydir/appendonly.aof.manifest").write_text("file last seq 1 type i\n")
    (tmp_path / "server.log").write_text(
        "Unexpected end of file reading the append only file last."
    )
    file = tmp_path / "appendonlydir/last"
    for size in range(len(whole) + 1):
        file.write_bytes(whole[:size])
        assert drop_torn_write(tmp_path) == (size not in ends)
        assert file.read_bytes() == whole[: max(end for end in ends if end <= size)]


def test_a_dropped_write_is_logged_and_kept(tmp_path):
    with embedded_site(tmp_path) as site:
        site.rate(game("last"))
    tear_last_commit(tmp_path, b'"game_id":"last"')
    url = f"redis://127.0.0.1:{unused_port()}"
    said = cli("run", "--drain", "--embedded", tmp_path, "--redis", url).err
    warning, (copy,) = json.loads(said.splitlines()[0]), tmp_path.glob("torn-*.aof")
    assert (warning["event"], warning["copy"]) == ("torn_write_dropped", str(copy))
    assert warning["bytes"] == copy.stat().st_size
    assert copy.read_bytes().startswith(pack(("MULTI",)))


def test_half_a_commit_that_redis_once_left_in_the_file_costs_no_later_game(tmp_path):
    with embedded_site(tmp_path) as site:
        site.rate(game())
        site.rate(*games(20))
        site.rate(game("last"))
    (file,) = tmp_path.glob("appendonlydir/*.incr.aof")
    file.write_bytes(file.read_bytes().replace(pack(("EXEC",)), b"", 1))
    tear_last_commit(tmp_path, b'"game_id":"last"')
    with embedded_site(tmp_path) as site:
        site.rate()
        assert site.assert_exact().counts == {"rated": 22}


def assert_damage_is_refused(directory, damage):
    """Puts it in place of the first XADD's length, and returns the file's bytes."""
    (file,) = directory.glob("appendonlydir/*.incr.aof")
    damaged = file.read_bytes().replace(b"$4\r\nXADD", damage + b"\r\nXADD", 1)
    file.write_bytes(damaged)
    with pytest.raises(RatingError, match=r"See .*server\.log"), embedded_site(directory):
        pass
    assert file.read_bytes() == damaged
    return damaged


@pytest.mark.parametrize("damage", [b"?4", b"$9999994"])
def test_damage_before_the_end_of_the_file_is_refused_and_left_as_it_is(tmp_path, damage):
    with embedded_site(tmp_path) as site:
        site.rate(*games(5))
    assert_damage_is_refused(tmp_path, damage)


def test_damage_among_games_that_are_not_yet_rated_is_not_taken_for_a_tear(tmp_path):
    with embedded_site(tmp_path) as site:
        site.send(*games(5))
    damaged = assert_damage_is_refused(tmp_path, b"$9999994")
    assert pack(("EXEC",)) not in damaged


def test_a_tear_is_mended_in_a_file_with_timestamps(tmp_path):
    with embedded_site(tmp_path) as site:
        site.redis.config_set("aof-timestamp-enabled", "yes")
        site.rate(game("last"))
    tear_last_commit(tmp_path, b'"game_id":"last"')
    with embedded_site(tmp_path) as site:
        site.rate()
        assert site.assert_exact().counts == {"rated": 1}


def test_the_server_may_be_on_a_relative_path(tmp_path, monkeypatch):
    (tmp_path / "redis-server").symlink_to(server_program())
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", ".")
    with embedded_site(tmp_path / "data") as site:
        assert site.redis.ping()
