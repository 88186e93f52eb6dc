"""Commands that look things up."""

from typing import Annotated

import typer

from rating_worker.cli.options import Json, Where, flag
from rating_worker.cli.output import say, show_csv, show_json, show_table, sparkline, when
from rating_worker.errors import SettingError
from rating_worker.queries import games, players
from rating_worker.queries.history import history as history_of
from rating_worker.queries.reader import look
from rating_worker.queries.reports import Board, BoardRow, HistoryRow

PlayerId = Annotated[str, typer.Argument(metavar="ID", help="The player's id.")]
GameId = Annotated[str, typer.Argument(metavar="ID", help="The game's id.")]
Limit = Annotated[int, flag("limit", "The most rows to show.", "N", min=1, max=10**9)]
Csv = Annotated[bool, flag("csv", "Print CSV, for a spreadsheet.")]

_SPARKLINE_WIDTH = 60


def player(where: Where, player_id: PlayerId, as_json: Json = False) -> None:
    """Show a player's standings and ranks.

    Examples:
      rating-worker player ana
    """
    with where.open() as realm:
        found = look(realm, lambda reader: players.player(reader, player_id))
    if as_json:
        return show_json(found)
    tags = [tag for tag, on in (("computer", found.computer), ("hidden", found.hidden)) if on]
    say(", ".join([f"{found.name} ({player_id})" if found.name else player_id, *tags]))
    if not found.pools:
        return say("No rated games yet.")
    return show_table(
        ["Pool", "Rating", "Rank", "Games", "Wins", "Draws", "Losses", "Peak", ""],
        (
            [
                pool,
                s.rating,
                found.ranks[pool],
                s.games,
                s.wins,
                s.draws,
                s.losses,
                s.peak,
                "provisional" * s.provisional,
            ]
            for pool, s in found.pools.items()
        ),
    )


def history(
    where: Where, player_id: PlayerId, limit: Limit = 20, as_json: Json = False, as_csv: Csv = False
) -> None:
    """Show a player's games and corrections, newest first.

    Examples:
      rating-worker history ana --limit 50
      rating-worker history ana --limit 1000 --csv > ana.csv
    """
    _one_format(as_json, as_csv)
    with where.open() as realm:
        rows = look(realm, lambda reader: history_of(reader, player_id, limit, None)).rows
    if as_json:
        return show_json(rows)
    if as_csv:
        return show_csv([name.rstrip("_") for name in HistoryRow.model_fields], rows)
    for pool in dict.fromkeys(row.pool for row in rows if row.pool):
        shown = [row for row in rows if row.pool == pool][_SPARKLINE_WIDTH - 1 :: -1]
        ratings = [row.rating or 0 for row in shown]
        ratings.insert(0, ratings[0] - shown[0].delta)
        say(f"{pool}  {ratings[0]} {sparkline(ratings)} {ratings[-1]}")
    return show_table(
        ["When (UTC)", "Class", "Game", "Opponent", "Result", "Pool", "Change", "Rating", ""],
        (
            [
                when(r.occurred_at),
                r.class_,
                r.game_id,
                r.opponent_id,
                r.outcome,
                r.pool,
                f"{r.delta:+}",
                r.rating,
                r.note or "",
            ]
            for r in rows
        ),
    )


def game(where: Where, game_id: GameId, as_json: Json = False) -> None:
    """Explain a game: why it counted or not, and its arithmetic.

    Examples:
      rating-worker game g1
    """
    with where.open() as realm:
        found = look(realm, lambda reader: games.game(reader, game_id))
    if as_json:
        return show_json(found)
    seats = found.white or f"({found.white_kind})", found.black or f"({found.black_kind})"
    say(f"{game_id}: {seats[0]} against {seats[1]}, {when(found.occurred_at)} UTC")
    say(f"Result: {found.result or 'none'}. Termination: {found.termination}.")
    say(f"Class under {found.ruleset}: {found.class_} ({found.reason}). {found.explanation}")
    for change in found.changes:
        say()
        say(f"{change.player_id or 'The guest'} ({change.seat}) in {change.pool}: {change.delta:+}")
        for step in change.steps:
            say(f"  {step}")
    for correction in found.corrections:
        reason = correction.note or "no reason given"
        say()
        say(f"{correction.kind.capitalize()} at {correction.log_id}: {reason}")
    return say("It is annulled: these points were taken back.") if found.annulled else None


def leaderboard(
    where: Where,
    pool: Annotated[str, typer.Argument(metavar="POOL", help="Such as overall or fast.")],
    limit: Limit = 20,
    as_json: Json = False,
    as_csv: Csv = False,
) -> None:
    """Show the highest ratings in a pool.

    Examples:
      rating-worker leaderboard fast --limit 10
      rating-worker leaderboard overall --limit 100000 --csv > board.csv
    """
    _one_format(as_json, as_csv)
    with where.open() as realm:
        board = look(realm, lambda reader: players.leaderboard(reader, pool, limit, 0, None))
    if as_json:
        show_json(board.rows)
    elif as_csv:
        show_csv(list(BoardRow.model_fields), board.rows)
    else:
        show_board(board)


def show_board(board: Board) -> None:
    if not board.rows:
        return say(f"Nobody is listed in {board.pool} yet.")
    return show_table(
        ["Rank", "Name", "Rating", "Games", ""],
        (
            [
                r.rank,
                r.name,
                r.rating,
                r.games,
                "Computer" if r.computer else "provisional" * r.provisional,
            ]
            for r in board.rows
        ),
    )


def _one_format(as_json: bool, as_csv: bool) -> None:
    if as_json and as_csv:
        raise SettingError("Give --json or --csv, not both.")
