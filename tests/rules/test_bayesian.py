import json
import math
import random
from datetime import UTC, datetime
from itertools import combinations

import pytest

from rating_worker.rules.loading import load_ruleset
from rating_worker.rules.models.bayesian import Bayesian
from tests.support.events import (
    NOON,
    Ledger,
    annulled,
    comparable,
    correction,
    game,
    rating_set,
    ruleset,
    side,
    table,
)
from tests.support.site import cli

DAY = 86_400


def season(how_many, seed=1):
    """Duels with and without scores, doubles and races, over some years."""
    dice, events = random.Random(seed), []
    for number in range(how_many):
        a, b, c, d = dice.sample("abcdefghij", 4)
        about = {"game_id": f"g{number}", "ended_at": NOON - (how_many - number) * 3 * DAY}
        white, black = dice.randrange(6), dice.randrange(4)
        result = "white" if white > black else "black" if black > white else "draw"
        duel = game(white=a, black=b, result=result, neutral=dice.random() < 0.2, **about)
        doubles = table(side(1, a, b), side(dice.randint(1, 2), c, d), **about)
        race = table(*(side(dice.randint(1, 4), it) for it in (a, b, c, d)), **about)
        scored = duel | {"white_score": white, "black_score": black}
        events.append(dice.choice([duel, scored, scored, doubles, race]))
    return events


class Filter:
    """The formulas of docs/models.md, letter by letter."""

    def __init__(self):
        self.players, self.A, self.VA, self.u, self.scored = {}, 0, 0.3**2, 0, 0

    def strength(self, it):
        return it["m"] + it["f"] - 1.2 / (1 + it["n"] / 40)

    def find(self, ids, day):
        m = -0.4 if self.players.keys() & set(ids) else 0
        for id_ in ids:
            if it := self.players.get(id_):
                t = day - it["day"]
                r = math.exp(-t / 450)
                it |= {"f": it["f"] * r, "C": it["C"] * r, "day": day}
                it["Vf"] = r**2 * it["Vf"] + 0.5**2 * (1 - r**2)
                it["Vm"] += 0.2**2 * t / 365 + 0.02**2
            else:
                self.players[id_] = {
                    "m": m,
                    "f": 0,
                    "C": 0,
                    "n": 0,
                    "Vm": 0.49,
                    "Vf": 0.25,
                    "day": day,
                }

    def rate(self, event):
        sides = event.get("sides") or [
            side(1 + (event["result"] == "black"), event["white"]),
            side(1 + (event["result"] == "white"), event["black"]),
        ]
        self.find([id_ for each in sides for id_ in each["players"]], event["ended_at"] / DAY)
        teams = [[self.players[id_] for id_ in each["players"]] for each in sides]
        means = [sum(map(self.strength, team)) / len(team) for team in teams]
        spreads = [sum(it["Vm"] + 2 * it["C"] + it["Vf"] for it in t) / len(t) ** 2 for t in teams]
        pulls, gains, w = [0] * len(sides), [0] * len(sides), 3 / (len(sides) + 1)
        at_home = "white" in event and not event["neutral"]
        for i, j in combinations(range(len(sides)), 2):
            d, both = means[i] - means[j] + self.A * at_home, spreads[i] + spreads[j]
            c = 1 / math.sqrt(1 + math.pi * both / 8)
            p, first, second = 1 / (1 + math.exp(-c * d)), sides[i]["place"], sides[j]["place"]
            g, h = c * ((first < second) + (first == second) / 2 - p), c**2 * p * (1 - p)
            if "white_score" in event:
                margin, self.scored = event["white_score"] - event["black_score"], self.scored + 1
                self.u += (abs(margin) - self.u) / self.scored
                if self.u:
                    h = 1 / (1 / 0.45 + both)
                    g = h * (1.9 * math.asinh(0.6 * margin / self.u) / 0.6 - d)
            for each, sign in ((i, 1), (j, -1)):
                pulls[each] += w * sign * g / (1 - spreads[each] * h)
                gains[each] += w * h / (1 - spreads[each] * h)
        if at_home:
            self.VA += 0.002**2
            self.VA /= 1 + self.VA * h
            self.A += self.VA * g
        for team, spread, pull, gain in zip(teams, spreads, pulls, gains, strict=True):
            s, q = (
                pull / (1 + spread * gain) / len(team),
                gain / (1 + spread * gain) / len(team) ** 2,
            )
            for it in team:
                a, b = it["Vm"] + it["C"], it["Vf"] + it["C"]
                it |= {"m": it["m"] + a * s, "f": it["f"] + b * s, "n": it["n"] + 1}
                it |= {
                    "Vm": it["Vm"] - a * a * q,
                    "Vf": it["Vf"] - b * b * q,
                    "C": it["C"] - a * b * q,
                }


def test_estimates_follow_the_formulas():
    ledger, plain = Ledger("bayesian"), Filter()
    for event in season(400):
        plain.rate(event)
        for change in ledger.apply(event):
            strength = plain.strength(plain.players[change["player_id"]])
            assert change["estimate"] == pytest.approx(1500 + 173.72 * (strength + 1.2), abs=1e-6)


def test_the_rating_is_the_estimate_unless_a_win_would_lower_it_or_a_last_place_raise_it():
    ledger, held = Ledger("bayesian"), 0
    for event in season(600, seed=2):
        changes = ledger.apply(event)
        last = min(change["score"] for change in changes)
        for change in changes:
            due = round(change["estimate"]) - change["old_rating"]
            is_last = change["score"] == last and last < 0.5
            stays = (change["score"] == 1 and due < 0) or (is_last and due > 0)
            assert change["delta"] == (0 if stays else due)
            held += stays
    assert held > 10


def test_the_preset_has_the_defaults():
    assert load_ruleset("bayesian").bayesian == Bayesian()


@pytest.mark.parametrize(("team", "days_apart", "games"), [(1, 0, 10), (1, 30, 15), (5, 1, 15)])
def test_a_newcomer_reaches_the_board_in_about_ten_games(team, days_apart, games):
    ledger = Ledger("bayesian")
    ledger.apply(*(rating_set(f"p{n}", "overall", 1500, games=50) for n in range(200)))
    others, played = (f"p{n}" for n in range(200)), 0
    while ("overall", "new") not in ledger.boards:
        mine, theirs = [next(others) for _ in range(team - 1)], [next(others) for _ in range(team)]
        sides = side(1 + played % 2, "new", *mine), side(2 - played % 2, *theirs)
        ledger.apply(table(*sides, ended_at=NOON + played * days_apart * DAY))
        played += 1
    assert games - 3 <= played <= games


def test_the_result_says_who_won_whether_high_or_low_scores_win():
    high, low = (game(white_score=a, black_score=b) for a, b in ((72, 69), (69, 72)))
    assert Ledger("bayesian").deltas(high) == Ledger("bayesian").deltas(low)


def test_the_score_of_a_walkout_is_ignored_and_its_penalty_lasts():
    walkout = game(termination="walkout", ended_at=NOON)
    ledger = Ledger(ruleset("bayesian", walkout_penalty=15))
    won, lost = Ledger("bayesian").deltas(game())
    assert ledger.deltas(walkout | {"white_score": 0, "black_score": 9}) == [won, lost - 15]
    assert round(ledger.standing("ben", "overall").estimate) == 1500 + lost - 15


def test_annulling_a_latest_game_restores_the_whole_standing():
    ledger, events = Ledger("bayesian"), season(50)
    ledger.apply(*events[:-1])
    before = comparable(ledger.standings)
    ledger.apply(events[-1], annulled("g49"))
    assert comparable(ledger.standings) == before


def test_a_correction_leaves_the_pool_alone_and_a_recompute_is_as_if_all_had_been_right():
    events = season(120)
    number = next(n for n, event in enumerate(events) if n > 20 and "white_score" in event)
    right = events[number] | {"white_score": 0, "black_score": 7, "result": "black"}
    ledger, clean = Ledger("bayesian"), Ledger("bayesian")
    ledger.apply(*events)
    learned = dict(ledger.state.totals.learned)
    assert ledger.apply(correction("game.corrected", **events[number])) == []
    ledger.apply(correction("game.corrected", **right), annulled("g100"))
    assert ledger.state.totals.learned == learned
    clean.apply(*events[:number], right, *events[number + 1 : 100], *events[101:])
    wise = ledger.recomputed()
    assert comparable(wise.standings) == comparable(clean.standings)
    assert wise.state.totals.learned == clean.state.totals.learned


@pytest.mark.parametrize("file_format", ["jsonl", "csv"])
def test_a_realm_goes_on_exactly_from_an_export(site, tmp_path, file_format):
    events, file = season(90), tmp_path / f"standings.{file_format}"
    site.rate(*events[:60], ruleset="bayesian")
    file.write_text(site.cli("export", "standings", "--format", file_format).out)
    at_export = site.standings()
    site.rate(*events[60:])
    whole = site.standings()
    site.start_afresh()
    site.cli("import", file, "--type", "rating.set", "--ruleset", "bayesian")
    site.rate()
    assert comparable(site.standings()) == comparable(at_export)
    site.rate(*events[60:])
    assert comparable(site.standings()) == comparable(whole)
    site.cli("verify")


@pytest.mark.parametrize("internals", [[0, 0.3, 0.2, 0, 9, 1600], [0, -1, 0, 5, 9, 1700], [1]])
def test_an_edited_or_impossible_export_sets_the_estimate_to_the_rating(internals):
    ledger, own = Ledger("bayesian"), {"estimate": 1580.5, "internals": internals}
    ledger.apply(rating_set("ana", "overall", 1700, games=9, exported=True, **own))
    assert ledger.standing("ana", "overall").estimate == pytest.approx(1700)
    assert ledger.deltas(game())[0] > 0


def test_a_preview_and_an_explanation_tell_what_a_game_then_does(site):
    site.rate(*season(60), ruleset="bayesian")
    stakes = site.client.preview("a", "b").pools["overall"]
    site.rate(game("next", "a", "b", ended_at=datetime.now(UTC).isoformat()))
    first, second = site.client.game("next").changes
    assert (first.delta, second.delta) == (stakes[0].win, stakes[1].loss)
    assert f"{stakes[0].expected_score:.4f}" in " ".join(first.steps)
    exported = json.loads(site.cli("export", "changes").out.splitlines()[-2])
    assert exported["expected_score"] == pytest.approx(stakes[0].expected_score, abs=1e-5)


def test_extreme_games_leave_finite_numbers():
    ledger, far = Ledger("bayesian"), datetime(1066, 10, 14, tzinfo=UTC)
    ledger.apply(rating_set("ana", "overall", 1_000_000, games=0, deviation=0))
    for number, (white, black) in enumerate([(0, 0), (1e8, -1e8), (1e-300, 0), (0, 5)] * 3):
        when = far.isoformat() if number % 2 else NOON
        ledger.apply(game(white_score=white, black_score=black, ended_at=when))
        assert not ledger.errors
    assert all(0 < held["deviation"] < 5000 for held in ledger.standings.values())


@pytest.mark.parametrize(
    ("file", "loss"),
    [("football.csv", 0.5480), ("arena-games.jsonl", 0.6803), ("f1-races.jsonl", 0.5398)],
)
def test_it_predicts_real_games(data, file, loss):
    (score,) = cli("compare", "bayesian", "--file", data / file, "--json").json["rulesets"]
    assert score["accuracy"]["late_log_loss"] == pytest.approx(loss, abs=1e-4)
