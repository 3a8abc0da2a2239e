"""The case page: one action, all that bears on it, and the one form that decides it."""

import base64
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Literal

from fastapi import APIRouter, HTTPException, Request, Response

from ....approvals import Approver, Inbox, Status
from ....approvals.briefing.briefing import Briefing, brief
from ....approvals.briefing.turns import Message
from ....approvals.ledger.decisions import why_not
from ....approvals.phrases import Phrase
from ....graph.state import handoffs
from ....storage import conversations
from ..access import Visitor, VisitorsInbox
from ..languages import reader_of
from ..rendering import redirect, render
from .edit_form import EditForm, edits_in
from .listing import Listing

Mode = Literal["view", "fields", "json"]

# Not SVG, which can hold a script.
_STORED_PICTURE = re.compile(r"data:(image/(?:png|jpeg|gif|webp));base64,(.*)", re.DOTALL)

router = APIRouter(prefix="/actions/{id}")


@dataclass(frozen=True)
class Draft:
    """What a person has typed, and why it decided nothing. `faults` are by the name of a field."""

    mode: Mode = "view"
    typed: Mapping[str, str] = field(default_factory=dict)
    problem: str | None = None
    faults: Mapping[str, list[str]] = field(default_factory=dict)
    status: int = 200


@router.get("")
def case(request: Request, id: str, by: Visitor, inbox: VisitorsInbox, list: str = "") -> Response:
    return show(request, inbox, id, by, Draft(typed={"list": list}))


@router.get("/edit")
def edit(request: Request, id: str, by: Visitor, inbox: VisitorsInbox, json: bool = False, list: str = "") -> Response:
    return show(request, inbox, id, by, Draft("json" if json else "fields", {"list": list}))


@router.get("/pictures/{seq}/{index}")
def picture(id: str, seq: int, index: int, inbox: VisitorsInbox) -> Response:
    briefing = brief(inbox, id)
    pictures = {turn.seq: turn.pictures for turn in (*briefing.before, *briefing.after) if isinstance(turn, Message)}
    with suppress(LookupError, ValueError):
        if found := _STORED_PICTURE.fullmatch(pictures[seq][index]):
            return Response(base64.b64decode(found[2]), media_type=found[1])
        with inbox.database.read() as tx:
            place = conversations.place_of(tx, id)
            stored = place and conversations.picture(tx, place.thread_id, pictures[seq][index])
        if stored:
            return Response(stored.content, media_type=stored.media_type)
    raise HTTPException(404)


def address_of(id: str, mode: Mode, listing: str) -> str:
    path = {"view": "", "fields": "/edit", "json": "/edit?json=1"}[mode]
    return Listing.named(listing).carried_to(f"/actions/{id}{path}")


def show(request: Request, inbox: Inbox, id: str, by: Approver, draft: Draft) -> Response:
    briefing = brief(inbox, id)
    action, typed = briefing.action, draft.typed
    barred = why_not(action, by, briefing.at)
    if action.needs_confirmation and not barred:
        barred = Phrase("Staff can decide it once the customer has confirmed it in your application.")
    mode = draft.mode if action.status == Status.PENDING and not barred else "view"
    if request.method == "GET" and mode != draft.mode:
        return redirect(request, address_of(action.id, mode, typed["list"]))
    form = None if mode == "view" else EditForm(action.args, inbox.schema(id), as_json=mode == "json")
    edits, listing = edits_in(typed), Listing.named(typed.get("list", ""))
    names = {each.name for each in form.fields} if form else set()
    roles = action.roles_at(briefing.at)
    has_approved = any(by.is_named(approval.by) for approval in action.approvals)
    is_mine = action.is_open and not barred and not (has_approved and action.status == Status.PENDING)
    with inbox.database.read() as tx:
        place = conversations.place_of(tx, action.id)
        length = handoffs.length(tx, place.thread_id) if place else None
    seen_step = number_in(typed, "step")
    return render(
        request,
        "case/page.html",
        draft.status,
        address=address_of(action.id, mode, listing.name),
        briefing=briefing,
        action=action,
        now=briefing.at,
        barred=barred,
        in_thread=place is not None,
        length=length,
        is_mine=is_mine,
        has_approved=has_approved,
        has_role=not by.read_only and (not roles or not set(roles).isdisjoint(by.roles)),
        listing=listing,
        following=listing.next_for(by, inbox, action.id, reader_of(request)),
        mode="json" if form and form.as_json else mode,
        form=form,
        typed={name: typed[name] for name in ("comment", "reason", "happened", "text") if name in typed} | edits,
        # Edits that have no field any more.
        leftover={name.removeprefix("arg."): text for name, text in edits.items() if name not in names},
        faults=draft.faults,
        problem=draft.problem or _news(briefing, typed),
        missed=[step for step in briefing.timeline if seen_step is not None and step.seq > seen_step],
    )


def unheard(briefing: Briefing, typed: Mapping[str, str]) -> Phrase | None:
    """Whether the customer has written something that the page did not show."""
    if briefing.heard <= (number_in(typed, "heard") or 0):
        return None
    return Phrase("The customer has written since you opened this, so nothing was decided. Read it, then decide.")


def _news(briefing: Briefing, typed: Mapping[str, str]) -> Phrase | None:
    if "heard" in typed and briefing.action.status == Status.PENDING and (news := unheard(briefing, typed)):
        return news
    if typed.get("version", str(briefing.action.version)) != str(briefing.action.version):
        return Phrase("It has changed since you opened it, and nothing was decided. Look at it again.")
    if "interrupted" in typed:
        return Phrase("You were signed out, so nothing was decided. What you typed is kept.")
    return None


def number_in(typed: Mapping[str, str], name: str) -> int | None:
    return int(typed[name]) if re.fullmatch("[0-9]{1,18}", typed.get(name, "")) else None


def mode_of(typed: Mapping[str, str]) -> Mode:
    return "json" if "json" in typed else "fields" if any(name.startswith("arg.") for name in typed) else "view"
