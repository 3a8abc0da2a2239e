"""What the nodes work with: an agent's settings, and the state of one run."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from typing import NamedTuple

from langchain_core.callbacks import Callbacks
from langchain_core.runnables import RunnableConfig

from ..approvals.gate.admission import CheckedCall
from ..approvals.gate.setup import GateSetup
from ..storage import Database, Transaction
from ..tools import Registry, ToolContext, ToolSpec
from ..tools.execution.caller import Caller
from ..tools.routing.router import Offer, Router
from .events import Event, Retracted, Text
from .models import Model, Usage
from .state.thread import Thread
from .state.transcript import Message

SystemPrompt = str | Callable[[ToolContext], str | Awaitable[str]]


@dataclass(frozen=True, slots=True)
class AgentSetup:
    gate: GateSetup
    model: Model
    router: Router
    system_prompt: SystemPrompt
    max_rounds: int
    max_context_tokens: int
    callbacks: Callbacks

    @property
    def name(self) -> str:
        return self.gate.name

    @property
    def database(self) -> Database:
        return self.gate.database

    @property
    def tools(self) -> Registry:
        return self.gate.tools

    @property
    def lease_seconds(self) -> float:
        return self.gate.lease_seconds


class NodeRan(NamedTuple):
    """The messages in view, by their numbers, after this node. With no `node`, those that the run starts from."""

    node: str | None
    messages: dict[int, Message]


class Proposal(NamedTuple):
    """A reply whose calls all need a person. The run will pause next, so one commit stores the reply and the pause."""

    action_ids: list[str]
    # False if a call was refused as a duplicate, or staff took the thread over first.
    enter: Callable[[Transaction], bool]
    # Tells the caller, after the commit.
    report: Callable[[], None]


@dataclass(eq=False)
class RunCaller(Caller):
    """Whoever started a run. `hear` is given its events. `stop` must be called on the loop that the run works on."""

    hear: Callable[[Event], object] | None = None
    after_node: Callable[[NodeRan], object] | None = None
    # Its callbacks, tags and metadata apply to the run.
    config: RunnableConfig | None = None
    _wait: asyncio.Timeout | None = None

    def emit(self, event: Event) -> None:
        if self.hear is not None:
            self.hear(event)

    def text(self, piece: str) -> None:
        self.emit(Text(piece))

    def retract(self) -> None:
        self.emit(Retracted())

    def stop(self) -> None:
        if not self.stopped and self._wait is not None:
            self._wait.reschedule(0)
        super().stop()

    @asynccontextmanager
    async def may_stop(self) -> AsyncIterator[None]:
        """Marks a wait that can be broken off with nothing lost."""
        self.check()
        try:
            async with asyncio.timeout(None) as self._wait:
                yield
        except TimeoutError:
            self.check()
            raise
        finally:
            self._wait = None


@dataclass(eq=False)
class RunContext:
    setup: AgentSetup
    thread: Thread
    caller: RunCaller
    offer: Offer | None = None
    proposal: Proposal | None = None
    rounds: int = 0
    usage: Usage = field(default_factory=Usage)
    # The replies that were meant for the customer. A decision that lands during a run brings a second.
    replies: list[str] = field(default_factory=list)
    # The reads that this run's guard has passed, by the numbers of their results.
    checked_reads: dict[int, CheckedCall] = field(default_factory=dict)
    # Each is worked out when the model is first asked: this user's prompt, and the pictures in view.
    system_prompt: str | None = None
    data_urls: dict[str, str | None] | None = None
    # How many of the thread's unsaid replies the caller has been told of.
    retracted: int = 0

    def retract_unsaid(self) -> None:
        if any(self.thread.unsaid[self.retracted :]):
            self.caller.retract()
        self.retracted = len(self.thread.unsaid)

    def tool_context(self, key: str | None = None) -> ToolContext:
        return ToolContext(self.thread.user, self.thread.id, key, self.thread.data)

    def allowed(self) -> Callable[[ToolSpec], bool] | None:
        """Which tools may be offered to this user. None if all may."""
        return self.setup.gate.offered_to(self.tool_context())
