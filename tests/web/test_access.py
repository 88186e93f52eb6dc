"""Every route under every kind of access."""

import asyncio
import base64
import re
import time

import httpx
import pytest
from fastapi.testclient import TestClient

from rating_worker.web import throttle
from rating_worker.web.app import create_app
from rating_worker.web.logins import Tokens
from tests.support.events import adopted, annulled, correction, game, rating_set
from tests.support.pages import text_of

ALL = Tokens("read-me", "write-me", (("maria", "marias"), ("li", "lis")))
QUERY = {"id": "ana", "pool": "fast", "first": "ana", "second": "ben", "q": "a", "rating": 1200}
QUERY["name"] = "Cup"
ACTIONS = "annul correct reinstate annul-tournament rename hide unhide ban unban merge set retry"
ROUTES = {
    "open": ["GET /openapi.json", "GET /docs", "GET /docs.json"],
    "files": ["GET /static/style.css", "GET /docs-files/swagger-ui.css"],
    "boards": ["GET /", "GET /rules", "GET /v1/leaderboard"],
    "players": [
        *(f"GET /{page}" for page in ("player", "game", "search", "tournament")),
        *(f"GET /v1/{route}" for route in ("player", "game", "search", "tournament", "history")),
        *(f"GET /v1/{route}" for route in ("standings", "preview", "friends", "nearby", "pools")),
    ],
    "internal": [
        *(f"GET /{page}" for page in ("status", "audit", "suspects")),
        *(f"GET /v1/{route}" for route in ("status", "audit", "suspects", "changes")),
    ],
    "events": ["POST /v1/events"],
    "signing in": ["POST /sign-in", "POST /sign-out"],
    "download": ["GET /v1/export"],
    "console": [f"POST /{name}" for name in (*ACTIONS.split(), "look-again")],
    "admin": [f"POST /v1/{name}" for name in ACTIONS.split()],
}
READING = {"boards", "players", "internal"}
STAFF_ONLY = {"tokens": Tokens(staff=ALL.staff)}
# The server's settings, who asks, and the groups of routes that they get.
ACCESS = [
    ({}, None, READING),
    ({"host": "127.0.0.1"}, None, READING),
    ({"host": "::1", "tokens": Tokens(write="write-me")}, None, READING),
    ({"host": "0.0.0.0"}, None, {"boards", "players"}),
    (
        {"host": "0.0.0.0", "tokens": Tokens(write="write-me")},
        "write-me",
        {"boards", "players", "events"},
    ),
    ({"visitors": "nothing"}, None, set()),
    ({"visitors": "boards"}, None, {"boards"}),
    ({"visitors": "players"}, None, {"boards", "players"}),
    ({"public": True, "tokens": ALL}, None, {"boards"}),
    ({"public": True, "tokens": ALL}, "marias", {"boards"}),
    ({"tokens": Tokens(read="read-me")}, None, {"boards"}),
    (STAFF_ONLY, None, {"boards", "signing in"}),
    (STAFF_ONLY, "", {"signing in"}),
    (STAFF_ONLY, ("anybody", ""), {"signing in"}),
    ({"tokens": ALL}, None, {"boards", "signing in"}),
    ({"tokens": ALL, "visitors": "nothing"}, None, {"signing in"}),
    ({"tokens": ALL, "visitors": "players"}, None, {"boards", "players", "signing in"}),
    ({"tokens": ALL, "visitors": "players"}, "wrong", {"signing in"}),
    ({"tokens": ALL}, "write-me", {"events", "signing in"}),
    ({"tokens": ALL}, ("anybody", "write-me"), {"signing in"}),
    ({"tokens": ALL, "visitors": "nothing"}, "read-me", {*READING, "signing in"}),
    ({"tokens": ALL}, ("", "read-me"), {*READING, "signing in"}),
    ({"tokens": ALL}, ("maria", "marias"), {*READING, "signing in"}),
    ({"tokens": ALL}, "lis", {*READING, "signing in", "download", "admin"}),
    ({"tokens": ALL}, "a session", {*READING, "signing in", "download", "console"}),
]
SECRETS = "told by cy|the-moderator"


@pytest.fixture
def unthrottled(monkeypatch):
    monkeypatch.setattr(throttle, "SECONDS_A_TRY", 0)


def client(site, public=False, **settings):
    app = create_app(site.realm, public, **settings)
    return TestClient(app, "http://localhost", follow_redirects=False)


def sign_in(web, token="marias"):
    """Returns what its forms must carry."""
    assert web.post("/sign-in", data={"token": token}).status_code == 303
    return re.search('name="csrf" value="(.*?)"', web.get("/rules").text)[1]


def every_route(routes):
    for route in routes:
        if inner := getattr(route, "original_router", None):
            yield from every_route(inner.routes)
        elif methods := getattr(route, "methods", None):
            yield from (f"{method} {route.path}" for method in methods - {"HEAD"})
        else:
            yield next(it for it in ROUTES["files"] if it.startswith(f"GET {route.path}/"))


def test_the_table_knows_every_route(site):
    served = every_route(client(site, tokens=ALL).app.routes)
    assert sorted(served) == sorted(route for group in ROUTES.values() for route in group)


@pytest.mark.parametrize(("settings", "who", "groups"), ACCESS)
def test_each_kind_of_access_gets_its_routes_and_no_others(
    site, unthrottled, settings, who, groups
):
    why = {"reason": "told by cy", "actor": "the-moderator"}
    first = game("ana", tournament="Cup")
    site.rate(first, annulled("ana", **why), correction("game.corrected", **first, **why))
    site.rate(rating_set("ana", "fast", 1500, **why), annulled("x", reason="told by cy" * 30))
    site.rate(*(correction(f"player.{it}", player_id="ana", **why) for it in ("banned", "hidden")))
    web, form = client(site, **settings), {"token": "marias"}
    if who == "a session":
        form = {"csrf": sign_in(web), "token": "marias"}
    elif isinstance(who, tuple):
        web.auth = who
    elif who is not None:
        web.headers["Authorization"] = f"Bearer {who}"
    before, cookies, got, told = site.dump(), httpx.Cookies(web.cookies), {}, set()
    # Signing out comes last.
    for group in sorted(ROUTES, key=lambda group: group == "signing in"):
        for route in reversed(ROUTES[group]):
            method, path = route.split()
            web.cookies = cookies
            if method == "GET":
                response = web.get(path, params=QUERY)
                assert web.head(path, params=QUERY).status_code == response.status_code
            else:
                # With no fields, a request that is let in is refused only as incomplete.
                response = web.post(path, data=form)
            statuses = {200} if method == "GET" else {303, 422}
            got[route] = response.status_code in statuses
            assert got[route] or response.status_code in (401, 403, 404), route
            if re.search(SECRETS, response.text):
                told.add(route)
            if "internal" in groups and who and group in READING:
                assert response.headers["cache-control"] == "no-store"
    expected = {*groups, "open", "files"}
    assert got == {route: group in expected for group in ROUTES for route in ROUTES[group]}
    with_reasons = {"/player", "/game", "/audit", "/status", "/v1/history", "/v1/game", "/v1/audit"}
    has_login = "internal" in groups and who
    assert told - {"GET /v1/export"} == {f"GET {path}" for path in with_reasons if has_login}
    assert site.dump() == before


def test_a_visitor_learns_nothing_of_a_rejected_game(site):
    site.rate(game(), game("bad", result="secret"))
    web = client(site, visitors="players")
    assert web.get("/v1/game?id=bad").json()["state"] == "unknown"
    assert "There is no game" in text_of(web.get("/game?id=bad"), 404)
    assert "secret" in client(site).get("/v1/game?id=bad").text


def test_a_ruleset_that_cuts_names_keeps_visitors_to_the_boards_even_if_adopted_later(site):
    site.rate(game(white="secret-id", white_name="Anastasia"), ruleset="elo")
    servers = [client(site, host="0.0.0.0"), client(site, visitors="players", tokens=ALL)]
    assert {web.get("/player?id=secret-id").status_code for web in servers} == {200}
    site.rate(adopted("pawnly"))
    for web in servers:
        assert web.get("/player?id=secret-id").status_code in (401, 403)
        for path in ("/", "/?around=secret-id", "/v1/leaderboard?pool=overall", "/v1/search?q=a"):
            assert not re.search(
                "secret-id|Anastasia", re.sub('value=".*?"', "", web.get(path).text)
            )
        assert "Anas…" in web.get("/").text
    refusal = site.cli("serve", "--port", 0, "--visitors", "players", status=2).err
    assert "Give --visitors boards" in refusal


@pytest.mark.parametrize(
    ("host", "status"),
    [
        *((host, 200) for host in ("localhost:8000", "LOCALHOST", "127.0.0.2", "[::1]:80")),
        *((host, 200) for host in ("app.localhost", "ratings.example:8443", "ratings.example.")),
        *((host, 400) for host in ("evil.example", "localhost.evil.example", "127.0.0.1.evil.io")),
        *((host, 400) for host in ("", "evil.example:80@localhost", "10.0.0.1", "notlocalhost")),
    ],
)
def test_without_a_login_a_loopback_server_answers_only_to_its_own_names(site, host, status):
    site.rate(game())
    web = client(site, host="127.0.0.1", allowed_hosts=["Ratings.example"])
    for path in ("/", "/v1/status", "/static/style.css"):
        response = web.get(path, headers={"Host": host})
        assert (response.status_code, "--allow-host" in response.text) == (status, status == 400)
    for other in ({"tokens": ALL}, {"public": True}, {"host": "0.0.0.0"}):
        web = client(site, **{"host": "127.0.0.1"} | other)
        assert web.get("/", headers={"Host": host}).status_code == 200


@pytest.mark.parametrize(
    "header",
    [
        b"Bearer write-me",
        b"Bearer read-m",
        b"Bearer",
        b"read-me",
        b"Token read-me",
        b"Bearer r\xe9ad-me",
        b"Basic \xff=",
        b"Basic " + base64.b64encode(b"read-me:"),
    ],
)
def test_a_wrong_token_is_401_on_any_route(site, header):
    site.rate(game())
    web = client(site, tokens=ALL)
    for path in ("/v1/player?id=ana", "/v1/leaderboard?pool=fast"):
        response = web.get(path, headers=[(b"Authorization", header)])
        assert (response.status_code, response.headers["WWW-Authenticate"][:5]) == (401, "Basic")


def test_only_a_staff_token_signs_in_and_it_leads_back_to_one_of_our_pages(site):
    site.rate(game())
    web = client(site, tokens=ALL)
    for token in ("write-me", "read-me", "", "maria"):
        refused = web.post("/sign-in", data={"token": token})
        assert (refused.status_code, refused.cookies) == (401, httpx.Cookies())
    assert 'name="page" value="player?id=ana"' in web.get("/player?id=ana").text
    for page, target in (("player?id=a", "./player?id=a"), ("//evil.io", "./"), ("a\nb", "./")):
        done = web.post("/sign-in", data={"token": "lis", "page": page})
        assert done.headers["location"] == target
    assert re.search("httponly; samesite=lax$", done.headers["set-cookie"])
    assert "Signed in as li" in text_of(web.get("/"))
    behind_tls = web.post("/sign-in", data={"token": "lis"}, headers={"X-Forwarded-Proto": "https"})
    assert behind_tls.headers["set-cookie"].endswith("; secure")
    assert "set-cookie" not in client(site, tokens=ALL).get("/").headers


def test_a_session_ends_with_its_token_its_time_or_signing_out_and_not_before(site, monkeypatch):
    def status(staff, cookies):
        other = client(site, tokens=Tokens(staff=staff))
        other.cookies = cookies
        return other.get("/v1/status").status_code

    site.rate(game())
    web = client(site, tokens=ALL)
    csrf, cookies = sign_in(web), httpx.Cookies(web.cookies)
    assert status(ALL.staff, cookies) == status(ALL.staff[:1], cookies) == 200
    assert status(ALL.staff[1:], cookies) == status((("maria", "new"),), cookies) == 401
    assert web.post("/sign-out").status_code == 403
    assert web.post("/sign-out", data={"csrf": csrf}).status_code == 303
    assert web.get("/v1/status").status_code == 401
    web.cookies = cookies
    assert web.get("/v1/status").status_code == 401
    tomorrow = time.time() + 13 * 3600
    monkeypatch.setattr(time, "time", lambda: tomorrow)
    assert status(ALL.staff, cookies) == 401


def test_one_persons_token_cannot_make_anothers_session(site):
    site.rate(game())
    own = client(site, tokens=Tokens(staff=(("maria", "lis"),)))
    sign_in(own, "lis")
    web = client(site, tokens=ALL)
    web.cookies = own.cookies
    assert web.get("/v1/status").status_code == 401


@pytest.mark.parametrize(
    ("csrf", "headers", "status"),
    [
        ("own", {"Origin": "http://localhost"}, 200),
        ("own", {"Origin": "https://site.example", "X-Forwarded-Host": "site.example"}, 200),
        ("own", {"Origin": "https://site.example", "Sec-Fetch-Site": "same-origin"}, 200),
        ("own", {"Origin": "http://localhost:3000"}, 403),
        ("own", {"Origin": "null"}, 403),
        ("own", {"Sec-Fetch-Site": "same-site"}, 403),
        ("another's", {}, 403),
        ("none", {}, 403),
    ],
)
def test_a_form_counts_only_from_a_page_of_its_own_session(site, csrf, headers, status):
    site.rate(game("g"))
    web = client(site, tokens=ALL)
    keys = {"own": sign_in(web), "another's": sign_in(client(site, tokens=ALL)), "none": ""}
    form = {"game_id": "g", "csrf": keys[csrf]}
    assert web.post("/annul", data=form, headers=headers).status_code == status
    signing_in = web.post("/sign-in", data={"token": "lis"}, headers=headers)
    assert signing_in.status_code == (403 if headers and status == 403 else 303)


def test_guessing_is_slowed_by_any_door_and_locks_no_known_caller_out(site, monkeypatch):
    async def guesses():
        transport = httpx.ASGITransport(create_app(site.realm, False, tokens=ALL))
        async with httpx.AsyncClient(transport=transport, base_url="http://localhost") as web:

            async def status(token, by_form=False):
                if by_form:
                    return (await web.post("/sign-in", data={"token": token})).status_code
                bearer = {"Authorization": f"Bearer {token}"}
                return (await web.get("/v1/pools", headers=bearer)).status_code

            assert await status("read-me") == 200
            wrong = [status(f"guess-{n}", by_form=n % 2) for n in range(40)]
            began = time.monotonic()
            guessing = asyncio.gather(*wrong)
            await asyncio.sleep(0.3)
            assert await status("read-me") == 200
            statuses = await guessing
            assert time.monotonic() - began > 1.5
            assert statuses.count(401) <= throttle.FREE_TRIES + 4 and set(statuses) == {401, 429}
            began = time.monotonic()
            assert await status("marias") == 200 and time.monotonic() - began >= 0.5

    site.rate(game())
    monkeypatch.setattr(throttle, "SECONDS_A_TRY", 0.6)
    monkeypatch.setattr(throttle, "_LONGEST_WAIT_SECONDS", 2)
    asyncio.run(guesses())


@pytest.mark.parametrize(
    ("staff", "flags", "cure"),
    [
        ("s3cret", [], "maria:TOKEN"),
        ("maria:s3cret,li:", [], "Entry 2"),
        ("maria:s3cret,li:s3cret", [], "one for each person"),
        ("maria:s3cret-write", [], "read or write token"),
        ("", ["--public", "--visitors", "players"], "Give one"),
        ("", ["--allow-host", "https://a.example/"], "no scheme"),
    ],
)
def test_a_wrong_setting_names_its_cure_and_no_token(site, monkeypatch, staff, flags, cure):
    monkeypatch.setenv("RATING_STAFF", staff)
    monkeypatch.setenv("RATING_WRITE_TOKEN", "s3cret-write")
    refusal = site.cli("serve", "--port", 0, *flags, status=2).err
    assert cure in refusal and "s3cret" not in refusal


def test_serve_takes_its_settings_from_the_environment_and_logs_no_token(site, monkeypatch):
    monkeypatch.setenv("RATING_READ_TOKEN", "read-me\n")
    monkeypatch.setenv("RATING_STAFF", " maria : read-m:aria , li:read-li,\n")
    monkeypatch.setenv("RATING_VISITORS", "nothing")
    site.rate(game())
    with site.process("serve", "--port", 0) as process:
        log = process.stderr.readline()
        with httpx.Client(base_url=log.split()[1], trust_env=False) as web:
            tokens = {"read-you": 401, "read-me": 200, "read-m:aria": 200, "read-li": 200}
            for token, status in tokens.items():
                response = web.get("/v1/status", headers={"Authorization": f"Bearer {token}"})
                log += response.text
                assert response.status_code == status
            assert web.get("/").status_code == 401
        process.terminate()
        assert "read-" not in log + process.stderr.read()


def test_serve_checks_the_host_by_default(site, serve):
    site.rate(game())
    with serve("--allow-host", "club.example") as url:
        for host, status in (("club.example", 200), ("evil.example", 400)):
            assert httpx.get(url, headers={"Host": host}, trust_env=False).status_code == status


@pytest.mark.parametrize("header", ["X-Forwarded-For", "X-Real-IP", "Forwarded"])
def test_a_proxy_does_not_make_visitors_local(site, header):
    site.rate(game())
    web = client(site, host="127.0.0.1")
    local = {"Host": "localhost"}
    for path, status in [("/v1/status", 403), ("/status", 403), ("/v1/changes", 403), ("/", 200)]:
        assert web.get(path, headers=local).status_code == 200
        assert web.get(path, headers=local | {header: "203.0.113.7"}).status_code == status
