"""Any process can carry a thread on, and only one does at a time."""

import asyncio
import signal
import threading
from datetime import timedelta

import pytest
from proofs.rig import customers
from proofs.rig.processes import PATIENCE, SHORT_LEASE, Stall, only_postgresql, only_sqlite, until
from proofs.rig.shop import events, refund, sql

from signoff.approvals import Inbox, StorageError
from signoff.graph import Agent, LeaseLost


def test_one_process_pauses_a_second_approves_and_a_third_resumes(process, journal):
    with process() as first:
        [action] = first.do(Agent.run, "Refund 1", thread_id="t1").pending
    with process() as second:
        second.do(customers.approve, action.id)
    assert journal.keys("refund") == []
    run = process().do(Agent.resume, "t1")
    assert (run.status, run.reply, journal.keys("refund")) == ("done", "Noted.", [action.id])


def test_two_processes_approving_and_resuming_at_once_refund_once(shop, process, journal):
    agent, rivals = shop(), {name: process(lease=30) for name in ("bob", "carol")}
    for order in "12345678":
        [action] = agent.run(f"Refund {order}").pending
        racing = [rival.start(customers.approve_and_resume, action, name) for name, rival in rivals.items()]
        (winner, first), (refusal, second) = sorted((rival.result() for rival in racing), key=lambda end: len(end[0]))
        assert f"already approved by {winner}" in refusal
        assert (first.status, second.status, journal.keys("refund", order)) == ("done", "done", [action.id])


def test_an_approval_from_another_process_during_a_turn_runs_with_no_further_call(shop, process, server, journal):
    agent, approver = shop(), process()
    [action] = agent.run("Refund 1", thread_id="t1").pending
    server.script(lambda request: approver.do(customers.approve, action.id) and "Not yet.")
    assert agent.run("any news?", thread_id="t1").status == "done"
    assert journal.keys("refund") == [action.id]


def test_four_processes_with_eight_threads_each_open_one_new_database_and_lose_no_turn(process, shop):
    processes = [process(lease=30) for _ in range(4)]
    for each in [each.start(customers.chat_on_eight_threads, f"p{n}") for n, each in enumerate(processes)]:
        each.result()
    agent = shop()
    turns = {thread.id: [message["role"] for message in agent.history(thread.id)] for thread in agent.threads()}
    assert turns.pop("shared") == ["user", "assistant"] * 32
    assert list(turns.values()) == [["user", "assistant"] * 2] * 32


@only_sqlite
def test_the_sync_interface_works_inside_a_running_event_loop(shop, approved, journal):
    async def handler(agent):
        action = approved(agent)
        return action, agent.resume("t1")

    action, run = asyncio.run(handler(shop()))
    assert (run.status, journal.keys("refund")) == ("done", [action.id])


@pytest.mark.parametrize(("any_db", "slow"), [("sqlite", "model"), ("postgresql", "tool")], indirect=["any_db"])
def test_a_lease_is_renewed_during_a_long_call(shop, server, journal, approved, slow):
    stall = Stall("Refunded.")
    agent = shop(lease=SHORT_LEASE, reach=lambda point: (slow, point) == ("tool", "after paying") and stall())
    action = approved(agent)
    if slow == "model":
        server.script(stall)
    resuming = threading.Thread(target=agent.resume, args=["t1"])
    resuming.start()
    assert stall.begun.wait(PATIENCE)
    two_leases_on = agent.threads()[0].wakes_at + timedelta(seconds=2 * SHORT_LEASE)
    until(lambda: agent.threads()[0].wakes_at > two_leases_on)
    stall.release.set()
    resuming.join()
    assert (agent.threads()[0].status, journal.keys("refund")) == ("done", [action.id])


def test_a_held_thread_is_left_alone(shop, process, approved, journal):
    agent = shop()
    action = approved(agent)
    holder = process(at="before paying 1", fate=signal.SIGSTOP, lease=600).start(Agent.resume, "t1").frozen()
    assert (agent.resume_ready(), agent.inbox.get(action.id).status) == ([], "running")
    assert agent.inbox.pending(status="abandoned") == []
    assert (holder.thaw().result().status, journal.keys("refund")) == ("done", [action.id])


def test_a_process_frozen_during_a_model_call_cannot_overwrite_the_thread(shop, process, server):
    agent, sleeper, stall = shop(), process(), Stall(refund("2"))
    server.script(stall, "From the second process.")
    sleeper.start(Agent.run, "Hello", thread_id="t1")
    assert stall.begun.wait(PATIENCE)
    sleeper.freeze()
    stall.release.set()
    assert agent.resume("t1").reply == "From the second process."
    with pytest.raises(LeaseLost):
        sleeper.thaw().result()
    assert [message["content"] for message in agent.history("t1")] == ["Hello", "From the second process."]
    assert (agent.inbox.history(), agent.threads()[0].status) == ([], "done")


def test_a_process_frozen_in_the_last_check_cannot_start_the_action(shop, process, approved, journal):
    agent = shop()
    action = approved(agent)
    sleeper = process(at="check 1", fate=signal.SIGSTOP).start(Agent.resume, "t1").frozen()
    successor = process(at="check 1", fate=signal.SIGSTOP, lease=600).start(Agent.resume, "t1").frozen()
    # The action is as the sleeper last saw it, so only the action's lease stands in its way.
    with pytest.raises(LeaseLost):
        sleeper.thaw().result()
    assert (agent.inbox.get(action.id).status, journal.keys("refund")) == ("approved", [])
    assert (successor.thaw().result().status, journal.keys("refund")) == ("done", [action.id])


def test_a_process_frozen_just_before_the_tool_does_not_call_it(shop, process, approved, journal):
    agent = shop()
    action = approved(agent)
    sleeper = process(at="after commit 3", fate=signal.SIGSTOP).start(Agent.resume, "t1").frozen()
    until(lambda: agent.inbox.pending(status="abandoned"))
    assert agent.resume("t1").pending[0].status == "unknown"
    agent.inbox.resolve(action.id, by="carol", happened=False)
    with pytest.raises(LeaseLost):
        sleeper.thaw().result()
    assert (agent.resume("t1").actions[0].status, journal.keys("refund")) == ("failed", [])


def test_a_process_frozen_in_the_tool_settles_its_own_action_when_it_wakes(shop, process, approved, journal, any_db):
    agent = shop()
    action = approved(agent)
    sleeper = process(at="before paying 1", fate=signal.SIGSTOP).start(Agent.resume, "t1").frozen()
    [doubtful] = agent.resume("t1").pending
    assert (doubtful.status, doubtful.may_be_running) == ("unknown", True)
    with pytest.raises(LeaseLost):
        sleeper.thaw().result()
    [run] = agent.resume_ready()
    assert (run.status, run.actions[0].status, journal.keys("refund")) == ("done", "succeeded", [action.id])
    assert events(any_db, action)[-2:] == ["unknown", "late_result"]


@only_sqlite
def test_a_process_frozen_just_before_a_retry_does_not_make_it(shop, process, journal, approved):
    agent = shop(idempotent=True, attempts=2)
    action = approved(agent)
    sleeper = process(at="after commit 4", fate=signal.SIGSTOP, idempotent=True, attempts=2, outages=1)
    sleeper.start(Agent.resume, "t1").frozen()
    assert [(each.status, each.attempts) for each in agent.resume("t1").pending] == [("unknown", 2)]
    agent.inbox.resolve(action.id, by="carol", happened=False)
    with pytest.raises(LeaseLost):
        sleeper.thaw().result()
    assert journal.keys("refund") == []


@only_sqlite
def test_a_process_frozen_inside_a_sqlite_write_blocks_writers_with_a_clear_error(shop, process, db, journal):
    agent = shop()
    [action] = agent.run("Refund 1", thread_id="t1").pending
    sleeper = process(at="before commit 1", fate=signal.SIGSTOP).start(Agent.run, "Hello").frozen()
    with Inbox(f"{db}?timeout=0.05") as inbox:
        assert inbox.pending() == [action]
        with pytest.raises(StorageError, match="another process is stuck in a write"):
            inbox.approve(action.id, by="bob")
        assert sleeper.thaw().result().status == "done"
        inbox.approve(action.id, by="bob")
    assert (agent.resume("t1").status, journal.keys("refund")) == ("done", [action.id])


@only_postgresql
def test_postgresql_ends_the_transaction_of_a_frozen_process(shop, process, approved, journal, any_db):
    agent = shop()
    action = approved(agent)
    impatient = f"{any_db}?options=-c idle_in_transaction_session_timeout%3D1s"
    sleeper = process(db=impatient, at="before commit 3", fate=signal.SIGSTOP).start(Agent.resume, "t1").frozen()
    assert agent.resume("t1").status == "done"
    with pytest.raises(StorageError):
        sleeper.thaw().result()
    assert (journal.keys("refund"), sql(any_db, "SELECT attempts FROM signoff_actions")) == ([action.id], [(1,)])
