"""The gate, as a host program uses it."""

import asyncio
import inspect
import threading
import weakref
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Self

import msgspec

from ...storage import Database, Transaction
from ...storage.values import new_id, storable
from ...tools import Registry, ToolContext
from ...tools.execution.caller import Caller, in_thread, running_loop, see_through
from ...tools.execution.hooks import Refusal
from ...tools.execution.results import result_text
from ...tools.signatures.signature import takes
from ..action import Action
from ..briefing.excerpts import Passed
from ..errors import InvalidDecision
from ..inbox import Inbox
from ..ledger import outcomes, queries, store
from ..ledger.entry import Entry
from ..names import checked_data, checked_name, require_positive
from ..notify.dispatch import Courier
from ..notify.receivers import Receivers, named
from ..policy import Policy, Rules
from . import review
from .backlog import ActionBacklog, Backlog
from .calls import KeyedCall, while_open
from .keys import Key
from .outcome import Outcome
from .setup import Allow, GateSetup


class Gate:
    """Checks each call, has it approved, and runs it at most once. One gate serves any number of threads at once.

    Args:
        tools: What may be called.
        db: A SQLAlchemy URL for SQLite or PostgreSQL. By default `SIGNOFF_DB`, else `sqlite:///signoff.db`.
        name: Keeps this gate's actions, keys and budgets apart from those of others in the same database.
        policy: Maps a tool's name, or `"*"` for any other gated tool, to a `Rule` or to a function from the call to
            one. By default a gated tool needs one approval.
        allow: `allow(spec, context)` returns True if this user may use the tool, and False to hide it.
        notify: Who is told of what happens: functions, `Callback`s, `Webhook`s or `Slack`s.
        lease_seconds: How long a crashed process keeps the action that it was running.
    """

    def __init__(
        self,
        tools: Registry,
        *,
        db: str | None = None,
        name: str = "default",
        policy: Rules | None = None,
        allow: Allow | None = None,
        notify: Receivers | None = None,
        lease_seconds: float = 30,
    ) -> None:
        if not isinstance(tools, Registry):
            raise TypeError(f"tools must be a Registry, not {type(tools).__name__}. Register each tool with one.")
        if allow is not None and (not takes(allow, 2) or inspect.iscoroutinefunction(allow)):
            raise TypeError(f"allow must be a plain, not async, function of (spec, context). It is {allow!r}.")
        require_positive(lease_seconds=lease_seconds)
        self.name, self.tools = checked_name("name", name), tools
        rules, receivers = Policy(policy or {}, tools), named(notify or ())
        database = Database(db)
        courier = Courier(database, name, receivers, lease_seconds) if receivers else None
        # For the agent, the adapters and the worker, which are built on a gate.
        self.setup = GateSetup(self.name, database, tools, rules, allow, lease_seconds, courier)
        self.inbox = Inbox(database, agent=name)
        self.inbox.application = _Application(self.setup)
        self._finalizer = weakref.finalize(self, _close_in_background, self.setup)
        self._finalizer.atexit = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.aclose()

    def close(self) -> None:
        """Stop any calls, and wait for side effects that have begun: up to 15 seconds past their timeout."""
        # Blocking the loop that a side effect runs on would keep it from ever ending.
        if self.setup.activity.needs(running_loop()):
            self._finalizer()
        elif self._finalizer.detach():
            self.setup.close()

    async def aclose(self) -> None:
        """`close` for async code."""
        await asyncio.shield(in_thread(self.close))

    def call(
        self,
        tool: str,
        args: Mapping[str, Any] | str,
        *,
        key: str,
        user: str | None = None,
        data: Mapping[str, Any] | None = None,
        thread_id: str | None = None,
        messages: Sequence[Mapping[str, Any]] | None = None,
    ) -> Outcome:
        """Make a call, or take it further. A bad call is an outcome, not an exception.

        Args:
            tool: The tool's name.
            args: Its arguments, as a mapping or as the model's JSON text.
            key: Your name for this call, such as the ids of the model's message and of its tool call. Calling again
                with the same key runs the action if it has been approved, and afterwards returns the stored outcome.
            user: Who the call is for, from your own sign-in.
            data: JSON values for the tool, its hooks and the policy. The model never sees them.
            thread_id: The conversation, for approvers and notifications.
            messages: The conversation so far, in OpenAI's format. Approvers see a bounded copy.
        """
        return self._run(self._keyed(Caller(), tool, args, key, user, data, thread_id, messages))

    async def acall(
        self,
        tool: str,
        args: Mapping[str, Any] | str,
        *,
        key: str,
        user: str | None = None,
        data: Mapping[str, Any] | None = None,
        thread_id: str | None = None,
        messages: Sequence[Mapping[str, Any]] | None = None,
    ) -> Outcome:
        """`call` for async code, with the same parameters.

        Async tools run on the caller's loop, and cancelling waits for one that has begun.
        """
        caller = Caller(asyncio.get_running_loop())
        work = in_thread(lambda: self._run(self._keyed(caller, tool, args, key, user, data, thread_id, messages)))
        return await see_through(work, caller.stop)

    def settle(self, id: str, *, happened: bool, result: object = None) -> Action:
        """Record how a service finished an action, as its webhook tells you. It is safe to repeat, and to call early.

        Args:
            id: The action's id, which the tool was given as its idempotency key.
            happened: Whether it took effect.
            result: What the service said, for the model and the record.
        """
        if not isinstance(happened, bool):
            raise InvalidDecision(f"Say whether it happened with True or False, not {happened!r}.")
        text = None if result is None else result_text(result)

        def settle(tx: Transaction) -> Entry:
            entry = queries.visible(self.inbox.agents, store.take(tx, id))
            return outcomes.settle(tx, entry, "settled", happened=happened, result=text)

        return self.setup.database.write(settle).public()

    def backlogs(self) -> list[Backlog]:
        """What a `Worker` does for this gate."""
        return [ActionBacklog(self.setup, in_worker=True)]

    def _keyed(
        self,
        caller: Caller,
        tool: str,
        args: object,
        key: str,
        user: str | None,
        data: Mapping[str, Any] | None,
        thread_id: str | None,
        messages: Sequence[Mapping[str, Any]] | None,
    ) -> KeyedCall:
        if not isinstance(key, str) or not key or storable(key) != key:
            raise ValueError(f"key is text that names this call, such as 'msg-81:call-1', not {key!r}.")
        context = ToolContext(
            user=None if user is None else checked_name("user", user),
            thread_id=None if thread_id is None else checked_name("thread_id", thread_id),
            idempotency_key=new_id("act"),
            data={} if data is None else msgspec.json.decode(checked_data(data)),
        )
        name, passed = str(tool), None if messages is None else Passed.of(messages)
        return KeyedCall(self.setup, caller, Key(self.name, key, context, name, args), context, name, args, passed)

    def _run(self, call: KeyedCall) -> Outcome:
        return while_open(self.setup, call.caller, call.run)


class _Application(NamedTuple):
    setup: GateSetup

    def objection(self, entry: Entry, args: dict[str, Any]) -> str | None:
        verdict = review.ask(self.setup, Caller(), msgspec.structs.replace(entry, lease=None), args)
        return str(verdict) if isinstance(verdict, Refusal) else None

    def has_tool(self, name: str) -> bool:
        return name in self.setup.tools


def _close_in_background(setup: GateSetup) -> None:
    threading.Thread(target=setup.close, name="signoff-close", daemon=True).start()
