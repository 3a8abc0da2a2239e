"""Shows tool calls to LangChain's callbacks, and keeps our graph's state from the user's code."""

from typing import Any

from langchain_core.callbacks import AsyncCallbackManager
from langchain_core.runnables.config import var_child_runnable_config

from ..storage.values import json_text
from ..tools import ToolContext, ToolError, ToolSpec
from ..tools.executor import Outcome, perform


def keep_only_callbacks() -> AsyncCallbackManager | None:
    """Hide the node's config. A tool that runs a graph of its own would otherwise write into our checkpoints."""
    callbacks = _callbacks()
    var_child_runnable_config.set({"callbacks": callbacks} if callbacks else None)
    return callbacks


async def traced_perform(spec: ToolSpec, args: dict[str, Any], context: ToolContext, **options: Any) -> Outcome:
    if (callbacks := _callbacks()) is None:
        return await perform(spec, args, context, **options)
    tool = {"name": spec.name, "description": spec.description}
    run = await callbacks.on_tool_start(tool, json_text(args), name=spec.name, inputs=dict(args))
    outer = var_child_runnable_config.set({"callbacks": run.get_child()})
    try:
        outcome = await perform(spec, args, context, **options)
    finally:
        var_child_runnable_config.reset(outer)
    if outcome.status == "succeeded":
        await run.on_tool_end(outcome.text, name=spec.name)
    else:
        await run.on_tool_error(ToolError(outcome.cause))
    return outcome


def _callbacks() -> AsyncCallbackManager | None:
    callbacks = (var_child_runnable_config.get() or {}).get("callbacks")
    return callbacks if isinstance(callbacks, AsyncCallbackManager) and callbacks.handlers else None
