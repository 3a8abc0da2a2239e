"""`tools` and `graph`: looking at an application without running it."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

import click

from .. import options
from ..application import is_agent, load, not_usable
from ..terminal.printing import clipped, counted, say, say_json, say_table

if TYPE_CHECKING:
    from ....tools import Router


@click.group()
def tools() -> None:
    """List, route and lint an application's tools.

    Here --app may also name a Registry or a Router, which needs no model and no key.
    """


@tools.command("list")
@options.app
@options.as_json
def list_tools(app: str | None, as_json: bool) -> None:
    """List the tools, and whether each is gated."""
    with _router(app) as router:
        specs = list(router.tools)
    if as_json:
        shown = ("name", "label", "effect", "gated", "idempotent", "description", "parameters")
        say_json([{name: getattr(spec, name) for name in shown} for spec in specs])
    else:
        rows = [
            (spec.name, spec.label, spec.effect, "yes" if spec.gated else "no", _first_sentence(spec.description))
            for spec in specs
        ]
        say_table(rows, "Tool", "Label", "Effect", "Gated", "Description", whole=("Tool", "Effect", "Gated"))


@tools.command()
@click.argument("message")
@options.limit
@options.app
@options.as_json
def route(message: str, limit: int | None, app: str | None, as_json: bool) -> None:
    """Rank the tools for a message, with scores and reasons."""
    with _router(app) as router:
        matches = router.explain(message, limit)
        offer = router.offer([{"role": "user", "content": message}])
    if as_json:
        return say_json([match._asdict() | {"offered": match.name in offer.names} for match in matches])
    if matches:
        say_table(matches, "Tool", "Score", "Why", whole=("Tool", "Score"))
    else:
        say("No tool matches these words.")
    searching = ["search_tools"] if offer.partial else []
    return say(f"The model would be offered: {', '.join([*offer.names, *searching])}", dim=True)


@tools.command()
@options.app
@options.as_json
def lint(app: str | None, as_json: bool) -> None:
    """Find what is likely to mislead a model. Exits 1 if there is any."""
    with _router(app) as router:
        findings, size = router.tools.lint(), len(router.tools)
    if as_json:
        say_json([asdict(finding) for finding in findings])
    else:
        for finding in findings:
            say(f"{finding.tool}: {finding.problem} [{finding.rule}]")
            say(f"  {finding.fix}", dim=True)
        say(f"{counted(len(findings), 'finding')} in {counted(size, 'tool')}.")
    if findings:
        raise click.exceptions.Exit(1)


@click.command()
@click.option("--app", hidden=True, expose_value=False)
def graph() -> None:
    """Print the state machine as Mermaid. Every agent has the same one."""
    from ....graph import Agent, ScriptedModel
    from ....tools import Registry

    with _scratch_database() as db, Agent(ScriptedModel(), Registry(), db=db) as agent:
        click.echo(agent.graph.get_graph().draw_mermaid(), nl=False)


def _first_sentence(description: str) -> str:
    return clipped(re.split(r"(?<=\.) |(?<=。)", " ".join(description.split()), maxsplit=1)[0])


@contextmanager
def _router(app: str | None) -> Iterator["Router"]:
    from ....approvals import Gate
    from ....tools import Registry, Router

    with _scratch_database() as db:
        found = load(app, db)
        if isinstance(found, Registry | Router):
            yield found if isinstance(found, Router) else Router(found)
            return
        if is_agent(found):
            with found:
                yield found.router
        elif isinstance(found, Gate):
            with found:
                yield Router(found.tools)
        else:
            raise not_usable(app, found, "an Agent, a Gate, a Registry or a Router")


@contextmanager
def _scratch_database() -> Iterator[str]:
    """Building an agent creates its database, and merely looking should leave none behind."""
    with TemporaryDirectory(prefix="signoff-") as folder:
        yield f"sqlite:///{folder}/signoff.db"
