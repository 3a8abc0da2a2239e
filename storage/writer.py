"""Runs transactions for coroutines, away from their event loop."""

import asyncio
import queue
import threading
from collections.abc import Callable
from typing import Any, NamedTuple

from .transaction import Transaction

Work = Callable[[Transaction], Any]
# What each piece of work returned, or the exception that it raised.
Outcomes = list[tuple[Any, BaseException | None]]


class _Job(NamedTuple):
    work: Work
    future: asyncio.Future[Any]


class Writer:
    """Threads that take the waiting work, up to `batch` pieces at a time, and commit it together."""

    def __init__(self, commit: Callable[[list[Work]], Outcomes], *, threads: int, batch: int) -> None:
        self._commit = commit
        self._batch = batch
        self._jobs: queue.SimpleQueue[_Job | None] = queue.SimpleQueue()
        self._threads = [threading.Thread(target=self._serve, name="signoff-sql", daemon=True) for _ in range(threads)]
        for thread in self._threads:
            thread.start()

    def submit(self, work: Work) -> asyncio.Future[Any]:
        future = asyncio.get_running_loop().create_future()
        self._jobs.put(_Job(work, future))
        return future

    def stop(self) -> None:
        """Finish the work that was submitted, then end the threads."""
        for _ in self._threads:
            self._jobs.put(None)
        for thread in self._threads:
            thread.join()

    def _serve(self) -> None:
        while self._serve_batch():
            pass

    def _serve_batch(self) -> bool:
        taken = [self._jobs.get()]
        while len(taken) < self._batch and not self._jobs.empty():
            taken.append(self._jobs.get())
        if jobs := [job for job in taken if job is not None]:
            try:
                outcomes = self._commit([job.work for job in jobs])
            except Exception as error:
                outcomes = [(None, error)] * len(jobs)
            for job, outcome in zip(jobs, outcomes, strict=True):
                job.future.get_loop().call_soon_threadsafe(_settle, job.future, *outcome)
        return len(jobs) == len(taken)


def _settle(future: asyncio.Future[Any], result: object, error: BaseException | None) -> None:
    if future.cancelled():
        return
    if error is None:
        future.set_result(result)
    else:
        future.set_exception(error)
