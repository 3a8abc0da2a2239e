"""Keeps what was worked out for a long conversation until its next request, which mostly repeats the last."""

import os
import threading
from collections.abc import Hashable
from typing import Generic, TypeVar

T = TypeVar("T")

# A shorter conversation is quick to work out again.
FEWEST_MESSAGES = 16
# The text of about 40 full context windows of the default size.
MAX_BYTES = 4_000_000
# What a message takes as objects, beyond its text.
MESSAGE_BYTES = 200

_lock = threading.Lock()


class Recent(Generic[T]):
    """Whoever takes a value owns it, and puts it back for the next. The longest unused make room."""

    def __init__(self) -> None:
        self._kept: dict[Hashable, tuple[T, int]] = {}
        self._size = 0

    def take(self, key: Hashable) -> T | None:
        with _lock:
            return self._remove(key)

    def put(self, key: Hashable, value: T, sizes: list[int]) -> None:
        """`sizes` has the bytes of each message in it."""
        size = sum(sizes) + len(sizes) * MESSAGE_BYTES
        if len(sizes) < FEWEST_MESSAGES or size > MAX_BYTES:
            return
        with _lock:
            self._remove(key)
            self._kept[key] = value, size
            self._size += size
            while self._size > MAX_BYTES:
                self._remove(next(iter(self._kept)))

    def _remove(self, key: Hashable) -> T | None:
        value, size = self._kept.pop(key, (None, 0))
        self._size -= size
        return value


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release)
