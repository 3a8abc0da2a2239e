"""How a call stands, and what to tell the model about it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import msgspec

from ...storage.values import json_text
from ..action import Action, Status, without_secrets
from ..ledger.entry import Entry

OutcomeStatus = Literal["succeeded", "accepted", "waiting", "unknown", "failed", "refused"]

_STATUSES: dict[Status, OutcomeStatus] = {
    Status.PENDING: "waiting",
    Status.APPROVED: "waiting",
    Status.RUNNING: "waiting",
    Status.ACCEPTED: "accepted",
    Status.UNKNOWN: "unknown",
    Status.SUCCEEDED: "succeeded",
    Status.FAILED: "failed",
    Status.REJECTED: "refused",
    Status.EXPIRED: "refused",
    Status.CANCELLED: "refused",
}
_MEANINGS = {
    Status.PENDING: "This is waiting for a person's approval and has not happened yet. Do not call it again.",
    Status.APPROVED: "This is queued and has not happened yet. Do not call it again.",
    Status.RUNNING: "This has started, and its result is not known yet. Do not call it again.",
    Status.ACCEPTED: "The service has accepted this, but it is not final and could still fail. Do not call it again.",
    Status.UNKNOWN: "It is not known whether this happened. A person will find out. Do not call it again.",
    Status.SUCCEEDED: "It is now confirmed that this happened.",
    Status.FAILED: "It is now confirmed that this did not happen.",
    Status.REJECTED: "A person rejected this, so it did not happen.",
    Status.EXPIRED: "The time for approval ran out, so this did not happen.",
    Status.CANCELLED: "This was cancelled, so it did not happen.",
}
_UNCONFIRMED = (
    "This has not happened yet. It is waiting for the customer to confirm it in the app: "
    "saying yes in the chat does not. Do not call it again."
)


@dataclass(frozen=True, slots=True)
class Outcome:
    """How a call stands.

    Attributes:
        status: `"succeeded"`; `"accepted"` by a service that will finish later; `"waiting"` for a person or for its
            turn; `"unknown"`; `"failed"`; or `"refused"`, which covers a bad call, a denial, a rejection, expiry and
            cancellation.
        text: What to tell the model, as JSON. An approver's name and comment are never part of it.
        action: The action in the ledger. None for a read, and for a call that was refused at once.
    """

    status: OutcomeStatus
    text: str
    action: Action | None = None

    def __repr__(self) -> str:
        text = without_secrets(self.text, self.action)
        return f"Outcome(status={self.status!r}, text={text!r}, action={self.action!r})"


def outcome_status(action: Action) -> OutcomeStatus:
    return _STATUSES[action.status]


def meaning(action: Action) -> str:
    return _UNCONFIRMED if action.needs_confirmation and action.is_open else _MEANINGS[action.status]


def report(action: Entry, shorten: Callable[[str], str]) -> str:
    """The action's result if that says it all, and otherwise how it stands. `shorten` cuts a long result."""
    result = action.result_json
    shown = None if result is None else shorten(result)
    is_error = action.status == Status.FAILED and (result or "").startswith('{"error":')
    speaks_for_itself = result is not None and (action.status == Status.SUCCEEDED or is_error)
    if shown is not None and speaks_for_itself and not action.edited:
        return shown
    facts: dict[str, Any] = {"status": action.status}
    if not speaks_for_itself:
        facts["meaning"] = meaning(action)
    if shown is not None:
        facts["result"] = msgspec.Raw(shown) if shown == result else shown
    if action.ended_at is None:
        facts["action_id"] = action.id
    if action.reason:
        facts["reason"] = action.reason
    if action.edited:
        facts["arguments_as_changed_by_approver"] = action.masked_args
    return json_text(facts)
