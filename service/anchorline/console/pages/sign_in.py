"""Signing in and out, and the stylesheet that the sign-in page needs too."""

from typing import Annotated

from fastapi import APIRouter, Form, Query, Request, Response
from fastapi.responses import RedirectResponse

from anchorline.console.rendering import PREFIX, go_to, page, stylesheet
from anchorline.console.returning import console_page
from anchorline.console.visits import COOKIE, Posted, SignedIn
from anchorline.errors import Forbidden
from anchorline.operations.sessions import close_session, open_session

router = APIRouter()
router.add_api_route("/console.css", stylesheet)


@router.get("/sign-in")
def sign_in_page(request: Request, wanted: Annotated[str, Query(alias="next")] = "") -> Response:
    return page(request, "sign_in.html", wanted=console_page(wanted))


@router.post("/sign-in")
def sign_in(
    request: Request,
    key: Annotated[str, Form()] = "",
    wanted: Annotated[str, Form(alias="next")] = "",
) -> Response:
    # There is no session yet to tie a token to, so the browser's own word has to do.
    if request.headers.get("sec-fetch-site", "same-origin") != "same-origin":
        raise Forbidden("cross_site", "Sign in from the console's own page.")
    token = open_session(request.app.state.context, key.strip())
    response = RedirectResponse(console_page(wanted), 303)
    secure = request.url.scheme == "https"
    response.set_cookie(COOKIE, token, path=PREFIX, secure=secure, httponly=True, samesite="lax")
    return response


@router.post("/sign-out")
def sign_out(visit: SignedIn, _: Posted) -> Response:
    close_session(visit.context, visit.token)
    response = go_to("sign-in")
    response.delete_cookie(COOKIE, path=PREFIX)
    return response
