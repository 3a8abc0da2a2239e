"""The people who decide."""

import unicodedata
from collections.abc import Collection
from dataclasses import dataclass

from .errors import InvalidDecision
from .rule import role_names

MAX_NAME = 255


@dataclass(frozen=True, slots=True)
class Approver:
    """A person, with the roles that rules may ask for."""

    name: str
    roles: Collection[str] = ()

    def __post_init__(self) -> None:
        name = " ".join(self.name.split()) if isinstance(self.name, str) else ""
        if not (name and name.isprintable() and len(name) <= MAX_NAME):
            raise InvalidDecision(f"A decision needs the name of who takes it: up to {MAX_NAME} printable characters.")
        object.__setattr__(self, "name", name)
        object.__setattr__(self, "roles", role_names(self.roles))

    def is_named(self, name: str | None) -> bool:
        """Whether `name` is this person's, however it is spaced or capitalised."""
        return name is not None and _plain(name) == _plain(self.name)


def _plain(name: str) -> list[str]:
    return unicodedata.normalize("NFKC", name).casefold().split()
