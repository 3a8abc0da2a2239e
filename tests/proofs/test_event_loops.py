"""A side effect that has begun is seen through, on the loop that it needs."""

import asyncio
import time

import pytest
import uvloop
from proofs.rig.processes import PATIENCE
from proofs.rig.shop import clerk

from signoff.approvals import Gate, Inbox, Worker
from signoff.graph import Agent
from signoff.tools import Registry

ARGUMENTS = {"order": "1", "amount": "59.90"}


class Front:
    """An agent or a gate, with an approved refund that `transfer` carries out."""

    def __init__(self, kind, server, db, transfer, **options):
        tools, server.respond = Registry(), clerk
        tools.register(transfer, name="refund_order", description="Pay back.", effect="money", **options)
        self._db, self._is_gate = db, kind == "gate"
        if self._is_gate:
            self.served = Gate(tools, db=db)
            action = self.served.call("refund_order", ARGUMENTS, key="1").action
        else:
            self.served = Agent(server.model(), tools, db=db)
            [action] = self.served.run("Refund 1", thread_id="t1").pending
        self._id = self.served.inbox.approve(action.id, by="bob").id

    def resume(self):
        return self.served.call("refund_order", ARGUMENTS, key="1") if self._is_gate else self.served.resume("t1")

    def aresume(self):
        return self.served.acall("refund_order", ARGUMENTS, key="1") if self._is_gate else self.served.aresume("t1")

    @property
    def status(self):
        with Inbox(self._db) as inbox:
            return inbox.get(self._id).status


@pytest.fixture(params=["agent", "gate"])
def front_for(request, server, db):
    return lambda transfer, **options: Front(request.param, server, db, transfer, **options)


@pytest.mark.parametrize("is_async", [False, True], ids=["sync", "async"])
def test_closing_waits_for_a_transfer_that_outlasts_its_timeout(front_for, is_async):
    books = []

    def transfer(order: str, amount: float):
        books.append("debited")
        time.sleep(0.6)
        books.append("credited")

    async def async_transfer(order: str, amount: float):
        books.append("debited")
        await asyncio.sleep(0.6)
        books.append("credited")

    front = front_for(async_transfer if is_async else transfer, timeout=0.3)
    with front.served:
        front.resume()
    assert (books, front.status) == (["debited", "credited"], "succeeded")


@pytest.mark.parametrize("ending", ["cancelled", "abandoned"])
def test_a_caller_that_gives_up_does_not_cut_a_transfer_in_two(front_for, ending):
    books, begun = [], asyncio.Event()

    async def transfer(order: str, amount: float):
        books.append("debited")
        begun.set()
        await asyncio.sleep(0.2)
        books.append("credited")

    async def main():
        resuming = asyncio.ensure_future(front.aresume())
        await asyncio.wait_for(begun.wait(), PATIENCE)
        if ending == "cancelled":
            with pytest.raises(TimeoutError):
                await asyncio.wait_for(resuming, 0.01)

    front = front_for(transfer)
    with front.served:
        asyncio.run(main())
        assert (books, front.status) == (["debited", "credited"], "succeeded")


async def in_a_group(work):
    async with asyncio.TaskGroup() as group:
        group.create_task(asyncio.wait_for(work, PATIENCE))


@pytest.mark.parametrize("new_loop", [asyncio.new_event_loop, uvloop.new_event_loop], ids=["asyncio", "uvloop"])
@pytest.mark.parametrize(
    "start", [in_a_group, lambda work: asyncio.gather(work, return_exceptions=True)], ids=["group", "gather"]
)
def test_the_tasks_of_a_transfer_outlast_the_callers_loop_only_as_long_as_it_does(db, start, new_loop):
    books, kept, made, ending = [], [], [], asyncio.Event()

    async def credit():
        await ending.wait()
        await asyncio.sleep(0.01)
        books.append("credited")

    async def transfer():
        kept.append(asyncio.create_task(asyncio.sleep(PATIENCE)))
        books.append("debited")
        await start(credit())

    async def until_the_end():
        try:
            await asyncio.sleep(PATIENCE)
        finally:
            ending.set()

    def hosts_factory(loop, work, **options):
        made.append(work.__name__)
        return asyncio.Task(work, loop=loop, **options)

    async def main():
        asyncio.get_running_loop().set_task_factory(hosts_factory)
        assert (await gate.acall("transfer", {}, key="1")).status == "unknown"
        kept.append(asyncio.create_task(until_the_end()))
        await asyncio.sleep(0)

    tools = Registry()
    tools.register(transfer, effect="write", timeout=0.1)
    with Gate(tools, db=db) as gate, asyncio.Runner(loop_factory=new_loop) as runner:
        loop = runner.get_loop()
        runner.run(main())
    with Gate(tools, db=db) as gate:
        assert (books, gate.call("transfer", {}, key="1").status) == (["debited", "credited"], "succeeded")
    assert all(task.cancelled() for task in kept)
    assert "until_the_end" in made and loop.get_task_factory() is hosts_factory


def test_a_worker_runs_async_tools_on_the_loop_that_entered_it(front_for):
    loops = asyncio.Queue()

    async def transfer(order: str, amount: float):
        loops.put_nowait(asyncio.get_running_loop())

    async def main():
        async with Worker(front.served):
            assert await asyncio.wait_for(loops.get(), PATIENCE) is asyncio.get_running_loop()

    front = front_for(transfer)
    with front.served:
        asyncio.run(main())
    assert front.status == "succeeded"
