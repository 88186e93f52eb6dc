import pytest

from rating_worker.store.state.search import terms
from tests.support.events import correction, game, games

NAMES = {
    "u1": "Magnus Carlsen",
    "u2": "xX_DragonSlayer_Xx",
    "u3": "Élodie",
    "u4": "So, Wesley",
    "u5": "Łukasz Søndergaard-Nuñez",
    "u6": "王小明",
    "u7": "GMHikaru99",
    "u8": "Ελένη Παπαδοπούλου",
    "u9": "Rene\u0301e O'Kelly",
    "the_night-Owl": None,
}
FINDS = {
    "u1": ["carlsen", "CARL", "magnus c", "carlsen magnus", " Magnus  Carlsen ", "U1"],
    "u2": ["dragon", "slayer", "dragonslayer", "dragon slayer", "xx_dr"],
    "u3": ["elodie", "ÉLO", "e\u0301lodie"],
    "u4": ["wesley so", "so, w"],
    "u5": ["lukasz", "sonder", "nunez", "Nuñez"],
    "u6": ["小明"],
    "u7": ["hikaru", "gmh"],
    "u8": ["ελενη", "ΠΑΠΑΔΟΠΟΥΛΟΥ"],
    "u9": ["renée", "kelly", "o'kelly"],
    "the_night-Owl": ["night", "owl", "night owl"],
}


@pytest.fixture
def found(web):
    return lambda q: [row["player_id"] for row in web.get("/v1/search", params={"q": q}).json()]


def test_any_word_of_a_name_finds_it_whatever_the_case_accents_and_order(site, found):
    site.rate(*(game(white=player, white_name=name) for player, name in NAMES.items()))
    for player, queries in FINDS.items():
        assert {q: found(q) for q in queries} == {q: [player] for q in queries}
    assert found("magnus hikaru") == found("zzz") == found("?!") == []


def test_a_player_with_only_casual_games_is_found_and_rated_games_keep_their_say(site, found):
    site.rate(game(white="u1", white_name="Only Fun", black="u2", black_name="Old", rated=False))
    assert found("fun") == found("u1") == ["u1"]
    site.rate(game(white="u2", white_name="Real"), game(white="u2", white_name="Joke", rated=False))
    assert (found("real"), found("old"), found("joke")) == (["u2"], [], [])


def test_the_index_is_a_function_of_the_accounts(site, found):
    site.rate(game(white="night_owl"), game(white="u1", white_name="Émile Zola"))
    site.rate(game(white="night_owl", white_name="Early Bird"), game(white="u2", rated=False))
    site.rate(game(white="u3", white_name="Gone Soon"), game(white="u1", white_name="Victor Hugo"))
    site.rate(correction("player.hidden", player_id="u3"))
    assert found("owl") == found("zola") == found("soon") == found("u3") == []
    accounts = {"night_owl": "Early Bird", "u1": "Victor Hugo", "u2": None, "ben": None}
    expected = sorted(term for account in accounts.items() for term in terms(*account))
    assert site.redis.zrange(site.key("names"), 0, -1) == expected
    site.cli("replay")
    assert site.redis.zrange(site.key("names"), 0, -1) == expected


def test_an_index_of_format_1_works_as_it_did_and_a_replay_completes_it(site, found):
    site.rate(game(white="u1", white_name="Élodie Martin"))
    site.redis.delete(site.key("names"))
    site.redis.zadd(site.key("names"), {"u1\0u1": 0, "élodie martin\0u1": 0, "ben\0ben": 0})
    assert (found("ÉLO"), found("martin")) == (["u1"], [])
    site.cli("verify")
    site.cli("replay")
    assert found("martin") == found("elo") == ["u1"]


def test_no_name_takes_more_than_eight_terms():
    assert len(terms("u", "É " * 100)) == 8
    assert len(terms("player000123", None)) == len(terms("ana", "Ana")) == 1


@pytest.mark.parametrize(
    ("name", "queries"),
    [
        ("chess_master_2009", ["2009", "200", "master 2009", "chessmaster2009"]),
        ("ana1987", ["1987"]),
        ("user-123456", ["123456"]),
        ("Conan O'Brien", ["obrien", "o'brien", "O\u2019Brien", "brien", "obrien conan"]),
        ("D\u2019Arcy", ["darcy", "d'arcy"]),
        ("Jean-Luc", ["jeanluc", "jean luc"]),
        ("OConnor", ["o'connor"]),
    ],
)
def test_numbers_are_words_and_signs_inside_a_word_may_be_left_out(site, found, name, queries):
    site.rate(game(white="u1", white_name=name), game(white=name, black="other"))
    assert {q: sorted(found(q)) for q in queries} == {q: sorted(["u1", name]) for q in queries}


@pytest.mark.parametrize("unrated", [{"termination": "aborted"}, {"black_kind": "computer"}])
def test_a_player_without_an_account_is_found_by_id_also_after_a_replay(
    on_sqlite, web, found, unrated
):
    on_sqlite.rate(game(white="Quick_Quitter", **unrated), *games(40))
    for step in (on_sqlite.offload, lambda: on_sqlite.cli("replay")):
        step()
        assert found("quick") == found("quitter") == found("Quick_Quitter") == ["Quick_Quitter"]
    assert "No rated games yet" in web.get("/player?id=Quick_Quitter").text
    on_sqlite.rate(correction("player.hidden", player_id="Quick_Quitter"))
    assert found("quick") == []


def test_a_merged_accounts_name_and_id_find_the_one_that_stands_until_that_is_hidden(site, found):
    names = {"u1": "Ann Maiden", "u2": "Ann Middle", "u3": "Ann Married"}
    site.rate(*(game(white=player, white_name=name) for player, name in names.items()))
    site.rate(correction("player.merged", player_id="u1", into="u2"))
    site.rate(correction("player.merged", player_id="u2", into="u3"))
    for _ in range(2):
        for text in ("maiden", "middle ann", "u1", "ann"):
            assert found(text) == ["u3"]
        site.cli("replay")
    site.rate(correction("player.hidden", player_id="u3"))
    assert found("maiden") == found("u1") == []
    state = {
        key: value for key, value in site.dump().items() if key.endswith((b"names", b"accounts"))
    }
    assert "maiden" not in str(state).lower()
