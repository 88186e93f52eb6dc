import base64
import re

import httpx
import pytest
from fastapi.testclient import TestClient

from rating_worker.web.access import Tokens
from rating_worker.web.app import create_app
from tests.support.events import game

QUERY = {"id": "ana", "pool": "overall", "first": "ana", "second": "ben", "q": "a", "rating": 1200}
RIGHT = {"Authorization": "Bearer read-me"}


@pytest.fixture
def guarded(site):
    site.rate(game("ana", white_name="Anastasia"), ruleset="pawnly")
    return TestClient(create_app(site.realm, False, tokens=Tokens("read-me", "write-me")))


def content(response):
    """Without the time, and the link to sign in."""
    return re.sub(r"As of .*|<footer>.*", "", response.text)


def paths(web):
    pages = {"/", "/rules", "/player", "/game", "/search", "/status"}
    return pages | {path for path, ways in web.app.openapi()["paths"].items() if "get" in ways}


def test_without_the_token_one_gets_what_a_public_server_gives_and_no_more(site, guarded, web):
    public = TestClient(create_app(site.realm, public=True))
    assert len(paths(guarded)) > 15
    for path in paths(guarded):
        outside, anonymous = public.get(path, params=QUERY), guarded.get(path, params=QUERY)
        if outside.status_code == 404:
            assert anonymous.status_code == guarded.head(path, params=QUERY).status_code == 401
            assert anonymous.headers["WWW-Authenticate"].startswith("Basic")
        else:
            assert (anonymous.status_code, content(anonymous)) == (200, content(outside))
        assert guarded.get(path, params=QUERY, headers=RIGHT).status_code == 200
    board = "/v1/leaderboard?pool=overall"
    assert guarded.get(board, headers=RIGHT).text == web.get(board).text != guarded.get(board).text
    assert guarded.get(f"{board}&around=ana").status_code == 401


def test_the_token_is_also_a_basic_password_with_any_user(guarded):
    for user in ("", "support"):
        assert guarded.get("/player?id=ana", auth=(user, "read-me")).status_code == 200


@pytest.mark.parametrize(
    "header",
    [
        b"Bearer write-me",
        b"Bearer read-m",
        b"Bearer",
        b"read-me",
        b"Bearer r\xe9ad-me",
        b"Basic \xff=",
        b"Basic " + base64.b64encode(b"read-me:"),
    ],
)
def test_a_wrong_token_is_401_on_any_route(guarded, header):
    for path in ("/v1/player?id=ana", "/v1/leaderboard?pool=overall"):
        assert guarded.get(path, headers=[(b"Authorization", header)]).status_code == 401


def test_serve_takes_the_token_from_the_environment_and_logs_none(site, monkeypatch):
    monkeypatch.setenv("RATING_READ_TOKEN", "read-me\n")
    site.rate(game())
    with site.process("serve", "--port", 0) as process:
        log = process.stderr.readline()
        with httpx.Client(base_url=log.split()[1], trust_env=False) as web:
            wrong = web.get("/v1/status", headers={"Authorization": "Bearer read-you"})
            assert (wrong.status_code, web.get("/v1/status", headers=RIGHT).status_code) == (
                401,
                200,
            )
        process.terminate()
        assert "read-" not in log + process.stderr.read() + wrong.text
