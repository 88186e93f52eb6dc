"""The pages. Their links are relative, so a proxy may serve them under any path."""

from collections.abc import Iterable

from fastapi import APIRouter, Request
from fastapi.responses import HTMLResponse

from rating_worker.queries import games, players
from rating_worker.queries.history import history
from rating_worker.queries.reader import Reader, look
from rating_worker.queries.search import search as search_for
from rating_worker.queries.status import status as status_of
from rating_worker.rules.examples import worked_examples
from rating_worker.store.dead import dead_letters
from rating_worker.web.api import board_for
from rating_worker.web.chart import chart
from rating_worker.web.failures import missing
from rating_worker.web.parameters import (
    MOST_ROWS,
    Cursor,
    Id,
    Offset,
    OptionalId,
    OptionalPool,
    Public,
    SearchText,
    ServedRealm,
)
from rating_worker.web.rendering import render

_ROWS = 50
_DEAD_LETTERS = 10

for_everyone = APIRouter(include_in_schema=False)
internal = APIRouter(include_in_schema=False)


@for_everyone.get("/")
def leaderboard(
    request: Request,
    realm: ServedRealm,
    public: Public,
    pool: OptionalPool = None,
    offset: Offset = 0,
    around: OptionalId = None,
) -> HTMLResponse:
    around = None if public else around

    def page(reader: Reader) -> HTMLResponse:
        sizes = reader.boards.sizes(reader.pools)
        fullest = reader.pools[sizes.index(max(sizes))] if sizes else "chess"
        board = board_for(public, reader, pool or fullest, _ROWS, offset, around)
        facts = {"pools": reader.pools, "ruleset": reader.ruleset, "around": around, "step": _ROWS}
        return render(request, "leaderboard.html", 200, board=board, **facts)

    return look(realm, page)


@for_everyone.get("/rules")
def rules(request: Request, realm: ServedRealm) -> HTMLResponse:
    ruleset = look(realm, lambda reader: reader.ruleset)
    return render(request, "rules.html", rules=ruleset, examples=worked_examples(ruleset))


@internal.get("/search")
def search(request: Request, realm: ServedRealm, q: SearchText = "") -> HTMLResponse:
    matches = look(realm, lambda reader: search_for(reader, q, _ROWS))
    return render(request, "search.html", query=q, matches=matches, more=len(matches) == _ROWS)


@internal.get("/player")
def player(request: Request, realm: ServedRealm, id: Id, cursor: Cursor = None) -> HTMLResponse:
    def page(reader: Reader) -> HTMLResponse:
        with missing("There is no player with this id."):
            found, past = players.player(reader, id), history(reader, id, MOST_ROWS, cursor)
        charts = {pool: chart(past.rows, pool) for pool in found.pools}
        names = _names(reader, (row.opponent_id for row in past.rows))
        facts = {"player": found, "history": past, "charts": charts, "names": names}
        return render(request, "player.html", 200, paged=cursor is not None, **facts)

    return look(realm, page)


@internal.get("/game")
def game(request: Request, realm: ServedRealm, id: Id) -> HTMLResponse:
    def page(reader: Reader) -> HTMLResponse:
        with missing("There is no game with this id."):
            found = games.game(reader, id)
        names = _names(reader, [found.white, found.black])
        return render(request, "game.html", game=found, names=names)

    return look(realm, page)


@internal.get("/status")
def status(request: Request, realm: ServedRealm) -> HTMLResponse:
    letters = list(dead_letters(realm, _DEAD_LETTERS))
    return render(request, "status.html", status=status_of(realm), letters=letters)


def _names(reader: Reader, player_ids: Iterable[str | None]) -> dict[str, str]:
    """Of those who have a page: a player whose only games were aborted has none."""
    accounts = reader.stored.accounts({player_id for player_id in player_ids if player_id})
    return {player_id: account.name or player_id for player_id, account in accounts.items()}
