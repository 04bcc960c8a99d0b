"""The page to return to after signing in."""

import re
from urllib.parse import unquote

from fastapi import Request

from anchorline.console.rendering import PREFIX

_HOME = f"{PREFIX}/"
_PAGE = re.compile(rf"{_HOME}[\w%~.:@+,=/-]*(\?[!-~]*)?", re.ASCII)


def asked_for(request: Request) -> str | None:
    """The page of this request, unless it is the first. A form's page is the one it was on."""
    if request.method == "GET":
        query = request.scope["query_string"]
        address = (request.scope["raw_path"] + (b"?" + query if query else b"")).decode("latin-1")
    else:
        origin = f"{request.url.scheme}://{request.url.netloc}"
        address = request.headers.get("referer", "").removeprefix(origin)
    page = console_page(address)
    return None if page == _HOME else page


def console_page(address: str) -> str:
    """The address if it is a path in the console, or else the console's first page."""
    steps = unquote(address.partition("?")[0]).split("/")
    return address if _PAGE.fullmatch(address) and ".." not in steps else _HOME
