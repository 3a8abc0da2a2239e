"""Loads the user's application, as `--app` names it."""

import os
import pkgutil
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, TypeGuard

import click
from sqlalchemy import make_url
from sqlalchemy.exc import ArgumentError

from ...approvals import Inbox
from .terminal.failures import explain, log

if TYPE_CHECKING:
    from ...approvals import Gate
    from ...graph import Agent

DEMO_APP = "signoff.app.demo:agent"


@contextmanager
def open_app(app: str | None, db: str | None) -> Iterator["Agent | Gate"]:
    """The agent or the gate that `app` names, which is sure to use `db` if that is given."""
    from ...approvals import Gate

    found = load(app, db)
    if not (isinstance(found, Gate) or is_agent(found)):
        raise not_usable(app, found, "an Agent or a Gate")
    with found:
        if db and _place(db) != _place(own := found.inbox.database.name):
            raise click.ClickException(
                f"{app} keeps its data in {own}, but --db or SIGNOFF_DB names another database. "
                "Drop that setting, or build it without db=."
            )
        yield found


@contextmanager
def open_agent(app: str | None, db: str | None) -> Iterator["Agent"]:
    """`open_app`, for a command that needs a model and its threads."""
    with open_app(app, db) as found:
        if not is_agent(found):
            raise click.ClickException(
                f"{app} is a Gate, which has no conversations, and this command needs an Agent. "
                "To run a gate's approved actions, use `signoff worker`."
            )
        yield found


def is_agent(found: object) -> TypeGuard["Agent"]:
    # An agent can exist only once the graph has been imported, which a gate's process must not pay for.
    module = sys.modules.get("signoff.graph.agent")
    return module is not None and isinstance(found, module.Agent)


def gate_of(found: "Agent | Gate") -> "Gate":
    from ...approvals import Gate

    return found if isinstance(found, Gate) else found.gate


def require_database(db: str | None) -> None:
    """Building an agent or a gate would create a database whose name was mistyped."""
    if db:
        Inbox(db, create=False).close()


@contextmanager
def open_inbox(db: str | None) -> Iterator[Inbox]:
    """The database that `db` names, else that of the application in SIGNOFF_APP, else the default one."""
    if not db and (app := os.environ.get("SIGNOFF_APP")):
        with open_app(app, None) as found:
            yield found.inbox
    else:
        with Inbox(db, create=False) as inbox:
            yield inbox


def load(app: str | None, db: str | None) -> object:
    """What `app` names or, if that is a function, returns. What is built without a database gets `db`."""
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
