"""Agno, with a tool that requires confirmation and sessions in SQLite."""

from agno.agent import Agent
from agno.db.sqlite import SqliteDb
from agno.models.openai import OpenAIChat
from agno.run.base import RunStatus
from agno.tools import tool
from workload import PROMPT, REFUND, reads, refund_order


def confirmed(run):
    for requirement in run.active_requirements:
        requirement.confirm()
    return {"run_id": run.run_id, "session_id": run.session_id, "requirements": run.requirements}


class Contestant:
    def __init__(self, model, url, path, tool_count):
        self.db = SqliteDb(db_file=path)
        self.agent = Agent(
            model=OpenAIChat(id=model, base_url=url),
            tools=[*reads(tool_count), tool(requires_confirmation=True)(refund_order)],
            instructions=PROMPT,
            db=self.db,
            add_history_to_context=True,
            # By default it sends only the last three turns, where the others send the conversation.
            num_history_runs=10_000,
            telemetry=False,
        )

    def say(self, thread, message):
        return self.agent.run(message, session_id=thread)

    def workflow(self, thread):
        return self.agent.continue_run(**confirmed(self.say(thread, REFUND))).content

    async def aworkflow(self, thread):
        run = await self.agent.arun(REFUND, session_id=thread)
        return (await self.agent.acontinue_run(**confirmed(run))).content

    def streamed_workflow(self, thread):
        *_, run = self.agent.run(REFUND, session_id=thread, stream=True, yield_run_output=True)
        *_, run = self.agent.continue_run(**confirmed(run), stream=True, yield_run_output=True)
        return run.content

    def waiting(self):
        return self.db.get_runs(status=RunStatus.paused, limit=10_000, deserialize=False)[0]
