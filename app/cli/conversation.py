"""`chat`, `run`, `resume` and `threads`."""

import getpass
from contextlib import suppress
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import click

from ...approvals import Approver
from ...graph.state.listing import STATUSES, list_threads
from ...storage.values import new_id
from . import options
from .actions import PAGE
from .application import open_agent, open_inbox
from .terminal.failures import explain
from .terminal.narration import narrate, run_as_dict, say_standing
from .terminal.printing import age, clipped, say, say_json, say_table
from .terminal.prompts import ask_or_leave, decide_in_place

if TYPE_CHECKING:
    from ...graph import Agent, Run

MOST_LABELS = 40


@click.command()
@options.user
@options.thread
@options.data
@click.option("--by", metavar="NAME", envvar="SIGNOFF_BY", show_envvar=True, help="Who decides. By default your login.")
@options.roles
@options.app
@options.db
def chat(
    thread_id: str | None, by: str | None, roles: tuple[str, ...], app: str | None, db: str | None, **sender: Any
) -> None:
    """Talk to an agent, and decide its actions in place."""
    from ...graph import ModelUnavailable, ThreadBusy

    approver, thread_id = Approver(by or getpass.getuser(), roles), thread_id or new_id("thr")
    with open_agent(app, db) as agent, suppress(EOFError):
        labels = agent.tools.list_tool_labels()
        more = f" and {len(labels) - MOST_LABELS:,} more" if labels[MOST_LABELS:] else ""
        say(f"Tools: {', '.join(labels[:MOST_LABELS]) or 'none'}{more}")
        say(f"Thread {thread_id}. Type quit or exit to leave.", dim=True)
        while True:
            if message := ask_or_leave("You: "):
                try:
                    _settle(agent, narrate(agent, message, thread_id=thread_id, **sender), approver)
                except (ModelUnavailable, ThreadBusy) as error:
                    say(f"Error: {explain(error)}", err=True, fg="red")


@click.command()
@click.argument("message")
@options.user
@options.thread
@options.data
@click.option("--request-id", metavar="ID", help="Sent again with the same id, it is the same message.")
@options.app
@options.db
@options.as_json
def run(message: str, app: str | None, db: str | None, as_json: bool, **sender: Any) -> None:
    """Send one message, and work until the thread is done or waits."""
    with open_agent(app, db) as agent:
        if as_json:
            say_json(run_as_dict(agent.run(message, **sender)))
        else:
            say_standing(narrate(agent, message, **sender))


@click.command()
@click.argument("thread_id", metavar="[THREAD]", required=False)
@options.app
@options.db
@options.as_json
def resume(thread_id: str | None, app: str | None, db: str | None, as_json: bool) -> None:
    """Resume one thread, or all that can move.

    It is safe at any time, any number of times.
    """
    with open_agent(app, db) as agent:
        if thread_id is None:
            _resume_ready(agent, as_json)
        elif as_json:
            say_json(run_as_dict(agent.resume(thread_id)))
        else:
            say_standing(narrate(agent, thread_id=thread_id))


@click.command()
@click.option("--status", type=click.Choice(STATUSES), help="Only those with this status.")
@click.option("--user", help="Only this customer's.")
@click.option("--agent", help="Only those of the agent with this name.")
@options.limit
@options.db
@options.as_json
def threads(limit: int | None, db: str | None, as_json: bool, **filters: str | None) -> None:
    """List threads, the last active first.

    The table shows 50, and JSON all of them, unless --limit says otherwise.
    """
    size = limit or PAGE
    with open_inbox(db) as inbox:
        found = list_threads(inbox.database, limit=limit if as_json else size + 1, **filters)
    if as_json:
        return say_json([asdict(thread) for thread in found])
    if not found:
        return say("No thread matches.")
    rows = [(each.id, each.status, age(each.updated_at), each.user, each.agent) for each in found[:size]]
    say_table(rows, "Thread", "Status", "Idle", "User", "Agent", whole=("Status", "Idle"))
    for thread in found[:size]:
        if thread.error:
            say(f"{thread.id} failed, {thread.failures} in a row: {clipped(thread.error)}", fg="red")
    if found[size:]:
        say("There are more. Raise --limit, or filter them.", dim=True)
    return None


def _settle(agent: "Agent", run: "Run", by: Approver) -> None:
    """Put each open action to the person once, and with it those that follow from their decisions."""
    asked: set[tuple[str, str, str | None]] = set()
    while action := next((each for each in run.pending if (each.id, each.status, each.cause) not in asked), None):
        asked.add((action.id, action.status, action.cause))
        if decide_in_place(agent.inbox, action.id, by):
            run = narrate(agent, thread_id=run.thread_id)
    if run.status == "handoff":
        say_standing(run)


def _resume_ready(agent: "Agent", as_json: bool) -> None:
    runs = agent.resume_ready()
    if as_json:
        say_json([run_as_dict(each) for each in runs])
    elif runs:
        say_table([(each.thread_id, each.status, clipped(each.reply)) for each in runs], "Thread", "Status", "Reply")
    else:
        say("No thread was resumed.")
    if stuck := [thread.id for thread in agent.threads(status="interrupted") if thread.error]:
        raise click.ClickException(f"Still failing: {clipped(', '.join(stuck))}. `signoff threads` gives the causes.")
