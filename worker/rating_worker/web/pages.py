"""The pages. Their links are relative, so a proxy may serve them under any path."""

from collections.abc import Iterable
from urllib.parse import urlencode

from fastapi import APIRouter, Request
from fastapi.responses import HTMLResponse
from jinja2 import Environment, PackageLoader, StrictUndefined

from rating_worker.queries import games, players
from rating_worker.queries.history import history
from rating_worker.queries.reader import Reader, look
from rating_worker.queries.search import search as search_for
from rating_worker.queries.status import status as status_of
from rating_worker.rules.examples import worked_examples
from rating_worker.store.dead import dead_letters
from rating_worker.web.chart import chart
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

_ROWS = 50
_DEAD_LETTERS = 10

for_everyone = APIRouter(include_in_schema=False)
internal = APIRouter(include_in_schema=False)

_templates = Environment(
    loader=PackageLoader("rating_worker.web"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.globals["link"] = lambda page, **query: f"{page}?{urlencode(query)}"
_templates.filters.update(
    count="{:,}".format,
    plain="{:g}".format,
    signed=lambda delta: f"{delta:+}" if delta else "0",
    when=lambda moment: moment.strftime("%Y-%m-%d %H:%M"),
)


def render(request: Request, template: str, code: int = 200, **facts: object) -> HTMLResponse:
    # Only a page that was not found can lie deeper than the top.
    top = "../" * (request.url.path.count("/") - 1) or "./"
    page = _templates.get_template(template)
    return HTMLResponse(page.render(public=request.app.state.public, top=top, **facts), code)


@for_everyone.api_route("/", methods=["GET", "HEAD"])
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
        board = players.leaderboard(
            reader, pool or fullest, _ROWS, offset, around, all_ids=not public
        )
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
        found, past = players.player(reader, id), history(reader, id, MOST_ROWS, cursor)
        charts = {pool: chart(past.rows, pool) for pool in found.pools}
        names = _names(reader, (row.opponent_id for row in past.rows))
        facts = {"player": found, "history": past, "charts": charts, "names": names}
        return render(request, "player.html", 200, paged=cursor is not None, **facts)

    return look(realm, page)


@internal.get("/game")
def game(request: Request, realm: ServedRealm, id: Id) -> HTMLResponse:
    def page(reader: Reader) -> HTMLResponse:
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
