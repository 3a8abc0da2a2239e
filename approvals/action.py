"""An action: one call with a side effect, as the ledger holds it."""

from collections.abc import Collection, Iterator
from datetime import datetime
from enum import StrEnum
from typing import Any

import msgspec

from ..storage.digests import digest
from ..storage.values import exact_json
from ..tools.arguments import Arguments, Path, mask
from ..tools.effects import is_gated
from ..tools.preview import Preview
from .rule import Rule

# Who decides where no person does.
POLICY, CUSTOMER, SIGNOFF = "policy", "customer", "signoff"

_NOT_SHOWN = ("data", "result_json", "secrets")


class Status(StrEnum):
    """Where an action stands. Each is equal to its text, so `action.status == "pending"` works."""

    PENDING = "pending"
    APPROVED = "approved"
    RUNNING = "running"
    ACCEPTED = "accepted"
    UNKNOWN = "unknown"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    REJECTED = "rejected"
    EXPIRED = "expired"
    CANCELLED = "cancelled"

    def __repr__(self) -> str:
        return repr(self.value)


OPEN = (Status.PENDING, Status.UNKNOWN)
NOT_STARTED = (Status.PENDING, Status.APPROVED)
UNSETTLED = (Status.ACCEPTED, Status.UNKNOWN)
UNFINISHED = (*NOT_STARTED, Status.RUNNING, *UNSETTLED)
WITHOUT_EFFECT = (Status.FAILED, Status.REJECTED, Status.EXPIRED, Status.CANCELLED)


class Approval(msgspec.Struct, frozen=True):
    """One person's yes to the call that has this digest."""

    by: str
    roles: tuple[str, ...]
    at: datetime
    digest: str


class Action(msgspec.Struct, frozen=True):
    """A snapshot of an action: ask the inbox again to see later changes. Times are in UTC.

    Attributes:
        id: Also the idempotency key that the tool gets.
        agent: The name of the agent or the gate.
        thread_id: The conversation, if the caller named one.
        tool, label, effect: As the tool was registered.
        user, data: As the host gave them.
        status: Where it stands.
        args: Every value that the tool gets. Fractions are `Decimal`.
        defaults: The paths of those values that the caller left out.
        secrets: The paths of those that are secret.
        preview: What the call would do, if the tool has a `preview` function.
        proposed_args: The arguments as first shown, once an approver has edited them.
        proposed_preview: The preview as first shown, once it has changed.
        version: Rises whenever the arguments or the preview change. An approval names it.
        rule, approvals: What it needs, and what it has.
        automatic: Whether the policy approved it, with no person.
        needs_confirmation, confirmed_at: Whether the user who asked has yet to say yes, and when they did.
        decided_by, decided_at, reason, comment: The last decision. Only the `reason` reaches the model.
        held: Whether something that is not its own fault keeps it from starting. It is retried.
        cause: For approvers: why a person is asked, or why it came back, is held, failed or is unknown.
        escalated: Whether it has waited past its rule's `escalate_after`.
        attempts, started_at: How often the tool was called, and when first.
        may_be_running: Whether an attempt could still take effect.
        created_at, ended_at, expires_at: When it was proposed, when it ended, and when it must have started by.
    """

    id: str
    agent: str
    thread_id: str | None
    tool: str
    label: str
    effect: str | None
    user: str | None
    data: dict[str, Any]
    created_at: datetime
    status: Status
    args: dict[str, Any]
    defaults: tuple[Path, ...] = ()
    preview: Preview | None = None
    proposed_args: dict[str, Any] | None = None
    proposed_preview: Preview | None = None
    version: int = 1
    rule: Rule = Rule()
    approvals: tuple[Approval, ...] = ()
    automatic: bool = False
    needs_confirmation: bool = False
    confirmed_at: datetime | None = None
    decided_by: str | None = None
    decided_at: datetime | None = None
    reason: str | None = None
    comment: str | None = None
    held: bool = False
    cause: str | None = None
    escalated: bool = False
    attempts: int = 0
    started_at: datetime | None = None
    may_be_running: bool = False
    result_json: str | None = None
    ended_at: datetime | None = None
    expires_at: datetime | None = None
    secrets: tuple[Path, ...] = ()

    def __repr__(self) -> str:
        args = mask(self.args, self.secrets)
        return f"Action({self.id!r}, tool={self.tool!r}, args={args!r}, status={self.status!r})"

    def __rich_repr__(self) -> Iterator[Any]:  # type: ignore[override]
        # msgspec's own gives every field to rich's logs and tracebacks.
        yield from (self.id, ("tool", self.tool), ("args", mask(self.args, self.secrets)), ("status", self.status))

    @property
    def result(self) -> Any:
        """What the tool returned, read back from JSON, or `{"error": ...}`."""
        return None if self.result_json is None else exact_json(self.result_json)

    @property
    def is_open(self) -> bool:
        """Whether it waits for a person, who may be the customer."""
        return self.status in OPEN

    @property
    def gated(self) -> bool:
        """Whether its tool's effect or its rule calls for anyone's agreement."""
        return is_gated(self.effect) or self.rule.approvals > 0 or self.rule.confirm or bool(self.rule.budgets)

    @property
    def edited(self) -> bool:
        """Whether an approver has changed the arguments."""
        return self.proposed_args not in (None, self.args)

    @property
    def digest(self) -> str:
        """Identifies exactly what would run, and for whom."""
        previews = [] if self.preview is None else [self.preview]
        return digest(self.id, self.tool, self.args, self.user, self.data, *previews)

    @property
    def escalates_at(self) -> datetime | None:
        """When the action will be escalated, if that is still to come."""
        if self.status != Status.PENDING or self.escalated or self.needs_confirmation:
            return None
        return None if self.rule.escalate_after is None else self.created_at + self.rule.escalate_after

    def overdue(self, now: datetime) -> bool:
        """Whether its time ran out before it started."""
        return self.status in NOT_STARTED and self.expires_at is not None and self.expires_at <= now

    def roles_at(self, moment: datetime) -> Collection[str]:
        """The roles of which a decider needs one at that moment. None are named if anyone may decide."""
        rule = self.rule
        if rule.roles and rule.escalate_after is not None and moment >= self.created_at + rule.escalate_after:
            return (*rule.roles, *rule.escalate_to)
        return rule.roles

    def as_dict(self) -> dict[str, Any]:
        """What the command line and the HTTP API show to staff. The host's `data` may be secret."""
        return {name: getattr(self, name) for name in Action.__struct_fields__ if name not in _NOT_SHOWN}


def without_secrets(text: str, action: Action | None) -> str:
    """`text` with stars wherever it repeats a secret argument of `action`, as a tool's result may."""
    return Arguments(action.args, {}, secrets=action.secrets).scrub(text) if action else text
