"""`replay --recompute` and `--map-pool`: what they do, and that the realm remembers them."""

import json
import random

import pytest

from tests.support.events import (
    Ledger,
    adopted,
    annulled,
    correction,
    game,
    games,
    rating_set,
    ruleset,
    side,
    table,
)

RULES = {
    "petteia": "petteia",
    "glicko2": "glicko2",
    "seasons": ruleset("glicko2", seasons={"first": "2026-01-01", "months": 1, "carry_over": 0.5}),
}


def corrected(sent, **changes):
    return sent | changes | correction("game.corrected", reason="a mistake")


def recomputed(rules, events):
    """Also returns the ledger without hindsight."""
    plain = Ledger(rules)
    plain.apply(*events)
    return plain.recomputed(), plain


def numbers(standings):
    return {key: standing | {"log_id": None} for key, standing in standings.items()}


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("rules", RULES)
def test_it_gives_the_ratings_of_a_history_that_was_right_from_the_start(rules, seed):
    dice, sent, right, annulments = random.Random(seed), [], {}, set()
    for each in games(60, players=5, seed=seed):
        sent += [each] * dice.choice([1, 1, 2])
        right[each["game_id"]] = each
        old = right[dice.choice(list(right))]
        if (choice := dice.random()) < 0.15:
            sent.append(correction("game.annulled", game_id=old["game_id"]))
            annulments.add(old["game_id"])
        elif choice < 0.4:
            teams = table(side(1, "p0", "new"), side(2, "p1"))
            new = dice.choice(
                [
                    old | {"rated": not old["rated"]},
                    old | {"ended_at": old["ended_at"] - 150},
                    teams | {"game_id": old["game_id"], "ended_at": old["ended_at"]},
                    game(old["game_id"], "p2", "p3", "draw", ended_at=old["ended_at"]),
                ]
            )
            sent += [corrected(new)] * dice.choice([1, 2])
            right[old["game_id"]] = new
            annulments.discard(old["game_id"])
    wise, plain = recomputed(RULES[rules], sent)
    fresh = Ledger(RULES[rules])
    fresh.apply(*(each for game_id, each in right.items() if game_id not in annulments))
    assert numbers(wise.standings) == numbers(fresh.standings) != numbers(plain.standings)
    assert wise.counts["rated"] == fresh.counts["rated"]
    assert wise.counts.get("rejected", 0) <= plain.counts.get("rejected", 0)


@pytest.mark.parametrize("rules", ["elo", "glicko2"])
def test_later_entries_find_each_game_as_first_sent_and_as_it_stands(rules):
    one, two = game("one"), game("two", "cy", "di")
    fix = corrected(one, result="black")
    wise, _ = recomputed(rules, [one, two, fix, annulled("two")])
    assert wise.apply(one, two, fix, annulled("two")) == wise.errors == []
    assert "conflict" in wise.error(one | {"result": "black"})
    fresh = Ledger(rules)
    assert wise.deltas(corrected(two)) == fresh.deltas(two)
    assert wise.deltas(annulled("one")) == [-d for d in fresh.deltas(one | {"result": "black"})]


def test_an_amendment_that_was_rejected_stays_without_effect():
    casual, rated = game("casual", rated=False), game("rated", "cy", "di")
    events = [rated, casual, annulled("casual"), corrected(casual, rated=True)]
    wise, plain = recomputed("elo", [*events, corrected(rated, result=None)])
    assert numbers(wise.standings) == numbers(plain.standings)
    assert wise.counts["rejected"] == plain.counts["rejected"] == 2


def test_a_correction_that_the_rules_of_its_games_time_would_reject_is_judged_by_todays():
    first = game()
    fix = corrected(first, result="black", half_moves=None)
    wise, plain = recomputed("petteia", [first, adopted("petteia", minimum_half_moves=0), fix])
    peakless = [
        {k: s | {"peak": 0} for k, s in numbers(it.standings).items()} for it in (wise, plain)
    ]
    assert peakless[0] == peakless[1]
    assert wise.standing("ben", "fast").wins == 1


def test_the_realm_remembers_a_recompute_and_still_tells_what_happened(site, tmp_path):
    first, second, *rest = games(30, players=3)
    fix = corrected(second, white="p9", clock_seconds=333)
    *_, annulment, fix_id = site.rate(first, second, *rest, annulled("s1-0", reason="engine"), fix)
    fresh, before = Ledger(), site.standings()
    fresh.apply(second | {"white": "p9"}, *rest)
    assert site.cli("replay", "--recompute", "--dry-run", "--json").json["players_changed"]
    assert site.standings() == before
    site.cli("replay", "--recompute")
    assert numbers(site.standings()) == numbers(fresh.standings) != numbers(before)

    gone, fixed = site.client.game("s1-0"), site.client.game("s1-1")
    assert (gone.annulled, gone.reason, gone.changes) == (True, "annulled", [])
    assert [(c.note, c.log_id) for c in gone.corrections] == [("engine", annulment)]
    assert (fixed.white, fixed.class_, fixed.corrections[0].log_id) == ("p9", "rated", fix_id)
    rows = site.client.history(second["black"], limit=100).rows
    assert [row.class_ for row in rows if row.game_id == "s1-1"] == ["correction", "casual"]
    assert 1200 + sum(row.delta or 0 for row in rows) == rows[0].rating
    exported = [
        json.loads(line)["game_id"] for line in site.cli("export", "games").out.splitlines()
    ]
    assert exported.count("s1-1") == 1

    # These come after the recompute, and so only take points back.
    site.rate(annulled("s1-5"))
    with site.working():
        site.cli("correct", "s1-1", "--amend", "result=draw")
    assert site.client.game("s1-1").white == "p9"
    after = site.standings()
    site.cli("archive", tmp_path, "--trim")
    site.cli("verify", "--archive", tmp_path)
    site.cli("replay", "--archive", tmp_path, "--ruleset", "petteia")
    assert site.standings() == after
    site.cli("erase", "p9", "--archive", tmp_path)
    after = site.standings()
    site.start_afresh()
    site.cli("restore", tmp_path)
    assert site.standings() == after


def test_ratings_that_were_set_follow_their_pool_to_other_rules(site, tmp_path):
    imported = rating_set("ana", "fast", 1800, games=50)
    site.rate(imported, game())
    assert "--map-pool OLD=NEW" in site.cli("replay", "--ruleset", "elo", status=1).err
    to_elo = "replay", "--ruleset", "elo", "--map-pool"
    assert "Give one of: fast" in site.cli(*to_elo, "fsat=overall", status=1).err
    assert "OLD=NEW" in site.cli(*to_elo, "fast", status=2).err
    assert "no pool 'all'" in site.cli(*to_elo, "fast=all", status=1).out
    site.cli(*to_elo, "Fast=overall")
    fresh = Ledger("elo")
    fresh.apply(imported | {"pool": "overall"}, game())
    assert numbers(site.standings()) == numbers(fresh.standings)

    site.rate(imported, rating_set("cy", "fast", 1900, games=5))
    assert [site.status()["counts"][name] for name in ("duplicate", "rejected")] == [1, 1]
    site.cli("verify")
    assert site.cli("replay", "--json").json["players_changed"] == 0
    site.cli("archive", tmp_path)
    site.start_afresh()
    site.cli("restore", tmp_path)
    assert numbers(site.standings()) == numbers(fresh.standings)
    site.cli("replay", "--ruleset", "petteia", "--force")
    assert site.standings()["fast", "ana"]["games"] == 51
