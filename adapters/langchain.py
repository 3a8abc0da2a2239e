"""A gate's tools as LangChain tools, for `create_agent` or a `ToolNode`."""

import asyncio
import threading
import weakref
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import copy_context
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar, NoReturn

from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.runnables import RunnableConfig, ensure_config
from langchain_core.runnables.config import var_child_runnable_config
from langchain_core.tools import BaseTool
from langgraph.errors import GraphInterrupt
from langgraph.prebuilt import ToolRuntime
from langgraph.runtime import Runtime, get_runtime
from langgraph.types import interrupt
from pydantic import PrivateAttr

from ..approvals import Gate, Outcome
from ..approvals.gate.resumes import Call
from ..tools import ToolSpec
from ..tools.execution.results import error_text
from .bridge import Bridge, Setting, action_ids, pauses, wont_wait
from .langchain_messages import answer, conversation, is_cut_off, place_in, up_to_call

if TYPE_CHECKING:
    from langchain.agents.middleware import AgentMiddleware

__all__ = ["gated_middleware", "gated_tools"]

Run = ToolRuntime[Any, Any]

_RUNTIME = "signoff_runtime"
_CUT_OFF = Outcome("refused", error_text("The reply was cut off, so its arguments may be too. Make the call again."))


def gated_tools(
    gate: Gate,
    *,
    user: Setting[str, Run] = None,
    data: Setting[Mapping[str, Any], Run] = None,
    thread_id: Setting[str, Run] = None,
) -> list[BaseTool]:
    """The tools that the gate has now, for `create_agent` or a `ToolNode` in a graph with a checkpointer.

    A call that must wait pauses the graph with `interrupt({"pending": [action ids]})`. No resume value approves, and
    one that rejects cancels the action. Each setting is a value, or a function of the `ToolRuntime`.

    Args:
        gate: It checks, approves and runs each call.
        user: Who the calls are for.
        data: JSON values for the tools, their hooks and the policy.
        thread_id: The conversation. By default the graph's `thread_id`.
    """
    bridge = Bridge(gate, user, data, thread_id)
    return [GatedTool.of(bridge, spec) for spec in bridge.offered(bridge.fixed if bridge.is_fixed else None)]


def gated_middleware(
    gate: Gate,
    *,
    user: Setting[str, Run] = None,
    data: Setting[Mapping[str, Any], Run] = None,
    thread_id: Setting[str, Run] = None,
) -> "AgentMiddleware[Any, Any]":
    """The gate's tools for `create_agent(middleware=[...])`, in place of `gated_tools`.

    It also sees each request to the model. So it hides what `allow` hides, offers tools that are registered later,
    tells the model how a call stands when a new message breaks into the pause, and cancels the action of a call that
    your code has answered itself. Each setting is a value, or a function of the `ToolRuntime`.

    Args:
        gate: It checks, approves and runs each call. None of the agent's own tools may share a name with its tools.
        user: Who the calls are for.
        data: JSON values for the tools, their hooks and the policy.
        thread_id: The conversation. By default the graph's `thread_id`.
    """
    # A graph with a `ToolNode` has no need of the `langchain` package.
    from .langchain_middleware import GateMiddleware

    bridge = Bridge(gate, user, data, thread_id)
    return GateMiddleware(bridge, partial(GatedTool.of, bridge), _runtime_for)


class GatedTool(BaseTool):
    """Its schema is a plain dict, so LangChain checks nothing, and passes on just what the model sent."""

    _bridge: Bridge[Run] = PrivateAttr()
    _tool: str = PrivateAttr()

    @classmethod
    def of(cls, bridge: Bridge[Run], spec: ToolSpec) -> "GatedTool":
        function = bridge.definition(spec)
        tool = cls(name=spec.name, description=function["description"], args_schema=function["parameters"])
        tool._bridge, tool._tool = bridge, spec.name
        return tool

    @property
    def func(self) -> Callable[..., Any]:
        """Where a `ToolNode` looks for what to inject."""
        return self._run

    def run(self, tool_input: Any, *args: Any, **options: Any) -> Any:
        return super().run(_with_runtime(tool_input, options), *args, **options)

    async def arun(self, tool_input: Any, *args: Any, **options: Any) -> Any:
        tool_input = _with_runtime(tool_input, options)
        with _Task.of(tool_input[_RUNTIME]).expecting(tool_input[_RUNTIME]):
            return await super().arun(tool_input, *args, **options)

    def _run(self, /, signoff_runtime: Run, **args: Any) -> ToolMessage | str:
        task = _Task.of(signoff_runtime)
        call = self._call(signoff_runtime, args, task)
        with _outside_graph():
            outcome = self._bridge.call(call) if call else _CUT_OFF
        if task.must_wait(outcome):
            task.pause()
        return answer(self.name, signoff_runtime.tool_call_id, outcome)

    async def _arun(self, /, signoff_runtime: Run, **args: Any) -> ToolMessage | str:
        task = _Task.of(signoff_runtime)
        call = self._call(signoff_runtime, args, task)
        with _outside_graph():
            outcome = await self._bridge.acall(call) if call else _CUT_OFF
        if task.must_wait(outcome):
            await task.wait_for_siblings(signoff_runtime)
            task.pause()
        return answer(self.name, signoff_runtime.tool_call_id, outcome)

    def _call(self, runtime: Run, args: dict[str, Any], task: "_Task") -> Call | None:
        messages = up_to_call(runtime.state, runtime.tool_call_id)
        if messages and isinstance(messages[-1], AIMessage) and is_cut_off(messages[-1], runtime.tool_call_id):
            return None
        place = place_in(self._bridge, runtime, messages, self.name, args)
        is_declined = partial(copy_context().run, task.is_declined)
        return Call(self._tool, args, place, lambda: conversation(messages), is_declined)


class _Task:
    """One run of one node. A `ToolNode` makes all calls in one, and they share its resume values and its interrupt."""

    _running: ClassVar[weakref.WeakValueDictionary[int, "_Task"]] = weakref.WeakValueDictionary()

    def __init__(self, info: object) -> None:
        self._info = info
        self._pending: list[str] = []
        self._answers: list[object] = []
        self._calls: dict[int, asyncio.Event] = {}
        self._lock = threading.Lock()

    @classmethod
    def of(cls, runtime: Run) -> "_Task":
        info = runtime.execution_info
        return cls(None) if info is None else cls._running.setdefault(id(info), cls(info))

    @contextmanager
    def expecting(self, runtime: Run) -> Iterator[None]:
        done = self._calls[id(runtime)] = asyncio.Event()
        try:
            yield
        finally:
            done.set()

    async def wait_for_siblings(self, runtime: Run) -> None:
        """The first interrupt ends an async node, and would leave the other calls cut off."""
        self._calls[id(runtime)].set()
        for done in list(self._calls.values()):
            await done.wait()

    def is_declined(self) -> bool:
        if self._info is not None:
            with suppress(GraphInterrupt):
                self.pause()
        return any(map(_says_no, self._answers))

    def must_wait(self, outcome: Outcome) -> bool:
        """Outside a graph there is no way to, and the model hears that the call is waiting."""
        if self._info is None or not pauses(outcome) or any(map(wont_wait, self._answers)):
            return False
        with self._lock:
            self._pending += [each for each in action_ids(outcome) if each not in self._pending]
        return True

    def pause(self) -> NoReturn:
        """Take the value of each resume so far, after which `interrupt` raises. It is not safe on two threads."""
        with self._lock:
            while True:
                self._answers.append(interrupt({"pending": self._pending}))


def _says_no(value: object) -> bool:
    """A plain no, or one in the form of LangChain's human-in-the-loop middleware."""
    if isinstance(value, Mapping):
        return any(_says_no(value.get(key)) for key in ("decisions", "type", "approved"))
    if isinstance(value, list):
        return any(map(_says_no, value))
    return value is False or value in ("reject", "no")


@contextmanager
def _outside_graph() -> Iterator[None]:
    """A graph that the tool runs would otherwise become part of the caller's, and share its checkpoints and stream."""
    token = var_child_runnable_config.set(None)
    try:
        yield
    finally:
        var_child_runnable_config.reset(token)


def _with_runtime(args: Any, options: dict[str, Any]) -> dict[str, Any]:
    """Only a `ToolNode` injects a runtime. A node or a loop of the user's own calls the tool without one."""
    if not isinstance(args, dict):
        raise TypeError(f"A gated tool takes a tool call or a dict of arguments, not a {type(args).__name__}.")
    if isinstance(args.get(_RUNTIME), ToolRuntime):
        return args
    return {**args, _RUNTIME: _runtime_for({}, ensure_config(options.get("config")), options.get("tool_call_id"))}


def _runtime_for(state: Any, config: RunnableConfig, call_id: str | None) -> Run:
    graph: Runtime[Any] = Runtime()
    with suppress(RuntimeError, KeyError):
        graph = get_runtime() or graph
    return ToolRuntime(
        state=state,
        context=graph.context,
        config=config,
        stream_writer=graph.stream_writer,
        tool_call_id=call_id,
        store=graph.store,
        execution_info=graph.execution_info,
    )
