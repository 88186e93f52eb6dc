"""Reads posted forms, and refuses cross-site request forgeries."""

import hmac
from urllib.parse import parse_qsl

from fastapi import HTTPException, Request
from starlette.datastructures import ImmutableMultiDict

from rating_worker.web.access import viewer_of
from rating_worker.web.posted import read_body

Form = ImmutableMultiDict[str, str]

_FORGED = (
    "This form did not come from a page of this session, so nothing was done. "
    "Reload the page, and try again."
)


async def own_sites_form(request: Request) -> Form:
    """Reads the form unless its origin headers name another site. This needs no session cookie."""
    headers = request.headers
    if site := headers.get("sec-fetch-site"):
        is_own = site in ("same-origin", "none")
    elif origin := headers.get("origin"):
        hosts = headers.get("host"), headers.get("x-forwarded-host")
        is_own = origin.partition("://")[2] in filter(None, hosts)
    else:
        is_own = True
    if not is_own:
        raise HTTPException(403, f"{_FORGED} A proxy must pass Host or X-Forwarded-Host on.")
    body = await read_body(request)
    return Form(parse_qsl(body.decode(errors="replace"), keep_blank_values=True))


async def own_sessions_form(request: Request) -> Form:
    form, key = await own_sites_form(request), viewer_of(request).form_key
    if not (key and hmac.compare_digest(form.get("csrf", "").encode(), key.encode())):
        raise HTTPException(403, _FORGED)
    return form
