"""Why a game counted or did not. The working is derived when asked, not stored."""

from itertools import zip_longest

from rating_worker.errors import GameRejected, NotFound
from rating_worker.ledger.records import Move, Verdict
from rating_worker.ledger.view import GameView, Stage
from rating_worker.queries.reader import Reader
from rating_worker.queries.reports import Game, GameCorrection, GamePlayer, GameSide, SeatChange
from rating_worker.rules.explain import explain_reason
from rating_worker.rules.ruleset import Ruleset
from rating_worker.rules.seasons import season_of
from rating_worker.rules.seats import result_of, seat_name
from rating_worker.store.streams.dead import dead_letters

_DEAD_LETTERS_SEARCHED = 1000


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
        log_id=record.log_id if record.replaces else record.sent_in or record.log_id,
        tournament=verdict.tournament,
        changes=changes_of(ruleset, view.latest),
        corrections=[
            GameCorrection(kind=each.kind, note=each.note, log_id=each.sent_in or each.log_id)
            for _, each, _, _ in view.stages[1:]
        ],
    )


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
    """As this version was rated, from the standings that the game found."""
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
                steps=[*_season_start(ruleset, pool, move), *steps[seat]],
            )
            for seat, move in enumerate(moves)
        ]
    return changes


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
                f"The game {game_id!r} was rejected at {letter.log_id}: {letter.error}."
            )
    return NotFound(
        f"There is no game {game_id!r}. It was never sent, is still waiting in the log, "
        "or is an older dead letter."
    )
