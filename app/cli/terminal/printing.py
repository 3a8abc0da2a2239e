"""Everything that the commands print passes through here, so that text stays text."""

import sys
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

import click

from ....approvals import Action
from ....approvals.briefing.visible import visible, visible_json
from ....approvals.ledger.pauses import Pause
from ....storage.values import json_text

_UNWRAPPED = 10_000
_COLOURS = {
    **dict.fromkeys(("pending", "waiting", "approved", "running", "accepted", "held"), "yellow"),
    **dict.fromkeys(("succeeded", "done"), "green"),
    **dict.fromkeys(("unknown", "handoff", "interrupted"), "magenta"),
    **dict.fromkeys(("failed", "rejected", "expired", "cancelled"), "red"),
}


def say(text: str = "", *, end: str = "\n", err: bool = False, **style: Any) -> None:
    """Print one line. `style` is that of `click.style`."""
    _write(click.style(visible(text), **style) + end, err)


def say_indented(text: str, indent: str) -> None:
    """Print text with its line breaks. No line of it can pass for one of ours, which start at the margin."""
    _write(visible(text, lines=True).replace("\n", f"\n{indent}"))


def say_json(value: object) -> None:
    click.echo(visible_json(json_text(value)).encode())


def say_table(rows: Iterable[Sequence[object]], *headings: str, whole: Sequence[str] = ()) -> None:
    """The columns named `whole` are never wrapped, so that an id can be copied. In a pipe, no column is."""
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    columns = [Column(heading, no_wrap=heading in whole, overflow="fold") for heading in headings]
    table = Table(*columns, box=None, pad_edge=False)
    for row in rows:
        cells = ("-" if cell is None else visible(str(cell)) for cell in row)
        table.add_row(*(Text(cell, _COLOURS.get(cell, "")) for cell in cells))
    console = Console(width=None if sys.stdout.isatty() else _UNWRAPPED)
    with console.capture() as captured:
        console.print(table)
    _write("".join(f"{line.rstrip()}\n" for line in captured.get().splitlines()))


def say_pauses(pauses: Iterable[Pause]) -> None:
    for pause in pauses:
        what = f"{pause.tool or 'every tool'} of {pause.agent or 'every agent'}"
        say(f"Paused by {pause.by} {age(pause.at)} ago: {what}.", fg="red")


def ask(prompt: str) -> str:
    """A line from the person at the keyboard. Raises `EOFError` when there are no more."""
    if sys.stdin.isatty():
        # Importing it gives `input` line editing and history. Windows has none, and its console does that itself.
        with suppress(ImportError):
            import readline  # noqa: F401
    answer = input(_encodable(visible(prompt))).strip()
    if not sys.stdin.isatty():
        say(answer)
    return answer


def colour(status: str) -> str | None:
    return _COLOURS.get(status)


def title(action: Action) -> str:
    """What an action is, with its amount first."""
    money = action.preview and action.preview.money
    return f"{money} {action.label}" if money else action.label


def arguments(args: dict[str, Any]) -> str:
    return " ".join(f"{name}={json_text(value)}" for name, value in args.items())


def clipped(text: str, longest: int = 200) -> str:
    return text if len(text) <= longest else f"{text[:longest]}… ({len(text) - longest:,} more characters)"


def age(moment: datetime) -> str:
    seconds = max(int((datetime.now(UTC) - moment).total_seconds()), 0)
    size, unit = next((each for each in ((86_400, "d"), (3600, "h"), (60, "m")) if seconds >= each[0]), (1, "s"))
    return f"{seconds // size}{unit}"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _write(text: str, err: bool = False) -> None:
    click.echo(_encodable(text), nl=False, err=err)


def _encodable(text: str) -> str:
    return text.encode(sys.stdout.encoding, "backslashreplace").decode(sys.stdout.encoding)
