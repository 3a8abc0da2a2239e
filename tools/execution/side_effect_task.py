"""An async side effect, and the tasks that it starts, are seen through when their event loop ends.

At its end, `asyncio.run` stops the loop, cancels every task, and waits for them. That would cut a payment in two.
A cancellation on a running loop is the tool's own, such as a timeout, and goes through.
"""

import asyncio
from collections.abc import Coroutine
from contextvars import ContextVar, copy_context
from typing import Any

_current: ContextVar["SideEffectTask | None"] = ContextVar("side_effect", default=None)


class SideEffectTask(asyncio.Task[None]):
    """The end of the loop cancels it only after `grace_seconds`."""

    def __init__(self, work: Coroutine[Any, Any, None], grace_seconds: float) -> None:
        context = copy_context()
        context.run(_current.set, self)
        super().__init__(work, context=context)
        self._grace_seconds = grace_seconds
        _TaskFactory.install_for(self)

    def cancel(self, msg: Any | None = None) -> bool:
        if self.get_loop().is_running() or self.done():
            return super().cancel(msg)
        self.get_loop().call_later(self._grace_seconds, self.cancel, msg)
        return False


class _ChildTask(asyncio.Task[Any]):
    """The end of the loop cancels it only once its side effect has ended."""

    def __init__(self, side_effect: SideEffectTask, work: Any, **options: Any) -> None:
        self._side_effect = side_effect
        super().__init__(work, **options)

    def cancel(self, msg: Any | None = None) -> bool:
        if self.get_loop().is_running() or self.done() or self._side_effect.done():
            return super().cancel(msg)
        self._side_effect.add_done_callback(lambda _: self.cancel(msg))
        return False


class _TaskFactory:
    """Stands in front of a loop's own task factory for as long as side effects run on that loop."""

    def __init__(self, own: Any) -> None:
        self._own = own
        self._side_effects: set[SideEffectTask] = set()

    @classmethod
    def install_for(cls, side_effect: SideEffectTask) -> None:
        loop = side_effect.get_loop()
        found = loop.get_task_factory()
        factory = found if isinstance(found, cls) else cls(found)
        factory._side_effects.add(side_effect)
        side_effect.add_done_callback(factory._release)
        loop.set_task_factory(factory)

    def __call__(self, loop: asyncio.AbstractEventLoop, work: Any, /, **options: Any) -> Any:
        side_effect = _current.get()
        if side_effect in self._side_effects:
            return _ChildTask(side_effect, work, loop=loop, **options)
        # anyio can't have its tasks start eagerly, and would not recognise the eager factory behind this one.
        if self._own in (None, getattr(asyncio, "eager_task_factory", None)):
            return asyncio.Task(work, loop=loop, **options)
        return self._own(loop, work, **options)

    def _release(self, side_effect: SideEffectTask) -> None:
        self._side_effects.remove(side_effect)
        loop = side_effect.get_loop()
        if not self._side_effects and loop.get_task_factory() is self:
            loop.set_task_factory(self._own)
