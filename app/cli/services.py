"""`worker` and `serve`: the commands that run until they are stopped."""

import gc
import signal
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from types import ModuleType

import click

from ...approvals import Inbox
from . import options
from .application import open_app
from .terminal.failures import log_to_terminal
from .terminal.printing import say, say_pauses


@click.command()
@click.option("--concurrency", type=click.IntRange(min=1), metavar="N", default=32, help="How many at once: 32.")
@options.app
@options.db
def worker(concurrency: int, app: str | None, db: str | None) -> None:
    """Run approved actions, reconcile, and resume an agent's threads.

    On SIGTERM or Ctrl-C it takes no more, and sees through any side effect that has begun.
    """
    from ...approvals import Worker

    log_to_terminal(tracebacks=True)
    with open_app(app, db) as found:
        _freeze_heap()
        working = Worker(found, concurrency=concurrency)
        with _on_stop(lambda *_: working.stop()):
            say(f"Working for {found.name!r} on {found.inbox.database.name}. Ctrl-C stops.")
            say_pauses(found.inbox.pauses())
            working.run()
    say("Stopped.")


@click.command()
@click.option("--host", default="127.0.0.1", help="By default 127.0.0.1, which only this machine can reach.")
@options.port
@options.app
@options.db
def serve(host: str, port: int, app: str | None, db: str | None) -> None:
    """Serve the web inbox and the HTTP API.

    With --app it shows only that agent or gate, and runs each action as soon as it is approved.
    """
    web = web_extra()
    log_to_terminal(tracebacks=True)
    with sigterm_as_ctrl_c(), suppress(KeyboardInterrupt), ExitStack() as stack:
        if app:
            from ...approvals import Worker

            found = stack.enter_context(open_app(app, db))
            _freeze_heap()
            stack.enter_context(Worker(found))
            inbox = found.inbox
        else:
            inbox = stack.enter_context(Inbox(db, create=False))

        def ready(url: str) -> None:
            say(f"The inbox is at {url}")
            say("Sign in with a token from `signoff approvers add NAME`. Ctrl-C stops.", dim=True)
            say_pauses(inbox.pauses())

        web.serve(inbox, host=host, port=port, on_ready=ready)


def web_extra() -> ModuleType:
    try:
        from .. import web
    except ModuleNotFoundError as error:
        raise click.ClickException(f"The web inbox needs {error.name}. Install Signoff with its extra `web`.") from None
    return web


def sigterm_as_ctrl_c() -> AbstractContextManager[None]:
    """Either signal then ends the block with `KeyboardInterrupt`, which lets it clean up."""
    return _on_stop(signal.default_int_handler)


def _freeze_heap() -> None:
    """Each full garbage collection would otherwise stop every run while it walks all that was imported."""
    gc.freeze()


@contextmanager
def _on_stop(handler: Callable[..., object]) -> Iterator[None]:
    with ExitStack() as stack:
        for number in (signal.SIGINT, signal.SIGTERM):
            stack.callback(signal.signal, number, signal.signal(number, handler))
        yield
