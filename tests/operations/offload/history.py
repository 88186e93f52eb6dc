"""A history with some of everything, and all that a realm says about it."""

import time

from tests.support.events import (
    adopted,
    annulled,
    as_fields,
    correction,
    game,
    games,
    rating_set,
    side,
    table,
)

DAY = 86_400


def some_of_everything(seed=1):
    played = games(300, seed=seed)
    others = [
        game(f"aborted-{seed}-{n}", "p0", "p1", termination="aborted", half_moves=0)
        for n in range(110)
    ]
    return [
        *played[:100],
        annulled(played[3]["game_id"]),
        correction("game.corrected", **played[5] | {"result": "draw"}),
        adopted("petteia", name=f"later-{seed}"),
        *(rating_set(f"p{n}", "fast", 1400 + n) for n in range(6)),
        table(side(1, "p0", "p1"), side(2, "p2", "p3"), game_id=f"table-{seed}"),
        *others,
        *played[100:],
    ]


def send_at(site, days_ago, events):
    millisecond = int((time.time() - days_ago * DAY) * 1000)
    commands = [("XADD", site.realm.log.key, f"{millisecond}-*", *as_fields(e)) for e in events]
    site.realm.server.pipeline(commands)


def answers(site):
    rows, cursor = [], None
    while not rows or cursor:
        page = site.client.history("p0", limit=37, cursor=cursor, all_classes=True)
        rows, cursor = rows + page.rows, page.next_cursor
    return {
        "history": rows,
        "head to head": site.client.history("p0", opponent="p1"),
        "player": site.client.player("p1"),
        "games": [site.client.game(id_) for id_ in ("s1-0", "s1-3", "s1-5", "table-1", "s1-299")],
        "changes": site.cli("export", "changes").out,
        "suspects": site.cli("suspects", "--json").out,
    }
