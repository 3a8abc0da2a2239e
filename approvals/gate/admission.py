"""From what a model proposes to a checked call, and from that to an action in the ledger."""

import logging
from datetime import timedelta
from typing import NamedTuple

from ...storage import Transaction
from ...storage.digests import fingerprint
from ...storage.values import json_text, new_token, storable
from ...tools import ToolContext, ToolSpec
from ...tools.arguments import Arguments
from ...tools.errors import BadCall
from ...tools.execution.caller import Caller
from ...tools.execution.hooks import Hooks
from ..action import Status
from ..audit import chain
from ..ledger import proposals, store
from ..ledger.entry import Entry, argument_fields
from ..ledger.revisions import Judgement
from ..policy import Call
from ..rule import Rule
from .setup import GateSetup

log = logging.getLogger("signoff.approvals")

AUDITED_CHARS = 10_000
QUICK_CHARS = 500


class CheckedCall(NamedTuple):
    """A call to a tool that this user may use, with arguments that fit it. `raw` is how they were sent."""

    spec: ToolSpec
    arguments: Arguments
    context: ToolContext
    raw: object

    @property
    def action_id(self) -> str:
        """The id that its action gets, if it makes one."""
        assert self.context.idempotency_key is not None
        return self.context.idempotency_key

    def fingerprints(self, agent: str) -> tuple[str, str | None]:
        """That of its arguments, and that of them as they were asked for if those differ."""
        scope = agent, self.context.user, self.context.thread_id, self.spec.name, self.context.data
        asked = self.arguments.asked
        return fingerprint(*scope, self.arguments.shown), None if asked is None else fingerprint(*scope, asked)


class Batch(NamedTuple):
    """Where a call stands in a reply of an agent's model. `id` is None if it is the reply's only action."""

    id: str | None
    position: int


def is_quick(setup: GateSetup, tool: str, raw: str) -> bool:
    """Whether checking and judging this call runs none of the application's code, and takes no time to speak of."""
    spec = setup.tools.get(tool)
    if spec is None or len(raw) > QUICK_CHARS or not spec.reads_quickly or spec.fill_from_user or setup.allow:
        return False
    has_hooks = spec.check or spec.preview or not isinstance(setup.policy.given_for(spec), Rule)
    return not (has_hooks and setup.policy.records(spec))


def check(
    setup: GateSetup, caller: Caller, context: ToolContext, tool: str, raw: object, user_message: str = ""
) -> CheckedCall:
    """Raises `BadCall`, whose text tells the model what to correct."""
    spec = setup.tools.get(tool)
    if spec is None or not Hooks(spec, context, caller).allow(setup.allow):
        offered = setup.offered_to(context)
        # This raises. A tool that is hidden must look just like one that is missing.
        spec = setup.tools.find(tool, lambda other: other.name != tool and (offered is None or offered(other)))
    return CheckedCall(spec, spec.read(raw, user_message), context, raw)


def judge(setup: GateSetup, spec: ToolSpec, arguments: Arguments, context: ToolContext, hooks: Hooks) -> Judgement:
    """Ask the tool's check, its preview and the policy. Raises `Refusal` or `HookFault`."""
    hooks.check(arguments)
    preview = hooks.preview(arguments)
    call = Call(spec.name, arguments.shown, context.user, dict(context.data), preview)
    return Judgement(
        spec.effect, spec.stored_schema, arguments, preview, setup.policy.rule_for(spec, call, hooks, arguments)
    )


def judge_new(setup: GateSetup, caller: Caller, call: CheckedCall) -> Judgement:
    judgement = judge(setup, call.spec, call.arguments, call.context, Hooks(call.spec, call.context, caller))
    if judgement.rule.confirm and call.context.user is None:
        raise BadCall("This needs the customer's confirmation, and nobody is signed in. Ask them to sign in.")
    return judgement


def admit(
    tx: Transaction, setup: GateSetup, call: CheckedCall, judgement: Judgement, batch: Batch | None = None
) -> tuple[Entry, bool]:
    """The call's action, and whether it is new. A duplicate of an unfinished action makes no second one."""
    context, spec = call.context, call.spec
    store.lock_user(tx, context.user)
    final, first = call.fingerprints(setup.name)
    if twin := proposals.duplicate(tx, final, first):
        log.warning("A call in thread %s repeats action %s, so it makes no new one.", context.thread_id, twin.id)
        return twin, False
    draft = Entry(
        id=call.action_id,
        agent=setup.name,
        thread_id=context.thread_id,
        tool=spec.name,
        label=spec.label,
        effect=spec.effect,
        user=context.user,
        data=dict(context.data),
        # The calls of one reply are listed, and run, in their order.
        created_at=tx.moment + timedelta(microseconds=batch.position if batch else 0),
        status=Status.PENDING,
        preview=judgement.preview,
        rule=judgement.rule,
        schema=judgement.schema,
        fingerprint=final,
        first_fingerprint=first,
        salt=new_token(),
        batch=batch and batch.id,
        watched=batch is not None,
        **argument_fields(call.arguments),
    )
    raw = None if spec.has_secrets else call.raw if isinstance(call.raw, str) else None
    return proposals.propose(tx, draft, raw and storable(raw)), True


def record_refusal(tx: Transaction, setup: GateSetup, context: ToolContext, tool: str, raw: object, error: str) -> None:
    spec = setup.tools.get(tool)
    # Arguments that were not understood can't be masked one by one.
    may_be_secret = spec.has_secrets if spec else any(other.has_secrets for other in setup.tools)
    facts = {"tool": _audited(tool), "raw_arguments": None if may_be_secret else _audited(raw), "error": error}
    chain.record(tx, "refused", actor="guard", user=context.user, thread_id=context.thread_id, **facts)


def _audited(value: object) -> str:
    try:
        text = value if isinstance(value, str) else json_text(value)
    except (TypeError, ValueError, RecursionError):
        text = f"a Python {type(value).__name__} that is not JSON"
    return storable(text[:AUDITED_CHARS])
