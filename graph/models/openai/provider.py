"""ChatOpenAI and AzureChatOpenAI: their settings, but our own request and our own reading of the reply."""

import asyncio
import re
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from langchain_core.callbacks import AsyncCallbackManager
from langchain_core.runnables import RunnableConfig
from langchain_openai.chat_models.base import BaseChatOpenAI

from ..deadline import deadline
from ..failures import Adapted, Failure, Kind, one_line, reported
from ..reply import Json, Reply
from ..request.extras import Origin
from .completions import Completion
from .decoding import EventStream, decode, read_body
from .endpoint import Answer, Endpoint
from .responses import Response
from .settings import settings_of
from .tracing import OnToken, traced

MISSHAPEN = (ValueError, TypeError, AttributeError, LookupError, RecursionError)
NEED_TOOLS = ("tools", "tool_choice", "parallel_tool_calls")
# DeepSeek and Kimi want reasoning on replies that never had any, such as another model's or Signoff's own.
WANTS_REASONING = re.compile(r"reasoning_content.{0,60}(passed back|missing)|missing.{0,5}reasoning_content", re.I)
NO_REASONING = {"reasoning_content": " "}


class WireProvider:
    def __init__(self, model: BaseChatOpenAI, bound: Json, config: RunnableConfig, timeout: float) -> None:
        self._model = model
        self._bound = bound
        self._config = config
        self._settings = settings = settings_of(model, bound)
        self._timeout = settings.timeout or timeout
        self._endpoint = Endpoint(model, settings.name, settings.headers, settings.query)
        self._observed = bool(model.callbacks or model.verbose or config.get("callbacks"))
        self._counts_streams = model.stream_usage is not False
        self._fills_reasoning = False
        self.origin = Origin(settings.api.path, self._endpoint.host, settings.name)
        self.label = f"{settings.name!r} at {self._endpoint.address}"
        self.retries = 2 if model.max_retries is None else model.max_retries

    async def send(
        self,
        messages: list[Json],
        tools: list[Json],
        on_text: Callable[[str], None] | None,
        callbacks: AsyncCallbackManager | None,
    ) -> Reply:
        """Make one attempt."""
        # Another request may teach the client something while this one is on its way.
        api, habits = self._settings.api, self._habits()
        send = partial(self._exchange, api, self._request(messages, tools, listened=on_text is not None), on_text)
        if self._model.rate_limiter:
            await self._model.rate_limiter.aacquire()
        try:
            if self._observed or (callbacks and callbacks.handlers):
                return await traced(send, self._model, self._config, callbacks, messages, tools)
            return await send(None)
        except Failure as failure:
            if self._learn_from(str(failure)) and self._habits() != habits:
                raise Adapted from None
            raise

    async def aclose(self) -> None:
        await self._endpoint.aclose()

    def _habits(self) -> tuple[object, ...]:
        return self._settings.api, self._counts_streams, self._fills_reasoning

    def _learn_from(self, refusal: str) -> bool:
        """If the refusal says what the provider wants, do so from now on."""
        if "stream_options" in refusal:
            self._counts_streams = False
        elif WANTS_REASONING.search(refusal):
            self._fills_reasoning = True
        elif "v1/responses" in refusal:
            self._move_to_responses()
        else:
            return False
        return True

    def _move_to_responses(self) -> None:
        if self._settings.api is Response:
            return
        model = self._model.model_copy(update={"use_responses_api": True})
        self._settings = settings_of(model, self._bound)
        # Unlike chat completions, this API stores conversations unless it is told not to.
        if self._settings.body.setdefault("store", False) is False:
            self._settings.body.setdefault("include", ["reasoning.encrypted_content"])
        self.origin = Origin(Response.path, self.origin.host, self.origin.model)

    def _request(self, messages: list[Json], tools: list[Json], *, listened: bool) -> Json:
        settings = self._settings
        if settings.system_role != "system" and messages[0]["role"] == "system":
            messages = [{**messages[0], "role": settings.system_role}, *messages[1:]]
        if self._fills_reasoning:
            messages = [NO_REASONING | each if each["role"] == "assistant" else each for each in messages]
        body = settings.api.request(settings.body, messages, tools)
        if not body["tools"]:
            for name in NEED_TOOLS:
                body.pop(name, None)
        if (listened or settings.always_streams) and self._may_stream(tools):
            body["stream"] = True
            if settings.stream_options or (self._counts_streams and settings.api is Completion):
                body["stream_options"] = settings.stream_options or {"include_usage": True}
        return body

    def _may_stream(self, tools: list[Json]) -> bool:
        model = self._model
        if model.disable_streaming is True or (model.disable_streaming == "tool_calling" and tools):
            return False
        return model.streaming or "streaming" not in model.model_fields_set

    async def _exchange(
        self,
        api: type[Completion | Response],
        body: Json,
        on_text: Callable[[str], None] | None,
        on_token: OnToken | None,
    ) -> Reply:
        try:
            async with deadline(self._timeout) as moved, self._endpoint.post(api.path, body) as answer:
                if answer.status >= 300:
                    raise await refused(answer)
                reader = api()
                if "event-stream" in answer.headers.get("content-type", ""):
                    await read_stream(reader, answer, moved, on_text, on_token)
                else:
                    reader.read_whole(decode(await read_body(answer.chunks)))
                return reader.reply()
        except Exception as error:
            failure = error if isinstance(error, Failure) else unexpected(error)
        failure.args = (one_line(str(failure), self._endpoint.secrets()),)
        raise failure from None


async def read_stream(
    reader: Completion | Response,
    answer: Answer,
    moved: Callable[[], None],
    on_text: Callable[[str], None] | None,
    on_token: OnToken | None,
) -> None:
    stream = EventStream()

    async def read(events: list[bytes]) -> None:
        for event in events:
            if event == b"[DONE]":
                reader.finished = True
            elif piece := reader.read_event(decode(event)):
                if on_text:
                    on_text(piece)
                if on_token:
                    await on_token(piece)

    async for chunk in answer.chunks:
        # Comments and blank lines keep a connection alive, but are no sign of a reply.
        if events := stream.feed(chunk):
            moved()
            await read(events)
            if events[-1] == b"[DONE]":
                await drain(answer)
                break
    await read(stream.feed(b"\n\n"))
    if not reader.finished:
        raise Failure("broke off its reply", Kind.TRANSIENT)


async def drain(answer: Answer) -> None:
    """A connection is used again only if it was read to its end, which is worth a moment's wait."""
    with suppress(Exception):
        async with asyncio.timeout(0.1):
            await read_body(answer.chunks)


async def refused(answer: Answer) -> Failure:
    content = await read_body(answer.chunks)
    return reported(content.decode(errors="replace"), answer.status, answer.headers)


def unexpected(error: Exception) -> Failure:
    """A fault of the network, in the terms of any HTTP client, or a reply that is not in the API's shape."""
    # A refused certificate is both a ValueError and an OSError.
    if isinstance(error, MISSHAPEN) and not isinstance(error, OSError):
        return Failure(f"gave no readable reply; check the base URL and key ({error})", Kind.TRANSIENT)
    cause = error.__cause__ or error
    return Failure(f"could not be reached, or broke off ({type(cause).__name__}: {cause})", Kind.TRANSIENT)
