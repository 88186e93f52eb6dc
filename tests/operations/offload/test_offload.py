import asyncio
import gc
import subprocess
import sys

import pytest
from fastapi.testclient import TestClient

from rating_worker import AsyncClient, Client, RatingError
from rating_worker.operations.offload import offload
from rating_worker.queries.reader import Reader
from rating_worker.store.database.rows import Rows
from rating_worker.store.database.tables import Tables
from rating_worker.store.history.mover import Mover
from rating_worker.web.app import create_app
from tests.operations.offload.history import answers, send_at, some_of_everything
from tests.support.databases import PASSWORD
from tests.support.events import annulled, correction, game, games


def test_every_answer_is_the_same_afterwards(on_either):
    site = on_either
    site.rate(*some_of_everything())

    def everything():
        with TestClient(create_app(site.realm, public=False)) as web:
            page = web.get("/player?id=p0")
        assert page.status_code == 200
        return answers(site), site.cli("export", "games").out, page.text

    before = everything()
    assert site.offload(0, "--dry-run").json["offloaded"] == 416
    assert not site.realm.head().offloaded.lineage
    done = site.offload().json
    assert (done["offloaded"], done["in_database"], done["in_redis"]) == (416, 416, 4)
    assert everything() == before
    # The open page, the one with the adoption, and the empty member of each key.
    assert sorted(site.redis.hkeys(site.key("journal"))) == ["", "13", "3"]
    assert site.redis.hlen(site.key("games")) == 4 + 1
    assert site.redis.smembers(site.key("event-ids")) == {""}
    assert site.redis.zcard(site.key("other-games")) == 1
    assert site.status()["offloaded"] == 416
    assert "database" not in site.status()["problems"]
    site.cli("verify")
    assert site.offload().json["offloaded"] == 0


def test_only_entries_that_are_old_enough_go(on_sqlite):
    site = on_sqlite
    send_at(site, 40, games(100))
    send_at(site, 20, games(100, seed=2))
    site.rate()
    assert site.offload(50).json["offloaded"] == 0
    assert site.offload(30).json["in_database"] == 96
    assert site.offload(19.5).json["in_database"] == 192


def test_repeats_conflicts_and_corrections_reach_across(on_postgres):
    site, events = on_postgres, some_of_everything()
    site.rate(*events)
    site.offload()
    fixed = correction("game.corrected", **events[7] | {"result": "draw", "half_moves": 50})
    conflict = events[9] | {"white": "somebody-else"}
    site.rate(*events, conflict, annulled("s1-8"), annulled("s1-5"), fixed, *games(70, seed=2))
    counts = site.assert_exact().counts
    assert (counts["duplicate"], counts["rejected"]) == (len(events), 1)
    assert site.client.game("s1-8").annulled
    site.cli("verify")

    site.offload()
    assert not site.redis.hexists(site.key("games"), "s1-8")
    assert site.client.game("s1-8").annulled
    assert len(site.client.game("s1-5").corrections) == 2
    site.rate(fixed, annulled("s1-8"))
    assert site.assert_exact().counts["duplicate"] == len(events) + 2
    site.cli("verify")


def test_a_worker_goes_on_when_redis_has_no_record_left(on_sqlite):
    site = on_sqlite
    site.rate(*games(64))
    assert site.offload().json["in_redis"] == 0
    site.rate(game(), *games(64))
    assert site.assert_exact().counts == {"rated": 65, "duplicate": 64}


def test_a_correction_between_the_copy_and_the_deletion_stays(on_sqlite, monkeypatch):
    site, has = on_sqlite, Tables.has
    site.rate(*games(40))
    monkeypatch.setattr(Tables, "has", lambda *given: site.rate(annulled("s1-1")) and has(*given))
    site.offload()
    assert site.client.game("s1-1").annulled


def test_a_reader_from_before_finds_what_has_moved_since(on_sqlite):
    site = on_sqlite
    site.rate(*games(100))
    site.offload()
    site.rate(*games(400, seed=2))
    for_game, for_page = Reader(site.realm), Reader(site.realm)
    site.offload()
    assert for_game.stored.game("s2-5") == 106
    assert for_page.journal[106].verdict.game_id == "s2-5"


def test_nothing_is_deleted_that_was_not_read_back(on_sqlite, monkeypatch):
    site, add = on_sqlite, Tables.add
    site.rate(*games(40))

    def losing_a_row(*given):
        add(*given)
        (table,) = (name for name in site.database.tables() if "games" in name)
        site.database.execute(f"DELETE FROM {table} WHERE record = 7")

    monkeypatch.setattr(Tables, "add", losing_a_row)
    assert "did not give back" in site.offload(status=1).err
    assert site.redis.hlen(site.key("games")) == 40


@pytest.mark.parametrize(
    "steps", [5, *(pytest.param(n, marks=pytest.mark.slow) for n in (1, 2, 8))]
)
def test_it_may_be_killed_before_any_step_in_redis(on_sqlite, monkeypatch, steps):
    site, let_go, left = on_sqlite, Mover._let_go, [steps]
    events = some_of_everything()
    site.rate(*events)
    before = answers(site)

    def dying(*given, **named):
        left[0] -= 1
        if not left[0]:
            raise KeyboardInterrupt
        let_go(*given, **named)

    monkeypatch.setattr(Mover, "_let_go", dying)
    with pytest.raises(KeyboardInterrupt):
        offload(site.realm, 0)
    assert "database" not in site.status()["problems"]
    assert answers(site) == before
    assert site.offload().json["in_database"] == 416
    site.rate(*events)
    site.assert_exact()
    site.cli("verify")


def test_it_works_in_a_full_redis_and_does_not_overtake_the_worker(on_sqlite):
    site = on_sqlite
    site.rate(*games(100))
    token = site.realm.head().token
    site.redis.config_set("maxmemory", 1)
    try:
        assert site.offload().json["offloaded"] == 96
    finally:
        site.redis.config_set("maxmemory", 0)
    assert site.realm.head().token == token


def test_lost_fingerprints_are_built_again(on_sqlite):
    site = on_sqlite
    site.rate(*games(40))
    site.offload()
    site.redis.delete(site.key("fingerprints"))
    site.send(*games(1))
    assert "state_damaged" in site.status()["problems"]
    site.rate()
    assert site.assert_exact().counts == {"rated": 40, "duplicate": 1}


def test_verify_names_a_row_that_the_database_has_lost(on_sqlite):
    site = on_sqlite
    site.rate(*games(100))
    site.offload()
    tables = {name.split("_")[1]: name for name in site.database.tables()}
    site.database.execute(f"DELETE FROM {tables['games']} WHERE record = 7")
    site.database.execute(f"DELETE FROM {tables['pages']} WHERE number = 1")
    found = site.cli("verify", "--json", status=1).json["details"]
    assert [each["subject"] for each in found] == ["records 33 to 64", "s1-6"]


@pytest.mark.parametrize(
    "command",
    ["game s1-0", "history p0 --limit 99", "export changes", "suspects", "verify", "replay"],
)
def test_a_command_needs_no_database_unless_the_realm_has_forgotten_it(on_sqlite, bare, command):
    on_sqlite.rate(*games(40))
    on_sqlite.offload()
    bare.cli(*command.split())
    bare.forget_database()
    assert "--database" in bare.cli(*command.split(), status=1).err


def test_the_clients_and_the_server_take_the_database(on_sqlite, bare, monkeypatch):
    site = on_sqlite
    site.rate(*games(40))
    site.offload()
    site.forget_database()
    with pytest.raises(RatingError, match="--database"):
        bare.client.game("s1-0")
    with TestClient(create_app(bare.realm, public=False)) as web:
        assert web.get("/v1/game?id=s1-0").status_code == 503
        assert web.get("/v1/game?id=never").status_code == 404
    assert "--database" in bare.cli("annul", "s1-0", "--dry-run", status=1).err

    async def look_up():
        async with AsyncClient(site.url, database=site.database.url) as client:
            return await client.game("s1-0")

    monkeypatch.setenv("RATING_DATABASE_URL", site.database.url)
    with Client(site.url) as client:
        assert client.game("s1-0") == asyncio.run(look_up())
    bare.cli("game", "s1-0")


@pytest.mark.parametrize(
    "url",
    [
        "history.db",
        "sqlite://",
        "sqlite:///:memory:",
        f"mysql://ratings:{PASSWORD}@127.0.0.1/x",
        f"postgresql://ratings:a@{PASSWORD}@127.0.0.1/x",
        f"postgresql://ratings:{PASSWORD}/x",
    ],
)
def test_an_unusable_url_is_refused_and_not_quoted(bare, url):
    bare.rate(*games(40))
    refusal = bare.cli("offload", "--older-than", 0, "--database", url, status=2).err
    assert "sqlite:///FILE" in refusal and PASSWORD not in refusal


def test_a_wrong_password_is_not_shown(on_postgres, bare):
    bare.rate(*games(40))
    url = on_postgres.database.url.replace(PASSWORD, "wrong-secret")
    refusal = bare.cli("offload", "--older-than", 0, "--database", url, status=1).err
    assert "authentication failed" in refusal and "wrong-secret" not in refusal


@pytest.mark.slow
def test_a_realm_that_never_offloads_does_not_load_sqlalchemy(bare):
    bare.send(*games(40))
    program = (
        "import sys; from rating_worker.cli.main import invoke\n"
        "for command in 'run --drain', 'history p0', 'status', 'verify', 'replay':\n"
        "    assert invoke(command.split() + sys.argv[1:]) == 0\n"
        "assert 'sqlalchemy' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", program, *bare.where], check=True, capture_output=True)


@pytest.mark.parametrize("largest", [2**15 - 1, 2**15, 2**31, 2**53 + 1])
def test_the_database_gives_back_any_id_and_any_record_number(on_either, largest):
    database = on_either.realm.database
    ids = [b"NULL", b'{"a,b"}', b"\\x00", *(bytes([n % 256, n // 256]) for n in range(600))]
    rows = [(each, largest - n) for n, each in enumerate(ids)]
    with database.writing() as connection:
        connection.create_table("trial", "id BLOB, record INTEGER")
        connection.insert("trial", rows)
    for column, keys in zip(("id", "record"), zip(*rows[:-1], strict=True), strict=True):
        found = database.read_among(f"SELECT * FROM trial WHERE {column}", keys)
        assert sorted(found) == sorted(rows[:-1])


def test_what_was_sent_to_the_database_is_freed_without_the_garbage_collector(on_either):
    site = on_either
    site.rate(*games(32))
    site.offload()
    offloaded = site.realm.head().offloaded
    tables = Tables(site.realm.database, offloaded)
    tables.take_over("test")
    rows = Rows({}, {})
    rows.marks.append(b"mark of %d" % offloaded.pages)
    before = sys.getrefcount(rows.marks[0])
    gc.disable()
    try:
        tables.add(rows, offloaded, "test")
        assert tables.has(rows)
        after = sys.getrefcount(rows.marks[0])
    finally:
        gc.enable()
    assert after == before
