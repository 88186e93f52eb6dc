"""The pages in real browsers. Set RATING_TEST_SCREENSHOTS to a folder to keep pictures of them."""

import base64
import json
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


@pytest.fixture
def staff(monkeypatch):
    monkeypatch.setenv("RATING_STAFF", "maria:marias")


def sign_in(page, token="marias"):
    page.get_by_label("Staff token").fill(token)
    page.get_by_role("button", name="Sign in").click()
    expect(page.locator("header")).to_contain_text("Signed in as")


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
        expect(page.get_by_text("This game no longer counts")).to_be_in_viewport()
        assert "Engine use" not in page.content()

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
def test_every_page_is_accessible_fits_a_phone_and_keeps_names_as_text(
    site, serve, page, scheme, staff
):
    def check(name):
        assert page.locator("img").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") <= 340, page.url
        red = page.evaluate("getComputedStyle(document.body).backgroundColor.match(/\\d+/)[0]")
        assert (int(red) < 60) == (scheme == "dark")
        keep_picture(page, f"phone-{scheme}-{name}")
        # Only colours differ in the dark.
        only = {"runOnly": ["color-contrast", "link-in-text-block"]} if scheme == "dark" else {}
        found = Axe().run(page, options={"resultTypes": ["violations"], **only})
        assert not found.violations_count, f"{page.url}\n{found.generate_report()}"

    name, player = '"><img src=x onerror=console.log(1)>' + "W" * 160, "../<b>é " + "w" * 100
    pool, odd = "w" * 32, quote(player, safe="")
    first = game(player, white=player, white_name=name, game=pool)
    seasons, divisions = {"first": "2020-01-01"}, [{"name": "W" * 64, "from_rating": 800}]
    site.rate(adopted("playgridia", seasons=seasons, divisions=divisions))
    site.rate(first, annulled(player, reason=name), game(ended_at=None))
    site.rate(correction("game.corrected", **first | {"result": "draw"}, reason=name))
    site.rate(game(player + "2", result=name), *(game(black=f"p{n}") for n in range(60)))
    site.rate(
        table(
            side(1, player, "ana"), side(2, "ben"), side(2, "cy"), game_id="table", tournament="Cup"
        )
    )
    page.set_viewport_size({"width": 340, "height": 700})
    page.emulate_media(color_scheme=scheme)
    with_the_name = [f"?pool={pool}", f"player?id={odd}", f"game?id={odd}", "game?id=table"]
    with_the_name.append(f"search?q={quote(name)}")
    others = [
        "?offset=10",
        "player?id=ana",
        "status",
        "rules",
        "audit",
        "suspects",
        "tournament?name=Cup",
        "no/such/page",
    ]
    with serve() as url:
        page.goto(url)
        check("visitor")
        sign_in(page)
        for number, path in enumerate([*with_the_name, *others]):
            page.goto(url + path)
            assert name in page.inner_text("main") or path in others
            check(number)
        page.goto(f"{url}player?id={odd}")
        page.get_by_role("button", name="Ban and refund").click()
        expect(page.get_by_label("Reason")).to_be_visible()
        check("preview")


def test_staff_do_each_action_of_the_console(site, serve, page, staff):
    def act(path, button, *moves, **typed):
        page.goto(url + path)
        form = page.locator("form", has=page.get_by_role("button", name=button, exact=True))
        for field, value in typed.items():
            control = form.locator(f"[name={field}]").first
            control.select_option(value) if field == "result" else control.fill(value)
        form.get_by_role("button").click()
        for step in ("Nothing has changed yet", "Done"):
            expect(page.get_by_role("status")).to_contain_text(step)
            rows = [" ".join(row.split()) for row in page.locator("tbody tr").all_inner_texts()]
            assert sorted(rows) == sorted(moves)
            if step != "Done":
                page.get_by_label("Reason").fill(f"Why {button}")
                page.get_by_role("button", name="Confirm").click()
        page.reload()
        expect(page.get_by_role("status")).to_contain_text("No change")

    def both(before, change):
        return [
            f"{id_} fast {1200 + sign * before} {sign * change:+} {1200 + sign * (before + change)}"
            for id_, sign in (("ana", 1), ("ben", -1))
        ]

    site.rate(game("g", tournament="Cup"), game("late", "cy", "di", half_moves=None))
    site.rate(adopted("petteia", minimum_half_moves=0))
    with serve() as url, site.working():
        page.goto(f"{url}game?id=g")
        expect(page.locator("h1")).to_have_text("Sign in to see this")
        sign_in(page)
        expect(page.locator("h1")).to_have_text("ana against ben")
        act("game?id=g", "Correct", *both(20, -40), result="black")
        act("game?id=g", "Annul", *both(-20, 20))
        act("game?id=g", "Reinstate", *both(0, -20))
        act("tournament?name=Cup", "Annul the tournament", *both(-20, 20))
        act("status", "Retry", "cy fast 1200 +20 1220", "di fast 1200 -20 1180")
        act("player?id=cy", "Ban and refund", "cy fast 1220 -20 1200", "di fast 1180 +20 1200")
        for button in ("Unban", "Ban", "Hide", "Unhide"):
            act("player?id=cy", button)
        act("player?id=ben", "Set rating", "ben fast 1200 +300 1500", rating="1500", games="40")
        act("player?id=ben", "Merge", "di fast 1200 +300 1500", into="di")
        act("player?id=di", "Rename", name="Diana")
        page.get_by_role("link", name="Back to the player").click()
        expect(page.locator("h1")).to_have_text("Diana")
        with page.expect_download() as download:
            page.get_by_role("link", name="Download their data").click()
        assert json.loads(download.value.path().read_text())["standings"][0]["rating"] == 1500
        page.get_by_role("link", name="Audit").click()
        expect(page.locator("tbody tr").first).to_contain_text(
            re.compile("maria.*Why Rename", re.S)
        )
        expect(page.locator("tbody tr", has_text="maria")).to_have_count(13)
        keep_picture(page, "audit")
        with page.expect_navigation():
            page.get_by_role("button", name="Sign out").click()
        expect(page.get_by_text("Signed in as")).to_have_count(0)
        page.go_back()
        expect(page.locator("h1")).to_have_text("Sign in to see this")


@pytest.mark.parametrize("width", [320, 360, 375, 390, 412, 430, 600])
def test_on_a_phone_the_first_tap_opens_that_player_and_teams_fit(site, serve, browser, width):
    names = {"a": "Alexandria", "b": "Bartholomew", "c": "Christopher", "d": "Dominique"}
    a, b, c, d = ({"id": id_, "name": name} for id_, name in names.items())
    pairs = table(side(1, a, b), side(2, c, d), game_id="pairs")
    turned = correction("game.corrected", **pairs | {"sides": [side(2, a, b), side(1, c, d)]})
    site.rate(*a_board_of(20), pairs, turned)
    phone = {"viewport": {"width": width, "height": 740}, "has_touch": True, "is_mobile": True}
    with serve() as url, browser.new_context(**phone) as context:
        page = context.new_page()
        page.goto(url)
        expect(page.locator("#freshness")).to_contain_text("Updates by itself")
        first = page.get_by_role("link", name="p1", exact=True)
        box = first.bounding_box()
        first.focus()
        expect(page.locator("#freshness")).to_contain_text("Paused")
        assert first.bounding_box() == box
        first.blur()
        page.touchscreen.tap(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
        expect(page.locator("h1")).to_have_text("p1")
        page.goto(f"{url}game?id=pairs")
        keep_picture(page, f"phone-teams-{width}")
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        lines = page.locator("td bdi").evaluate_all(
            "all => all.map(it => it.getClientRects().length)"
        )
        assert len(lines) == 12 and set(lines) == {1}


def test_an_open_page_gets_its_game_when_that_arrives_and_its_pager_when_the_board_grows(
    site, serve, page
):
    site.rate(*a_board_of(50))
    board = page.context.new_page()
    with serve() as url:
        page.goto(f"{url}game?id=soon")
        board.goto(url)
        expect(page.locator("main")).to_contain_text("There is no game with this id")
        expect(board.get_by_role("link", name="Lower")).to_have_count(0)
        site.rate(game("soon"))
        expect(page.locator("h1")).to_have_text("ana against ben")
        board.get_by_role("link", name="Lower").click()
        expect(board.locator("tbody tr")).to_have_count(2)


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
            page.get_by_text("Games are rated as they arrive").select_text()
            own_site.server.process.send_signal(signal.SIGSTOP)
            try:
                expect(page.locator(".notice")).to_contain_text("Ratings cannot be read")
            finally:
                own_site.server.process.send_signal(signal.SIGCONT)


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
    paths = ["", "player?id=ana", "game?id=slip", "search?q=a", "rules", "status", "audit", "a/b/c"]
    linked = set()
    for path in paths:
        page.goto(behind_nginx + path)
        found = page.locator("a, [rel=stylesheet], [src], form").evaluate_all(targets)
        assert [url for url in found if not url.startswith(behind_nginx)] == []
        linked |= {
            url.partition("#")[0] for url in found if "/v1/" not in url and "a/b/c" not in url
        }
    with httpx.Client(trust_env=False) as client:
        refused = {url for url in linked if client.head(url).status_code != 200}
    # Each of these links to itself. The proxy's visitors are not local, and have no login.
    assert refused == {f"{behind_nginx}status", f"{behind_nginx}audit"}
    page.goto(behind_nginx)
    expect(page.locator("a[href$=status], a[href$=audit]")).to_have_count(0)
    page.goto(behind_nginx + "docs")
    route = page.locator(".opblock", has_text="/v1/leaderboard")
    route.locator(".opblock-summary").click()
    route.get_by_placeholder("pool").fill("fast")
    route.get_by_role("button", name="Execute").click()
    expect(route.locator(".live-responses-table")).to_contain_text('"rating": 1993')


def test_behind_a_proxy_staff_sign_in_and_act(staff, site, behind_nginx, page):
    with site.working():
        page.goto(f"{behind_nginx}player?id=ana")
        sign_in(page)
        page.get_by_role("button", name="Hide").click()
        page.get_by_label("Reason").fill("Asked for it")
        page.get_by_role("button", name="Confirm").click()
        page.get_by_role("link", name="Back to the player").click()
        expect(page.locator("h1")).to_contain_text("Hidden")
    assert page.url == f"{behind_nginx}player?id=ana"
    for path in ("status", "audit"):
        assert page.goto(behind_nginx + path).status == 200
        links = page.locator("a").evaluate_all("all => all.map(each => each.href)")
        assert links and all(url.startswith(behind_nginx) for url in links)


def test_the_main_pages_in_firefox(site, serve, behind_nginx, tmp_path_factory):
    with serve() as direct, firefox(tmp_path_factory.mktemp("profile")) as browser:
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
            browser.call("Navigate", url=(direct if path == "status" else behind_nginx) + path)
            assert browser.evaluate("document.documentElement.scrollWidth <= innerWidth"), path
            assert browser.evaluate("document.styleSheets[0].cssRules.length") > 50
            if folder := os.environ.get("RATING_TEST_SCREENSHOTS"):
                picture = base64.b64decode(browser.call("TakeScreenshot", full=False)["value"])
                Path(folder, f"firefox-{path.partition('?')[0]}.png").write_bytes(picture)


def test_the_demo_can_be_searched_and_its_games_arrive_live(page):
    command = [*COMMAND, "demo", "--serve", "--port", "0"]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as demo:
        try:
            token = next(line for line in demo.stdout if "staff token" in line).split()[-1]
            page.goto(demo.stderr.readline().split()[1])
            expect(page.locator("tbody")).not_to_have_text(page.text_content("tbody"))
            page.get_by_role("searchbox").fill("HER")
            page.keyboard.press("Enter")
            page.get_by_role("link", name="heron").click()
            expect(page.locator(".pools")).to_contain_text("fast")
            page.locator(".chart > svg").hover()
            keep_picture(page, "demo-player")
            sign_in(page, token)
            keep_picture(page, "demo-staff")
            page.get_by_role("button", name="Ban and refund").click()
            page.get_by_label("Reason").fill("Engine use")
            keep_picture(page, "demo-preview")
            page.get_by_role("button", name="Confirm").click()
            expect(page.get_by_role("status")).to_contain_text("Done")
        finally:
            demo.terminate()
        assert demo.wait(20) == 0
