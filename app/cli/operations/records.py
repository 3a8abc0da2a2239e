"""`audit`, `prune` and `forget`: checking the record, and removing what need not be kept."""

import io
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from datetime import timedelta
from typing import Any

import click

from ....approvals import AuditLog, Inbox, retention
from ....approvals.briefing.visible import visible
from .. import options
from ..application import open_inbox
from ..terminal.printing import counted, say, say_json

_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days", "w": "weeks"}


class Duration(click.ParamType[timedelta]):
    name = "duration"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> timedelta:
        match = re.fullmatch(r"([0-9]{1,7}(?:\.[0-9]+)?) ?([a-z]+)", value.strip())
        if not match or not (unit := _UNITS.get(match[2][0], "")).startswith(match[2]):
            self.fail(f"{value!r} is not a number with a unit, such as 90d. The units: s, m, h, d, w.", param, ctx)
        return timedelta(**{unit: float(match[1])})


@click.group()
def audit() -> None:
    """Verify or export the audit log."""


@audit.command()
@click.option("--head", metavar="HEAD", help="What `audit head` once printed. The log must still hold that record.")
@options.db
@options.as_json
def verify(head: str | None, db: str | None, as_json: bool) -> None:
    """Check that no record was changed, removed or moved. Exits 1 if one was."""
    with _open(db) as inbox:
        found = AuditLog(inbox).verify(head)
    if as_json:
        say_json(asdict(found) | {"ok": found.ok})
    else:
        say(str(found), fg="green" if found.ok else "red")
    if not found.ok:
        raise click.exceptions.Exit(1)


@audit.command()
@options.db
def head(db: str | None) -> None:
    """Print the last record's number and hash, to keep elsewhere."""
    with open_inbox(db) as inbox:
        say(AuditLog(inbox).head())


@audit.command()
@click.option("--format", type=click.Choice(["jsonl", "csv"]), help="By default csv for a .csv file, else jsonl.")
@click.option("-o", "--output", type=click.Path(dir_okay=False), help="Write to a file, not to standard output.")
@options.db
def export(format: str | None, output: str | None, db: str | None) -> None:
    """Write every record as JSON Lines or CSV."""
    format = format or ("csv" if output and output.lower().endswith(".csv") else "jsonl")
    with _open(db) as inbox:
        if output:
            say(f"Wrote {counted(AuditLog(inbox.database).export(output, format), 'record')} to {output}.")
            return
        stream = (_Screen if sys.stdout.isatty() else io.TextIOWrapper)(sys.stdout.buffer, encoding="utf-8", newline="")
        try:
            AuditLog(inbox.database).export(stream, format)
        finally:
            stream.detach()


class _Screen(io.TextIOWrapper):
    def write(self, text: str, /) -> int:
        return super().write(visible(text, lines=True))


@click.command()
@click.option("--older-than", type=Duration(), required=True, help="How long a thread must have been idle, as 90d.")
@options.db
@options.as_json
def prune(older_than: timedelta, db: str | None, as_json: bool) -> None:
    """Remove finished threads and actions. Open actions and the audit log stay."""
    with open_inbox(db) as inbox:
        pruned = retention.prune(inbox.database, older_than)
    if as_json:
        say_json(asdict(pruned))
    else:
        say(f"Removed {_tally(thread=pruned.threads, message=pruned.messages, action=pruned.actions)}.")
        if pruned.kept:
            say(f"Kept {pruned.kept:,} that a guarantee needs for up to 24 hours.")


@click.command()
@click.argument("user")
@click.option("-y", "--yes", is_flag=True, help="Don't ask first. It asks only at a terminal.")
@options.db
@options.as_json
def forget(user: str, yes: bool, db: str | None, as_json: bool) -> None:
    """Erase one customer's words and arguments, for good."""
    if not yes and sys.stdin.isatty():
        click.confirm(f"Erase all the threads and actions of {user!r}?", abort=True, err=True)
    with _open(db) as inbox:
        gone = retention.forget(inbox.database, user)
    if as_json:
        say_json(asdict(gone))
    elif not (gone.threads or gone.actions or gone.audit_records):
        say(f"Nothing is stored for {user!r}. A user's name must match exactly, capitals too.")
    else:
        erased = _tally(thread=gone.threads, message=gone.messages, action=gone.actions)
        say(f"Erased {erased}, and the contents of {counted(gone.audit_records, 'audit record')}.")
        if gone.cancelled:
            say(f"That cancelled {counted(gone.cancelled, 'pending action')}.")


@contextmanager
def _open(db: str | None) -> Iterator[Inbox]:
    """Here a `ValueError` is about something that was typed, and already says what to type instead."""
    try:
        with open_inbox(db) as inbox:
            yield inbox
    except ValueError as error:
        raise click.ClickException(str(error)) from None


def _tally(**numbers: int) -> str:
    return ", ".join(counted(number, noun) for noun, number in numbers.items())
