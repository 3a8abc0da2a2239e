"""Puts the pages and the API together, and answers each kind of error in the way that its caller reads."""

import logging
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import urlencode

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException

from ...approvals import ApprovalError, Inbox, StorageError
from . import api, deciding, lists, sign_in
from .access import Authenticate, Desk, SignInNeeded, local_path
from .protection import MAX_BODY, SecurityHeaders
from .rendering import redirect, render, status_of
from .shapes import COMPONENTS

log = logging.getLogger("signoff.web")


def create_app(inbox: Inbox | str, *, authenticate: Authenticate | None = None) -> FastAPI:
    """The inbox as an ASGI app, to be served or mounted under any prefix.

    `authenticate(request)`, sync or async, returns an `Approver`, or None for a stranger. It replaces the tokens.
    """
    app = FastAPI(
        title="Signoff",
        summary="Find the actions that wait for a person, and decide them.",
        version="1",
        # FastAPI's own documentation pages load their scripts from outside.
        docs_url=None,
        redoc_url=None,
        max_body_size=MAX_BODY,
    )
    app.exception_handler(SignInNeeded)(_ask_to_sign_in)
    app.exception_handler(ApprovalError)(lambda request, error: _refusal(request, status_of(error), str(error)))
    app.exception_handler(HTTPException)(_http_error)
    app.exception_handler(RequestValidationError)(_invalid)
    app.exception_handler(StorageError)(_unavailable)
    app.state.desk = Desk(inbox if isinstance(inbox, Inbox) else Inbox(inbox, create=False), authenticate)
    app.add_middleware(SecurityHeaders)
    app.include_router(api.router)
    for router in (lists.router, deciding.router, *([] if authenticate else [sign_in.router])):
        app.include_router(router, include_in_schema=False)
    app.mount("/static", StaticFiles(directory=Path(__file__).with_name("static")))
    app.openapi()["components"]["schemas"] = COMPONENTS
    return app


def _refusal(request: Request, status: int, message: str, headers: Mapping[str, str] | None = None) -> Response:
    if local_path(request).startswith("/api/"):
        response = api.answer({"detail": message}, status)
    else:
        response = render(request, "error.html", status, message=message, missing=status == 404)
    response.headers.update(headers or {})
    return response


def _ask_to_sign_in(request: Request, _: SignInNeeded) -> Response:
    wanted = local_path(request)
    if request.method != "GET":
        problem = "You were signed out, so nothing was decided. Sign in and try again."
        return render(request, "sign_in.html", 401, next=wanted.rpartition("/")[0], problem=problem)
    if query := request.scope["query_string"].decode(errors="replace"):
        wanted += f"?{query}"
    return redirect(request, "/sign-in" if wanted == "/" else f"/sign-in?{urlencode({'next': wanted})}")


def _http_error(request: Request, error: HTTPException) -> Response:
    return _refusal(request, error.status_code, error.detail, error.headers)


def _invalid(request: Request, error: RequestValidationError) -> Response:
    return _refusal(request, 422, " ".join(f"{fault['loc'][-1]}: {fault['msg']}." for fault in error.errors()))


def _unavailable(request: Request, error: StorageError) -> Response:
    # The cause names the database, and the caller may be a stranger.
    log.error("%s", error)
    message = "The database can't be reached. The server's log says why. Try again shortly."
    return _refusal(request, 503, message, {"Retry-After": "5"})
