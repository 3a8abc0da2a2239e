"""The worker carries on whatever can move, and nothing holds it up."""

import threading
import time
from datetime import timedelta

import pytest
from openai_server import fault
from proofs.rig.processes import PATIENCE, Stall, only_postgresql, only_sqlite, until
from proofs.rig.shop import CUT_CONNECTIONS, clerk, listen_to_announcements, pass_time, sql

from signoff.approvals import Rule, worker
from signoff.graph import Agent, Worker


def statuses(agent):
    return {thread.id: thread.status for thread in agent.threads()}


def test_it_carries_on_threads_that_are_decided_expired_escalated_or_crashed(shop, process, journal, any_db):
    soon, heard = timedelta(seconds=0.2), []
    rules = {
        "expires": Rule(expires_in=soon),
        "escalates": Rule(roles=["clerk"], escalate_after=soon, escalate_to=["manager"]),
    }
    agent = shop(policy={"refund_order": lambda call: rules.get(call.args["order"], Rule())})
    announced = listen_to_announcements(any_db)
    process(at="after commit 1").start(Agent.run, "Hello", thread_id="crashes").killed()
    for order in ("approved", "rejected", "waits", *rules):
        agent.run(f"Refund {order}", thread_id=order)
    ids = {action.thread_id: action.id for action in agent.inbox.history()}

    with Worker(agent, on_run=heard.append):
        agent.inbox.approve(ids["approved"], by="bob")
        agent.inbox.reject(ids["rejected"], by="bob")
        until(lambda: list(statuses(agent).values()).count("done") == 4 and "escalated" in announced())
    assert statuses(agent)["waits"] == statuses(agent)["escalates"] == "waiting"
    assert [agent.inbox.get(ids[order]).status for order in ("expires", "rejected")] == ["expired", "rejected"]
    assert journal.rows("refund") == [("approved", ids["approved"])]
    assert {"crashes", "approved", "rejected"} <= {run.thread_id for run in heard}


def test_several_workers_share_the_threads_and_run_each_action_once(shop, journal):
    agent, heard = shop(), []
    actions = [agent.run(f"Refund {order}").pending[0] for order in range(16)]
    with Worker(shop(), on_run=heard.append), Worker(shop(), on_run=heard.append), Worker(agent, on_run=heard.append):
        for action in actions:
            agent.inbox.approve(action.id, by="bob")
        until(lambda: len(heard) == len(actions))
    assert sorted(key for _, key in journal.rows("refund")) == sorted(action.id for action in actions)
    assert sorted(run.thread_id for run in heard) == sorted(action.thread_id for action in actions)


@pytest.mark.parametrize(("any_db", "trouble"), [("sqlite", "model"), ("postgresql", "damage")], indirect=["any_db"])
def test_a_failing_thread_backs_off_shows_its_error_and_holds_up_no_other(shop, server, approved, any_db, trouble):
    agent = shop()
    approved(agent)
    [other] = agent.run("Refund 2", thread_id="t2").pending
    if trouble == "model":
        server.respond = lambda request: fault(401, "No.") if "'Refund 1'" in str(request) else clerk(request)
    else:
        sql(any_db, "UPDATE signoff_threads SET data = 'damaged' WHERE id = 't1'")

    def after_failures(count):
        return until(lambda: [each for each in agent.threads(status="interrupted") if each.failures >= count])[0]

    with Worker(agent, concurrency=1):
        agent.inbox.approve(other.id, by="bob")
        until(lambda: statuses(agent)["t2"] == "done")
        earlier = after_failures(2)
        pass_time(any_db, 1000)
        later = after_failures(earlier.failures + 1)
    assert (later.id, bool(later.error)) == ("t1", True)
    for each in (earlier, later):
        pause, longest = (each.wakes_at - each.updated_at).total_seconds(), 2 ** (each.failures - 1)
        assert 0.75 * longest - 0.01 <= pause <= longest + 0.01

    server.respond = clerk
    sql(any_db, "UPDATE signoff_threads SET data = '{}'")
    agent.resume("t1")
    assert [(each.status, each.failures, each.error) for each in agent.threads()] == [("done", 0, None)] * 2


@only_sqlite
def test_a_stop_sees_a_side_effect_through_and_takes_no_more_threads(shop, approved, journal, monkeypatch):
    monkeypatch.setattr(worker, "GRACE_SECONDS", 0)
    stall = Stall()
    agent = shop(reach=lambda point: point == "before paying" and stall())
    action = approved(agent)
    [second] = agent.run("Refund 2", thread_id="t2").pending
    with Worker(agent, concurrency=1) as working:
        assert stall.begun.wait(PATIENCE)
        agent.inbox.approve(second.id, by="bob")
        working.stop()
        threading.Timer(0.1, stall.release.set).start()
    assert [agent.inbox.get(each.id).status for each in (action, second)] == ["succeeded", "approved"]
    assert "running" not in statuses(agent).values()


@only_sqlite
def test_a_stop_breaks_off_a_stalled_model_call_and_hands_the_thread_on(shop, server, approved, monkeypatch):
    monkeypatch.setattr(worker, "GRACE_SECONDS", 0)
    agent, stall = shop(), Stall("Too late.")
    approved(agent)
    server.script(stall)
    with Worker(agent):
        assert stall.begun.wait(PATIENCE)
    stall.release.set()
    assert [(each.status, each.failures) for each in agent.threads()] == [("interrupted", 0)]
    assert [run.reply for run in shop().resume_ready()] == ["Noted."]


@only_sqlite
def test_on_run_may_use_the_agent_and_may_fail(shop, approved, caplog):
    agent, seen = shop(), []

    def on_run(run):
        seen.append(agent.resume(run.thread_id).status)
        raise ValueError("The chat is gone.")

    approved(agent)
    with Worker(agent, on_run=on_run):
        until(lambda: seen)
    assert (seen, "The chat is gone." in caplog.text) == (["done"], True)


@only_sqlite
def test_it_leaves_the_threads_of_another_agent_alone(shop, agent_for, till, approved, any_db):
    agent = shop()
    approved(agent)
    assert agent_for(till.tools, db=any_db, name="other").resume_ready() == []
    assert [run.status for run in agent.resume_ready()] == ["done"]


@only_postgresql
def test_it_outlasts_the_loss_of_its_connections(shop, approved, any_db, caplog):
    agent = shop()
    with Worker(agent):
        until(lambda: sql(any_db, "SELECT 1 FROM pg_stat_activity WHERE query LIKE 'LISTEN%'"))
        sql(any_db, CUT_CONNECTIONS)
        until(lambda: "Trying again" in caplog.text)
        approved(agent)
        until(lambda: statuses(agent) == {"t1": "done"})


@only_sqlite
def test_it_pays_while_the_model_hangs(shop, server, journal):
    agent, stall = shop(), Stall("Refunded.")
    actions = [agent.run(f"Refund {order}").pending[0] for order in range(8)]
    server.respond = stall
    with Worker(agent, concurrency=2):
        for action in actions:
            agent.inbox.approve(action.id, by="bob")
        until(lambda: len(journal.rows("refund")) == len(actions))
        assert "done" not in statuses(agent).values()
        stall.release.set()


@only_sqlite
def test_a_slow_on_run_delays_no_payment_and_no_customer(shop, journal):
    agent, stall = shop(), Stall()
    actions = [agent.run(f"Refund {order}").pending[0] for order in range(8)]
    with Worker(agent, concurrency=2, on_run=stall):
        for action in actions:
            agent.inbox.approve(action.id, by="bob")
        until(lambda: set(statuses(agent).values()) == {"done"})
        assert (agent.run("Hello").reply, len(journal.rows("refund"))) == ("Noted.", len(actions))
        stall.release.set()


@only_sqlite
def test_one_sweep_runs_all_of_a_users_actions_that_must_take_turns(shop, journal):
    agent = shop(reach=lambda point: point == "before paying" and time.sleep(0.05))
    agent.inbox.pause(by="olga")
    for order in "123":
        [action] = agent.run(f"Refund {order}", thread_id=order, user="alice").pending
        agent.inbox.approve(action.id, by="bob")
        agent.resume(order)
    agent.inbox.unpause(by="olga")
    assert ([run.status for run in agent.resume_ready()], len(journal.rows("refund"))) == (["done"] * 3, 3)
