"""Foresees which events a realm would reject, as far as that needs no history."""

from collections.abc import Callable
from datetime import UTC, datetime

from rating_schemas import RatingSet, RulesetAdopted
from rating_worker.errors import Rejected
from rating_worker.ledger.fold import adopted_ruleset
from rating_worker.rules.classify import as_seen_by, check_set, classify
from rating_worker.rules.game_tables import preset_names
from rating_worker.rules.loading import default_preset, load_ruleset
from rating_worker.rules.match import Match
from rating_worker.rules.ruleset import Ruleset
from rating_worker.wire.entries import Parsed, Unreadable

_MOST_KINDS = 100_000


class Screen:
    """Refuses what all of the rulesets reject. With none given, what all presets do."""

    def __init__(
        self, rulesets: list[Ruleset], has_standing: Callable[[str, str], bool] | None = None
    ) -> None:
        presets = dict.fromkeys([default_preset(), *preset_names()])
        self._rulesets = rulesets or [load_ruleset(name) for name in presets]
        # Why the first ruleset would reject an event that another accepts.
        self.doubt: str | None = None
        # The ruleset that the file fits best.
        self.suited = self._rulesets[0]
        self._has_standing = has_standing
        self.accounts: set[str] = set()
        self._kinds: set[object] = set()

    def check(self, event: Parsed) -> bool:
        """Raises `Rejected`. Returns False for a game that the rules see as like an earlier one.

        Two such games go to the same pools, and the rules take both or neither.
        """
        if type(event) is RulesetAdopted:
            self._rulesets = [adopted_ruleset(event)]
        first_rejection = None
        for ruleset in self._rulesets:
            try:
                is_new = self._check_under(ruleset, event)
            except Rejected as rejection:
                first_rejection = first_rejection or rejection
            else:
                if first_rejection:
                    self.doubt, self.suited = str(first_rejection), ruleset
                return is_new
        assert first_rejection
        raise first_rejection

    def _check_under(self, ruleset: Ruleset, event: Parsed) -> bool:
        if type(event) is Match:
            game_class = classify(*as_seen_by(ruleset, event))
            self.accounts.update(filter(None, event.accounts))
            return self._is_new_kind(event, game_class)
        if isinstance(event, Unreadable):
            if event.type not in ruleset.ignore_event_types:
                raise Rejected(event.error)
        elif isinstance(event, RatingSet):
            needs_games = (
                event.games is None
                and event.kind != "computer"
                and event.player_id not in self.accounts
                and not (self._has_standing and self._has_standing(event.pool, event.player_id))
            )
            pool = ruleset.pool_at(event.pool, datetime.now(UTC))
            check_set(ruleset, event, pool, new_account_standing=needs_games)
            self.accounts.add(event.player_id)
        return True

    def _is_new_kind(self, game: Match, game_class: tuple[str, str]) -> bool:
        # The day stands for its season.
        day = game.ended_at and game.ended_at.toordinal()
        has_bad_score = game.tally and (None in game.tally or str in map(type, game.tally))
        clock = game.clock_seconds, game.increment_seconds
        kind = game_class, game.game, clock, day, has_bad_score, game.neutral
        if kind in self._kinds:
            return False
        if len(self._kinds) < _MOST_KINDS:
            self._kinds.add(kind)
        return True
