import subprocess
import sys

import httpx
import pytest
from fastapi.testclient import TestClient

from rating_worker.web.app import create_app
from tests.support.events import game, games

ROUTES = [
    "/",
    "/?around=ana",
    "/player?id=ana",
    "/game?id=g",
    "/search?q=an",
    "/rules",
    "/status",
    "/v1/leaderboard?pool=fast&around=ana",
    "/v1/player?id=ana",
    "/v1/standings?pool=fast&id=ana&id=ben",
    "/v1/history?id=ana",
    "/v1/game?id=g",
    "/v1/preview?first=ana&second=ben",
    "/v1/friends?pool=fast&id=ana&id=ben",
    "/v1/pools",
    "/v1/search?q=an",
    "/v1/status",
    "/audit",
    "/v1/audit",
    "/tournament?name=Cup",
    "/v1/tournament?name=Cup",
]


@pytest.mark.parametrize("odd", ["a/b c", "..", "Ελένη?#&+%2F", "x" * 128])
def test_any_valid_id_works_and_the_answers_are_the_command_lines(site, web, odd):
    site.rate(game(odd, white=odd))

    def get(route, **query):
        return web.get(f"/v1/{route}", params=query).json()

    assert get("player", id=odd) == site.cli("player", odd, "--json").json
    assert get("game", id=odd) == site.cli("game", odd, "--json").json
    assert get("history", id=odd)["rows"] == site.cli("history", odd, "--json").json
    assert get("preview", first=odd, second="ben") == site.cli("preview", odd, "ben", "--json").json
    assert get("leaderboard", pool="fast", around=odd, limit=1)["rows"][0]["player_id"] == odd
    assert get("search", q=odd.upper()) == [{"player_id": odd, "name": odd}]
    standings = get("standings", pool="fast", id=[odd, "nobody"])
    assert (standings[odd]["rating"], standings["nobody"]) == (1220, None)


@pytest.mark.parametrize(
    ("path", "status", "words"),
    [
        ("player?id=nobody", 404, "no player 'nobody'"),
        ("game?id=bad", 404, "was rejected"),
        ("leaderboard?pool=blitz", 404, "fast, slow"),
        ("nothing", 404, "/docs lists every route"),
        ("players?id=ana", 404, "Did you mean /v1/player?"),
        ("player/ana", 404, "Ids go in the query"),
        ("tournament?name=none", 404, "No game has the tournament"),
        ("player", 422, "id: Field required"),
        ("history?id=ana&limit=101", 422, "limit: "),
        ("history?id=ana&cursor=9-9-9", 422, "cursor"),
        ("standings?pool=fast" + "&id=a" * 101, 422, "at most 100"),
        ("preview?first=ana&second=ana", 422, "two different ids"),
    ],
)
def test_a_failure_has_its_status_and_one_message(site, web, path, status, words):
    site.rate(game(), game("bad", rated=None))
    response = web.get(f"/v1/{path}")
    assert response.status_code == status
    assert words in response.json()["detail"]


def test_every_route_is_503_while_redis_is_down(own_site):
    own_site.rate(game("g", tournament="Cup"))
    web = TestClient(create_app(own_site.realm, public=False))
    assert {web.get(route).status_code for route in ROUTES} == {200}
    own_site.server.kill()
    for route in ROUTES:
        response = web.get(route)
        assert response.status_code == 503
        # A program is told the cause. A visitor is not.
        assert ("Cannot reach Redis" in response.text) == route.startswith("/v1")
    outside = TestClient(create_app(own_site.realm, public=True)).get("/")
    assert (outside.status_code, "127.0.0.1" in outside.text) == (503, False)


def test_no_route_asks_more_of_redis_as_games_pile_up(site, web):
    def commands_and_bytes(route):
        site.redis.config_resetstat()
        assert web.get(route).status_code == 200
        stats = site.redis.info("stats")
        return stats["total_commands_processed"], stats["total_net_output_bytes"]

    site.rate(game("g", tournament="Cup"), *(game() for _ in range(150)), *games(500, players=200))
    commands_and_bytes("/")
    # A player's page stops growing only at a longer history, which test_career.py tries.
    before = {route: commands_and_bytes(route) for route in ROUTES if route != "/player?id=ana"}
    site.rate(*games(20_000, players=2000, seed=2), *(game() for _ in range(1500)))
    for route, (commands, size) in before.items():
        now = commands_and_bytes(route)
        # Its rows may straddle one more page, and a board's ratings fill more of its 32 bands.
        assert now[0] <= commands + (16 if route.partition("?")[0] == "/" else 2), route
        assert now[1] <= size * 1.3 + 2000, route


def test_serve_is_on_loopback_and_read_only_and_names_a_port_in_use(site, serve):
    site.rate(game())
    with serve() as url:
        assert url.startswith("http://127.0.0.1:")
        assert httpx.post(f"{url}v1/status", trust_env=False).status_code == 405
        port = httpx.URL(url).port
        assert "another --host or --port" in site.cli("serve", "--port", port, status=2).err


def test_schemathesis_finds_nothing(site, serve, tmp_path):
    site.rate(game("0", white="0"), game(result="?"))
    (tmp_path / "schemathesis.toml").write_text("[parameters]\nwait = 0.001\n")
    # The schema cannot say that two ids must differ, or which cursors exist.
    checks = ["--checks", "all", "--exclude-checks", "positive_data_acceptance"]
    with serve() as url:
        command = [sys.executable, "-m", "schemathesis.cli", "run", f"{url}openapi.json", *checks]
        budget = ["--seed", "1", "--max-examples", "25", "--no-color"]
        done = subprocess.run([*command, *budget], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "Tested: 15" in done.stdout
