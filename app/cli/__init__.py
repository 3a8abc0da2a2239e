"""The `signoff` command. Whatever only some commands need is imported inside them, so that the rest start fast."""

import functools
import gc
import importlib
import os
from typing import Any

import click

_HOMES = {
    "demo": ["demo"],
    "conversation": ["chat", "run", "resume", "threads"],
    "actions": ["pending", "show"],
    "decisions": ["approve", "reject", "cancel", "resolve", "confirm"],
    "operations.pauses": ["pause", "unpause", "pauses"],
    "services": ["worker", "serve"],
    "mcp": ["mcp"],
    "approvers": ["approvers"],
    "operations.catalogue": ["tools", "graph"],
    "operations.policy": ["policy"],
    "operations.records": ["audit", "prune", "forget"],
}
_COMMANDS = {name: module for module, names in _HOMES.items() for name in names}


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return getattr(_load(_COMMANDS[cmd_name]), cmd_name) if cmd_name in _COMMANDS else None

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        try:
            return super().resolve_command(ctx, args)
        except click.NoSuchCommand as error:
            raise click.NoSuchCommand(error.command_name, possibilities=_COMMANDS, ctx=ctx) from None

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (click.exceptions.NoArgsIsHelpError, click.Abort, click.exceptions.Exit, BrokenPipeError):
            raise
        except Exception as error:
            from .terminal.failures import one_line

            raise one_line(error, verbose=ctx.params["verbose"]) from None


@functools.cache
def _load(module: str) -> object:
    # Searching the imported modules for garbage, while they load and again at exit, takes a fifth of `pending`'s time.
    gc.disable()
    try:
        return importlib.import_module(f".{module}", __name__)
    finally:
        gc.freeze()
        gc.enable()


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="signoff", prog_name="signoff")
@click.option("-v", "--verbose", is_flag=True, help="Log each step, with tracebacks.")
def main(verbose: bool) -> None:
    """Tool-calling agents that can be trusted with money. Start with `signoff demo`.

    Settings come from flags, then the environment, then a .env file in the current folder.
    """
    from .terminal.failures import log_to_terminal

    log_to_terminal(tracebacks=verbose)
    if os.path.exists(".env"):
        from dotenv import load_dotenv

        try:
            load_dotenv(".env")
        except UnicodeEncodeError as error:
            raise click.ClickException(f".env has text that this locale lacks: {error}. Set PYTHONUTF8=1.") from None
        except ValueError as error:
            raise click.ClickException(f"Can't read .env, which must be saved as UTF-8 text: {error}.") from None
