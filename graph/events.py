"""What a run gives back: its result, and the events on the way there. `as_dict` gives the customer's part of each."""

from collections.abc import Callable, Iterator
from typing import Any, Literal

import msgspec
from pydantic_core import CoreSchema, core_schema

from ..approvals import Action
from ..approvals.action import without_secrets
from .customer_view import Json, card
from .models import Usage

RunStatus = Literal["done", "waiting", "handoff"]


class _Sendable:
    """FastAPI and pydantic send `as_dict()` in its place. Of a dataclass they would send every field."""

    __slots__ = ()

    def as_dict(self) -> Json:
        raise NotImplementedError

    def __iter__(self) -> Iterator[tuple[str, Any]]:
        return iter(self.as_dict().items())

    @classmethod
    def __get_pydantic_core_schema__(cls, source: object, handler: object) -> CoreSchema:
        def checked(value: object) -> object:
            if not isinstance(value, cls):
                raise ValueError(f"Expected a {cls.__name__}, not a {type(value).__name__}.")
            return value

        as_dict = core_schema.plain_serializer_function_ser_schema(dict, return_schema=core_schema.dict_schema())
        return core_schema.no_info_plain_validator_function(checked, serialization=as_dict)


class Run(_Sendable):
    """Where a thread stands after a run. Returned from a FastAPI route, it is sent as `as_dict()`.

    Attributes:
        thread_id: The conversation.
        status: `"done"`, `"waiting"` for a person's decision, or `"handoff"` if a person should take over.
        reply: The model's answer. It is often empty while the thread waits.
        actions: All of the thread's actions, from the ledger, whatever `reply` claims.
        usage: This run's model calls and tokens.
        pending: The actions that wait for a person, who may be the customer.
    """

    __match_args__ = ("thread_id", "status", "reply", "actions", "usage", "pending")

    def __init__(
        self,
        thread_id: str,
        status: RunStatus,
        reply: str,
        actions: list[Action] | Callable[..., list[Action]],
        usage: Usage | None = None,
        pending: list[Action] | None = None,
    ) -> None:
        self.thread_id, self.status, self.reply = thread_id, status, reply
        self.usage, self.pending = usage or Usage(), pending or []
        self._actions = actions

    @property
    def actions(self) -> list[Action]:
        """Read on first use, since reading all of a long thread's results would slow every turn."""
        if callable(self._actions):
            self._actions = self._actions()
        return self._actions

    def as_dict(self) -> Json:
        """JSON that is fit to send to the customer: of each action, only its label, amount and status."""
        actions = self._actions(results=False) if callable(self._actions) else self._actions
        cards = {"actions": list(map(card, actions)), "pending": list(map(card, self.pending))}
        return {"thread_id": self.thread_id, "status": self.status, "reply": self.reply, **cards}

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Run) and self._values() == other._values()

    def __repr__(self) -> str:
        return f"Run({', '.join(f'{name}={getattr(self, name)!r}' for name in self.__match_args__)})"

    def __reduce__(self) -> tuple[object, ...]:
        return Run, self._values()

    def _values(self) -> tuple[object, ...]:
        return tuple(getattr(self, name) for name in self.__match_args__)


class _Event(_Sendable, msgspec.Struct, frozen=True):
    def as_dict(self) -> Json:
        """JSON that is fit to send to the customer. Its `type` is the event's name in lower case."""
        return {"type": type(self).__name__.lower(), **self._for_customer()}

    def _for_customer(self) -> Json:
        return {}


class Offered(_Event, frozen=True):
    """The router chose these `tools`, by name."""

    tools: list[str]


class Text(_Event, frozen=True):
    """`text` is the next piece of the model's reply."""

    text: str

    def _for_customer(self) -> Json:
        return {"text": self.text}


class Retracted(_Event, frozen=True):
    """The pieces of this reply so far are void. It starts again, unless a person has taken over."""


class Checked(_Event, frozen=True):
    """A call of `tool` passed the guard, with `args` as checked."""

    tool: str
    args: dict[str, Any]


class Refused(_Event, frozen=True):
    """A call of `tool` did not pass the guard, and the model is told why in `error`."""

    tool: str
    error: str


class Result(_Event, frozen=True):
    """A call of `tool` ended, and `text` is what the model is told. A read has no `action`."""

    tool: str
    text: str
    action: Action | None = None

    def __repr__(self) -> str:
        return f"Result({', '.join(f'{name}={value!r}' for name, value in self.__rich_repr__())})"

    def __rich_repr__(self) -> list[tuple[str, Any]]:
        return [("tool", self.tool), ("text", without_secrets(self.text, self.action)), ("action", self.action)]

    def _for_customer(self) -> Json:
        return {"action": self.action and card(self.action)}


class Waiting(_Event, frozen=True):
    """The thread pauses until a person decides these actions."""

    actions: list[Action]

    def _for_customer(self) -> Json:
        return {"actions": list(map(card, self.actions))}


class End(_Event, frozen=True):
    """The run is over, and `run` is its result."""

    run: Run

    def _for_customer(self) -> Json:
        return {"run": self.run.as_dict()}


Event = Offered | Text | Retracted | Checked | Refused | Result | Waiting | End
