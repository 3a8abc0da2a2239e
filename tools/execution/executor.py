"""Run a tool, and say what is known to have happened."""

import logging
import queue
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from ...storage.values import exact_json
from ..arguments import Arguments
from ..context import ToolContext
from ..errors import BadCall, NotStarted, ReportedError, ToolError
from ..schema.strict_json import brief
from .caller import Caller, Heartbeat, wait
from .evidence import Returned, read_return
from .hooks import Hooks, ids, log_error, own_copy
from .invocation import Invocation
from .results import MAX_ERROR_CHARS, cause_text, error_text, refusal_text
from .retries import may_still_arrive, pause_before_retry

if TYPE_CHECKING:
    from ..spec import ToolSpec

log = logging.getLogger("signoff.tools")

_UNKNOWN = (
    "It is not known whether this happened. A person will find out. "
    "Do not call it again, and do not say that it succeeded or failed."
)
_ADVICE = "If such an error means that nothing happened, raise ToolError, or register the tool with trust_errors=True."
_NOBODY_ASKS = (
    "The service answered HTTP 202, and the tool has no reconcile to ask how it ended. "
    "It stays accepted until gate.settle is called or a person resolves it."
)


@dataclass(frozen=True, slots=True)
class CallResult:
    """How a call ended. `text` is JSON for the model. `cause` and a `handoff`'s summary are for staff."""

    status: Literal["succeeded", "accepted", "failed", "unknown"]
    text: str
    cause: str | None = None
    still_running: bool = False
    handoff: str | None = None
    # It failed before the tool could act, for a reason that may be gone later.
    not_started: bool = False


# Runs a tool by calling its last argument, and may report that to a tracer.
Trace = Callable[["ToolSpec", Arguments, Callable[[], CallResult]], CallResult]


def untraced(spec: "ToolSpec", arguments: Arguments, run: Callable[[], CallResult]) -> CallResult:
    return run()


def read(
    spec: "ToolSpec", arguments: Arguments, context: ToolContext, caller: Caller, trace: Trace = untraced
) -> CallResult:
    """Check and run a tool that has no side effect. Raises `BadCall` if its check does not pass."""
    Hooks(spec, context, caller).check(arguments)
    return trace(spec, arguments, Attempts(spec, arguments, context, caller).run)


class Attempts:
    """All attempts at one call, and what they add up to. A call is retried only where that is safe.

    `in_doubt` says that an earlier attempt, by another process, may have happened.
    """

    def __init__(
        self,
        spec: "ToolSpec",
        arguments: Arguments,
        context: ToolContext,
        caller: Caller,
        *,
        heartbeat: Heartbeat | None = None,
        in_doubt: bool = False,
    ) -> None:
        self._spec, self._arguments, self._context = spec, arguments, context
        self._caller, self._heartbeat, self._in_doubt = caller, heartbeat, in_doubt
        self._is_read = spec.effect == "read"
        self._returned: Returned | None = None
        self._error: BaseException | None = None
        self._made = 0
        self._with_the_service = False
        self._running: list[Invocation] = []
        self._endings: queue.SimpleQueue[Invocation | None] = queue.SimpleQueue()

    def run(self, before_retry: Callable[[], bool] | None = None) -> CallResult:
        """Wait for the result. `before_retry` is asked before each further attempt, and can forbid it."""
        allowed = self._spec.attempts if self._spec.repeatable else 1
        try:
            self._attempt()
            while self._made < allowed and (pause := self._pause()) is not None:
                self._wait(pause)
                if self._returned or (before_retry and not before_retry()):
                    break
                self._attempt()
            return self._result()
        finally:
            self._cancel_reads()

    @property
    def still_running(self) -> bool:
        return bool(self._running)

    def late_results(self) -> Iterator[CallResult]:
        """After `run`, wait for the attempts that it left running. Each gives a result, up to the first success."""
        while self._running:
            settled = self._returned is not None
            if ended := self._endings.get():
                self._take(ended)
                if not settled:
                    yield self._result()

    def _attempt(self) -> None:
        self._wait(0)
        if self._returned:
            return
        self._made += 1
        try:
            call = self._spec.bind(self._arguments, own_copy(self._context))
        except BadCall as error:
            self._error = NotStarted(str(error))
            return
        attempt = Invocation(
            call, self._caller.loop, self._endings.put, finish=read_return, side_effect=not self._is_read
        )
        self._running.append(attempt)
        attempt.start()
        self._wait(self._spec.timeout, until=attempt)
        if attempt in self._running and not self._returned:
            self._time_out(attempt)

    def _time_out(self, attempt: Invocation) -> None:
        self._error = _Overdue(f"Timed out after {self._spec.timeout:g} s.")
        log.warning("%s timed out on attempt %d (%s)", self._spec.name, self._made, ids(self._context))
        if not self._is_read and attempt.withdraw():
            # Its event loop is blocked. Left there, it could start after a person has found that it never ran.
            self._running.remove(attempt)
            self._error = NotStarted(f"The tool {self._spec.name} could not start in time, so it did not happen.")
        self._cancel_reads()

    def _pause(self) -> float | None:
        """Seconds until the next attempt, or None if there should be none."""
        if self._error is None or isinstance(self._error, ToolError):
            return None
        return pause_before_retry(self._error, self._made)

    def _wait(self, seconds: float, until: Invocation | None = None) -> None:
        """Let `seconds` pass, unless an attempt succeeds or `until` ends. Only a read can be broken off."""
        if not seconds and not self._running:
            return
        deadline = time.monotonic() + seconds
        next_ending = self._caller.wait if self._is_read else wait
        while not self._returned and (until is None or until in self._running):
            ended = next_ending(self._endings, deadline - time.monotonic(), self._heartbeat)
            if ended is None:
                return
            self._take(ended)

    def _take(self, attempt: Invocation) -> None:
        if attempt not in self._running:
            return
        self._running.remove(attempt)
        error = attempt.error or self._error_in(attempt.value)
        if isinstance(error, ReportedError) and (self._is_read or self._spec.trust_errors):
            error = ToolError(str(error))
        if isinstance(error, ToolError):
            log.info("%s refused (%s)", self._spec.name, ids(self._context))
        elif error is not None:
            log_error(logging.WARNING, f"{self._spec.name} raised ({ids(self._context)})", error, self._arguments)
            self._with_the_service |= may_still_arrive(error)
        if not self._returned:
            self._returned, self._error = None if error else attempt.value, error

    def _error_in(self, returned: Returned) -> Exception | None:
        """A read's result reaches the model as it is, error or not."""
        if self._is_read or returned.kind in ("done", "accepted", "queued"):
            return None
        said = exact_json(returned.text)
        if isinstance(said, dict) and said.keys() == {"error"}:
            said = said["error"]
        text = said if isinstance(said, str) else returned.text
        return ReportedError(text) if returned.kind == "error" else _Doubtful(f"The tool returned: {text}")

    def _result(self) -> CallResult:
        if self._returned:
            return self._result_of(self._returned)
        assert self._error is not None
        cause = self._arguments.scrub(_cause(self._error))
        refused = isinstance(self._error, ToolError)
        # A side effect is only retried after an attempt of unknown outcome, and doubt is never forgotten.
        if not self._is_read and (self._in_doubt or self._made > 1 or not refused):
            return CallResult(
                "unknown", error_text(_UNKNOWN), cause, still_running=bool(self._running) or self._with_the_service
            )
        if refused:
            return CallResult(
                "failed", error_text(refusal_text(self._error)), cause, not_started=isinstance(self._error, NotStarted)
            )
        fault = "timed out" if isinstance(self._error, TimeoutError) else "failed"
        return CallResult("failed", error_text(f"The tool {self._spec.name} {fault} and gave no result."), cause)

    def _result_of(self, returned: Returned) -> CallResult:
        spec = self._spec
        if returned.kind == "accepted" and not self._is_read:
            return CallResult("accepted", returned.text)
        # Mail services and job queues answer 202 and say no more. Handing over is then all of the tool's work, and an
        # action left unfinished would swallow each later call with the same arguments.
        only_hands_over = spec.effect == "write" and spec.reconcile is None
        if returned.kind == "queued" and not (self._is_read or only_hands_over):
            return CallResult("accepted", returned.text, None if spec.reconcile else _NOBODY_ASKS)
        return CallResult("succeeded", returned.text, handoff=returned.handoff)

    def _cancel_reads(self) -> None:
        """Side effects run on, since stopping one halfway is worse than its being late."""
        while self._is_read and self._running:
            self._running.pop().cancel()


class _Overdue(TimeoutError):
    """An attempt outlasted the tool's timeout."""


class _Doubtful(Exception):
    """What the tool returned shows neither that it acted nor that it did not."""


def _cause(error: BaseException) -> str:
    if isinstance(error, ReportedError):
        return f"The tool returned an error: {brief(str(error), MAX_ERROR_CHARS // 2)}\n{_ADVICE}"
    return (
        brief(str(error), MAX_ERROR_CHARS) if isinstance(error, ToolError | _Overdue | _Doubtful) else cause_text(error)
    )
