"""The application's rules, by tool and by argument."""

import copy
import difflib
import logging
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from .rule import Rule

if TYPE_CHECKING:
    from ..tools import Registry, ToolSpec

log = logging.getLogger("signoff.approvals")
_ASK, _ALLOW = Rule(), Rule(approvals=0)


@dataclass(frozen=True, slots=True)
class Call:
    """What a policy's function is asked about."""

    tool: str
    args: dict[str, Any]
    user: str | None
    data: dict[str, Any]


Rules = Mapping[str, Rule | Callable[[Call], Rule]]


class Policy:
    def __init__(self, rules: Rules, tools: "Registry") -> None:
        for name, rule in rules.items():
            if name not in tools:
                near = difflib.get_close_matches(str(name), [spec.name for spec in tools], n=1)
                hint = f" Did you mean {near[0]!r}?" if near else ""
                raise ValueError(f"policy names {name!r}, which is not a registered tool.{hint}")
            if not isinstance(rule, Rule) and not callable(rule):
                raise TypeError(f"policy gives {rule!r} for {name!r}. Give a Rule, or a function that returns one.")
        self._rules = dict(rules)

    def records(self, spec: "ToolSpec") -> bool:
        """Whether calls to this tool become actions. A read does only if the policy names it."""
        return spec.effect != "read" or spec.name in self._rules

    def fixed_rule(self, spec: "ToolSpec") -> Rule | None:
        """The tool's rule, unless that depends on the call."""
        rule = self._rules.get(spec.name, _ASK if spec.gated else _ALLOW)
        return rule if isinstance(rule, Rule) else None

    def rule_for(self, call: Call) -> Rule:
        """Ask the tool's function. If it fails, a person decides."""
        choose: Any = self._rules[call.tool]
        try:
            rule = choose(copy.deepcopy(call))
        except Exception:
            log.exception("The policy for %s raised, so a person must decide.", call.tool)
            return _ASK
        if isinstance(rule, Rule):
            return rule
        log.error("The policy for %s returned a %s, not a Rule, so a person must decide.", call.tool, type(rule))
        return _ASK
