"""A tool hands a thread off, and a person takes it over, writes in it and hands it back."""

import io
import json
import queue
from datetime import timedelta

import pytest
from openai_server import call, fault, reply
from till import email, lookup, refund

from signoff.approvals import ApprovalError, Approver, AuditLog, Rule, forget, prune
from signoff.graph import End, ModelUnavailable, Retracted, RunError, Text
from signoff.graph.models.request.notices import split_notices
from signoff.tools import HandOff


def said(agent, thread="t"):
    return [(entry["from"], entry["text"]) for entry in agent.transcript(thread)]


def notices(request):
    heard = [message["content"] for message in request["messages"] if message["role"] == "user"]
    return "\n".join(notice for text in heard for notice in split_notices(text)[0])


def audited(agent):
    AuditLog(agent.inbox).export(file := io.StringIO())
    return [json.loads(line) for line in file.getvalue().splitlines()]


@pytest.fixture
def heard():
    return queue.SimpleQueue()


@pytest.fixture
def agent(agent_for, till, any_db, heard):
    return agent_for(till.tools, db=any_db, notify=[lambda news: news.kind in ("reply", "handoff") and heard.put(news)])


def add_transfer(tools, effect):
    @tools.register(effect=effect)
    def transfer():
        """Get a person."""
        return HandOff("Threatens to sue")


@pytest.mark.parametrize("effect", ["read", "write"])
def test_a_tool_ends_the_run_as_a_hand_off_and_only_staff_get_its_summary(agent, till, server, heard, effect):
    add_transfer(till.tools, effect)
    server.script(call("transfer"), "Still here.")
    run = agent.run("A person, please", thread_id="t")
    assert (run.status, len(server.requests)) == ("handoff", 1) and run.reply
    news = heard.get(timeout=10)
    assert (news.kind, news.summary, news.reply) == ("handoff", "Threatens to sue", run.reply)
    assert agent.resume("t").status == "handoff"
    assert agent.run("Hello?", thread_id="t").reply == "Still here."
    assert "sue" not in json.dumps([server.requests, agent.transcript("t"), run.as_dict()])
    assert [record["event"] for record in audited(agent)].count("handed_off") == 1


def test_a_call_that_waits_does_not_hold_up_a_hand_off_and_is_still_paid(agent, till, server):
    add_transfer(till.tools, "read")
    server.script([refund(), call("transfer")], "Refunded.")
    run = agent.run("Refund me, and get a person", thread_id="t")
    assert run.status == "handoff"
    agent.inbox.approve(run.pending[0].id, by="bob")
    assert agent.resume("t").reply == "Refunded." and len(till.refunds) == 1


def test_the_model_is_silent_during_a_takeover_and_then_knows_staffs_words_as_staffs(agent, server, heard):
    server.script("Hello.", "Glad to hear it.")
    agent.run("Hi", thread_id="t", user="alice")
    agent.take_over("t", by="bob")
    run = agent.run("My kettle leaks", thread_id="t", user="alice")
    assert (run.status, run.reply, agent.threads()[0].status) == ("handoff", "", "handoff")
    agent.say("t", "I'll send a new one.", by="bob")
    news = heard.get(timeout=10)
    assert (news.kind, news.reply, news.from_staff, news.user) == ("reply", "I'll send a new one.", True, "alice")
    agent.hand_back("t", by="bob")
    assert (agent.threads()[0].status, agent.resume_ready(), agent.resume("t").status) == ("done", [], "done")
    assert len(server.requests) == 1

    agent.run("Thanks", thread_id="t", user="alice")
    assert "I'll send a new one." in notices(server.requests[1]) and "bob" not in json.dumps(server.requests)
    assert [who for who, _ in said(agent)] == ["customer", "agent", "customer", "staff", "customer", "agent"]
    assert [(each["event"], each["actor"]) for each in audited(agent)] == [
        (event, "bob") for event in ("taken_over", "said", "handed_back")
    ]
    forget(agent.inbox, "alice")
    assert "new one" not in json.dumps(audited(agent)) and AuditLog(agent.inbox).verify()


def test_a_worker_answers_what_staff_left_unanswered(agent, server, heard):
    server.script("Hello.", "It ships today.")
    agent.run("Hi", thread_id="t")
    agent.take_over("t", by="bob")
    agent.run("When does it ship?", thread_id="t")
    assert agent.resume_ready() == []
    agent.hand_back("t", by="bob")
    assert [run.reply for run in agent.resume_ready()] == ["It ships today."] == [heard.get(timeout=10).reply]


def test_an_approved_action_is_paid_during_a_takeover(agent, till, server):
    server.script(refund())
    [action] = agent.run("Refund me", thread_id="t").pending
    agent.take_over("t", by="bob")
    agent.inbox.approve(action.id, by="bob")
    assert [run.status for run in agent.resume_ready()] == ["handoff"]
    assert (len(till.refunds), len(server.requests)) == (1, 1)


@pytest.mark.parametrize("takes_over", [False, True])
def test_staffs_question_does_not_keep_the_customer_from_hearing_the_outcome(agent, server, takes_over):
    server.script(refund(), "Refunded.")
    [action] = agent.run("Refund me", thread_id="t").pending
    if takes_over:
        agent.take_over("t", by="bob")
    agent.say("t", "Is it broken?", by="bob")
    agent.hand_back("t", by="bob")
    assert agent.threads()[0].status == agent.resume("t").status == "waiting"
    agent.inbox.approve(action.id, by="bob")
    assert agent.resume("t").reply == "Refunded."
    assert [who for who, _ in said(agent)] == ["customer", "action", "staff", "agent"]


def test_words_said_during_a_run_show_at_once_and_nothing_is_lost_or_redone(agent, server):
    seen = []

    def interject(step):
        def answer(request):
            agent.say("t", f"Note {len(seen)}", by="bob")
            seen.append(agent.transcript("t")[-1])
            return step

        return answer

    server.script(*map(interject, [lookup(), [lookup(), email()], lookup(), "All done."]))
    assert agent.run("Look, and mail me", thread_id="t").reply == "All done."
    assert [entry for entry in agent.transcript("t") if entry["from"] == "staff"] == seen
    assert said(agent)[-1] == ("agent", "All done.") and "Note 2" in notices(server.requests[3])
    server.script("Bye.")
    assert agent.run("Bye", thread_id="t").status == "done"


@pytest.mark.parametrize("step", ["Too late.", reply("Too late.", email()), reply("Too late.", lookup()), call("no")])
def test_a_reply_that_arrives_after_the_takeover_is_not_sent_and_does_nothing(agent, till, server, step):
    def overtaken(request):
        agent.take_over("t", by="bob")
        agent.say("t", "Bob here.", by="bob")
        return step

    server.script(overtaken)
    *events, end = agent.stream("Help", thread_id="t")
    assert isinstance(end, End) and (end.run.status, end.run.reply, end.run.actions) == ("handoff", "", [])
    assert (Retracted() in events) == (step != call("no"))
    assert said(agent) == [("customer", "Help"), ("staff", "Bob here.")] and till.done == []
    agent.hand_back("t", by="bob")
    server.script("Back.")
    assert agent.run("Hello?", thread_id="t").reply == "Back."


@pytest.mark.parametrize("has_paused", [False, True])
def test_the_graph_does_not_pause_for_a_refund_that_was_proposed_too_late(agent, server, has_paused):
    def overtaken(request):
        agent.take_over("t", by="bob")
        return refund("1.00")

    if has_paused:
        server.script(refund())
        agent.inbox.approve(agent.run("Refund", thread_id="t").pending[0].id, by="bob")
    server.script(overtaken)
    run = agent.resume("t") if has_paused else agent.run("Refund", thread_id="t")
    state = agent.graph.get_state({"configurable": {"thread_id": "t"}})
    assert (run.status, run.pending, state.next, state.interrupts) == ("handoff", [], (), ())
    assert state.values["messages"][0]["content"] == "Refund"


@pytest.mark.parametrize("step", ["Too late.", reply("Too late.", email()), reply("Too late.", lookup())])
def test_a_reply_is_also_too_late_if_staff_have_answered_and_handed_back_meanwhile(agent, till, server, step):
    def overtaken(request):
        agent.take_over("t", by="bob")
        agent.say("t", "Bob here.", by="bob")
        agent.hand_back("t", by="bob")
        return step

    server.script(overtaken)
    server.respond = lambda request: "As Bob says."
    shown = ""
    for event in agent.stream("Help", thread_id="t"):
        shown = "" if event == Retracted() else shown + (event.text if isinstance(event, Text) else "")
    assert (event.run.status, event.run.actions, till.done) == ("done", [], [])
    assert shown == event.run.reply == "".join(text for who, text in said(agent) if who == "agent")
    assert "Too late" not in shown


def test_a_takeover_while_a_tool_runs_records_its_result_and_stops_the_model(agent_for, till, server, any_db):
    agent = agent_for(till.tools, db=any_db, policy={"refund_order": Rule(approvals=0)})
    till.during_refund = lambda: agent.take_over("t", by="bob")
    server.script(refund())
    run = agent.run("Refund me", thread_id="t")
    assert (run.status, run.actions[0].status, len(server.requests)) == ("handoff", "succeeded", 1)


def test_a_run_that_fails_keeps_what_staff_said_and_still_owes_its_answer(agent, server):
    server.script(lookup(), lambda request: agent.say("t", "One moment.", by="bob") or fault(401), "Found it.")
    with pytest.raises(ModelUnavailable):
        agent.run("Where is it?", thread_id="t")
    agent.resume("t")
    assert said(agent)[1:] == [("staff", "One moment."), ("agent", "Found it.")]


def test_the_graph_returns_the_messages_as_staff_left_them(agent, server):
    server.script(lambda request: agent.say("t", "Bob here.", by="bob") or "Hello.")
    state = agent.graph.invoke({"messages": ["Hi"]}, {"configurable": {"thread_id": "t"}})
    assert [message.content for message in state["messages"]] == [each["content"] for each in agent.history("t")]
    assert [message.type for message in state["messages"]] == ["human", "system", "ai"]


def test_a_taken_over_thread_is_not_pruned(agent, server):
    server.script("Hello.")
    agent.run("Hi", thread_id="t")
    agent.take_over("t", by="bob")
    assert prune(agent.inbox, timedelta()).threads == 0
    agent.hand_back("t", by="bob")
    assert prune(agent.inbox, timedelta()).threads == 1


def test_staff_are_refused_what_is_not_theirs_or_not_a_message(agent_for, till, server):
    agent, other = agent_for(till.tools), agent_for(till.tools, name="other")
    server.script("Hello.")
    agent.run("Hi", thread_id="t")
    for refused in [("t", ""), ("t", None), ("t", "x" * 20_001), ("none", "Hi"), (7, "Hi")]:
        with pytest.raises(RunError):
            agent.say(*refused, by="bob")
    with pytest.raises(RunError):
        other.take_over("t", by="bob")
    for by in ["", Approver("eve", read_only=True), Approver("eve", agents=["other"])]:
        with pytest.raises(ApprovalError):
            agent.take_over("t", by=by)
    assert len(said(agent)) == 2 and audited(agent) == []
