"""The admin console: server-rendered pages that call the same operations as the API."""

from pathlib import Path

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import RedirectResponse
from starlette.exceptions import HTTPException
from starlette.staticfiles import StaticFiles

from anchorline.console.pages import (
    access,
    banks,
    calibrations,
    datasets,
    items,
    lms,
    new_banks,
    scoring,
    sign_in,
)
from anchorline.console.rendering import PREFIX, go_to, problem_page
from anchorline.console.returning import asked_for
from anchorline.errors import AnchorlineError, Invalid, Unauthorized

_PAGES = sign_in, new_banks, banks, items, datasets, calibrations, scoring, access, lms


def install(app: FastAPI) -> None:
    """Mount the console on the API's app, whose context it shares."""
    console = FastAPI(openapi_url=None, redirect_slashes=False)
    console.state.context = app.state.context
    console.mount("/static", StaticFiles(directory=Path(__file__).parent / "static"))
    for module in _PAGES:
        console.include_router(module.router)
    for error in AnchorlineError, HTTPException, RequestValidationError:
        console.add_exception_handler(error, _explain)
    app.mount(PREFIX, console)
    for path in "/", PREFIX:
        app.add_route(path, lambda _: RedirectResponse(f"{PREFIX}/"), include_in_schema=False)


def _explain(request: Request, error: Exception) -> Response:
    if isinstance(error, Unauthorized) and not request.url.path.endswith("/sign-in"):
        return go_to("sign-in", next=asked_for(request))
    if isinstance(error, HTTPException):
        refusal = AnchorlineError("bad_request", f"{error.detail.rstrip('.')}.")
        refusal.status = error.status_code
    elif isinstance(error, AnchorlineError):
        refusal = error
    else:
        refusal = Invalid("invalid_request", "The address of this page is not valid.")
    return problem_page(request, refusal)
