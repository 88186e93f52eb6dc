"""What a `game.ended` does to the state."""

from datetime import datetime

from rating_worker.errors import Rejected
from rating_worker.ledger.announcements import Step
from rating_worker.ledger.entries import id_time
from rating_worker.ledger.journal import Record, Verdict, move_between
from rating_worker.ledger.state import Account
from rating_worker.ledger.working import WorkingState
from rating_worker.rules.arithmetic import SCORES, newcomer
from rating_worker.rules.classify import classify
from rating_worker.rules.problems import quoted
from rating_worker.rules.standing import Standing
from rating_worker.rules.typed_json import AnyGame


def end_game(state: WorkingState, game: AnyGame, log_id: str) -> str:
    if number := state.games.get(game.game_id):
        *_, first = state.journal.versions(number)
        assert first.verdict
        _refuse_conflict(first.verdict, game)
        return "duplicate"
    verdict, pools = judge(state, game)
    record = Record("game", log_id, game.ended_at or id_time(log_id), {}, verdict)
    game_class = verdict.game_class
    if pools:
        steps: list[Step] | None = [] if state.announcing else None
        rate(state, game, record, pools, steps)
        if steps:
            state.announce("game", game.game_id, record, steps)
    state.write(record, verdict.accounts if game_class in ("rated", "casual") else ())
    return game_class


def judge(
    state: WorkingState, game: AnyGame, check_interval: bool = True
) -> tuple[Verdict, list[str]]:
    """The verdict, as yet without moves, and the pools to rate it in. Changes nothing."""
    ruleset = state.ruleset
    accounts = _accounts(game)
    last_rated: list[datetime | None] = []
    if check_interval and ruleset.seconds_between_rated_games:
        last_rated = [state.account(player).last_rated_at for player in accounts if player]
    game_class, reason = classify(ruleset, game, last_rated)
    pools = []
    if game_class == "rated":
        pools = ruleset.pools.of(game.game, game.clock_seconds or 0, game.increment_seconds)
        state.check_room_for(pools, "game")
    verdict = Verdict(
        game.game_id,
        accounts,
        (game.white_kind, game.black_kind),
        game.result,
        game.rated,
        game.termination,
        game.half_moves,
        game_class,
        reason,
        {},
    )
    return verdict, pools


def rate(
    state: WorkingState, game: AnyGame, record: Record, pools: list[str], steps: list[Step] | None
) -> None:
    """Moves both seats in each pool, and fills in the verdict's moves and, if wanted, the steps."""
    rater, verdict, at, log_id = state.rater, record.verdict, record.at, record.log_id
    assert verdict and verdict.result
    white_id, black_id = verdict.accounts
    # A guest's account lasts for this one game.
    white = state.changes.accounts[white_id] if white_id else Account()
    black = state.changes.accounts[black_id] if black_id else Account()
    white_score, black_score = SCORES[verdict.result]
    walkout = verdict.termination == "walkout"
    for pool in pools:
        try:
            white_old, black_old = white.standings[pool], black.standings[pool]
        except KeyError:
            white_old = _seated(state, white_id, pool, game.white_rating, game.white_games)
            black_old = _seated(state, black_id, pool, game.black_rating, game.black_games)
        white_new = rater.after_game(white_old, black_old, white_score, walkout, at, log_id)
        black_new = rater.after_game(black_old, white_old, black_score, walkout, at, log_id)
        white.standings[pool], black.standings[pool] = white_new, black_new
        state.changes.pools[pool] += verdict.accounts
        verdict.moves[pool] = move_between(white_old, white_new), move_between(black_old, black_new)
        if steps is not None:
            steps.append(Step(game.white, pool, 0, "white", white_old, white_new))
            steps.append(Step(game.black, pool, 1, "black", black_old, black_new))
    if record.kind == "game":
        white.last_rated_at = black.last_rated_at = at
    else:
        # Correcting an old game must not make room for a new one inside the interval.
        for account in white, black:
            account.last_rated_at = max(at, account.last_rated_at or at)
    if game.white_name or game.black_name:
        state.rename(white_id, game.white_name)
        state.rename(black_id, game.black_name)


def _seated(
    state: WorkingState,
    player_id: str | None,
    pool: str,
    guest_rating: int | None,
    guest_games: int | None,
) -> Standing:
    """The standing that a seat brings to a game. An account without one joins the pool."""
    if player_id is None:
        return newcomer(state.ruleset, guest_rating, guest_games)
    if standing := state.account(player_id).standings.get(pool):
        return standing
    state.join_pool(player_id, pool)
    return newcomer(state.ruleset)


def _accounts(game: AnyGame) -> tuple[str | None, str | None]:
    return (
        game.white if game.white_kind == "account" else None,
        game.black if game.black_kind == "account" else None,
    )


def _refuse_conflict(first: Verdict, game: AnyGame) -> None:
    white, black = _accounts(game)
    differences = [
        f"{field} {quoted(then)}, not {quoted(now)}"
        for field, then, now in (
            ("white", first.accounts[0], white),
            ("black", first.accounts[1], black),
            ("result", first.result, game.result),
            ("rated", first.rated, game.rated),
            ("termination", first.termination, game.termination),
        )
        if then != now
    ]
    if differences:
        raise Rejected(
            f"game_id: conflict; this game first came with {' and '.join(differences)}, and that "
            "stands; send game.corrected to change it, or a new game_id for another game"
        )
