"""Delivers an agent's notifications in the background, for as long as the agent is open."""

import logging
import math
import os
import threading
import time
import weakref
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from typing import TypeVar

from ...storage import Database, StorageError, Transaction
from . import outbox
from .delivery import Lane
from .receivers import Receiver

T = TypeVar("T")
LAST_TRY_SECONDS = 1.5
ENROL_SECONDS = 3600
# After this process has queued something: time for that commit to end, and for others to share the delivery's commits.
GATHER_SECONDS = 0.03

log = logging.getLogger("signoff.notify")
_couriers: weakref.WeakSet["Courier"] = weakref.WeakSet()
_held_for_fork: list["Courier"] = []


class Courier:
    def __init__(self, database: Database, agent: str, receivers: Mapping[str, Receiver], claim_seconds: float) -> None:
        self._database, self._agent, self._receivers = database, agent, receivers
        self._claim_seconds = claim_seconds
        self._pid: int | None = None
        # Held during each transaction, because a connection in use must not cross a fork.
        self._using_database = threading.Lock()
        self._enrol()
        _couriers.add(self)
        self.start()

    def start(self) -> None:
        """Begin in this process, unless that has happened. A forked one inherits no threads."""
        if self._pid == os.getpid():
            return
        with self._using_database:
            if self._pid != os.getpid():
                self._lanes = {
                    name: Lane(self._agent, receiver, self._write, self._claim_seconds)
                    for name, receiver in self._receivers.items()
                }
                self._deadline, self._stopping = math.inf, threading.Event()
                self._woken = threading.Event()
                outbox.signals[self._woken] = self._agent
                self._stopped: Future[None] = Future()
                threading.Thread(target=self._run, name="signoff-notify", daemon=True).start()
                self._pid = os.getpid()

    def stop(self) -> Future[None] | None:
        """Make a short last try. What is left stays queued for the next process."""
        if self._pid != os.getpid():
            return None
        self._deadline = time.monotonic() + LAST_TRY_SECONDS
        for lane in self._lanes.values():
            lane.deadline = self._deadline
        self._stopping.set()
        self._woken.set()
        return self._stopped

    def _run(self) -> None:
        try:
            pause = 0.0
            while self._sleep(pause):
                pause = self._poll()
            self._try_once_more()
        finally:
            outbox.signals.pop(self._woken, None)
            self._stopped.set_result(None)

    def _sleep(self, seconds: float) -> bool:
        """False if it is time to stop. What other processes queue is found only by polling."""
        if self._woken.wait(seconds):
            self._woken.clear()
            self._stopping.wait(GATHER_SECONDS)
        return not self._stopping.is_set()

    def _poll(self) -> float:
        """Start the lanes that have work, and say how long to sleep."""
        try:
            if time.time() > self._enrolled + ENROL_SECONDS:
                self._enrol()
            self._dispatch(0)
        except StorageError as error:
            log.warning("Notifications must wait. %s", error)
            return 2
        return 0.2 if self._database.is_sqlite else 0.5

    def _try_once_more(self) -> None:
        try:
            while (left := self._deadline - time.monotonic()) > 0 and self._dispatch(left):
                time.sleep(0.02)
        except StorageError as error:
            log.warning("Notifications stay queued. %s", error)
        while any(lane.busy for lane in self._lanes.values()):
            time.sleep(0.005)

    def _dispatch(self, within: float) -> bool:
        """True if a lane was busy, or has work that it can claim `within` seconds."""
        busy = any(lane.busy for lane in self._lanes.values())
        with self._using_database, self._database.read() as tx:
            lanes = [self._lanes[name] for name in outbox.ready(tx, self._agent, within) if name in self._lanes]
        for lane in lanes:
            lane.start()
        return busy or bool(lanes)

    def _enrol(self) -> None:
        kinds = {name: receiver.kinds for name, receiver in self._receivers.items()}
        self._write(lambda tx: outbox.enrol(tx, self._agent, kinds))
        self._enrolled = time.time()

    def _write(self, work: Callable[[Transaction], T]) -> T:
        with self._using_database:
            return self._database.write(work)


def _before_fork() -> None:
    for courier in sorted(_couriers, key=id):
        courier._using_database.acquire()
        _held_for_fork.append(courier)


def _after_fork() -> None:
    held, _held_for_fork[:] = _held_for_fork[:], []
    for courier in held:
        courier._using_database.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork)
    os.register_at_fork(after_in_child=outbox.signals.clear)
