"""The application's rules, by tool and by argument."""

import copy
import difflib
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from ..storage.values import json_copy
from ..tools import Preview, Registry, ToolSpec
from ..tools.arguments import Arguments
from ..tools.execution.hooks import Hooks
from ..tools.signatures.signature import takes
from .rule import Rule

ANY_GATED = "*"
_ASK, _ALLOW = Rule(), Rule(approvals=0)


@dataclass(frozen=True, slots=True)
class Call:
    """What a policy's function is asked about.

    Attributes:
        tool: The tool's name.
        args: Every value that the tool would get. Fractions are `Decimal`.
        user, data: As the host gave them.
        preview: What the tool's `preview` function returned, or None if it has none.
    """

    tool: str
    # Either may hold a secret.
    args: dict[str, Any] = field(repr=False)
    user: str | None
    data: dict[str, Any] = field(repr=False)
    preview: Preview | None = None


Decide = Callable[[Call], Rule | Awaitable[Rule]]
Rules = Mapping[str, Rule | Decide]


class Policy:
    def __init__(self, rules: Rules, tools: Registry) -> None:
        if not isinstance(rules, Mapping):
            raise TypeError("policy maps tools' names to rules, as in {'refund_order': Rule(approvals=2)}.")
        for name, rule in rules.items():
            if name not in tools and name != ANY_GATED:
                near = difflib.get_close_matches(str(name), [spec.name for spec in tools], n=1)
                hint = f" Did you mean {near[0]!r}?" if near else ""
                raise ValueError(f"policy names {name!r}, which is not a registered tool.{hint}")
            if not isinstance(rule, Rule) and not takes(rule, 1):
                raise TypeError(f"policy gives {rule!r} for {name!r}. Give a Rule, or a function from the call to one.")
        self._rules = dict(rules)

    def records(self, spec: ToolSpec) -> bool:
        """Whether calls to this tool become actions. A read does only if the policy names it."""
        return spec.effect != "read" or spec.name in self._rules

    def may_gate(self, spec: ToolSpec) -> bool:
        return spec.gated or spec.name in self._rules

    def given_for(self, spec: ToolSpec) -> Rule | Decide:
        return self._rules.get(spec.name, self._rules.get(ANY_GATED, _ASK) if spec.gated else _ALLOW)

    def rule_for(self, spec: ToolSpec, call: Call, hooks: Hooks, arguments: Arguments) -> Rule:
        """The call's rule. Raises `Refusal` or `HookFault` if the application's function gives none."""
        given = self.given_for(spec)
        if isinstance(given, Rule):
            return given
        preview = call.preview and copy.deepcopy(call.preview)
        own = Call(call.tool, json_copy(call.args), call.user, json_copy(call.data), preview)
        rule: Rule = hooks.ask("policy", partial(given, own), Rule, arguments)
        return rule
