"""Keeps the reading of one large call or result from holding up other customers' calls."""

import time
from collections.abc import Collection, Iterable, Iterator
from typing import Any, TypeVar

T = TypeVar("T")

_FEW_ITEMS = 16
_MANY_VALUES = 2000
_SECONDS_AT_A_TIME = 0.0005


class Pace:
    """Gives other threads a turn every so often during one long piece of work.

    Otherwise Python makes a thread wait 5 ms for the GIL, and one run of an agent asks for it some twenty times.
    """

    def __init__(self) -> None:
        self._until = time.perf_counter() + _SECONDS_AT_A_TIME

    def step(self) -> None:
        if time.perf_counter() > self._until:
            time.sleep(0)
            self._until = time.perf_counter() + _SECONDS_AT_A_TIME


def paced(items: Collection[T]) -> Iterable[T]:
    """`items`, with a step of a `Pace` after each if they are many."""
    return items if len(items) <= _FEW_ITEMS else _in_turns(items)


def is_large(result: object) -> bool:
    """Whether reading `result` could take more than a few milliseconds. Finding out never does."""
    found: list[Any] = [result]
    for value in found:
        inner = value if isinstance(value, dict | list | tuple | set) else getattr(value, "__dict__", ())
        if len(found) + len(inner) > _MANY_VALUES:
            return True
        found += inner.values() if isinstance(inner, dict) else inner
    return False


def _in_turns(items: Iterable[T]) -> Iterator[T]:
    step = Pace().step
    for item in items:
        yield item
        step()
