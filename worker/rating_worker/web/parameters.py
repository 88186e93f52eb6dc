"""Route parameters. Ids go in the query: a path cannot carry `..`, and proxies rewrite `%2F`."""

from typing import Annotated

from fastapi import Depends, Query, Request

from rating_schemas.fields import MAX_COUNT, MAX_ID_LENGTH, MAX_TEXT_LENGTH
from rating_worker.store.state.realm import Realm
from rating_worker.web.access import Viewer, viewer_of

MOST_ROWS = 100
# A game, a speed and a season: GAME.SPEED@YYYY-MM.
_LONGEST_POOL = 32 + 33 + 8


# Coroutines, since the framework would send a plain function to a thread and back.
async def _realm(request: Request) -> Realm:
    realm: Realm = request.app.state.realm
    return realm


async def _viewer(request: Request) -> Viewer:
    return viewer_of(request)


ServedRealm = Annotated[Realm, Depends(_realm)]
CurrentViewer = Annotated[Viewer, Depends(_viewer)]

Id = Annotated[str, Query(min_length=1, max_length=MAX_ID_LENGTH)]
OptionalId = Annotated[str | None, Query(min_length=1, max_length=MAX_ID_LENGTH)]
Pool = Annotated[str, Query(min_length=1, max_length=_LONGEST_POOL)]
OptionalPool = Annotated[str | None, Query(min_length=1, max_length=_LONGEST_POOL)]
Limit = Annotated[int, Query(ge=1, le=MOST_ROWS)]
Offset = Annotated[int, Query(ge=0, le=MAX_COUNT)]
Cursor = Annotated[str | None, Query(max_length=40, description="The last page's next_cursor.")]
Before = Annotated[str | None, Query(max_length=40, description="The last page's next_before.")]
SearchText = Annotated[str, Query(max_length=MAX_TEXT_LENGTH)]
