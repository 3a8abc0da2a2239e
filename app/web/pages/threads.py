"""The conversations that need a person, one conversation with its reply box, and asking the customer from a case."""

from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Annotated, Any
from urllib.parse import quote, unquote

from fastapi import APIRouter, HTTPException, Path, Query, Request, Response

from ....approvals import ApprovalError, Approver, Inbox
from ....approvals.briefing.conversation import as_said
from ....approvals.errors import Conflict
from ....approvals.ledger import queries
from ....approvals.phrases import Phrase
from ....graph.errors import RunError
from ....graph.state import handoffs, staff
from ....graph.state.lease import ThreadRow
from ....storage import Transaction, conversations
from ....storage.values import MAX_INTEGER, storable
from ..access import Visitor, VisitorsInbox
from ..protection import AnyonesForm, require_same_person
from ..rendering import message_of, redirect, render, status_of
from . import case

PAGE = 50

router = APIRouter()


@router.get("/threads")
def handed_off(request: Request, inbox: VisitorsInbox, skip: Annotated[int, Query(ge=0, le=10**9)] = 0) -> Response:
    with inbox.database.read() as tx:
        found, now = handoffs.waiting(tx, inbox.agents, skip=skip, size=PAGE + 1), tx.moment
    facts: dict[str, Any] = {
        "handoffs": found[:PAGE],
        "now": now,
        "skip": skip,
        "onward": skip + PAGE if found[PAGE:] else None,
    }
    return render(request, "threads/list.html", section="threads", address_of=address_of, **facts)


@router.get("/threads/{key}")
def thread(
    request: Request, key: str, inbox: VisitorsInbox, before: Annotated[int | None, Query(ge=1, le=MAX_INTEGER)] = None
) -> Response:
    return _show(request, inbox, unquote(key), before=before)


@router.get("/threads/{key}/pictures/{seq}/{index}")
def picture(key: str, seq: Annotated[int, Path(ge=0, le=MAX_INTEGER)], index: int, inbox: VisitorsInbox) -> Response:
    with inbox.database.read() as tx:
        thread_id = _find(tx, inbox, unquote(key)).id
        said = [as_said(seq, stored) for _, stored, _ in conversations.newest_first(tx, thread_id, seq, seq)]
        urls = dict(enumerate(said[0].pictures)) if said and said[0] else {}
        found = conversations.picture(tx, thread_id, urls[index]) if index in urls else None
    if found is None:
        raise HTTPException(404)
    return Response(found.content, media_type=found.media_type)


@router.post("/threads/{key}")
def join(request: Request, key: str, by: Visitor, inbox: VisitorsInbox, typed: AnyonesForm) -> Response:
    """Whatever is typed is sent with any button, so that none of them loses it."""
    thread_id, verb, text = unquote(key), typed.get("verb", "say"), typed.get("text", "")

    def work(tx: Transaction) -> None:
        _require_up_to_date(tx, staff.find(tx, inbox.agents, thread_id, lock=True), by, typed)
        if verb == "take-over":
            staff.take_over(tx, inbox.agents, thread_id, by)
        if not _was_just_sent(tx, thread_id, by, typed) and (text.strip() or verb not in ("take-over", "hand-back")):
            staff.say(tx, inbox.agents, thread_id, by, text)
        if verb == "hand-back":
            staff.hand_back(tx, inbox.agents, thread_id, by)

    try:
        require_same_person(typed, by)
        inbox.database.write(work)
    except (ApprovalError, RunError) as error:
        return _show(request, inbox, thread_id, typed=typed, error=error)
    return redirect(request, "/threads" if verb == "hand-back" else f"{address_of(thread_id)}#reply")


@router.post("/threads/{key}/show")
def show_again(request: Request, key: str, inbox: VisitorsInbox, typed: AnyonesForm) -> Response:
    """After a new sign-in, it gives back what was typed, and sends nothing."""
    return _show(request, inbox, unquote(key), typed=typed)


@router.get("/actions/{id}/thread")
def thread_of_action(request: Request, id: str, inbox: VisitorsInbox) -> Response:
    return redirect(request, address_of(_thread_of(inbox, id)))


@router.post("/actions/{id}/ask")
def ask(request: Request, id: str, by: Visitor, inbox: VisitorsInbox, typed: AnyonesForm) -> Response:
    """The case page comes back with all else that was typed, which a redirect would lose."""
    thread_id, mode = _thread_of(inbox, id), case.mode_of(typed)

    def work(tx: Transaction) -> None:
        staff.find(tx, inbox.agents, thread_id, lock=True)
        if _was_just_sent(tx, thread_id, by, typed):
            return
        # So a later reload does not send the question again.
        if any(name for name, _ in handoffs.said_since(tx, thread_id, case.number_in(typed, "length"))):
            raise Conflict(Phrase("Staff have written to the customer since you opened this, so nothing was sent."))
        if not queries.get(tx, inbox.agents, id).is_open:
            raise Conflict(Phrase("This action no longer waits, so nothing was sent. Write in the conversation."))
        staff.say(tx, inbox.agents, thread_id, by, typed.get("text", ""))

    try:
        require_same_person(typed, by)
        inbox.database.write(work)
    except (ApprovalError, RunError) as error:
        status = status_of(error) if isinstance(error, ApprovalError) else 422
        return case.show(request, inbox, id, by, case.Draft(mode, typed, message_of(error), status=status))
    return case.show(request, inbox, id, by, case.Draft(mode, {**typed, "text": ""}))


def address_of(thread_id: str) -> str:
    """Quoted twice, since a server unquotes the path before it routes, and an id may hold a slash or be two dots."""
    key = quote(thread_id, safe="") if thread_id.strip(".") else "%2E" * len(thread_id)
    return f"/threads/{quote(key)}"


def _was_just_sent(tx: Transaction, thread_id: str, by: Approver, typed: Mapping[str, str]) -> bool:
    """A double click posts a form twice."""
    said = handoffs.said_since(tx, thread_id, case.number_in(typed, "length"))
    return said[-1:] == [(by.name, storable(typed.get("text", "")))]


def _require_up_to_date(tx: Transaction, row: ThreadRow, by: Approver, typed: Mapping[str, str]) -> None:
    """A page may be older than what a colleague or the customer has done."""
    if row.taken_by not in (None, typed.get("taken_by", row.taken_by)) and not by.is_named(row.taken_by):
        raise Conflict(
            Phrase("{name} has taken this conversation since you opened it, so nothing was done.", name=row.taken_by)
        )
    # The thread would leave the list, and staff's last words would count as the answer to a message that nobody read.
    seen = case.number_in(typed, "heard")
    if typed.get("verb") == "hand-back" and seen is not None and seen < handoffs.heard(tx, row.id):
        raise Conflict(Phrase("The customer has written since you opened this, so nothing was done. Read it first."))


def _show(
    request: Request,
    inbox: Inbox,
    thread_id: str,
    *,
    before: int | None = None,
    typed: Mapping[str, str] | None = None,
    error: Exception | None = None,
) -> Response:
    with inbox.database.read() as tx:
        row = _find(tx, inbox, thread_id)
        page, now = handoffs.page(tx, row.id, before), tx.moment
        heard, length = handoffs.heard(tx, row.id) if before is None else 0, handoffs.length(tx, row.id)
    return render(
        request,
        "threads/page.html",
        status_of(error) if isinstance(error, ApprovalError) else 422 if error else 200,
        section="threads",
        address=address_of(row.id) + (f"?before={before}" if before else ""),
        path=address_of(row.id),
        thread=row,
        since=row.handoff_at and datetime.fromtimestamp(row.handoff_at, UTC),
        page=page,
        heard=heard,
        length=length,
        is_latest=before is None,
        now=now,
        typed=typed or {},
        problem=error and message_of(error),
    )


def _find(tx: Transaction, inbox: Inbox, thread_id: str) -> ThreadRow:
    try:
        return staff.find(tx, inbox.agents, thread_id)
    except RunError as error:
        raise HTTPException(404, message_of(error)) from None


def _thread_of(inbox: Inbox, action_id: str) -> str:
    """A gate's caller may name any `thread_id`, so only the thread that proposed the action counts."""
    action = inbox.get(action_id)
    with inbox.database.read() as tx:
        place = conversations.place_of(tx, action.id)
    if place is None:
        raise HTTPException(404, Phrase("This action came from another application, which has its conversation."))
    return place.thread_id
