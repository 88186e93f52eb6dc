"""`rating.changed` events, made from what the fold returns."""

from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from typing import Any

import msgspec
from msgspec.structs import replace

from rating_schemas import RatingChanged, RatingsRebuilt
from rating_worker.ledger.outcome import Outcome, Step
from rating_worker.ledger.records import CAUSE_OF
from rating_worker.rules.contest import Contest
from rating_worker.rules.match import Match, seated_as
from rating_worker.rules.ruleset import Ruleset
from rating_worker.rules.seasons import season_of
from rating_worker.rules.seats import seat_labels, seat_name
from rating_worker.rules.standing import Standing
from rating_worker.wire.entries import Entry, Parsed
from rating_worker.wire.ids import id_time
from rating_worker.wire.options import EntryOptions
from rating_worker.wire.structs import writing_struct

# These three are null where the ruleset has seasons or divisions, and else absent.
_Announcement = writing_struct(RatingChanged, "season", "old_division", "division")
_encode_lines = msgspec.json.Encoder().encode_lines


def announcements(
    events: Iterable[Parsed], outcomes: Iterable[Outcome], options: Mapping[str, EntryOptions] = {}
) -> bytes:
    """The batch's `rating.changed` events, one line of JSON each, in log order."""
    return _encode_lines(_announced(events, outcomes, options))


def rebuilt_notices(entries: Iterable[Entry], options: Mapping[str, EntryOptions]) -> bytes:
    """The `ratings.rebuilt` events that stand in for the unannounced changes of quiet entries."""
    return b"\n".join(
        RatingsRebuilt(
            event_id=f"rebuilt:{log_id}",
            log_id=log_id,
            players_changed=players,
            occurred_at=id_time(log_id),
        )
        .model_dump_json()
        .encode()
        for log_id, _ in entries
        if (players := options[log_id].then_rebuilt)
    )


def _announced(
    events: Iterable[Parsed], outcomes: Iterable[Outcome], options: Mapping[str, EntryOptions]
) -> Iterator[object]:
    for event, outcome in zip(events, outcomes, strict=True):
        if outcome.earlier:
            annulments = [replace(each, ruleset=outcome.ruleset) for each in outcome.earlier]
            yield from _announced([event] * len(annulments), annulments, options)
        if not outcome.steps:
            continue
        record, ruleset = outcome.record, outcome.ruleset
        assert record and ruleset
        log_id, time, verdict = record.log_id, outcome.time or record.at, record.verdict
        asked = options.get(log_id) if options else None
        cause = CAUSE_OF[record.kind]
        game_id = verdict.game_id if verdict else None
        # The id by which a repeat of this game or event is recognised.
        key = game_id if cause in {"game", "annulment"} else getattr(event, "event_id", None)
        seats = _seats(verdict.contest) if verdict else ()
        has_more = asked or ruleset.games or ruleset.seasons or ruleset.divisions
        for step in outcome.steps:
            player_id, seat, old, new = step.account, step.seat, step.old, step.new
            if verdict and seat is not None:
                label, name, opponent, score, place = seats[seat]
                opponent_id = None if opponent is None else verdict.accounts[opponent]
                if player_id is None and type(event) is Match:
                    player_id = seated_as(verdict.contest, event).player_ids[seat]
            else:
                label = name = opponent_id = score = place = None
            # Positional, in `RatingChanged`'s order. Keywords would slow the worker by a tenth.
            announcement = _Announcement(
                # The key goes last, as it may hold any text.
                f"{cause}:{step.pool}:{step.label or label}:{key}",
                player_id, step.pool, step.account is None,
                old.rating, new.rating, new.rating - old.rating,
                new.games, new.provisional, old.peak, old.provisional,
                cause, game_id, name, opponent_id, score, time, log_id,
            )  # fmt: skip
            if has_more or place or type(new) is not Standing:
                announcement.place = place
                _add_optional_fields(announcement, step, ruleset.for_pool(step.pool), asked)
            yield announcement


def _add_optional_fields(
    announcement: Any, step: Step, rules: Ruleset, asked: EntryOptions | None
) -> None:
    for field in step.new.announced:
        setattr(announcement, field, getattr(step.new, field))
    if asked:
        announcement.traceparent = asked.traceparent
    if rules.seasons:
        announcement.season = season_of(step.pool)
    if rules.divisions:
        announcement.old_division = rules.division_of(step.old)
        announcement.division = rules.division_of(step.new)


@lru_cache(256)
def _seats(contest: Contest) -> list[tuple[Any, ...]]:
    """For each seat: its label, name, sole opponent's seat, score as JSON, and place."""
    return [
        (
            label,
            seat_name(contest, seat),
            contest.sole_opponent(seat),
            msgspec.Raw(msgspec.json.encode(contest.scores[seat])) if contest.places else None,
            contest.places[side] if contest.places and not contest.has_first_seat else None,
        )
        for seat, (label, side) in enumerate(
            zip(seat_labels(contest), contest.side_of, strict=True)
        )
    ]
