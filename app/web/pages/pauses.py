"""Pausing side effects, for everything or for one tool, and letting them go on."""

from fastapi import APIRouter, Request, Response

from ....approvals import ApprovalError, Inbox
from ....approvals.ledger import queries
from ..access import Visitor, VisitorsInbox
from ..protection import Form
from ..rendering import message_of, redirect, render, status_of

# The tools of this many recent actions are offered by name.
RECENT = 200

router = APIRouter(prefix="/pauses")


@router.get("")
def pauses(request: Request, inbox: VisitorsInbox) -> Response:
    return _page(request, inbox, 200, None, "")


@router.post("")
def pause_or_unpause(request: Request, by: Visitor, inbox: VisitorsInbox, typed: Form) -> Response:
    tool = typed.get("tool", "").strip()
    scope = inbox.limited_to([typed["agent"]]) if typed.get("agent") else inbox
    try:
        change = scope.unpause if typed.get("verb") == "unpause" else scope.pause
        change(by=by, tool=tool or None)
    except ApprovalError as error:
        return _page(request, inbox, status_of(error), message_of(error), tool)
    return redirect(request, "/pauses")


def _page(request: Request, inbox: Inbox, status: int, problem: str | None, tool: str) -> Response:
    with inbox.database.read() as tx:
        tools = queries.recent_tools(tx, inbox.agents, among=RECENT)
    # Without the application, a mistyped name can't be refused, and would look like a pause that holds.
    named = {pause.tool for pause in inbox.pauses() if pause.tool and pause.tool not in tools}
    unused = {name for name in named if not inbox.count(status=None, tool=name, up_to=1)}
    facts = {"tools": tools, "unused": unused, "tool": tool, "agents": inbox.agents, "problem": problem}
    return render(request, "pauses.html", status, address="/pauses", section="pauses", **facts)
