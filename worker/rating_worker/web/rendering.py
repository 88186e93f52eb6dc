"""Fills in the templates."""

from datetime import UTC, datetime
from urllib.parse import quote_plus

import humanize
from fastapi import Request
from fastapi.responses import HTMLResponse
from jinja2 import Environment, PackageLoader, StrictUndefined

from rating_worker.rules.aliases import shown_name
from rating_worker.web import phrases, words
from rating_worker.web.access import tokens_of, viewer_of
from rating_worker.web.chart import corners
from rating_worker.words import counted


def _link(page: str, /, **query: object) -> str:
    pairs = [f"{name}={quote_plus(str(it))}" for name, it in query.items() if it is not None]
    return f"{page}?{'&'.join(pairs)}"


_templates = Environment(
    loader=PackageLoader("rating_worker.web"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_templates.globals.update(
    link=_link, delta=phrases.delta, game_of=phrases.game_of, seated=phrases.seated, who=phrases.who
)
_templates.filters.update(
    code=words.with_code,
    shown_name=shown_name,
    corners=corners,
    count=humanize.intcomma,
    counted=counted,
    day=words.day,
    duration=humanize.precisedelta,
    ordinal=humanize.ordinal,
    pool_name=words.pool_name,
    season=words.season,
    without_aliases=words.without_aliases,
    when=words.when,
)


def render(request: Request, template: str, code: int = 200, **facts: object) -> HTMLResponse:
    here = request.url.path
    # The relative path to the site's root. Only a 404 page can have a deeper URL.
    top = "../" * (here.count("/") - 1) or "./"
    tokens, query = tokens_of(request), request.url.query
    facts |= {"viewer": viewer_of(request), "here": here, "top": top, "now": datetime.now(UTC)}
    facts |= {"has_staff": bool(tokens.staff), "has_read_token": bool(tokens.read)}
    facts["realm_name"] = request.app.state.realm.name
    # Where signing in leads back to.
    facts.setdefault("page", f"{here[1:]}?{query}".rstrip("?") if request.method == "GET" else "")
    return HTMLResponse(_templates.get_template(template).render(facts), code)
