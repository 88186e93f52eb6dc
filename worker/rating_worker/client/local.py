"""Ratings for pass-and-play: the worker's own fold, with no Redis."""

import os
import time
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from pydantic import ValidationError

from rating_schemas import GameEnded, RatingChanged, Standing
from rating_worker.client.arguments import Side, lineup
from rating_worker.errors import NotFound, Rejected
from rating_worker.ledger.fold import fold
from rating_worker.ledger.state import Account, Origin, Totals
from rating_worker.ledger.working import WorkingState
from rating_worker.queries.players import public
from rating_worker.queries.preview import preview_of
from rating_worker.queries.reports import Preview
from rating_worker.rules.loading import default_preset, load_ruleset
from rating_worker.rules.problems import describe
from rating_worker.store.state.scratch import Scratch
from rating_worker.store.streams.announcements import announcements
from rating_worker.wire.entries import as_parsed


class LocalRatings:
    """Ratings that last as long as this object. The ruleset is a preset's name or a file."""

    def __init__(self, ruleset: str | os.PathLike[str] | None = None) -> None:
        # These limits guard an online board against farming, and pass-and-play has no such board.
        rules = load_ruleset(ruleset or default_preset())
        unlimited: dict[str, Any] = {
            "seconds_between_rated_games": 0.0,
            "games_per_pair_per_day": None,
        }
        games = rules.games and {game: table | unlimited for game, table in rules.games.items()}
        rules = replace(rules, games=games, **unlimited)
        self._scratch = Scratch(in_memory=True)
        self._state = WorkingState(Origin(rules.to_json()), Totals(), self._scratch)

    def record(
        self,
        white: str | None = None,
        black: str | None = None,
        result: str | None = None,
        **fields: object,
    ) -> list[RatingChanged]:
        """Rates a game. `fields` are other fields of `game.ended`, such as `sides` for teams.

        Unless they say otherwise, the game is rated, untimed and long enough to count.
        """
        number = self._state.totals.entries + 1
        rules = self._state.ruleset.for_game(str(fields.get("game", "chess")).lower())
        defaults = {
            "game_id": f"local-{number}",
            "rated": True,
            "half_moves": rules.minimum_half_moves,
            "clock_seconds": 0,
        }
        # The fold rates only online games, so these are passed to it as online.
        given = {"white": white, "black": black, "result": result, "mode": "online"}
        try:
            game = GameEnded.model_validate({**defaults, **fields, **given})
        except ValidationError as error:
            raise Rejected(describe(error)) from None
        events = [as_parsed(game)]
        changes = fold(self._state, [(f"{time.time_ns() // 10**6}-{number}", [])], events)
        self._scratch.save_records(changes)
        if changes.rejections:
            raise Rejected(changes.rejections[0].error)
        bodies = announcements(events, changes.outcomes).splitlines()
        return list(map(RatingChanged.model_validate_json, bodies))

    def standing(self, player_id: str, pool: str | None = None) -> Standing:
        """The player's standing, or a newcomer's. The default pool is that of an untimed game."""
        account = self._state.accounts.get(player_id)
        ruleset, held = self._state.ruleset, (account or Account()).standings
        model = self._state.model_in(pool := self._pool(pool))
        return public(model.standing_in(held, pool, datetime.now(UTC)), ruleset, pool)

    def preview(self, first: Side, second: Side, *more: Side, pool: str | None = None) -> Preview:
        """As `Client.preview`."""
        state, sides = self._state, lineup(first, second, *more)
        accounts = {id_: state.accounts.get(id_) or Account() for id_ in sides.player_ids}
        return preview_of(state, accounts, sides, pool and self._pool(pool))

    def _pool(self, name: str | None) -> str:
        ruleset = self._state.ruleset
        game = next(iter(ruleset.tables)) if ruleset.only_listed_games else "chess"
        usual = ruleset.for_game(game).pools.of(game, 0, 0)[0]
        pool = ruleset.pool_at(name or usual, datetime.now(UTC))
        if name and not ruleset.can_have(pool):
            raise NotFound(f"There is no pool {name!r}. Use {ruleset.pools_in_words(pool)}.")
        return pool
