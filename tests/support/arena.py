"""What arena-games.jsonl must give, by two separately written programs."""

CLASSES = {
    "petteia": {"rated": 11_308, "aborted": 332},
    "pawnly": {"rated": 10_860, "casual": 780},
    "playgridia": {"rated": 11_467, "aborted": 173},
    "elo": {"rated": 11_640},
}
# Pool -> its players and the sum of their ratings.
TOTALS = {
    "petteia": {"fast": (3861, 4_635_309)},
    "pawnly": {"overall": (3871, 4_645_195)},
    "playgridia": {"overall": (3873, 3_096_615), "chess": (3873, 3_096_615)},
    "elo": {"overall": (3883, 5_824_418)},
}


def assert_totals(site, preset):
    counts = site.status()["counts"]
    assert {name: counts[name] for name in CLASSES[preset]} == CLASSES[preset]
    assert site.totals() == TOTALS[preset]
