"""Calls from a host that gives them no id, such as an MCP host. A retry is known only by being the same call."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from sqlalchemy import bindparam, delete, insert, or_, select

from ...storage import Transaction
from ...storage.digests import digest
from ...storage.tables.ledger import actions, keys
from ...storage.values import new_id
from ...tools import ToolContext
from ...tools.execution.caller import Caller
from ..ledger import store
from ..ledger.entry import Entry
from ..names import checked_name, require_positive
from . import execution
from .calls import RESULT_WAIT_SECONDS, KeyedCall, outcome_of, while_open
from .keys import Key
from .outcome import Outcome
from .setup import GateSetup

_CURRENT = select(actions.c.id, actions.c.created_at).where(
    or_(actions.c.ended_at.is_(None), actions.c.ended_at > bindparam("since"))
)
_ALIKE = _CURRENT.where(actions.c.fingerprint == bindparam("alike")).union_all(
    _CURRENT.where(actions.c.first_fingerprint == bindparam("alike"))
)
_KEYED = _CURRENT.join(keys, keys.c.action_id == actions.c.id).where(keys.c.key == bindparam("key"))
_HAS_KEY = select(keys.c.key).where(keys.c.key == bindparam("key"))
_ADD_KEY, _DROP_KEY = insert(keys), delete(keys).where(keys.c.key == bindparam("key"))


class UnkeyedCalls:
    """One user's calls. An equal call names the same action until `replay_seconds` after that has ended."""

    def __init__(self, setup: GateSetup, user: str | None, replay_seconds: float) -> None:
        require_positive(replay_seconds=replay_seconds)
        self.setup, self.replay_seconds = setup, replay_seconds
        self.user = None if user is None else checked_name("user", user)

    def prepare(self, tool: str, args: Mapping[str, Any]) -> tuple["Likeness", Callable[[], Outcome]]:
        """What is known of the call, which grows while it runs, and the blocking function that runs it."""
        context, caller = ToolContext(user=self.user, idempotency_key=new_id("act")), Caller()
        likeness = Likeness(self, context, tool, args)
        call = KeyedCall(self.setup, caller, likeness, context, tool, args, None)
        return likeness, partial(while_open, self.setup, caller, call.run)

    def status(self, action_id: str) -> Outcome:
        """Take an action as far as it can go. Raises `NoSuchAction` unless it is this gate's and this user's."""
        setup, caller = self.setup, Caller()

        def advance() -> Outcome:
            with setup.database.read() as tx:
                entry = self._own(tx, action_id)
            entry = execution.advance(setup, caller, entry, for_result=RESULT_WAIT_SECONDS, for_turn=0)
            return outcome_of(setup, entry)

        return while_open(setup, caller, advance)

    def release(self, action_id: str) -> bool:
        """Let the next equal call be a new action. False if this one has not ended, since it could still happen."""

        def release(tx: Transaction) -> bool:
            store.lock_user(tx, self.user)
            has_ended = self._own(tx, action_id).ended_at is not None
            if has_ended and not _is_released(tx, action_id):
                tx.run(_ADD_KEY, key=_release_key(action_id), action_id=action_id, request="", thread_id=None)
            return has_ended

        return self.setup.database.write(release)

    def _own(self, tx: Transaction, action_id: str) -> Entry:
        entry = store.read(tx, action_id)
        # Only a thread tells guests apart.
        is_other_guest = entry.user is None and entry.thread_id is not None
        if entry.agent != self.setup.name or entry.user != self.user or is_other_guest:
            raise store.no_such_action(action_id)
        return entry


class Likeness(Key):
    """Stands in for a key: the call itself names its action.

    Attributes:
        request: Equal for calls that were sent alike.
        action_id: That of the action which the call has joined, and until then the one that a new action would get.
        is_replay: Whether that action had ended before the call came.
    """

    def __init__(self, calls: UnkeyedCalls, context: ToolContext, tool: str, raw: object) -> None:
        super().__init__(calls.setup.name, "", context, tool, raw)
        self._digest = digest("sent as", calls.setup.name, context.user, self._request)[:32]
        self._replay_seconds = calls.replay_seconds
        self.action_id = str(context.idempotency_key)
        self.request = self._request or self.action_id
        self.is_replay = False

    def find(self, tx: Transaction, fingerprints: tuple[str, str | None] | None = None) -> Entry | None:
        since = tx.now - self._replay_seconds
        if fingerprints is None:
            found = tx.all(_KEYED, key=self._digest, since=since)
        else:
            found = [row for alike in filter(None, fingerprints) for row in tx.all(_ALIKE, alike=alike, since=since)]
        if not found:
            return None
        entry = store.read(tx, max(found, key=lambda row: row[1])[0])
        if entry.ended_at is not None and _is_released(tx, entry.id):
            return None
        self.action_id, self.is_replay = entry.id, entry.ended_at is not None
        return entry

    def remember(self, tx: Transaction, entry: Entry) -> None:
        tx.run(_DROP_KEY, key=self._digest)
        super().remember(tx, entry)
        self.action_id = entry.id


def _is_released(tx: Transaction, action_id: str) -> bool:
    return tx.first(_HAS_KEY, key=_release_key(action_id)) is not None


def _release_key(action_id: str) -> str:
    return digest("released", action_id)[:32]
