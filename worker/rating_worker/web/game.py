"""`GET /v1/game`, which can wait for the worker."""

import asyncio
from typing import Literal

from fastapi import APIRouter, Request
from fastapi.responses import JSONResponse

from rating_worker.errors import GameRejected, NotFound
from rating_worker.queries import games
from rating_worker.queries.reports import Game
from rating_worker.store.state.realm import Realm
from rating_worker.web.access import Viewer
from rating_worker.web.api import PROBLEMS, Problem
from rating_worker.web.asking import ask
from rating_worker.web.parameters import CurrentViewer, Id, ServedRealm
from rating_worker.web.waiting import TOO_MANY, Wait, waiting_room
from rating_worker.wire.ids import START


class NoGame(Problem):
    state: Literal["unknown", "rejected"]


router = APIRouter(prefix="/v1", responses=PROBLEMS)


@router.get(
    "/game",
    response_model=Game,
    responses={
        404: {"model": NoGame, "description": "The worker has not applied such a game"},
        429: {"model": Problem, "description": TOO_MANY},
    },
)
async def game(
    request: Request, realm: ServedRealm, viewer: CurrentViewer, id: Id, wait: Wait = None
) -> Game | JSONResponse:
    """A game's verdict and arithmetic. Until the worker has applied the game, it is 404."""
    found = await _find(realm, viewer, id)
    if wait and isinstance(found, NoGame):
        through = None
        if found.state == "rejected":
            # A mended version may be in the log already.
            through = await asyncio.to_thread(lambda: realm.log.view(START).last_id)
        await waiting_room(request).until_judged(id, wait, through, not viewer.sees_everything)
        found = await _find(realm, viewer, id)
    return JSONResponse(found.model_dump(), 404) if isinstance(found, NoGame) else found


async def _find(realm: Realm, viewer: Viewer, game_id: str) -> Game | NoGame:
    try:
        return await ask(realm, lambda reader: games.game(reader, game_id), viewer.has_login)
    except NotFound as error:
        if not viewer.sees_everything:
            # Rejected entries are not for visitors.
            return NoGame(detail=f"There is no game {game_id!r} yet.", state="unknown")
        return NoGame(
            detail=str(error), state="rejected" if isinstance(error, GameRejected) else "unknown"
        )
