import json

import pytest

from rating_schemas import GameJudged
from tests.support.events import annulled, as_fields, correction, game

TRACE = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"


def answers(site):
    entries = [fields for _, fields in site.redis.xrange(site.key("answers"))]
    assert all(fields["type"] == "game.judged" for fields in entries)
    found = [json.loads(fields["data"]) for fields in entries]
    for each in found:
        assert GameJudged.model_validate(each).model_dump(mode="json", exclude_unset=True) == each
    return found


def flat(event):
    return [str(part).encode() for pair in event.items() for part in pair]


def test_a_rated_game_and_its_resend_get_the_same_answer(site):
    first = game("g", answer=True)
    log_ids = site.rate(first, game(), first)
    applied, duplicate = answers(site)
    change = {"pool": "fast", "old_rating": 1200}
    assert applied == {
        "type": "game.judged",
        "log_id": log_ids[0],
        "game_id": "g",
        "outcome": "applied",
        "class": "rated",
        "reason": "rated",
        "explanation": "It was a finished, rated online game.",
        "error": None,
        "changes": [
            change | {"player_id": "ana", "seat": "white", "new_rating": 1220, "delta": 20},
            change | {"player_id": "ben", "seat": "black", "new_rating": 1180, "delta": -20},
        ],
    }
    assert duplicate == applied | {"log_id": log_ids[2], "outcome": "duplicate"}


def test_every_game_is_answered_whatever_became_of_it(site):
    site.rate(
        game("short", half_moves=3, answer=True),
        game("short", result="draw", answer=True),
        game("bad", result="won", answer=True),
        game("typo", type="game.endd", answer=True),
        [b"data", b'{"answer": true, "game_id": '],
        [b"data", b"\xff", b"answer", b"1"],
        game("large", moves="e4 " * 6000, answer=True),
        game("huge", answer=True, moves="e4 " * 200_000),
    )
    short, *rejected = answers(site)
    assert (short["class"], short["changes"]) == ("aborted", [])
    assert "fewer than 7 half-moves" in short["explanation"]
    assert [each["game_id"] for each in rejected] == ["short", "bad", "typo", *[None] * 4]
    dead = [fields["error"] for _, fields in site.redis.xrange(site.key("dead"))]
    assert [each["error"] for each in rejected] == dead
    assert {(each["outcome"], each["class"]) for each in rejected} == {("rejected", None)}


@pytest.mark.parametrize("form", [as_fields, flat])
def test_answer_is_spelled_as_rated_is_and_any_other_value_asks_for_none(site, form):
    asking, other = [True, "TRUE", " yes", 1], [False, "no", "42", 7, ["x"], {"a": 1}, "", None]
    log_ids = site.rate(*(form(game(answer=value)) for value in asking + other))
    assert [each["log_id"] for each in answers(site)] == log_ids[: len(asking)]
    assert site.status()["counts"]["rated"] == len(log_ids)


def test_a_correction_is_answered_with_its_net_changes(site):
    first = game("g", answer=True)
    second = correction("game.corrected", **first | {"result": "black"})
    third = correction("game.corrected", **first | {"rated": False})
    site.rate(first, second, third, second, first, annulled("nothing", answer=True))
    found = [(a["outcome"], a["class"], [c["delta"] for c in a["changes"]]) for a in answers(site)]
    assert found == [
        ("applied", "rated", [20, -20]),
        ("applied", "rated", [-40, 40]),
        ("applied", "casual", [20, -20]),
        ("duplicate", "casual", [-40, 40]),
        ("duplicate", "casual", [20, -20]),
    ]


def test_a_traceparent_is_copied_only_in_the_w3c_form(site):
    traced = game(answer=True, traceparent=TRACE)
    site.rate(traced, flat(game(traceparent=TRACE)), game(answer=True, traceparent="abc"))
    assert [each.get("traceparent") for each in answers(site)] == [TRACE, None]
    assert [each.get("traceparent") for each in site.changes()] == [TRACE] * 4 + [None] * 2


def test_answers_expire_and_a_replay_writes_none(site):
    site.redis.xadd(site.key("answers"), {"type": "game.judged", "data": "{}"}, id="1000-0")
    site.rate(game(answer=True))
    site.cli("replay")
    assert len(answers(site)) == 1


def test_a_site_that_asks_for_nothing_has_no_such_streams(site):
    site.rate(game())
    assert not site.redis.exists(site.key("answers"), site.key("receipts"), site.key("ranks:fast"))


def test_a_quiet_entry_is_rated_without_a_word(site):
    def quiet(event):
        return [*as_fields(event), b"quiet_import", b"1"]

    site.rate(quiet(game()), game("loud"), quiet(game()), flat(game(quiet_import=True)))
    assert {change["game_id"] for change in site.changes()} == {"loud"}
    assert site.client.player("ana").pools["fast"].games == 4
    site.cli("verify")
