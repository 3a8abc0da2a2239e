"""What is timed, inside one contestant's own process."""

import asyncio
import importlib
import inspect
import itertools
import os
import resource
import sqlite3
import time
from contextlib import closing

import workload

loop = asyncio.new_event_loop()
names = (f"thread-{number}" for number in itertools.count())
contestant = database = None


def enter(module, model, url, path, tool_count):
    global contestant, database
    contestant, database = importlib.import_module(module).Contestant(model, url, path, tool_count), path


def can(method):
    return hasattr(contestant, method)


def _done(result):
    return loop.run_until_complete(result) if inspect.isawaitable(result) else result


def _check(replies, refunds_before):
    assert set(replies) == {workload.ANSWER}, replies[:3]
    assert len(workload.refunds) - refunds_before == len(replies)


def cpu_per_workflow(method, count):
    before, start = len(workload.refunds), time.process_time()
    replies = [_done(getattr(contestant, method)(next(names))) for _ in range(count)]
    spent = time.process_time() - start
    _check(replies, before)
    return spent / count * 1000


def workflows_per_second(at_once, each):
    async def lane():
        return [await contestant.aworkflow(next(names)) for _ in range(each)]

    async def lanes():
        return await asyncio.gather(*(lane() for _ in range(at_once)))

    before, start = len(workload.refunds), time.perf_counter()
    replies = [reply for replies in _done(lanes()) for reply in replies]
    spent = time.perf_counter() - start
    _check(replies, before)
    return len(replies) / spent


def cpu_per_turn(count):
    start = time.process_time()
    for _ in range(count):
        _done(contestant.say("long", workload.QUESTION))
    return (time.process_time() - start) / count * 1000


def stored_megabytes():
    with closing(sqlite3.connect(database)) as connection:
        [(pages,)], [(size,)] = connection.execute("PRAGMA page_count"), connection.execute("PRAGMA page_size")
    return pages * size / 1e6


def fill(threads, one_waits_in):
    for number in range(threads):
        _done(contestant.say(next(names), workload.QUESTION if number % one_waits_in else workload.REFUND))


def listing_time(expected):
    start = time.perf_counter()
    found = contestant.waiting()
    spent = time.perf_counter() - start
    assert len(found) == expected, len(found)
    return spent * 1000


def peak_megabytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e6 if os.uname().sysname == "Darwin" else 1e3)


def serve(pipe):
    """Run each trial that the parent names. Some frameworks' threads would keep the process from ending."""
    while order := pipe.recv():
        pipe.send(globals()[order[0]](*order[1:]))
    os._exit(0)
