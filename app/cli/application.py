"""Loads the user's application, as `--app` names it."""

import os
import pkgutil
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import click
from sqlalchemy import make_url
from sqlalchemy.exc import ArgumentError

from ...approvals import Inbox
from .failures import explain, log

if TYPE_CHECKING:
    from ...graph import Agent

DEMO_APP = "signoff.app.demo:agent"


@contextmanager
def open_agent(app: str | None, db: str | None) -> Iterator["Agent"]:
    """The agent that `app` names, which is sure to use `db` if that is given."""
    found = load(app, db)
    from ...graph import Agent

    if not isinstance(found, Agent):
        raise not_usable(app, found, "an Agent")
    with found as agent:
        if db and _place(db) != _place(own := agent.inbox.database.name):
            raise click.ClickException(
                f"The agent {app} keeps its data in {own}, but --db or SIGNOFF_DB names another database. "
                "Drop that setting, or build the agent without db=."
            )
        yield agent


@contextmanager
def open_inbox(db: str | None) -> Iterator[Inbox]:
    """The database that `db` names, else that of the agent in SIGNOFF_APP, else the default one."""
    if not db and (app := os.environ.get("SIGNOFF_APP")):
        with open_agent(app, None) as agent:
            yield agent.inbox
    else:
        with Inbox(db, create=False) as inbox:
            yield inbox


def load(app: str | None, db: str | None) -> object:
    """What `app` names or, if that is a function, returns. An agent that is built without a database gets `db`."""
    if not app:
        raise click.ClickException(f"Name your agent with --app MODULE:ATTRIBUTE or SIGNOFF_APP, or try {DEMO_APP}.")
    module, _, attribute = app.partition(":")
    if module.endswith(".py") or not all(name.isidentifier() for name in f"{module}.{attribute}".split(".")):
        raise click.ClickException(f"--app takes MODULE:ATTRIBUTE, such as shop:agent for shop.py, not {app!r}.")
    if db:
        os.environ["SIGNOFF_DB"] = db
    sys.path.insert(0, os.getcwd())
    try:
        found = pkgutil.resolve_name(app)
        return found() if callable(found) else found
    except Exception as error:
        log.info("Loading %s failed.", app, exc_info=True)
        raise click.ClickException(f"Can't load {app}{_where(error)}: {explain(error)}") from None


def not_usable(app: str | None, found: object, wanted: str) -> click.ClickException:
    return click.ClickException(f"{app} gives {type(found).__name__}. Name {wanted}, or a function that returns one.")


def _where(error: Exception) -> str:
    """The last line of the user's own code on the way to the error."""
    for frame in reversed(traceback.extract_tb(error.__traceback__)):
        path = Path(frame.filename)
        if path.is_relative_to(Path.cwd()) and "site-packages" not in path.parts:
            return f" ({path.name}, line {frame.lineno})"
    return f" from {Path.cwd()}"


def _place(url: str) -> object:
    """Equal for two spellings of one database."""
    try:
        parsed = make_url(url)
    except (ArgumentError, ValueError):
        return None
    if parsed.get_backend_name() == "sqlite":
        return Path(parsed.database or "").expanduser().resolve()
    return parsed.host, parsed.port or 5432, parsed.database
