"""One run: take the lease, drive the graph until the thread is done or waits, and let go."""

import asyncio
import itertools
import logging
import time
import weakref
from functools import partial

from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.config import merge_configs, var_child_runnable_config
from langgraph.types import StreamMode

from ..approvals.notify.outbox import announce
from ..storage import StorageError, Transaction
from ..storage.values import storable
from ..tools.execution.caller import Stopped
from ..tools.execution.retries import backoff
from .context import AgentSetup, NodeRan, Proposal, RunCaller, RunContext
from .errors import DatabaseUnavailable, RunError, ThreadBusy
from .events import End, Run, RunStatus, Waiting
from .nodes.execute import BUSY_MARGIN_SECONDS
from .request import Request
from .state import opening
from .state.calls import all_actions
from .state.checkpointer import LEASED
from .state.thread import Thread
from .state.transcript import Transcript
from .workflow import Graph, State, next_step

log = logging.getLogger("signoff.graph")


async def answer(setup: AgentSetup, graph: Graph, caller: RunCaller, request: Request) -> Run:
    """Carry out a host's request."""
    try:
        thread, repeats = await _wait_for_lease(setup, caller, request)
        return await _drive(RunContext(setup, thread, caller), graph, repeats=repeats, resumed=request.message is None)
    except StorageError as error:
        raise DatabaseUnavailable(str(error), request.thread_id) from error
    except Stopped:
        message = "The agent was closed during the run. Resume the thread, or send the request again, on a new one."
        raise RunError(message, request.thread_id) from None


async def resume_if_due(setup: AgentSetup, graph: Graph, caller: RunCaller, thread_id: str) -> Run | None:
    """None if another process was quicker, or if the run failed, which is logged."""
    thread = await setup.database.submit(lambda tx: opening.if_due(tx, setup, thread_id))
    if thread is None:
        return None
    try:
        return await _drive(RunContext(setup, thread, caller), graph, resumed=True, loaded=False)
    except Stopped:
        return None
    except Exception as error:
        expected = isinstance(error, RunError | StorageError)
        log.error("Thread %s could not be resumed: %s", thread_id, error, exc_info=not expected)
        return None


async def _wait_for_lease(setup: AgentSetup, caller: RunCaller, request: Request) -> tuple[Thread, int | None]:
    deadline = time.monotonic() + setup.lease_seconds + BUSY_MARGIN_SECONDS
    for tries in itertools.count(1):
        opened = await setup.database.submit(lambda tx: opening.for_request(tx, setup, request))
        if opened.thread is not None:
            return opened.thread, opened.repeats
        if time.monotonic() > deadline:
            break
        async with caller.may_stop():
            await asyncio.sleep(backoff(tries, first=0.005, longest=0.1))
    refused = "The message was not accepted. " if request.message and opened.repeats is None else ""
    raise ThreadBusy(f"Another run holds thread {opened.thread_id!r}. {refused}Try again.", opened.thread_id)


async def _drive(
    context: RunContext, graph: Graph, *, resumed: bool, repeats: int | None = None, loaded: bool = True
) -> Run:
    thread, run, proposal = context.thread, None, None
    thread.lease.keep_alive()
    try:
        if not loaded:
            await thread.commit(thread.load)
        _report(context, None)
        # A decision may land at any moment, so the commit that would release the lease looks once more.
        while run is None:
            # After a proposal that was not stored as it stood, the checkpoint must be made again.
            if proposal or not _is_at_rest(context):
                await _advance(context, graph)
            proposal, context.proposal = context.proposal, None
            run = await thread.commit(partial(_finish, context, proposal, resumed, repeats))
            if proposal:
                proposal.report()
    except Exception as error:
        if isinstance(error, RunError):
            error.thread_id = thread.id
        await thread.give_up(None if isinstance(error, Stopped) else storable(str(error) or repr(error))[:1000])
        raise
    finally:
        thread.lease.let_go()
    context.retract_unsaid()
    if not thread.transcript.is_plain or thread.unsaid:
        # Staff may have written, or taken over, after the last node.
        _report(context, None)
    if run.pending:
        context.caller.emit(Waiting(run.pending))
    context.caller.emit(End(run))
    return run


def _is_at_rest(context: RunContext) -> bool:
    step = next_step(context)
    return step == "__end__" or (step == "approval" and context.thread.is_interrupted)


async def _advance(context: RunContext, graph: Graph) -> None:
    thread = context.thread
    if not thread.is_interrupted:
        thread.checkpoint = None
    # Any input but None starts at `route`.
    start = None if thread.is_interrupted else State()
    # No checkpoint is needed between the graph's steps, since messages are committed with the ledger.
    modes: StreamMode | list[StreamMode] = "updates" if context.caller.after_node else []
    # LangGraph's loop refers to itself. It would keep the thread's messages and pictures until a garbage collection.
    weak = weakref.proxy(context)
    async for chunk in graph.astream(start, _config(context), context=weak, durability="exit", stream_mode=modes):
        for node in chunk.keys() & graph.nodes.keys():
            _report(context, node)


def _report(context: RunContext, node: str | None) -> None:
    if context.caller.after_node:
        context.caller.after_node(NodeRan(node, context.thread.transcript.numbered()))


def _config(context: RunContext) -> RunnableConfig:
    """Callbacks, tags and metadata of a calling chain or graph carry over. Its thread and its checkpointer don't."""
    ambient = (var_child_runnable_config.get() or {}) | (context.caller.config or {})
    config: RunnableConfig = {key: ambient[key] for key in ("callbacks", "tags", "metadata") if key in ambient}  # type: ignore[assignment]
    var_child_runnable_config.set(config.copy())
    if context.setup.callbacks:
        config = merge_configs(config, {"callbacks": context.setup.callbacks})
    config["configurable"] = {"thread_id": context.thread.id, LEASED: weakref.proxy(context.thread)}
    config["recursion_limit"] = 5 * context.setup.max_rounds + 100
    return config


def _finish(
    context: RunContext, proposal: Proposal | None, resumed: bool, repeats: int | None, tx: Transaction
) -> Run | None:
    """Release the thread and say how it stands, unless there is more to do."""
    thread = context.thread
    if proposal and not proposal.enter(tx):
        # Its interrupt names an action that was not made.
        thread.checkpoint = None
        return None
    if next_step(context) not in ("approval", "__end__"):
        return None
    status = _status(thread)
    replies = [text for text in context.replies if text not in thread.unsaid]
    if thread.taken_by is None:
        replies.append(thread.transcript.reply_to())
    reply = "\n\n".join(dict.fromkeys(filter(None, replies)))
    # A hand-off has its own notification, with the reply in it.
    if context.rounds and resumed and reply and not thread.handed_off:
        announce(tx, "reply", agent=thread.agent, thread_id=thread.id, user=thread.user, status=status, reply=reply)
    if repeats is not None:
        thread.flush(tx)
        reply = Transcript.load(tx, thread.id, repeats).reply_to(repeats)
    if thread.taken_by is not None:
        # The model is not asked, and without this each run would load more than the last.
        thread.transcript.fit(context.setup.max_context_tokens)
    thread.release(tx, status)
    latest = [action.entry.public() for action in thread.calls.own.values()]
    read_all = partial(all_actions, context.setup.database, thread.id, thread.transcript.end, latest)
    pending = [action for action in latest if action.is_open]
    return Run(thread.id, status, reply, read_all if thread.calls.has_settled else latest, context.usage, pending)


def _status(thread: Thread) -> RunStatus:
    if thread.handed_off or thread.taken_by is not None:
        return "handoff"
    return "waiting" if thread.calls.waiting() else "done"
