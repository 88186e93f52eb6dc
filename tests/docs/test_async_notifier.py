import os
import subprocess
import sys

from tests.support.events import adopted, game, rating_set
from tests.support.servers import ROOT


def test_it_tells_of_a_peak_an_established_rating_and_being_overtaken_once(site, tmp_path):
    def hear(lines):
        with subprocess.Popen(
            [sys.executable, ROOT / "docs/examples/async_notifier.py"],
            cwd=tmp_path,
            env=os.environ | {"RATING_REDIS_URL": site.url},
            stdout=subprocess.PIPE,
            text=True,
        ) as notifier:
            try:
                return [notifier.stdout.readline().strip() for _ in range(lines)]
            finally:
                notifier.kill()

    rules = adopted("elo", board={"announce_top": 2})
    standings = {"ana": (1500, 29), "ben": (1500, 99), "cy": (1510, 99)}
    sets = [rating_set(who, "overall", r, games=games) for who, (r, games) in standings.items()]
    site.rate(rules, *sets, ruleset="elo")
    site.rate(game())
    assert hear(4) == [
        "To ana: 1520 is your best overall rating yet.",
        "To ana: your overall rating is now established.",
        "To cy: you were overtaken in overall, and are now number 2.",
        "To ben: you are no longer at the top of overall.",
    ]
    # Everything comes again, as after a failover.
    site.redis.xgroup_destroy(site.key("changes"), "news")
    site.rate(game(white="di", black="ed"))
    assert hear(1) == ["To di: 1520 is your best overall rating yet."]
