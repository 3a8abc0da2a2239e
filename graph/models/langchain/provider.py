"""Any LangChain chat model, through its standard interface."""

from collections.abc import Callable
from contextlib import aclosing
from functools import partial
from typing import Any

from langchain_core.callbacks import AsyncCallbackManager
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.messages.ai import add_ai_message_chunks
from pydantic import SecretStr

from ....tools.execution.caller import in_thread
from ..deadline import deadline
from ..failures import MAX_REPLY_BYTES, Failure, one_line, too_large
from ..reply import Call, Json, Reply, usage_of_one_call
from ..request.extras import Origin
from ..scripted import ScriptError, arguments_text
from ..streamed import StreamedCalls
from .classes import models_in, overrides, packages
from .errors import explain
from .messages import Converter
from .pictures import picture_writer

CALL_BLOCKS = ("tool_use", "tool_call", "tool_call_chunk", "invalid_tool_call", "function_call", "input_json_delta")
NOT_EXTRAS = ("tool_calls", "function_call", "parsed")
ENDING_KEYS = ("finish_reason", "stop_reason", "stopReason", "done_reason")
# The methods, meant for subclasses, that a reply passes through only if it is whole, or only if it is streamed.
SYNC_ONLY = {"invoke", "generate", "_generate"}
ASYNC_ONLY = {"ainvoke", "agenerate", "_agenerate"}
WHOLE_ONLY = {*SYNC_ONLY, *ASYNC_ONLY, "_create_chat_result"}
STREAMED_ONLY = {"astream", "_astream", "_convert_chunk_to_generation_chunk"}


class StandardProvider:
    def __init__(self, model: Any, timeout: float) -> None:
        self._model = model
        self._timeout = timeout
        self._models = first, *_ = models_in(model)
        self._convert = Converter(picture_writer(self._models))
        # A subclass's own methods must not be skipped: not by streaming, and not by the async twin of one.
        own = overrides(first, packages(first)) or set()
        self._whole_only = bool(own & WHOLE_ONLY and not own & STREAMED_ONLY)
        self._sync_only = bool(own & SYNC_ONLY and not own & ASYNC_ONLY)
        kind = first.asdict()["_type"] if isinstance(first, BaseChatModel) else type(first).__name__
        names = (getattr(first, name, None) for name in ("model_name", "model", "model_id"))
        self.origin = Origin(f"langchain:{kind}", "", "")
        self.label = repr(next((name for name in names if isinstance(name, str)), kind))
        self.retries = 2

    async def send(
        self,
        messages: list[Json],
        tools: list[Json],
        on_text: Callable[[str], None] | None,
        callbacks: AsyncCallbackManager | None,
    ) -> Reply:
        """Make one attempt."""
        # Left to stream by itself, `ainvoke` completes cut-off arguments and keeps no trace of it.
        streams = getattr(self._model, "streaming", False) or any(
            hasattr(handler, "tap_output_aiter") for handler in (callbacks.handlers if callbacks else ())
        )
        async with deadline(self._timeout) as moved:
            try:
                model = self._model.bind_tools(tools) if tools else self._model
                request = self._convert(messages), {"callbacks": callbacks}
                if (on_text or streams) and not self._whole_only:
                    return await gather(model.astream(*request), moved, on_text)
                options = {"stream": False} if streams else {}
                if self._sync_only:
                    return as_reply(await in_thread(partial(model.invoke, *request, **options)))
                return as_reply(await model.ainvoke(*request, **options))
            except (Failure, ScriptError):
                raise
            except Exception as error:
                failure = explain(error, has_retries=bool(getattr(self._models[0], "max_retries", 0)))
        failure.args = (one_line(str(failure), self._secrets()),)
        raise failure

    async def aclose(self) -> None:
        """The model's connections are its owner's to close."""

    def _secrets(self) -> list[str]:
        values = [value for model in self._models for value in vars(model).values()]
        return [value.get_secret_value() for value in values if isinstance(value, SecretStr)]


async def gather(stream: Any, moved: Callable[[], None], on_text: Callable[[str], None] | None) -> Reply:
    chunks, calls, size = [], StreamedCalls(), 0
    async with aclosing(stream):
        async for chunk in stream:
            moved()
            chunks.append(chunk)
            size += len(chunk.text)
            for part in getattr(chunk, "tool_call_chunks", ()):
                piece = Call(part["id"], part["name"] or "", part["args"] or "")
                calls.add(part["index"], piece)
                size += len(piece.arguments)
            if size > MAX_REPLY_BYTES:
                raise too_large(MAX_REPLY_BYTES)
            if on_text:
                on_text(str(chunk.text))
    reply = as_reply(add_ai_message_chunks(*chunks) if len(chunks) > 1 else chunks[0])
    reply.calls = calls.whole() or reply.calls
    return reply


def as_reply(message: AIMessage) -> Reply:
    counts = dict[str, Any](message.usage_metadata or {})
    cached = (counts.get("input_token_details") or {}).get("cache_read")
    usage = usage_of_one_call(counts.get("input_tokens"), counts.get("output_tokens"), cached)
    reason = finish_reason(message.response_metadata)
    return Reply(str(message.text), calls_of(message), extras_of(message), usage, reason, parsed=True)


def finish_reason(metadata: Json) -> str | None:
    # Gemini gives no reply, and so no reason, to a prompt that it blocks.
    if blocked := (metadata.get("prompt_feedback") or {}).get("block_reason"):
        return f"content_filter: {blocked}"
    if details := metadata.get("incomplete_details"):
        return str(details.get("reason"))
    return next((str(metadata[key]) for key in ENDING_KEYS if metadata.get(key)), None)


def calls_of(message: AIMessage) -> list[Call]:
    """From the rawest form that the message still has."""
    if (raw := message.additional_kwargs.get("tool_calls")) and all("function" in each for each in raw):
        found = [(each.get("id"), each["function"].get("name"), each["function"].get("arguments")) for each in raw]
    else:
        found = [(each["id"], each["name"], arguments_text(each["args"])) for each in message.tool_calls]
        found += [(each["id"], each["name"], each["args"] or "null") for each in message.invalid_tool_calls]
    return [
        Call(id, name or "", arguments_text("" if arguments is None else arguments)) for id, name, arguments in found
    ]


def extras_of(message: AIMessage) -> Json:
    """Thinking blocks, signatures and the like, as the fields of the message that will carry them back."""
    fields: Json = {}
    blocks = [block for block in message.content if isinstance(block, dict)] if type(message.content) is list else []
    if any(block.get("type") not in ("text", *CALL_BLOCKS) or "extras" in block for block in blocks):
        fields["content"] = [
            block for block in message.content if isinstance(block, str) or block.get("type") not in CALL_BLOCKS
        ]
    kwargs = message.additional_kwargs
    if kept := {name: kwargs[name] for name in kwargs if kwargs[name] and name not in NOT_EXTRAS}:
        fields["additional_kwargs"] = kept
    if not fields:
        return {}
    metadata = message.response_metadata
    fields["response_metadata"] = {
        key: metadata[key] for key in ("model_provider", "output_version") if key in metadata
    }
    return {"langchain": fields}
