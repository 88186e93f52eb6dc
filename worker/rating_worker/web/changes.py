"""`GET /v1/changes`, which can wait for the next one."""

import asyncio
import time
from typing import Annotated

from fastapi import APIRouter, HTTPException, Query, Request

from rating_worker.queries.changes import Expired, changes_after
from rating_worker.queries.reports import ChangePage
from rating_worker.web.api import PROBLEMS, Problem
from rating_worker.web.parameters import ServedRealm
from rating_worker.web.waiting import TOO_MANY, Wait, waiting_room

_LOOK_EVERY_SECONDS = 0.1
router = APIRouter(prefix="/v1", responses=PROBLEMS)


@router.get(
    "/changes",
    responses={
        410: {"model": Problem, "description": "Changes after `after` have expired"},
        429: {"model": Problem, "description": TOO_MANY},
    },
)
async def changes(
    request: Request,
    realm: ServedRealm,
    after: Annotated[str | None, Query(max_length=64, description="The last `next`.")] = None,
    limit: Annotated[int, Query(ge=1, le=1000)] = 100,
    wait: Wait = None,
) -> ChangePage:
    """What the stream `changes` has. Without `after`, from the oldest."""
    deadline = time.monotonic() + (wait or 0)
    while True:
        try:
            page = await asyncio.to_thread(changes_after, realm, after, limit)
        except Expired as expired:
            raise HTTPException(410, str(expired)) from None
        if page.events or time.monotonic() >= deadline:
            return page
        with waiting_room(request).place():
            await asyncio.sleep(_LOOK_EVERY_SECONDS)
        after = page.next
