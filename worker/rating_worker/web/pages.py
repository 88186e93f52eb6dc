"""The pages. Their links are relative, so a proxy may serve them under any path."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated

from fastapi import APIRouter, Query, Request
from fastapi.responses import HTMLResponse

from rating_worker.errors import RatingError
from rating_worker.queries import tournaments
from rating_worker.queries.audit import audit as audit_of
from rating_worker.queries.reader import Reader, look
from rating_worker.queries.search import search as search_for
from rating_worker.rules.examples import worked_examples
from rating_worker.web.access import viewer_of
from rating_worker.web.board_page import board_facts
from rating_worker.web.failures import missing
from rating_worker.web.game_page import game_facts
from rating_worker.web.names import names
from rating_worker.web.parameters import (
    Before,
    CurrentViewer,
    Id,
    Offset,
    OptionalId,
    OptionalPool,
    SearchText,
    ServedRealm,
)
from rating_worker.web.player_page import View, player_facts
from rating_worker.web.rendering import render
from rating_worker.web.status_page import status_facts
from rating_worker.web.suspects import suspects_of

_MATCHES = 50
_CORRECTIONS = 50
_FINDINGS = 100
# Shorter than the timeout of the page's script, so that the page can tell a hanging Redis from a
# hanging server.
STATUS_SECONDS = 3.0

_Rank = Annotated[int | None, Query(ge=1)]
_Record = Annotated[int | None, Query(ge=0, lt=2**47)]

of_boards = APIRouter(include_in_schema=False)
of_players = APIRouter(include_in_schema=False)
internal = APIRouter(include_in_schema=False)

# Pages have their own threads, so that slow pages never delay a game server's API call.
_threads = ThreadPoolExecutor(4, "pages")


async def _page(
    request: Request, template: str, facts: Callable[[Reader], dict[str, object]]
) -> HTMLResponse:
    realm, for_staff = request.app.state.realm, viewer_of(request).has_login
    return await asyncio.get_running_loop().run_in_executor(
        _threads, lambda: render(request, template, 200, **look(realm, facts, for_staff))
    )


@of_boards.get("/")
async def leaderboard(
    request: Request,
    viewer: CurrentViewer,
    pool: OptionalPool = None,
    offset: Offset = 0,
    around: OptionalId = None,
    rank: _Rank = None,
) -> HTMLResponse:
    def facts(reader: Reader) -> dict[str, object]:
        return board_facts(reader, not viewer.sees_players, pool, offset, around, rank)

    return await _page(request, "leaderboard.html", facts)


@of_boards.get("/rules")
async def rules(request: Request) -> HTMLResponse:
    def facts(reader: Reader) -> dict[str, object]:
        ruleset = reader.ruleset
        parts = [(rules, worked_examples(rules)) for rules in ruleset.parts]
        return {"ruleset": ruleset, "parts": parts}

    return await _page(request, "rules.html", facts)


@of_players.get("/search")
async def search(request: Request, q: SearchText = "") -> HTMLResponse:
    def facts(reader: Reader) -> dict[str, object]:
        matches, ratings = search_for(reader, q, _MATCHES), {}
        for id_, account in reader.accounts([each.player_id for each in matches]).items():
            if held := account.standings:
                pool, standing = max(held.items(), key=lambda pair: pair[1].games)
                ratings[id_] = standing.rating, pool
        game_id = q.strip() if reader.games([q.strip()]) else None
        more = len(matches) == _MATCHES
        return {
            "query": q,
            "matches": matches,
            "ratings": ratings,
            "more": more,
            "game_id": game_id,
        }

    return await _page(request, "search.html", facts)


@of_players.get("/player")
async def player(
    request: Request,
    id: Id,
    pool: OptionalPool = None,
    before: _Record = None,
    after: _Record = None,
    opponent: OptionalId = None,
    all: bool = False,
) -> HTMLResponse:
    view = View(pool, before, after, opponent, all)
    return await _page(request, "player.html", lambda reader: player_facts(reader, id, view))


@of_players.get("/game")
async def game(request: Request, viewer: CurrentViewer, id: Id) -> HTMLResponse:
    return await _page(request, "game.html", lambda reader: game_facts(reader, id, viewer))


@of_players.get("/tournament")
async def tournament(request: Request, name: Id) -> HTMLResponse:
    def facts(reader: Reader) -> dict[str, object]:
        with missing("There is no tournament of this name."):
            table = tournaments.tournament(reader, name)
        return {"table": table, "names": names(reader, (row.player_id for row in table.rows))}

    return await _page(request, "tournament.html", facts)


@internal.get("/status")
async def status(request: Request, realm: ServedRealm, viewer: CurrentViewer) -> HTMLResponse:
    try:
        async with asyncio.timeout(STATUS_SECONDS):
            facts = await asyncio.to_thread(status_facts, realm, viewer.has_login)
    except (RatingError, TimeoutError):
        return render(request, "status.html", 503, status=None)
    return render(request, "status.html", 200, **facts)


@internal.get("/audit")
async def audit(request: Request, before: Before = None) -> HTMLResponse:
    def facts(reader: Reader) -> dict[str, object]:
        found = audit_of(reader, _CORRECTIONS, before)
        named = (id_ for row in found.rows for id_ in (row.player_id, row.into))
        return {"audit": found, "before": before, "names": names(reader, named)}

    return await _page(request, "audit.html", facts)


@internal.get("/suspects")
async def suspects(request: Request) -> HTMLResponse:
    def facts(reader: Reader) -> dict[str, object]:
        found = suspects_of(request).latest(reader)
        shown = found.findings[:_FINDINGS]
        named = (id_ for finding in shown for id_ in finding.players)
        return {"suspects": found, "shown": shown, "names": names(reader, named)}

    return await _page(request, "suspects.html", facts)
