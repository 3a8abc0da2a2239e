"""Keeps other sites from framing the inbox, scripting it, or deciding in an approver's name."""

import re
import secrets
from typing import Annotated

from fastapi import Depends, HTTPException, Request, Response
from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from .access import root

MAX_BODY = 4 << 20
FORM_COOKIE = "signoff_form"

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "form-action 'self'; frame-ancestors 'none'; base-uri 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
    # Under no-referrer, browsers would send our own forms with the origin "null".
    "Referrer-Policy": "same-origin",
}
_CROSS_SITE = "This request came from another site, so nothing was done."


class SecurityHeaders:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(_HEADERS)
                headers["Cache-Control"] = "no-cache" if "etag" in headers else "no-store"
            await send(message)

        await self._app(scope, receive, send_with_headers)


def require_same_origin(request: Request) -> None:
    """Browsers say where a request comes from. Other clients say nothing, and have no cookies to be borrowed."""
    if site := request.headers.get("sec-fetch-site"):
        own = site in ("same-origin", "none")
    else:
        origin = request.headers.get("origin")
        own = origin is None or origin.partition("://")[2] == request.headers.get("host")
    if not own:
        raise HTTPException(403, _CROSS_SITE)


def form_token(request: Request) -> str:
    """What this browser's forms must send back, to match its cookie."""
    token = request.cookies.get(FORM_COOKIE, "")
    return token if re.fullmatch("[0-9a-f]{64}", token) else secrets.token_hex(32)


async def _own_form(request: Request) -> dict[str, str]:
    """The fields of a form that was served by this inbox."""
    require_same_origin(request)
    async with request.form(max_files=0, max_part_size=MAX_BODY) as form:
        # Browsers send every line break as CR LF.
        fields = {name: str(value).replace("\r\n", "\n") for name, value in form.items()}
    if not secrets.compare_digest(fields.get("csrf", "").encode(errors="replace"), form_token(request).encode()):
        raise HTTPException(403, "This form is out of date or from another site, so nothing was done. Load it again.")
    return fields


Form = Annotated[dict[str, str], Depends(_own_form)]


def set_cookie(request: Request, response: Response, name: str, value: str, seconds: int | None = None) -> None:
    # Lax, not strict, so that a link in a notification opens already signed in.
    secure = request.scope["scheme"] == "https"
    response.set_cookie(name, value, seconds, path=root(request) or "/", secure=secure, httponly=True, samesite="lax")
