"""The JSON API."""

from typing import Annotated, Any

from fastapi import APIRouter, Query
from pydantic import BaseModel, StringConstraints

from rating_schemas import Standing
from rating_schemas.fields import MAX_ID_LENGTH
from rating_worker.errors import SettingError
from rating_worker.queries import players, tournaments
from rating_worker.queries.history import history as history_of
from rating_worker.queries.reader import Reader
from rating_worker.queries.reports import Board, FoundPlayer, History, Player, Status, Tournament
from rating_worker.queries.search import search as search_for
from rating_worker.queries.status import status as status_of
from rating_worker.web.asking import ask, standings_together
from rating_worker.web.parameters import (
    MOST_ROWS,
    Cursor,
    Id,
    Limit,
    Offset,
    OptionalId,
    Pool,
    Public,
    SearchText,
    ServedRealm,
)


class Problem(BaseModel):
    detail: str


PROBLEMS: dict[int | str, dict[str, Any]] = {
    404: {"model": Problem, "description": "No such player, game or pool"},
    422: {"model": Problem, "description": "A bad parameter"},
    503: {"model": Problem, "description": "Redis is down, or the state needs a replay"},
}
Ids = Annotated[
    list[Annotated[str, StringConstraints(min_length=1, max_length=MAX_ID_LENGTH)]],
    Query(min_length=1, max_length=MOST_ROWS, description="Repeat it for each player."),
]

for_everyone = APIRouter(prefix="/v1", responses=PROBLEMS)
internal = APIRouter(prefix="/v1", responses=PROBLEMS)


def board_for(
    public: bool, reader: Reader, pool: str, limit: int, offset: int, around: str | None
) -> Board:
    nameless = "Anonymous" if public else None
    return players.leaderboard(reader, pool, limit, offset, around, not public, nameless)


@for_everyone.get("/leaderboard")
async def leaderboard(
    realm: ServedRealm,
    public: Public,
    pool: Pool,
    limit: Limit = 20,
    offset: Offset = 0,
    around: OptionalId = None,
) -> Board:
    """The highest ratings first. With `around`, the rows that have that player in their middle."""
    if public and around:
        raise SettingError("around: a public server looks up no player. Use offset.")
    return await ask(realm, lambda reader: board_for(public, reader, pool, limit, offset, around))


@internal.get("/player")
async def player(realm: ServedRealm, id: Id) -> Player:
    """A player's standings and ranks."""
    return await ask(realm, lambda reader: players.player(reader, id))


@internal.get("/standings")
async def standings(realm: ServedRealm, pool: Pool, id: Ids) -> dict[str, Standing | None]:
    """Many players' standings by id. Null for a player who has none in the pool."""
    return await standings_together(realm, pool, id)


@internal.get("/history")
async def history(
    realm: ServedRealm,
    id: Id,
    limit: Limit = 20,
    cursor: Cursor = None,
    opponent: OptionalId = None,
    all_classes: bool = False,
) -> History:
    """A player's games and corrections, newest first.

    With `opponent`, only their games, and on the first page the score between the two.
    `all_classes` adds the aborted, abandoned, computer and offline games.
    """
    return await ask(
        realm, lambda reader: history_of(reader, id, limit, cursor, opponent, all_classes)
    )


@internal.get("/tournament")
async def tournament(realm: ServedRealm, name: Id) -> Tournament:
    """A tournament's table, best score first."""
    return await ask(realm, lambda reader: tournaments.tournament(reader, name))


@internal.get("/search")
async def search(realm: ServedRealm, q: SearchText, limit: Limit = 20) -> list[FoundPlayer]:
    """Players whose id, or a word of whose name, starts with `q`. Case and accents are ignored."""
    return await ask(realm, lambda reader: search_for(reader, q, limit))


@internal.get("/status")
def status(realm: ServedRealm) -> Status:
    """Position, lag, totals, memory and warnings."""
    return status_of(realm)
