"""The agent: the one object that a host program talks to."""

import asyncio
import weakref
from collections.abc import AsyncGenerator, Callable, Generator
from contextlib import aclosing
from functools import partial
from types import EllipsisType
from typing import Any, Self, Unpack

from langchain_core.callbacks import Callbacks
from langchain_core.runnables import Runnable

from ..approvals.approver import Approver
from ..approvals.gate.backlog import ActionBacklog, Backlog
from ..approvals.gate.gate import Gate
from ..approvals.gate.setup import Allow
from ..approvals.names import require_positive
from ..approvals.notify.receivers import Receivers
from ..approvals.policy import Rules
from ..storage import conversations
from ..storage.conversations import Picture
from ..storage.values import storable
from ..tools import Registry
from ..tools.execution.caller import running_loop, see_through
from ..tools.routing.router import Router
from . import customer_view, workflow
from .as_node import AgentNode, Wiring
from .background import Runner
from .content import Content
from .context import AgentSetup, RunCaller, SystemPrompt
from .errors import RunError
from .events import Event, Run
from .models import Model
from .nodes.model import SYSTEM_PROMPT
from .public_graph import PublicGraph
from .request import Options, Request, checked_name, message_request, resume_request
from .state import opening, staff
from .state.checkpointer import Saver
from .state.listing import ThreadSummary, list_threads
from .state.transcript import Message, Transcript, in_full
from .tracing import traced


class Agent:
    """A tool-calling agent whose side effects are checked, signed off and run at most once.

    One agent serves any number of threads at once, from any Python thread or event loop.

    Args:
        model: A model's name for OpenAI's API, or any LangChain chat model.
        tools: What the model may call.
        db: A SQLAlchemy URL for SQLite or PostgreSQL. By default `SIGNOFF_DB`, else `sqlite:///signoff.db`.
        name: Keeps this agent's threads and actions apart from those of others in the same database.
        system_prompt: Replaces the default, which is two sentences on not inventing facts. It is text, or a function
            from a `ToolContext` to text, which is called once in each run that asks the model.
        router: Picks the tools to offer. By default `Router(tools)`.
        policy: Maps a tool's name, or `"*"` for any other gated tool, to a `Rule` or to a function from the call to
            one. By default a gated tool needs one approval.
        allow: `allow(spec, context)` returns True if this user may use the tool, and False to hide it.
        notify: Who is told of what happens: functions, `Callback`s, `Webhook`s or `Slack`s.
        max_rounds: How many replies the model may give in one run. Past that, the run ends as `handoff`.
        max_context_tokens: About how much of a long thread the model is sent.
        model_timeout: Seconds to wait for the model.
        lease_seconds: How long a crashed process keeps its thread.
        callbacks: LangChain handlers that see every run.

    Attributes:
        gate: The `Gate` through which every side effect passes.
        inbox: This agent's actions, and the decisions on them.
        graph: The LangGraph graph.
    """

    def __init__(
        self,
        model: str | Runnable[Any, Any],
        tools: Registry,
        *,
        db: str | None = None,
        name: str = "default",
        system_prompt: SystemPrompt | None = None,
        router: Router | None = None,
        policy: Rules | None = None,
        allow: Allow | None = None,
        notify: Receivers | None = None,
        max_rounds: int = 30,
        max_context_tokens: int = 32_000,
        model_timeout: float = 120,
        lease_seconds: float = 30,
        callbacks: Callbacks = None,
    ) -> None:
        if router is not None and router.tools is not tools:
            raise ValueError("The router was built on another Registry. Build it with Router(tools).")
        if not (isinstance(system_prompt, str | None) or callable(system_prompt)):
            raise TypeError(f"system_prompt is text or a function, not {type(system_prompt).__name__}.")
        prompt = SYSTEM_PROMPT if system_prompt is None else system_prompt
        require_positive(max_rounds=max_rounds, max_context_tokens=max_context_tokens, model_timeout=model_timeout)
        self.name, self.tools = checked_name("name", name), tools
        client = Model(model, timeout=model_timeout)
        self.gate = Gate(
            tools, db=db, name=name, policy=policy, allow=allow, notify=notify, lease_seconds=lease_seconds
        )
        self.gate.setup.trace = partial(traced, callbacks)
        self.inbox, self.router = self.gate.inbox, router or Router(tools)
        self._setup = AgentSetup(
            gate=self.gate.setup,
            model=client,
            router=self.router,
            system_prompt=storable(prompt) if isinstance(prompt, str) else prompt,
            max_rounds=max_rounds,
            max_context_tokens=max_context_tokens,
            callbacks=callbacks,
        )
        graph = workflow.build(Saver(self._setup.database, self.name))
        self._runner = Runner(self._setup, self.gate, workflow.entered_at_route(graph))
        self.graph = PublicGraph.of(graph, self._runner)
        # Its graph and its gate may outlive an agent that is merely dropped.
        self._finalizer = weakref.finalize(self.graph, self._runner.close, with_gate=False)
        self._finalizer.atexit = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.aclose()

    def close(self) -> None:
        """Stop any runs, which stay resumable. Wait for side effects that have begun: up to 15 s past their timeout."""
        if self._finalizer.detach():
            closing = self._runner.close(with_gate=True)
            # Blocking the loop that a side effect runs on would keep it from ever ending.
            if not self._runner.needs(running_loop()):
                closing.result()

    async def aclose(self) -> None:
        """`close` for async code."""
        if self._finalizer.detach():
            await asyncio.shield(asyncio.wrap_future(self._runner.close(with_gate=True)))

    def run(self, message: Content, **options: Unpack[Options]) -> Run:
        """Take a customer's message, and work until the thread is done or waits for a person.

        Args:
            message: What the customer wrote: text, or OpenAI's content parts of the types `text` and `image_url`.
            thread_id: The conversation. Without it, a new one starts.
            user: Who is writing, from your own sign-in. A thread takes messages only from the user who started it.
            data: JSON values for tools, their hooks and the policy. They are kept, and the model never sees them.
            request_id: Your id for the message. If this user has sent it to this thread before, nothing is added.
        """
        return self._wait(message_request(message, **options))

    def resume(self, thread_id: str, *, user: str | EllipsisType | None = ...) -> Run:
        """Continue a thread. It is safe at any time, any number of times, from any process.

        Args:
            thread_id: The conversation.
            user: If given, a thread that is not this user's is refused. None stands for a guest.
        """
        return self._wait(resume_request(thread_id, user))

    async def arun(self, message: Content, **options: Unpack[Options]) -> Run:
        """`run` for async code. Async tools run on the caller's loop, and cancelling waits for one that has begun.

        Args:
            message: What the customer wrote: text, or OpenAI's content parts.
            options: `thread_id`, `user`, `data` and `request_id`, as for `run`.
        """
        return await self._await(message_request(message, **options))

    async def aresume(self, thread_id: str, *, user: str | EllipsisType | None = ...) -> Run:
        """`resume` for async code.

        Args:
            thread_id: The conversation.
            user: If given, a thread that is not this user's is refused. None stands for a guest.
        """
        return await self._await(resume_request(thread_id, user))

    def stream(self, message: Content | None = None, **options: Unpack[Options]) -> Generator[Event, None, None]:
        """`run` as events, the last being `End`. Without a message, it resumes `thread_id`.

        Args:
            message: What the customer wrote: text, or OpenAI's content parts.
            options: `thread_id`, `user`, `data` and `request_id`, as for `run`.
        """
        yield from self._runner.stream(_request(message, options))

    async def astream(self, message: Content | None = None, **options: Unpack[Options]) -> AsyncGenerator[Event, None]:
        """`stream` for async code.

        Args:
            message: What the customer wrote: text, or OpenAI's content parts.
            options: `thread_id`, `user`, `data` and `request_id`, as for `run`.
        """
        async with aclosing(self._runner.astream(_request(message, options))) as events:
            async for event in events:
                yield event

    def as_node(self, **wiring: Unpack[Wiring]) -> Runnable[Any, Any]:
        """This agent as a node for your own `StateGraph`, whose run pauses while an action waits.

        A `MessagesState` needs no options. Each is a key of the state, or a function of it.

        Args:
            message: A text, or a list of messages whose last human one is sent. By default `"messages"`.
            request_id: What tells a new message from a replay. By default the message's id and text.
            thread_id: The agent's thread. By default your graph's.
            user: Who is writing, from your own sign-in.
            data: JSON values for tools, their hooks and the policy.
            output: The key that takes the reply, or a function from the `Run` to the node's update.
        """
        return AgentNode(self.name, self._wait, self._await, wiring)

    def resume_ready(self) -> list[Run]:
        """Resume every thread that can move: decided, expired or crashed. One that fails is logged and left."""
        return self._runner.resume_ready()

    def history(self, thread_id: str, *, user: str | EllipsisType | None = ...) -> list[Message]:
        """All of a thread's messages, in OpenAI's chat format. A `system` one is a notice to the model.

        Args:
            thread_id: The conversation.
            user: If given, a thread that is not this user's is refused. None stands for a guest.
        """
        with self._setup.database.read() as tx:
            thread = opening.look_up(tx, self.name, resume_request(thread_id, user))
            return in_full(tx, thread.id, Transcript.load(tx, thread.id).messages())

    def transcript(self, thread_id: str, *, user: str | EllipsisType | None = ...) -> list[dict[str, Any]]:
        """What the customer may see of a thread, oldest first and ready for JSON.

        Each entry has `seq`, `at`, `from` (`"customer"`, `"agent"`, `"staff"` or `"action"`) and `text`. An action
        adds its `label`, `amount` and `status` as they are now.

        Args:
            thread_id: The conversation.
            user: If given, a thread that is not this user's is refused. None stands for a guest.
        """
        with self._setup.database.read() as tx:
            thread = opening.look_up(tx, self.name, resume_request(thread_id, user))
            return customer_view.transcript(tx, thread.id)

    def picture(self, thread_id: str, id: str, *, user: str | EllipsisType | None = ...) -> Picture:
        """The `media_type` and the `content` of a picture that the customer attached.

        Args:
            thread_id: The conversation.
            id: From the `pictures` of an entry in the transcript.
            user: If given, a thread that is not this user's is refused. None stands for a guest.
        """
        with self._setup.database.read() as tx:
            thread = opening.look_up(tx, self.name, resume_request(thread_id, user))
            found = conversations.picture(tx, thread.id, checked_name("id", id))
        if found is None:
            raise RunError(f"Thread {thread_id!r} has no picture {id!r}.", thread_id)
        return found

    def take_over(self, thread_id: str, *, by: str | Approver) -> None:
        """Silence the model in a thread until `hand_back`. Messages are still stored, and approved actions still run.

        Args:
            thread_id: The conversation. A run that is in flight there loses the reply that it is waiting for.
            by: The member of staff. They replace a colleague who has the thread.
        """
        self._as_staff(staff.take_over, thread_id, by)

    def say(self, thread_id: str, text: str, *, by: str | Approver) -> None:
        """Write to the customer as a member of staff, with or without a takeover. It sends a `reply` notification.

        Args:
            thread_id: The conversation.
            text: The message. The model reads it too, as staff's.
            by: The member of staff. Neither the customer nor the model is told the name.
        """
        self._as_staff(partial(staff.say, text=text), thread_id, by)

    def hand_back(self, thread_id: str, *, by: str | Approver) -> None:
        """End a takeover or a hand-off. A worker, or `resume`, then has the model answer what staff left unanswered.

        Args:
            thread_id: The conversation.
            by: The member of staff.
        """
        self._as_staff(staff.hand_back, thread_id, by)

    def threads(
        self, *, status: str | None = None, user: str | None = None, limit: int | None = None
    ) -> list[ThreadSummary]:
        """This agent's threads, the last active first.

        Args:
            status: Only those that are `running`, `waiting`, `done`, `handoff` or `interrupted`.
            user: Only this user's.
            limit: The most to return.
        """
        return list_threads(self._setup.database, agent=self.name, status=status, user=user, limit=limit)

    def backlogs(self) -> list[Backlog]:
        """What a `Worker` does for this agent."""
        return [ActionBacklog(self._setup.gate, beside_threads=True), self._runner]

    def _as_staff(self, move: Callable[..., None], thread_id: str, by: str | Approver) -> None:
        thread_id, person = checked_name("thread_id", thread_id), by if isinstance(by, Approver) else Approver(by)
        self._setup.database.write(lambda tx: move(tx, [self.name], thread_id, person))
        self._setup.gate.deliver()

    def _wait(self, request: Request) -> Run:
        with self._runner.answering(RunCaller(), request) as future:
            return future.result()

    async def _await(self, request: Request) -> Run:
        caller = RunCaller(asyncio.get_running_loop())
        with self._runner.answering(caller, request) as future:
            return await see_through(asyncio.wrap_future(future), partial(self._runner.stop, caller))


def _request(message: Content | None, options: Options) -> Request:
    thread_id = options.get("thread_id")
    if message is None and thread_id is not None:
        return resume_request(thread_id, options.get("user", ...))
    return message_request("" if message is None else message, **options)
