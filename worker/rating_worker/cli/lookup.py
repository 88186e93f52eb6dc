"""Commands that look things up."""

from typing import Annotated

import typer

from rating_worker.cli.options import (
    Csv,
    GameId,
    Json,
    Limit,
    PlayerId,
    Pool,
    Where,
    flag,
    one_format,
    time_or_none,
)
from rating_worker.cli.output import progress_bars, say, show_csv, show_json, show_table, when
from rating_worker.operations.past import board_at
from rating_worker.queries import games, players, tournaments
from rating_worker.queries.reader import look
from rating_worker.queries.reports import Board, BoardRow, TournamentRow
from rating_worker.rules.aliases import shown_name
from rating_worker.rules.models.base import signed
from rating_worker.words import counted


def player(where: Where, player_id: PlayerId, as_json: Json = False) -> None:
    """Show a player's standings and ranks.

    Examples:
      rating-worker player ana
    """
    with where.open() as realm:
        found = look(realm, lambda reader: players.player(reader, player_id))
    if as_json:
        return show_json(found)
    flags = {"computer": found.computer, "hidden": found.hidden, "banned": found.banned}
    title = f"{found.name} ({player_id})" if found.name else player_id
    say(", ".join([title, *filter(flags.get, flags)]))
    if found.merged_into:
        return say(f"Merged into {found.merged_into}, who has the standings and the history.")
    if not found.pools:
        return say("No rated games yet.")
    return show_table(
        ["Pool", "Rating", "Rank", "Games", "Wins", "Draws", "Losses", "Peak", ""],
        (
            [
                *(pool, s.rating, found.ranks[pool], s.games, s.wins, s.draws, s.losses, s.peak),
                _remarks(s.division, "provisional" * s.provisional, found.unlisted.get(pool)),
            ]
            for pool, s in found.pools.items()
        ),
    )


def _remarks(division: str | None, *codes: str | None) -> str:
    words = (code.replace("_", " ") for code in codes if code)
    return ", ".join(dict.fromkeys(filter(None, [division, *words])))


def game(where: Where, game_id: GameId, as_json: Json = False) -> None:
    """Explain a game: why it counted or not, and its arithmetic.

    Examples:
      rating-worker game g1
    """
    with where.open() as realm:
        found = look(realm, lambda reader: games.game(reader, game_id))
    if as_json:
        return show_json(found)
    if found.sides:
        say(f"{game_id}: {len(found.sides)} sides, {when(found.occurred_at)} UTC")
        for side in found.sides:
            names = (_seat(p.player_id, p.kind) + " (left)" * p.left for p in side.players)
            # Ties share a rank and the next is skipped (1, 1, 3), as in the arithmetic below.
            rank = 1 + sum((other.place or 0) < (side.place or 0) for other in found.sides)
            say(f"  {f'{rank}.' if side.place else '-'} {', '.join(names)}")
        say(f"Termination: {found.termination}.")
    else:
        seats = _seat(found.white, found.white_kind), _seat(found.black, found.black_kind)
        say(f"{game_id}: {seats[0]} against {seats[1]}, {when(found.occurred_at)} UTC")
        say(f"Result: {found.result or 'none'}. Termination: {found.termination}.")
    if found.tournament:
        say(f"Tournament: {found.tournament}")
    say(f"Class under {found.ruleset}: {found.class_} ({found.reason}). {found.explanation}")
    for change in found.changes:
        say()
        seat = f" ({change.seat})" if change.seat else ""
        say(
            f"{shown_name(change.player_id or 'The guest')}{seat} in {change.pool}: "
            f"{change.delta:+}"
        )
        for step in change.steps:
            say(f"  {step}")
    for correction in found.corrections:
        reason = correction.note or "no reason given"
        say()
        by = f" by {correction.actor}" if correction.actor else ""
        say(f"{correction.kind.capitalize()}{by} at {correction.log_id}: {reason}")
        if correction.kind == "refund":
            say("A player was banned. The others who lost points here got them back.")
        for move in correction.changes:
            say(f"  {shown_name(move.player_id)} in {move.pool}: {move.delta:+}")
    if found.annulled:
        moved = found.corrections[-1].changes
        say(f"It is annulled: {'these points were taken back' if moved else 'it moves nothing'}.")
    return None


def _seat(player_id: str | None, kind: str) -> str:
    return shown_name(player_id) if player_id else f"({kind})"


def leaderboard(
    where: Where,
    pool: Pool,
    limit: Limit = 20,
    at: Annotated[str | None, flag("at", "As it was then. It reads the log.", "TIME")] = None,
    as_json: Json = False,
    as_csv: Csv = False,
) -> None:
    """Show the highest ratings in a pool.

    Examples:
      rating-worker leaderboard fast --limit 10
      rating-worker leaderboard overall --limit 100000 --csv > board.csv
      rating-worker leaderboard fast --at 2026-03-25T16:00Z
    """
    one_format(as_json, as_csv)
    with where.open() as realm:
        if time := time_or_none("--at", at):
            with progress_bars() as progress:
                board = board_at(realm, pool, time, limit, progress)
        else:
            board = look(realm, lambda reader: players.leaderboard(reader, pool, limit, 0, None))
    if as_json:
        show_json(board.rows)
    elif as_csv:
        show_csv(list(BoardRow.model_fields), board.rows)
    else:
        show_board(board)


def tournament(
    where: Where,
    name: Annotated[str, typer.Argument(metavar="NAME", help="The games' `tournament`.")],
    as_json: Json = False,
    as_csv: Csv = False,
) -> None:
    """Show a tournament's table: scores, performances and rating changes.

    It counts the rated games that stand.

    Examples:
      rating-worker tournament "Spring Open"
    """
    one_format(as_json, as_csv)
    with where.open() as realm:
        table = look(realm, lambda reader: tournaments.tournament(reader, name))
    if as_json:
        return show_json(table.rows)
    if as_csv:
        return show_csv(list(TournamentRow.model_fields), table.rows)
    say(f"{name}: {counted(table.games, 'rated game')}")
    return show_table(
        ["Player", "Games", "Score", "Performance", "Change"],
        (
            [r.name, r.games, f"{round(r.score, 2):g}", r.performance, signed(r.delta)]
            for r in table.rows
        ),
    )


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
                _remarks(r.division, "Computer" if r.computer else "provisional" * r.provisional),
            ]
            for r in board.rows
        ),
    )
