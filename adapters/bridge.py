"""What the adapters for agent frameworks share: whom a call is for, what is offered, and the way to the gate."""

import asyncio
import inspect
from collections.abc import Callable, Collection, Iterable, Mapping
from functools import partial
from typing import Any, Generic, TypeAlias, TypeVar

import msgspec

from ..approvals.action import WITHOUT_EFFECT
from ..approvals.gate import resumes
from ..approvals.gate.gate import Gate
from ..approvals.gate.outcome import Outcome
from ..approvals.gate.resumes import Call, Place
from ..approvals.names import checked_data, checked_name
from ..tools import ToolContext, ToolSpec
from ..tools.execution.caller import Caller, in_thread, see_through
from ..tools.schema.portable import Portable

Run = TypeVar("Run")
T = TypeVar("T")
# A value, or a function of the framework's run context.
Setting: TypeAlias = T | Callable[[Run], T | None] | None
Message = dict[str, Any]

# More than the gate keeps, so that it can tell that a conversation was longer.
LAST_MESSAGES = 200


class Bridge(Generic[Run]):
    """A gate, with the settings that an adapter was given."""

    def __init__(
        self, gate: Gate, user: Setting[str, Run], data: Setting[Mapping[str, Any], Run], thread_id: Setting[str, Run]
    ) -> None:
        self.gate = _checked(gate)
        self._settings = user, data, thread_id
        if any(map(inspect.iscoroutinefunction, self._settings)):
            raise TypeError("A function for user, data or thread_id can't be async. Put the value in the context.")
        self._portable = Portable()
        # Mistakes in plain values show now, and not in the middle of a customer's run.
        self.fixed = _context(*(None if callable(each) else each for each in self._settings))
        self.is_fixed = not any(map(callable, self._settings))

    def context(self, run: Run, *, user: str | None = None, thread_id: str | None = None) -> ToolContext:
        """Whom a call in this run is for. `user` and `thread_id` are the framework's own, for what is not set."""
        own_user, data, own_thread_id = (each(run) if callable(each) else each for each in self._settings)
        return _context(
            user if self._settings[0] is None else own_user, data, thread_id if own_thread_id is None else own_thread_id
        )

    def offered(self, context: ToolContext | None) -> list[ToolSpec]:
        """The tools that `allow` shows to this user, or all of them if the user is not known yet."""
        is_offered = self.gate.setup.offered_to(context) if context else None
        return [spec for spec in self.gate.tools if is_offered is None or is_offered(spec)]

    def definition(self, spec: ToolSpec) -> dict[str, Any]:
        """The tool's `name`, `description` and `parameters`, in the form that every provider takes."""
        function: dict[str, Any] = self._portable(spec.definition)["function"]
        return function

    def may_pause(self, tool: str) -> bool:
        """False for a plain read, which makes no action."""
        return resumes.may_pause(self.gate.setup, tool)

    def call(self, call: Call) -> Outcome:
        """Make the call, or take it further."""
        return resumes.make(self.gate.setup, Caller(), call)

    async def acall(self, call: Call) -> Outcome:
        """`call` for async code."""
        caller = Caller(asyncio.get_running_loop())
        return await see_through(in_thread(partial(resumes.make, self.gate.setup, caller, call)), caller.stop)

    def look_up(self, place: Place) -> Outcome | None:
        """How the call stands, if it has an action. Nothing is run."""
        return resumes.look_up(self.gate.setup, place, withdraw=False)

    def overrule(self, place: Place) -> str | None:
        """The framework has answered a call itself, so its action must not start.

        If it is too late for that, this returns what the model must be told instead.
        """
        outcome = resumes.look_up(self.gate.setup, place, withdraw=True)
        return outcome.text if outcome and outcome.action and outcome.action.status not in WITHOUT_EFFECT else None

    def overrule_all(self, context: ToolContext, spared: Collection[str]) -> None:
        """`overrule` for a call of which only the thread is known."""
        resumes.withdraw_all(self.gate.setup, context, spared)


def ready_threads(gate: Gate, thread_ids: Iterable[str]) -> list[str]:
    """Those of your paused runs that have nothing left to wait for, so that it is time to wake them.

    Args:
        gate: The gate whose tools they use.
        thread_ids: The threads of the runs that you have stored as paused.
    """
    if isinstance(thread_ids, str):
        raise TypeError(f"thread_ids is a list of ids. For one thread, pass [{thread_ids!r}].")
    setup, names = _checked(gate).setup, [checked_name("thread_id", each) for each in thread_ids]
    with setup.database.read() as tx:
        return [name for name in names if resumes.is_ready(tx, setup, name)]


def pauses(outcome: Outcome) -> bool:
    """Whether the run must wait."""
    return outcome.status in ("waiting", "unknown")


def action_ids(outcome: Outcome) -> list[str]:
    """The outcome's action, if it has one."""
    return [outcome.action.id] if outcome.action else []


def wont_wait(answer: object) -> bool:
    """Whether the host has woken a run with `{"wait": False}`, for the model to hear how things stand."""
    return isinstance(answer, Mapping) and answer.get("wait") is False


def tool_call(call_id: object, name: object, arguments: object) -> Message:
    """A call, as it stands in a message of OpenAI's format."""
    return {"id": call_id, "function": {"name": name, "arguments": arguments}}


def _checked(gate: Gate) -> Gate:
    if not isinstance(gate, Gate):
        raise TypeError(f"An adapter takes a Gate, not a {type(gate).__name__}. Build one with Gate(tools).")
    return gate


def _context(user: Any, data: Any, thread_id: Any) -> ToolContext:
    return ToolContext(
        user=None if user is None else checked_name("user", user),
        thread_id=None if thread_id is None else checked_name("thread_id", thread_id),
        data={} if data is None else msgspec.json.decode(checked_data(data)),
    )
