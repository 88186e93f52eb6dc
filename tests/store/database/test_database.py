"""Which database a realm has, and what happens when that is lost, down or another's."""

import os
import sqlite3
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pytest

from rating_worker import RatingError
from rating_worker.store.database.saved_log import SavedLog
from rating_worker.store.database.small_rows import SmallRows
from rating_worker.store.database.url import parse_url
from rating_worker.store.state import watch
from rating_worker.worker import consume
from tests.operations.offload.history import send_at
from tests.support.databases import PASSWORD, Postgres, SiteWithDatabase, Sqlite
from tests.support.events import annulled, as_fields, game, games
from tests.support.ports import unused_port
from tests.support.servers import until
from tests.support.site import Site, cli


@pytest.fixture(autouse=True)
def little_patience(monkeypatch):
    monkeypatch.setattr(consume, "_DRAIN_PATIENCE_SECONDS", 0.3)


def default_files():
    return sorted(Path(os.environ["XDG_DATA_HOME"]).rglob("*.sqlite"))


def test_the_default_is_one_private_file_for_each_address_and_realm(site):
    site.rate(game())
    cli("run", "--drain", "--redis", site.url.replace("127.0.0.1", "localhost") + "/0")
    cli("run", "--drain", "--redis", site.url, "--realm", "Default")
    _, file = default_files()
    assert file.name.startswith(f"127.0.0.1-{site.server.port}-default-")
    assert file.parent.stat().st_mode & 0o777 == 0o700
    assert site.status()["database"] == f"sqlite:///{file}"


def test_the_demo_look_ups_and_dry_runs_leave_no_file(site, tmp_path):
    cli("demo")
    site.rate(game())
    site.cli("archive", tmp_path, "--trim")
    site.as_released()
    for command in ("status", "verify", "replay --dry-run", "erase ana --dry-run", "compare elo"):
        site.cli(*command.split(), *["--archive", tmp_path] * (command != "status"))
    assert default_files() == []


def test_where_the_default_file_cannot_be_made_run_names_the_cure(site, tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "file"))
    site.send(game())
    assert "--database" in site.cli("run", "--drain", status=2).err
    assert site.changes() == []


@pytest.mark.parametrize("running", [False, True])
def test_a_lost_database_is_filled_from_redis(site, running):
    site.rate(*games(600), ruleset="pawnly")
    if running:
        with site.working():
            site.realm.database.remove_file()
            site.send(game())
    else:
        site.lose_database()
        assert "gone or empty" in site.warnings("database")
        site.rate(game())
    site.redis.flushall()
    site.rate()
    assert site.assert_exact("pawnly").counts == {"rated": 601}


def test_a_database_that_is_behind_is_filled_from_redis(on_either):
    site = on_either
    site.rate(*games(10))
    backup = site.database.back_up()
    site.rate(*games(10, seed=2))
    site.cli("replay", "--ruleset", "pawnly")
    standings = site.standings()
    site.database.put_back(backup)
    site.rate()
    site.redis.flushall()
    site.rate()
    assert (site.standings(), site.status()["ruleset"]) == (standings, "pawnly")


def test_rating_waits_for_the_database_and_look_ups_go_on(on_either):
    site = on_either
    site.rate(*games(10))
    with site.process("run") as worker:
        until(lambda: site.status()["workers"])
        site.database.go_down()
        site.send(game())
        assert "--database" in until(lambda: site.warnings("waiting_for_database"))
        assert (len(site.changes()), site.client.game("s1-0").class_) == (20, "rated")
        assert PASSWORD not in str(site.status()) + repr(site.dump())
        site.database.come_back()
        until(lambda: len(site.changes()) == 22 and not site.warnings("waiting_for_database"))
        worker.terminate()
        assert PASSWORD not in worker.stderr.read()
    site.assert_exact()


def test_a_full_database_loses_nothing(on_sqlite, monkeypatch):
    site, connect = on_sqlite, sqlite3.connect
    site.rate(game())

    def with_no_room(*given, **options):
        connection = connect(*given, **options)
        connection.execute("PRAGMA max_page_count = 1")
        return connection

    site.send(*games(2000))
    with monkeypatch.context() as patch:
        patch.setattr(sqlite3, "connect", with_no_room)
        assert "disk is full" in site.cli("run", "--drain", status=1).err
    assert len(site.changes()) == 2
    site.rate()
    assert site.assert_exact().counts == {"rated": 2001}


@pytest.mark.parametrize("name", ["default", "other"])
def test_another_realms_database_is_refused_and_left_alone(on_sqlite, own_site, name):
    ours = on_sqlite
    ours.rate(*games(100))
    before = SavedLog.open(ours.realm.database).head
    with Site(own_site.server, realm=name) as theirs:
        theirs.rate(*games(100, seed=2))
        for command in ("run --drain", "verify", "replay", "offload --older-than 0", "erase p1"):
            refused = theirs.cli(*command.split(), "--database", ours.database.url, status=1)
            assert "another realm" in refused.err
        theirs.cli("realm", "delete", name, "--force", "--database", ours.database.url, status=1)
    assert SavedLog.open(ours.realm.database).head == before


def test_a_database_with_other_entries_under_the_same_ids_is_refused(on_sqlite):
    def add(events):
        for number, event in enumerate(events, 2):
            site.realm.server.call("XADD", site.key("events"), f"{number}-0", *as_fields(event))
        site.rate()

    site = on_sqlite
    site.rate()
    snapshot, empty = (
        site.snapshot(),
        site.database.back_up().rename(site.database.file.with_name("e")),
    )
    add([game("a"), game("b"), game("c")])
    fork = site.database.back_up()
    site.roll_back(snapshot)
    site.database.put_back(empty)
    add([game("a"), game("b", result="draw"), game("c"), game("d")])
    site.database.put_back(fork)
    assert "contradicts Redis at the entry" in site.cli("run", "--drain", status=1).err


@pytest.mark.parametrize("is_whole", [True, False])
def test_a_worker_elsewhere_stands_by_and_takes_over_only_with_the_whole_log(
    site, tmp_path, is_whole
):
    site.rate(*games(10))
    if not is_whole:
        site.cli("archive", tmp_path, "--trim")
    # As another machine would have left it.
    note = site.realm.head().database
    elsewhere = site.redis.hget(site.key("realm"), "database").replace("/rating-worker/", "/far/")
    site.lose_database()
    site.redis.hset(site.key("realm"), "database", elsewhere)
    site.send(game())
    with site.process("run"):

        def stands_by():
            watch.beat(site.realm, "far", "", "", note.id)
            return site.warnings("database_elsewhere")

        stands_by()
        assert "Several machines need PostgreSQL" in until(stands_by)
        assert (len(site.changes()), default_files()) == (20, [])
        watch.forget_workers(site.realm, ["far"])
        if is_whole:
            until(lambda: len(site.changes()) == 22)
    if not is_whole:
        assert "PostgreSQL" in site.cli("run", "--drain", status=1).err
        site.cli("run", "--drain", "--archive", tmp_path)
    site.assert_exact()


def test_history_stays_in_redis_while_a_live_worker_has_another_database(on_sqlite, bare, tmp_path):
    other = "--database", f"sqlite:///{tmp_path}/other.db"
    on_sqlite.rate(*games(100))
    with on_sqlite.working():
        until(lambda: bare.status()["workers"])
        assert "live worker" in bare.cli("offload", "--older-than", 0, *other, status=1).err
    with bare.process("run", "--database", f"sqlite:///{tmp_path}/no/such/folder.db"):
        until(lambda: bare.status()["workers"])
        for command in (["offload", "--older-than", 0], ["archive", tmp_path / "a", "--trim"]):
            with on_sqlite.working():
                assert "live worker" in on_sqlite.cli(*command, status=1).err
    assert (bare.status()["offloaded"], bare.status()["streams"]["log"]) == (0, 100)


def test_workers_follow_from_the_default_file_to_one_that_is_named(site, tmp_path):
    offload = "offload", "--older-than", 0, "--database", Sqlite(tmp_path).url
    site.rate(*games(100))
    assert "--database" in site.cli(*offload[:3], status=2).err
    with site.working():
        until(lambda: site.status()["workers"])
        site.cli(*offload)
        site.send(annulled("s1-0"))
    assert (default_files(), site.status()["offloaded"]) == ([], 96)
    # The realm cannot say where its database is now, and neither does the command.
    site.redis.flushall()
    site.rate()
    assert site.assert_exact().counts == {"rated": 100, "correction": 1}


def test_a_named_database_is_found_without_its_option_after_a_flush(on_either, monkeypatch):
    site = on_either
    monkeypatch.setenv("PGPASSWORD", PASSWORD)
    site.rate(*games(100), ruleset="pawnly")
    before = site.changes()
    site.redis.flushall()
    with Site(site.server) as unnamed:
        assert "100 entries" in unnamed.warnings("emptied")
        unnamed.rate(game())
    assert (site.changes()[: len(before)], default_files()) == (before, [])
    assert site.assert_exact("pawnly").counts == {"rated": 101}
    (signpost,) = Path(os.environ["XDG_DATA_HOME"]).rglob("*.url")
    assert PASSWORD not in signpost.read_text()
    site.cli("realm", "delete", "default", "--force")
    assert not signpost.exists()


def test_keep_days_needs_a_database_that_was_named(site):
    assert "--database" in site.cli("run", "--drain", "--keep-days", 1, status=2).err
    assert default_files() == []


def test_keep_days_drops_what_is_older_and_a_healing_does_not_bring_it_back(on_either):
    def sizes():
        return site.redis.xlen(site.key("events")), site.status()["offloaded"]

    site = on_either
    send_at(site, 40, games(100))
    site.send(*games(100, seed=2))
    site.cli("run", "--drain", "--keep-days", 30)
    assert sizes() == (100, 96)
    site.cli("run", "--drain", "--keep-days", 0, "--keep-changes-days", 0)
    assert sizes() == (1, 192)
    standings = site.standings()
    site.redis.flushall()
    site.rate()
    assert (sizes(), site.standings(), site.changes()) == ((1, 192), standings, [])
    site.rate(*games(1), annulled("s1-1"))
    assert (site.status()["counts"]["duplicate"], site.client.game("s1-1").annulled) == (1, True)
    site.cli("verify")


def test_a_running_worker_drops_history_and_gives_way_to_commands(on_sqlite):
    site = on_sqlite
    site.rate(*games(100))
    with site.working(keep_days=0):
        until(lambda: site.status()["offloaded"] == 96)
        beat = {"token": "t", "command": "upkeep", "beat": int(time.time() * 1000) + 2000}
        site.redis.hset(site.key("claim"), mapping=beat)
        site.cli("replay")
    site.assert_exact()


def test_age_goes_by_the_time_of_saving_when_ids_are_ahead(on_sqlite):
    site = on_sqlite
    site.realm.server.call("XADD", site.key("events"), f"{10**15}-0", *as_fields(game()))
    site.rate(*games(99))
    assert site.offload(1).json["offloaded"] == 0
    assert site.offload(0).json["offloaded"] == 96


def test_small_rows_are_joined(on_either):
    site = on_either
    loop = site.commit_loop()
    for start in range(0, 1100, 10):
        site.send(*games(1100)[start : start + 10])
        loop.step(0)
    table = SavedLog.open(site.realm.database).table.name
    assert site.database.execute(f"SELECT count(*) FROM {table}") == [(12,)]
    assert site.assert_exact().counts == {"rated": 1100}


def test_rows_are_joined_only_once_their_games_are_announced(on_sqlite, monkeypatch):
    site, join_rows, unannounced = on_sqlite, SavedLog.join_rows, []

    def checking(saved, after, chunks):
        unannounced.append(2 * saved.head.entries - site.redis.xlen(site.key("changes")))
        join_rows(saved, after, chunks)

    monkeypatch.setattr(SavedLog, "join_rows", checking)
    loop = site.commit_loop()
    for each in games(60):
        site.send(each)
        loop.step(0)
    assert unannounced == [0, 0]


def test_large_entries_are_not_joined_into_a_huge_row(on_sqlite):
    site, loop = on_sqlite, on_sqlite.commit_loop()
    for _ in range(60):
        site.realm.log.append([[b"data", b"x" * 200_000]])
        loop.step(0)
    table = SavedLog.open(site.realm.database).table.name
    assert site.database.execute(f"SELECT max(entries), sum(entries) FROM {table}") == [(1, 60)]


def test_rows_that_another_process_has_added_to_are_not_joined_from_memory(on_either):
    saved = SavedLog.create(
        on_either.realm.databases.open(parse_url(on_either.database.url)),
        realm="default",
        in_stream="in",
        out_stream="out",
        origin_json="{}",
    )
    entries = [(f"{number}-0", [b"data", b"%d" % number]) for number in range(1, 601)]
    small_rows = SmallRows(saved)
    for entry in entries:
        if entry is not entries[10]:
            saved.append([[entry]])
            small_rows.note([[entry]])
            small_rows.join_if_due()
        if entry is entries[12]:
            SavedLog.open(saved.database).weave_in([entries[10]])
    assert [it for batch in saved.table.batches("0-0", "600-0") for it in batch] == entries
    rows = on_either.database.execute(f"SELECT entries FROM {saved.table.name} ORDER BY last")
    assert rows.count((25,)) > 20


def test_a_realm_is_listed_and_deleted(on_either):
    site = on_either
    site.rate(*games(100), ruleset="pawnly")
    site.offload()
    with Site(site.server, realm="club") as club:
        club.rate(game())
        listed = site.cli("realm", "list", "--json").json
        assert [(it["realm"], it["entries"]) for it in listed] == [("club", 1), ("default", 100)]
        assert "--force" in site.cli("realm", "delete", "default", status=2).err
        with site.working():
            until(lambda: site.status()["workers"])
            assert (
                "Stop the workers"
                in site.cli("realm", "delete", "default", "--force", status=1).err
            )
        site.cli("realm", "delete", "default", "--force")
        assert (site.redis.keys("*default*"), site.database.tables()) == (
            [],
            ["rating_generations"],
        )
        site.rate(game(), ruleset="elo")
        assert site.assert_exact("elo").counts == club.assert_exact().counts
        site.redis.flushall()
        listed = club.cli("realm", "list", "--json").json
        assert [it["realm"] for it in listed] == ["club", "default"]
        assert listed[1]["database"] == parse_url(site.database_url).without_password
        club.cli("realm", "delete", "club", "--force")
        assert default_files() == []
        assert "no realm" in club.cli("realm", "delete", "club", "--force", status=1).err


def test_a_database_of_a_later_version_is_refused(on_sqlite):
    on_sqlite.rate(game())
    on_sqlite.database.execute("UPDATE rating_realm SET version = version + 1")
    assert "Upgrade" in on_sqlite.cli("run", "--drain", status=1).err


def test_children_of_a_fork_do_not_get_each_others_replies(on_either):
    site = on_either
    site.rate(*games(320))
    site.offload()
    program = f"""
import os
from rating_worker import Client
client = Client({site.url!r}, database={site.database.url!r})
client.game("s1-0")
for child in range(4):
    if not os.fork():
        ids = [f"s1-{{n}}" for n in range(child, 320, 4)]
        os._exit([client.game(id_).game_id for id_ in ids] != ids)
assert [os.wait()[1] for _ in range(4)] == [0] * 4 and client.game("s1-1")
"""
    subprocess.run([sys.executable, "-c", program], check=True)


@pytest.mark.skipif(os.getuid() != 0, reason="Only root can act as another user.")
def test_a_reader_under_another_user_leaves_no_files(site):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o777)
        with SiteWithDatabase(site.server, Sqlite(Path(folder))) as owner:
            owner.rate(*games(40))
            owner.offload()
        owner.database.file.chmod(0o644)
        program = f"""
import os
from rating_worker import Client
client = Client({site.url!r})
client.game("s1-39")
os.setuid(65534)
client.game("s1-0")
print(os.listdir({folder!r}))
"""
        assert subprocess.check_output([sys.executable, "-c", program]) == b"['history.db']\n"


@pytest.mark.slow
def test_postgresql_may_have_several_hosts_and_end_idle_sessions(site, postgres):
    database = Postgres(postgres)
    postgres.execute(f"ALTER DATABASE {database.name} SET idle_session_timeout = 20")
    database.url = database.url.replace("@", f"@127.0.0.1:{unused_port()},")
    with SiteWithDatabase(site.server, database) as site:
        site.rate(*games(5000))
        site.offload()
        site.cli("erase", "p1")
        site.cli("verify")


@pytest.mark.slow
def test_a_frozen_server_is_given_up_on(on_postgres):
    site = on_postgres
    site.rate(*games(40))
    site.offload()
    site.client.game("s1-0")
    with site.database.server.frozen(), pytest.raises(RatingError, match="no answer"):
        site.client.game("s1-0")


@pytest.mark.parametrize(
    ("url", "remembered"),
    [
        ("postgres://ops:s%40cret@db:5432/r", "postgresql://ops@db:5432/r"),
        ("postgresql://a:1,[::1]:2/r?password=s%40cret&x=1", "postgresql://a:1,[::1]:2/r?x=1"),
        ("postgresql:///r?host=/run&sslpassword=s%40cret", "postgresql:///r?host=/run"),
    ],
)
def test_a_url_is_remembered_without_its_password(url, remembered):
    location = parse_url(url)
    assert location.without_password == remembered
    assert "cret" not in f"{location} {location!r}"


@pytest.mark.parametrize(
    "url", ["mysql://a/b", "sqlite://", "postgres://u:s/cret@h/d", "postgres://u:s?cret@h"]
)
def test_an_unusable_url_is_refused_unquoted(url):
    error = cli("status", "--database", url, status=2).err
    assert ("not usable" in error, "cret" in error) == (True, False)
