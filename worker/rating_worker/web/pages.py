"""The pages. Their links are relative, so a proxy may serve them under any path."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated

from fastapi import APIRouter, Query, Request
from fastapi.responses import HTMLResponse

from rating_worker.errors import RatingError
from rating_worker.queries import tournaments
from rating_worker.queries.reader import Reader, look
from rating_worker.queries.search import search as search_for
from rating_worker.queries.status import status as status_of
from rating_worker.rules.examples import worked_examples
from rating_worker.store.state.realm import Realm
from rating_worker.store.streams.dead import dead_letters
from rating_worker.web.board_page import board_facts
from rating_worker.web.failures import missing
from rating_worker.web.game_page import game_facts
from rating_worker.web.parameters import (
    Id,
    Offset,
    OptionalId,
    OptionalPool,
    Public,
    SearchText,
    ServedRealm,
)
from rating_worker.web.player_page import View, names, player_facts
from rating_worker.web.rendering import render
from rating_worker.wire.ids import START, id_time

_MATCHES = 50
_DEAD_LETTERS = 10

_Rank = Annotated[int | None, Query(ge=1)]
_Record = Annotated[int | None, Query(ge=0, lt=2**47)]

for_everyone = APIRouter(include_in_schema=False)
internal = APIRouter(include_in_schema=False)

# Of their own, so that costly pages never make a game server's call wait in line.
_threads = ThreadPoolExecutor(4, "pages")


async def _page(
    request: Request, realm: Realm, template: str, facts: Callable[[Reader], dict[str, object]]
) -> HTMLResponse:
    return await asyncio.get_running_loop().run_in_executor(
        _threads, lambda: render(request, template, 200, **look(realm, facts))
    )


@for_everyone.get("/")
async def leaderboard(
    request: Request,
    realm: ServedRealm,
    public: Public,
    pool: OptionalPool = None,
    offset: Offset = 0,
    around: OptionalId = None,
    rank: _Rank = None,
) -> HTMLResponse:
    def facts(reader: Reader) -> dict[str, object]:
        return board_facts(reader, public, pool, offset, around, rank)

    return await _page(request, realm, "leaderboard.html", facts)


@for_everyone.get("/rules")
async def rules(request: Request, realm: ServedRealm) -> HTMLResponse:
    def facts(reader: Reader) -> dict[str, object]:
        ruleset = reader.ruleset
        parts = [(rules, worked_examples(rules)) for rules in ruleset.parts]
        return {"ruleset": ruleset, "parts": parts}

    return await _page(request, realm, "rules.html", facts)


@internal.get("/search")
async def search(request: Request, realm: ServedRealm, q: SearchText = "") -> HTMLResponse:
    def facts(reader: Reader) -> dict[str, object]:
        matches, ratings = search_for(reader, q, _MATCHES), {}
        for id_, account in reader.stored.accounts([each.player_id for each in matches]).items():
            if held := account.standings:
                pool, standing = max(held.items(), key=lambda pair: pair[1].games)
                ratings[id_] = standing.rating, pool
        game_id = q.strip() if reader.stored.game(q.strip()) else None
        more = len(matches) == _MATCHES
        return {
            "query": q,
            "matches": matches,
            "ratings": ratings,
            "more": more,
            "game_id": game_id,
        }

    return await _page(request, realm, "search.html", facts)


@internal.get("/player")
async def player(
    request: Request,
    realm: ServedRealm,
    id: Id,
    pool: OptionalPool = None,
    before: _Record = None,
    after: _Record = None,
    opponent: OptionalId = None,
    all: bool = False,
) -> HTMLResponse:
    view = View(pool, before, after, opponent, all)
    return await _page(request, realm, "player.html", lambda reader: player_facts(reader, id, view))


@internal.get("/game")
async def game(request: Request, realm: ServedRealm, id: Id) -> HTMLResponse:
    return await _page(request, realm, "game.html", lambda reader: game_facts(reader, id))


@internal.get("/tournament")
async def tournament(request: Request, realm: ServedRealm, name: Id) -> HTMLResponse:
    def facts(reader: Reader) -> dict[str, object]:
        with missing("There is no tournament of this name."):
            table = tournaments.tournament(reader, name)
        return {"table": table, "names": names(reader, (row.player_id for row in table.rows))}

    return await _page(request, realm, "tournament.html", facts)


@internal.get("/status")
def status(request: Request, realm: ServedRealm) -> HTMLResponse:
    try:
        found, letters = status_of(realm), list(dead_letters(realm, _DEAD_LETTERS))
    except RatingError:
        return render(request, "status.html", 503, status=None)
    latest = None if found.position == START else id_time(found.position)
    rejected = [(id_time(letter.log_id), letter) for letter in letters]
    return render(request, "status.html", status=found, latest=latest, rejected=rejected)
