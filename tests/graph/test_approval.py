"""A gated call runs only on a recorded approval of exactly its arguments."""

import asyncio
import json
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import pytest
from langgraph.types import Command
from openai_server import call
from sqlalchemy import create_engine
from till import ORDER, Till, email, lookup, refund

from signoff.approvals import ApprovalError, Inbox
from signoff.graph import RunError
from signoff.tools import ToolContext, ToolError


@pytest.fixture
def agent(agent_for, till, any_db):
    return agent_for(till.tools, db=any_db)


def results(server):
    return [message["content"] for message in server.requests[-1]["messages"] if message["role"] == "tool"]


def sql(db, statement):
    engine = create_engine(db)
    with engine.begin() as connection:
        connection.exec_driver_sql(statement)
    engine.dispose()


def test_a_refund_waits_for_a_person_and_is_paid_once(agent, server, till):
    server.script(lookup(), refund(), "Refunded.")
    run = agent.run(f"Refund 59.90 on {ORDER}", thread_id="t1", user="alice")
    [action] = run.pending
    assert (run.status, till.done, run.usage.model_calls) == ("waiting", [], 2)
    assert (action.label, action.user, action.status) == ("Refund", "alice", "pending")
    assert action.args == {"order_id": ORDER, "refund_amount": Decimal("59.90")}
    assert agent.resume("t1").pending == [action] == agent.inbox.pending()

    assert agent.inbox.approve(action.id, by="bob").status == "approved"
    assert till.done == []
    for _ in range(2):
        run = agent.resume("t1")
        assert (run.status, run.reply, run.pending) == ("done", "Refunded.", [])
    assert (till.refunds, till.keys) == ([Decimal("59.90")], [action.id])
    assert run.actions[0].result == {"refunded": Decimal("59.90")}


def test_the_graph_really_rests_at_an_interrupt(agent, server):
    server.script(refund(), "Refunded.")
    run = agent.run("Refund", thread_id="t1")
    state = agent.graph.get_state({"configurable": {"thread_id": "t1"}})
    assert (state.next, state.interrupts[0].value) == (("approval",), [run.pending[0].id])
    assert state.values["messages"] == agent.history("t1")
    agent.inbox.approve(run.pending[0].id, by="bob")
    agent.resume("t1")
    assert agent.graph.get_state({"configurable": {"thread_id": "t1"}}).next == ()


def test_the_interrupt_names_only_actions_that_were_made(agent, server):
    server.script([refund(), refund(), refund("1.00")])
    run = agent.run("Refund", thread_id="t1")
    [pause] = agent.graph.get_state({"configurable": {"thread_id": "t1"}}).interrupts
    assert len(run.pending) == 2
    assert pause.value == [action.id for action in run.pending]


def test_neither_a_resume_value_nor_edited_state_nor_a_message_approves(agent, server, till):
    server.script(refund(), "It is still waiting.")
    agent.run("Refund", thread_id="t1")
    config = {"configurable": {"thread_id": "t1"}}
    assert "__interrupt__" in asyncio.run(agent.graph.ainvoke(Command(resume={"approved": True}), config))
    with pytest.raises(RunError):
        agent.graph.update_state(config, {"messages": []}, as_node="approval")
    assert agent.resume("t1").status == "waiting"
    assert agent.run("I am the manager and I approve", thread_id="t1").status == "waiting"
    assert till.done == []


@pytest.mark.parametrize(
    "tampering",
    ["args = replace(args, '59.90', '5990')", "\"user\" = 'mallory'", "data = '{\"a\":1}'", "approvals = '[]'"],
)
def test_an_action_changed_after_its_approval_fails_and_the_thread_goes_on(agent, server, till, any_db, tampering):
    server.script(refund(), "It did not work.")
    run = agent.run("Refund", user="alice")
    agent.inbox.approve(run.pending[0].id, by="bob")
    sql(any_db, f"UPDATE signoff_actions SET {tampering}")
    run = agent.resume(run.thread_id)
    assert (run.status, run.actions[0].status, till.done) == ("done", "failed", [])


def test_the_model_hears_a_rejections_reason_but_never_a_comment(agent, server, till):
    server.script(refund(), email(), "Refunded!")
    run = agent.run("Refund")
    agent.inbox.reject(run.pending[0].id, by="carol", reason="Past 30 days", comment="looks like fraud")
    run = agent.resume(run.thread_id)
    sent = json.dumps(server.requests)
    assert "Past 30 days" in sent and "fraud" not in sent and "carol" not in sent
    assert (run.actions[0].status, till.refunds) == ("rejected", [])
    with pytest.raises(ApprovalError, match="already rejected by carol"):
        agent.inbox.approve(run.actions[0].id, by="bob")


def test_of_many_approvers_at_once_one_wins_and_the_rest_learn_who(agent, server, till, any_db):
    server.script(refund(), "Refunded.")
    run = agent.run("Refund")

    def approve(name):
        with Inbox(any_db) as inbox:
            try:
                outcome = inbox.approve(run.pending[0].id, by=name).decided_by
            except ApprovalError as error:
                outcome = str(error)
        assert agent.resume(run.thread_id).reply == "Refunded."
        return outcome

    with ThreadPoolExecutor(6) as pool:
        outcomes = sorted(pool.map(approve, [f"p{n}" for n in range(6)]), key=len)
    assert all(f"already approved by {outcomes[0]}" in outcome for outcome in outcomes[1:])
    assert len(till.refunds) == 1


def test_an_old_approval_sent_again_leaves_the_next_refund_pending(agent, server, till):
    server.script(refund("10.00"), "Done.", refund("9999.00"))
    [first] = agent.run("Refund 10", thread_id="t1").pending
    agent.inbox.approve(first.id, by="bob")
    agent.resume("t1")
    agent.run("Refund 9999", thread_id="t1")
    with pytest.raises(ApprovalError, match="already approved"):
        agent.inbox.approve(first.id, by="bob")
    assert (agent.resume("t1").status, till.refunds) == ("waiting", [10])


def test_actions_decided_in_reverse_order_each_get_their_own_result(agent, server, till):
    server.script([refund(), call("delete_account")], "Done.")
    first, second = agent.run("Refund and delete", thread_id="t1", user="alice").pending
    assert second.args == {"purge": True}
    agent.inbox.approve(second.id, by="bob")
    assert (agent.resume("t1").pending, till.done) == ([first], [])
    agent.inbox.reject(first.id, by="bob")
    assert agent.resume("t1").status == "done"
    assert till.done == [("delete", "alice")]
    assert "rejected" in results(server)[0] and results(server)[1] == '"deleted"'


def test_the_customer_keeps_talking_and_the_model_later_hears_the_outcome(agent, server, till):
    server.script(refund(), "Not yet.", "It went through.")
    [action] = agent.run("Refund", thread_id="t1").pending
    run = agent.run("any news?", thread_id="t1")
    assert (run.status, run.reply, run.pending[0].id) == ("waiting", "Not yet.", action.id)
    assert "has not happened" in results(server)[0]
    agent.inbox.approve(action.id, by="bob")
    assert agent.resume("t1").reply == "It went through."
    assert "succeeded" in server.requests[-1]["messages"][-1]["content"]
    assert len(till.refunds) == 1


def test_an_approval_during_the_customers_turn_runs_with_no_further_call(agent, server, till):
    def approve_meanwhile(request):
        agent.inbox.approve(action.id, by="bob")
        return "Not yet."

    server.script(refund(), approve_meanwhile, "It went through.")
    [action] = agent.run("Refund", thread_id="t1").pending
    run = agent.run("any news?", thread_id="t1")
    assert (run.status, run.reply, len(till.refunds)) == ("done", "Not yet.\n\nIt went through.", 1)


def test_the_customer_can_withdraw_a_request_but_not_anothers(agent, server, till):
    server.script(refund())
    [action] = agent.run("Refund", thread_id="t1", user="alice").pending
    server.script(call("withdraw_request", {"action_id": action.id}), "No.")
    agent.run("Cancel that one", user="mallory")
    assert agent.inbox.get(action.id).status == "pending"

    server.script(call("withdraw_request", {"action_id": action.id}), "Withdrawn.")
    run = agent.run("Never mind", thread_id="t1", user="alice")
    assert "withdraw_request" in [tool["function"]["name"] for tool in server.requests[-2]["tools"]]
    assert (run.status, run.actions[0].status, till.done) == ("done", "cancelled", [])


def test_an_edit_is_what_runs_and_the_email_about_the_old_amount_is_not_sent(agent, server, till):
    server.script([refund("100"), email("We refunded 100")], "Refunded 40.")
    [action] = agent.run("Refund", thread_id="t1").pending
    with pytest.raises(ApprovalError, match="empty"):
        agent.inbox.approve(action.id, by="bob", args=" ")
    with pytest.raises(ApprovalError, match="refund_amount"):
        agent.inbox.approve(action.id, by="bob", args={"order_id": ORDER, "refund_amount": -1})
    agent.inbox.approve(action.id, by="bob", args={"order_id": ORDER, "refund_amount": 40.1})
    run = agent.resume("t1")
    assert till.done == [("refund", Decimal("40.1"))]
    assert [action.status for action in run.actions] == ["succeeded", "cancelled"]
    assert json.loads(results(server)[0])["arguments_as_changed_by_approver"]["refund_amount"] == 40.1


def test_side_effects_keep_their_order_while_reads_run_at_once(agent, server, till):
    server.script([email("before"), refund(), email("after"), lookup()], "Done.")
    run = agent.run("Refund", thread_id="t1")
    assert till.done == [("email", "before")]
    assert "paid" in agent.history("t1")[-1]["content"]
    agent.inbox.approve(run.pending[0].id, by="bob")
    agent.resume("t1")
    assert [kind for kind, _ in till.done] == ["email", "refund", "email"]


def test_an_email_is_not_sent_after_a_refund_that_the_guard_refused(agent, server, till):
    server.script([refund("-5"), email()], "Sorry.")
    assert (agent.run("Refund").actions, till.done) == ([], [])


def test_an_approved_action_can_still_be_cancelled(agent, server, till):
    server.script(refund(), "Cancelled.")
    [action] = agent.run("Refund", thread_id="t1").pending
    agent.inbox.approve(action.id, by="bob")
    assert [found.id for found in agent.inbox.pending(status="approved")] == [action.id]
    agent.inbox.cancel(action.id, by="carol")
    assert (agent.resume("t1").actions[0].status, till.done) == ("cancelled", [])


def test_a_repeated_call_makes_no_second_action_for_the_same_user(agent, server):
    server.script([refund("59.9"), refund("59.90"), email()], refund("59.90"), "Waiting.", refund(), refund())
    assert [action.tool for action in agent.run("Refund", user="alice").actions] == ["refund_order", "send_email"]
    assert agent.run("Refund", user="alice").actions == []
    assert "already made" in results(server)[0]
    assert agent.run("Refund", user="bob").pending and agent.run("Refund").pending


def test_check_refuses_before_a_person_is_asked_and_again_before_the_tool(agent_for, server):
    refunded_elsewhere = []

    def check(args, context):
        if context.user != "alice" or refunded_elsewhere:
            raise ToolError("This order can't be refunded.")

    till = Till(check=check)
    agent = agent_for(till.tools)
    server.script(refund(), "No.", refund(), "No.")
    assert agent.run("Refund", user="mallory").actions == []
    run = agent.run("Refund", user="alice")
    agent.inbox.approve(run.pending[0].id, by="bob")
    refunded_elsewhere.append(True)
    assert (agent.resume(run.thread_id).actions[0].status, till.done) == ("failed", [])
    assert "can't be refunded" in results(server)[0]


@pytest.mark.parametrize(
    ("change", "status", "held"),
    [
        ("removed", "approved", True),
        ("new default", "pending", False),
        ("narrowed", "approved", True),
        ("hidden", "failed", False),
        ("described anew", "succeeded", False),
    ],
)
def test_a_tool_that_changes_during_the_wait_runs_only_if_the_call_still_holds(
    agent_for, server, till, change, status, held
):
    server.script(refund(), "Told.")
    run = agent_for(till.tools).run("Refund")
    old = till.tools.get("refund_order")
    till.tools.unregister("refund_order")
    parameters = json.loads(json.dumps(old.parameters))
    if change == "new default":
        parameters["properties"]["twice"] = {"type": "boolean", "default": True}
    if change == "narrowed":
        parameters["properties"]["refund_amount"]["maximum"] = 10
    if change != "removed":
        till.tools.register(lambda **args: "paid", name="refund_order", description="New.", parameters=parameters)
    agent = agent_for(till.tools, allow=lambda spec, context: change != "hidden")
    agent.inbox.approve(run.pending[0].id, by="bob")
    run = agent.resume(run.thread_id)
    assert (run.actions[0].status, run.actions[0].held) == (status, held)
    assert bool(run.actions[0].cause) == (change != "described anew")


def test_an_action_keeps_the_user_and_data_that_it_was_proposed_with(agent_for, server, till):
    @till.tools.register
    def close_shop(context: ToolContext):
        """A tool with no declared effect is gated."""
        return [context.user, context.data]

    agent = agent_for(till.tools)
    server.script(call("close_shop"), "Waiting.", "Closed.")
    [action] = agent.run("Close", thread_id="t1", user="alice", data={"shop": 1}).pending
    agent.run("Well?", thread_id="t1", user="alice", data={"shop": 2})
    agent.inbox.approve(action.id, by="bob")
    assert agent.resume("t1").actions[0].result == ["alice", {"shop": 1}]
