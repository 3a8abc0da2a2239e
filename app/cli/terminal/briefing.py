"""An action's briefing in the terminal: the same facts as its page in the web inbox."""

from collections.abc import Iterator
from datetime import datetime

from ....approvals.briefing.briefing import Briefing
from ....approvals.briefing.sources import Source
from ....approvals.briefing.turns import Lookup, Turn
from ....approvals.briefing.values import Change
from ....storage.values import json_text
from .printing import arguments, clipped, colour, say

LONGEST_RESULT = 20_000

Facts = Iterator[tuple[str, str | None]]


def say_briefing(briefing: Briefing) -> None:
    """Arguments are never cut short. The warnings come last, next to the prompt for a decision."""
    action = briefing.action
    if action.preview and action.preview.money:
        say(f"{action.preview.money} ", end="", bold=True)
    say(f"{action.label} ({action.tool}, effect: {action.effect or 'undeclared'}) ", end="", bold=True)
    say(f"{action.status}, held" if action.held else action.status, fg=colour(action.status), bold=True)
    previous = None
    for heading, text in (*_origin(briefing), *_evidence(briefing), *_progress(briefing), *_call(briefing)):
        if text is not None:
            say(f"  {'' if heading == previous else heading:<12}", end="", dim=True)
            say(text, bold=heading in ("Amount", "Arguments"))
            previous = heading
    for warning in briefing.warnings:
        say(f"! {warning}", fg="yellow", bold=True)
    if briefing.needs:
        say(briefing.needs)


def _origin(briefing: Briefing) -> Facts:
    action = briefing.action
    yield "Action", f"{action.id}, version {action.version}, of the agent {action.agent}"
    yield "Thread", action.thread_id
    yield "Customer", action.user or "not named"


def _evidence(briefing: Briefing) -> Facts:
    for turn in briefing.before:
        if turn.seq in briefing.gaps:
            yield "Before", f"({briefing.gaps[turn.seq]:,} not shown)"
        yield "Before", _turn(turn)
    yield from (("Since", _turn(turn)) for turn in briefing.after)
    for other in briefing.others:
        action, mark = other.action, f"[repeat: {other.repeat}] " if other.repeat else ""
        money = action.preview.money if action.preview else None
        call = " ".join(filter(None, [money, action.label, clipped(arguments(action.args))]))
        yield "Others", f"{mark}{action.status}, {_time(action.created_at)}: {call} ({action.id})"


def _progress(briefing: Briefing) -> Facts:
    action = briefing.action
    for step in briefing.timeline:
        yield "Timeline", f"{_time(step.at)}  {step.text}"
        words = {"Cause": step.cause, "Reason": step.reason, "Comment": step.comment}
        details = [*map(_change, step.changes), *(f"{name}: {text}" for name, text in words.items() if text)]
        yield from (("Timeline", f"  {detail}") for detail in details)
    if action.started_at is None and action.ended_at is None:
        yield "Expires", _time(action.expires_at)
    if action.escalates_at:
        yield "Escalates", f"to {' or '.join(action.rule.escalate_to)} at {_time(action.escalates_at)}"
    yield "Cause", None if action.cause in briefing.warnings else action.cause
    yield "Result", action.result_json and clipped(action.result_json, LONGEST_RESULT)


def _call(briefing: Briefing) -> Facts:
    action, sources = briefing.action, briefing.sources_by_path
    if action.preview:
        yield "Amount", action.preview.money
        yield from (("Preview", f"{name}: {json_text(value)}") for name, value in action.preview.facts.items())
    yield from (("Changed", _change(change)) for change in briefing.preview_changes)
    yield from (("Edited", _change(change)) for change in briefing.edits)
    for path, value in briefing.arguments:
        note = _source(sources[path]) if path in sources else "default" if path in briefing.defaults else None
        yield "Arguments", f"{path} = {json_text(value)}" + (f"  ({note})" if note else "")
    if not action.args:
        yield "Arguments", "none"


def _turn(turn: Turn) -> str:
    if isinstance(turn, Lookup):
        return f"{turn.tool} {arguments(turn.args)} → {turn.result}"
    return f"{turn.speaker}: {turn.text}" + " [picture]" * len(turn.pictures)


def _source(source: Source) -> str:
    return {
        "customer": "from the customer",
        "lookup": f"from {source.tool} {source.field or ''}".rstrip(),
        "text": f"only in free text from {source.tool}",
        "nowhere": "no source found",
    }[source.kind]


def _change(change: Change) -> str:
    before, after = json_text(change.before), json_text(change.after)
    what = {"changed": f"{before} → {after}", "added": f"added {after}", "removed": f"removed {before}"}
    return f"{change.path}: {what[change.kind]}"


def _time(moment: datetime | None) -> str | None:
    return f"{moment:%F %T} UTC" if moment else None
