"""Signing in with a token, and out again."""

import re

from fastapi import APIRouter, Request, Response

from ...approvals.tokens import SESSION_SECONDS
from .access import SESSION_COOKIE, TheDesk
from .protection import Form, set_cookie
from .rendering import redirect, render

_OWN_PAGE = re.compile(r"/(?:history|actions/\w{1,64}(?:/edit)?)?(?:\?[!-~]{0,2000})?", re.ASCII)

router = APIRouter()


@router.get("/sign-in")
def sign_in_page(request: Request, next: str = "/") -> Response:
    return render(request, "sign_in.html", next=next)


@router.post("/sign-in")
def sign_in(request: Request, desk: TheDesk, form: Form) -> Response:
    wanted = form.get("next", "")
    if not (session := desk.approvers.sign_in(form.get("token", "").strip())):
        problem = "This token is unknown or was revoked. Check that you pasted all of it."
        return render(request, "sign_in.html", 401, next=wanted, problem=problem)
    response = redirect(request, wanted if _OWN_PAGE.fullmatch(wanted) else "/")
    set_cookie(request, response, SESSION_COOKIE, session, SESSION_SECONDS)
    return response


@router.post("/sign-out")
def sign_out(request: Request, desk: TheDesk, _: Form) -> Response:
    if session := request.cookies.get(SESSION_COOKIE):
        desk.approvers.sign_out(session)
    response = redirect(request, "/sign-in")
    set_cookie(request, response, SESSION_COOKIE, "", 0)
    return response
