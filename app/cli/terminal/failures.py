"""What goes wrong reaches the terminal as one line. Tracebacks appear only on request."""

import logging
import sys
import traceback

import click

from ....approvals import ApprovalError, StorageError
from ....approvals.briefing.visible import visible

log = logging.getLogger("signoff.cli")


def one_line(error: Exception, *, verbose: bool) -> click.ClickException:
    if isinstance(error, click.UsageError):
        return click.UsageError(visible(error.format_message()), error.ctx)
    if isinstance(error, click.ClickException):
        return click.ClickException(visible(error.message))
    if verbose:
        log.error("The command failed.", exc_info=error)
    return click.ClickException(visible(explain(error)))


def explain(error: BaseException) -> str:
    # A RunError can exist only once the graph has been imported, which an approver's command must not pay for.
    graph = sys.modules.get("signoff.graph.errors")
    if graph and isinstance(error, graph.ModelUnavailable) and error.thread_id:
        return f"{error} Nothing is lost: `signoff resume` continues thread {error.thread_id}."
    if isinstance(error, ApprovalError | StorageError | OSError) or (graph and isinstance(error, graph.RunError)):
        return str(error)
    cause = " ".join(str(error).split()).rstrip(".")
    return f"{type(error).__name__}: {cause}. `signoff --verbose` gives the traceback."


def log_to_terminal(tracebacks: bool) -> None:
    """An application that sets up logging itself keeps its own handlers: this one serves only where there is none."""
    logging.lastResort = _Terminal(tracebacks)
    # A slow model's retries are always worth a line, or the command would seem to hang.
    logging.getLogger("signoff" if tracebacks else "signoff.model").setLevel(logging.INFO)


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
