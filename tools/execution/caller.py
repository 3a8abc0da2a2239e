"""Whoever waits for the application's functions, and how that wait is broken off."""

import asyncio
import contextvars
import queue
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

from .loops import run_in_thread

T = TypeVar("T")


class Stopped(Exception):
    """The caller no longer wants the work, and nothing is lost by ending it here."""


class Heartbeat(NamedTuple):
    """Something to do at intervals during a wait, such as renewing a lease."""

    beat: Callable[[], object]
    seconds: float


@dataclass(eq=False)
class Caller:
    """`loop` is where this caller's async functions run. Without one they run on a background loop."""

    loop: asyncio.AbstractEventLoop | None = None
    stopped: bool = False
    _waits: "set[queue.SimpleQueue[Any]]" = field(default_factory=set)

    def stop(self) -> None:
        """End the work where that is harmless. A commit or a side effect that has begun is seen through."""
        self.stopped = True
        for items in list(self._waits):
            items.put(None)

    def check(self) -> None:
        if self.stopped:
            raise Stopped

    def wait(
        self, items: "queue.SimpleQueue[T | None]", seconds: float, heartbeat: Heartbeat | None = None
    ) -> T | None:
        """The next item, or None if none comes in time. Raises `Stopped` as soon as the caller stops."""
        self._waits.add(items)
        try:
            self.check()
            item = wait(items, seconds, heartbeat)
        finally:
            self._waits.discard(items)
        if item is None:
            self.check()
        return item

    def sleep(self, seconds: float) -> None:
        self.wait(queue.SimpleQueue(), seconds)


def wait(items: "queue.SimpleQueue[T | None]", seconds: float, heartbeat: Heartbeat | None) -> T | None:
    """The next item, or None if none comes in time."""
    deadline = time.monotonic() + seconds
    while True:
        left = max(deadline - time.monotonic(), 0)
        try:
            return items.get(timeout=min(left, heartbeat.seconds) if heartbeat else left)
        except queue.Empty:
            if heartbeat is None or left <= heartbeat.seconds:
                return None
            heartbeat.beat()


def running_loop() -> asyncio.AbstractEventLoop | None:
    try:
        return asyncio.get_running_loop()
    except RuntimeError:
        return None


def in_thread(function: Callable[[], T]) -> asyncio.Future[T]:
    """`asyncio.to_thread`, but with no queue in which a slow function could hold up another."""
    loop = asyncio.get_running_loop()
    future: asyncio.Future[T] = loop.create_future()
    context = contextvars.copy_context()

    def work() -> None:
        ending: tuple[Callable[[Any], None], object]
        try:
            ending = future.set_result, context.run(function)
        except BaseException as error:
            ending = future.set_exception, error
        with suppress(RuntimeError):  # The loop is closed.
            loop.call_soon_threadsafe(_settle, future, *ending)

    run_in_thread(work)
    return future


def _settle(future: asyncio.Future[Any], how: Callable[[Any], None], value: object) -> None:
    if not future.cancelled():
        how(value)


async def see_through(work: asyncio.Future[T], stop: Callable[[], object]) -> T:
    """Await `work`. If this task is cancelled, `stop` the work and let it end first, so that nothing is cut in two."""
    try:
        return await asyncio.shield(work)
    except asyncio.CancelledError:
        stop()
        work.add_done_callback(lambda _: work.cancelled() or work.exception())
        await asyncio.wait([work])
        raise
