from rating_schemas import GameAnnulled
from rating_worker.maintenance.corrections import foresee
from rating_worker.queries.reader import Reader
from tests.support.events import game


def test_a_dry_run_sees_games_that_landed_after_it_began(site):
    site.rate(game("g1"))
    reader = Reader(site.realm)
    site.rate(game("g2", "cy", "di"), game("g3", "ed", "flo"))
    effects = foresee(reader, [GameAnnulled(game_id=game_id) for game_id in ("g1", "g2", "g3")])
    assert [[(c.player_id, c.delta) for c in effect.changes] for effect in effects] == [
        [(white, -20), (black, 20)]
        for white, black in (("ana", "ben"), ("cy", "di"), ("ed", "flo"))
    ]
