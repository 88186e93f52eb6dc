"""The pages of a realm with seasons, divisions, teams, bans and merges."""

import re
from datetime import UTC, datetime

import pytest

from tests.support.events import adopted, annulled, correction, game, rating_set, side, table
from tests.support.pages import link_of, text_of

SEASONS = {"first": "2020-01-01", "months": 12, "carry_over": 0.5}
DIVISIONS = [{"name": "Silver", "from_rating": 1500}, {"name": "Gold", "from_rating": 1600}]


def test_a_player_sees_this_season_beside_all_time_and_past_seasons_with_their_ranks(site, web):
    now = datetime.now(UTC).isoformat()
    site.rate(adopted("elo", seasons=SEASONS), game(ended_at="2020-05-01T00:00:00Z"))
    site.rate(game(result="black", ended_at="2021-05-01T00:00:00Z"), game(ended_at=now))
    held = site.client.player("ana").pools
    this_season = f"overall@{now[:4]}-01"
    page = web.get("/player?id=ana")
    assert re.search(
        f"overall {held['overall'].rating} 1st · 3 games "
        f"overall this season {held[this_season].rating} 1st · 1 game .*"
        f"January 2021 {held['overall@2021-01'].rating} 2nd January 2020 1520 1st",
        text_of(page),
    )
    past = web.get(link_of(page, "January 2020"))
    assert "The rating went from 1500 to 1520" in past.text
    board = web.get(link_of(page, "2nd"))
    assert "2 players in overall, season of January 2021" in text_of(board)
    assert re.findall('<option value="(.*?)"', board.text) == ["overall@2021-01", "overall@2020-01"]
    assert link_of(board, "This season") == f"/?pool={this_season.replace('@', '%40')}"
    assert f"season of January {now[:4]}" in text_of(web.get("/?pool=overall@current"))
    assert "Nobody is listed" in text_of(web.get("/?pool=overall@2022-01"))
    assert "no such leaderboard" in text_of(web.get("/?pool=overall@2022-02"), 404)


def test_divisions_show_on_the_board_and_lead_to_where_they_begin(site, web):
    ratings = {"a": 1700, "b": 1600, "c": 1599, "d": 1400}
    site.rate(adopted("elo", divisions=DIVISIONS))
    site.rate(*(rating_set(id_, "overall", rating, games=50) for id_, rating in ratings.items()))
    board = web.get("/")
    assert "a Gold 1700 50 2 b Gold 1600 50 3 c Silver 1599 50 4 d 1400" in text_of(board)
    assert link_of(board, "Silver") == "/?pool=overall&rank=3#marked"
    assert "overall: 1600 Gold" in text_of(web.get("/player?id=b"))


@pytest.mark.parametrize(
    ("events", "why"),
    [
        ([adopted("glicko2"), game()], "still provisional"),
        ([adopted("elo", board={"minimum_games": 5}), game()], "5 rated games, so 4 more"),
        (
            [adopted("elo", board={"inactive_after_days": 30}), game(ended_at=1e9)],
            "over 30 days ago",
        ),
        ([game(), correction("player.banned", player_id="ana")], "This player is banned"),
    ],
)
def test_an_unranked_player_is_told_why(site, web, events, why):
    site.rate(*events)
    assert re.search(f"Unranked.*Not on the leaderboard.*{why}", text_of(web.get("/player?id=ana")))


def test_the_rules_page_tells_every_key(site, web):
    rules = adopted(
        "petteia",
        first_side_advantage=60,
        games_per_pair_per_day=3,
        seasons=SEASONS,
        divisions=DIVISIONS,
        board={"minimum_games": 5, "inactive_after_days": 90},
    )
    rules["ruleset"]["elo"]["margin_weight"] = 0.6
    rules["ruleset"]["pools"]["per_game_and_speed"] = True
    site.rate(rules)
    page = text_of(web.get("/rules"))
    facts = [
        "rated 60 points higher",
        "1 + 0.6 x ln(margin)",
        "already had 3 games against each other",
        "lasts 12 months, counting from 1 Jan 2020",
        "50% of your distance from 1200: a rating of 1400 becomes 1300",
        "5 rated games to be listed",
        "more than 90 days",
        "Gold: from 1600 Silver: from 1500",
        "chess.fast",
    ]
    assert [fact for fact in facts if fact not in page] == []
    assert "No game has been rated" in text_of(web.get("/"), 404)


def test_teams_and_free_for_all_games_show_partners_and_places(site, web):
    doubles = table(side(2, "ana", "ben"), side(1, "cy", "di"), game_id="doubles")
    race = table(side(7, "ana"), side(1, "ben"), side(3, "cy"), side(3, "di"), game_id="race")
    site.rate(doubles, race, race | {"game_id": "fun", "rated": False}, ruleset="elo")
    history = text_of(web.get("/player?id=ana"))
    assert "Loss with ben against cy and di -20 1480" in history and "4th of 4 -" in history
    page = text_of(web.get("/game?id=doubles"))
    assert "cy and di won" in page and "1st cy 1500 +20 1520 1st di 1500 +20 1520 2nd ana" in page
    page = text_of(web.get("/game?id=race"))
    assert re.search("A game of 4 players.*ben won.*1st ben .*2nd cy .*2nd di .*4th ana", page)
    assert "1st: ben 2nd: cy 2nd: di 4th: ana" in text_of(web.get("/game?id=fun"))
    site.rate(annulled("race"))
    assert "Annulled: 4th of 4" in text_of(web.get("/player?id=ana"))
    assert "Counts as Annulled" in text_of(web.get("/game?id=race"))


def test_a_page_leads_to_aborted_and_computer_games(site, web):
    aborted = game("stop", black="new", result=None, termination="aborted")
    site.rate(game(), aborted, game(black=None, black_kind="computer"))
    page = web.get("/player?id=ana")
    everything = web.get(link_of(page, "Also aborted, computer and other games"))
    assert "No result" not in text_of(page)
    rows = "Win against a computer Computer .* No result against new Aborted .* Win against ben"
    assert re.search(rows, text_of(everything))
    assert "No result against ana" in text_of(web.get(link_of(web.get("/game?id=stop"), "new")))


def test_a_merged_account_leads_to_the_one_that_has_its_games(site, web):
    site.rate(game(white="old", clock_seconds=0), game(white="old"), game(), game())
    site.rate(correction("player.merged", player_id="old", into="ana"))
    old = web.get("/player?id=old")
    assert "This account was merged into ana" in text_of(old)
    page = text_of(web.get(link_of(old, "ana")))
    assert page.count("Win against ben") == 4 and "Streak 3 wins" in page
    assert "the account old was joined to this one slow first 1220" in page
    assert "Won 4, drawn 0, lost 0" in text_of(web.get("/player?id=ana&opponent=ben"))


def test_a_game_revised_after_a_merge_adds_up_under_the_account_that_stands(site, web):
    site.rate(game("kept", white="old", clock_seconds=0), game("dropped", white="old"))
    site.rate(game(), game(), correction("player.merged", player_id="old", into="ana"))
    site.rate(annulled("kept"), annulled("dropped"))
    assert "Total ana slow +20, -20 0" in text_of(web.get("/game?id=kept"))
    page = text_of(web.get("/game?id=dropped"))
    assert "Total ana fast +20, 0 +20" in page and "The account old has been merged" in page
    assert "Annulled: win against ben" in text_of(web.get("/player?id=ana"))


def test_an_erased_player_is_on_no_page_even_one_that_was_just_drawn(site, web):
    site.rate(game("g", black="gone", black_name="Real Name"))
    assert "Real Name" in web.get("/player?id=ana").text
    site.cli("erase", "gone")
    for path in ("/", "/player?id=ana", "/game?id=g", "/search?q="):
        assert not re.search("gone|Real Name", web.get(path).text), path
    assert "Win against Former player" in text_of(web.get("/player?id=ana"))


def test_an_erased_player_has_no_link_no_profile_and_no_search_hit(site, web):
    race = table(side(1, "gone"), side(2, "ana"), side(3, "ben"), game_id="race", tournament="Cup")
    site.rate(game("g", black="gone", tournament="Cup"), race, annulled("race"))
    site.rate(correction("player.banned", player_id="gone"))
    site.cli("erase", "gone")
    alias = site.client.game("g").black
    for path in ("/player?id=ana", "/game?id=g", "/game?id=race", "/tournament?name=Cup", "/audit"):
        page = web.get(path)
        assert "Former player" in page.text and "erased-" not in page.text, path
    for path in ("/player?id=", "/player?id=ana&opponent=", "/v1/player?id=", "/v1/history?id="):
        assert web.get(path + alias).status_code == 404
    for text in (alias, "erased", "former"):
        assert web.get("/v1/search", params={"q": text}).json() == []


def test_opponents_see_a_merged_player_once_and_by_her_name_of_today(site, web):
    site.rate(game(black="old", black_name="Maiden"), game(black="new", black_name="Married"))
    site.rate(correction("player.merged", player_id="old", into="new"))
    page = web.get("/player?id=ana")
    assert "Won Drawn Lost Married 2 0 0 History" in text_of(page)
    assert text_of(page).count("Win against Married") == 2 and "id=old" not in page.text


@pytest.mark.parametrize("rules", [{"board": {"minimum_games": 5}}, {}])
def test_a_finished_season_talks_of_no_games_to_come(site, web, rules):
    preset = "elo" if rules else "glicko2"
    site.rate(adopted(preset, seasons=SEASONS, **rules), game(ended_at="2020-05-01T00:00:00Z"))
    pool = next(name for name in site.client.player("ana").pools if "@" in name)
    player, board = (text_of(web.get(f"{path}pool={pool}")) for path in ("/player?id=ana&", "/?"))
    assert "season ended" in player and "This season is over" in board
    assert not re.search(r"\byet\b|so 4 more|will make|It takes|listed once", player + board)


def test_a_tournament_has_a_page_and_a_route_that_agree_with_the_command(site, web):
    name = "Spring <Open> & 1/2"
    site.rate(game("g", tournament=name), game(black="cy", result="draw", tournament=name), game())
    site.rate(game("void", "ben", "cy", tournament=name), annulled("void"))
    rows = web.get("/v1/tournament", params={"name": name}).json()["rows"]
    assert rows == site.cli("tournament", name, "--json").json
    page = text_of(web.get(link_of(web.get("/game?id=g"), name)))
    assert "A tournament of 2 rated games" in page
    assert "ana 2 1.5 1391 +19 cy 1 0.5 1220 +1 ben 1 0 400 -20" in page
    assert "no tournament of this name" in text_of(web.get("/tournament?name=spring"), 404)


@pytest.mark.parametrize("preset", ["elo", "glicko2", "bayesian"])
def test_a_races_places_are_the_same_in_its_table_its_sums_and_the_command(site, web, preset):
    race = table(side(2, "a"), side(2, "b"), side(3, "c"), side(9, "d"), game_id="race")
    site.rate(race, ruleset=preset)
    page, printed = text_of(web.get("/game?id=race")), site.cli("game", "race").out
    places = ["1", "1", "3", "4"]
    assert re.findall(r"(\d)(?:st|rd|th) [a-d] ", page)[:4] == places
    assert (
        re.findall(r"Place (\d) scores", page)[:4]
        == re.findall(r"(\d)\. [a-d]\n", printed)
        == places
    )
