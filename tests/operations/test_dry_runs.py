from rating_schemas import GameAnnulled
from rating_worker.operations.sending import Sender
from tests.support.events import game


def test_a_dry_run_sees_games_that_landed_after_it_began(site):
    site.rate(game("g1"))

    def annulments():
        site.rate(game("g2", "cy", "di"), game("g3", "ed", "flo"))
        yield from (GameAnnulled(game_id=game_id) for game_id in ("g1", "g2", "g3"))

    effects = Sender(site.realm, dry_run=True).send(annulments())
    assert [[(c.player_id, c.delta) for c in effect.changes] for effect in effects] == [
        [(white, -20), (black, 20)]
        for white, black in (("ana", "ben"), ("cy", "di"), ("ed", "flo"))
    ]
