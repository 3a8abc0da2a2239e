"""The agent as one node of the user's own graph."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, TypedDict

from langchain_core.messages import (
    AIMessage,
    BaseMessage,
    HumanMessage,
    convert_to_messages,
    convert_to_openai_messages,
)
from langchain_core.runnables import Runnable, RunnableConfig
from langgraph.checkpoint.base import BaseCheckpointSaver, CheckpointTuple
from langgraph.errors import GraphInterrupt
from langgraph.runtime import get_runtime
from langgraph.types import interrupt

from ..storage.digests import digest
from ..storage.values import storable
from .content import Content
from .errors import InvalidMessage, RunError
from .events import Run
from .outer_graph import Load, Past, is_only_writer, read_past
from .request import Request, message_request, resume_request

Source = str | Callable[[Any], Any]
Answer = Callable[[Request], Awaitable[Run]]


class Wiring(TypedDict, total=False):
    """Where the node finds each value: under a key of the state, or by a function of the state."""

    message: Source
    request_id: Source
    thread_id: Source
    user: Source
    data: Source
    # The key that takes the reply, or a function from the `Run` to the node's update.
    output: str | Callable[[Run], Any]


class CustomerMessage(NamedTuple):
    content: Content
    # What its repeats have in common.
    identity: list[str]
    # It came in a list of messages.
    listed: bool
    # The ids of the messages after it in that list.
    later_ids: tuple[str | None, ...] = ()


@dataclass(eq=False)
class AgentNode(Runnable[Any, Any]):
    """A node that hands the customer's message to an agent, and pauses its graph while an action waits."""

    agent_name: str
    answer: Callable[[Request], Run]
    aanswer: Answer
    wiring: Wiring
    name: str | None = "agent"

    def __post_init__(self) -> None:
        for option, source in self.wiring.items():
            if option not in Wiring.__annotations__:
                raise TypeError(f"as_node has no option {option!r}. It takes {', '.join(Wiring.__annotations__)}.")
            if not isinstance(source, str) and not callable(source):
                raise TypeError(f"{option} is a key of the state or a function, not {type(source).__name__}.")

    def invoke(self, input: Any, config: RunnableConfig | None = None, **_: Any) -> Any:
        async def answer(request: Request) -> Run:
            return self.answer(request)

        async def load(saver: BaseCheckpointSaver[Any], place: RunnableConfig) -> CheckpointTuple | None:
            return saver.get_tuple(place)

        # Both block, so the coroutine never suspends and needs no event loop.
        try:
            self._run(input, answer, load).send(None)
        except StopIteration as end:
            return end.value

    async def ainvoke(self, input: Any, config: RunnableConfig | None = None, **_: Any) -> Any:
        return await self._run(input, self.aanswer, lambda saver, place: saver.aget_tuple(place))

    async def _run(self, state: Any, answer: Answer, load: Load) -> Any:
        message, thread_id = self._message(state), self._thread_id(state)
        request_id = digest(thread_id, *map(storable, message.identity))
        reply_id = f"signoff-{request_id[:32]}"
        update = self._output(message, reply_id)
        user, data = self._read("user", state), self._read("data", state)
        request = message_request(message.content, thread_id=thread_id, user=user, data=data, request_id=request_id)
        past = Past() if thread_id is None else await read_past(thread_id, load)
        if past.woken:
            # Never the message again: if the thread was erased meanwhile, that would start it anew and pay twice.
            run = await answer(resume_request(request.thread_id, request.user))
            return update(await _pause_while_waiting(run, answer, request.user, caught_up=True))
        if thread_id is not None:
            if "thread_id" not in self.wiring and (past.fanned_out or not is_only_writer(thread_id, request_id)):
                raise RunError(
                    "Parallel branches of the graph would share one conversation, and see each other's messages. "
                    "Give each its own with as_node(thread_id=...), a key of the state or a function of it."
                )
            if past.edited_in_pause or reply_id in message.later_ids:
                # The message may be a repeat, which only its thread can tell. This fails if that was erased.
                await answer(resume_request(thread_id, request.user))
        run = await answer(request)
        return update(await _pause_while_waiting(run, answer, request.user, caught_up=False))

    def _message(self, state: Any) -> CustomerMessage:
        found = _read("message", self.wiring.get("message", "messages"), state)
        if isinstance(found, list | tuple) and not _is_content(found):
            message = _last_from_customer(found)
        else:
            message = CustomerMessage(found, identity=[], listed=False)
        request_id = self._read("request_id", state)
        if request_id not in (None, ""):
            message = message._replace(identity=[str(request_id)])
        if not message.identity:
            raise RunError(
                "The message has no id, so a replay of this step could not be told from a new message. "
                "Keep messages with add_messages, as MessagesState does, or pass as_node(request_id=...)."
            )
        return message

    def _thread_id(self, state: Any) -> str | None:
        if "thread_id" in self.wiring:
            thread_id: str | None = self._read("thread_id", state)
            return thread_id
        execution = get_runtime().execution_info
        if execution is None or execution.thread_id is None:
            return None
        # A thread belongs to one agent, and a graph may have several.
        prefix = "" if self.agent_name == "default" else f"{self.agent_name}:"
        return f"{prefix}{execution.thread_id}"

    def _output(self, message: CustomerMessage, reply_id: str) -> Callable[[Run], Any]:
        output = self.wiring.get("output", self.wiring.get("message", "messages"))
        if "output" not in self.wiring and not (message.listed and isinstance(output, str)):
            raise RunError("The reply has nowhere to go. Pass as_node(output=...) a key of the state or a function.")
        if callable(output):
            return output
        if message.listed:
            return lambda run: {output: [AIMessage(run.reply, id=reply_id)] if run.reply else []}
        return lambda run: {output: run.reply}

    def _read(self, option: str, state: Any) -> Any:
        source: Any = self.wiring.get(option)
        return None if source is None else _read(option, source, state)


async def _pause_while_waiting(run: Run, answer: Answer, user: str | None, *, caught_up: bool) -> Run:
    """Pause the graph while an action waits. `caught_up` says that `run` is of the thread's latest turn.

    `interrupt` returns once for each wake-up so far. All are taken, even when nothing waits: one left over would
    answer the next interrupt of a subgraph, which may be a question of the user's own.
    """
    while True:
        try:
            interrupt({"thread_id": run.thread_id, "reply": run.reply, "pending": [each.id for each in run.pending]})
        except GraphInterrupt:
            if run.status == "waiting" or run.pending:
                raise
            if caught_up or run.reply:
                return run
        if not caught_up:
            # The customer may have written since, and then the outcome is told in a later turn than this step's.
            run, caught_up = await answer(resume_request(run.thread_id, user)), True


def _read(option: str, source: Source, state: Any) -> Any:
    if callable(source):
        return source(state)
    try:
        return state[source] if isinstance(state, Mapping) else getattr(state, source)
    except (KeyError, AttributeError):
        raise RunError(f"The state has no {source!r}. as_node({option}=...) takes a key or a function.") from None


def content_of(message: BaseMessage) -> Content:
    """The message's text, or its parts in OpenAI's form, whichever of LangChain's forms they came in."""
    for part in message.content if isinstance(message.content, list) else ():
        # LangChain would make other messages of these, and drop them or the rest without a word.
        if isinstance(part, Mapping) and part.get("type") in ("tool_use", "tool_result"):
            raise InvalidMessage(f"A customer's message holds text and pictures, not a {part['type']}.")
    try:
        content: Content = convert_to_openai_messages(message)["content"]
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise InvalidMessage(f"The message can't be read: {str(error).splitlines()[0]:.200}") from None
    return content


def identity_of(message: BaseMessage) -> str:
    """What tells a message from an edit of it."""
    content = content_of(message)
    return storable(str(message.text) if isinstance(content, str) else repr(content))


def _is_content(found: Any) -> bool:
    """Whether this is one message's parts, rather than a list of messages."""
    return any(isinstance(each, Mapping) and each.get("type") in ("text", "image_url") for each in found)


def _last_from_customer(messages: Any) -> CustomerMessage:
    later_ids: list[str | None] = []
    for each in reversed(messages):
        [message] = convert_to_messages([each])
        if isinstance(message, HumanMessage):
            # A message that was edited keeps its id, but is a new one.
            identity = [message.id, identity_of(message)] if message.id else []
            return CustomerMessage(content_of(message), identity, listed=True, later_ids=tuple(later_ids))
        later_ids.append(message.id)
    raise RunError("The state has no message from the customer, so the agent has nothing to answer.")
