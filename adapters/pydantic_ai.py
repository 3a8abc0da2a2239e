"""A gate's tools as a toolset of Pydantic AI."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from functools import partial
from typing import Any

from pydantic_ai import (
    AbstractToolset,
    ApprovalRequired,
    BinaryContent,
    ImageUrl,
    ModelMessage,
    ModelResponse,
    RunContext,
    TextContent,
    ToolCallPart,
    ToolDefinition,
    ToolReturn,
    ToolReturnPart,
    ToolsetTool,
    UserPromptPart,
)

from ..approvals import Gate
from ..approvals.gate.resumes import Call, Place, place_of
from ..tools import ToolContext, ToolSpec
from ..tools.errors import BadCall
from ..tools.execution.caller import in_thread
from ..tools.schema.strict_json import parse
from .bridge import LAST_MESSAGES, Bridge, Message, Setting, action_ids, pauses, tool_call, wont_wait

__all__ = ["gated_toolset"]

_UNREAD = "signoff_unread_arguments"
_OWN_ANSWER = "signoff_actions"


def gated_toolset(
    gate: Gate,
    *,
    user: Setting[str, RunContext[Any]] = None,
    data: Setting[Mapping[str, Any], RunContext[Any]] = None,
    thread_id: Setting[str, RunContext[Any]] = None,
) -> AbstractToolset[Any]:
    """The gate's tools, for `Agent(toolsets=[...], output_type=[str, DeferredToolRequests])`.

    A call that must wait ends the run with `DeferredToolRequests.approvals`. Approving it there only wakes the run,
    and denying it cancels the action. Each setting is a value, or a function of the `RunContext`.

    Args:
        gate: It checks, approves and runs each call.
        user: Who the calls are for. By default the run's `user_id`.
        data: JSON values for the tools, their hooks and the policy.
        thread_id: The conversation. By default the run's `conversation_id`.
    """
    return _GatedToolset(Bridge(gate, user, data, thread_id))


class _Unchecked:
    """Leaves all checking to the gate, and takes no number through a float."""

    def validate_json(self, input: str | bytes | bytearray, **options: Any) -> dict[str, Any]:
        try:
            return parse(input)
        except BadCall:
            return {_UNREAD: input}

    def validate_python(self, input: Any, **options: Any) -> Any:
        return input


class _GatedToolset(AbstractToolset[Any]):
    def __init__(self, bridge: Bridge[RunContext[Any]]) -> None:
        self._bridge = bridge

    @property
    def id(self) -> str:
        return f"signoff-{self._bridge.gate.name}"

    async def get_tools(self, ctx: RunContext[Any]) -> dict[str, ToolsetTool[Any]]:
        # This comes before each request to the model, and is the only news that a toolset gets of a denial.
        for call, answer in _answered_elsewhere(ctx.messages):
            # A wrapper may have renamed the tool, so every denial is looked up.
            if call.tool_name not in self._bridge.gate.tools and answer.outcome == "success":
                continue
            place = self._place(ctx, call)
            if truth := await in_thread(partial(self._bridge.overrule, place)):
                answer.content, answer.outcome = truth, "success"
        if self._bridge.gate.setup.allow is None:
            specs = self._bridge.offered(None)
        else:
            specs = await in_thread(partial(self._bridge.offered, self._context(ctx)))
        return {spec.name: self._tool(spec, ctx) for spec in specs}

    async def call_tool(
        self, name: str, tool_args: dict[str, Any], ctx: RunContext[Any], tool: ToolsetTool[Any]
    ) -> ToolReturn[Any]:
        args = tool_args.get(_UNREAD, tool_args)
        reply, _ = _last_reply(ctx.messages)
        alike = [call for call in reply.tool_calls if call.tool_call_id == ctx.tool_call_id]
        call = alike[0] if len(alike) == 1 else ToolCallPart(name, args, ctx.tool_call_id or "")
        is_new = reply.run_id == ctx.run_id and not ctx.tool_call_approved
        place = self._place(ctx, call, reply.timestamp if is_new else None)
        outcome = await self._bridge.acall(Call(name, args, place, lambda: list(_conversation(ctx.messages))))
        if pauses(outcome) and not wont_wait(ctx.tool_call_metadata):
            raise ApprovalRequired({"pending": action_ids(outcome)})
        return ToolReturn(outcome.text, metadata={_OWN_ANSWER: action_ids(outcome)})

    def _tool(self, spec: ToolSpec, ctx: RunContext[Any]) -> ToolsetTool[Any]:
        function = self._bridge.definition(spec)
        definition = ToolDefinition(
            name=spec.name,
            description=function["description"],
            parameters_json_schema=function["parameters"],
            strict=False,
        )
        return ToolsetTool(toolset=self, tool_def=definition, max_retries=ctx.max_retries, args_validator=_Unchecked())

    def _context(self, ctx: RunContext[Any]) -> ToolContext:
        return self._bridge.context(ctx, user=ctx.user_id, thread_id=ctx.conversation_id)

    def _place(self, ctx: RunContext[Any], call: ToolCallPart, made_at: datetime | None = None) -> Place:
        # No timestamp and no run id: a history that comes back from a browser has lost them.
        return place_of(self._context(ctx), call.tool_call_id, call.tool_name, args=call.args or {}, made_at=made_at)


def _last_reply(messages: Sequence[ModelMessage]) -> tuple[ModelResponse, Sequence[ModelMessage]]:
    """The model's last message, and all that follow it."""
    for index in reversed(range(len(messages))):
        message = messages[index]
        if isinstance(message, ModelResponse):
            return message, messages[index + 1 :]
    return ModelResponse([]), []


def _answered_elsewhere(messages: Sequence[ModelMessage]) -> Iterator[tuple[ToolCallPart, ToolReturnPart]]:
    reply, later = _last_reply(messages)
    calls = {call.tool_call_id: call for call in reply.tool_calls}
    for part in (part for message in later for part in message.parts):
        if not isinstance(part, ToolReturnPart) or part.tool_call_id not in calls:
            continue
        if not (isinstance(part.metadata, dict) and _OWN_ANSWER in part.metadata):
            yield calls[part.tool_call_id], part


def _conversation(messages: Sequence[ModelMessage]) -> Iterator[Message]:
    for message in messages[-LAST_MESSAGES:]:
        if isinstance(message, ModelResponse):
            calls = [tool_call(call.tool_call_id, call.tool_name, call.args) for call in message.tool_calls]
            yield {"role": "assistant", "content": message.text, "tool_calls": calls}
            continue
        for part in message.parts:
            if isinstance(part, ToolReturnPart):
                yield {"role": "tool", "tool_call_id": part.tool_call_id, "content": part.model_response_str()}
            elif isinstance(part, UserPromptPart):
                content = part.content if isinstance(part.content, str) else [_part(each) for each in part.content]
                yield {"role": "user", "content": content}


def _part(content: object) -> object:
    if isinstance(content, str):
        return content
    if isinstance(content, TextContent):
        return content.content
    if isinstance(content, ImageUrl):
        return {"image_url": content.url}
    if isinstance(content, BinaryContent) and content.is_image:
        return {"image_url": content.data_uri}
    return {"type": type(content).__name__}
