"""`approve`, `reject`, `cancel`, `resolve` and `confirm`."""

import functools
import shlex
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

from ...approvals import Action, Approver, Inbox, Status
from ...approvals.ledger import store
from ...approvals.ledger.entry import Entry
from . import options
from .application import gate_of, is_agent, open_app, require_database
from .terminal.failures import explain
from .terminal.narration import narrate, run_as_dict, say_action, say_decided
from .terminal.printing import clipped, say, say_json, say_pauses

if TYPE_CHECKING:
    from ...approvals import Gate
    from ...graph import Agent

comment = click.option("--comment", help="A note for the record, which the model and the customer never see.")


def recorded(decide: Callable[..., Action]) -> click.Command:
    """Make a command of one decision: record it, then run the action or say how to."""

    @click.command()
    @click.argument("action_id", metavar="ID")
    @click.option("--version", type=int, metavar="N", help="Decide only if the action is still at this version.")
    @options.app
    @options.db
    @options.as_json
    @functools.wraps(decide)
    def command(action_id: str, app: str | None, db: str | None, as_json: bool, **details: Any) -> None:
        if not app:
            with Inbox(db, create=False) as inbox:
                action = decide(inbox, action_id, **details)
                if as_json:
                    return say_json(action.as_dict())
                _say_recorded(inbox, action)
                return _say_how_to_resume(_entry(inbox, action_id), db and inbox.database.name)
        require_database(db)
        with open_app(app, db) as found:
            entry = _entry(found.inbox, action_id)
            if entry.agent != found.name:
                raise click.ClickException(
                    f"Action {entry.id} belongs to the agent {entry.agent!r}, not to {found.name!r}. "
                    "Name that one with --app, or decide it with --db alone."
                )
            action = decide(found.inbox, action_id, **details)
            if not as_json:
                _say_recorded(found.inbox, action)
            try:
                facts = _resume(found, entry, as_json)
            except Exception as error:
                raise click.ClickException(f"The decision is recorded, but the run stopped. {explain(error)}") from None
            latest = found.inbox.get(action_id)
        if as_json:
            say_json(latest.as_dict() | facts)
        elif latest.status == Status.PENDING and latest.version != action.version:
            say(f"It has changed, and did not run. Decide it again with --version {latest.version}.", fg="yellow")
        return None

    return command


def decision(decide: Callable[..., Action]) -> click.Command:
    """A decision that staff take."""

    @recorded
    @click.option("--by", required=True, metavar="NAME", envvar="SIGNOFF_BY", show_envvar=True, help="Who decides.")
    @options.roles
    @functools.wraps(decide)
    def command(inbox: Inbox, action_id: str, by: str, roles: tuple[str, ...], **details: Any) -> Action:
        return decide(inbox, action_id, by=Approver(by, roles), **details)

    return command


@decision
@click.option("--args", metavar="JSON", help="Approve these arguments in place of all the proposed ones.")
@comment
def approve(inbox: Inbox, action_id: str, **details: Any) -> Action:
    """Approve an action, as it is or with other arguments.

    Once it was edited or has changed, name the --version that you saw.
    """
    return inbox.approve(action_id, **details)


@decision
@click.option("--reason", help="Why not. The model, and so the customer, is told.")
@comment
def reject(inbox: Inbox, action_id: str, **details: Any) -> Action:
    """Reject an action, for good."""
    return inbox.reject(action_id, **details)


@decision
@comment
def cancel(inbox: Inbox, action_id: str, **details: Any) -> Action:
    """Call off an action that has not started."""
    return inbox.cancel(action_id, **details)


@decision
@click.option("--happened", is_flag=True, help="It did happen.")
@click.option("--not-happened", is_flag=True, help="It did not.")
@comment
def resolve(inbox: Inbox, action_id: str, happened: bool, not_happened: bool, **details: Any) -> Action:
    """Settle an action that is unknown or accepted.

    First look in the other system, where the action's id is its idempotency key.
    """
    if happened == not_happened:
        raise click.UsageError("Give either --happened or --not-happened.")
    return inbox.resolve(action_id, happened=happened, **details)


@recorded
@click.option("--by", "--user", "by", required=True, metavar="USER", help="The customer who asked.")
def confirm(inbox: Inbox, action_id: str, **details: Any) -> Action:
    """Record a customer's yes to their own action.

    `signoff pending --status unconfirmed` lists those that wait for one. For their no, use `reject --by USER`.
    """
    return inbox.confirm(action_id, **details)


def _entry(inbox: Inbox, action_id: str) -> Entry:
    """The action, whichever agent's it is. Whoever runs this command can open the whole database."""
    with inbox.database.read() as tx:
        return store.read(tx, action_id)


def _resume(found: "Agent | Gate", entry: Entry, as_json: bool) -> dict[str, Any]:
    """Run the action, in its thread if an agent has one for it. Returns what JSON output adds to the action."""
    if is_agent(found) and entry.watched and entry.thread_id:
        run = found.resume(entry.thread_id) if as_json else narrate(found, thread_id=entry.thread_id)
        return {"run": run_as_dict(run)} if as_json else {}
    (backlog,) = gate_of(found).backlogs()
    before = found.inbox.get(entry.id)
    backlog.start(entry.id, None).future.result()
    after = found.inbox.get(entry.id)
    if after != before and not as_json:
        say_action(after)
    return {}


def _say_recorded(inbox: Inbox, action: Action) -> None:
    say_decided(action)
    if action.status == Status.PENDING and action.cause:
        say(clipped(action.cause), fg="yellow")
    if action.status == Status.APPROVED:
        say_pauses(each for each in inbox.limited_to([action.agent]).pauses() if each.tool in (None, action.tool))


def _say_how_to_resume(entry: Entry, db: str | None) -> None:
    place = ["--app", "MODULE:ATTRIBUTE", *(["--db", db] if db else [])]
    if entry.watched and entry.thread_id and entry.status != Status.PENDING:
        command = shlex.join(["signoff", "resume", entry.thread_id, *place])
        say(f"A running worker resumes the thread. Without one, run: {command}")
    elif entry.status == Status.APPROVED:
        command = shlex.join(["signoff", "worker", *place])
        say(f"A running worker, or a repeat of the call, runs it. To start one, run: {command}")
