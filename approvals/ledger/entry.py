"""An action with the gate's own bookkeeping, and how it is written into a row and read back."""

import functools
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from decimal import Decimal
from typing import Any, TypedDict

import msgspec
from msgspec.structs import astuple

from ...storage.values import exact_json, json_text
from ...tools.arguments import Arguments, Path, mask
from ...tools.context import ToolContext
from ...tools.preview import Preview
from ..action import Action, Approval, Status
from ..phrases import Phrase
from ..rule import Rule


class BeforeEdit(msgspec.Struct, frozen=True):
    """How an action stood when the application last judged it. It returns to this if a hook refuses the edit."""

    arguments: Arguments
    approvals: tuple[Approval, ...]
    proposed_args: dict[str, Any] | None
    confirmed_at: datetime | None


class Entry(Action, frozen=True):
    """The whole of an action's row."""

    # The tool's JSON Schema as text, so that an edit can be checked without the application.
    schema: str = "{}"
    # With `args`, `defaults` and `secrets`, these make up its `Arguments`. `given` is None where it equals `args`.
    given: dict[str, Any] | None = None
    asked: dict[str, Any] | None = None
    # Set while an approver's edit waits for the application's hooks.
    before_edit: BeforeEdit | None = None
    # What duplicates have in common: with the call as it is now, and as it was first asked for if that differs.
    fingerprint: str = ""
    first_fingerprint: str | None = None
    # Shared by the actions of one reply, which run in order.
    batch: str | None = None
    # Whether an agent's thread must hear of its changes.
    watched: bool = False
    passed_at: datetime | None = None
    # Until when an attempt may be repeated with the same key. None if it never may.
    retry_until: datetime | None = None
    handoff: str | None = None
    salt: str = ""
    revision: int = 0
    # The process that is checking or running it holds `lease` until `wake_at`. Otherwise that is when it is next due.
    lease: str | None = None
    wake_at: float | None = None
    retries: int = 0
    # Not stored: the row as it is in the database, its seal if that is known, and the time at which it was so.
    # The row is empty until the action is first stored.
    row: dict[str, Any] = {}  # noqa: RUF012 (msgspec copies it)
    seal: str | None = None
    seen_at: datetime = datetime.min.replace(tzinfo=UTC)

    @property
    def arguments(self) -> Arguments:
        given = self.args if self.given is None else self.given
        return Arguments(self.args, given, self.asked, self.defaults, self.secrets)

    @property
    def masked_args(self) -> Any:
        return mask(self.args, self.secrets)

    @property
    def context(self) -> ToolContext:
        return ToolContext(self.user, self.thread_id, self.id, self.data, self.preview)

    @property
    def is_leased(self) -> bool:
        return self.lease is not None and (self.wake_at or 0) > self.seen_at.timestamp()

    @property
    def resolved_by_person(self) -> bool:
        return self.started_at is not None and self.ended_at is not None and self.decided_at == self.ended_at

    def public(self) -> Action:
        return Action(*astuple(self)[: len(Action.__struct_fields__)])


class Changes(TypedDict, total=False):
    """The fields of an entry that a move may set."""

    status: Status
    label: str
    effect: str | None
    schema: str
    args: dict[str, Any]
    given: dict[str, Any] | None
    asked: dict[str, Any] | None
    defaults: tuple[Path, ...]
    secrets: tuple[Path, ...]
    preview: Preview | None
    proposed_args: dict[str, Any] | None
    proposed_preview: Preview | None
    before_edit: BeforeEdit | None
    fingerprint: str
    first_fingerprint: str | None
    version: int
    rule: Rule
    approvals: tuple[Approval, ...]
    automatic: bool
    passed_at: datetime | None
    needs_confirmation: bool
    confirmed_at: datetime | None
    decided_by: str | None
    decided_at: datetime | None
    reason: str | None
    comment: str | None
    held: bool
    cause: str | None
    escalated: bool
    attempts: int
    started_at: datetime | None
    retry_until: datetime | None
    may_be_running: bool
    result_json: str | None
    handoff: str | None
    ended_at: datetime | None
    expires_at: datetime | None
    revision: int
    lease: str | None
    wake_at: float | None
    retries: int


def argument_fields(arguments: Arguments) -> dict[str, Any]:
    same = arguments.given is arguments.shown or json_text(arguments.given) == json_text(arguments.shown)
    return {
        "args": arguments.shown,
        "given": None if same else arguments.given,
        "asked": arguments.asked,
        "defaults": arguments.defaults,
        "secrets": arguments.secrets,
    }


def _json_of(kind: Any) -> tuple[Callable[[Any], str], Callable[[str], Any]]:
    return json_text, msgspec.json.Decoder(kind, float_hook=Decimal).decode


_FLAGS = ("automatic", "needs_confirmation", "held", "escalated", "may_be_running", "watched")
_TIMES = (
    "created_at",
    "confirmed_at",
    "decided_at",
    "passed_at",
    "started_at",
    "retry_until",
    "ended_at",
    "expires_at",
)
# For each column that isn't stored as it is: how to write it, and how to read it.
_CODECS: dict[str, tuple[Callable[[Any], Any], Callable[[Any], Any]]] = {
    "status": (str, {status.value: status for status in Status}.__getitem__),
    "data": (json_text, msgspec.json.decode),
    "rule": (json_text, functools.lru_cache(256)(msgspec.json.Decoder(Rule).decode)),
    "approvals": _json_of(tuple[Approval, ...]),
    "before_edit": _json_of(BeforeEdit),
    "cause": (str, str),
    **dict.fromkeys(("args", "given", "asked", "proposed_args"), (json_text, exact_json)),
    **dict.fromkeys(("defaults", "secrets"), _json_of(tuple[Path, ...])),
    **dict.fromkeys(("preview", "proposed_preview"), _json_of(Preview)),
    **dict.fromkeys(_FLAGS, (int, bool)),
    **dict.fromkeys(_TIMES, (datetime.timestamp, functools.partial(datetime.fromtimestamp, tz=UTC))),
}
_WRITERS = {name: write for name, (write, _) in _CODECS.items()}

FIELDS = Entry.__struct_fields__[: Entry.__struct_fields__.index("row")]
ACTION_COLUMNS = (*Action.__struct_fields__, "cause_phrase")
ENTRY_COLUMNS = (*FIELDS, "amount", "cause_phrase")

_CAUSE = FIELDS.index("cause")
_ENTRY_READERS = [(FIELDS.index(name), read) for name, (_, read) in _CODECS.items()]
_ACTION_READERS = [(index, read) for index, read in _ENTRY_READERS if index < len(Action.__struct_fields__)]


def to_columns(fields: Any) -> dict[str, Any]:
    """These fields as they are stored, with the columns that are derived from them."""
    columns = dict(fields)
    for name in _WRITERS.keys() & columns.keys():
        if columns[name] is not None:
            columns[name] = _WRITERS[name](columns[name])
    if "cause" in fields:
        columns["cause_phrase"] = fields["cause"].stored() if isinstance(fields["cause"], Phrase) else None
    if "preview" in fields:
        amount = fields["preview"] and fields["preview"].amount
        # Adding zero drops the sign of -0.0, which SQLite would not give back.
        columns["amount"] = None if amount is None else float(amount) + 0.0
    return columns


def to_action(row: Sequence[Any]) -> Action:
    """From a row of `ACTION_COLUMNS`."""
    return Action(*_read(row, _ACTION_READERS)[:-1])


def to_entry(row: Sequence[Any], seen_at: datetime) -> Entry:
    """From a row of `ENTRY_COLUMNS`."""
    fields = _read(row, _ENTRY_READERS)[:-2]
    fields += [dict(zip(ENTRY_COLUMNS, row, strict=True)), None, seen_at]
    return Entry(*fields)


def _read(row: Sequence[Any], readers: list[tuple[int, Callable[[Any], Any]]]) -> list[Any]:
    values = list(row)
    for index, read in readers:
        if values[index] is not None:
            values[index] = read(values[index])
    if row[-1] is not None:
        values[_CAUSE] = Phrase.load(row[-1])
    return values
