"""What a tool of OpenAI Agents is not told: the conversation so far, and that its call was rejected.

Only an agent's hooks see those, so the adapter puts its own in front of any that the agent has.
"""

import json
import weakref
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, NamedTuple

from agents import Agent, AgentBase, AgentHooks, FunctionTool, ModelResponse, RunContextWrapper, Tool, ToolApprovalItem

from ..approvals import Outcome
from .bridge import LAST_MESSAGES, Message, tool_call

Item = Any
Run = RunContextWrapper[Any]
# Is given a rejected call, or None if only its id is known. Returns what the model must hear instead, if anything.
Overrule = Callable[[Run, Item | None], Awaitable[str | None]]


class Seen(NamedTuple):
    """A call, with the items up to it, and the time at which the model made it."""

    args: Mapping[str, Any] | str
    items: Sequence[Item]
    at: datetime | None


@dataclass
class SeenInRun:
    """By call id: the calls that have yet to reach the gate, and the outcomes that have yet to reach the model."""

    calls: dict[str, Seen] = field(default_factory=dict)
    outcomes: dict[str, Outcome] = field(default_factory=dict)
    # The actions that the model has heard of.
    told: set[str] = field(default_factory=set)
    # The tools of the agent that was last looked at, and the names of those that are always enabled.
    tools: list[Tool] = field(default_factory=list)
    always_on: set[str] = field(default_factory=set)


_runs: dict[int, SeenInRun] = {}


def seen_in(run: Run) -> SeenInRun:
    """A tool gets a context of its own, and shares only `usage` with the run's."""
    key = id(run.usage)
    if key not in _runs:
        _runs[key] = SeenInRun()
        weakref.finalize(run.usage, _runs.pop, key, None)
    return _runs[key]


def watch(agent: AgentBase[Any], tool: FunctionTool, overrule: Overrule) -> None:
    """Have the agent's calls of this tool noted from now on."""
    if isinstance(agent, Agent):
        if not isinstance(agent.hooks, _Hooks) or agent.hooks.agent() is not agent:
            agent.hooks = _Hooks(agent)
        agent.hooks.tools[tool.name] = _Watched(tool, overrule)


class _Watched(NamedTuple):
    tool: FunctionTool
    overrule: Overrule


class _Hooks(AgentHooks[Any]):
    def __init__(self, agent: Agent[Any]) -> None:
        # A clone inherits its hooks, but may have another customer's tools.
        self.agent = weakref.ref(agent)
        self.own: AgentHooks[Any] = agent.hooks.own if isinstance(agent.hooks, _Hooks) else agent.hooks or AgentHooks()
        self.tools: dict[str, _Watched] = {}
        self._sent: weakref.WeakKeyDictionary[Run, Sequence[Item]] = weakref.WeakKeyDictionary()
        for name in vars(AgentHooks.__origin__):  # type: ignore[attr-defined]
            if name.startswith("on_") and name not in vars(_Hooks):
                setattr(self, name, getattr(self.own, name))

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "own"), name)

    async def on_llm_start(self, context: Run, agent: Agent[Any], system_prompt: str | None, items: list[Item]) -> None:
        calls = {item.get("call_id"): item for item in items if item.get("type") == "function_call"}
        answers = {item.get("call_id"): item for item in items if item.get("type") == "function_call_output"}
        for call_id, answer in answers.items():
            # With a conversation that the provider keeps, the call is not sent again.
            call = calls.get(call_id)
            for name in self.tools.keys() & [call["name"]] if call else list(self.tools):
                if context.is_tool_approved(name, call_id) is False:
                    answer["output"] = await self.tools[name].overrule(context, call) or answer["output"]
        self._sent[context] = items
        await self.own.on_llm_start(context, agent, system_prompt, items)

    async def on_llm_end(self, context: Run, agent: Agent[Any], response: ModelResponse) -> None:
        items = [*self._sent.pop(context, ())[-LAST_MESSAGES:], *response.output]
        for call in response.output:
            if call.type == "function_call" and call.name in self.tools:
                seen_in(context).calls[call.call_id] = Seen(call.arguments, items, datetime.now(UTC))
                # On arguments that it can't read, the framework pauses without asking. Nothing would wake that run.
                ask = self.tools[call.name].tool.needs_approval
                if callable(ask) and not _is_object(call.arguments) and not await ask(context, {}, call.call_id):
                    context.approve_tool(ToolApprovalItem(agent=agent, raw_item=call))
        await self.own.on_llm_end(context, agent, response)


def last_request(items: Sequence[Item]) -> object:
    """What the customer said last."""
    return next((_text(item["content"]) for item in reversed(items) if item.get("role") == "user"), None)


def conversation(items: Sequence[Item]) -> Iterator[Message]:
    """The items as messages in the format of OpenAI's chat completions."""
    reply: Message | None = None
    for given in items[-LAST_MESSAGES:]:
        item = given if isinstance(given, Mapping) else given.model_dump()
        kind = item.get("type", "message")
        if kind == "function_call":
            if reply is None:
                reply = {"role": "assistant"}
                yield reply
            reply.setdefault("tool_calls", []).append(tool_call(item["call_id"], item["name"], item["arguments"]))
        elif kind == "function_call_output":
            reply = None
            yield {"role": "tool", "tool_call_id": item["call_id"], "content": item["output"]}
        elif kind == "message" and "role" in item:
            message = {"role": item["role"], "content": item.get("content")}
            reply = message if item["role"] == "assistant" else None
            yield message


def _text(content: Any) -> object:
    return content if isinstance(content, str) else "".join(part.get("text", "") for part in content)


def _is_object(text: str) -> bool:
    def refuse(constant: str) -> None:
        raise ValueError(constant)

    try:
        return isinstance(json.loads(text, parse_constant=refuse), dict)
    except (ValueError, RecursionError):
        return False
