"""One `Gate.call`, from its key to its outcome."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from ...storage import Transaction
from ...tools import ToolContext
from ...tools.errors import BadCall
from ...tools.execution.caller import Caller, Stopped
from ...tools.execution.executor import read
from ...tools.execution.results import error_text, json_excerpt
from ...tools.spec import DEFAULT_RESULT_CHARS
from ..action import NOT_STARTED, Status
from ..briefing import excerpts
from ..briefing.excerpts import Passed
from ..ledger import proposals, store
from ..ledger.entry import Entry
from ..ledger.revisions import Judgement
from . import admission, execution
from .admission import CheckedCall
from .attempt import Attempt
from .keys import Key, KeyReused
from .outcome import Outcome, outcome_status, report
from .setup import GateClosed, GateSetup

# How long a call waits for the result of its action when another process is running it.
RESULT_WAIT_SECONDS = 2
# Through a gate the model can't page on in a result, so by default it gets much more at once than from an agent.
RESULT_CHARS = 100_000


@dataclass
class KeyedCall:
    setup: GateSetup
    caller: Caller
    key: Key
    context: ToolContext
    tool: str
    raw: object
    passed: Passed | None

    def run(self, *, is_looked_up: bool = False) -> Outcome:
        """`is_looked_up` says that the key has just been found to be free."""
        setup = self.setup
        try:
            entry = self._new() if is_looked_up else self._known() or self._new()
        except BadCall as error:
            return setup.database.write(partial(self._refuse, error))
        if isinstance(entry, Outcome):
            return entry
        if self.passed and entry.status in NOT_STARTED and entry.id != self.context.idempotency_key:
            setup.database.write(partial(excerpts.extend, action_id=entry.id, passed=self.passed))
        for_turn = setup.lease_seconds + RESULT_WAIT_SECONDS
        return outcome_of(
            setup, execution.advance(setup, self.caller, entry, for_result=RESULT_WAIT_SECONDS, for_turn=for_turn)
        )

    def _known(self) -> Entry | None:
        """A repeat asks no hook, which would now judge a world that the first call has changed."""
        try:
            with self.setup.database.read() as tx:
                return self.key.find(tx)
        except KeyReused:
            spec = self.setup.tools.get(self.tool)
            # It may be the same call in another spelling, which shows only once its arguments are read.
            if spec is None or not self.setup.policy.records(spec):
                raise
            return None

    def _new(self) -> Entry | Outcome:
        setup = self.setup
        said = self.passed.last_from_customer if self.passed else ""
        call = admission.check(setup, self.caller, self.context, self.tool, self.raw, said)
        if not setup.policy.records(call.spec):
            result = read(call.spec, call.arguments, self.context, self.caller, setup.trace)
            succeeded = result.status == "succeeded"
            return Outcome("succeeded" if succeeded else "failed", _shortened(setup, self.tool, result.text))
        try:
            judgement = admission.judge_new(setup, self.caller, call)
        except BadCall:
            # A hook may refuse only because this very call is under way.
            if entry := setup.database.write(partial(self._join, call)):
                return entry
            raise
        self.caller.check()
        asked_at = time.monotonic()
        entry, is_new = setup.database.write(partial(self._admit, call, judgement))
        if is_new and entry.status == Status.RUNNING:
            return outcome_of(setup, Attempt(setup, self.caller, call.spec, entry).run(asked_at))
        return entry

    def _admit(self, call: CheckedCall, judgement: Judgement, tx: Transaction) -> tuple[Entry, bool]:
        store.lock_user(tx, self.context.user)
        if known := self.key.find(tx, call.fingerprints(self.setup.name)):
            return known, False
        entry, is_new = admission.admit(tx, self.setup, call, judgement)
        self.key.remember(tx, entry)
        if is_new and self.passed:
            excerpts.keep(tx, entry.id, self.passed)
        if is_new and entry.status == Status.APPROVED and not (call.spec.check or call.spec.preview):
            # The policy has only just said yes, and no order or balance must be read again: one commit will do.
            entry = execution.begin(tx, entry, self.setup, call.spec)
        return entry, is_new

    def _join(self, call: CheckedCall, tx: Transaction) -> Entry | None:
        store.lock_user(tx, self.context.user)
        fingerprints = call.fingerprints(self.setup.name)
        if known := self.key.find(tx, fingerprints):
            return known
        if twin := proposals.duplicate(tx, *fingerprints):
            self.key.remember(tx, twin)
        return twin

    def _refuse(self, error: BadCall, tx: Transaction) -> Outcome:
        admission.record_refusal(tx, self.setup, self.context, self.tool, self.raw, str(error))
        return Outcome("refused", error_text(str(error)))


def while_open(setup: GateSetup, caller: Caller, work: Callable[[], Outcome]) -> Outcome:
    """Do `work` as a call that closing the gate stops, and waits for."""
    activity = setup.activity
    activity.enter(activity.calls, caller)
    try:
        setup.deliver()
        return work()
    except Stopped:
        raise GateClosed from None
    finally:
        activity.leave(activity.calls, caller)


def outcome_of(setup: GateSetup, entry: Entry) -> Outcome:
    return Outcome(outcome_status(entry), report(entry, partial(_shortened, setup, entry.tool)), entry.public())


def _shortened(setup: GateSetup, tool: str, text: str) -> str:
    spec = setup.tools.get(tool)
    chosen = spec is not None and spec.max_result_chars != DEFAULT_RESULT_CHARS
    return json_excerpt(text, spec.max_result_chars if spec and chosen else RESULT_CHARS)
