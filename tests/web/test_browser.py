"""The pages in real browsers. Set RATING_TEST_SCREENSHOTS to a folder to keep pictures of them."""

import base64
import os
import re
import shutil
import signal
import socket
import subprocess
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import quote

import httpx
import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect, sync_playwright

from tests.support.docs import blocks
from tests.support.events import adopted, annulled, correction, game, rating_set, side, table
from tests.support.firefox import firefox
from tests.support.ports import unused_port
from tests.support.servers import COMMAND, ROOT, until

WEB_DOCS = ROOT / "docs" / "web.md"

pytestmark = pytest.mark.browser
expect.set_options(timeout=20_000)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def page(browser):
    def logged(message):
        # Some tests ask for a page that fails. A missing style or script is caught below.
        if "Failed to load resource" not in message.text:
            complaints.append(message.text)

    with browser.new_context(viewport={"width": 1060, "height": 760}) as context:
        page, complaints = context.new_page(), []
        page.on("console", logged)
        page.on("pageerror", complaints.append)
        page.on("request", lambda r: "//127.0.0.1:" in r.url or complaints.append(r.url))
        page.on(
            "response", lambda r: r.status < 400 or "/static/" not in r.url or complaints.append(r)
        )
        yield page
        assert not complaints


def keep_picture(page, name):
    if folder := os.environ.get("RATING_TEST_SCREENSHOTS"):
        page.screenshot(path=Path(folder, f"{name}.png"), full_page=name.startswith("phone"))


def press_enter_on(page, selector):
    """With the keyboard alone."""
    for _ in range(40):
        page.keyboard.press("Tab")
        if page.evaluate("s => document.activeElement.matches(s)", selector):
            with page.expect_navigation():
                return page.keyboard.press("Enter")
    raise AssertionError(f"Tab never reached {selector}")


def a_board_of(players):
    return [rating_set(f"p{n}", "fast", 2000 - n, games=50) for n in range(1, players + 1)]


def revised_games():
    """For ana: a win, a loss corrected to a win, and an annulled win."""
    slip = game("slip", result="black")
    fixed = correction("game.corrected", **slip | {"result": "white"}, reason="Wrong winner")
    return [game(), slip, fixed, game("cheat"), annulled("cheat", reason="Engine use")]


def test_from_the_leaderboard_to_a_player_to_why_a_game_moved_them(site, serve, page, data):
    site.cli("import", data / "arena-games.jsonl")
    site.rate()
    (leader,) = site.client.leaderboard("fast", limit=1).rows
    (latest,) = site.client.history(leader.player_id, limit=1).rows
    with serve() as url:
        page.goto(url)
        keep_picture(page, "leaderboard")
        press_enter_on(page, "tbody a")
        expect(page.locator("h1")).to_have_text(leader.name)
        assert page.locator(".chart polyline").bounding_box()["width"] > 500
        keep_picture(page, "player")
        press_enter_on(page, "tbody a[href^=game]")
        steps = page.locator("details", has_text=leader.name)
        expect(steps).to_contain_text("Expected score")
        expect(steps).to_contain_text(f"to {leader.rating} ({latest.delta:+})")
        keep_picture(page, "game")


def test_without_scripts_a_player_finds_their_rank_their_chart_and_what_became_of_each_game(
    site, serve, browser
):
    site.rate(*a_board_of(140), *revised_games(), game(white="e", white_name="Élodie Durand"))
    site.rate(game(result=None, termination="aborted"))
    site.rate(*(game(white="busy", black=f"q{n}", clock_seconds=0) for n in range(110)))
    with serve() as url, browser.new_context(java_script_enabled=False) as context:
        page = context.new_page()
        page.goto(f"{url}player?id=p99")
        expect(page.locator("#history")).to_contain_text(re.compile(r"Rating set\s+first\s+1901"))
        page.get_by_role("link", name="99", exact=True).click()
        expect(page.locator("tr", has_text="p99")).to_be_in_viewport()
        page.get_by_label("Rank", exact=True).fill("40")
        page.keyboard.press("Enter")
        expect(page.locator("tr[aria-current]", has_text="p40")).to_be_in_viewport()
        page.get_by_role("link", name="Bottom").click()
        page.get_by_role("link", name="ana", exact=True).click()

        shown = page.locator(".chart .tip:visible")
        expect(shown).to_have_count(0)
        page.locator(".chart > svg").hover(position={"x": 3, "y": 50})
        expect(shown).to_contain_text("1200 at the start")
        page.locator("tr", has_text="Corrected later").get_by_role("link", name="Loss").click()
        expect(page.locator(".version")).to_have_count(2)
        expect(page.locator("#totals")).to_contain_text(re.compile(r"-22, \+40\s+\+18"))
        page.go_back()
        page.locator("tr", has_text="Annulled later").get_by_role("link", name="Win").click()
        expect(page.get_by_text("Engine use").first).to_be_in_viewport()

        page.go_back()
        page.get_by_role("link", name="Also aborted").click()
        expect(page.locator("#history tbody tr").first).to_contain_text("No result")
        page.goto(f"{url}player?id=busy")
        for turn, last_row in (("Oldest", "1220"), ("Newer", "Win"), ("Newest", "Win")):
            page.get_by_role("link", name=turn).click()
            expect(page.locator("#history tbody tr").last).to_contain_text(last_row)
        page.goto(f"{url}?pool=fsat")
        expect(page.locator("h1")).to_have_text("Not found")

        page.get_by_role("searchbox").fill("durand elodie")
        page.keyboard.press("Enter")
        expect(page.get_by_role("link", name="Élodie Durand")).to_be_visible()


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_every_page_is_accessible_fits_a_phone_and_keeps_names_as_text(site, serve, page, scheme):
    name, player = '"><img src=x onerror=console.log(1)>' + "W" * 160, "../<b>é " + "w" * 100
    pool, odd = "w" * 32, quote(player, safe="")
    first = game(player, white=player, white_name=name, game=pool)
    seasons, divisions = {"first": "2020-01-01"}, [{"name": "W" * 64, "from_rating": 800}]
    site.rate(adopted("playgridia", seasons=seasons, divisions=divisions))
    site.rate(first, annulled(player, reason=name), game(ended_at=None))
    site.rate(correction("game.corrected", **first | {"result": "draw"}, reason=name))
    site.rate(game(player + "2", result=name), *(game(black=f"p{n}") for n in range(60)))
    site.rate(table(side(1, player, "ana"), side(2, "ben"), side(2, "cy"), game_id="table"))
    page.set_viewport_size({"width": 340, "height": 700})
    page.emulate_media(color_scheme=scheme)
    with_the_name = [f"?pool={pool}", f"player?id={odd}", f"game?id={odd}", "game?id=table"]
    with_the_name.append(f"search?q={quote(name)}")
    others = ["?offset=10", "player?id=ana", "status", "rules", "no/such/page"]
    with serve() as url:
        for number, path in enumerate([*with_the_name, *others]):
            page.goto(url + path)
            assert name in page.inner_text("main") or path in others
            assert page.locator("img").count() == 0
            assert page.evaluate("document.documentElement.scrollWidth") <= 340, path
            red = page.evaluate("getComputedStyle(document.body).backgroundColor.match(/\\d+/)[0]")
            assert (int(red) < 60) == (scheme == "dark")
            keep_picture(page, f"phone-{scheme}-{number}")
            # Only colours differ in the dark.
            only = {"runOnly": ["color-contrast", "link-in-text-block"]} if scheme == "dark" else {}
            found = Axe().run(page, options={"resultTypes": ["violations"], **only})
            assert not found.violations_count, f"{path}\n{found.generate_report()}"


def test_the_board_says_when_it_is_paused_or_failing_and_goes_on_afterwards(site, page):
    def arrives(player):
        site.rate(game(white=player))
        page.clock.run_for(3000)

    def shows(words, where="#freshness"):
        # Only one jump: with more, the page would give up on every answer that is a little slow.
        page.clock.run_for(3000)
        expect(page.locator(where)).to_contain_text(words)

    site.rate(game())
    page.clock.install()
    with site.process("serve", "--port", 0) as server:
        page.goto(server.stderr.readline().split()[1])
        as_of = page.inner_text("#freshness time")
        page.get_by_role("link", name="ana").focus()
        arrives("cy")
        shows("Paused while a row has focus")
        page.get_by_role("searchbox").focus()
        shows("cy", "#live")
        page.locator("caption").select_text()
        arrives("di")
        shows("Paused while text is selected")
        assert "di" not in page.inner_text("#live")
        page.evaluate("getSelection().removeAllRanges()")
        shows("di", "#live")

        server.send_signal(signal.SIGSTOP)
        shows("Refreshing fails")
        server.send_signal(signal.SIGCONT)
        shows("Updates by itself")
        expect(page.locator("#freshness time")).not_to_have_text(as_of)


def test_pages_opened_during_an_outage_recover(own_site, page):
    persistence = "--appendonly", "yes", "--appendfsync", "always"
    # Not by CONFIG SET, after which a crash loses everything until a background write has ended.
    own_site.server.kill()
    own_site.server.start(*persistence)
    with own_site.working():
        own_site.send(game())
    own_site.server.kill()
    board = page.context.new_page()
    with own_site.process("serve", "--port", 0) as server:
        url = server.stderr.readline().split()[1]
        board.goto(url)
        expect(board.locator("h1")).to_have_text("Not available just now")
        page.goto(f"{url}status")
        expect(page.locator(".notice")).to_contain_text("Ratings cannot be read")
        own_site.server.start(*persistence)
        with own_site.working():
            expect(page.locator(".notice")).to_contain_text("All is well")
            expect(board.locator("tbody")).to_contain_text("ana")
        own_site.server.kill()
        expect(page.locator(".notice")).to_contain_text("Ratings cannot be read")


@contextmanager
def another_site():
    class Blank(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), Blank) as server:
        threading.Thread(target=server.serve_forever).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_only_a_named_site_can_put_the_board_into_its_own_page(site, serve, browser):
    site.rate(game())
    with (
        another_site() as named,
        another_site() as other,
        serve("--public", "--allow-origin", named) as url,
        browser.new_page() as page,
    ):
        (example,) = blocks(WEB_DOCS.read_text(), "js")
        code = example.replace("https://ratings.example.org/", url)
        read = f"async () => {{ try {{ {code}; return lines }} catch {{ return 'refused' }} }}"
        for origin, expected in ((named, ["1. ana 1220", "2. ben 1180"]), (other, "refused")):
            page.goto(origin)
            assert page.evaluate(read) == expected


@pytest.fixture
def behind_nginx(site, serve, tmp_path):
    """With the `location` that the docs give."""
    site.rate(*a_board_of(60), *revised_games())
    (location,) = blocks(WEB_DOCS.read_text(), "nginx")
    port = unused_port()
    with serve() as url:
        temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
        (tmp_path / "nginx.conf").write_text(
            "daemon off; master_process off; pid nginx.pid; events {}\nhttp { access_log off;\n"
            + "".join(f"{kind}_temp_path {kind};\n" for kind in temporary)
            + f"server {{ listen 127.0.0.1:{port};\n"
            + location.replace("http://127.0.0.1:8000/", url)
            + "}}"
        )
        program = shutil.which("nginx") or "/usr/sbin/nginx"
        with subprocess.Popen(
            [program, "-p", tmp_path, "-c", "nginx.conf", "-e", "stderr"]
        ) as nginx:
            try:
                until(lambda: socket.create_connection(("127.0.0.1", port)).close() or True)
                yield f"http://127.0.0.1:{port}/ratings/"
            finally:
                nginx.terminate()


def test_behind_a_proxy_every_link_stays_under_its_path_and_the_docs_call_the_api(
    behind_nginx, page
):
    targets = "all => all.map(each => each.href || each.src || each.action)"
    paths = ["", "player?id=ana", "game?id=slip", "search?q=a", "rules", "status", "a/b/c"]
    linked = set()
    for path in paths:
        page.goto(behind_nginx + path)
        found = page.locator("a, [rel=stylesheet], [src], form").evaluate_all(targets)
        assert [url for url in found if not url.startswith(behind_nginx)] == []
        linked |= {
            url.partition("#")[0] for url in found if "/v1/" not in url and "a/b/c" not in url
        }
    with httpx.Client(trust_env=False) as client:
        assert {client.head(url).status_code for url in linked} == {200}
    page.goto(behind_nginx + "docs")
    route = page.locator(".opblock", has_text="/v1/leaderboard")
    route.locator(".opblock-summary").click()
    route.get_by_placeholder("pool").fill("fast")
    route.get_by_role("button", name="Execute").click()
    expect(route.locator(".live-responses-table")).to_contain_text('"rating": 1993')


def test_the_main_pages_in_firefox(site, behind_nginx, tmp_path_factory):
    with firefox(tmp_path_factory.mktemp("profile")) as browser:
        browser.call("SetWindowRect", width=500, height=900)
        browser.call("Navigate", url=behind_nginx)
        site.rate(rating_set("late", "fast", 2500, games=50))
        until(lambda: "late" in browser.text("tbody"))
        browser.click("a[rel=next]")
        browser.click("a[href*='id=ana']")
        browser.hover(".chart > svg")
        assert re.match(r"\d{4} ", browser.text("g:hover > .tip text"))
        browser.click("a[href='game?id=slip']")
        assert "+18" in browser.text("#totals")
        for path in ("", "player?id=ana", "game?id=slip", "search?q=a", "rules", "status"):
            browser.call("Navigate", url=behind_nginx + path)
            assert browser.evaluate("document.documentElement.scrollWidth <= innerWidth"), path
            assert browser.evaluate("document.styleSheets[0].cssRules.length") > 50
            if folder := os.environ.get("RATING_TEST_SCREENSHOTS"):
                picture = base64.b64decode(browser.call("TakeScreenshot", full=False)["value"])
                Path(folder, f"firefox-{path.partition('?')[0]}.png").write_bytes(picture)


def test_the_demo_can_be_searched_and_its_games_arrive_live(page):
    command = [*COMMAND, "demo", "--serve", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as demo:
        try:
            page.goto(demo.stderr.readline().split()[1].decode())
            expect(page.locator("tbody")).not_to_have_text(page.text_content("tbody"))
            page.get_by_role("searchbox").fill("HER")
            page.keyboard.press("Enter")
            page.get_by_role("link", name="heron").click()
            expect(page.locator(".pools a").first).to_contain_text("fast")
            page.locator(".chart > svg").hover()
            keep_picture(page, "demo-player")
        finally:
            demo.terminate()
        assert demo.wait(20) == 0
