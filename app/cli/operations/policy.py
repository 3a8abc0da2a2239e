"""`policy replay`: trying a policy on past actions."""

import logging
from typing import TYPE_CHECKING

import click

from ....approvals import Action
from ....tools.preview import money_text
from .. import options
from ..application import gate_of, open_app, require_database
from ..terminal.printing import arguments, clipped, counted, say, say_json, say_table

if TYPE_CHECKING:
    from ....approvals.replay import Replay, Verdict

PAGE = 50
_OTHERS: "dict[Verdict, str]" = {
    "asked": "would have gone to a person by their rule",
    "limited": "would have gone to a person for a budget, a limit, a repeat or a recent rejection",
    "unconfirmed": "never got the customer's confirmation",
    "refused": "would have been refused",
    "crashed": "made the policy fail, which `signoff --verbose` shows",
    "no_tool": "used a tool that the application no longer has",
}


@click.group()
def policy() -> None:
    """Try an application's policy."""


@policy.command("replay")
@options.limit
@options.app
@options.db
@options.as_json
def replay_policy(limit: int | None, app: str | None, db: str | None, as_json: bool) -> None:
    """Put past actions through today's policy, and change nothing.

    It says how many would have passed with no person and for how much, and lists those of them that people rejected
    or edited: 50 in the table and all in JSON, unless --limit says otherwise.
    """
    from ....approvals.replay import replay

    require_database(db)
    hooks_log = logging.getLogger("signoff.tools")
    with open_app(app, db) as found:
        # A policy that fails on one old action is likely to fail on thousands.
        hooks_log.disabled = not hooks_log.isEnabledFor(logging.INFO)
        try:
            result = replay(gate_of(found).setup, limit=limit if as_json else limit or PAGE)
        finally:
            hooks_log.disabled = False
    if as_json:
        say_json(_as_dict(result))
    else:
        _say_replay(result)


def _as_dict(result: "Replay") -> dict[str, object]:
    return {
        "actions": result.verdicts.total(),
        "passed": result.verdicts["passed"],
        "amounts": result.amounts,
        "passed_then": result.passed_then,
        **{verdict: result.verdicts[verdict] for verdict in _OTHERS},
        "overruled_count": result.overruled_count,
        "overruled": [action.as_dict() for action in result.overruled],
    }


def _say_replay(result: "Replay") -> None:
    amounts = ", ".join(money_text(amount, currency) for currency, amount in sorted(result.amounts.items()))
    passed = f"{result.verdicts['passed']:,} of {counted(result.verdicts.total(), 'action')}"
    say(f"{passed} would have passed with no person{f', for {amounts}' if amounts else ''}.", bold=True)
    say(f"At the time, {result.passed_then:,} did.")
    for verdict, words in _OTHERS.items():
        if result.verdicts[verdict]:
            say(f"{result.verdicts[verdict]:,} {words}.")
    say()
    say(f"People rejected, cancelled or edited {result.overruled_count:,} of those that would have passed.", bold=True)
    if result.overruled:
        say_table(map(_row, result.overruled), "Amount", "Action", "Was", "User", "Call", whole=("Amount", "Action"))
    if result.overruled_count > len(result.overruled):
        say("There are more. Raise --limit.", dim=True)


def _row(action: Action) -> tuple[object, ...]:
    """The call as it was proposed, since that is what would have run."""
    preview = action.proposed_preview or action.preview
    args = action.args if action.proposed_args is None else action.proposed_args
    fate = "edited" if action.edited else action.status
    return preview and preview.money, action.id, fate, action.user, f"{action.label}: {clipped(arguments(args))}"
