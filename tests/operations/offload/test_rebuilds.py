import pytest

from rating_worker.errors import Overtaken
from rating_worker.operations.replay import Request, replay
from rating_worker.queries.reader import Reader
from rating_worker.store.history.diversion import Diversion
from rating_worker.store.history.staging import Staging
from tests.operations.offload.history import answers, send_at, some_of_everything
from tests.support.databases import Sqlite
from tests.support.events import annulled, games


def generations(site):
    return sum("pages" in name for name in site.database.tables())


def with_old_and_recent(site):
    old = some_of_everything()
    # Repeats and corrections in later batches, of what is on its way to the database or there.
    send_at(site, 40, [*old, *games(700, seed=3), *old, annulled("s1-8"), annulled("s3-690")])
    site.rate(*games(100, seed=2), annulled("s1-9"))
    assert site.offload(30).json["in_database"] == 1120


@pytest.fixture
def most_staged(bare, monkeypatch):
    """The most pages, game ids and log entries that Redis held for a rebuild at any commit."""
    most, run = [0, 0, 0], Staging._underway

    def watching(staging, commit):
        sizes = [bare.redis.hlen(bare.key(f"staged:{name}")) for name in ("journal", "games")]
        most[:] = map(max, most, [*sizes, bare.redis.xlen(bare.key("staged:events"))])
        return run(staging, commit)

    monkeypatch.setattr(Staging, "_underway", watching)
    return most


def test_a_replay_keeps_old_history_out_of_redis(on_either, most_staged):
    site = on_either
    with_old_and_recent(site)
    before, reader = answers(site), Reader(site.realm)
    sizes = [site.redis.hlen(site.key(name)) for name in ("journal", "games")]
    assert site.cli("replay", "--json").json["players_changed"] == 0
    assert most_staged == [*sizes, 0]
    assert answers(site) == before
    assert generations(site) == 1
    with pytest.raises(Overtaken):
        reader.journal[1]
    site.rate(*games(10), annulled("s1-10"))
    site.assert_exact()
    site.cli("verify")
    assert site.offload().json["in_redis"] < 32
    site.cli("verify")


@pytest.mark.slow
def test_a_replay_under_other_rules_numbers_the_records_anew(on_sqlite):
    site = on_sqlite
    with_old_and_recent(site)
    site.cli("replay", "--ruleset", "elo", "--force")
    assert site.client.game("s3-1").ruleset == "elo"
    assert site.status()["offloaded"] > 1000
    site.cli("verify")


@pytest.mark.parametrize(
    "archived",
    [
        "before the offload",
        *(
            pytest.param(when, marks=pytest.mark.slow)
            for when in ("after it", "and the database lost")
        ),
    ],
)
def test_a_restore_keeps_old_history_out_of_redis(on_sqlite, most_staged, tmp_path, archived):
    site, folder = on_sqlite, tmp_path / "archive"
    send_at(site, 40, some_of_everything())
    site.rate(*games(100, seed=2))
    site.cli("archive", folder)
    site.offload(30)
    if archived != "before the offload":
        site.cli("archive", folder)
    before = answers(site)
    site.redis.flushall()
    if archived == "and the database lost":
        site.lose_database()
    site.cli("restore", folder, "--trim")
    assert (most_staged[:2], site.redis.xlen(site.key("events"))) == ([4 + 2, 104 + 1], 1)
    assert answers(site) == before
    assert "database" not in site.status()["problems"]
    site.cli("verify", "--archive", folder)
    site.offload()
    assert generations(site) == 1


def test_a_restore_elsewhere_leaves_the_live_realm_its_history(on_sqlite, own_site, tmp_path):
    site = on_sqlite
    site.rate(*games(100))
    site.offload()
    site.cli("archive", tmp_path / "archive")
    own_site.cli("restore", tmp_path / "archive", "--database", site.database.url)
    site.cli("verify")


@pytest.mark.parametrize("when", ["midway", "after the switch"])
@pytest.mark.slow
def test_a_killed_replay_loses_nothing_and_the_next_offload_clears_up(on_sqlite, monkeypatch, when):
    site = on_sqlite
    with_old_and_recent(site)
    before = answers(site)

    def progress(_, done, __):
        if when == "midway" and done > 1000:
            raise KeyboardInterrupt

    monkeypatch.setattr(Diversion, "clear_up", lambda _: None)
    try:
        replay(site.realm, Request(), progress)
    except KeyboardInterrupt:
        assert when == "midway"
    assert generations(site) == 2
    assert answers(site) == before
    site.offload(30)
    assert generations(site) == 1
    site.cli("verify")


def test_a_replay_fills_a_new_database(on_sqlite, bare, tmp_path):
    """That is how a realm moves from one database to another."""
    with_old_and_recent(on_sqlite)
    (tmp_path / "new").mkdir()
    new = ["--database", Sqlite(tmp_path / "new").url]
    assert "lacks history" in bare.cli("game", "s1-0", *new, status=1).err
    bare.cli("replay", *new)
    bare.cli("verify", *new)
    assert "lacks history" in on_sqlite.cli("game", "s1-0", status=1).err
