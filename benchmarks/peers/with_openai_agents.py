"""OpenAI Agents, with `needs_approval`, a SQLite session, and the paused state stored as text."""

from agents import Agent, OpenAIChatCompletionsModel, Runner, RunState, SQLiteSession, function_tool
from openai import AsyncOpenAI
from shelf import Shelf
from workload import PROMPT, REFUND, reads, refund_order


class Contestant:
    def __init__(self, model, url, path, tool_count):
        self.path, self.shelf = path, Shelf(path)
        self.agent = Agent(
            name="support",
            instructions=PROMPT,
            model=OpenAIChatCompletionsModel(model, AsyncOpenAI(base_url=url)),
            tools=[*map(function_tool, reads(tool_count)), function_tool(refund_order, needs_approval=True)],
        )

    async def say(self, thread, message):
        session = SQLiteSession(thread, self.path)
        try:
            return await Runner.run(self.agent, message, session=session)
        finally:
            session.close()

    async def aworkflow(self, thread):
        self.shelf.put(thread, (await self.say(thread, REFUND)).to_state().to_string())
        state = await RunState.from_string(self.agent, self.shelf.get(thread))
        for interruption in state.get_interruptions():
            state.approve(interruption)
        return (await self.say(thread, state)).final_output

    # Its `run_sync` only runs the same coroutine on a loop.
    workflow = aworkflow
