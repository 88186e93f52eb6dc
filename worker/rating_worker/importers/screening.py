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

    def check(self, event: Parsed) -> None:
        """Raises `Rejected`."""
        if isinstance(event, RulesetAdopted):
            self._rulesets = [adopted_ruleset(event)]
        rejections = []
        for ruleset in self._rulesets:
            try:
                self._check_under(ruleset, event)
            except Rejected as rejection:
                rejections.append(rejection)
            else:
                if rejections:
                    self.doubt, self.suited = str(rejections[0]), ruleset
                return
        raise rejections[0]

    def _check_under(self, ruleset: Ruleset, event: Parsed) -> None:
        if isinstance(event, Unreadable):
            if event.type not in ruleset.ignore_event_types:
                raise Rejected(event.error)
        elif isinstance(event, Match):
            classify(*as_seen_by(ruleset, event))
            self.accounts.update(filter(None, event.accounts))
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
