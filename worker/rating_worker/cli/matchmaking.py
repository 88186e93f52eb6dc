"""Commands for pairing players."""

from itertools import groupby
from typing import Annotated

import typer

from rating_worker.cli.lookup import show_board
from rating_worker.cli.options import Json, Limit, Pool, Where, flag
from rating_worker.cli.output import say, show_json, show_table
from rating_worker.errors import SettingError
from rating_worker.queries import matchmaking
from rating_worker.queries.preview import Lineup
from rating_worker.queries.preview import preview as preview_in
from rating_worker.queries.reader import look


def preview(
    where: Where,
    first: Annotated[str, typer.Argument(metavar="A", help="One player's id.")],
    second: Annotated[str, typer.Argument(metavar="B", help="The other's.")],
    more: Annotated[
        list[str] | None, typer.Argument(metavar="[ID]...", help="More ids, and vs between sides.")
    ] = None,
    pool: Annotated[str | None, flag("pool", "Only this pool.", "POOL")] = None,
    as_json: Json = False,
) -> None:
    """Show the expected scores, and what each result would move.

    An id with no standing counts as a newcomer. Without vs, each player is a side.

    Examples:
      rating-worker preview ana ben --pool fast
      rating-worker preview ana ben vs cy di
    """
    lineup = _lineup([first, second, *(more or ())])
    with where.open() as realm:
        found = look(realm, lambda reader: preview_in(reader, lineup, pool))
    if as_json:
        return show_json(found)
    return show_table(
        ["Pool", "Player", "Rating", "Win", "Draw", "Loss", "Walkout", "Side", "Expected"],
        (
            [
                name,
                s.player_id,
                s.rating,
                *(f"{delta:+}" for delta in (s.win, s.draw, s.loss, s.walkout)),
                s.side,
                f"{s.expected_score:.3f}",
            ]
            for name, stakes in found.pools.items()
            for s in stakes
        ),
    )


def _lineup(words: list[str]) -> Lineup:
    if len(words) == 2 or not any(map(_is_versus, words)):
        return Lineup(words)
    sides = [list(ids) for between, ids in groupby(words, _is_versus) if not between]
    if len(sides) != sum(map(_is_versus, words)) + 1:
        raise SettingError("Put at least one id on each side of every vs.")
    return Lineup([sides[0][0], sides[1][0]] if len(words) == 3 else sides)


def _is_versus(word: str) -> bool:
    return word.lower() in ("vs", "vs.")


def friends(
    where: Where,
    pool: Pool,
    player_ids: Annotated[list[str], typer.Argument(metavar="ID...", help="The players' ids.")],
    as_json: Json = False,
) -> None:
    """Show a board of chosen players, ranked among themselves.

    Examples:
      rating-worker friends fast ana ben cy
    """
    with where.open() as realm:
        board = look(realm, lambda reader: matchmaking.friends(reader, pool, player_ids))
    if as_json:
        return show_json(board.rows)
    return show_board(board) if board.rows else say(f"None of them is listed in {board.pool}.")


def nearby(
    where: Where,
    pool: Pool,
    rating: Annotated[int, typer.Argument(metavar="RATING", help="The rating to look around.")],
    within: Annotated[
        int, flag("within", "The most points above or below it.", "N")
    ] = matchmaking.DEFAULT_WITHIN,
    limit: Limit = 20,
    as_json: Json = False,
) -> None:
    """Show the listed players who are closest to a rating.

    Examples:
      rating-worker nearby fast 1500 --within 50
    """
    with where.open() as realm:
        board = look(realm, lambda reader: matchmaking.nearby(reader, pool, rating, within, limit))
    if as_json:
        return show_json(board.rows)
    if not board.rows:
        return say(f"Nobody in {board.pool} is within {within} points of {rating}.")
    return show_board(board)


def pools(where: Where, as_json: Json = False) -> None:
    """Show the realm's pools, and how many players each lists.

    Examples:
      rating-worker pools
    """
    with where.open() as realm:
        found = look(realm, matchmaking.pools)
    if as_json:
        return show_json(found)
    return show_table(["Pool", "Players"], ([p.pool, p.players] for p in found))
