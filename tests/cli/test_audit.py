import getpass
import json

import pytest

from tests.support.events import adopted, annulled, correction, game, games, rating_set


def audit(site):
    rows = site.cli("audit", "--json", "--limit", 1000).json
    return [(row["type"], row["actor"], row["reason"]) for row in rows]


def test_every_command_records_who_ran_it_and_why(site):
    site.rate(game("g"), game("h", "cy", "ana"), game(white="old", black="di"))
    commands = {
        "game.corrected": ["correct", "g", "result=draw", "--amend"],
        "game.annulled": ["annul", "g"],
        "rating.set": ["set", "ana", "fast", 1500],
        "player.renamed": ["rename", "ana", "Ana R"],
        "player.hidden": ["hide", "ben"],
        "player.banned": ["ban", "di"],
        "player.merged": ["merge", "cy", "ana"],
    }
    with site.working():
        for name, command in commands.items():
            site.cli(*command, "--reason", f"for {name}", "--actor", "maria", "--wait", 30)
        site.cli("ruleset", "adopt", "petteia", "--wait", 30)
        site.cli("unban", "di", "--reason", "appeal", "--wait", 30)
    user = getpass.getuser()
    assert audit(site) == [
        ("player.banned", user, "appeal"),
        ("ruleset.adopted", user, None),
        *((name, "maria", f"for {name}") for name in reversed(commands)),
    ]
    printed = " ".join(site.cli("audit", "--limit", 3).out.split())
    assert "player.banned (lifted) di appeal" in printed and "cy into ana" in printed
    assert "for rating.set (by maria)" in site.cli("history", "ana").out
    assert "Annulment by maria" in site.cli("game", "g").out
    assert site.client.game("g").corrections[0].actor == "maria"
    assert "--actor" in site.cli("hide", "ana", "--actor", "a\nb", status=2).err


def test_another_person_may_repeat_a_command_with_its_event_id(site):
    site.rate(game())
    with site.working():
        for actor, words in (("maria", "applied"), ("li", "no change")):
            flags = "--event-id", "once", "--actor", actor, "--wait", 30
            assert words in site.cli("set", "ana", "fast", 1500, *flags).out


@pytest.mark.parametrize("odd", [{"id": 7}, "x" * 300, ["a"], True])
def test_a_producers_own_fields_of_these_names_are_still_ignored(site, odd):
    hidden = correction("player.hidden", player_id="ana", actor=odd, reason=odd)
    site.rate(game("g"), annulled("g", actor=odd), hidden)
    assert audit(site) == [("player.hidden", None, None), ("game.annulled", None, None)]


def test_the_audit_is_the_same_after_a_recompute_an_offload_and_a_restore(on_sqlite, tmp_path):
    site, played = on_sqlite, games(330)
    site.rate(annulled("s1-329", actor="early"), *played[:200])
    site.rate(*(annulled(f"s1-{n * 7 % 200}", actor=f"a{n}") for n in range(150)), *played[200:])
    site.rate(
        correction("game.corrected", **played[3], actor="li"), adopted("petteia", name="next")
    )
    site.rate(correction("player.merged", player_id="p0", into="p1", actor="maria"))
    expected = site.cli("audit", "--json", "--limit", 1000).json
    actors = ["maria", None, "li", *(f"a{n}" for n in range(149, -1, -1)), "early"]
    assert [row["actor"] for row in expected] == actors
    for step in (
        lambda: site.cli("replay", "--recompute"),
        site.offload,
        lambda: site.cli("replay"),
    ):
        step()
        found = site.cli("audit", "--json", "--limit", 1000).json
        assert [row | {"changes": []} for row in found] == [
            row | {"changes": []} for row in expected
        ]
    site.cli("verify")


def test_a_page_of_the_audit_costs_the_same_however_many_games_follow(site):
    def commands():
        site.redis.config_resetstat()
        assert len(audit(site)) == 2
        return site.redis.info("stats")["total_commands_processed"]

    site.rate(game("g"), annulled("g"), rating_set("ana", "fast", 1500))
    before = commands()
    site.rate(*games(5000, players=50))
    assert commands() <= before


def test_erasing_clears_a_players_own_entries_and_lists_others_that_name_them_as_actor(site):
    own = {"player_id": "zelda-9", "actor": "zelda-9", "reason": "asked by Zelda Z"}
    site.rate(game("g"), game(white="zelda-9", white_name="Zelda Z"))
    site.rate(correction("player.renamed", name="Z", **own), correction("player.hidden", **own))
    site.rate(correction("player.renamed", player_id="ben", name="B", actor="li", reason="zelda-9"))
    (kept,) = site.rate(annulled("g", actor="zelda-9", reason="told by Zelda Z"))
    done = site.cli("erase", "zelda-9")
    assert kept in done.out + done.err
    assert audit(site) == [
        ("game.annulled", "zelda-9", "told by Former player"),
        ("player.renamed", "li", "Former player"),
        ("player.hidden", "Former player", None),
        ("player.renamed", "Former player", None),
    ]
    assert "erased-" not in site.cli("audit").out
    site.cli("verify")


def test_an_erased_opponent_is_a_former_player_in_history_and_games(site):
    site.rate(game("g", black="gone-1"), annulled("g"))
    site.cli("erase", "gone-1")
    for command in (["history", "ana"], ["game", "g"]):
        printed = site.cli(*command).out
        assert "Former player" in printed and "erased-" not in printed
    assert "erased-" in json.dumps(site.cli("game", "g", "--json").json)
