"""The JSON API."""

from typing import Annotated, Any

from fastapi import APIRouter, Query, Request
from pydantic import BaseModel, StringConstraints

from rating_schemas import Standing
from rating_schemas.fields import MAX_ID_LENGTH
from rating_worker.errors import SettingError
from rating_worker.queries import players, tournaments
from rating_worker.queries.audit import audit as audit_of
from rating_worker.queries.history import history as history_of
from rating_worker.queries.reader import no_such_player
from rating_worker.queries.reports import (
    Audit,
    Board,
    FoundPlayer,
    History,
    Player,
    Status,
    Tournament,
)
from rating_worker.queries.search import search as search_for
from rating_worker.queries.status import status as status_of
from rating_worker.rules.aliases import is_alias
from rating_worker.web.asking import ask, standings_together
from rating_worker.web.parameters import (
    MOST_ROWS,
    Before,
    CurrentViewer,
    Cursor,
    Id,
    Limit,
    Offset,
    OptionalId,
    Pool,
    SearchText,
    ServedRealm,
)
from rating_worker.web.suspects import Suspects, suspects_of

# Where the ruleset cuts names, visitors see this in place of the start of an id.
NAMELESS = "Anonymous"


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

of_boards = APIRouter(prefix="/v1", responses=PROBLEMS)
of_players = APIRouter(prefix="/v1", responses=PROBLEMS)
internal = APIRouter(prefix="/v1", responses=PROBLEMS)


def refuse_erased(player_id: str) -> None:
    """Raises for an erased player's alias, which appears in others' games but has no profile."""
    if is_alias(player_id):
        raise no_such_player(player_id)


@of_boards.get("/leaderboard")
async def leaderboard(
    realm: ServedRealm,
    viewer: CurrentViewer,
    pool: Pool,
    limit: Limit = 20,
    offset: Offset = 0,
    around: OptionalId = None,
) -> Board:
    """The highest ratings first. With `around`, the rows that have that player in their middle."""
    if around and not viewer.sees_players:
        raise SettingError("around: this server looks up no player for visitors. Use offset.")
    all_ids, nameless = viewer.sees_players, None if viewer.sees_players else NAMELESS
    return await ask(
        realm, lambda it: players.leaderboard(it, pool, limit, offset, around, all_ids, nameless)
    )


@of_players.get("/player")
async def player(realm: ServedRealm, id: Id) -> Player:
    """A player's standings and ranks."""
    refuse_erased(id)
    return await ask(realm, lambda reader: players.player(reader, id))


@of_players.get("/standings")
async def standings(realm: ServedRealm, pool: Pool, id: Ids) -> dict[str, Standing | None]:
    """Many players' standings by id. Null for a player who has none in the pool."""
    return await standings_together(realm, pool, id)


@of_players.get("/history")
async def history(
    realm: ServedRealm,
    viewer: CurrentViewer,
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
    refuse_erased(id)
    return await ask(
        realm,
        lambda reader: history_of(reader, id, limit, cursor, opponent, all_classes),
        viewer.has_login,
    )


@of_players.get("/tournament")
async def tournament(realm: ServedRealm, name: Id) -> Tournament:
    """A tournament's table, best score first."""
    return await ask(realm, lambda reader: tournaments.tournament(reader, name))


@of_players.get("/search")
async def search(realm: ServedRealm, q: SearchText, limit: Limit = 20) -> list[FoundPlayer]:
    """Players whose id, or a word of whose name, starts with `q`. Case and accents are ignored."""
    return await ask(realm, lambda reader: search_for(reader, q, limit))


@internal.get("/status")
def status(realm: ServedRealm) -> Status:
    """Position, lag, totals, memory and warnings."""
    return status_of(realm)


@internal.get("/audit")
async def audit(
    realm: ServedRealm, viewer: CurrentViewer, limit: Limit = 20, before: Before = None
) -> Audit:
    """Corrections, newest first. Without a login, they have no actor and no reason."""
    return await ask(realm, lambda reader: audit_of(reader, limit, before), viewer.has_login)


@internal.get("/suspects")
async def suspects(request: Request, realm: ServedRealm) -> Suspects:
    """Results that look arranged, as of the last reading of the history."""
    return await ask(realm, suspects_of(request).latest)
