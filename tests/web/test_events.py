import json
from contextlib import closing
from http.client import HTTPConnection
from urllib.parse import urlsplit

import httpx
import pytest
from fastapi.testclient import TestClient

from rating_worker.web import posted, waiting
from rating_worker.web.app import create_app
from rating_worker.web.logins import Tokens
from tests.support.events import adopted, annulled, game, games
from tests.support.servers import until

TRACE = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"
WRITER = {"Authorization": "Bearer write-me"}


def writable(site, public=False):
    app = create_app(site.realm, public, tokens=Tokens("read-me", "write-me"))
    return TestClient(app, headers=WRITER)


@pytest.fixture
def post(site):
    with writable(site) as web:

        def send(body, query="", **options):
            content = json.dumps(body) if isinstance(body, dict | list) else body
            return web.post(f"/v1/events{query}", content=content, **options)

        yield send


def nested(depth):
    return game(extra=json.loads("[" * (depth - 1) + "]" * (depth - 1)))


def test_the_route_needs_its_own_token_and_does_not_exist_without_one(site, web, post):
    assert web.post("/v1/events", json=game(), headers=WRITER).status_code == 404
    assert writable(site, public=True).post("/v1/events", json=game()).status_code == 404
    for header in ("", "Bearer ", "Bearer read-me", "Basic OndyaXRlLW1l"):
        assert post(game(), headers={"Authorization": header}).status_code == 401
    assert site.redis.dbsize() == 0


def test_events_are_appended_in_order_as_they_were_sent(site, post):
    sent = [game("g", table=7, white_name="Ελένη"), *games(498), annulled("g")]
    responses = [post(sent), post(nested(posted.DEEPEST_NESTING))]
    assert [response.status_code for response in responses] == [202, 202]
    logged = site.redis.xrange(site.key("events"))
    assert [id_ for each in responses for id_ in each.json()["log_ids"]] == [i for i, _ in logged]
    assert [json.loads(fields["data"]) for _, fields in logged[:500]] == sent
    site.rate()
    assert site.client.game("g").annulled
    assert not site.redis.exists(site.key("answers"))


@pytest.mark.parametrize(
    ("body", "status", "words"),
    [
        ([game(), game(result="won")], 422, "Event 2 of 2: result: got 'won'"),
        (game(rated=None), 422, "rated: required"),
        (game(black="ana"), 422, "black: the same id"),
        (game(type="game.endd"), 422, "type: got"),
        (game(moves="e4 " * 6000), 422, "over the limit of 16384"),
        (adopted("elo", typo=1), 422, "ruleset: typo"),
        (games(501), 422, "1 to 500"),
        ([], 422, "1 to 500"),
        ([[game()]], 422, "one JSON object"),
        (b"game_id=g", 422, "not JSON"),
        (b'{"game_id": "\xff"}', 422, "UTF-8"),
        (b'{"game_id": "g", "x": NaN}', 422, "not JSON"),
        (nested(posted.DEEPEST_NESTING + 1), 422, "nested more than 16"),
        (b"[" * 500_000, 422, "nested more than 16"),
        (b" " * (2**20 + 1), 413, "1,048,576 bytes"),
        (iter([b" " * 2**19] * 3), 413, "1,048,576 bytes"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_refusal_names_the_cause_and_appends_nothing(site, post, body, status, words):
    response = post(body)
    assert (response.status_code, words in response.json()["detail"]) == (status, True)
    assert site.redis.dbsize() == 0


def test_what_the_realms_ruleset_accepts_is_not_refused(site, post):
    site.rate(adopted("petteia", ignore_event_types=["game.started"]))
    assert post([{"type": "game.started"}, game(half_moves=2, result=None)]).status_code == 202


def test_with_wait_a_game_gets_its_answer_or_its_log_id(site, post, monkeypatch):
    first = game("g")
    late = post(first, "?wait=0.05")
    assert (late.status_code, len(late.json()["log_ids"])) == (202, 1)
    with site.working():
        answer = post([first], "?wait=30", headers={"traceparent": TRACE}).json()
        rejected = post(game(half_moves=None), "?wait=30")
    assert (answer["outcome"], answer["class"]) == ("duplicate", "rated")
    assert (answer["changes"][0]["delta"], answer["traceparent"]) == (20, TRACE)
    assert (rejected.status_code, rejected.json()["outcome"]) == (200, "rejected")
    for body, query in (
        ([game(), game()], "?wait=1"),
        (annulled("g"), "?wait=1"),
        (first, "?wait=31"),
    ):
        assert post(body, query).json()["detail"].startswith("wait: ")
    monkeypatch.setattr(waiting, "MOST_WAITING", 0)
    assert post(game(), "?wait=1").status_code == 429
    assert site.redis.xlen(site.key("events")) == 3


def test_a_redis_that_is_full_or_down_is_503_and_says_to_resend(own_site):
    with writable(own_site) as web:

        def refusals():
            for body, query in (game(), ""), (games(2), ""), (game(), "?wait=30"):
                response = web.post(f"/v1/events{query}", json=body)
                yield response.status_code, "Resend" in response.json()["detail"]

        own_site.redis.config_set("maxmemory", 1)
        assert set(refusals()) == {(503, True)}
        assert own_site.redis.dbsize() == 0
        own_site.server.kill()
        assert set(refusals()) == {(503, True)}
        own_site.server.start()
        assert web.post("/v1/events", json=games(2)).status_code == 202


def test_serve_takes_events_and_stops_with_a_caller_still_waiting(site, monkeypatch):
    monkeypatch.setenv("RATING_WRITE_TOKEN", "write-me")
    with site.process("serve", "--port", 0) as process:
        url = process.stderr.readline().split()[1]
        with httpx.Client(trust_env=False, timeout=30) as web:
            assert web.post(f"{url}v1/events", json=game(), headers=WRITER).status_code == 202
        with closing(HTTPConnection(urlsplit(url).netloc, timeout=30)) as caller:
            headers = WRITER | {"Content-Type": "application/json"}
            caller.request("POST", "/v1/events?wait=5", json.dumps(game()), headers)
            until(lambda: site.redis.xlen(site.key("events")) == 2)
            caller.sock.settimeout(0.1)
            with pytest.raises(TimeoutError):
                caller.getresponse()
        process.terminate()
        assert process.stderr.read() == ""
    assert site.redis.xlen(site.key("events")) == 2
