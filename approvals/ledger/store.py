"""The ledger: the truth about side effects. Every change to an action passes through `move`."""

import functools
import logging
from collections.abc import Iterable, Sequence
from typing import Any

from msgspec.structs import astuple, replace
from sqlalchemy import (
    ClauseElement,
    ColumnElement,
    Select,
    Update,
    bindparam,
    delete,
    func,
    insert,
    literal_column,
    select,
    update,
)

from ...storage import Transaction
from ...storage.digests import seal, search_words
from ...storage.tables.ledger import actions, long_results, search
from ...storage.values import storable
from ..action import SIGNOFF, UNFINISHED, Action, Status
from ..audit import chain
from ..errors import Conflict, NoSuchAction
from ..notify import outbox
from ..notify.notification import ActionSummary, Kind
from ..phrases import Phrase
from . import spending, transitions, wakeups
from .entry import ACTION_COLUMNS, ENTRY_COLUMNS, FIELDS, Changes, Entry, to_action, to_columns, to_entry

log = logging.getLogger("signoff.approvals")

LONG_RESULT, AUDITED_CHARS = 8000, 500

_APART = select(long_results.c.body).where(long_results.c.action_id == actions.c.id).scalar_subquery()


def _select(columns: Sequence[str]) -> Select[Any]:
    result = func.coalesce(actions.c.result_json, _APART)
    return select(*(result if name == "result_json" else actions.c[name] for name in columns))


SELECT_ACTIONS, SELECT_ENTRIES = _select(ACTION_COLUMNS), _select(ENTRY_COLUMNS)
_THIS = actions.c.id == bindparam("id")
_ACTION, _ENTRY, _USER = SELECT_ACTIONS.where(_THIS), SELECT_ENTRIES.where(_THIS), select(actions.c.user).where(_THIS)
_STANDING = select(*actions.c["revision", "status", "lease", "wake_at", "retries"]).where(_THIS)
_ADD, _ADD_WORDS, _ADD_RESULT = insert(actions), insert(search), insert(long_results)
_SET_WORDS = update(search).where(search.c.action_id == bindparam("action")).values(words=bindparam("words"))
_DROP_RESULT = delete(long_results).where(long_results.c.action_id == bindparam("action_id"))
_WAKE_BATCH = (
    update(actions)
    .where(actions.c.batch == bindparam("same"), actions.c.held == 1, actions.c.lease.is_(None))
    .values(wake_at=bindparam("now"))
)


class PerUser:
    """A query of one user's actions, or of the guests'. SQL needs two statements for that."""

    def __init__(self, query: Select[Any]) -> None:
        self._named = query.where(actions.c.user == bindparam("user"))
        self._guests = query.where(actions.c.user.is_(None))

    def __call__(self, user: str | None) -> Select[Any]:
        return self._guests if user is None else self._named


def has_status(status: Status) -> ColumnElement[bool]:
    """Written into the SQL itself, so that a partial index can serve it."""
    return actions.c.status == literal_column(f"'{status}'")


def find_alike(tx: Transaction, query: ClauseElement, fingerprints: Iterable[str | None], **values: Any) -> str | None:
    """The first action id that `query` gives for any of a call's fingerprints."""
    for fingerprint in filter(None, fingerprints):
        if found := tx.first(query, alike=fingerprint, **values):
            return str(found[0])
    return None


def get(tx: Transaction, action_id: str) -> Action:
    return to_action(_row(tx, _ACTION, action_id))


def read(tx: Transaction, action_id: str) -> Entry:
    return to_entry(_row(tx, _ENTRY, action_id), tx.moment)


def read_all(tx: Transaction, query: Select[Any], /, **values: Any) -> list[Entry]:
    return [to_entry(row, tx.moment) for row in tx.all(query, **values)]


def take(tx: Transaction, action_id: str) -> Entry:
    """Read an action in order to change it."""
    if not tx.is_only_writer:
        lock_user(tx, _row(tx, _USER, action_id)[0])
    return read(tx, action_id)


def retake(tx: Transaction, entry: Entry) -> Entry:
    """`take`, for an action that was read before."""
    lock_user(tx, entry.user)
    revision, status, lease, wake_at, retries = _row(tx, _STANDING, entry.id)
    if (revision, status) != (entry.revision, entry.status):
        return read(tx, entry.id)
    return replace(entry, lease=lease, wake_at=wake_at, retries=retries, seen_at=tx.moment)


def lock_user(tx: Transaction, user: str | None) -> None:
    """One user's actions change one at a time, so that duplicates, allowances and a batch's order never race."""
    tx.lock("guests" if user is None else f"user {user}")


def move(
    tx: Transaction,
    entry: Entry,
    event: str,
    changes: Changes,
    *,
    actor: str = SIGNOFF,
    announce: Kind | None = None,
    **facts: Any,
) -> Entry:
    """Store a new action, or change one that still is as it was read. `event` and `facts` go into the audit log."""
    transitions.require_legal(entry, changes.get("status", entry.status))
    changes = _completed(tx, entry, changes)
    if entry.row:
        row = _update(tx, entry, changes)
        # With the seal from before, a change made behind the ledger's back is not hidden by the next honest one.
        facts["was"] = entry.seal or seal(entry.row)
    else:
        row = _insert(tx, replace(entry, **changes))
    moved = replace(entry, **changes, row=row, seal=seal(row), seen_at=tx.moment)

    _follow_up(tx, entry, moved)
    note(tx, moved, event, actor=actor, seal=moved.seal, **facts)
    if announce:
        notify(tx, moved, announce)
    if moved.ended_at and moved.status != entry.status:
        notify(tx, moved, "finished")
    return moved


def note(tx: Transaction, entry: Entry, event: str, *, actor: str = SIGNOFF, **facts: Any) -> None:
    log.info("Action %s of thread %s: %s", entry.id, entry.thread_id, event)
    if facts.get("result"):
        facts["result"] = entry.arguments.scrub(facts["result"])[:AUDITED_CHARS]
    if entry.secrets and facts.get("cause"):
        facts["cause"] = entry.arguments.scrub(facts["cause"])
    if isinstance(facts.get("cause"), Phrase):
        facts["cause_phrase"] = facts["cause"].stored()
    place = {"thread_id": entry.thread_id, "status": entry.status}
    chain.record(tx, event, actor=actor, user=entry.user, action_id=entry.id, **place, **facts)


def notify(tx: Transaction, entry: Entry, kind: Kind) -> None:
    summary = {name: getattr(entry, name) for name in ActionSummary.__struct_fields__} | {"args": entry.masked_args}
    outbox.announce(tx, kind, agent=entry.agent, thread_id=entry.thread_id, user=entry.user, action=summary)


def _insert(tx: Transaction, entry: Entry) -> dict[str, Any]:
    row = to_columns(dict(zip(FIELDS, astuple(entry), strict=False)))
    tx.run(_ADD, **row)
    tx.run(_ADD_WORDS, action_id=entry.id, words=_words(entry))
    return row


def _update(tx: Transaction, entry: Entry, changes: Changes) -> dict[str, Any]:
    columns = to_columns(changes)
    row = entry.row | columns
    if "result_json" in columns:
        columns["result_json"] = _stored_result(tx, entry, columns["result_json"])
    expected = {"action": entry.id, "old_status": str(entry.status), "old_revision": entry.revision}
    if not tx.run(_conditional_update(tuple(sorted(columns))), **expected, **columns):
        raise Conflict(Phrase("Action {id} was changed by someone else just now. Look at it again.", id=entry.id))
    return row


def _completed(tx: Transaction, entry: Entry, given: Changes) -> Changes:
    """`given`, with what follows from it."""
    changes: Changes = {**given, "revision": entry.revision + 1}
    status = changes.get("status", entry.status)
    if (status in UNFINISHED) != (entry.ended_at is None):
        changes["ended_at"] = None if status in UNFINISHED else tx.moment
    if entry.held and "held" not in changes:
        changes = {"held": False, "cause": None, **changes}
    still_running = status == entry.status == Status.RUNNING
    if "wake_at" not in changes and not still_running:
        changes["wake_at"] = transitions.next_due(replace(entry, **changes), tx.now)
    if not still_running:
        changes = {"lease": None, "retries": 0, **changes}
    return changes


def _follow_up(tx: Transaction, before: Entry, after: Entry) -> None:
    """Keep what depends on an action in step with it."""
    spending.follow(tx, before, after)
    if after.args is not before.args:
        tx.run(_SET_WORDS, action=after.id, words=_words(after))
    is_news = after.status != Status.RUNNING and not after.held
    frees_batch = after.batch is not None and after.status != before.status and is_news
    if frees_batch:
        tx.run(_WAKE_BATCH, same=after.batch, now=tx.now)
    # The thread that proposes an action has it in hand.
    wakes_thread = after.watched and is_news and bool(before.row)
    if wakes_thread:
        wakeups.add(tx, after)
    if frees_batch or wakes_thread or (is_news and after.wake_at is not None):
        tx.wake_workers()


def _stored_result(tx: Transaction, before: Entry, result: str | None) -> str | None:
    """What of the result goes into the action's own row."""
    if len(before.result_json or "") > LONG_RESULT:
        tx.run(_DROP_RESULT, action_id=before.id)
    if len(result or "") <= LONG_RESULT:
        return result
    tx.run(_ADD_RESULT, action_id=before.id, body=result)
    return None


def _words(entry: Entry) -> str:
    facts = entry.preview and [entry.preview.amount, entry.preview.facts]
    return search_words(entry.id, entry.thread_id, entry.user, entry.tool, entry.label, entry.masked_args, facts)


def _row(tx: Transaction, query: Select[Any], action_id: str) -> Sequence[Any]:
    row: Sequence[Any] | None = tx.first(query, id=storable(str(action_id)))
    if row is None:
        raise no_such_action(action_id)
    return row


def no_such_action(action_id: object) -> NoSuchAction:
    return NoSuchAction(
        Phrase("There is no action {id}. `signoff pending` lists the open ones.", id=repr(str(action_id)[:80]))
    )


@functools.cache
def _conditional_update(columns: tuple[str, ...]) -> Update:
    unchanged = (actions.c.status == bindparam("old_status")) & (actions.c.revision == bindparam("old_revision"))
    return (
        update(actions)
        .where(actions.c.id == bindparam("action"), unchanged)
        .values({name: bindparam(name) for name in columns})
    )
