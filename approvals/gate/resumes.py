"""Makes another framework's call. Once that has paused, finds its action, and takes it further or calls it off."""

import json
import logging
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import partial
from itertools import count
from typing import Any, NamedTuple

from sqlalchemy import bindparam, select

from ...storage import Transaction
from ...storage.digests import canonical, digest
from ...storage.tables.ledger import actions, keys
from ...storage.values import json_text, new_id, storable
from ...tools import ToolContext
from ...tools.errors import BadCall
from ...tools.execution.caller import Caller
from ...tools.schema.strict_json import parse
from ..action import CUSTOMER, NOT_STARTED, Status
from ..briefing.excerpts import Message, Passed
from ..ledger import proposals, store
from ..ledger.entry import Entry
from . import execution
from .calls import RESULT_WAIT_SECONDS, KeyedCall, outcome_of, while_open
from .keys import Key, stored_key
from .outcome import Outcome
from .setup import GateSetup

log = logging.getLogger("signoff.approvals")

_NAMED = select(keys.c.action_id).where(keys.c.key == bindparam("key"))
_OF_THREAD = (actions.c.thread_id == bindparam("thread")) & (actions.c.agent == bindparam("agent"))
_USERS = select(actions.c.user).where(_OF_THREAD).distinct()
_UNFINISHED = select(actions.c.id).where(_OF_THREAD, actions.c.ended_at.is_(None))

_NEVER = datetime.max.replace(tzinfo=UTC)
_DECLINED = "It was declined in the application."
_NOT_YOURS = Outcome("waiting", json_text({"meaning": "This call was made for another user. Do not call it again."}))


class Place(NamedTuple):
    """Where a call stands in a conversation.

    `name` is the same at each resume. It may come up again, since providers reuse call ids. So `made_at` says when the
    model made the call, if it did so in this very run: an older action at the same place is then another call's.

    Where the host can edit a paused call, `slot` names the call whatever its arguments.
    """

    name: str
    context: ToolContext
    made_at: datetime | None = None
    slot: str | None = None


def place_of(context: ToolContext, *marks: object, args: object, made_at: datetime | None = None) -> Place:
    """The place of a call with these arguments. `marks` are what the framework keeps unchanged across a resume."""
    # Through floats, since a framework may give the model's text at one time and its own reading of it at another.
    with suppress(BadCall, ValueError, RecursionError):
        args = canonical(parse(json.loads(args) if isinstance(args, str) else args))
    return Place(digest(context.thread_id, [storable(str(mark)) for mark in (*marks, args)]), context, made_at)


@dataclass(frozen=True, slots=True)
class Call:
    """A model's call. `messages` gives the conversation in OpenAI's format, and is asked only where it is needed."""

    tool: str
    args: Mapping[str, Any] | str
    place: Place
    messages: Callable[[], list[Message]] = list
    is_declined: Callable[[], bool] = lambda: False


class _PlacedKey(Key):
    """It also notes which action is in the call's slot, so that an edit of the call cancels it."""

    def __init__(self, setup: GateSetup, key: str, call: Call) -> None:
        super().__init__(setup.name, key, call.place.context, call.tool, call.args)
        self._setup, self._place = setup, call.place

    def remember(self, tx: Transaction, entry: Entry) -> None:
        super().remember(tx, entry)
        slot, context = self._place.slot, self._place.context
        if slot is not None and entry.status in NOT_STARTED:
            key = _find(tx, self._setup, Place(slot, context, made_at=_NEVER))
            assert isinstance(key, str)
            Key(self._setup.name, key, context, "", None).remember(tx, entry)


def may_pause(setup: GateSetup, tool: str) -> bool:
    """False for a plain read, which makes no action."""
    spec = setup.tools.get(tool)
    return spec is None or setup.policy.records(spec)


def make(setup: GateSetup, caller: Caller, call: Call) -> Outcome:
    """Make the call, or take its action further."""
    return while_open(setup, caller, partial(_make, setup, caller, call))


def _make(setup: GateSetup, caller: Caller, call: Call) -> Outcome:
    place = call.place
    if not may_pause(setup, call.tool):
        return _keyed(setup, caller, call, place.name).run(is_looked_up=True)
    with setup.database.read() as tx:
        found = _find(tx, setup, place)
        if isinstance(found, str) and _is_anothers(tx, setup, place):
            return _NOT_YOURS
        # A place and its slot are filled in one commit, so an action that is only in the slot is from before an edit.
        replaced = isinstance(found, str) and place.slot and _find(tx, setup, Place(place.slot, place.context))
    if isinstance(replaced, Entry):
        _withdraw(setup, replaced)
    if isinstance(found, str):
        return _keyed(setup, caller, call, found).run(is_looked_up=True)
    if found.ended_at is None and call.is_declined():
        found = _withdraw(setup, found)
    for_turn = setup.lease_seconds + RESULT_WAIT_SECONDS
    return outcome_of(setup, execution.advance(setup, caller, found, for_result=RESULT_WAIT_SECONDS, for_turn=for_turn))


def _keyed(setup: GateSetup, caller: Caller, call: Call, key: str) -> KeyedCall:
    spec = setup.tools.get(call.tool)
    needs_messages = may_pause(setup, call.tool) or (spec and spec.fill_from_user)
    passed = Passed.of(call.messages()) if needs_messages else None
    context = replace(call.place.context, idempotency_key=new_id("act"))
    return KeyedCall(setup, caller, _PlacedKey(setup, key, call), context, call.tool, call.args, passed)


def look_up(setup: GateSetup, place: Place, *, withdraw: bool) -> Outcome | None:
    """How the call's action stands, if it has one. `withdraw` first cancels it, unless it has started."""
    with setup.database.read() as tx:
        found = _find(tx, setup, place)
    if isinstance(found, str):
        return None
    return outcome_of(setup, _withdraw(setup, found) if withdraw else found)


def withdraw_all(setup: GateSetup, context: ToolContext, spared: Collection[str]) -> None:
    """Cancel what this user has waiting in this thread, for when it is not known which call was declined."""
    with setup.database.read() as tx:
        entries = _unfinished(tx, setup, context.thread_id)
    for entry in entries:
        if entry.user == context.user and entry.id not in spared:
            _withdraw(setup, entry)


def is_ready(tx: Transaction, setup: GateSetup, thread_id: str) -> bool:
    """Whether each action of the thread has its outcome, or can be taken further now."""

    def can_move(entry: Entry) -> bool:
        is_blocked = entry.is_leased or (entry.held and (entry.wake_at or 0) > tx.now)
        return not is_blocked and (entry.status in (Status.APPROVED, Status.RUNNING) or entry.overdue(tx.moment))

    return all(entry.status == Status.ACCEPTED or can_move(entry) for entry in _unfinished(tx, setup, thread_id))


def _find(tx: Transaction, setup: GateSetup, place: Place) -> Entry | str:
    """The call's action, or else the first key at this place that is free."""
    latest = None
    for number in count():
        key = f"{place.name}:{number}"
        # Unlike `Key.find`, this compares nothing. A refused resume would tell the model that a live action has failed.
        found = tx.first(_NAMED, key=stored_key(setup.name, place.context.user, key))
        if found is None:
            break
        latest = found[0]
    if latest is None:
        return key
    entry = store.read(tx, latest)
    return key if place.made_at and entry.created_at < place.made_at else entry


def _is_anothers(tx: Transaction, setup: GateSetup, place: Place) -> bool:
    """A resume that has lost its user would otherwise ask for the same refund again, under another name."""
    if place.made_at is not None:
        return False
    thread_id = place.context.thread_id
    others = {user for (user,) in tx.all(_USERS, thread=thread_id, agent=setup.name)} - {place.context.user}
    if all(isinstance(_find(tx, setup, Place(place.name, ToolContext(user=user))), str) for user in others):
        return False
    log.warning("Thread %s stays paused: it was resumed for another user. Pass the same context each time.", thread_id)
    return True


def _unfinished(tx: Transaction, setup: GateSetup, thread_id: str | None) -> list[Entry]:
    return [store.read(tx, action_id) for (action_id,) in tx.all(_UNFINISHED, thread=thread_id, agent=setup.name)]


def _withdraw(setup: GateSetup, seen: Entry) -> Entry:
    def withdraw(tx: Transaction) -> Entry:
        entry = store.take(tx, seen.id)
        return proposals.withdraw(tx, entry, CUSTOMER, _DECLINED) if entry.status in NOT_STARTED else entry

    return setup.database.write(withdraw) if seen.status in NOT_STARTED else seen
