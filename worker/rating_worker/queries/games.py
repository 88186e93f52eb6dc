"""Explains why a game counted or did not. The arithmetic is derived when asked for, not stored."""

from itertools import zip_longest

from msgspec.structs import asdict

from rating_worker.errors import GameRejected, NotFound
from rating_worker.ledger.records import Move, Record, Verdict
from rating_worker.ledger.state import HELD
from rating_worker.ledger.view import GameView, Stage
from rating_worker.queries.reader import Reader
from rating_worker.queries.rejections import error_of
from rating_worker.queries.reports import (
    Game,
    GameCorrection,
    GamePlayer,
    GameSide,
    RatingMove,
    SeatChange,
)
from rating_worker.rules.explain import explain_reason
from rating_worker.rules.models.base import signed
from rating_worker.rules.ruleset import Ruleset
from rating_worker.rules.seasons import season_of
from rating_worker.rules.seats import result_of, seat_name
from rating_worker.store.streams.dead import dead_letters

_DEAD_LETTERS_SEARCHED = 1000
# The prefixes of those steps of `Model.explain` that state a resulting rating.
_RESULTS = ("The exact rating goes", "New rating:")


def game(reader: Reader, game_id: str) -> Game:
    view = known_game(reader, game_id)
    record, verdict, ruleset = view.latest.record, view.verdict, reader.rulesets.of(view.latest)
    sides, accounts, kinds = _sides(verdict), verdict.accounts, verdict.contest.kinds
    if sides:
        accounts, kinds = (None, None), ("account", "account")
    return Game(
        game_id=game_id,
        class_=verdict.game_class,
        reason=verdict.reason,
        explanation=explain_reason(ruleset, verdict.reason),
        annulled=view.annulled,
        ruleset=reader.rulesets[reader.rulesets.number_of(view.latest)].name,
        white=accounts[0],
        black=accounts[1],
        white_kind=kinds[0],
        black_kind=kinds[1],
        sides=sides,
        result=result_of(verdict.contest),
        termination=verdict.termination,
        half_moves=verdict.half_moves,
        occurred_at=view.time,
        log_id=record.shown_log_id,
        tournament=verdict.tournament,
        changes=changes_of(ruleset, view.latest),
        corrections=[_correction(reader, stage.record) for stage in view.stages[1:]],
    )


def _correction(reader: Reader, record: Record) -> GameCorrection:
    note, actor = reader.reason_and_actor(record)
    log_id = record.own_log_id
    return GameCorrection(
        kind=record.kind, note=note, log_id=log_id, actor=actor, changes=moves_of(record)
    )


def moves_of(correction: Record) -> list[RatingMove]:
    """The ratings that a correction moved. A `rating.set` is listed even if its delta is 0."""
    moved = (each for each in correction.adjustments if each.delta or correction.kind == "set")
    return [RatingMove(**asdict(each)) for each in moved]


def known_game(reader: Reader, game_id: str) -> GameView:
    if view := reader.journal.known_game(reader.stored.game(game_id)):
        return view
    raise not_found(reader, game_id)


def _sides(verdict: Verdict) -> list[GameSide] | None:
    contest = verdict.contest
    if contest.has_first_seat:
        return None
    players = [
        GamePlayer(player_id=player_id, kind=kind, left=left)
        for player_id, kind, left in zip(verdict.accounts, contest.kinds, contest.left, strict=True)
    ]
    return [
        GameSide(players=players[seats.start : seats.stop], place=place)
        for seats, place in zip_longest(contest.sides, contest.places)
    ]


def changes_of(ruleset: Ruleset, version: Stage) -> list[SeatChange]:
    """Each seat's change in this version of a game, from the standings before the game."""
    verdict, time, changes = version.verdict, version.time, []
    for pool, moves in verdict.moves.items():
        steps = ruleset.model.explain(*verdict.found_in(pool), time)
        changes += [
            SeatChange(
                seat=seat_name(verdict.contest, seat),
                player_id=verdict.accounts[seat],
                pool=pool,
                old_rating=move.old_rating,
                new_rating=move.old_rating + move.delta,
                delta=move.delta,
                steps=[
                    *_season_start(ruleset, pool, move),
                    *_as_it_ended(version, pool, seat, steps[seat]),
                ],
            )
            for seat, move in enumerate(moves)
        ]
    return changes


def _as_it_ended(version: Stage, pool: str, seat: int, steps: list[str]) -> list[str]:
    """Replaces the steps that state a new rating, if a correction left the player at another.

    A correction is calculated from the rating before the game, but applied to the current rating.
    """
    move, account = version.verdict.moves[pool][seat], version.verdict.accounts[seat]
    moved = (it for it in version.record.adjustments if (it.player_id, it.pool) == (account, pool))
    rating = next((each.rating for each in moved), None)
    if version.record.kind == "game" or not account or rating == move.old_rating + move.delta:
        return steps
    return [
        *(step for step in steps if not step.startswith(_RESULTS)),
        f"Rated from the {move.old_rating} that the game first found, this version is worth "
        f"{signed(move.delta)}.",
    ]


def _season_start(ruleset: Ruleset, pool: str, move: Move) -> list[str]:
    if move.old_games or not (ruleset.seasons and season_of(pool)):
        return []
    return [
        f"This is the first game of the season, which starts at {move.old_rating}: "
        f"{ruleset.starting_rating}, plus {ruleset.seasons.carry_over:g} of how far the earlier "
        "rating was from that."
    ]


def not_found(reader: Reader, game_id: str) -> NotFound:
    for letter in dead_letters(reader.realm, _DEAD_LETTERS_SEARCHED):
        if letter.game_id == game_id:
            return GameRejected(
                f"The game {game_id!r} was rejected at {letter.log_id}: "
                f"{error_of(letter, reader.for_staff)}."
            )
    held = " or in an unfinished back-fill" if reader.totals.counts.get(HELD) else ""
    return NotFound(
        f"There is no game {game_id!r}. It was never sent, is still waiting in the log{held}, "
        "or is an older dead letter."
    )
