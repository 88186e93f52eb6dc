"""What staff do, through the console's forms and through the API."""

import html
import json
import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from fastapi.testclient import TestClient

from rating_worker.store.state.realm import Realm
from rating_worker.web import actions, suspects
from rating_worker.web.app import create_app
from rating_worker.web.logins import Tokens
from tests.support.events import adopted, annulled, correction, game, games, side, table
from tests.support.pages import link_of, text_of
from tests.support.servers import RedisServer, documented_users, until
from tests.support.site import Site

TOKENS = Tokens(write="write-me", staff=(("maria", "marias"),))
BEARER = {"Authorization": "Bearer marias"}


@pytest.fixture(autouse=True)
def patient(monkeypatch):
    monkeypatch.setattr(actions, "WAIT_SECONDS", 30)


@pytest.fixture
def console(site):
    web = TestClient(create_app(site.realm, False, tokens=TOKENS))
    web.post("/sign-in", data={"token": "marias"})
    return web


@pytest.fixture
def admin(site):
    return TestClient(create_app(site.realm, False, tokens=TOKENS), headers=BEARER)


def form_of(page, button):
    """Its address and its values, as a browser would send them."""
    forms = re.findall(r'<form [^>]*action="(.*?)">(.*?)</form>', page.text, re.S)
    target, inside = next(it for it in forms if re.search(f">{button}</button>", it[1]))
    values = {}
    for name, rest in re.findall(r'<input [^>]*?name="(.*?)"([^>]*)>', inside):
        value = re.search('value="(.*?)"', rest)
        values.setdefault(name, []).append(html.unescape(value[1]) if value else "")
    for name, options in re.findall(r'<select name="(.*?)">(.*?)</select>', inside, re.S):
        found = re.search(r'<option (?:value="([^"]*)" )?selected>([^<]*)', options)
        values[name] = found[2] if found[1] is None else found[1]
    return f"/{target}", values


def previewed(web, path, button, **typed):
    target, values = form_of(web.get(path), button)
    return web.post(target, data=values | typed)


def confirming(web, preview, reason="Because"):
    target, values = form_of(preview, "Confirm")
    return lambda: web.post(target, data=values | {"reason": reason})


def ratings(site):
    return {player: held["rating"] for (_, player), held in site.standings().items()}


def a_club(site):
    site.rate(
        game("g1", tournament="Cup"),
        game("g2", "cy", "di", tournament="Cup"),
        game("gone", "eve", "flo"),
        annulled("gone"),
        table(side(2, "gil", "hal"), side(1, "ida", "jo"), game_id="pairs"),
        correction("player.banned", player_id="eve"),
        correction("player.hidden", player_id="flo"),
    )


# The page, its button, what is typed, the API's route and body, the ratings that move, and the
# audit.
ANA = {"player_id": "ana"}
TEAMS = {"gil": 1220, "hal": 1220, "ida": 1180, "jo": 1180}
CASES = [
    (
        "/game?id=g1",
        "Annul",
        {},
        "annul",
        {"game_id": "g1"},
        {"ana": 1200, "ben": 1200},
        "annulment",
    ),
    (
        "/game?id=g1",
        "Correct",
        {"result": "black"},
        "correct",
        {"game_id": "g1"},
        {"ana": 1180, "ben": 1220},
        "correction",
    ),
    (
        "/game?id=pairs",
        "Correct",
        {"places": [1, 2]},
        "correct",
        {"game_id": "pairs"},
        TEAMS,
        "correction",
    ),
    (
        "/game?id=gone",
        "Reinstate",
        {},
        "reinstate",
        {"game_id": "gone"},
        {"eve": 1220, "flo": 1180},
        "correction",
    ),
    (
        "/tournament?name=Cup",
        "Annul the tournament",
        {},
        "annul-tournament",
        {"tournament": "Cup"},
        dict.fromkeys(["ana", "ben", "cy", "di"], 1200),
        "annulment annulment",
    ),
    ("/player?id=ana", "Rename", {"name": "Ana R"}, "rename", ANA, {}, "named"),
    ("/player?id=ana", "Hide", {}, "hide", ANA, {}, "hidden"),
    ("/player?id=flo", "Unhide", {}, "unhide", {"player_id": "flo"}, {}, "shown"),
    ("/player?id=ana", "Ban", {}, "ban", ANA, {}, "banned"),
    (
        "/player?id=ana",
        "Ban and refund",
        {},
        "ban",
        ANA | {"refund": True},
        {"ana": 1200, "ben": 1200},
        "annulment banned",
    ),
    ("/player?id=eve", "Unban", {}, "unban", {"player_id": "eve"}, {}, "unbanned"),
    ("/player?id=ana", "Merge", {"into": "eve"}, "merge", ANA, {"eve": 1220}, "merge"),
    (
        "/player?id=ana",
        "Set rating",
        {"rating": 1500},
        "set",
        ANA | {"pool": "fast"},
        {"ana": 1500},
        "set",
    ),
]


@pytest.mark.parametrize("door", ["console", "api"])
@pytest.mark.parametrize("case", CASES, ids=lambda case: case[1])
def test_each_action_foresees_its_moves_makes_them_once_and_is_audited(
    site, console, admin, door, case
):
    path, button, typed, route, body, moved, audited = case
    a_club(site)
    before, earlier = site.dump(), len(site.cli("audit", "--json").json)
    was = ratings(site)
    rows = [f"{id_} fast {was[id_]} {now - was[id_]:+} {now}" for id_, now in moved.items()]

    def send(**more):
        sent = body | typed | {"reason": "Because", "event_id": "once"} | more
        return admin.post(f"/v1/{route}", json=sent).json()

    if door == "console":
        preview = previewed(console, path, button, **typed)
        assert all(row in text_of(preview) for row in rows or ["No rating would move"])
        send = confirming(console, preview)
    else:
        assert {it["player_id"]: it["rating"] for it in send(dry_run=True)["changes"]} == moved
    assert site.dump() == before
    with site.working():
        first, again = send(), send()
    if door == "console":
        assert all(row in text_of(first) for row in ["The worker has applied it", *rows])
        assert "No change" in text_of(again)
    else:
        assert {it["player_id"]: it["rating"] for it in first["changes"]} == moved
        assert (first["outcome"], again["outcome"]) == ("applied", "unchanged")
    assert {id_: now for id_, now in ratings(site).items() if now != was[id_]} == moved
    new = site.cli("audit", "--json").json[:-earlier]
    assert [(row["action"], row["actor"]) for row in new] == [
        (it, "maria") for it in audited.split()
    ]
    assert new[-1]["reason"] == "Because"
    site.assert_exact()


def test_an_old_form_undoes_nothing_that_was_done_since(site, console):
    a_club(site)
    with site.working():
        old_forms = [
            confirming(console, previewed(console, path, button))
            for path, button in (
                ("/game?id=g1", "Annul"),
                ("/tournament?name=Cup", "Annul the tournament"),
                ("/player?id=cy", "Ban and refund"),
            )
        ]
        with ThreadPoolExecutor(2) as clicks:
            for send in old_forms:
                for each in [clicks.submit(send), clicks.submit(send)]:
                    assert each.result().status_code == 200
        assert {ratings(site)[id_] for id_ in ("ana", "ben", "cy", "di")} == {1200}
        confirming(console, previewed(console, "/game?id=g1", "Reinstate"))()
        confirming(console, previewed(console, "/player?id=cy", "Unban"))()
        site.send(game("g3", "cy", "di", tournament="Cup"))
        until(site.caught_up)
        for send in old_forms:
            assert "No change" in text_of(send())
    assert ratings(site)["ana"] == ratings(site)["cy"] == 1220
    assert not site.client.player("cy").banned


def test_nothing_is_sent_without_a_reason_and_a_refusal_says_why(site, console, admin):
    a_club(site)
    before = site.dump()
    blank = confirming(console, previewed(console, "/game?id=g1", "Annul"), " ")()
    assert "Give a reason" in text_of(blank, 422)
    refused = previewed(console, "/game?id=g1", "Correct", black="ana")
    assert "the same id as white" in text_of(refused, 409) and "Confirm" not in refused.text
    assert "whole number" in text_of(
        previewed(console, "/player?id=ana", "Set rating", rating="x"), 422
    )
    assert "No game of 'tyop'" in text_of(
        previewed(console, "/player?id=ana", "Merge", into="tyop")
    )
    for route, body, status, words in [
        ("annul", {"game_id": "nothing"}, 409, "no such game"),
        ("annul", {"game": "g1"}, 422, "game_id: required"),
        ("annul", [], 422, "one JSON object"),
        ("correct", {"game_id": "g1"}, 422, "such as result"),
        ("correct", {"game_id": "g1", "reslt": "draw"}, 422, "no field 'reslt'"),
        ("correct", {"game_id": "g1", "actor": "li"}, 422, "no field 'actor'"),
        ("correct", {"game_id": "pairs", "places": [1]}, 422, "2 sides"),
        ("reinstate", {"game_id": "nothing"}, 404, "no game"),
        ("rename", {"player_id": "flo", "name": "F"}, 409, "Unhide them first"),
        ("hide", {"player_id": "ana", "reason": "x" * 201}, 422, "at most 200"),
        ("retry", {"log_id": "1-1"}, 404, "No dead letter"),
    ]:
        response = admin.post(f"/v1/{route}", json=body)
        assert (response.status_code, words in response.text) == (status, True), response.text
    assert site.dump() == before


def test_without_a_worker_an_action_is_queued_and_says_so(site, console, admin, monkeypatch):
    a_club(site)
    monkeypatch.setattr(actions, "WAIT_SECONDS", 0)
    send = confirming(console, previewed(console, "/game?id=g1", "Annul"))
    assert "no worker has got to it yet" in text_of(send())
    assert admin.post("/v1/hide", json=ANA).status_code == 202
    site.rate()
    assert ratings(site)["ana"] == 1200


def test_a_rejected_entry_is_retried_once_its_cause_has_gone(site, console):
    site.rate(game("late", half_moves=None))
    assert "half_moves" in text_of(previewed(console, "/status", "Retry"), 409)
    site.rate(adopted("petteia", minimum_half_moves=0))
    preview = previewed(console, "/status", "Retry")
    assert "ana fast 1200 +20 1220" in text_of(preview)
    with site.working():
        send = confirming(console, preview)
        assert "ana fast 1200 +20 1220" in text_of(send())
        assert "has been mended" in text_of(send())
        assert "All is well" in text_of(console.get("/status"))
    assert site.status()["counts"]["duplicate"] == 0
    site.rate(game(result="maybe"))
    assert "its sender has to mend it" in text_of(previewed(console, "/status", "Retry"), 422)


def test_a_correction_that_came_before_its_game_can_be_retried_after_it(site, admin):
    log_id, _ = site.rate(correction("game.corrected", **game("g1", result="black")), game("g1"))
    with site.working():
        assert admin.post("/v1/retry", json={"log_id": log_id}).json()["outcome"] == "applied"
        assert admin.post("/v1/retry", json={"log_id": log_id}).json()["outcome"] == "unchanged"
    assert site.client.game("g1").result == "black"


def test_a_preview_names_the_rating_that_a_merge_drops_and_an_id_that_is_new(site, admin):
    site.rate(game("g1", white="old"), game(white="old"), game(white="cy", black="ana"))
    merge = admin.post("/v1/merge", json={"player_id": "old", "into": "ana", "dry_run": True})
    assert merge.json()["remarks"] == [
        "In fast, the old account's 1238 stays, and the new account's 1180 is dropped."
    ]
    typo = admin.post("/v1/correct", json={"game_id": "g1", "white": "odl", "dry_run": True})
    assert "No game of 'odl'" in typo.json()["remarks"][0]


def test_a_games_page_keeps_merged_opponents_apart_and_a_leaver_out_of_the_winners(site, console):
    teams = table(side(1, "cy", {"id": "ed", "left": True}), side(2, "di", "fay"), game_id="g2")
    site.rate(game("g1"), teams, correction("player.merged", player_id="ana", into="ben"))
    page = text_of(console.get("/game", params={"id": "g1"}))
    assert "gone already" not in page and page.count("+20 , -20") + page.count("+20, -20") == 1
    assert "cy won" in text_of(console.get("/game", params={"id": "g2"})).lower()


def test_a_ban_that_asks_for_refunds_is_refused_among_events_and_names_the_route(site, admin):
    site.rate(game())
    ban = correction("player.banned", **ANA, refund=True)
    writer = {"Authorization": "Bearer write-me"}
    for body in (ban, [game(), ban | {"refund": "yes"}]):
        refused = admin.post("/v1/events", json=body, headers=writer)
        assert (refused.status_code, "POST /v1/ban" in refused.text) == (422, True)
    assert site.status()["lag"] == 0
    assert admin.post("/v1/events", json=ban | {"refund": False}, headers=writer).status_code == 202


def test_a_players_download_is_their_exports_with_only_their_own_reasons(site, console):
    odd = 'a"b/é'
    site.rate(game("g", odd), annulled("g", reason="ben cheated", actor="the-moderator"))
    site.rate(correction("rating.set", player_id=odd, pool="fast", rating=1300, reason="Theirs"))
    page = console.get("/player", params={"id": odd})
    download = console.get(link_of(page, "Download their data"))
    assert download.headers["content-disposition"].endswith("player-a%22b%2F%C3%A9.json")
    for what, rows in download.json().items():
        printed = site.cli("export", what, "--player", odd).out
        assert rows == list(map(json.loads, printed.splitlines())) != []
    assert [row["reason"] for row in download.json()["changes"]] == [None, None, "Theirs"]
    assert "the-moderator" not in download.text
    assert "ben cheated" in site.cli("export", "changes").out


def test_the_documented_acl_user_can_do_all_that_the_console_offers():
    with RedisServer(*documented_users()) as server, Site(server) as site:
        a_club(site)
        with Realm(server.url.replace("//", "//web:web@")) as realm, site.working():
            admin = TestClient(create_app(realm, False, tokens=TOKENS), headers=BEARER)
            for _, _, typed, route, body, _, _ in CASES:
                response = admin.post(f"/v1/{route}", json=body | typed | {"event_id": route})
                assert response.status_code == 200 or "counted before" in response.text
            for path in ("/audit", "/suspects", "/status", "/v1/export?id=ben", "/v1/changes"):
                assert admin.get(path).status_code == 200


def test_the_audit_page_turns_and_keeps_text_as_text(site, console):
    site.rate(*games(60), *(annulled(f"s1-{n}", reason=f"<b>{n}", actor="<i>") for n in range(60)))
    first = console.get("/audit")
    second = console.get(link_of(first, "Older"))
    shown = re.findall(r"&lt;b&gt;(\d+)", first.text + second.text)
    assert list(map(int, shown)) == list(range(59, -1, -1))
    assert link_of(second, "Older") is None and "<i>" not in first.text
    assert console.get("/audit?before=x").status_code == 422


def test_suspects_are_found_once_for_many_requests_and_anew_after_an_erasure(
    site, console, monkeypatch
):
    def page():
        return until(
            lambda: (
                "As of" in (text := text_of(console.get("/suspects")))
                and "being read" not in text
                and text
            )
        )

    runs, find = [], suspects.suspects
    monkeypatch.setattr(suspects, "suspects", lambda *given: runs.append(1) or find(*given))
    site.rate(*games(300, players=30), *(game(white="farmer", black="feeder") for _ in range(30)))
    assert re.search("1. Feeding: farmer, feeder", page())
    site.rate(game(), correction("player.banned", player_id="farmer"))
    assert "farmer Banned" in page()
    assert console.get("/v1/suspects").json()["findings"][0]["banned"] == ["farmer"]
    assert len(runs) == 1
    previewed(console, "/suspects", "Look again")
    assert page() and len(runs) == 2
    site.cli("erase", "feeder")
    assert "farmer Banned, Former player" in page() and not re.search("feeder|erased-", page())
    site.rate(game())
    monkeypatch.setattr(suspects, "FRESH_SECONDS", 0)
    assert page() and page() and len(runs) == 4
