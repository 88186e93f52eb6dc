import base64
import gzip
import html
import json
import re
import signal
import time
from zlib import crc32

import pytest
from fastapi.testclient import TestClient

from rating_worker.rules.loading import ruleset_text
from rating_worker.web import pages
from rating_worker.web.app import create_app
from rating_worker.web.logins import Tokens
from tests.support.events import (
    PRESETS,
    adopted,
    annulled,
    correction,
    game,
    games,
    rating_set,
    side,
    table,
)
from tests.support.pages import link_of, text_of
from tests.support.servers import ROOT, until

# What only an operator or a programmer should ever read.
NOT_FOR_VISITORS = r"--redis|rating-worker |127\.0\.0\.1|Field required|Input should|\bNone\b"


def test_the_leaderboard_marks_provisional_ratings_and_computers(site, web):
    site.rate(game(), rating_set("bot", "fast", 1900, kind="computer", name="Level 3"))
    assert "1 Level 3 Computer 1900 0 2 ana Provisional 1220 1" in text_of(web.get("/"))
    assert "Nobody is listed" in text_of(web.get("/?pool=slow"))


def test_any_part_of_a_board_is_one_step_away(site, web):
    site.rate(*(rating_set(f"p{n}", "fast", 2000 - n, games=50) for n in range(1, 131)))
    bottom = web.get(link_of(web.get("/"), "Bottom"))
    assert "101 p101" in text_of(bottom) and "130 p130" in text_of(bottom)
    assert "51 p51" in text_of(web.get(link_of(bottom, "Higher")))
    for past_the_end in ("/?offset=130", "/?offset=99999", "/?rank=131"):
        assert re.search("This is its end.*130 p130", text_of(web.get(past_the_end)))
    for path in ("/?rank=77", "/?around=p77", link_of(web.get("/player?id=p77"), "77")):
        assert re.search(r'id="marked"(?:(?!</tr>).)*p77', web.get(path).text, re.S)
    assert "not on this board" in text_of(web.get("/?around=nobody"))


def test_a_player_sees_where_they_stand_among_all(site, web):
    ratings = [1000 + 10 * n for n in range(101)]
    site.rate(*(rating_set(f"p{rating}", "fast", rating, games=50) for rating in ratings))
    page = text_of(web.get("/player?id=p1750"))
    assert "Higher than 75% of the others" in page
    bands = [list(map(int, band)) for band in re.findall(r"(\d+) to (\d+): (\d+) player", page)]
    assert sum(players for *_, players in bands) == len(ratings)
    for lowest, highest, players in bands:
        assert players == sum(lowest <= rating <= highest for rating in ratings)


def test_a_mistyped_pool_is_no_empty_board(site, web):
    site.rate(game(), ruleset="playgridia")
    assert "no such leaderboard" in text_of(web.get("/?pool=chesss"), 404)
    assert "2 players in chess" in text_of(web.get("/?pool=Chess"))


def test_a_hidden_player_is_neither_listed_nor_found(site, web):
    site.rate(game(white_name="Old Name"), game(white_name="Queen Ana"))
    assert "Queen Ana" in text_of(web.get("/search?q=queen"))
    assert "No player or game" in text_of(web.get("/search?q=old"))
    site.rate(correction("player.hidden", player_id="ana"), game(clock_seconds=0))
    for path in ("/", "/?pool=slow", "/search?q=", "/search?q=que", "/v1/search?q=ana"):
        assert not re.search("Queen|\\bana\\b", web.get(path).text), path
    assert "Not on the leaderboard. This player is hidden" in text_of(web.get("/player?id=ana"))


def test_a_search_finds_a_game_by_its_id(site, web):
    site.rate(game("Final/7"))
    found = web.get("/search", params={"q": " Final/7 "})
    assert "ana against ben" in text_of(web.get(link_of(found, "Game Final/7")))


@pytest.mark.parametrize("preset", PRESETS)
def test_every_kind_of_row_and_game_has_a_page(site, reader, preset):
    played = {
        "rated": game("rated"),
        "casual": game("casual", rated=False, black_kind="guest", black=None),
        "aborted": game("aborted", white="new", result=None, termination="aborted"),
        "computer": game("computer", black_kind="computer"),
        "offline": game("offline", mode="offline", white=None, black=None),
    }
    fixed = correction("game.corrected", **game("rated", white="cy", result="draw"))
    site.rate(*played.values(), annulled("rated", reason="why not"), fixed, ruleset=preset)
    site.rate(adopted(preset, name="next"), correction("player.hidden", player_id="ana"))
    for game_id in played:
        page = text_of(reader.get(f"/game?id={game_id}"))
        assert f"Counts as {game_id.capitalize()}" in page
        assert not re.search(f"{NOT_FOR_VISITORS}|against A|[ (][+-]0(?!\\.0*[1-9])", page)
    page = text_of(reader.get("/player?id=ana"))
    for words in ("Win against ben", "Reason: why not", "New rules: next", "a guest Casual"):
        assert words in page
    assert "Corrected to draw against cy" in text_of(reader.get("/player?id=ben"))


def test_a_corrected_game_shows_each_version_what_was_taken_back_and_the_total(site, reader):
    first = game("g", result="black")
    site.rate(first, correction("game.corrected", **first | {"result": "white"}, reason="A slip"))
    history = text_of(reader.get("/player?id=ana"))
    assert "Corrected to win against ben Reason: A slip +40 1220" in history
    assert "Loss against ben Corrected later -20 1180" in history
    page = text_of(reader.get("/game?id=g"))
    assert "Total ana fast -20, +40 +20 ben fast +20, -40 -20" in page
    assert "Before Change After ana white 1200 -20 1180" in page
    assert "Taken back Rated anew Change After ana white +20 +20 +40 1220" in page
    assert "K is the most that a result can be worth" in page


@pytest.mark.parametrize("preset", PRESETS)
def test_a_games_totals_are_what_it_did_to_each_rating_however_it_was_revised(site, web, preset):
    first = game("g")
    revisions = [{"result": "draw"}, None, {"black": "cy"}, {"rated": False}, {"result": "black"}]
    site.rate(first, ruleset=preset)
    start = site.realm.head().ruleset.starting_rating
    for changed in revisions:
        site.rate(correction("game.corrected", **first | changed) if changed else annulled("g"))
        table = re.search('id="totals".*?</table>', web.get("/game?id=g").text, re.S)[0]
        rows = [text_of(row).split() for row in table.split("<tr>")[2:]]
        assert {(row[1], row[0]): int(row[-1]) for row in rows} == {
            held: standing["rating"] - start for held, standing in site.standings().items()
        }


def test_an_annulled_game_says_so_first_and_in_the_history(site, reader):
    site.rate(game("g"), annulled("g", reason="Engine use"))
    page = text_of(reader.get("/game?id=g"))
    assert re.search("Annulled This game no longer counts.*Engine use.*Counts as Annulled", page)
    assert "Counts as Rated" not in page and "ana fast +20, -20 0" in page
    assert "Win against ben Annulled later +20 1220" in text_of(reader.get("/player?id=ana"))


def test_under_glicko2_the_sum_shows_the_exact_ratings_and_the_rounding(site, web):
    site.rate(*games(12, players=2), ruleset="glicko2")
    for number in range(12):
        page = text_of(web.get(f"/game?id=s1-{number}"))
        figure = r"([+-]?\d+(?:\.\d+)?)"
        pattern = (
            f"here {figure} points x {figure}, which moves the rating by {figure}. The exact "
            f"rating goes from {figure} to {figure}.*?"
            rf"New rating: {figure} to {figure} \({figure}\)"
        )
        sums = [list(map(float, found)) for found in re.findall(pattern, page)]
        assert len(sums) == 2
        for worth, surprise, move, exact_old, exact_new, old, new, delta in sums:
            assert worth * surprise == pytest.approx(move, abs=0.1)
            assert exact_old + move == pytest.approx(exact_new, abs=0.02)
            assert (exact_old, exact_new) == pytest.approx((old, new), abs=0.5)
            assert new - old == delta


def test_a_set_that_makes_a_standing_is_no_gain(site, web):
    site.rate(rating_set("vet", "fast", 2100, games=500), game(white="vet"))
    site.rate(rating_set("vet", "slow", 1200, games=9), rating_set("vet", "slow", 1500))
    page = web.get("/player?id=vet")
    assert "Rating set fast first 2100" in text_of(page) and "+900" not in page.text
    assert "Rating set slow +300 1500" in text_of(page)
    assert "The rating went from 2100 to" in page.text
    assert [row.first for row in site.client.history("vet").rows] == [False, True, False, True]
    printed = site.cli("history", "vet").out
    assert "fast  2100 " in printed and "+900" not in printed


@pytest.mark.parametrize(
    ("preset", "facts"),
    [
        ("petteia", ["fewer than 7", "at most 10 minutes", "1500 against 1300 +7 -3 -15"]),
        ("pawnly", ["1 minute", "Guests are not held", "first 4 char", "against 2400 +5 0 -5"]),
        ("playgridia", ["nobody made a move", "Leave Any two players +20 0 -20 -35 Teams"]),
        ("elo", ["K is 10: a peak of 2400", "1800 against 2000 +15 +5 -5"]),
        ("glicko2", ["110 or more", "under 6 hours", "at most 700", "the lowest deviation, 45"]),
    ],
)
def test_the_rules_page_is_written_from_the_ruleset_in_force(site, web, preset, facts):
    site.rate(adopted(preset))
    page = text_of(web.get("/rules"))
    assert [fact for fact in facts if fact not in page] == []


def test_status_says_first_what_is_wrong_and_gives_times_for_log_ids(site, web):
    site.rate(game(), game(result="maybe"))
    site.send(game())
    page = text_of(web.get("/status"))
    assert re.search(
        "attention.*No worker is running.*Entries waiting 1.*Rated 1.*send white", page
    )
    assert not re.search(r"\d{13}-\d|All is well", page)


def test_a_visitor_never_reads_what_is_meant_for_operators(own_site):
    web = TestClient(create_app(own_site.realm, public=False))
    assert "No game has been rated" in text_of(web.get("/"), 404)
    own_site.rate(game(), game("bad", rated=None))
    assert "could not be used" in text_of(web.get("/game?id=bad"), 404)
    broken = ["/player", "/player?id=no", "/game?id=no", "/?offset=x", "/player?id=ana&before=-1"]
    shown = [web.get(path) for path in [*broken, "/a/b", "/?pool=no"]]
    own_site.server.kill()
    shown += map(web.get, ["/", "/rules", "/player?id=ana", "/search?q=a"])
    for page in shown:
        assert not re.search(NOT_FOR_VISITORS, text_of(page, page.status_code)), page.url
    assert [page.status_code for page in shown] == [422, 404, 404, 422, 422, 404, 404, *[503] * 4]
    outage = text_of(web.get("/status"), 503)
    assert "Ratings cannot be read" in outage and str(own_site.server.port) not in outage


def test_the_api_page_loads_nothing_from_elsewhere_and_works_before_any_worker_has(web):
    files = re.findall('(?:src|href)="([^"]*)"', web.get("/docs").text)
    assert [web.get(f"/{file}").status_code for file in files if file != "data:,"] == [200, 200]


def test_every_link_works_on_a_realm_that_format_1_stored(site, web):
    with gzip.open(ROOT / "tests" / "store" / "format-1" / "state.json.gz") as file:
        for key, (command, arguments) in json.load(file).items():
            site.realm.server.call(command, key, *map(base64.b64decode, arguments))
    seen, waiting = set(), ["./"]
    while waiting and len(seen) < 40:
        seen.add(path := waiting.pop())
        page = web.get(f"/{path}")
        assert page.status_code == 200, path
        links = re.findall(r'<a [^>]*href="((?:player|game|\./\?)[^"#]*)', page.text)
        waiting = sorted(
            {*waiting, *map(html.unescape, links)} - seen, key=lambda x: crc32(x.encode())
        )
    assert {path.partition("?")[0] for path in seen} == {"./", "player", "game"}
    assert "may be missing" in text_of(web.get("/player?id=ana&all=1"))


def test_with_a_read_token_a_public_page_leads_to_the_login(site):
    site.rate(game())
    guarded = TestClient(create_app(site.realm, False, tokens=Tokens(read="read-me")))
    asked = guarded.get(link_of(guarded.get("/"), "Sign in"))
    assert asked.headers["www-authenticate"].startswith("Basic")
    assert link_of(guarded.get("/", auth=("", "read-me")), "Sign in") is None
    assert link_of(TestClient(create_app(site.realm, True)).get("/"), "Sign in") is None


def test_a_public_server_has_only_boards_and_rules_and_gives_no_name_or_id_away(site, web):
    site.rate(game("g", "secret-id", "4711", white_name="Anastasia"), ruleset="pawnly")
    site.rate(game("h", "mail@example.org", "secret-id", result="draw"))
    public = TestClient(create_app(site.realm, public=True))
    for path in ("player?id=secret-id", "game?id=g", "search?q=a", "status"):
        assert public.get(f"/{path}").status_code == public.get(f"/v1/{path}").status_code == 404
        assert f"v1/{path.partition('?')[0]}" not in public.get("/openapi.json").text
    board = "/v1/leaderboard?pool=overall"
    for path in ("/", "/rules", "/?around=secret-id", board, f"{board}&around=secret-id"):
        assert not re.search("secret-id|4711|mail|Anastasia", public.get(path).text)
    assert "1 Anas… Provisional 1219 2 2 Anonymous Provisional" in text_of(public.get("/"))
    assert "player?id=secret-id" in web.get("/").text
    assert web.get(board).json()["rows"][0]["player_id"] == "secret-id"


def test_each_game_has_its_part_of_the_rules_and_its_tab(site, web, tmp_path):
    file = tmp_path / "rules.toml"
    tables = '[games.duel]\nbased_on = "glicko2"\n[games.cards]\nbased_on = "bayesian"\n'
    file.write_text(ruleset_text("petteia") + tables)
    site.rate(game(), game(game="duel"), game("c", game="cards"), ruleset=file)
    parts = (
        "Other games Everybody starts at 1200.*cards Everybody.*sides differ.*duel.blitz.*Glicko-2"
    )
    assert re.search(parts, text_of(web.get("/rules")))
    assert re.search("fast 1220.*duel.blitz 1.*cards 15", text_of(web.get("/player?id=ana")))
    assert "The rating follows the estimate" in text_of(web.get("/game?id=c"))
    assert "no longer provisional" in text_of(web.get("/?pool=cards"))


@pytest.mark.parametrize("preset", ["glicko2", "elo", "bayesian"])
def test_a_corrected_version_names_one_resulting_rating(site, web, preset):
    first = game("g")
    site.rate(first, game(), game(result="draw"), ruleset=preset)
    site.rate(correction("game.corrected", **first | {"result": "black"}))
    (now,) = site.client.player("ana").pools.values()
    version = text_of(web.get("/game?id=g")).partition("2. Corrected")[2]
    assert re.search(f"After ana white \\S+ \\S+ \\S+ {now.rating} ", version)
    assert "this version is worth -" in version
    assert not re.search("New rating|exact rating goes", version + site.cli("game", "g").out)


@pytest.mark.parametrize(
    "events",
    [
        [game("g", result="draw"), annulled("g")],
        [annulled("g"), game("g")],
    ],
)
def test_an_annulment_that_took_nothing_back_does_not_say_that_it_did(site, web, events):
    site.rate(*events)
    page = text_of(web.get("/game?id=g"))
    assert "nothing to take back" in page and "Taken back" not in page
    assert "taken back" not in site.cli("game", "g").out
    site.rate(game("h", "cy", "di"), annulled("h"))
    assert (
        "  cy in fast: -20\n  di in fast: +20\nIt is annulled: these" in site.cli("game", "h").out
    )


def test_status_is_not_well_until_what_was_rejected_is_mended(site, web):
    with site.working():
        site.send(*(game(f"g{n}", rated=None) for n in range(200)))
        until(site.caught_up)
        page = text_of(web.get("/status"))
        assert "200 recent entries were rejected" in page and "All is well" not in page
        site.send(*(game(f"g{n}") for n in range(1, 200)), game("g0", result="maybe"))
        until(site.caught_up)
        page = text_of(web.get("/status"))
        assert re.findall(r"Game (g\d+)", page) == ["g0"] and "All is well" not in page
        site.send(game("g0"))
        until(site.caught_up)
        assert re.search("All is well.*have been mended", text_of(web.get("/status")))


def test_after_a_restore_status_says_where_the_rejected_entries_went(site, web, tmp_path):
    site.rate(*(game(result="maybe") for _ in range(3)))
    site.cli("archive", tmp_path)
    site.start_afresh()
    site.cli("restore", tmp_path)
    site.redis.delete(site.key("dead"))
    page = web.get("/status")
    assert re.search("Every entry so far.*Rejected 3.*copy of 3 rejected entries", text_of(page))
    assert "No entry has been" not in page.text
    assert "`" not in page.text and "<code>rating-worker run</code>" in page.text


def test_status_does_not_wait_for_a_redis_that_hangs(own_site, monkeypatch):
    own_site.rate(game())
    monkeypatch.setattr(pages, "STATUS_SECONDS", 0.2)
    with TestClient(create_app(own_site.realm, public=False)) as web:
        own_site.server.process.send_signal(signal.SIGSTOP)
        began = time.monotonic()
        page = web.get("/status")
        took = time.monotonic() - began
        own_site.server.process.send_signal(signal.SIGCONT)
    assert "Ratings cannot be read" in text_of(page, 503) and took < 4


def test_an_empty_realm_gives_its_operator_the_next_step_and_a_visitor_none_of_it(site, web):
    visitor = TestClient(create_app(site.realm, public=True))
    for status in (404, 200):
        page = text_of(web.get("/"), status)
        assert "realm default" in page and "realm list" in page and "rating-worker import" in page
        assert not re.search(NOT_FOR_VISITORS, text_of(visitor.get("/"), status))
        site.rate()


@pytest.mark.parametrize("preset", PRESETS)
def test_the_api_pages_example_game_is_rated_under_every_preset(site, preset):
    routes = create_app(site.realm, False, tokens=Tokens(write="w")).openapi()["paths"]
    body = routes["/v1/events"]["post"]["requestBody"]["content"]["application/json"]
    site.rate(body["example"], ruleset=preset)
    assert site.client.game("g1").class_ == "rated"


@pytest.mark.parametrize("preset", PRESETS)
def test_the_rules_page_says_truly_what_second_of_four_gets(site, web, preset):
    site.rate(table(*(side(n, f"p{n}") for n in range(1, 5)), game_id="race"), ruleset=preset)
    second = next(it for it in site.client.game("race").changes if it.player_id == "p2")
    page = text_of(web.get("/rules"))
    assert ("second of four, among equals, gains" in page) == (second.delta > 0)
    assert ("any other place those of a loss" in page) == (second.delta <= 0)


def test_only_a_name_that_was_cut_has_a_mark(site, web):
    site.rate(game(white_name="Anna", black_name="Benedict"), ruleset="pawnly")
    assert re.search("1 Anna Provisional.*2 Bene… Provisional", text_of(web.get("/")))
