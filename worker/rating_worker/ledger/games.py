"""What a `game.ended` does to the books."""

from datetime import datetime

from rating_worker.errors import Rejected
from rating_worker.ledger.announcements import Step
from rating_worker.ledger.books import Books
from rating_worker.ledger.entries import id_time
from rating_worker.ledger.journal import Record, Verdict, move_between
from rating_worker.rules.arithmetic import SCORES, after_game, newcomer
from rating_worker.rules.classify import classify
from rating_worker.rules.plain import AnyGame
from rating_worker.rules.problems import quoted


def end_game(books: Books, game: AnyGame, log_id: str) -> str:
    if number := books.latest_record_of(game.game_id):
        *_, first = books.journal.versions(number)
        assert first.verdict
        _refuse_conflict(first.verdict, game)
        return "duplicate"
    verdict, pools = judge(books, game)
    record = Record("game", log_id, game.ended_at or id_time(log_id), {}, verdict)
    game_class = verdict.game_class
    if pools:
        steps: list[Step] | None = [] if books.announcing else None
        rate(books, game, record, pools, steps)
        if steps:
            books.announce("game", game.game_id, record, steps)
    books.write(record, verdict.accounts if game_class in ("rated", "casual") else ())
    return game_class


def judge(books: Books, game: AnyGame, check_interval: bool = True) -> tuple[Verdict, list[str]]:
    """The verdict, as yet without moves, and the pools to rate it in. Changes nothing."""
    ruleset = books.ruleset
    accounts = _accounts(game)
    last_rated: list[datetime | None] = []
    if check_interval and ruleset.seconds_between_rated_games:
        last_rated = [books.account(player).last_rated_at for player in accounts if player]
    game_class, reason = classify(ruleset, game, last_rated)
    pools = []
    if game_class == "rated":
        pools = ruleset.pools.of(game.game, game.clock_seconds or 0, game.increment_seconds)
        books.check_room_for(pools, "game")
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
    books: Books, game: AnyGame, record: Record, pools: list[str], steps: list[Step] | None
) -> None:
    """Moves both seats in each pool, and fills in the verdict's moves and, if wanted, the steps."""
    ruleset, verdict, at, log_id = books.ruleset, record.verdict, record.at, record.log_id
    assert verdict and verdict.result
    white_id, black_id = verdict.accounts
    white = books.accounts[white_id] if white_id else None
    black = books.accounts[black_id] if black_id else None
    white_score, black_score = SCORES[verdict.result]
    walkout = verdict.termination == "walkout"
    for pool in pools:
        # The rating and games of the event are None for every seat but a guest's.
        white_old = (white.standings.get(pool) if white else None) or newcomer(
            ruleset, game.white_rating, game.white_games
        )
        black_old = (black.standings.get(pool) if black else None) or newcomer(
            ruleset, game.black_rating, game.black_games
        )
        white_new = after_game(ruleset, white_old, black_old, white_score, walkout, at, log_id)
        black_new = after_game(ruleset, black_old, white_old, black_score, walkout, at, log_id)
        if white_id and white:
            books.put_standing(white_id, white, pool, white_new)
        if black_id and black:
            books.put_standing(black_id, black, pool, black_new)
        verdict.moves[pool] = move_between(white_old, white_new), move_between(black_old, black_new)
        if steps is not None:
            steps.append(Step(game.white, pool, 0, "white", white_old, white_new))
            steps.append(Step(game.black, pool, 1, "black", black_old, black_new))
    # Correcting an old game must not make room for a new one inside the interval.
    is_new = record.kind == "game"
    if white_id and white:
        white.last_rated_at = at if is_new else max(at, white.last_rated_at or at)
        if game.white_name:
            books.rename(white_id, white, game.white_name)
    if black_id and black:
        black.last_rated_at = at if is_new else max(at, black.last_rated_at or at)
        if game.black_name:
            books.rename(black_id, black, game.black_name)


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
