"""A gate's tools as function tools of OpenAI Agents."""

import asyncio
from collections.abc import Mapping
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

from agents import AgentBase, FunctionTool, RunContextWrapper, Tool, UserError

from ..approvals import Gate, Outcome
from ..approvals.gate.resumes import Call, Place, place_of
from ..tools import ToolContext, ToolSpec
from ..tools.execution.caller import in_thread
from .bridge import Bridge, Setting, action_ids, pauses
from .openai_agents_hooks import Item, Seen, conversation, last_request, seen_in, watch

__all__ = ["gated_tools"]

Run = RunContextWrapper[Any]


def gated_tools(
    gate: Gate,
    *,
    user: Setting[str, Run] = None,
    data: Setting[Mapping[str, Any], Run] = None,
    thread_id: Setting[str, Run] = None,
) -> list[Tool]:
    """The tools that the gate has now, for `Agent(tools=...)`.

    A call that must wait ends the run with `result.interruptions`. `state.approve` only wakes it, and
    `state.reject` cancels the action. Each setting is a value, or a function of the `RunContextWrapper`.

    Args:
        gate: It checks, approves and runs each call.
        user: Who the calls are for.
        data: JSON values for the tools, their hooks and the policy.
        thread_id: The conversation. The framework has no id for one, and without a `user` it is required.
    """
    adapter = _Adapter(Bridge(gate, user, data, thread_id))
    if user is None and thread_id is None:
        raise ValueError(_NOBODY)
    return [adapter.tool(spec) for spec in gate.tools]


_NOBODY = "Give gated_tools a thread_id or a user. With neither, one guest's calls can't be told from another's."


class _Adapter:
    def __init__(self, bridge: Bridge[Run]) -> None:
        self._bridge = bridge
        self._asking: WeakKeyDictionary[Run, tuple[list[ToolSpec], asyncio.Task[set[ToolSpec]]]] = WeakKeyDictionary()

    def tool(self, spec: ToolSpec) -> FunctionTool:
        async def is_enabled(run: Run, agent: AgentBase[Any]) -> bool:
            _refuse_ungated_copy(run, agent, tool)
            watch(agent, tool, self._overrule)
            return self._bridge.gate.setup.allow is None or await self._is_offered(run, spec)

        async def needs_approval(run: Run, args: dict[str, Any], call_id: str) -> bool:
            # The framework can pause only here, and only the call itself shows whether it must.
            if tool.tool_input_guardrails or tool.timeout_seconds:
                raise UserError(f"{tool.name} is run by the gate, so give check= and timeout= to register instead.")
            outcome = await self._call(run, spec.name, tool.name, args, call_id)
            if not pauses(outcome):
                seen_in(run).outcomes[call_id] = outcome
            return pauses(outcome)

        async def invoke(run: Any, args: str) -> str:
            seen, call_id = seen_in(run), run.tool_call_id
            outcome = seen.outcomes.pop(call_id, None) or await self._call(run, spec.name, tool.name, args, call_id)
            seen.told.update(action_ids(outcome))
            return outcome.text

        function = self._bridge.definition(spec)
        tool = FunctionTool(
            name=spec.name,
            description=function["description"],
            params_json_schema=function["parameters"],
            strict_json_schema=False,
            on_invoke_tool=invoke,
            is_enabled=is_enabled,
            needs_approval=self._bridge.may_pause(spec.name) and needs_approval,
        )
        return tool

    async def _is_offered(self, run: Run, spec: ToolSpec) -> bool:
        """The framework asks about all tools at once. They share one thread, instead of starting one each."""
        if run not in self._asking:
            self._asking[run] = [], asyncio.create_task(self._ask_allow(run))
        specs, answer = self._asking[run]
        specs.append(spec)
        return spec in await asyncio.shield(answer)

    async def _ask_allow(self, run: Run) -> set[ToolSpec]:
        # Under an eager task factory, the other tools have not asked yet.
        await asyncio.sleep(0)
        specs, _ = self._asking.pop(run)
        offered = self._bridge.gate.setup.offered_to(self._context(run))
        return await in_thread(lambda: set(filter(offered, specs)))

    async def _call(self, run: Run, tool: str, shown_as: str, args: Mapping[str, Any] | str, call_id: str) -> Outcome:
        made = seen_in(run).calls.pop(call_id, None) or Seen(args, run.turn_input, None)
        place = self._place(run, call_id, shown_as, made.args)._replace(made_at=made.at)
        return await self._bridge.acall(Call(tool, made.args, place, lambda: list(conversation(made.items))))

    async def _overrule(self, run: Run, call: Item | None) -> str | None:
        if call is None:
            await in_thread(partial(self._bridge.overrule_all, self._context(run), seen_in(run).told))
            return None
        place = self._place(run, call["call_id"], call["name"], call["arguments"])
        return await in_thread(partial(self._bridge.overrule, place))

    def _context(self, run: Run) -> ToolContext:
        context = self._bridge.context(run)
        if context.user is None and context.thread_id is None:
            raise UserError(_NOBODY)
        return context

    def _place(self, run: Run, call_id: str, name: str, args: object) -> Place:
        return place_of(self._context(run), last_request(run.turn_input), call_id, name, args=args)


def _refuse_ungated_copy(run: Run, agent: AgentBase[Any], gated: FunctionTool) -> None:
    """Of two tools with one name the framework keeps the last, and only warns."""
    seen = seen_in(run)
    # Every gated tool asks before each request, so the names are collected only when the tools have changed.
    if seen.tools != agent.tools:
        seen.tools = list(agent.tools)
        # A gated tool's `is_enabled` is a function.
        always_on = (tool for tool in agent.tools if isinstance(tool, FunctionTool) and tool.is_enabled is True)
        seen.always_on = {tool.qualified_name for tool in always_on}
    if gated.qualified_name in seen.always_on:
        raise UserError(
            f"{gated.name!r} is both the gate's tool and one of the agent's own, which would run without approval. "
            "Take your own out of the agent's tools."
        )
