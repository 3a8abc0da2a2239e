"""What goes wrong reaches the terminal as one line. Tracebacks appear only on request."""

import logging
import sys
import traceback
from typing import Any

import click

from ...approvals import ApprovalError, StorageError
from ...approvals.visible import visible

log = logging.getLogger("signoff.cli")


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (click.exceptions.NoArgsIsHelpError, click.Abort, click.exceptions.Exit, BrokenPipeError):
            raise
        except click.UsageError as error:
            raise click.UsageError(visible(error.format_message()), error.ctx) from None
        except click.ClickException as error:
            raise click.ClickException(visible(error.message)) from None
        except Exception as error:
            if ctx.params["verbose"]:
                log.exception("The command failed.")
            raise click.ClickException(visible(explain(error))) from None


def explain(error: BaseException) -> str:
    # A RunError can exist only once the graph has been imported, which an approver's command must not pay for.
    graph = sys.modules.get("signoff.graph.errors")
    if graph and isinstance(error, graph.ModelUnavailable) and error.thread_id:
        return f"{error} Nothing is lost: `signoff resume` carries on thread {error.thread_id}."
    if isinstance(error, ApprovalError | StorageError | OSError) or (graph and isinstance(error, graph.RunError)):
        return str(error)
    cause = " ".join(str(error).split()).rstrip(".")
    return f"{type(error).__name__}: {cause}. `signoff --verbose` gives the traceback."


def log_to_terminal(tracebacks: bool) -> None:
    """An application that sets up logging itself keeps its own handlers: this one serves only where there is none."""
    logging.lastResort = _Terminal(tracebacks)
    if tracebacks:
        logging.getLogger("signoff").setLevel(logging.INFO)


class _Terminal(logging.Handler):
    def __init__(self, tracebacks: bool) -> None:
        super().__init__()
        self._tracebacks = tracebacks

    def emit(self, record: logging.LogRecord) -> None:
        text = visible(record.getMessage())
        if error := record.exc_info and record.exc_info[1]:
            if self._tracebacks:
                text += "\n" + visible("".join(traceback.format_exception(error)).rstrip(), lines=True)
            else:
                text += visible(f" ({type(error).__name__}: {error})")
        when = f"{logging.Formatter().formatTime(record, '%F %T')} " if self._tracebacks else ""
        click.echo(f"{when}{record.levelname.capitalize()}: {text}", err=True)
