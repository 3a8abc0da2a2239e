"""`approvers`: who may sign in to the web inbox and the HTTP API."""

from dataclasses import asdict

import click

from ...approvals.tokens import Approvers
from . import options
from .application import open_inbox
from .terminal import say, say_json, say_table


@click.group()
def approvers() -> None:
    """Issue, list and revoke tokens for the web inbox."""


@approvers.command()
@click.argument("name")
@options.roles
@options.db
@options.as_json
def add(name: str, roles: tuple[str, ...], db: str | None, as_json: bool) -> None:
    """Issue a person's token, and print it this once."""
    with open_inbox(db) as inbox:
        token = Approvers(inbox.database).add(name, roles)
    if as_json:
        say_json({"name": name, "roles": roles, "token": token})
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
        rows = [(holder.name, ", ".join(holder.roles) or None, f"{holder.created_at:%F}") for holder in holders]
        say_table(rows, "Name", "Roles", "Since")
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
