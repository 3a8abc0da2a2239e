"""Tells of a run as it happens."""

from contextlib import closing
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from ....approvals import Action, Status
from .printing import arguments, clipped, colour, counted, say, say_indented, title

if TYPE_CHECKING:
    from ....graph import Agent, Event, Run

SPEAKER = "Agent: "


def narrate(agent: "Agent", message: str | None = None, *, routing: bool = False, **options: Any) -> "Run":
    """Send a message, or without one resume a thread, and print the reply as it comes."""
    from ....graph import End, Text

    speaking = False
    try:
        with closing(agent.stream(message, **options)) as events:
            for event in events:
                if isinstance(event, Text):
                    if event.text and not speaking:
                        say(SPEAKER, end="", fg="cyan", bold=True)
                        speaking = True
                    say_indented(event.text, " " * len(SPEAKER))
                    continue
                if speaking:
                    say()
                    speaking = False
                _say_event(event, routing)
    finally:
        if speaking:
            say()
    assert isinstance(event, End)
    return event.run


def say_action(action: Action) -> None:
    """What the ledger says, whatever the model makes of it."""
    why = action.status != Status.SUCCEEDED and (action.reason or action.cause)
    line = f"* {title(action)} {action.status}: {action.id} {clipped(arguments(action.args))}"
    say(line.rstrip(), fg=colour(action.status))
    if why:
        say(f"*   {clipped(why)}", fg=colour(action.status))


def say_decided(action: Action) -> None:
    standing = f"{action.status}: {action.id}"
    if action.needs_confirmation:
        standing = f"{action.id} needs the customer's confirmation of version {action.version}"
    elif action.status == Status.PENDING:
        more = counted(action.rule.approvals - len(action.approvals), "more approval")
        standing = f"{action.id} needs {more} of version {action.version}"
    say(f"{title(action)} {standing}", fg=colour(action.status))


def say_standing(run: "Run") -> None:
    if run.status == "waiting" and not run.pending:
        for action in run.actions:
            if action.held:
                say_action(action)
        say(f"Thread {run.thread_id} is waiting for an action to run.", dim=True)
        return
    meaning = {"done": "is done", "waiting": "is waiting for a person", "handoff": "was handed off to a person"}
    say(f"Thread {run.thread_id} {meaning[run.status]}.", dim=True)


def run_as_dict(run: "Run") -> dict[str, Any]:
    return {
        "thread_id": run.thread_id,
        "status": run.status,
        "reply": run.reply,
        "pending": [action.as_dict() for action in run.pending],
        "actions": [action.as_dict() for action in run.actions],
        "usage": asdict(run.usage),
    }


def _say_event(event: "Event", routing: bool) -> None:
    from ....graph import Checked, Offered, Refused, Result, Retracted, Waiting

    match event:
        case Offered(tools) if routing:
            say(f"* The router offers: {', '.join(tools) or 'only its search for tools'}", dim=True)
        case Checked(tool, args):
            say(f"* The model calls {tool} {clipped(arguments(args))}".rstrip(), dim=True)
        case Refused(tool, error):
            say(f"* The guard refuses {clipped(tool)}: {clipped(error)}", fg="red")
        case Result(action=Action() as action):
            say_action(action)
        case Result(tool, text):
            say(f"* {tool} returns {clipped(text)}", dim=True)
        case Retracted():
            say("* That reply is void.", fg="red")
        case Waiting(actions):
            for action in actions:
                say_action(action)
