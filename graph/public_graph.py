"""`agent.graph`: the compiled graph, driven as LangGraph users drive any graph.

The nodes run only under a thread's lease. So this turns a graph's input into a request, and the run into a stream.
"""

from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from contextlib import aclosing, closing
from typing import Any, NoReturn

from langchain_core.messages import AIMessageChunk, BaseMessage, convert_to_messages
from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.config import merge_configs
from langgraph.graph.state import CompiledStateGraph
from langgraph.types import Command, Interrupt

from ..storage import Database
from ..storage.digests import digest
from .as_node import content_of, identity_of
from .background import Runner
from .context import NodeRan, RunContext
from .errors import RunError
from .events import End, Event, Retracted, Text
from .request import Request, message_request, resume_request
from .state.transcript import Message, Transcript, in_full
from .workflow import Graph, State

MODES = ("values", "updates", "messages", "custom")
_OWN_ID = "signoff-message-"
# These change nothing that the caller can see: every commit is synced whatever the durability.
_HARMLESS = ("durability", "output_keys", "debug")


class PublicGraph(CompiledStateGraph[State, RunContext, State, State]):
    """Takes `{"messages": [...]}`, and in `configurable` a `thread_id`, and optionally `user` and `data`."""

    def __init__(self, *, runner: Runner, **compiled: Any) -> None:
        super().__init__(**compiled)
        self.runner = runner

    @classmethod
    def of(cls, graph: Graph, runner: Runner) -> "PublicGraph":
        return cls(runner=runner, **vars(graph))

    def stream(self, input: Any, config: RunnableConfig | None = None, **options: Any) -> Iterator[Any]:
        request, config, chunks = self._prepare(input, config, options)
        with closing(self.runner.stream(request, config, text=chunks.wants_text, nodes=True)) as events:
            for event in events:
                yield from chunks.of(event)

    async def astream(self, input: Any, config: RunnableConfig | None = None, **options: Any) -> AsyncIterator[Any]:
        request, config, chunks = self._prepare(input, config, options)
        async with aclosing(self.runner.astream(request, config, text=chunks.wants_text, nodes=True)) as events:
            async for event in events:
                for chunk in chunks.of(event):
                    yield chunk

    def bulk_update_state(self, *details: Any, **options: Any) -> NoReturn:
        raise RunError(
            "A thread's state follows from its messages and the ledger, so it can't be edited. Send a message."
        )

    async def abulk_update_state(self, *details: Any, **options: Any) -> NoReturn:
        self.bulk_update_state()

    def _prepare(
        self, input: Any, config: RunnableConfig | None, options: dict[str, Any]
    ) -> tuple[Request, RunnableConfig, "_Chunks"]:
        config = merge_configs(self.config, config)
        modes = options.pop("stream_mode", None) or self.stream_mode
        shape = {"version": options.pop("version", "v1"), "subgraphs": options.pop("subgraphs", False)}
        for name, value in options.items():
            if value and name not in _HARMLESS:
                raise RunError(f"agent.graph can't honour {name}. Put agent.as_node() in a graph of your own for that.")
        request = _request(input, config.get("configurable", {}))
        return request, config, _Chunks(self.runner.setup.database, request.thread_id, modes, **shape)


class _Chunks:
    """Turns one run's events into what LangGraph streams."""

    def __init__(self, database: Database, thread_id: str, modes: str | Sequence[str], version: str, subgraphs: bool):
        self._modes = [modes] if isinstance(modes, str) else list(modes)
        for mode in set(self._modes) - set(MODES):
            raise RunError(f"agent.graph has no stream mode {mode!r}. Use {', '.join(MODES)}, or agent.stream.")
        self._database, self._thread_id = database, thread_id
        self._names_mode, self._version, self._subgraphs = not isinstance(modes, str), version, subgraphs
        self._messages: dict[int, BaseMessage] = {}
        self._stored: dict[int, Message] = {}
        self._end = self._replies = 0
        self.wants_text = "messages" in self._modes

    def of(self, event: Event | NodeRan) -> Iterator[Any]:
        if isinstance(event, NodeRan):
            yield from self._after_node(event)
        elif isinstance(event, Text):
            piece = AIMessageChunk(content=event.text, id=f"{_OWN_ID}{self._end}-{self._replies}")
            yield from self._chunk("messages", (piece, {"langgraph_node": "model", "thread_id": self._thread_id}))
        elif isinstance(event, Retracted):
            self._replies += 1
        elif isinstance(event, End) and event.run.status == "waiting":
            pause = (Interrupt([action.id for action in event.run.pending], digest(self._thread_id)[:32]),)
            yield from self._chunk("updates", {"__interrupt__": pause})
            yield from self._values(pause)

    def _after_node(self, event: NodeRan) -> Iterator[Any]:
        found, wants_values = event.messages, "values" in self._modes
        last = max(found, default=-1)
        if wants_values and not self._stored and min(found, default=0) > 0:
            with self._database.read() as tx:
                found = Transcript.load(tx, self._thread_id).numbered(before=min(found)) | found
        # When staff join a run, its latest messages move up, or go.
        gone = [seq for seq in range(last + 1, self._end) if self._messages.pop(seq, None)]
        changed = {seq: message for seq, message in found.items() if self._stored.get(seq) is not message}
        self._stored |= changed
        self._end = last + 1
        if event.node is None and not wants_values:
            return
        new = {seq: _converted(seq, message) for seq, message in self._in_full(changed).items()}
        self._messages |= new
        if event.node is not None:
            yield from self._chunk("updates", {event.node: {"messages": list(new.values())} if new else None})
        if new or gone:
            yield from self._values()

    def _in_full(self, stored: dict[int, Message]) -> dict[int, Message]:
        if not any("staff" in message or isinstance(message["content"], list) for message in stored.values()):
            return stored
        with self._database.read() as tx:
            return dict(zip(stored, in_full(tx, self._thread_id, list(stored.values())), strict=True))

    def _values(self, pause: tuple[Interrupt, ...] = ()) -> Iterator[Any]:
        values: dict[str, Any] = {"messages": [self._messages[seq] for seq in sorted(self._messages)]}
        if self._version == "v2":
            return self._chunk("values", values, interrupts=pause)
        return self._chunk("values", values | {"__interrupt__": pause} if pause else values)

    def _chunk(self, mode: str, data: Any, **more: Any) -> Iterator[Any]:
        if mode not in self._modes:
            return
        if self._version == "v2":
            yield {"type": mode, "ns": (), "data": data, **more}
        else:
            labels = [()] * self._subgraphs + [mode] * self._names_mode
            yield (*labels, data) if labels else data


def _converted(seq: int, message: Message) -> BaseMessage:
    plain: Message = {name: message[name] for name in ("role", "tool_calls", "tool_call_id") if name in message}
    return convert_to_messages([{**plain, "content": message["content"] or "", "id": f"{_OWN_ID}{seq}"}])[0]


def _request(input: Any, place: Mapping[str, Any]) -> Request:
    if place.get("checkpoint_ns"):
        raise RunError("agent.graph can't pause another graph. Add agent.as_node() as the node instead.")
    if place.get("checkpoint_id"):
        raise RunError("A thread can't go back to a checkpoint, since its actions can't. Leave checkpoint_id out.")
    if place.get("thread_id") is None:
        raise RunError('agent.graph needs a thread: pass {"configurable": {"thread_id": ...}} as the config.')
    thread_id = str(place["thread_id"])
    if isinstance(input, Command) and (input.update or input.goto):
        raise RunError("A Command can only resume this graph: it takes no update and no goto. Decide in agent.inbox.")
    if input is None or isinstance(input, Command):
        return resume_request(thread_id, place.get("user", ...))
    new = _new_messages(input)
    if not new:
        return resume_request(thread_id, place.get("user"))
    ids = [message.id for message in new]
    request_id = digest(*ids, *map(identity_of, new)) if all(ids) else None
    return message_request(
        _content(new), thread_id=thread_id, user=place.get("user"), data=place.get("data"), request_id=request_id
    )


def _new_messages(input: Any) -> list[BaseMessage]:
    """The customer's messages. Those that this graph returned earlier may be sent along, and are in the thread."""
    if not isinstance(input, Mapping) or input.keys() != {"messages"}:
        raise RunError('agent.graph takes {"messages": [...]}, or Command(resume=...) to wake a paused thread.')
    given = input["messages"] if isinstance(input["messages"], list) else [input["messages"]]
    try:
        new = [message for message in convert_to_messages(given) if not (message.id or "").startswith(_OWN_ID)]
    except (ValueError, NotImplementedError) as error:
        raise RunError(f"The messages can't be read: {str(error).splitlines()[0]}") from None
    for message in new:
        if message.type != "human":
            raise RunError(
                f"The thread keeps its own history, so it takes no {message.type} message. Send only the customer's."
            )
    return new


def _content(messages: list[BaseMessage]) -> Any:
    contents = [content_of(message) for message in messages]
    if all(isinstance(content, str) for content in contents):
        return "\n\n".join(map(str, contents))
    return [part for each in contents for part in ([{"type": "text", "text": each}] if isinstance(each, str) else each)]
