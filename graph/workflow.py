"""The state machine: five nodes, and one interrupt at which a thread pauses while a person decides."""

from typing import Annotated, Any, Literal, TypedDict

from langgraph.channels import EphemeralValue
from langgraph.graph import END, START, StateGraph
from langgraph.graph.state import CompiledStateGraph
from langgraph.runtime import Runtime
from langgraph.types import Command, interrupt

from .context import RunContext
from .models import Reply
from .nodes.execute import has_work, run_all
from .nodes.guard import admit
from .nodes.model import ask, hand_off, offer
from .state.checkpointer import Saver
from .state.transcript import Message
from .tracing import keep_only_callbacks


class State(TypedDict, total=False):
    # Nodes work on the thread's transcript, which stores each message once. The saver shows it here.
    messages: list[Message]
    # What the model has proposed. It lasts for one step, which is the guard's.
    reply: Annotated[Reply, EphemeralValue]


Graph = CompiledStateGraph[State, RunContext, State, State]
Next = Command[Any]


def next_step(context: RunContext) -> Literal["execute", "model", "approval", "__end__"]:
    """Where a thread stands follows from its messages and its actions alone, so any process can resume it."""
    thread = context.thread
    if context.proposal:
        return "approval"
    if has_work(context):
        return "execute"
    if thread.awaits_model:
        return "model"
    return "approval" if thread.calls.waiting() else "__end__"


async def route(state: State, runtime: Runtime[RunContext]) -> Next:
    """Pick the tools to offer, or after a crash go to wherever the thread stood."""
    context = runtime.context
    if (step := next_step(context)) == "model":
        await offer(context)
    return Command(goto=step)


async def model(state: State, runtime: Runtime[RunContext]) -> Next:
    """Ask the model, and pass any calls that it makes to the guard."""
    context = runtime.context
    answer = await ask(context, keep_only_callbacks())
    reply = answer or hand_off(context)
    if reply.calls:
        return Command(goto="guard", update={"reply": reply})
    seq = context.thread.transcript.append({**reply.extras, "role": "assistant", "content": reply.text})
    if answer is None:
        context.thread.hand_off(seq)
    context.replies.append(reply.text)
    return Command(goto="approval" if context.thread.calls.waiting() else END)


async def guard(state: State, runtime: Runtime[RunContext]) -> Next:
    """Turn the model's proposed calls into checked ones, and the rest into errors that it can correct."""
    context = runtime.context
    callbacks = keep_only_callbacks()
    await admit(context, state["reply"], is_observed=bool(callbacks or context.caller.after_node))
    return Command(goto=next_step(context))


async def approval(state: State, runtime: Runtime[RunContext]) -> Next:
    """Pause until the ledger has a decision or the customer writes. Whatever a resume carries is ignored."""
    context = runtime.context
    while (step := next_step(context)) == "approval":
        stored = [action.entry.id for action in context.thread.calls.waiting() if action.entry.is_open]
        proposed = context.proposal.action_ids if context.proposal else []
        interrupt(stored + proposed)
    return Command(goto="execute" if step == "execute" else "route")


async def execute(state: State, runtime: Runtime[RunContext]) -> Next:
    """Run whatever may run, and tell the model what came of it."""
    context = runtime.context
    keep_only_callbacks()
    await run_all(context)
    return Command(goto=next_step(context))


def build(saver: Saver) -> Graph:
    graph = StateGraph(State, context_schema=RunContext)
    graph.add_edge(START, "route")
    graph.add_node(route, destinations=("model", "execute", "approval"))
    graph.add_node(model, destinations=("guard", "approval", END))
    graph.add_node(guard, destinations=("model", "execute", "approval"))
    graph.add_node(approval, destinations=("execute", "route"))
    graph.add_node(execute, destinations=("model", "approval"))
    return graph.compile(saver, name="signoff")


def entered_at_route(graph: Graph) -> Graph:
    """The graph without its START step, which only copies an input into the state, yet costs as much as any other."""
    [trigger] = graph.nodes["route"].triggers
    return graph.copy({"input_channels": trigger})
