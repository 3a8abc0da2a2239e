"""A database that fails gives a clear error and starts no side effect, and the work goes on once it is back."""

import asyncio
import resource
import sqlite3
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack, closing

import psycopg
import pytest
from proofs.rig import customers
from proofs.rig.processes import Process, until
from proofs.rig.shop import CUT_CONNECTIONS, Journal, clerk, shop_tools, sql
from proofs.rig.tap import tapped

from signoff.graph import Agent, Worker
from signoff.storage import Database, StorageError
from signoff.storage.connections import POOL_SIZE
from signoff.storage.tables.ledger import pauses


@pytest.fixture
def journal(tmp_path, server):
    server.respond = clerk
    return Journal(tmp_path / "journal")


def approved(agent):
    return agent.inbox.approve(agent.run("Refund 1", thread_id="t1").pending[0].id, by="bob")


def test_a_full_disk_accepts_no_message_and_starts_no_refund(server, db, journal):
    with Process(server.url, db, journal) as process:
        action = process.do(Agent.run, "Refund 1", thread_id="t1").pending[0]
        process.do(customers.approve, action.id)
        # The journal still fits, so a refund would show.
        process.do(customers.limit_files, 4096)
        for attempt in ((Agent.resume, "t1"), (Agent.run, "Hello")):
            with pytest.raises(StorageError, match=r"Can't use the database .*signoff\.db: disk"):
                process.do(*attempt)
        assert journal.keys("refund") == []
        process.do(customers.limit_files, resource.getrlimit(resource.RLIMIT_FSIZE)[0])
        assert (process.do(Agent.resume, "t1").status, journal.keys("refund")) == ("done", [action.id])
    assert sql(db, "SELECT id FROM signoff_threads") == [("t1",)]


class Faults:
    """Makes the driver report a full disk at each commit, while `full` is set."""

    def __init__(self, db):
        self.full = False
        self._error = sqlite3.OperationalError if db.startswith("sqlite") else psycopg.errors.DiskFull

    def __call__(self, point):
        if self.full and point == "before commit":
            raise self._error("database or disk is full")


def test_a_refund_whose_start_cannot_be_committed_does_not_run(agent_for, journal, any_db):
    action = approved(agent_for(shop_tools(journal), db=any_db))
    with tapped(faults := Faults(any_db)):
        tools = shop_tools(journal, check=lambda *_: setattr(faults, "full", True))
        with pytest.raises(StorageError, match="disk is full"):
            agent_for(tools, db=any_db, lease_seconds=0.1).resume("t1")
    assert journal.keys("refund") == []
    run = agent_for(shop_tools(journal), db=any_db).resume("t1")
    assert (run.actions[0].attempts, journal.keys("refund")) == (1, [action.id])


def test_a_result_that_cannot_be_stored_is_logged_and_the_action_is_unknown(agent_for, journal, any_db, caplog):
    action = approved(agent_for(shop_tools(journal), db=any_db))
    with tapped(faults := Faults(any_db)):
        tools = shop_tools(journal, lambda point: setattr(faults, "full", point == "after paying"))
        with pytest.raises(StorageError, match="disk is full"):
            agent_for(tools, db=any_db, lease_seconds=0.1).resume("t1")
    assert f"Action {action.id} ended as succeeded, which could not be recorded" in caplog.text
    run = agent_for(shop_tools(journal), db=any_db).resume("t1")
    assert (run.actions[0].status, journal.keys("refund")) == ("unknown", [action.id])


def test_a_worker_reports_a_full_disk_and_goes_on_afterwards(agent_for, journal, db, caplog):
    with tapped(faults := Faults(db)):
        agent = agent_for(shop_tools(journal))
        action = approved(agent)
        faults.full = True
        with Worker(agent):
            until(lambda: "disk is full" in caplog.text)
            faults.full = False
            until(lambda: journal.keys("refund") == [action.id])


@pytest.mark.parametrize("moment", ["before commit", "after paying"])
def test_a_lost_connection_starts_no_refund_and_loses_no_result(agent_for, journal, cluster, moment):
    db, checked, cuts = cluster.new_database(), [], []

    def reach(point):
        checked.extend([point] * (point == "check"))
        if checked and point == moment and not cuts:
            cuts.append(point)
            sql(db, CUT_CONNECTIONS)

    action = approved(agent_for(shop_tools(journal), db=db))
    with tapped(reach):
        agent = agent_for(shop_tools(journal, reach), db=db)
        if moment == "before commit":
            with pytest.raises(StorageError, match="Can't use the database postgresql"):
                agent.resume("t1")
            assert journal.keys("refund") == []
        assert (agent.resume("t1").actions[0].status, journal.keys("refund")) == ("succeeded", [action.id])
    assert cuts


def test_an_agent_works_on_both_sides_of_a_fork(server, any_db, journal):
    with Process(server.url, any_db, journal, lease=30) as process:
        action = process.do(Agent.run, "Refund 1", thread_id="t1").pending[0]
        process.do(customers.approve, action.id)
        assert process.do(customers.resume_in_a_fork, "t1") == 0
        run = process.do(Agent.run, "Thanks", thread_id="t1")
    assert (run.actions[0].status, journal.keys("refund")) == ("succeeded", [action.id])


def test_work_that_fails_is_undone_without_the_work_committed_beside_it(any_db):
    def add(name):
        def work(tx):
            tx.run(pauses.insert(), agent=name, tool="", paused_by="bob", paused_at=0)
            if name == "bad":
                raise ValueError(name)

        return work

    async def together(database):
        return await asyncio.gather(*(database.submit(add(name)) for name in ("a", "bad", "z")), return_exceptions=True)

    with closing(Database(any_db)) as database:
        assert [type(outcome) for outcome in asyncio.run(together(database))] == [type(None), ValueError, type(None)]
    assert sql(any_db, "SELECT agent FROM signoff_pauses ORDER BY agent") == [("a",), ("z",)]


def test_a_thread_that_waits_for_a_connection_gets_the_next_that_is_free(cluster):
    with closing(Database(cluster.new_database())) as database, ThreadPoolExecutor() as pool, ExitStack() as busy:
        for _ in range(POOL_SIZE - 1):
            busy.enter_context(database.read())
        with database.read():
            waiting = pool.submit(database.write, lambda tx: "written")
            assert not wait([waiting], timeout=0.1).done
        assert waiting.result(timeout=5) == "written"
