"""`erase` on a real server."""

import base64
import gzip
import json
import random
import re
import shutil
import sqlite3
import threading
from contextlib import closing

import pytest
import tomlkit
import zstandard

from rating_schemas import PlayerErased
from rating_worker import NotFound, RatingError
from rating_worker.operations.erase import command, switch
from rating_worker.operations.erase.command import Request, erase
from rating_worker.rules.aliases import is_alias
from rating_worker.store.history.segments import Archive
from rating_worker.store.state import claim
from tests.support.events import (
    annulled,
    correction,
    game,
    games,
    rating_set,
    ruleset,
    side,
    table,
)
from tests.support.servers import RedisServer, documented_users
from tests.support.site import Site

ID, OLD_ID, NAMES = "quixo", "quixo-old", ["Quentin Ixley", "Querida Ñu"]
OTHERS = [f"p{number}" for number in range(8)] + ["quixo2"]


@pytest.fixture(autouse=True)
def quick_beats(monkeypatch):
    monkeypatch.setattr(claim, "_BEAT_SECONDS", 0.02)


def once(action, stage=""):
    pending = [action]
    return lambda now, *_: now.startswith(stage) and pending and pending.pop()()


def life(era):
    """Every way in which an entry can name somebody."""
    dice, name = random.Random(era), NAMES[era % 2]
    events = games(20, seed=era)
    for _ in range(12):
        six = [*dice.sample(OTHERS, 5), {"id": ID, "name": name}]
        dice.shuffle(six)
        places = [dice.randint(1, 2) for _ in range(4)]
        events.append(table(*map(side, places, six[:4]), side(3, *six[4:])))
        events.append(game(None, *dice.sample([ID, "p1", "quixo2"], 2)))
    return [
        *events,
        game(f"a{era}", ID, "p1", white_name=name, black_name="Pia", email="quixo@example.org"),
        game(f"b{era}", "p2", f" {ID} ", answer=True),
        [b"game_id", b"c%d" % era, b"white", ID.encode(), b"black", b"p3", b"mode", b"offline"],
        game(f"d{era}", OLD_ID, "p4"),
        game(f"e{era}", "p4", "p5"),
        annulled(f"e{era}", reason=f"{name} moved for p4, says quixo2"),
        game(f"a{era}", "p1", ID, type="game.corrected", event_id=f"fix{era}", reason=f"{ID} lost"),
        game(f"b{era}", "p2", "p6"),
        rating_set(ID, "chess", 1700 + era, games=30, name=name),
        correction("player.renamed", player_id=ID, name=name),
        correction("player.banned", player_id=ID, reason=f"{name} cheats"),
        game(None, ID, "p7"),
        correction("player.banned", player_id=ID, banned=False),
        correction("player.merged", player_id=OLD_ID, into=ID),
        game(None, ID, "p1", result="won"),
        game(None, ID, ID),
        {"pad": "x" * 1012, "white_name": name} | game(None, ID, "p1", pgn="x" * 300_000),
        {"white_name": name, "pad": "x" * 20_000} | game(None, ID, "p1"),
        [b"data", b"\xff\xfe" * 200 + f"{ID} {name}".encode()],
        [b"data", json.dumps(game(None, ID, "p1", white_name=name)).encode()[:-1]],
    ]


def traces(site, folder=None):
    """Where the id or a name is, but for the streams that expire by themselves."""
    stores = {key.decode(): repr(value).encode() for key, value in site.dump().items()}
    for key, value in site.dump().items():
        if key.endswith(b":journal"):
            stores["pages"] = b"".join(
                zstandard.decompress(v) for k, v in value.items() if k.isdigit()
            )
    for letter in site.cli("dead", "list", "--json", "--limit", 1000).json:
        if encoded := letter.get("entry_base64"):
            stores[letter["log_id"]] = b"".join(map(base64.b64decode, encoded.split()))
    for path in folder.iterdir() if folder else ():
        stores[path.name] = (gzip.open if ".gz" in path.name else open)(path, "rb").read()
    stores |= site.database_bytes()
    words = re.compile(rb"quixo(?!2)|quentin|ixley|querida", re.IGNORECASE)
    expiring = [site.key("changes")]
    return sorted(
        name for name, held in stores.items() if words.search(held) and name not in expiring
    )


def numbers(site):
    """All that the other players can see, but for who their opponents were."""
    seen = {key: value for key, value in site.standings().items() if key[1] in OTHERS}
    for player_id in OTHERS:
        rows = site.client.history(player_id, limit=1000).rows
        seen[player_id] = [row.model_dump(exclude={"opponent_id", "note"}) for row in rows]
        seen[player_id].append(site.client.player(player_id).name)
    return seen


def rules_file(folder, preset, **changes):
    path = folder / "rules.toml"
    path.write_text(tomlkit.dumps(ruleset(preset, **changes).definition()))
    return path


def erasures(site):
    return [PlayerErased(**each) for each in site.changes() if each["type"] == "player.erased"]


@pytest.mark.parametrize("preset", ["elo", "glicko2"])
def test_nothing_is_left_of_a_player_in_a_busy_realm_with_a_trimmed_log(site, tmp_path, preset):
    folder = tmp_path / "archive"
    changes = {"pools": {"per_game": True}, "board": {"announce_top": 20}}
    site.rate(*life(0), ruleset=rules_file(tmp_path, preset, games_per_pair_per_day=3, **changes))
    site.cli("archive", folder, "--trim")
    site.rate(*life(1))
    site.cli("archive", folder)
    site.rate(*life(2))
    stop, sent = threading.Event(), []

    def produce():
        while not stop.wait(0.01):
            sent.extend(site.send(game(None, "busy1", "busy2")))

    with site.working():
        site.cli("set", ID, "chess", 1800, "--event-id", "by-hand")
        before, producer = numbers(site), threading.Thread(target=produce)
        assert len(traces(site, folder)) > 10
        producer.start()
        try:
            result = site.cli("erase", OLD_ID, "--archive", folder, "--json").json
        finally:
            stop.set()
            producer.join()

    assert (result["erased"], result["switched"]) == ([OLD_ID, ID], True)
    assert traces(site, folder) == []
    assert numbers(site) == before
    assert [event.player_id for event in erasures(site)] == [OLD_ID, ID]
    assert not site.redis.hexists(site.key("digests"), "by-hand")
    assert len(site.client.history("busy1", limit=10_000).rows) == len(sent)
    assert site.status()["lost"] == 0
    site.cli("verify", "--archive", folder)

    def assert_unlisted():
        assert any(is_alias(player_id) for _, player_id in site.standings())
        assert not any(is_alias(player_id) for _, player_id in site.boards())
        assert "erased" not in repr(site.dump()[site.key("names").encode()])

    assert_unlisted()
    assert site.cli("replay", "--archive", folder, "--json").json["players_changed"] == 0
    assert_unlisted()
    site.cli("archive", folder)
    site.start_afresh()
    site.cli("restore", folder)
    assert (numbers(site), traces(site, folder)) == (before, [])
    assert_unlisted()


def test_a_resent_game_is_a_duplicate_and_a_new_one_starts_a_new_player(site, tmp_path):
    guest = {"id": "guest", "kind": "guest"}
    old = game(white="zoe", answer=True), table(side(1, "zoe", guest), side(2, "ben"), answer=True)
    site.rate(*old, ruleset=rules_file(tmp_path, "elo", rate_guests=True))
    site.cli("erase", "zoe")
    site.rate(*old)
    answers = [json.loads(each["data"]) for _, each in site.redis.xrange(site.key("answers"))]
    assert [answer["outcome"] for answer in answers] == ["applied"] * 2 + ["duplicate"] * 2
    for first, again in zip(answers[:2], answers[2:], strict=True):
        was, now = ({c["player_id"]: c["delta"] for c in a["changes"]} for a in (first, again))
        assert now == was
    assert "guest" in now
    with pytest.raises(NotFound):
        site.client.player("zoe")
    site.rate(game(white="zoe"))
    assert {each.games for each in site.client.player("zoe").pools.values()} == {1}
    assert site.cli("erase", "zoe", "--json").json["log_entries"] == 3
    assert site.status()["counts"]["duplicate"] == 2
    site.cli("verify")


def test_consumer_groups_keep_their_places_and_unread_entries_are_rewritten(site):
    redis, log, dead = site.redis, site.key("events"), site.key("dead")
    ids = site.rate(game(white=ID), game(), game(white=ID, result="won"), game(), game())
    ids += site.send(game(white=ID))
    for stream in (log, dead):
        redis.xgroup_create(stream, "stats", "0")
        redis.xreadgroup("stats", "one", {stream: ">"}, count=3)
    redis.xack(log, "stats", ids[1])
    redis.xclaim(log, "stats", "two", 0, [ids[2]], idle=50_000)
    redis.xgroup_createconsumer(log, "stats", "idle")
    redis.xgroup_create(log, "later", "$")

    def seen(stream):
        info = redis.xinfo_stream(stream)
        pending = redis.xpending_range(stream, "stats", "-", "+", 10)
        return (
            [log_id for log_id, _ in redis.xrange(stream)],
            [info[name] for name in ("entries-added", "last-generated-id", "length")],
            redis.xinfo_groups(stream),
            [
                each | {"time_since_delivered": each["time_since_delivered"] >= 50_000}
                for each in pending
            ],
        )

    heard = []
    waiting = threading.Thread(
        target=lambda: heard.append(redis.xreadgroup("later", "c", {log: ">"}, block=4000))
    )
    redis.xgroup_createconsumer(log, "later", "c")
    before = [seen(log), seen(dead)]
    erase(site.realm, Request([ID]), once(waiting.start, "Comparing"))
    assert [seen(log), seen(dead)] == before
    assert traces(site) == []
    (new,) = site.rate(game())
    waiting.join()
    assert new in repr(heard)
    assert site.status()["counts"]["rated"] == 6
    site.cli("verify")


class Killed(BaseException):
    pass


KILLED_IN = {
    "copying the log": (switch.Erasure, "_may_switch"),
    "between the two switches": (switch.Erasure, "_start_of_switch"),
    "rewriting the archive": (Archive, "save_manifest"),
    "dropping the old log": (command, "drop_logs"),
}


@pytest.mark.parametrize("step", KILLED_IN)
@pytest.mark.parametrize("first", [[], ["run", "--drain"]])
def test_killed_at_any_step_a_second_run_finishes(on_either, tmp_path, monkeypatch, step, first):
    site, folder = on_either, tmp_path / "archive"
    site.rate(
        *games(70), game(white=ID, black="p1"), game(white="quixo2"), game(white=ID, result=1)
    )
    site.cli("archive", folder, "--trim")
    site.offload()
    site.rate(game(white=ID, black="p2", answer=True))
    before = numbers(site)

    def die(*_, **__):
        raise Killed

    with monkeypatch.context() as patch, pytest.raises(Killed):
        patch.setattr(*KILLED_IN[step], die)
        patch.setattr(command, "suppress", die)
        erase(site.realm, Request([ID], folder))
    if first:
        site.cli(*first)
    site.cli("erase", ID, "--archive", folder)
    assert (traces(site, folder), numbers(site), len(erasures(site))) == ([], before, 1)
    assert len(list(folder.iterdir())) == len(Archive.open(folder).manifest.segments) + 1
    site.cli("verify", "--archive", folder)


@pytest.mark.parametrize("loss", ["emptied", "rolled back", "rolled back to before any worker"])
def test_healing_never_brings_them_back(on_either, loss):
    site = on_either
    site.send(*life(0))
    snapshots = {"emptied": {}, "rolled back to before any worker": site.snapshot()}
    site.rate(ruleset="elo")
    snapshots["rolled back"] = site.snapshot()
    site.rate(*life(1))
    site.cli("erase", ID)
    before = numbers(site), site.status()["counts"]
    site.roll_back(snapshots[loss])
    site.rate()
    assert (traces(site), (numbers(site), site.status()["counts"])) == ([], before)
    if loss == "rolled back":
        assert {event.player_id for event in erasures(site)} == {ID, OLD_ID}
    site.cli("verify")


def test_a_backup_of_the_database_from_before_is_refused(on_sqlite):
    on_sqlite.rate(game(white=ID))
    backup = on_sqlite.database.back_up()
    on_sqlite.cli("erase", ID)
    on_sqlite.database.put_back(backup)
    assert "before an `erase`" in on_sqlite.cli("run", "--drain", status=1).err


def test_it_refuses_without_the_realms_database(site):
    site.rate(game(white=ID))
    note = site.redis.hget(site.key("realm"), "database")
    site.redis.hset(site.key("realm"), "database", note.replace("/rating-worker/", "/far/"))
    assert "cannot be reached" in site.cli("erase", ID, status=1).err


def test_an_open_transaction_is_named_and_a_second_run_finishes(on_sqlite, monkeypatch):
    site = on_sqlite
    site.rate(game(white=ID))
    monkeypatch.setattr("rating_worker.store.database.sqlite._PATIENCE_SECONDS", 0.2)
    with closing(sqlite3.connect(site.database.file)) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT * FROM rating_realm").fetchall()
        assert "keeps a transaction open" in site.cli("erase", ID, status=1).err
    site.cli("erase", ID)
    assert traces(site) == []


def test_an_older_copy_of_the_archive_is_refused_and_any_archive_catches_up(site, tmp_path):
    folder, copy = tmp_path / "archive", tmp_path / "copy"
    site.rate(game(white=ID), game())
    site.cli("archive", folder)
    shutil.copytree(folder, copy)
    site.rate(game(white=ID))
    site.cli("archive", folder, "--trim")
    assert "older copy" in site.cli("erase", ID, "--archive", copy, status=1).err
    assert "archive still has" in site.cli("erase", ID).err
    site.cli("archive", folder)
    site.cli("erase", ID, "--archive", copy)
    assert traces(site, folder) == traces(site, copy) == []


def test_an_id_that_was_never_a_players_is_not_found(site):
    site.rate(
        game(game="chess", event="chess"), [b"data", b"{chess"], annulled("g", reason="chess")
    )
    before = site.dump()
    assert site.cli("erase", "chess", "--json").json["not_found"] == ["chess"]
    assert site.dump() == before


def test_beside_idle_players_it_erases_one_who_was_merged_or_annulled(site, tmp_path):
    rules = rules_file(tmp_path, "elo", board={"inactive_after_days": 30})
    merge = correction("player.merged", player_id=OLD_ID, into=ID)
    played = game("g", ID), game(white=OLD_ID, black="cy"), game(white="di", black="ed")
    site.rate(*played, annulled("g"), merge, ruleset=rules)
    assert site.boards() == {}
    assert site.cli("erase", ID, "--json").json["erased"] == [ID, OLD_ID]
    assert traces(site) == []
    site.cli("verify")


def test_once_changes_have_expired_a_fresh_snapshot_has_no_trace(tmp_path):
    with RedisServer("rdbcompression no") as server, Site(server) as site:
        site.rate(game(white=ID, answer=True))
        site.cli("erase", ID)
        site.rate(game(answer=True))
        site.cli("run", "--drain", "--max-changes", 2)
        server.redis.save()
        assert ID.encode() not in (server.directory / "dump.rdb").read_bytes()


@pytest.mark.slow
def test_postgresql_keeps_no_statistics_of_them(on_postgres):
    site = on_postgres
    site.rate(*(game(white=ID, rated=bool(n % 2)) for n in range(200)))
    site.offload()
    site.database.execute("ANALYZE")
    assert site.database.execute("SELECT * FROM pg_stats WHERE tablename LIKE 'rating%'") == []


@pytest.mark.parametrize("harm", ["standing", "history"])
def test_it_switches_only_if_the_numbers_are_the_same(site, tmp_path, monkeypatch, harm):
    site.rate(game(white=ID), game(white=ID, rated=False))
    site.cli("archive", tmp_path)
    if harm == "standing":
        wrong = site.standings()["fast", ID] | {"wins": 7}
        site.redis.hset(site.key("ratings:fast"), ID, json.dumps(wrong))
    else:
        rewrite = command.Rewriter._entry
        monkeypatch.setattr(
            command.Rewriter,
            "_entry",
            lambda *given: [
                f.replace(b'"white","rated":f', b'"draw","rated":f') for f in rewrite(*given)
            ],
        )
    before = site.dump(), sorted(tmp_path.iterdir())
    for dry_run in (["--dry-run"], []):
        assert harm in site.cli("erase", ID, "--archive", tmp_path, *dry_run, status=1).err
    assert (site.dump(), sorted(tmp_path.iterdir())) == before


def test_a_dry_run_counts_the_same_and_changes_nothing(site, tmp_path):
    site.rate(*life(0), game(f"{ID}_vs_ben", ID), ruleset="elo")
    site.cli("archive", tmp_path)
    before = site.dump(), sorted(tmp_path.iterdir())
    arguments = "erase", ID, "nobody", "--archive", tmp_path
    assert "Would erase 2 players" in site.cli(*arguments, "--dry-run").out
    foreseen = site.cli(*arguments, "--dry-run", "--json").json
    assert (site.dump(), sorted(tmp_path.iterdir())) == before
    ran = site.cli(*arguments, "--json")
    for result in (foreseen, done := ran.json):
        del result["changes_expire_at"], result["answers_expire_at"]
    assert done == foreseen | {"switched": True}
    assert (done["not_found"], done["kept_ids"]) == (["nobody"], [f"{ID}_vs_ben"])
    assert f"{ID}_vs_ben" in ran.err


def test_ids_come_from_a_file_as_people_save_it(site, tmp_path):
    site.rate(game(white="zoë"), game(white=42))
    (path := tmp_path / "ids.txt").write_bytes("\ufeffzoë \r\n\r\n42\r\nzoë".encode())
    assert site.cli("erase", "--file", path, "--json").json["erased"] == ["zoë", "42"]
    assert "Found nothing" in site.cli("erase", "--file", path).out
    for content, problem in ((b"", "at least one"), (b"\xff", "UTF-8"), (b"a\nb\tc", "Line 2")):
        path.write_bytes(content)
        assert problem in site.cli("erase", "--file", path, status=2).err


@pytest.mark.parametrize("when", ["waiting", "applied meanwhile"])
def test_a_merge_that_it_has_not_seen_applied_stops_it(site, when):
    site.rate(game(white=ID))
    merge = correction("player.merged", player_id="ben", into=ID)
    meanwhile = once(lambda: (site.send if when == "waiting" else site.rate)(merge))
    with pytest.raises(RatingError, match="merges one of these"):
        erase(site.realm, Request([ID]), meanwhile)
    site.rate()
    assert erase(site.realm, Request([ID])).erased == [ID, "ben"]


def test_those_who_move_up_are_announced(site, tmp_path):
    site.rate(game(white=ID), ruleset=rules_file(tmp_path, "elo", board={"announce_top": 5}))
    heard = len(site.changes())
    site.cli("erase", ID)
    assert [(c["player_id"], c.get("new_rank")) for c in site.changes()[heard:]] == [
        (ID, None),
        ("ben", 1),
    ]


def test_the_documented_ops_user_can_erase():
    with RedisServer(*documented_users()) as server, Site(server) as site:
        site.rate(game(white=ID))
        site.redis.xgroup_create(site.key("events"), "stats", "0")
        site.redis.xreadgroup("stats", "one", {site.key("events"): ">"})
        with Site(server, f"redis://ops:ops@127.0.0.1:{server.port}") as ops:
            ops.cli("erase", ID)
        assert traces(site) == []


def test_the_worker_logs_no_id_or_name(site):
    site.send(game("g", ID), game("g", "p1"))
    logged = site.cli("run", "--drain").err
    assert ("entries_rejected" in logged, ID in logged, "p1" in logged) == (True, False, False)
