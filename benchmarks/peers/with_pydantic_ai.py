"""Pydantic AI, with `requires_approval` and the messages stored as JSON."""

from pydantic_ai import Agent, DeferredToolRequests, DeferredToolResults, ModelMessagesTypeAdapter, Tool
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider
from shelf import Shelf
from workload import PROMPT, REFUND, reads, refund_order


class Contestant:
    def __init__(self, model, url, path, tool_count):
        self.shelf = Shelf(path)
        self.agent = Agent(
            OpenAIChatModel(model, provider=OpenAIProvider(base_url=url)),
            instructions=PROMPT,
            tools=[*reads(tool_count), Tool(refund_order, requires_approval=True)],
            output_type=[str, DeferredToolRequests],
        )

    async def say(self, thread, message, **options):
        history = ModelMessagesTypeAdapter.validate_json(self.shelf.get(thread) or "[]")
        result = await self.agent.run(message, message_history=history, **options)
        self.shelf.put(thread, result.all_messages_json())
        return result.output

    async def aworkflow(self, thread):
        requests = await self.say(thread, REFUND)
        approvals = DeferredToolResults(approvals={call.tool_call_id: True for call in requests.approvals})
        return await self.say(thread, None, deferred_tool_results=approvals)

    # Its `run_sync` only runs the same coroutine on a loop.
    workflow = aworkflow
