"""The guard: nothing that a model proposes reaches a tool or a person except through here."""

import re
from dataclasses import dataclass
from functools import partial
from typing import Any

from ...approvals.gate import admission
from ...approvals.gate.admission import Batch, CheckedCall
from ...approvals.ledger.revisions import Judgement
from ...storage import Transaction
from ...storage.values import json_copy, json_text, new_id
from ...tools.errors import BadCall
from ...tools.execution.caller import in_thread
from ...tools.execution.results import error_text
from ...tools.schema.strict_json import parse
from ..context import Proposal, RunContext
from ..events import Checked, Refused
from ..models import Call, Reply
from ..state.transcript import Message, Transcript
from . import reports
from .built_in import BUILT_IN, READ, WITHDRAW

MAX_CALLS = 128

_AFTER_REFUSAL = "Not run, because an earlier call of this reply was refused. Call it again if it still applies."
_COMMITTING = (READ.name, WITHDRAW.name)
_PROVIDERS_ID = re.compile(r"(?!c[0-9]{8}\Z)[A-Za-z0-9_.:-]{1,64}")


@dataclass
class _Verdict:
    call: Call
    error: str | None = None
    args: dict[str, Any] | None = None
    # A built-in tool has neither, and a read has no judgement.
    checked: CheckedCall | None = None
    judgement: Judgement | None = None

    @property
    def needs_person(self) -> bool:
        return self.judgement is not None and (self.judgement.rule.approvals > 0 or self.judgement.rule.confirm)

    @property
    def action_id(self) -> str:
        assert self.checked is not None
        return self.checked.action_id


def check_call(context: RunContext, name: str, arguments: str) -> CheckedCall:
    """Raises `BadCall`. It runs the application's code, so keep it off the loop that all runs share."""
    said = context.thread.transcript.last_request()
    return admission.check(
        context.setup.gate, context.caller, context.tool_context(new_id("act")), name, arguments, said
    )


async def admit(context: RunContext, reply: Reply, *, is_observed: bool) -> None:
    """Add the reply to the thread, with an action for each side effect and an error for each bad call.

    `is_observed` says that someone follows the graph's steps, and may look an action up as soon as this one ends.
    """
    message, verdicts = await _judged(context, reply)
    enter, report = partial(_enter, context, message, verdicts), partial(_report, context, verdicts)
    if not is_observed and all(verdict.needs_person for verdict in verdicts):
        context.proposal = Proposal([verdict.action_id for verdict in verdicts], enter, report)
        return
    thread = context.thread
    # A commit may renumber what is unsaved, so the reply is saved now if one of its calls will commit.
    if any(verdict.judgement or verdict.call.name in _COMMITTING for verdict in verdicts):
        await thread.commit(enter)
    else:
        enter(None)
    report()
    if not thread.transcript.unanswered():
        await thread.hear_staff()


async def _judged(context: RunContext, reply: Reply) -> tuple[Message, list[_Verdict]]:
    first, *others = reply.calls
    if not others and admission.is_quick(context.setup.gate, first.name, first.arguments):
        context.caller.check()
        return _judge_reply(context, reply)
    async with context.caller.may_stop():
        return await in_thread(partial(_judge_reply, context, reply))


def _judge_reply(context: RunContext, reply: Reply) -> tuple[Message, list[_Verdict]]:
    if len(reply.calls) > MAX_CALLS:
        error = f"None of these {len(reply.calls)} calls ran: the limit is {MAX_CALLS} in one reply."
        verdicts = [_Verdict(reply.calls[0], error)]
    else:
        verdicts = [_judge(context, call) for call in reply.calls]
    return _well_formed(reply, [verdict.call for verdict in verdicts], context.thread.transcript), verdicts


def _judge(context: RunContext, call: Call) -> _Verdict:
    verdict, gate = _Verdict(call), context.setup.gate
    try:
        if call.name in BUILT_IN:
            verdict.args = BUILT_IN[call.name].schema.read(call.arguments)
            return verdict
        verdict.checked = check_call(context, call.name, call.arguments)
        verdict.args = verdict.checked.arguments.masked
        if gate.policy.records(verdict.checked.spec):
            verdict.judgement = admission.judge_new(gate, context.caller, verdict.checked)
    except BadCall as error:
        verdict.error = str(error)
    return verdict


def _enter(context: RunContext, message: Message, verdicts: list[_Verdict], tx: Transaction | None) -> bool:
    """A reply and its actions are stored together, so a crash leaves both or neither. False unless all are taken."""
    if context.thread.overtaken:
        context.thread.unsaid.append(message["content"] or "")
        return False
    reply_seq = context.thread.transcript.append(message)
    batch_id = new_id("batch") if sum(verdict.judgement is not None for verdict in verdicts) > 1 else None
    gated_call_refused = False
    for position, verdict in enumerate(verdicts):
        seq, is_in_this_reply = reply_seq + 1 + position, False
        if verdict.judgement and gated_call_refused and verdict.judgement.rule.approvals == 0:
            verdict.error = _AFTER_REFUSAL
        elif verdict.judgement and tx:
            is_in_this_reply = _propose(tx, context, verdict, reply_seq, Batch(batch_id, position))
        elif verdict.checked and not verdict.error:
            context.checked_reads[seq] = verdict.checked
        if verdict.error:
            _refuse(context, seq, verdict.call, verdict.error)
            gated_call_refused |= _may_be_gated(context, verdict.call) and not is_in_this_reply
    return not any(verdict.error for verdict in verdicts)


def _report(context: RunContext, verdicts: list[_Verdict]) -> None:
    if context.thread.overtaken:
        return
    for verdict in verdicts:
        name = verdict.call.name
        if context.caller.hear:
            # A copy, since the listener could change it while the action is yet to run.
            args = json_copy(verdict.args or {})
            context.caller.emit(Refused(name, verdict.error) if verdict.error else Checked(name, args))
        if context.offer and verdict.checked and name not in context.offer.names:
            context.offer = None


def _propose(tx: Transaction, context: RunContext, verdict: _Verdict, reply_seq: int, batch: Batch) -> bool:
    """Make the call's action, or refuse it as a duplicate. Says whether the action belongs to this reply."""
    assert verdict.checked is not None and verdict.judgement is not None
    calls, seq = context.thread.calls, reply_seq + 1 + batch.position
    entry, is_new = admission.admit(tx, context.setup.gate, verdict.checked, verdict.judgement, batch)
    if not is_new:
        verdict.error = reports.repeat_of(entry)
    if entry.id not in calls.own and entry.id not in calls.repeated:
        calls.add(tx, entry, reply_seq, seq, repeat=not is_new)
    return entry.id in calls.own and calls.own[entry.id].reply_seq == reply_seq


def _refuse(context: RunContext, seq: int, call: Call, error: str) -> None:
    gate, thread, who = context.setup.gate, context.thread, context.tool_context()
    thread.transcript.answer(seq, error_text(error))
    thread.defer(lambda tx: admission.record_refusal(tx, gate, who, call.name, call.arguments, error))


def _may_be_gated(context: RunContext, call: Call) -> bool:
    spec = context.setup.tools.get(call.name)
    return call.name not in BUILT_IN if spec is None else context.setup.gate.policy.may_gate(spec)


def _well_formed(reply: Reply, calls: list[Call], transcript: Transcript) -> Message:
    """The reply as every provider takes it back: distinct ids, plain names, and arguments that are a JSON object."""
    taken = {message.get("tool_call_id") for message in transcript.newest_first()}
    entries = []
    for seq, call in enumerate(calls, transcript.end + 1):
        # Nine letters and digits is the one form that no provider refuses.
        call_id = call.id if call.id not in taken and _PROVIDERS_ID.fullmatch(call.id or "") else f"c{seq:08d}"
        taken.add(call_id)
        try:
            arguments = json_text(parse(call.arguments))
        except BadCall:
            arguments = "{}"
        name = re.sub(r"[^A-Za-z0-9_-]", "_", call.name[:64]) or "unnamed"
        function = {"name": name, "arguments": arguments}
        entries.append({**call.extras, "id": call_id, "type": "function", "function": function})
    return {**reply.extras, "role": "assistant", "content": reply.text or None, "tool_calls": entries}
