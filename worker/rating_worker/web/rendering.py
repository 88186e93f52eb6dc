"""Fills in the templates."""

from urllib.parse import urlencode

from fastapi import Request
from fastapi.responses import HTMLResponse
from jinja2 import Environment, PackageLoader, StrictUndefined

from rating_worker.web.access import is_public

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
    return HTMLResponse(page.render(public=is_public(request), top=top, **facts), code)
