"""Pages, redirects and downloads, with the headers that keep them safe."""

from collections.abc import Sequence
from datetime import datetime
from functools import cache
from typing import Any
from urllib.parse import quote, urlencode

from fastapi import Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from jinja2 import ChoiceLoader, PackageLoader

from anchorline.errors import AnchorlineError
from anchorline.headers import WARNINGS, encode_warnings
from anchorline.options import options_of
from anchorline.report.rendering import TEMPLATES as REPORT_TEMPLATES
from anchorline.scoring.reporting import shown

PREFIX = "/console"

_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)
_DOCUMENT_POLICY = "default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'"
_PRIVATE = {"Cache-Control": "no-store", "Referrer-Policy": "same-origin"}


def url(*parts: object, **query: object) -> str:
    path = "/".join(quote(str(part), safe="") for part in parts)
    given = {name: value for name, value in query.items() if value not in (None, "")}
    return f"{PREFIX}/{path}" + (f"?{urlencode(given)}" if given else "")


def _moment(value: datetime | None) -> str:
    return f"{value:%Y-%m-%d %H:%M} UTC" if value else "–"


_TEMPLATES = REPORT_TEMPLATES.overlay(
    loader=ChoiceLoader([PackageLoader("anchorline.console"), PackageLoader("anchorline.report")])
)
_TEMPLATES.globals = _TEMPLATES.globals | {"url": url, "options_of": cache(options_of)}
_TEMPLATES.filters = _TEMPLATES.filters | {"moment": _moment, "cut": shown}


def page(request: Request, template: str, status: int = 200, **values: Any) -> Response:
    visit = getattr(request.state, "visit", None)
    html = _TEMPLATES.get_template(template).render(values, visit=visit, path=request.url.path)
    return HTMLResponse(html, status, _PRIVATE | {"Content-Security-Policy": _POLICY})


def problem_page(request: Request, error: AnchorlineError) -> Response:
    return page(request, "problem.html", error.status, error=error)


def stylesheet() -> Response:
    css = _TEMPLATES.get_template("console.css").render()
    return Response(css, headers={"Cache-Control": "max-age=300"}, media_type="text/css")


def document(html: str) -> Response:
    """A self-contained page, such as a report."""
    return HTMLResponse(html, headers=_PRIVATE | {"Content-Security-Policy": _DOCUMENT_POLICY})


def go_to(*parts: object, **query: object) -> Response:
    return RedirectResponse(url(*parts, **query), 303)


def download(content: bytes, name: str, warnings: Sequence[str] = ()) -> Response:
    """`name` is made of ids that the service has checked. The page's script shows `warnings`."""
    headers = _PRIVATE | {"Content-Disposition": f'attachment; filename="{name}"'}
    if warnings:
        headers[WARNINGS] = encode_warnings(warnings)
    return Response(content, headers=headers, media_type="application/octet-stream")
