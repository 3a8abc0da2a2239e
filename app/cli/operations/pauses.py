"""`pause`, `unpause` and `pauses`: the switch that keeps side effects from starting."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from typing import Any

import click
from click.core import ParameterSource

from ....approvals import Inbox
from .. import options
from ..application import open_app, require_database
from ..terminal.printing import counted, say, say_json, say_pauses


def switch(command: Callable[..., None]) -> click.Command:
    by = click.option("--by", required=True, metavar="NAME", envvar="SIGNOFF_BY", show_envvar=True, help="Who you are.")
    tool = click.option("--tool", help="Only this tool. By default all.")
    agent = click.option("--agent", help="Only the agent or the gate with this name. By default all, or that of --app.")
    return click.command()(by(tool(agent(options.app(options.db(options.as_json(command)))))))


@switch
def pause(by: str, tool: str | None, agent: str | None, as_json: bool, **place: Any) -> None:
    """Keep side effects from starting, in every process.

    Approved actions are held until `signoff unpause`. Reads and decisions go on.
    """
    with _open(agent, **place) as inbox:
        inbox.pause(by=by, tool=tool)
        _report(inbox, as_json)
        if (tool or agent) and not inbox.application and not inbox.history(tool=tool, limit=1):
            say("Warning: no action so far matches this pause. Check the spelling.", err=True, fg="yellow")


@switch
def unpause(by: str, tool: str | None, agent: str | None, as_json: bool, **place: Any) -> None:
    """Lift the pause that was set with the same --tool.

    A worker or a resume then runs the actions that it held.
    """
    with _open(agent, **place) as inbox:
        before = inbox.pauses()
        inbox.unpause(by=by, tool=tool)
        if not as_json:
            lifted = set(before) - set(inbox.pauses())
            say(f"Lifted {counted(len(lifted), 'pause')}." if lifted else "No such pause was on.")
        _report(inbox, as_json)


@click.command()
@options.app
@options.db
@options.as_json
def pauses(as_json: bool, **place: Any) -> None:
    """List the pauses that are on."""
    with _open(None, **place) as inbox:
        _report(inbox, as_json)


@contextmanager
def _open(agent: str | None, app: str | None, db: str | None) -> Iterator[Inbox]:
    """SIGNOFF_APP only says where the database is: in an incident, a pause must not be narrower than it looks."""
    is_typed = click.get_current_context().get_parameter_source("app") == ParameterSource.COMMANDLINE
    if not app or (db and not is_typed):
        with Inbox(db, agent=agent, create=False) as inbox:
            yield inbox
        return
    require_database(db)
    with open_app(app, db) as found:
        is_its_own = agent == found.name or (is_typed and agent is None)
        yield found.inbox if is_its_own else Inbox(found.inbox.database, agent=agent)


def _report(inbox: Inbox, as_json: bool) -> None:
    current = inbox.pauses()
    if as_json:
        say_json([asdict(each) for each in current])
    elif current:
        say_pauses(current)
    else:
        say("Nothing is paused.")
