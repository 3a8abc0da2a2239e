"""`pending` and `show`: what waits for a person."""

from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from typing import Any, Unpack

import click

from ...approvals import Action
from ...approvals.briefing.summary import summarise
from ...approvals.ledger.queries import STATUSES, Filters
from ...approvals.ledger.search import MAX_QUERY
from . import options
from .application import open_inbox
from .terminal.printing import age, say, say_json, say_pauses, say_table

PAGE = 50
_DAY = click.DateTime(["%Y-%m-%d"])
_AMOUNT = click.FloatRange(-1e30, 1e30)


def _day_after(days: int) -> Callable[[click.Context, click.Parameter, Any], datetime | None]:
    return lambda _, __, day: day and min(day, datetime(9998, 1, 1)).replace(tzinfo=UTC) + timedelta(days)


@click.command()
@click.argument("words", nargs=-1)
@click.option("-q", "--q", "--search", "query", default="", metavar="WORDS", help="The same as giving WORDS.")
@click.option(
    "--status",
    type=click.Choice([*STATUSES, "all"]),
    default="open",
    help="By default open, which is pending or unknown.",
)
@click.option("--tool", help="Only calls of this tool.")
@click.option("--effect", help="Only tools with this effect, such as money.")
@click.option("--user", help="Only this customer's.")
@click.option("--thread", "--thread-id", "thread_id", metavar="ID", help="Only this thread's.")
@click.option("--agent", help="Only those of the agent with this name.")
@click.option("--approver", metavar="NAME", help="Only those in which this person decided something.")
@click.option("--since", type=_DAY, callback=_day_after(0), metavar="DAY", help="The first day, in UTC: 2026-01-31.")
@click.option("--until", "before", type=_DAY, callback=_day_after(1), metavar="DAY", help="The last day.")
@click.option("--min-amount", type=_AMOUNT, metavar="N", help="Only those whose preview has at least this amount.")
@click.option("--max-amount", type=_AMOUNT, metavar="N", help="Only those whose preview has at most this amount.")
@click.option("--after", metavar="ID", help="Start after this action.")
@options.limit
@options.db
@options.as_json
def pending(
    words: tuple[str, ...],
    query: str,
    status: str,
    after: str | None,
    limit: int | None,
    db: str | None,
    as_json: bool,
    **filters: Unpack[Filters],
) -> None:
    """List the actions that wait for a person, oldest first.

    WORDS are looked for in the arguments, the customer, the tool's name and label, and ids. The table shows 50 at a
    time, and JSON all of them, unless --limit says otherwise.
    """
    size = limit or PAGE
    filters["q"] = search = " ".join([*words, query]).strip()
    if len(search) > MAX_QUERY:
        raise click.UsageError(f"A search has up to {MAX_QUERY} characters.")
    with open_inbox(db) as inbox:
        wanted = None if status == "all" else status
        found = inbox.pending(status=wanted, after=after, limit=limit if as_json else size + 1, **filters)
        pauses = inbox.pauses()
    if as_json:
        return say_json([action.as_dict() for action in found])
    say_pauses(pauses)
    if not found:
        return say("Nothing is waiting." if status == "open" and not any(filters.values()) else "No action matches.")
    _say_rows(found[:size])
    if found[size:]:
        say(f"There are more. Add --after {found[size - 1].id}", dim=True)
    return None


def _say_rows(found: list[Action]) -> None:
    headings = ["Amount", "Action", "Status", "Age", "User", "Call"]
    amounts = [action.preview and action.preview.money for action in found]
    rows = [
        (
            amount,
            action.id,
            "held" if action.held else action.status,
            age(action.created_at),
            action.user,
            _call(action),
        )
        for amount, action in zip(amounts, found, strict=True)
    ]
    first = 0 if any(amounts) else 1
    say_table([row[first:] for row in rows], *headings[first:], whole=headings[:4])


def _call(action: Action) -> str:
    parts = [f"{name}={text}" if name else f"({text})" for name, text in summarise(action.args).parts]
    return f"{action.label}: {' '.join(parts)}"


@click.command()
@click.argument("action_id", metavar="ID")
@options.db
@options.as_json
def show(action_id: str, db: str | None, as_json: bool) -> None:
    """Show all that is known of one action."""
    from ...approvals.briefing.briefing import brief
    from .terminal.briefing import say_briefing

    with open_inbox(db) as inbox:
        briefing = brief(inbox, action_id)
    if as_json:
        say_json(briefing.as_dict())
    else:
        say_briefing(briefing)
