"""What the buttons of the case page do. Whatever decides nothing comes back with all that was typed."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from fastapi import APIRouter, HTTPException, Request, Response

from ....approvals import Action, ApprovalError, Approver, Inbox, Status
from ....approvals.briefing.briefing import brief
from ....approvals.briefing.values import changes
from ....approvals.errors import Conflict, InvalidDecision, NotPermitted
from ....approvals.ledger.decisions import why_not
from ....approvals.phrases import Phrase
from ..access import Visitor, VisitorsInbox
from ..edits import approve_edit
from ..protection import AnyonesForm, require_same_person
from ..rendering import message_of, readable_json, redirect, status_of
from .case import Draft, Mode, address_of, mode_of, number_in, show, unheard
from .edit_form import EditForm, edits_in

_MODES: dict[str, Mode] = {"view": "view", "fields": "fields", "json": "json"}
# Besides the arguments, these are all that the case page sends.
_FIELDS = {
    "csrf",
    "as",
    "version",
    "heard",
    "step",
    "list",
    "originals",
    "comment",
    "reason",
    "happened",
    "length",
    "text",
}

router = APIRouter(prefix="/actions/{id}")


class FieldFaults(InvalidDecision):
    """Faults by the name of their field."""

    def __init__(self, faults: Mapping[str, list[str]]) -> None:
        super().__init__(Phrase("Nothing was decided. Correct what is marked."))
        self.faults = faults


@dataclass(frozen=True)
class Decision:
    """One press of a button, on the version that the page showed."""

    inbox: Inbox
    action: Action
    by: Approver
    typed: Mapping[str, str]

    def approve(self) -> None:
        self._ready_to_approve()
        self._refuse_unread(set(edits_in(self.typed)))
        self.inbox.approve(self.action.id, by=self.by, version=self.action.version, comment=self.typed.get("comment"))

    def edit(self) -> None:
        self._ready_to_approve()
        action, typed = self.action, self.typed
        form = EditForm(action.args, self.inbox.schema(action.id), as_json="json" in typed)
        self._refuse_unread(typed.keys() - _FIELDS - {field.name for field in form.fields})
        args, unreadable = form.read(typed)
        if unreadable:
            raise FieldFaults(form.faults(args) | {name: [fault] for name, fault in unreadable.items()})
        if not any(changes(action.args, args)):
            raise InvalidDecision(
                Phrase("You changed nothing, so nothing was decided. Change a value, or discard the edit and approve.")
            )
        changed = form.changed(typed)
        culprit = changed[0].name if len(changed) == 1 else ""
        try:
            approve_edit(
                self.inbox, action.id, by=self.by, args=args, version=action.version, comment=typed.get("comment")
            )
        except InvalidDecision as error:
            raise FieldFaults(form.faults(args) or {culprit: [message_of(error)]}) from None

    def reject(self) -> None:
        reason, comment = self.typed.get("reason"), self.typed.get("comment")
        self.inbox.reject(self.action.id, by=self.by, version=self.action.version, reason=reason, comment=comment)

    def cancel(self) -> None:
        self.inbox.cancel(self.action.id, by=self.by, version=self.action.version, comment=self.typed.get("comment"))

    def resolve(self) -> None:
        happened = {"yes": True, "no": False}.get(self.typed.get("happened", ""))
        if happened is None:
            raise FieldFaults({"happened": [Phrase("Say whether it happened.")]})
        action, comment = self.action, self.typed.get("comment")
        self.inbox.resolve(action.id, by=self.by, version=action.version, happened=happened, comment=comment)

    def _ready_to_approve(self) -> None:
        briefing = brief(self.inbox, self.action.id)
        if self.action.status != Status.PENDING:
            # The inbox says best what became of it. No approval can name this version, so nothing is approved.
            self.inbox.approve(self.action.id, by=self.by, version=0)
        if barred := why_not(self.action, self.by, briefing.at):
            raise NotPermitted(barred)
        if news := unheard(briefing, self.typed):
            raise Conflict(news)
        if self.typed.get("reason", "").strip():
            raise FieldFaults({"reason": [Phrase("You wrote a reason to reject it. Remove that if you approve.")]})

    def _refuse_unread(self, names: set[str]) -> None:
        # If a change were dropped, the approver would approve the very amount that they meant to replace.
        if names:
            raise InvalidDecision(
                Phrase("This form has no field {name}, so nothing was decided.", name=min(names)[:80])
            )


_VERBS: dict[str, Callable[[Decision], None]] = {
    "approve": Decision.approve,
    "edit": Decision.edit,
    "reject": Decision.reject,
    "cancel": Decision.cancel,
    "resolve": Decision.resolve,
}


@router.post("/show")
def show_again(request: Request, id: str, by: Visitor, inbox: VisitorsInbox, typed: AnyonesForm) -> Response:
    """Opens or closes the edit form, or brings in the news, and keeps what was typed."""
    action, before = inbox.get(id), mode_of(typed)
    mode = _MODES.get(typed.get("open", ""), before)
    if mode == "view" and before != "view":
        typed = {name: text for name, text in typed.items() if name in _FIELDS}
    elif (before, mode) == ("fields", "json") and edits_in(typed):
        args, unreadable = EditForm(action.args, inbox.schema(id), as_json=False).read(typed)
        if unreadable or number_in(typed, "version") != action.version:
            faults = {name: [fault] for name, fault in unreadable.items()}
            return show(request, inbox, id, by, Draft("fields", typed, faults=faults, status=422))
        typed = {name: text for name, text in typed.items() if name in _FIELDS} | {"json": readable_json(args)}
    return show(request, inbox, id, by, Draft(mode, typed))


@router.post("/{verb}")
def decide(request: Request, id: str, verb: str, by: Visitor, inbox: VisitorsInbox, typed: AnyonesForm) -> Response:
    if verb not in _VERBS:
        raise HTTPException(404)
    action, version = inbox.get(id), number_in(typed, "version")
    try:
        require_same_person(typed, by)
        if version is None:
            raise InvalidDecision(Phrase("The form doesn't say which version you saw. Look at the action again."))
        if version != action.version:
            raise Conflict(Phrase("It has changed since you opened it, and nothing was decided. Look at it again."))
        if typed.get("text", "").strip():
            raise FieldFaults({"text": [Phrase("You wrote a question for the customer. Send it or remove it first.")]})
        _VERBS[verb](Decision(inbox, action, by, typed))
    except ApprovalError as error:
        faults = error.faults if isinstance(error, FieldFaults) else {}
        return show(request, inbox, id, by, Draft(mode_of(typed), typed, message_of(error), faults, status_of(error)))
    return redirect(request, address_of(action.id, "view", typed.get("list", "")))


@router.get("/{verb}")
def return_to_case(request: Request, id: str, verb: str, inbox: VisitorsInbox) -> Response:
    """A form that decides nothing leaves its address in the browser's bar."""
    if verb not in (*_VERBS, "show", "ask"):
        raise HTTPException(404)
    return redirect(request, f"/actions/{inbox.get(id).id}")
