"""Asks the person at the keyboard to decide an action."""

from contextlib import suppress
from typing import Any

from ....approvals import Action, ApprovalError, Approver, Inbox, Status
from ....approvals.briefing.briefing import brief
from ....approvals.errors import InvalidDecision
from ....storage.values import exact_json, json_text
from .briefing import say_briefing
from .narration import say_decided
from .printing import ask, clipped, say

_LEAVING = ("quit", "exit")
_TO_DECIDE = {"approve": ("a", "y", "yes"), "edit": ("e",), "reject": ("r", "n", "no"), "later": ("l", "")}
_TO_CONFIRM = {"confirm": ("c", "y", "yes"), "decline": ("d", "n", "no"), "later": ("l", "")}
_TO_SETTLE = {"happened": ("h",), "not happened": ("n",), "later": ("l", "")}


def ask_or_leave(prompt: str) -> str:
    """Raises `EOFError` on `quit` and `exit`, as at the end of the input."""
    try:
        answer = ask(prompt)
    except EOFError:
        say()
        raise
    if answer.lower() in _LEAVING:
        raise EOFError
    return answer


def decide_in_place(inbox: Inbox, action_id: str, by: Approver) -> bool:
    """Whether the thread has a reason to be resumed."""
    briefing = brief(inbox, action_id)
    if not briefing.action.is_open:
        return True
    say()
    say_briefing(briefing)
    say()
    action = briefing.action
    while True:
        try:
            decided = _confirm(inbox, action) if action.needs_confirmation else _decide(inbox, action, by)
        except ApprovalError as error:
            say(str(error), fg="red")
            if isinstance(error, InvalidDecision):
                continue
            return inbox.get(action_id) != briefing.action
        if decided is None:
            return action is not briefing.action
        say_decided(decided)
        if not (action.needs_confirmation and decided.is_open):
            return True
        action = decided


def _confirm(inbox: Inbox, action: Action) -> Action | None:
    """The person at the keyboard is the customer too."""
    customer = action.user or ""
    match _choose(customer, _TO_CONFIRM):
        case "confirm":
            return inbox.confirm(action.id, by=customer, version=action.version)
        case "decline":
            return inbox.reject(action.id, by=customer, version=action.version)
    return None


def _decide(inbox: Inbox, action: Action, by: Approver) -> Action | None:
    # The version ties the answer to what was on the screen.
    seen: dict[str, Any] = {"by": by, "version": action.version}
    match _choose(by.name, _TO_SETTLE if action.status == Status.UNKNOWN else _TO_DECIDE):
        case "approve":
            return inbox.approve(action.id, **seen)
        case "edit":
            return inbox.approve(action.id, args=_edited(action.args), **seen)
        case "reject":
            return inbox.reject(action.id, reason=ask_or_leave("Reason for the customer, if any: "), **seen)
        case "later":
            return None
        case answer:
            return inbox.resolve(action.id, happened=answer == "happened", **seen)


def _choose(name: str, choices: dict[str, tuple[str, ...]]) -> str:
    menu = ", ".join(f"[{choice[0]}]{choice[1:]}" for choice in choices)
    while True:
        answer = ask_or_leave(f"Decide as {name}: {menu}? ").lower()
        for choice, short in choices.items():
            if answer in (choice, *short):
                return choice
        say("Type one of those letters. Enter leaves it waiting.")


def _edited(args: dict[str, Any]) -> dict[str, Any]:
    say("Type a new value, or Enter to keep one. The result is approved.")
    edited = dict(args)
    for name, value in args.items():
        if typed := ask_or_leave(f"  {name} [{clipped(json_text(value))}]: "):
            edited[name] = typed
            if not isinstance(value, str) or typed.startswith('"'):
                # What is not JSON stays text, for the schema to name the fault.
                with suppress(ValueError):
                    edited[name] = exact_json(typed)
    return edited
