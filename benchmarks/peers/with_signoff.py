"""Signoff with its default settings: every commit is synced to disk."""

from langchain_openai import ChatOpenAI
from workload import PROMPT, REFUND, reads, refund_order

from signoff.graph import Agent
from signoff.tools import Registry


class Contestant:
    def __init__(self, model, url, path, tool_count):
        tools = Registry()
        for read in reads(tool_count):
            tools.register(read, effect="read")
        tools.register(refund_order, effect="money")
        chat = ChatOpenAI(model=model, base_url=url)
        self.agent = Agent(chat, tools, db=path if "://" in path else f"sqlite:///{path}", system_prompt=PROMPT)

    def say(self, thread, message):
        return self.agent.run(message, thread_id=thread, user=thread)

    def workflow(self, thread):
        self.agent.inbox.approve(self.say(thread, REFUND).pending[0].id, by="bob")
        return self.agent.resume(thread).reply

    async def aworkflow(self, thread):
        run = await self.agent.arun(REFUND, thread_id=thread, user=thread)
        self.agent.inbox.approve(run.pending[0].id, by="bob")
        return (await self.agent.aresume(thread)).reply

    def streamed_workflow(self, thread):
        *_, end = self.agent.stream(REFUND, thread_id=thread, user=thread)
        self.agent.inbox.approve(end.run.pending[0].id, by="bob")
        *_, end = self.agent.stream(thread_id=thread)
        return end.run.reply

    def waiting(self):
        return self.agent.inbox.pending()
