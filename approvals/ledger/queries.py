"""Finds actions across threads, a page at a time."""

import functools
from collections.abc import Iterator
from datetime import datetime
from decimal import Decimal
from itertools import islice
from typing import Any, NamedTuple, TypedDict, TypeVar

from msgspec.structs import replace
from sqlalchemy import (
    ColumnElement,
    Integer,
    Select,
    bindparam,
    false,
    func,
    literal,
    literal_column,
    null,
    or_,
    select,
    tuple_,
)

from ...storage import Transaction
from ...storage.tables.ledger import actions
from ...storage.values import MAX_INTEGER, json_text, storable
from ..action import NOT_STARTED, OPEN, UNFINISHED, UNSETTLED, Action, Status
from ..approver import Approver
from . import search, signoffs, store
from .entry import ACTION_COLUMNS, to_action

A = TypeVar("A", bound=Action)
# The agents whose actions may be seen. None for all.
Scope = frozenset[str] | None


class Filters(TypedDict, total=False):
    """An action must pass each. `Inbox.pending` says what they mean."""

    q: str | None
    tool: str | None
    effect: str | None
    user: str | None
    thread_id: str | None
    agent: str | None
    approver: str | None
    since: datetime | None
    before: datetime | None
    min_amount: Decimal | int | None
    max_amount: Decimal | int | None
    decidable_by: Approver | None


def _has(*statuses: Status) -> ColumnElement[bool]:
    return actions.c.status.in_([literal(str(status)) for status in statuses])


_SIZE = bindparam("size", type_=Integer)
_UNFINISHED = actions.c.ended_at.is_(None)
_OVERDUE = actions.c.expires_at.is_not(None) & (actions.c.expires_at <= bindparam("now")) & _has(*NOT_STARTED)
_CONFIRMED = actions.c.needs_confirmation == literal(0)
_WAITS = _UNFINISHED & ~_OVERDUE
_OF_UNFINISHED = {
    **{str(status): _has(status) & _WAITS for status in UNFINISHED},
    "pending": _has(Status.PENDING) & _WAITS & _CONFIRMED,
    "open": _has(*OPEN) & _WAITS & _CONFIRMED,
    "unconfirmed": _has(Status.PENDING) & _WAITS & ~_CONFIRMED,
    "held": _WAITS & (actions.c.held == literal_column("1")),
    "abandoned": _has(Status.RUNNING) & _UNFINISHED & (actions.c.wake_at <= bindparam("now")),
}
STATUSES: dict[str, ColumnElement[bool]] = {
    **{str(status): _has(status) for status in Status},
    **_OF_UNFINISHED,
    "expired": or_(_has(Status.EXPIRED), _OVERDUE),
    "ever_approved": _has(Status.APPROVED, Status.RUNNING, *UNSETTLED, Status.SUCCEEDED, Status.FAILED),
}
_EXACT = ("tool", "effect", "user", "thread_id", "agent")
_CONDITIONS: dict[str, ColumnElement[bool]] = {
    **{name: actions.c[name] == bindparam(name) for name in _EXACT},
    "since": actions.c.created_at >= bindparam("since"),
    "before": actions.c.created_at < bindparam("before"),
    "min_amount": actions.c.amount >= bindparam("min_amount"),
    "max_amount": actions.c.amount <= bindparam("max_amount"),
    "ids": search.among(actions.c.id, "ids"),
}
_WITHOUT_RESULTS = select(*(null() if name == "result_json" else actions.c[name] for name in ACTION_COLUMNS))
_BATCH = 500
# The matches among the nearest actions tell how many would have to be tested to fill a page.
_NEAR, _LONGEST_WALK = 1000, 10_000


class _Shape(NamedTuple):
    """All that a listing's statement depends on, so that it is built once."""

    scope: Scope
    status: str | None
    conditions: tuple[str, ...]
    # Queries of action ids that have too many matches to list.
    within: tuple[Select[Any], ...] = ()
    # The roles of the person who must be able to decide it, if there is one.
    roles: tuple[str, ...] | None = None
    # Whether to gather every match of `within` and sort them, instead of testing the actions in order.
    gathers: bool = False


def as_of_now(tx: Transaction, action: Action) -> Action:
    """An action is expired once its time is up, whether or not an agent has come by to record that."""
    return replace(action, status=Status.EXPIRED) if action.overdue(tx.moment) else action


def get(tx: Transaction, scope: Scope, action_id: str) -> Action:
    return as_of_now(tx, visible(scope, store.get(tx, action_id)))


def visible(scope: Scope, action: A) -> A:
    """Another agent's action looks just like one that is missing."""
    if scope is not None and action.agent not in scope:
        raise store.no_such_action(action.id)
    return action


def page(
    tx: Transaction,
    scope: Scope,
    status: str | None,
    filters: Filters,
    *,
    newest_first: bool,
    after: str | None,
    limit: int | None,
    results: bool = True,
) -> list[Action]:
    """What only lists actions leaves their `results` out, since each may take megabytes."""
    if limit is not None and limit < 0:
        raise ValueError(f"limit is a number from 0, not {limit}.")
    shape, values = _plan(tx, scope, status, filters)
    size, person = MAX_INTEGER if limit is None else min(limit, MAX_INTEGER), filters.get("decidable_by")
    if shape.within and not (shape.conditions or after or status in _OF_UNFINISHED):
        (near,) = tx.first(_count_near(shape.within, newest_first), size=size, **values)
        shape = shape._replace(gathers=near * _LONGEST_WALK < size * _NEAR)

    def batches(after: str | None, batch: int) -> Iterator[Action]:
        while True:
            query = _page(shape, newest_first, after is not None, results, whole=batch == MAX_INTEGER)
            rows = tx.all(query, after=after, size=batch, **values)
            yield from (as_of_now(tx, to_action(row)) for row in rows)
            if len(rows) < batch:
                return
            after, batch = to_action(rows[-1]).id, _BATCH

    found = batches(after and get(tx, scope, after).id, size)
    return list(islice((each for each in found if can_decide(each, person, tx.moment)) if person else found, size))


def count(tx: Transaction, scope: Scope, status: str | None, filters: Filters, *, up_to: int | None = None) -> int:
    if filters.get("decidable_by"):
        return len(page(tx, scope, status, filters, newest_first=False, after=None, limit=up_to, results=False))
    shape, values = _plan(tx, scope, status, filters)
    return int(
        tx.first(_count(shape), size=MAX_INTEGER if up_to is None else min(max(up_to, 0), MAX_INTEGER), **values)[0]
    )


def by_status(tx: Transaction, scope: Scope) -> dict[str, int]:
    """How many actions have each status."""
    counts = dict.fromkeys(map(str, Status), 0) | dict(tx.all(_by_status(scope, overdue=False)))
    for status, overdue in tx.all(_by_status(scope, overdue=True), now=tx.now):
        counts[status] -= overdue
        counts[Status.EXPIRED] += overdue
    return counts


def recent_tools(tx: Transaction, scope: Scope, among: int) -> dict[str, str]:
    """The label of each tool that was called `among` so many of the latest actions."""
    return dict(tx.all(_labels(scope), size=among))


def can_decide(action: Action, by: Approver, moment: datetime) -> bool:
    """Whether this person's approval or finding is still wanted."""
    has_approved = action.status == Status.PENDING and any(by.is_named(each.by) for each in action.approvals)
    is_wanted = action.is_open and not action.needs_confirmation and not has_approved
    return is_wanted and not signoffs.why_not(action, by, moment)


def _plan(tx: Transaction, scope: Scope, status: str | None, filters: Filters) -> tuple[_Shape, dict[str, Any]]:
    if status is not None and status not in STATUSES:
        raise ValueError(f"There is no status {status!r}. Use one of: {', '.join(STATUSES)}.")
    if strange := filters.keys() - Filters.__annotations__:
        raise TypeError(f"There is no filter {min(strange)!r}. Use status, {', '.join(Filters.__annotations__)}.")
    values: dict[str, Any] = {
        name: _value(name, value) for name, value in filters.items() if name in _CONDITIONS and value is not None
    }
    person, approver = filters.get("decidable_by"), filters.get("approver")
    if person and (person.read_only or person.agents is not None):
        names = frozenset(() if person.read_only else person.agents or ())
        scope = names if scope is None else scope & names

    narrowings = [search.by_words(storable(filters.get("q") or ""))]
    if approver:
        # The period is then that of the decision. An action may have been proposed long before it, but never after.
        period = values.pop("since", None), values.get("before")
        narrowings.append(search.by_approver(tx, approver, *period, only_approvals=status == "ever_approved"))
    few, within = [], []
    for narrowing in filter(None, narrowings):
        ids = None if _is_short(tx, status, values) else narrowing.if_few(tx)
        if ids is None:
            within.append(narrowing.ids)
            values |= narrowing.values
        else:
            few.append(ids)
    if few:
        values["ids"] = json_text(set.intersection(*few))
    conditions = tuple(name for name in values if name in _CONDITIONS)
    shape = _Shape(scope, status, conditions, tuple(within), tuple(person.roles) if person else None)
    return shape, {**values, "now": tx.now}


def _value(name: str, value: Any) -> str | float:
    if name in _EXACT:
        return storable(str(value))
    if name in ("since", "before"):
        if not isinstance(value, datetime) or value.tzinfo is None:
            raise ValueError(f"{name} is a datetime with a time zone, not {value!r}.")
        return value.timestamp()
    if not isinstance(value, Decimal | int | float) or not Decimal(value).is_finite():
        raise ValueError(f"{name} is a finite number, not {value!r}.")
    return float(value)


def _is_short(tx: Transaction, status: str | None, values: dict[str, Any]) -> bool:
    """Whether the list is so short that it is quickest to test each of its actions."""
    if status not in _OF_UNFINISHED:
        return "thread_id" in values
    return count(tx, None, status, {}, up_to=search.FEW + 1) <= search.FEW


def _conditions(shape: _Shape) -> list[ColumnElement[bool]]:
    # SQLite tests them in this order, and the filters are the cheaper.
    conditions = [_CONDITIONS[name] for name in shape.conditions]
    if shape.scope is not None:
        conditions.append(or_(false(), *(actions.c.agent == literal(name) for name in sorted(shape.scope))))
    if shape.status:
        conditions.append(STATUSES[shape.status])
    if shape.roles is not None:
        # Only a sieve, which spares reading most of the others: `can_decide` has the last word.
        marks = ['"roles":[]', *map(json_text, shape.roles)]
        has_role = [actions.c.rule.contains(mark, autoescape=True) for mark in marks]
        conditions += [STATUSES["open"], or_(*has_role)]
    if shape.gathers:
        return [*conditions, *(actions.c.id.in_(ids) for ids in shape.within)]
    return [*conditions, *_each_tested(shape.within, actions.c.id)]


def _each_tested(within: tuple[Select[Any], ...], id: ColumnElement[Any]) -> list[ColumnElement[bool]]:
    # With a limit inside, PostgreSQL tests action by action, and doesn't first collect every match.
    return [ids.where(ids.selected_columns[0] == id).limit(1).scalar_subquery().is_not(None) for ids in within]


@functools.lru_cache(512)
def _count_near(within: tuple[Select[Any], ...], newest_first: bool) -> Select[Any]:
    age = actions.c.created_at
    near = select(actions.c.id).order_by(age.desc() if newest_first else age).limit(_NEAR).subquery()
    return select(func.count()).select_from(
        select(near).where(*_each_tested(within, near.c.id)).limit(_SIZE).subquery()
    )


@functools.lru_cache(512)
def _page(shape: _Shape, newest_first: bool, continued: bool, results: bool, *, whole: bool) -> Select[Any]:
    # A sum has no index, which keeps the planner from walking it.
    order = actions.c.created_at + literal_column("0") if shape.gathers else actions.c.created_at, actions.c.id
    conditions = _conditions(shape)
    if continued:
        last = actions.alias("last_seen")
        age = select(last.c.created_at).where(last.c.id == bindparam("after")).scalar_subquery()
        position, mark = tuple_(*order), tuple_(age, bindparam("after"))
        conditions.append(position < mark if newest_first else position > mark)
    ordered = [column.desc() if newest_first else column for column in order]
    rows = (store.SELECT_ACTIONS if results else _WITHOUT_RESULTS).order_by(*ordered)
    if whole:
        return rows.where(*conditions)
    # The ids can be found in an index alone, and only the page's own rows are then read.
    chosen = select(actions.c.id).where(*conditions).order_by(*ordered).limit(_SIZE).subquery()
    return rows.join_from(chosen, actions, chosen.c.id == actions.c.id)


@functools.lru_cache(512)
def _labels(scope: Scope) -> Select[Any, Any]:
    named = select(actions.c.tool, actions.c.label).where(*_conditions(_Shape(scope, None, ())))
    return named.order_by(actions.c.created_at.desc(), actions.c.id.desc()).limit(_SIZE)


@functools.lru_cache(512)
def _count(shape: _Shape) -> Select[Any]:
    matching = select(actions.c.id).where(*_conditions(shape)).limit(_SIZE)
    return select(func.count()).select_from(matching.subquery())


@functools.lru_cache(512)
def _by_status(scope: Scope, *, overdue: bool) -> Select[Any, int]:
    counts = (
        select(actions.c.status, func.count()).where(*_conditions(_Shape(scope, None, ()))).group_by(actions.c.status)
    )
    return counts.where(_UNFINISHED, _OVERDUE) if overdue else counts
