"""`rating.changed` events, made from what the fold returns."""

from collections.abc import Iterable, Mapping
from typing import Any

import msgspec

from rating_schemas import RatingChanged
from rating_worker.ledger.entries import Parsed
from rating_worker.ledger.outcome import Outcome
from rating_worker.ledger.wishes import Wishes
from rating_worker.rules.match import Match
from rating_worker.rules.seasons import season_of
from rating_worker.rules.seats import seat_labels


def _default(name: str) -> object:
    """A default is not written, and these three are null where the ruleset has them."""
    return msgspec.UNSET if name in ("season", "old_division", "division") else None


# The public model's fields in their order, as a struct that is many times quicker to write.
_Announcement: Any = msgspec.defstruct(
    "Announcement",
    [
        (name, Any) if field.is_required() else (name, Any, _default(name))
        for name, field in RatingChanged.model_fields.items()
        if name != "type"
    ],
    tag_field="type",
    tag="rating.changed",
    omit_defaults=True,
    gc=False,
)
_encode_lines = msgspec.json.Encoder().encode_lines


def announcements(
    events: Iterable[Parsed], outcomes: Iterable[Outcome], wishes: Mapping[str, Wishes] = {}
) -> bytes:
    """The JSON of each, a line each, in log order."""
    found = []
    for event, outcome in zip(events, outcomes, strict=True):
        if not outcome.steps:
            continue
        record, ruleset = outcome.record, outcome.ruleset
        assert record and ruleset
        wish = wishes.get(record.log_id) if wishes else None
        cause, verdict = record.kind, record.verdict
        game_id = verdict.game_id if verdict else None
        # The id that makes the cause count once.
        key = game_id if cause in {"game", "annulment"} else getattr(event, "event_id", None)
        if verdict:
            contest = verdict.contest
            labels = seat_labels(contest)
        for step in outcome.steps:
            player_id, seat, old, new = step.account, step.seat, step.old, step.new
            label, seat_name, opponent_id, score, place = step.label, None, None, None, None
            if verdict and seat is not None:
                label = label or labels[seat]
                score = contest.scores[seat] if contest.places else None
                if contest.has_first_seat:
                    seat_name, opponent_id = labels[seat], verdict.accounts[1 - seat]
                else:
                    place = contest.places[contest.side_of[seat]] if contest.places else None
                    other = contest.sole_opponent(seat)
                    opponent_id = None if other is None else verdict.accounts[other]
                if player_id is None and type(event) is Match:
                    player_id = event.player_ids[seat]
            announcement = _Announcement(
                f"{cause}:{step.pool}:{label}:{key}",  # the key goes last, as it may hold any text
                player_id,
                step.pool,
                step.account is None,
                old.rating,
                new.rating,
                new.rating - old.rating,
                new.games,
                new.provisional,
                old.peak,
                old.provisional,
                cause,
                game_id,
                seat_name,
                opponent_id,
                score,
                record.at,
                record.log_id,
                new.exact_rating,
                new.deviation,
                new.volatility,
                wish.traceparent if wish else None,
                place,
            )
            if ruleset.seasons:
                announcement.season = season_of(step.pool)
            if ruleset.divisions:
                announcement.old_division = ruleset.division_of(old)
                announcement.division = ruleset.division_of(new)
            found.append(announcement)
    return _encode_lines(found)
