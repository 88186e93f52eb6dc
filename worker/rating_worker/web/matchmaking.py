"""The routes that a lobby needs."""

from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import TypeAdapter, ValidationError

from rating_schemas.fields import MAX_COUNT, MAX_RATING
from rating_schemas.fields import Id as EventId
from rating_worker.errors import SettingError
from rating_worker.queries import matchmaking
from rating_worker.queries.preview import Lineup
from rating_worker.queries.preview import preview as preview_in
from rating_worker.queries.reports import Board, PoolSize, Preview
from rating_worker.web.api import PROBLEMS, Ids
from rating_worker.web.asking import ask
from rating_worker.web.parameters import Limit, OptionalId, OptionalPool, Pool, ServedRealm

_SIDES = TypeAdapter(list[list[EventId]])
_SIDES_EXAMPLE = '[["ana","ben"],["cy","di"]]'

router = APIRouter(prefix="/v1", responses=PROBLEMS)


@router.get("/preview")
async def preview(
    realm: ServedRealm,
    first: OptionalId = None,
    second: OptionalId = None,
    sides: Annotated[
        str | None,
        Query(description=f"In place of first and second: JSON such as {_SIDES_EXAMPLE}."),
    ] = None,
    pool: OptionalPool = None,
) -> Preview:
    """The expected scores, and what each result would move. An unknown id counts as a newcomer."""
    if first and second and sides is None:
        lineup = Lineup([first, second])
    elif first or second or sides is None:
        raise SettingError("Give first and second, or else sides.")
    else:
        try:
            lineup = Lineup(_SIDES.validate_json(sides))
        except ValidationError:
            raise SettingError(f"sides: give lists of ids, such as {_SIDES_EXAMPLE}.") from None
    return await ask(realm, lambda reader: preview_in(reader, lineup, pool))


@router.get("/friends")
async def friends(realm: ServedRealm, pool: Pool, id: Ids) -> Board:
    """A board of chosen players, ranked among themselves."""
    return await ask(realm, lambda reader: matchmaking.friends(reader, pool, id))


@router.get("/nearby")
async def nearby(
    realm: ServedRealm,
    pool: Pool,
    rating: Annotated[int, Query(ge=-MAX_RATING, le=MAX_RATING)],
    within: Annotated[int, Query(ge=0, le=MAX_COUNT)] = matchmaking.DEFAULT_WITHIN,
    limit: Limit = 20,
) -> Board:
    """The listed players who are closest to a rating. `players` counts all within that distance."""
    return await ask(realm, lambda reader: matchmaking.nearby(reader, pool, rating, within, limit))


@router.get("/pools")
async def pools(realm: ServedRealm) -> list[PoolSize]:
    """The realm's pools, and how many players each lists."""
    return await ask(realm, matchmaking.pools)
