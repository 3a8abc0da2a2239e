"""What it takes for a call to be allowed."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from datetime import timedelta

_LONGEST = timedelta(days=36_500)


def role_names(roles: str | Collection[str]) -> tuple[str, ...]:
    names = (roles,) if isinstance(roles, str) else tuple(roles)
    if not all(isinstance(name, str) and name for name in names):
        raise ValueError(f"Roles are names, such as ['finance'], not {roles!r}.")
    return names


@dataclass(frozen=True, slots=True)
class Rule:
    """So many distinct people must approve, each holding one of `roles` if any are named.

    `approvals=0` allows the call by itself, but a gated tool only `auto_limit` times per user in 24 hours. Once an
    action has waited for `escalate_after`, holders of the `escalate_to` roles are told, and may decide it too.
    """

    approvals: int = 1
    roles: Collection[str] = ()
    expires_in: timedelta | None = None
    self_approval: bool = False
    auto_limit: int = 1
    escalate_after: timedelta | None = None
    escalate_to: Collection[str] = ()

    def __post_init__(self) -> None:
        for name in ("approvals", "auto_limit"):
            if type(count := getattr(self, name)) is not int or count < 0:
                raise ValueError(f"A rule's {name} is a whole number from 0, not {count!r}.")
        for name in ("expires_in", "escalate_after"):
            wait = getattr(self, name)
            if wait is not None and not (isinstance(wait, timedelta) and timedelta(0) <= wait <= _LONGEST):
                raise ValueError(f"A rule's {name} is a timedelta of up to 100 years, not {wait!r}.")
        for name in ("roles", "escalate_to"):
            object.__setattr__(self, name, role_names(getattr(self, name)))
        if not isinstance(self.self_approval, bool):
            raise ValueError(f"A rule's self_approval is True or False, not {self.self_approval!r}.")
        if (self.escalate_after is None) == bool(self.escalate_to):
            raise ValueError("A rule that escalates needs both escalate_after and escalate_to.")

    def at_least(self, earlier: "Rule") -> "Rule":
        """The rule for an edited call. Whoever edits can't lower the bar for themselves."""
        base = self if self.roles else earlier
        return replace(
            base,
            approvals=max(self.approvals, earlier.approvals),
            self_approval=self.self_approval and earlier.self_approval,
            expires_in=min((rule.expires_in for rule in (self, earlier) if rule.expires_in is not None), default=None),
        )
