"""`/docs`: Swagger UI, from fastapi-offline's files, so that no other host is asked."""

import base64
import hashlib
import re

from fastapi import FastAPI
from fastapi.openapi.docs import get_swagger_ui_html
from fastapi.responses import HTMLResponse, JSONResponse
from fastapi.staticfiles import StaticFiles


def add_api_page(app: FastAPI) -> None:
    """Adds `/docs`. All its URLs are relative, so that it works under a proxy's path prefix."""
    page = bytes(
        get_swagger_ui_html(
            openapi_url="docs.json",
            title="API · Ratings",
            swagger_js_url="docs-files/swagger-ui-bundle.js",
            swagger_css_url="docs-files/swagger-ui.css",
            swagger_favicon_url="data:,",
            swagger_ui_parameters={"validatorUrl": None, "tryItOutEnabled": True},
        ).body
    )
    (script,) = re.findall(rb"<script>(.*?)</script>", page, re.S)
    digest = base64.b64encode(hashlib.sha256(script).digest()).decode()
    policy = f"default-src 'self'; script-src 'self' 'sha256-{digest}'; img-src data:"

    @app.get("/docs", include_in_schema=False)
    def api_page() -> HTMLResponse:
        return HTMLResponse(page, headers={"content-security-policy": policy})

    @app.get("/docs.json", include_in_schema=False)
    def routes_beside_the_page() -> JSONResponse:
        return JSONResponse(app.openapi() | {"servers": [{"url": "."}]})

    app.mount("/docs-files", StaticFiles(packages=[("fastapi_offline", "static")]))
