"""A LangChain tool as one of ours."""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from langchain_core.messages import ToolCall, ToolMessage
from langchain_core.tools import BaseTool, ToolException
from pydantic import BaseModel, PydanticUserError

from ..context import ToolContext
from ..errors import ReportedError
from ..signatures.signature import KEY
from ..spec import Options, ToolSpec, describe_source
from .langchain_schema import ToolInputs, may_change_values


def describe_langchain(tool: BaseTool, options: Options) -> ToolSpec:
    if not isinstance(tool, BaseTool):
        raise TypeError(f"{tool!r} is not a LangChain tool. A plain function goes to register.")
    try:
        inputs = ToolInputs(tool)
        if options.get("effect") != "read" and may_change_values(tool.args_schema):
            raise ValueError("its pydantic 1 model could change a value after it is approved. Move it to pydantic 2")
    except (ValueError, PydanticUserError) as error:
        raise ValueError(f"Can't register the tool {tool.name!r}: {error}.") from None
    runner = _Runner(tool, inputs)
    if inputs.model:
        function: Any = runner.ainvoke_checked if inputs.is_async else runner.invoke_checked
    else:
        function = runner.ainvoke if inputs.is_async else runner.invoke
    found = Options(name=tool.name, description=tool.description, parameters=inputs.parameters)
    return describe_source(function, found | options, model=inputs.model, stand_ins=runner.key_names)


class _Runner:
    """Calls a tool through LangChain, so that its callbacks fire."""

    def __init__(self, tool: BaseTool, inputs: ToolInputs) -> None:
        self._inputs = inputs
        takes_key = KEY in (inputs.parameters.get("properties") or {})
        # The parameters that get the idempotency key. It serves as the call's id too.
        self.key_names = (*inputs.call_ids, KEY) if takes_key else tuple(inputs.call_ids)
        # A handled error comes back as an ordinary result, and would be recorded as a success.
        changes: dict[str, Any] = {"handle_tool_error": False, "handle_validation_error": False}
        if inputs.model:
            # Validators have run already, and a second time could change what was approved. LangChain checks nothing
            # against a plain JSON Schema. The tool's own code still runs on the original, with its real schema.
            changes |= {"args_schema": inputs.parameters, "_run": tool._run, "_arun": tool._arun}
        self._tool = tool.model_copy(update=changes)

    def invoke(self, /, idempotency_key: str | None, **arguments: Any) -> Any:
        with _errors_reported():
            return _content(self._tool.invoke(self._call(idempotency_key, arguments)))

    async def ainvoke(self, /, idempotency_key: str | None, **arguments: Any) -> Any:
        with _errors_reported():
            return _content(await self._tool.ainvoke(self._call(idempotency_key, arguments)))

    def invoke_checked(self, checked: BaseModel, context: ToolContext) -> Any:
        return self.invoke(**self._inputs.values(checked) | {KEY: context.idempotency_key})

    async def ainvoke_checked(self, checked: BaseModel, context: ToolContext) -> Any:
        return await self.ainvoke(**self._inputs.values(checked) | {KEY: context.idempotency_key})

    def _call(self, key: str | None, arguments: dict[str, Any]) -> ToolCall:
        arguments |= dict.fromkeys(self.key_names, key or "")
        # Given an id, LangChain turns the result into text. It insists on one only where it does the checking.
        needs_id = self._inputs.call_ids and not self._inputs.model
        return ToolCall(type="tool_call", name=self._tool.name, args=arguments, id=(key or "") if needs_id else None)


@contextmanager
def _errors_reported() -> Iterator[None]:
    try:
        yield
    except ToolException as error:
        raise ReportedError(str(error)) from error
    except Exception as error:
        if _is_from_interrupt(error):
            raise ReportedError(
                "The tool calls LangGraph's interrupt(), which can't pause a tool that Signoff runs. "
                "Its developer must remove that call, and ask for approval through the policy."
            ) from error
        raise


def _is_from_interrupt(error: Exception) -> bool:
    # What it raises depends on whether a graph happens to be running around it, and is often a bare KeyError.
    frames = (frame for frame, _ in traceback.walk_tb(error.__traceback__))
    return any(
        frame.f_code.co_name == "interrupt" and frame.f_globals.get("__name__", "").startswith("langgraph.")
        for frame in frames
    )


def _content(result: Any) -> Any:
    """What the model is to read. A tool may also answer with messages, alone or in a LangGraph `Command`."""
    update = getattr(result, "update", None)
    messages = update.get("messages") if isinstance(update, dict) else result
    if isinstance(messages, ToolMessage):
        messages = [messages]
    if not isinstance(messages, list) or not messages or not all(isinstance(each, ToolMessage) for each in messages):
        return result
    for message in messages:
        if message.status == "error":
            raise ReportedError(message.text)
    return messages[0].content if len(messages) == 1 else [message.content for message in messages]
