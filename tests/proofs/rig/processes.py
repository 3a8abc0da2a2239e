"""Real processes that serve an agent or a gate, and can be killed or frozen at an exact point."""

import collections
import functools
import multiprocessing
import os
import signal
import threading
import time
from contextlib import ExitStack, suppress
from multiprocessing import forkserver
from pathlib import Path
from unittest import mock

import psutil
import pytest
from langchain_openai import ChatOpenAI
from sqlalchemy import Pool, event

from signoff.approvals import Gate
from signoff.graph import Agent

from .shop import shop_tools
from .tap import tapped

PATIENCE = 60
SHORT_LEASE = 0.2

only_sqlite = pytest.mark.parametrize("any_db", ["sqlite"], indirect=True)
only_postgresql = pytest.mark.parametrize("any_db", ["postgresql"], indirect=True)


@functools.cache
def forks():
    """Importing takes seconds and forking milliseconds, so every child is forked from one server that has imported."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["proofs.rig.preloaded"])
    path = [str(Path(__file__).parents[2]), *filter(None, [os.environ.get("PYTHONPATH")])]
    with mock.patch.dict(os.environ, PYTHONPATH=os.pathsep.join(path)):
        forkserver.ensure_running()
    return context


def until(condition):
    """Wait for `condition` to give something true, and return that."""
    deadline, pause = time.monotonic() + PATIENCE, 0.01
    while not (found := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(pause)
        pause = min(2 * pause, 0.08)
    return found


def around_the_tool(points, margin=0):
    """From the commit that starts the refund to the one that ends it. Only in between can nobody know."""
    return points[points.index("before paying 1") - 1 - margin : points.index("after paying 1") + 2 + margin]


class Stall:
    """A step of the model, or a part of a tool, that lasts until it is released."""

    def __init__(self, answer=None):
        self.begun, self.release, self._answer = threading.Event(), threading.Event(), answer

    def __call__(self, *arguments):
        self.begun.set()
        self.release.wait(PATIENCE)
        return self._answer


class Process:
    """An agent in another process, or without a model a gate.

    At the point `at`, such as "after commit 3", it sends itself the signal `fate`.
    """

    def __init__(
        self,
        model_url,
        db,
        journal,
        *,
        at=None,
        fate=signal.SIGKILL,
        lease=SHORT_LEASE,
        name="default",
        policy=None,
        **refund_options,
    ):
        self._pipe, theirs = forks().Pipe()
        options = {"db": db, "lease_seconds": lease, "name": name, "policy": policy}
        settings = theirs, model_url, journal, at, fate, options, refund_options
        self._child = forks().Process(target=_serve, args=settings, daemon=True)
        self._child.start()
        theirs.close()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self._child.kill()
        self._child.join()
        self._pipe.close()

    def start(self, work, *arguments, **options):
        """Have it call `work(agent, ...)`, or `work(gate, ...)`."""
        self._pipe.send((work, arguments, options))
        return self

    def result(self):
        assert self._pipe.poll(PATIENCE), "the process gave no answer"
        value = self._pipe.recv()
        if isinstance(value, Exception):
            raise value
        return value

    def do(self, work, *arguments, **options):
        return self.start(work, *arguments, **options).result()

    def killed(self):
        self._child.join(PATIENCE)
        assert self._child.exitcode == -signal.SIGKILL

    def frozen(self):
        until(lambda: psutil.Process(self._child.pid).status() == psutil.STATUS_STOPPED)
        return self

    def freeze(self):
        os.kill(self._child.pid, signal.SIGUSR1)
        self.frozen()

    def thaw(self):
        os.kill(self._child.pid, signal.SIGCONT)
        return self


def _serve(pipe, model_url, journal, at, fate, options, refund_options):
    # A freeze must fall inside a transaction only where a test asks for that, not by chance in a lease's renewal.
    no_other_transaction = threading.RLock()
    passed = None

    def release(*_):
        with suppress(RuntimeError):  # This connection was in no transaction.
            no_other_transaction.release()

    # A transaction that fails is rolled back by the pool.
    event.listen(Pool, "checkin", release)

    def suffer(fate):
        with no_other_transaction:
            signal.raise_signal(fate)

    def reach(point):
        if point == "begin":
            no_other_transaction.acquire()
        elif point == "end":
            release()
        elif passed is not None and point != "statement":
            passed[point] += 1
            journal.add("reached", name := f"{point} {passed[point]}")
            if name == at:
                suffer(fate)

    signal.signal(signal.SIGUSR1, lambda *_: suffer(signal.SIGSTOP))
    with ExitStack() as stack:
        stack.enter_context(tapped(reach))
        tools = shop_tools(journal, reach, **refund_options)
        if model_url:
            served = Agent(ChatOpenAI(model="test-model", api_key="sk-test-key", base_url=model_url), tools, **options)
        else:
            served = Gate(tools, **options)
        passed = collections.Counter()
        while True:
            work, arguments, keywords = pipe.recv()
            try:
                pipe.send(work(served, *arguments, **keywords))
            except Exception as error:
                pipe.send(error)
