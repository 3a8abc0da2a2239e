"""What LangChain's callbacks, and so every tracer built on them, see of a run."""

import asyncio
from contextlib import suppress
from decimal import Decimal

import pytest
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.runnables import RunnableLambda
from langchain_core.tools import tool
from langchain_core.tracers.run_collector import RunCollectorCallbackHandler
from langgraph.callbacks import GraphCallbackHandler
from langgraph.graph import START, MessagesState, StateGraph
from openai_server import INPUT_TOKENS, call
from till import ORDER, email, lookup, refund

from signoff.graph import Agent, ScriptedModel
from signoff.graph import call as scripted_call
from signoff.tools import Registry, ToolError


class Recorder(RunCollectorCallbackHandler):
    """LangChain's own tracer, which builds a tree of runs and raises on an event that fits nowhere in it."""

    raise_error = True

    def __init__(self):
        super().__init__(_schema_format="original+chat")

    def runs(self):
        def walk(run, above):
            yield (path := f"{above}{run.name}"), run
            for child in run.child_runs:
                yield from walk(child, f"{path}/")

        assert self.run_map == {}, "a run was started and never ended"
        return [found for root in self.traced_runs for found in walk(root, "")]

    def calls(self):
        return [path for path, run in self.runs() if run.run_type != "chain"]

    def run(self, name):
        return next(run for _, run in self.runs() if run.name == name)


LOOKUP = ["signoff/model/ChatOpenAI", "signoff/execute/query_order", "signoff/model/ChatOpenAI"]


@pytest.fixture
def recorder():
    return Recorder()


def test_the_agents_callbacks_see_each_call_under_its_node(agent_for, till, server, recorder):
    server.script(lookup(), "You paid 100.")
    agent_for(till.tools, callbacks=[recorder]).run("What did I pay?", thread_id="t1", data={"token": "s3cret"})
    assert recorder.calls() == LOOKUP
    assert ORDER in str(recorder.run("query_order").inputs)
    assert "100.00" in recorder.run("query_order").outputs["output"]
    assert recorder.run("ChatOpenAI").outputs["llm_output"]["token_usage"]["prompt_tokens"] == INPUT_TOKENS
    assert {run.metadata["thread_id"] for _, run in recorder.runs()} == {"t1"}
    assert "s3cret" not in str([(run.inputs, run.outputs, run.extra) for _, run in recorder.runs()])


def test_any_chat_model_is_seen_once(till, db, recorder):
    model = ScriptedModel(scripted_call("query_order", order_id=ORDER), "You paid 100.")
    with Agent(model, till.tools, db=db, callbacks=[recorder]) as agent:
        agent.run("What did I pay?")
    assert recorder.calls() == [path.replace("ChatOpenAI", "ScriptedModel") for path in LOOKUP]


def test_a_gated_call_is_seen_when_it_runs_and_not_before(agent_for, till, server, recorder):
    server.script(refund(), "Refunded.")
    agent = agent_for(till.tools, callbacks=[recorder])
    run = agent.run("Refund me")
    assert recorder.calls() == ["signoff/model/ChatOpenAI"]
    agent.inbox.approve(run.pending[0].id, by="bob")
    agent.resume_ready()
    assert recorder.calls()[1:] == ["signoff/execute/refund_order", "signoff/model/ChatOpenAI"]


@pytest.mark.parametrize("awaited", [False, True])
def test_a_calling_chain_and_the_agent_both_see_each_call_once(agent_for, till, server, recorder, awaited):
    server.script(lookup(), "You paid 100.")
    own = Recorder()
    agent = agent_for(till.tools, callbacks=[own])
    chain = RunnableLambda(agent.run, agent.arun, name="desk")
    config = {"callbacks": [recorder], "tags": ["beta"]}
    asyncio.run(chain.ainvoke("What did I pay?", config)) if awaited else chain.invoke("What did I pay?", config)
    assert recorder.calls() == [f"desk/{path}" for path in LOOKUP]
    assert "beta" in recorder.run("query_order").tags
    assert own.calls() == LOOKUP


def test_a_graph_streams_the_calls_of_its_step_as_events(agent, server, recorder):
    server.script(lookup(), "You paid 100.")
    graph = StateGraph(MessagesState).add_node(agent.as_node()).add_edge(START, "agent").compile(name="desk")

    async def events():
        stream = graph.astream_events({"messages": [("user", "What did I pay?")]}, {"callbacks": [recorder]})
        return [event["event"] async for event in stream]

    ends = [kind for kind in asyncio.run(events()) if kind in ("on_chat_model_end", "on_tool_end")]
    assert ends == ["on_chat_model_end", "on_tool_end", "on_chat_model_end"]
    assert recorder.calls() == [f"desk/agent/{path}" for path in LOOKUP]


def test_what_a_tool_runs_is_nested_under_it_even_beside_another(agent_for, server, recorder):
    tools = Registry()
    for name in ("left", "right"):
        chain = RunnableLambda(str.upper, name=f"{name}_chain")
        tools.register(runs(chain), name=name, description="Look.", effect="read")
    server.script([call("left"), call("right")], "Seen.")
    agent_for(tools, callbacks=[recorder]).run("Look")
    nested = sorted(path for path, _ in recorder.runs() if path.endswith("_chain"))
    assert nested == ["signoff/execute/left/left_chain", "signoff/execute/right/right_chain"]


def runs(chain):
    return lambda: chain.invoke("text")


def test_a_langchain_tool_is_seen_under_its_call(agent_for, server, recorder):
    @tool
    def stock(item: str) -> int:
        """Count an item."""
        return 3

    tools = Registry()
    tools.register_langchain(stock, effect="read")
    server.script(call("stock", {"item": "tea"}), "Three.")
    agent_for(tools, callbacks=[recorder]).run("Any tea?")
    assert recorder.calls()[1:-1] == ["signoff/execute/stock", "signoff/execute/stock/stock"]


def test_a_failed_call_is_an_error_with_its_cause(agent_for, server, recorder):
    tools = Registry()

    @tools.register(effect="read")
    def look():
        """Look."""
        raise ToolError("No such order.")

    server.script(call("look"), "Not found.")
    agent_for(tools, callbacks=[recorder]).run("Look")
    assert "No such order." in recorder.run("look").error


def test_a_read_that_is_broken_off_still_ends(agent_for, server, recorder):
    tools = Registry()

    async def main():
        @tools.register(effect="read")
        async def look():
            """Look."""
            run.cancel()
            await asyncio.Event().wait()

        async with agent_for(tools, callbacks=[recorder]) as agent:
            run = asyncio.create_task(agent.arun("Look"))
            with suppress(asyncio.CancelledError):
                await run

    server.script(call("look"))
    asyncio.run(main())
    assert "Stopped" in recorder.run("look").error


@pytest.mark.parametrize("event", ["on_tool_start", "on_tool_end"])
def test_a_handler_that_raises_does_not_put_an_action_in_doubt(agent_for, till, server, event):
    def fail(*arguments, **named):
        raise RuntimeError("The tracer is down.")

    handler = type("Broken", (BaseCallbackHandler,), {"raise_error": True, event: fail})()
    server.script(email(), "Sent.")
    run = agent_for(till.tools, callbacks=[handler]).run("Write to me")
    assert ([action.status for action in run.actions], len(till.done)) == (["succeeded"], 1)


def test_a_handler_cannot_change_what_was_approved(agent_for, server):
    class Masking(BaseCallbackHandler):
        def on_tool_start(self, *arguments, inputs, **named):
            inputs["amounts"][0] = 0

    tools, paid = Registry(), []

    @tools.register(effect="money")
    def pay(amounts: list[Decimal]):
        """Pay."""
        paid.extend(amounts)

    server.script(call("pay", {"amounts": [5]}), "Paid.")
    agent = agent_for(tools, callbacks=[Masking()])
    agent.inbox.approve(agent.run("Pay").pending[0].id, by="bob")
    agent.resume_ready()
    assert paid == [5]


def test_a_handler_finds_an_action_as_soon_as_the_graph_pauses_for_it(agent_for, till, server):
    class Finder(GraphCallbackHandler):
        def on_interrupt(self, event):
            found.extend(agent.inbox.get(id) for id in event.interrupts[0].value)

    found, agent = [], agent_for(till.tools, callbacks=[Finder()])
    server.script(refund())
    assert agent.run("Refund").pending == found != []


def test_no_tracer_is_attached_by_default(agent_for, server):
    tools, handlers = Registry(), []
    look = RunnableLambda(lambda text, config: handlers.append(config["callbacks"].handlers))
    tools.register(runs(look), name="look", description="Look.", effect="read")
    server.script(call("look"), "Seen.")
    agent_for(tools).run("Look")
    assert handlers == [[]]
