"""One call of an application's function, away from the thread that waits for it."""

import asyncio
import contextvars
import inspect
import threading
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

from ..errors import NotStarted
from .loops import background_loop, run_in_thread
from .side_effect_task import SideEffectTask

# How long a side effect that has begun may hold up the end of an event loop, a gate or the process.
GRACE_SECONDS = 15

# An event loop holds its tasks only weakly.
_tasks: set[asyncio.Task[None]] = set()


class Invocation:
    """A sync function runs on a thread, and an async one on `loop`. `ended` is called once `value` or `error` is set.

    `finish` is applied to the value where the function ran, and may return something more to await.
    """

    def __init__(
        self,
        call: Callable[[], Any],
        loop: asyncio.AbstractEventLoop | None,
        ended: Callable[["Invocation"], object],
        *,
        finish: Callable[[Any], Any] | None = None,
        side_effect: bool = False,
    ) -> None:
        self.value: Any = None
        self.error: BaseException | None = None
        self._call, self._loop, self._ended, self._finish = call, loop, ended, finish
        self._side_effect = side_effect
        self._task: asyncio.Task[None] | None = None
        self._cancelled = False
        self._begun = threading.Lock()

    def start(self) -> None:
        context = contextvars.copy_context()
        try:
            if inspect.iscoroutinefunction(self._call):
                self._on_loop(self._begin)
            else:
                run_in_thread(lambda: context.run(self._on_thread))
        except RuntimeError as error:  # The system has no thread to give.
            self._end(error=NotStarted(f"No thread could be started: {error}"))

    def cancel(self) -> None:
        """Stop an async function. A sync one can't be stopped, and runs on unheard."""
        self._cancelled = True
        if self._task:
            with suppress(RuntimeError):
                self._task.get_loop().call_soon_threadsafe(self._task.cancel)

    def withdraw(self) -> bool:
        """Keep the function from being called at all. False if it is too late for that."""
        return self._begun.acquire(blocking=False)

    def _begin(self) -> Any:
        return self._call() if self._begun.acquire(blocking=False) else _WITHDRAWN

    def _on_thread(self) -> None:
        try:
            value = self._begin()
            if value is _WITHDRAWN:
                return
            if self._finish and not inspect.isawaitable(value):
                value = self._finish(value)
            if inspect.isawaitable(value):
                self._on_loop(lambda: value)
                return
        except BaseException as error:
            self._end(error=error)
        else:
            self._end(value)

    def _on_loop(self, call: Callable[[], Awaitable[Any]]) -> None:
        async def run() -> None:
            try:
                awaitable = call()
                if awaitable is _WITHDRAWN:
                    return
                value = await awaitable
                while self._finish and inspect.isawaitable(value := self._finish(value)):
                    value = await value
            except BaseException as error:  # Even SystemExit: it would stop the loop for everyone.
                self._end(error=error)
            else:
                self._end(value)

        def start() -> None:
            self._task = task = SideEffectTask(run(), GRACE_SECONDS) if self._side_effect else asyncio.Task(run())
            _tasks.add(task)
            task.add_done_callback(forget)
            if self._cancelled:
                task.cancel()

        def forget(task: asyncio.Task[None]) -> None:
            _tasks.discard(task)
            if task.cancelled():
                self._end(error=asyncio.CancelledError())

        # The caller's loop may have ended since it started the work.
        loop = self._loop if self._loop and self._loop.is_running() else background_loop("tools")
        loop.call_soon_threadsafe(start)

    def _end(self, value: Any = None, error: BaseException | None = None) -> None:
        self.value, self.error = value, error
        self._ended(self)


_WITHDRAWN: Any = object()
