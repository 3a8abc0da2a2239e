"""`approvers`: who may sign in to the web inbox and the HTTP API."""

from dataclasses import asdict

import click

from ...approvals.tokens import Approvers, Holder
from . import options
from .application import open_inbox
from .terminal.printing import say, say_json, say_table


@click.group()
def approvers() -> None:
    """Issue, list and revoke tokens for the web inbox."""


@approvers.command()
@click.argument("name")
@options.roles
@click.option("--read-only", is_flag=True, help="They may look, but not decide or pause.")
@click.option(
    "--agent", "agents", multiple=True, metavar="NAME", help="An agent whose actions they may see. By default all."
)
@options.db
@options.as_json
def add(
    name: str, roles: tuple[str, ...], read_only: bool, agents: tuple[str, ...], db: str | None, as_json: bool
) -> None:
    """Issue a person's token, and print it this once."""
    with open_inbox(db) as inbox:
        token = Approvers(inbox.database).add(name, roles, read_only=read_only, agents=agents or None)
    if as_json:
        say_json({"name": name, "roles": roles, "read_only": read_only, "agents": agents or None, "token": token})
    else:
        say(f"Give this token to {name}. Only its hash is stored, so it can't be shown again.", err=True)
        say(token)


@approvers.command("list")
@options.db
@options.as_json
def list_approvers(db: str | None, as_json: bool) -> None:
    """List who has a token."""
    with open_inbox(db) as inbox:
        holders = Approvers(inbox.database).list()
    if as_json:
        say_json([asdict(holder) for holder in holders])
    elif holders:
        rows = [
            (holder.name, ", ".join(holder.roles) or None, _access(holder), f"{holder.created_at:%F}")
            for holder in holders
        ]
        say_table(rows, "Name", "Roles", "Access", "Since")
    else:
        say("Nobody has a token. `signoff approvers add NAME` issues one.")


@approvers.command()
@click.argument("name")
@options.db
def revoke(name: str, db: str | None) -> None:
    """End a person's token and their sign-ins, at once."""
    with open_inbox(db) as inbox:
        Approvers(inbox.database).revoke(name)
    say(f"Revoked the token of {name}.")


def _access(holder: Holder) -> str:
    agents = "all agents" if holder.agents is None else ", ".join(holder.agents) or "no agent"
    return f"{agents}, read-only" if holder.read_only else agents
