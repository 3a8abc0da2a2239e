"""An action: one call with a side effect, as the ledger holds it."""

import hashlib
from collections.abc import Collection
from datetime import datetime
from enum import StrEnum
from typing import Any

import msgspec

from ..storage.values import exact_json, json_text
from .rule import Rule

# Who decides where no person does.
POLICY, CUSTOMER, SIGNOFF = "policy", "customer", "signoff"

_INTERNAL = ("schema", "asked", "reply_seq", "result_seq", "vetted_version", "retry_until", "revision", "told")
_UNSHOWN = ("data", "result_json", *_INTERNAL)


class Status(StrEnum):
    PENDING = "pending"
    APPROVED = "approved"
    RUNNING = "running"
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
UNFINISHED = (*NOT_STARTED, Status.RUNNING, Status.UNKNOWN)


class Approval(msgspec.Struct, frozen=True):
    """One person's yes to the call that has this digest."""

    by: str
    roles: tuple[str, ...]
    at: datetime
    digest: str


class Action(msgspec.Struct, frozen=True):
    """A snapshot: ask the inbox again to see later changes. Times are in UTC, and fractions in `args` are `Decimal`."""

    id: str
    agent: str
    thread_id: str
    tool: str
    label: str
    effect: str | None
    user: str | None
    data: dict[str, Any]
    # The tool's JSON Schema as text, so that an edit can be checked without the application.
    schema: str
    # Where the model's reply, and this call's result, stand among the thread's messages.
    reply_seq: int
    result_seq: int
    created_at: datetime
    status: Status
    args: dict[str, Any]
    # As the model wrote them, where that differs: before repairs, and before defaults that may differ each time.
    asked: dict[str, Any] | None = None
    # What was first shown, once an approver has changed it.
    proposed_args: dict[str, Any] | None = None
    version: int = 1
    # The last version that the policy has seen.
    vetted_version: int = 1
    rule: Rule = Rule()
    approvals: tuple[Approval, ...] = ()
    decided_by: str | None = None
    decided_at: datetime | None = None
    reason: str | None = None
    comment: str | None = None
    escalated: bool = False
    attempts: int = 0
    started_at: datetime | None = None
    # Until when an attempt may be repeated with the same key. None if it never may.
    retry_until: datetime | None = None
    may_be_running: bool = False
    result_json: str | None = None
    # Why it failed or is unknown, for approvers.
    cause: str | None = None
    ended_at: datetime | None = None
    revision: int = 0
    expires_at: datetime | None = None
    # The status that the model last heard of.
    told: str | None = None

    def __repr__(self) -> str:
        return f"Action({self.id!r}, tool={self.tool!r}, args={self.args!r}, status={self.status!r})"

    @property
    def result(self) -> Any:
        """What the tool returned, read back from JSON, or `{"error": ...}`."""
        return None if self.result_json is None else exact_json(self.result_json)

    @property
    def is_open(self) -> bool:
        return self.status in OPEN

    @property
    def gated(self) -> bool:
        return self.effect not in ("read", "write") or self.rule.approvals > 0

    @property
    def edited(self) -> bool:
        return self.proposed_args not in (None, self.args)

    @property
    def digest(self) -> str:
        """Identifies exactly what would run, and for whom."""
        return hashlib.sha256(json_text([self.id, self.tool, self.args, self.user, self.data]).encode()).hexdigest()

    @property
    def escalates_at(self) -> datetime | None:
        """When the action will be escalated, if that is still to come."""
        if self.status != Status.PENDING or self.escalated or self.rule.escalate_after is None:
            return None
        return self.created_at + self.rule.escalate_after

    def repeats(self, other: "Action") -> bool:
        """Whether this is the same call as `other`, as that was written, first shown or edited."""
        forms = other.args, other.proposed_args, other.asked
        return self.tool == other.tool and (self.args in forms or (self.asked is not None and self.asked in forms))

    def overdue(self, now: datetime) -> bool:
        return self.status in NOT_STARTED and self.expires_at is not None and self.expires_at <= now

    def roles_at(self, moment: datetime) -> Collection[str]:
        """The roles of which a decider needs one at that moment. None are named if anyone may decide."""
        rule = self.rule
        if rule.roles and rule.escalate_after is not None and moment >= self.created_at + rule.escalate_after:
            return (*rule.roles, *rule.escalate_to)
        return rule.roles

    def as_dict(self) -> dict[str, Any]:
        """What the command line, the HTTP API and notifications show. The host's `data` may be secret."""
        return {name: getattr(self, name) for name in self.__struct_fields__ if name not in _UNSHOWN}
