"""The bodies of the HTTP API. msgspec reads them, because FastAPI would take each amount through a float."""

from datetime import datetime
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Raw, Struct

from ...approvals import Rule, Status
from ...approvals.action import Approval
from ...approvals.inbox import MAX_NOTE

Version = Annotated[int, Meta(ge=1, description="The version that you saw. A later one is a conflict.")]
Comment = Annotated[str, Meta(max_length=MAX_NOTE, description="For the record. The model never sees it.")]
Reason = Annotated[str, Meta(max_length=MAX_NOTE, description="Reaches the model, and so the customer.")]
Edit = Annotated[Raw, Meta(description="Replaces all the arguments.", extra_json_schema={"type": ["object", "null"]})]


class Decision(Struct, forbid_unknown_fields=True, kw_only=True):
    version: Version | None = None


class Approve(Decision):
    args: Edit = msgspec.field(default_factory=lambda: Raw(b"null"))
    comment: Comment | None = None


class Reject(Decision):
    reason: Reason | None = None
    comment: Comment | None = None


class Cancel(Decision):
    pass


class Resolve(Decision):
    happened: bool
    comment: Comment | None = None


class Action(Struct):
    """A call with a side effect. Read its numbers as decimals, not as floats."""

    id: str
    agent: str
    thread_id: str
    tool: str
    label: str
    effect: str | None
    user: str | None
    status: Status
    args: dict[str, Any]
    proposed_args: dict[str, Any] | None
    version: int
    rule: Rule
    approvals: list[Approval]
    decided_by: str | None
    reason: str | None
    comment: str | None
    escalated: bool
    attempts: int
    may_be_running: bool
    cause: str | None
    created_at: datetime
    decided_at: datetime | None
    started_at: datetime | None
    ended_at: datetime | None
    expires_at: datetime | None


class Other(Action):
    """Another action of the same user."""

    repeat: Literal["same call", "same id"] | None


class Lookup(Struct):
    tool: str
    args: dict[str, Any]
    result: str
    failed: bool


class Briefing(Action):
    """An action, with all that an approver is shown about it."""

    result: Any
    needs: str | None
    warnings: list[str]
    possibly_invented: list[str]
    asked: list[str]
    since: list[str]
    lookups: list[Lookup]
    omitted: dict[str, int]
    others: list[Other]
    whole_thread: bool


class Page(Struct):
    actions: list[Action]
    next: Annotated[str | None, Meta(description="Send it as `after` for the next page. Null on the last.")]


class Problem(Struct):
    detail: str


_REF = "#/components/schemas/{name}"
_, COMPONENTS = msgspec.json.schema_components(
    [Approve, Reject, Cancel, Resolve, Briefing, Page, Problem], ref_template=_REF
)


def content(shape: type[Struct], description: str) -> dict[str, Any]:
    """A body of this shape, as OpenAPI describes one."""
    schema = {"$ref": _REF.format(name=shape.__name__)}
    return {"description": description, "content": {"application/json": {"schema": schema}}}
