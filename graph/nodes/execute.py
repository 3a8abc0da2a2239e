"""Runs what may run: a reply's reads all together, and its actions through the gate, one after another."""

import asyncio
from dataclasses import replace as with_fields
from functools import partial

from msgspec.structs import replace

from ...approvals.action import Status
from ...approvals.gate import execution
from ...approvals.gate.admission import CheckedCall
from ...tools.errors import BadCall
from ...tools.execution.caller import in_thread
from ...tools.execution.executor import CallResult, read
from ...tools.execution.results import error_text
from ..context import RunContext
from ..events import Result
from ..state.calls import ThreadAction
from ..state.thread import Thread
from . import reports
from .built_in import BUILT_IN, first_part
from .guard import check_call

# Waiting a little longer than a lease lasts outlives that of a crashed process.
BUSY_MARGIN_SECONDS = 2


def has_work(context: RunContext) -> bool:
    thread = context.thread
    if thread.transcript.unanswered() and (thread.must_hand_off or _waiting_reads(thread)):
        return True
    return bool(thread.calls.own and (_next_action(context) or reports.news(thread)))


async def run_all(context: RunContext) -> None:
    thread, patience = context.thread, context.setup.lease_seconds + BUSY_MARGIN_SECONDS
    await _run_reads(context)
    while action := _next_action(context):
        entry = replace(action.entry, seen_at=thread.lease.now)
        advance = partial(execution.advance, context.setup.gate, context.caller, entry)
        action.entry = await in_thread(partial(advance, for_result=patience, for_turn=patience))
        action.tried = _standing(thread, action)
    news = reports.news(thread)
    for action in news:
        text = reports.tell(thread, action, context.setup.tools)
        context.caller.emit(Result(action.entry.tool, text, action.entry.public()))
    if thread.must_hand_off or any(action.entry.status == Status.ACCEPTED for action in news):
        # The other calls may take days to end, and must not keep the customer from a person or from an answer.
        reports.answer_all(thread, context.setup.tools)
    await thread.hear_staff()


def _next_action(context: RunContext) -> ThreadAction | None:
    thread = context.thread
    for action in thread.calls.unfinished():
        can_move = execution.next_move(context.setup.gate, action.entry, thread.lease.now)
        if can_move and action.tried != _standing(thread, action):
            return action
    return None


def _standing(thread: Thread, action: ThreadAction) -> object:
    """Until this changes, the gate would only say again that the action must wait."""
    batch = action.entry.batch
    others = [other.entry.status for other in thread.calls.own.values() if batch and other.entry.batch == batch]
    return action.entry.revision, others


def _waiting_reads(thread: Thread) -> dict[int, dict[str, str]]:
    calls = thread.transcript.unanswered()
    for action in thread.calls.own.values() if calls else ():
        calls.pop(action.result_seq, None)
    return calls


async def _run_reads(context: RunContext) -> None:
    reads = []
    for seq, call in _waiting_reads(context.thread).items():
        if call["name"] in BUILT_IN:
            _answer(context, seq, call["name"], await BUILT_IN[call["name"]].call(context, call["arguments"]))
        else:
            reads.append(_run_read(context, seq, call["name"], call["arguments"]))
    if len(reads) == 1:
        await reads[0]
    elif reads:
        # Every read ends soon after a stop, so none is left behind.
        for error in filter(None, await asyncio.gather(*reads, return_exceptions=True)):
            raise error


async def _run_read(context: RunContext, seq: int, name: str, arguments: str) -> None:
    try:
        call, result = await in_thread(partial(_read, context, seq, name, arguments))
    except BadCall as error:
        _answer(context, seq, name, error_text(str(error)))
    else:
        _answer(context, seq, name, first_part(context, call.spec, seq, result.text))
        if result.handoff is not None:
            context.thread.hand_off(seq, result.handoff)


def _read(context: RunContext, seq: int, name: str, arguments: str) -> tuple[CheckedCall, CallResult]:
    gate = context.setup.gate
    # Another process may have stored the call, with other tools than these. Then it passes the guard again.
    call = context.checked_reads.pop(seq, None) or check_call(context, name, arguments)
    if gate.policy.records(call.spec):
        raise BadCall(f"{name} was changed before it could run. Call it again.")
    tool_context = with_fields(call.context, idempotency_key=f"{context.thread.id}/{seq}")
    return call, read(call.spec, call.arguments, tool_context, context.caller, gate.trace)


def _answer(context: RunContext, seq: int, tool: str, text: str) -> None:
    context.thread.transcript.answer(seq, text)
    context.caller.emit(Result(tool, text))
