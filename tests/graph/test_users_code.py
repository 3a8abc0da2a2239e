"""The guarantees hold whatever the application's validators, defaults, checks and event loops do."""

import asyncio
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from typing import Annotated

import pytest
from openai_server import call, fault
from pydantic import AfterValidator, BaseModel, Discriminator, Field, StringConstraints, Tag
from till import Till, email, refund

from signoff.approvals import AuditLog, Rule
from signoff.tools import Preview, Registry, ToolError


class Payee(BaseModel):
    name: Annotated[str, StringConstraints(strip_whitespace=True)]


@pytest.fixture
def tools():
    return Registry()


def test_what_validators_change_is_shown_as_it_will_run(agent_for, server, tools):
    @tools.register
    def pay(amount: Annotated[Decimal, AfterValidator(lambda amount: round(amount, 2))], to: Payee):
        """Pay."""
        return {"amount": amount, "to": to}

    agent = agent_for(tools)
    server.script(call("pay", {"amount": Decimal("1.006"), "to": {"name": " Ann "}}), "Paid.")
    [action] = agent.run("Pay", thread_id="t1").pending
    agent.inbox.approve(action.id, by="bob")
    assert agent.resume("t1").actions[0].result == action.args == {"amount": Decimal("1.01"), "to": {"name": "Ann"}}


def test_a_validator_that_converts_a_value_has_its_result_shown_and_applied_once(agent_for, server, tools):
    def cents(amount: Annotated[int, AfterValidator(lambda euros: euros * 100)]):
        return amount

    tools.register(cents, name="pay", description="Pay.")
    agent = agent_for(tools)
    server.script(call("pay", {"amount": 5}), "Paid.")
    [action] = agent.run("Pay", thread_id="t1").pending
    agent.inbox.approve(action.id, by="bob")
    assert (action.args, agent.resume("t1").actions[0].result) == ({"amount": 500}, 500)


@pytest.mark.parametrize("slow", ["validator", "factory", "tag", "check", "preview", "policy", "allow"])
def test_slow_code_that_judges_one_customers_call_holds_up_no_other(agent_for, server, tools, slow):
    entered, released, timed_out = threading.Event(), threading.Event(), []

    def stall(result):
        entered.set()
        timed_out.append(not released.wait(5))
        return result

    tagged = Annotated[int, Tag("number")] | Annotated[str, Tag("text")]
    hints = {
        "validator": Annotated[int, AfterValidator(stall)],
        "factory": Annotated[int, Field(default_factory=lambda: stall(1))],
        "tag": Annotated[tagged, Discriminator(lambda value: stall("number"))],
    }
    hooks = {"check": lambda args, context: stall(None), "preview": lambda args, context: stall(Preview())}
    options = {
        "policy": {"pay": lambda call: stall(Rule())},
        "allow": lambda spec, context: stall(True) if context.idempotency_key else True,
    }

    @tools.register(**{name: hook for name, hook in hooks.items() if name == slow})
    def pay(amount: hints.get(slow, int)):
        """Pay."""

    agent = agent_for(tools, **{name: option for name, option in options.items() if name == slow})
    server.script(call("pay", {} if slow == "factory" else {"amount": 5}), "Hello.")
    with ThreadPoolExecutor(1) as pool:
        paying = pool.submit(agent.run, "Pay")
        assert entered.wait(5)
        assert agent.run("Hi").reply == "Hello."
        released.set()
    assert (paying.result().status, any(timed_out)) == ("waiting", False)


def test_keys_that_the_hint_would_merge_are_refused(agent_for, server, tools):
    @tools.register
    def pay(amounts: dict[int, int]):
        """Pay."""

    server.script(call("pay", {"amounts": {"1": 5, "01": 500}}), "Sorry.")
    assert agent_for(tools).run("Pay").actions == []


@pytest.fixture
def paying(agent_for, tools):
    @tools.register(fill_from_user="note")
    def pay(amount: int, note: str, reference: Annotated[str, Field(default_factory=lambda: uuid.uuid4().hex)]):
        """Pay."""
        return {"amount": amount, "note": note, "reference": reference}

    return agent_for(tools)


def test_a_repeat_is_known_despite_its_fresh_defaults_but_another_text_is_another_claim(paying, server):
    pay = call("pay", {"amount": 5})
    server.script([pay] * 4, pay, "Still waiting.", pay)
    paying.run("The kettle is broken", thread_id="t1")
    assert len(paying.run("The kettle is broken", thread_id="t1").actions) == 1
    assert len(paying.run("The cup is broken", thread_id="t1").actions) == 2


def test_an_edit_that_the_tool_completes_is_shown_again_before_it_runs(paying, server):
    server.script(call("pay", {"amount": 5}), "Paid.")
    [action] = paying.run("Pay", thread_id="t1").pending
    paying.inbox.approve(action.id, by="bob", args={"amount": 4, "note": "less"})
    [action] = paying.resume("t1").pending
    paying.inbox.approve(action.id, by="bob", version=action.version)
    assert paying.resume("t1").actions[0].result == action.args and action.args["amount"] == 4
    assert AuditLog(paying.inbox).verify().ok


def test_an_allow_that_must_be_awaited_hides_the_tool(agent_for, server, till):
    async def may(spec, context):
        return False

    server.script(email(), "I can't.")
    agent_for(till.tools, allow=lambda spec, context: may(spec, context)).run("Write")
    assert till.done == []


@pytest.mark.parametrize("objection", [False, 0, "Not yours.", ToolError("Not yours.")])
def test_a_check_that_returns_its_objection_refuses(agent_for, server, objection):
    server.script(refund(), "No.")
    assert agent_for(Till(check=lambda args, context: objection).tools).run("Refund").actions == []


@pytest.mark.parametrize("options", [{"allow": lambda spec: True}, {"allow": ["a"]}, {"policy": lambda call: None}])
def test_a_setting_of_the_wrong_shape_is_refused_at_once(agent_for, till, options):
    with pytest.raises(TypeError, match=next(iter(options))):
        agent_for(till.tools, **options)


def test_a_side_effect_that_could_not_start_in_time_is_held_and_does_not_start_by_itself(agent_for, server, tools):
    free, paid = threading.Event(), []

    @tools.register(effect="read", timeout=0.1, attempts=1)
    async def block():
        """Hold up the loop."""
        if not paid:
            free.wait(30)

    @tools.register(effect="write", timeout=0.1)
    async def pay():
        """Pay."""
        paid.append(True)

    agent = agent_for(tools)
    server.script([call("block"), call("pay")], "Paid.")
    [action] = agent.run("Pay", thread_id="t1").actions
    free.set()
    assert (action.status, action.held, tools.execute("block", ""), paid) == ("approved", True, "null", [])
    assert (agent.resume("t1").actions[0].status, paid) == ("succeeded", [True])


def test_closing_in_async_code_lets_a_running_tool_finish(agent_for, server, tools):
    async def main():
        begun, cancelled = asyncio.Event(), asyncio.Event()

        @tools.register(effect="write")
        async def pay():
            """Pay."""
            begun.set()
            await cancelled.wait()
            await asyncio.sleep(0.05)

        async with agent_for(tools) as agent:
            task = asyncio.create_task(agent.arun("Pay"))
            await begun.wait()
            task.cancel()
            cancelled.set()
        return agent.inbox.history()

    server.script(call("pay"))
    assert [action.status for action in asyncio.run(main())] == ["succeeded"]


def test_an_old_turn_that_the_provider_keeps_refusing_leaves_the_request(agent, server):
    server.script("Hello.")
    agent.run("poison", thread_id="t1")
    server.respond = lambda request: fault(403, "Flagged.") if "poison" in str(request) else "Fine."
    assert agent.run("Second", thread_id="t1").reply == "Fine."
