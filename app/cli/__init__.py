"""The `signoff` command. Whatever only some commands need is imported inside them, so that the rest start fast."""

import click
from dotenv import load_dotenv

from . import actions, approvers, catalogue, conversation, decisions, demo, records, services
from .failures import Commands, log_to_terminal


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="signoff", prog_name="signoff")
@click.option("-v", "--verbose", is_flag=True, help="Log each step, with tracebacks.")
def main(verbose: bool) -> None:
    """Tool-calling agents that can be trusted with money. Start with `signoff demo`.

    Settings come from flags, then the environment, then a .env file in the current folder.
    """
    log_to_terminal(tracebacks=verbose)
    try:
        load_dotenv(".env")
    except (OSError, ValueError) as error:
        raise click.ClickException(f"Can't read .env, which must be saved as UTF-8 text: {error}.") from None


for command in (
    demo.demo,
    conversation.chat,
    conversation.run,
    conversation.resume,
    conversation.threads,
    actions.pending,
    actions.show,
    decisions.approve,
    decisions.reject,
    decisions.cancel,
    decisions.resolve,
    services.worker,
    services.serve,
    approvers.approvers,
    catalogue.tools,
    catalogue.graph,
    records.audit,
    records.prune,
    records.forget,
):
    main.add_command(command)
