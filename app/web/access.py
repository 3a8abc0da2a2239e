"""Who is asking. A name and its roles come from a token or from the host, and never from the request's own fields."""

import inspect
from collections.abc import Awaitable, Callable
from typing import Annotated
from urllib.parse import quote

from fastapi import Depends, HTTPException, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from ...approvals import Approver, Inbox
from ...approvals.tokens import Approvers

Authenticate = Callable[[Request], Approver | Awaitable[Approver | None] | None]
SESSION_COOKIE = "signoff_session"

_BEARER = HTTPBearer(auto_error=False, scheme_name="token", description="From `signoff approvers add NAME`.")


class SignInNeeded(Exception):
    """A page was asked for by nobody whom the inbox knows."""


class Desk:
    """One app's inbox, and its way of knowing people."""

    def __init__(self, inbox: Inbox, authenticate: Authenticate | None) -> None:
        self.inbox = inbox
        self.approvers = Approvers(inbox.database)
        self.authenticate = authenticate


def root(request: Request) -> str:
    """The prefix under which the inbox is mounted, ready for a URL."""
    return quote(request.scope.get("root_path", "").rstrip("/"))


def local_path(request: Request) -> str:
    return quote(request.scope["path"]).removeprefix(root(request))


async def _desk(request: Request) -> Desk:
    desk: Desk = request.app.state.desk
    return desk


TheDesk = Annotated[Desk, Depends(_desk)]
Bearer = Annotated[HTTPAuthorizationCredentials | None, Depends(_BEARER)]


async def _visitor(request: Request, desk: TheDesk, bearer: Bearer) -> Approver:
    person: Approver | None
    if desk.authenticate:
        person = await _known_to_host(request, desk.authenticate)
    else:
        person = await run_in_threadpool(desk.approvers.signed_in, request.cookies.get(SESSION_COOKIE, ""))
        person = person or await _holder(desk, bearer)
    if person is None:
        raise SignInNeeded
    request.state.signoff_approver = person
    return person


async def _caller(request: Request, desk: TheDesk, bearer: Bearer) -> Approver:
    if desk.authenticate:
        return await _known_to_host(request, desk.authenticate)
    if person := await _holder(desk, bearer):
        return person
    message = "Send a valid token as `Authorization: Bearer TOKEN`. `signoff approvers add NAME` issues one."
    raise HTTPException(401, message, {"WWW-Authenticate": "Bearer"})


async def _holder(desk: Desk, bearer: Bearer) -> Approver | None:
    return await run_in_threadpool(desk.approvers.identify, bearer.credentials) if bearer else None


async def _known_to_host(request: Request, authenticate: Authenticate) -> Approver:
    answer = await run_in_threadpool(authenticate, request)
    person = await answer if inspect.isawaitable(answer) else answer
    if person is None:
        raise HTTPException(401, "You are not signed in as an approver. Sign in to the application, then come back.")
    if not isinstance(person, Approver):
        raise TypeError(f"authenticate must return an Approver or None, not a {type(person).__name__}.")
    return person


Visitor = Annotated[Approver, Depends(_visitor)]
Caller = Annotated[Approver, Depends(_caller)]
