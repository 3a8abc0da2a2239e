"""A database that the release of format 0001 left in the middle of its work is upgraded whole, and the work goes on."""

import json
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from decimal import Decimal

import psycopg
import pytest
from openai_server import call
from proofs.rig.processes import PATIENCE, forks, only_postgresql, only_sqlite, until
from proofs.rig.shop import sql
from sqlalchemy import NullPool, create_engine, inspect

from signoff.approvals import ApprovalError, Approver, AuditLog, Callback, Inbox, forget, prune
from signoff.approvals.tokens import Approvers
from signoff.storage import Database, StorageError

from .formats.in_use import SAID, TABLES, load
from .formats.shop import STATEMENT, Shop


@pytest.fixture
def old_db(any_db):
    load(any_db)
    return any_db


@pytest.fixture
def shop():
    return Shop()


@pytest.fixture
def agent(agent_for, server, shop, old_db):
    server.respond = "Noted."
    yield agent_for(shop.tools, db=old_db, name="support", policy=shop.policy)
    for head in SAID["heads"]:
        assert AuditLog(old_db).verify(head).problem is None


def ids(thread):
    rows = [row for row in TABLES["actions"] if row["thread_id"] == thread]
    return [row["id"] for row in sorted(rows, key=lambda row: row["result_seq"])]


def statuses(agent, thread):
    return [agent.inbox.get(action).status for action in ids(thread)]


def refund(amount, order="A1"):
    return call("refund", {"order": order, "amount": Decimal(amount)})


def contents(db):
    with create_engine(db, poolclass=NullPool).connect() as connection:
        names = inspect(connection).get_table_names()
    return {name: sorted(sql(db, f"SELECT * FROM {name}"), key=str) for name in names}


def test_everything_reads_as_the_old_release_gave_it(agent, agent_for, shop, old_db):
    with Inbox(old_db) as inbox:
        actions = {action.id: action for action in inbox.history()}
    assert len(actions) == len(SAID["actions"])
    for said in SAID["actions"]:
        now = {name: getattr(actions[said["id"]], name) for name in said}
        expected = said | {"status": "expired"} if said["thread_id"] == "expiring" else said
        assert json.loads(json.dumps(now, default=str)) == expected

    sales = agent_for(shop.tools, db=old_db, name="sales")
    for thread, history in SAID["histories"]:
        assert (sales if thread.startswith("sales") else agent).history(thread) == history
    assert [thread.id for thread in agent.threads(status="handoff")] == ["handed-off"]
    assert [action.id for action in agent.inbox.pending(q="59.90")] == ids("pending")
    verified = AuditLog(old_db).verify()
    assert (verified.records, verified.pruned) == (len(TABLES["audit"]), 1)
    assert verified.erased > 0

    approvers, bob = Approvers(agent.inbox.database), Approver("bob", ["finance"])
    assert [approvers.identify(SAID["tokens"][name]) for name in ("bob", "mallory")] == [bob, None]
    assert [approvers.signed_in(SAID["sessions"][name]) for name in ("bob", "mallory")] == [bob, None]


def test_a_worker_does_what_was_due_and_nothing_else(agent, server, shop):
    runs = agent.resume_ready()
    due = {"approved": Decimal(30), "edited": Decimal(45), "running-idempotent": Decimal(90)}
    assert sorted(shop.done) == sorted((*ids(thread), amount) for thread, amount in due.items())
    before = {row["id"]: row["status"] for row in TABLES["actions"]}
    changed = {each.thread_id: each.status for each in agent.inbox.history() if each.status != before[each.id]}
    assert changed == {
        **dict.fromkeys(due, "succeeded"),
        **dict.fromkeys(("edited-up", "approved-by-revoked"), "pending"),
        "expiring": "expired",
        "running": "unknown",
    }
    assert agent.inbox.get(*ids("escalating")).escalated
    answered = {run.thread_id for run in runs if run.status == "done"}
    assert answered == {*due, "expiring", "rejected-untold", "resolved-untold"}

    asked = len(server.requests)
    assert agent.resume_ready() == []
    for thread in ("succeeded", "failed", "rejected", "cancelled", "expired", "by-policy", "long-result", *answered):
        assert agent.resume(thread).status == "done"
    assert (len(shop.done), len(server.requests)) == (len(due), asked)


def test_each_open_action_is_decided_and_paid_once(agent, shop):
    inbox, carol = agent.inbox, Approver("carol", ["finance"])
    agent.resume_ready()
    shop.done.clear()
    with pytest.raises(ApprovalError, match="already approved"):
        inbox.approve(*ids("half-approved"), by="bob")
    with pytest.raises(ApprovalError, match="version"):
        inbox.approve(*ids("edit-judged"), by=carol)
    # The check refused its edit, so it is as it was proposed, and nobody has approved that.
    inbox.approve(*ids("edited-too-far"), by="bob", version=inbox.get(*ids("edited-too-far")).version)
    amounts = {"pending": "59.90", "half-approved": 900, "edit-judged": 700, "edited-up": 600, "edited-too-far": 900}
    amounts |= {"approved-by-revoked": 31, "escalating": 15, "guest-1": 70, "guest-2": 70}
    for thread in amounts:
        inbox.approve(*ids(thread), by=carol, version=inbox.get(*ids(thread)).version)
    inbox.resolve(*ids("unknown"), by=carol, happened=False)
    inbox.resolve(*ids("running"), by=carol, happened=True)

    for thread in [*amounts, "unknown", "running"] * 2:
        assert agent.resume(thread).status == "done"
    assert shop.done == [(*ids(thread), Decimal(amount)) for thread, amount in amounts.items()]


def test_the_actions_of_one_reply_keep_their_order(agent, shop):
    assert agent.resume("batch").status == "waiting"
    assert shop.done == []
    agent.inbox.approve(ids("batch")[0], by="bob")
    assert agent.resume("batch").status == "done"
    agent.inbox.reject(ids("batch-begun")[1], by="bob")
    assert agent.resume("batch-begun").status == "done"
    assert statuses(agent, "batch-begun") == ["succeeded", "rejected", "cancelled"]
    assert [key for key, _ in shop.done] == ids("batch")


def test_what_was_asked_before_is_remembered(agent, server, shop):
    repeated = agent.run("Refund me", user="pending", request_id="r1")
    assert ([action.id for action in repeated.pending], server.requests) == (ids("pending"), [])

    server.script(refund("900.0"), "It is waiting.", refund("50"), "It is waiting.", refund("70"), "It is waiting.")
    agent.run("Again", user="half-approved")
    agent.run("Again", user="edit-judged")
    agent.run("Again", thread_id="guest-1")
    assert len(agent.inbox.history()) == len([row for row in TABLES["actions"] if row["agent"] == "support"])

    # One has used the allowance up, and one was rejected today.
    for user, status in (("by-policy", "waiting"), ("rejected", "waiting"), ("succeeded", "done")):
        server.steps.clear()
        server.script(refund("4"))
        assert agent.run("A little more", user=user).status == status
    assert len(shop.done) == 1


def test_long_results_can_still_be_read_and_threads_go_on(agent, server):
    assert agent.resume("handed-off").status == "handoff"
    for row in TABLES["results"]:
        server.script(call("read_result", {"result_id": row["id"], "offset": len(STATEMENT) - 20}))
        assert agent.run("Read on", thread_id=row["thread_id"], user=row["thread_id"]).status == "done"
        assert "line 0899" in server.requests[-1]["messages"][-1]["content"]


def test_queued_notifications_arrive_before_new_ones(agent_for, server, shop, old_db):
    heard, server.respond = [], "Refunded."
    sales = agent_for(shop.tools, db=old_db, name="sales", notify=[Callback(heard.append, name="desk")])
    assert sales.resume("sales").status == "done"
    until(lambda: len(heard) == 3)
    assert [each.kind for each in heard] == ["waiting", "decided", "reply"]
    assert [each.id for each in heard[:2]] == [row["id"] for row in TABLES["notifications"]]
    assert shop.done == [(*ids("sales"), 80)]


def test_old_work_can_be_pruned_and_forgotten(agent, old_db):
    assert forget(old_db, "long-result").actions == 1
    assert prune(old_db, timedelta()).actions > 0
    assert agent.inbox.history(thread_id="succeeded") == []
    assert statuses(agent, "pending") == ["pending"]


@only_sqlite
def test_an_action_whose_process_may_still_live_is_left_to_it(agent_for, server, shop, any_db):
    load(any_db, age=0)
    server.respond = "Noted."
    agent = agent_for(shop.tools, db=any_db, name="support", policy=shop.policy)
    agent.resume_ready()
    assert statuses(agent, "running") + statuses(agent, "running-idempotent") == ["running"] * 2


def test_a_row_that_was_tampered_with_before_still_fails_the_check(old_db):
    sql(old_db, """UPDATE actions SET args = '{"order":"A1","amount": 3000}' WHERE thread_id = 'approved'""")
    assert ids("approved")[0] in AuditLog(old_db).verify().problem


def test_several_processes_open_it_at_once(old_db):
    processes = [forks().Process(target=Database, args=(old_db,)) for _ in range(3)]
    for process in processes:
        process.start()
    for process in processes:
        process.join(PATIENCE)
    assert [process.exitcode for process in processes] == [0] * 3
    assert sql(old_db, "SELECT count(*) FROM signoff_audit WHERE event = 'migrated'") == [(len(TABLES["actions"]),)]
    assert AuditLog(old_db).verify(SAID["heads"][-1])


@pytest.mark.parametrize("damage", ["status = 'lost'", "args = '{'"])
def test_an_upgrade_that_fails_changes_nothing_and_can_be_tried_again(old_db, damage):
    sql(old_db, f"UPDATE actions SET {damage} WHERE thread_id = 'pending'")
    before = contents(old_db)
    with pytest.raises(StorageError, match="still has format 0001"):
        Database(old_db)
    assert contents(old_db) == before
    sql(old_db, "DELETE FROM actions WHERE thread_id = 'pending'")
    Database(old_db).close()


@only_postgresql
def test_a_payment_that_an_old_process_starts_meanwhile_is_not_lost(old_db):
    with ThreadPoolExecutor() as pool, psycopg.connect(old_db) as old_process:
        old_process.execute("UPDATE actions SET status = 'running' WHERE thread_id = 'approved'")
        opening = pool.submit(Inbox, old_db)
        until(lambda: sql(old_db, "SELECT 1 FROM pg_locks WHERE NOT granted"))
        old_process.commit()
        with opening.result() as inbox:
            assert inbox.get(*ids("approved")).status == "running"
