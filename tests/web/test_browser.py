"""The pages in Chromium. Set RATING_TEST_SCREENSHOTS to a folder to keep pictures of them."""

import os
import shutil
import subprocess
from pathlib import Path
from urllib.parse import quote

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.events import annulled, game
from tests.support.servers import COMMAND

pytestmark = pytest.mark.browser
expect.set_options(timeout=20_000)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def page(browser):
    with browser.new_context(viewport={"width": 860, "height": 640}) as context:
        page, complaints = context.new_page(), []
        page.on("console", lambda message: complaints.append(message.text))
        page.on("pageerror", complaints.append)
        page.on("request", lambda r: "//127.0.0.1:" in r.url or complaints.append(r.url))
        yield page
        assert not complaints


def keep_picture(page, name):
    if folder := os.environ.get("RATING_TEST_SCREENSHOTS"):
        page.screenshot(path=Path(folder, f"{name}.png"))


def press_enter_on(page, selector):
    """With the keyboard alone."""
    for _ in range(30):
        page.keyboard.press("Tab")
        if page.evaluate("s => document.activeElement.matches(s)", selector):
            with page.expect_navigation():
                return page.keyboard.press("Enter")
    raise AssertionError(f"Tab never reached {selector}")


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
        steps = page.locator(".card", has_text=leader.name)
        expect(steps).to_contain_text("Expected score")
        expect(steps).to_contain_text(f"to {leader.rating} ({latest.delta:+})")
        keep_picture(page, "game")


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_hostile_and_long_names_stay_text_and_fit_a_phone(site, serve, page, scheme):
    name, player = '"><img src=x onerror=console.log(1)>' + "W" * 160, "../<b>é " + "w" * 100
    site.rate(game(player, white=player, white_name=name), annulled(player, reason=name))
    site.rate(game(player + "2", result=name), game(), game(clock_seconds=0))
    page.set_viewport_size({"width": 340, "height": 700})
    page.emulate_media(color_scheme=scheme)
    odd = quote(player, safe="")
    paths = ["", f"player?id={odd}", f"game?id={odd}", f"search?q={quote(name)}", "status", "rules"]
    with serve() as url:
        for number, path in enumerate([*paths, "player?id=ana"]):
            page.goto(url + path)
            assert (name in page.inner_text("main")) == (number < 4)
            assert page.locator("img").count() == 0
            assert page.evaluate("document.documentElement.scrollWidth") <= 340, path
            red = page.evaluate("getComputedStyle(document.body).backgroundColor.match(/\\d+/)[0]")
            assert (int(red) < 60) == (scheme == "dark")
            keep_picture(page, f"phone-{scheme}-{number}")


def test_the_demo_can_be_searched_and_its_games_arrive_live(page):
    command = [*COMMAND, "demo", "--serve", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as demo:
        try:
            page.goto(demo.stderr.readline().split()[1].decode())
            expect(page.locator("tbody")).not_to_have_text(page.text_content("tbody"))
            page.get_by_role("searchbox").fill("HER")
            page.keyboard.press("Enter")
            page.get_by_role("link", name="heron").click()
            expect(page.locator(".chart")).to_have_count(2)
            keep_picture(page, "demo-player")
        finally:
            demo.terminate()
        assert demo.wait(20) == 0
