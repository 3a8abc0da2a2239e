"""Each way to make a call.

`start` brings a new customer with some turns behind them. `ask` makes a call for them, and `wake` takes it further.
Both return whether it has stopped waiting.
"""

import asyncio
import json
import os
import queue
import tempfile
from contextlib import ExitStack
from itertools import count

import framework_hosts as hosts
from click.testing import CliRunner
from langgraph.types import Command
from model import DONE, request
from photos import attached, words
from pydantic_ai import BinaryContent, ModelMessagesTypeAdapter, ModelRequest, ModelResponse, TextPart

from signoff.adapters.mcp import GateServer
from signoff.app.cli import main
from signoff.approvals import Worker
from signoff.tools.execution.loops import background_loop

QUESTION = "Where is my parcel? It was due on Monday, and the tracking page has not changed since. " * 3
PATIENCE_SECONDS = 60

_numbers = count()
# What `--app callers:application` builds.
application = None


def command(shop, *words, app=False):
    """In this process, so without the start of Python and its imports."""
    global application
    application = shop.new_agent
    result = CliRunner().invoke(main, [*words, "--db", shop.db, *["--app", "callers:application"] * app])
    assert result.exit_code == 0, result.output
    return result.stdout


def content(text, picture):
    return [words(text), attached(picture)] if picture else text


class Caller(ExitStack):
    def __init__(self, shop):
        super().__init__()
        self.shop, self.gate, self.agent = shop, shop.gate, shop.agent
        self.wait_for = self.enter_context(asyncio.Runner()).run

    def start(self, turns=0):
        self.user = f"customer-{next(_numbers)}"
        self.where = {"thread_id": self.user, "user": self.user}
        self.past = [{"role": "user", "content": QUESTION}, {"role": "assistant", "content": DONE}] * turns


class GateSync(Caller):
    def ask(self, tool, args, picture=None):
        self.messages = [*self.past, {"role": "user", "content": content("Go ahead.", picture)}]
        self.call = tool, args
        return self.repeat()

    def wake(self):
        return self.repeat()

    def repeat(self):
        outcome = self.send(*self.call, key=f"{self.user}:1", messages=self.messages, **self.where)
        return outcome.status not in ("waiting", "unknown")

    def send(self, *call, **options):
        return self.gate.call(*call, **options)


class GateAsync(GateSync):
    def send(self, *call, **options):
        return self.wait_for(self.gate.acall(*call, **options))


class GateWorker(GateSync):
    """It calls once, and leaves the rest to a worker."""

    def __init__(self, shop):
        super().__init__(shop)
        self.outcomes = queue.SimpleQueue()
        self.enter_context(Worker(self.gate, on_run=self.outcomes.put))

    def wake(self):
        while self.outcomes.get(timeout=PATIENCE_SECONDS).status != "succeeded":
            pass
        return True


class AgentSync(Caller):
    def start(self, turns=0):
        super().start()
        for _ in range(turns):
            self.agent.run(QUESTION, **self.where)

    def ask(self, tool, args, picture=None):
        return self.send(content(request(tool, args), picture)) == DONE

    def wake(self):
        return self.send(None) == DONE

    def send(self, message):
        return (self.agent.run(message, **self.where) if message else self.agent.resume(**self.where)).reply


class AgentAsync(AgentSync):
    def send(self, message):
        run = self.agent.arun(message, **self.where) if message else self.agent.aresume(**self.where)
        return self.wait_for(run).reply


class AgentStream(AgentSync):
    def send(self, message):
        *_, end = self.agent.stream(message, **self.where)
        return end.run.reply


class AgentGraph(AgentSync):
    def send(self, message):
        given = {"messages": [{"role": "user", "content": message}]} if message else Command(resume=True)
        return self.agent.graph.invoke(given, {"configurable": self.where})["messages"][-1].content


class CommandLine(AgentSync):
    def send(self, message):
        words = ["run", message, "--user", self.user, "--thread", self.user] if message else ["resume", self.user]
        return DONE if DONE in command(self.shop, *words, app=True) else None


class Adapter(Caller):
    """The programs that the adapters' tests use. Their time includes the framework's own."""

    def __init__(self, shop):
        super().__init__(shop)
        folder = self.enter_context(tempfile.TemporaryDirectory())
        whose = dict.fromkeys(["user", "thread_id"], lambda run: self.user)
        self.host = self.enter_context(self.kind(self.gate, shop.model_url, folder, **whose))

    def start(self, turns=0):
        super().start(turns)
        self.host.thread = self.user

    def ask(self, tool, args, picture=None):
        return self.send(request(tool, args), picture) == DONE

    def wake(self):
        return self.host.wake(hosts.YES) == DONE


class LangChain(Adapter):
    kind = hosts.CreateAgent

    def send(self, text, picture):
        self.host.config = {"configurable": {"thread_id": self.user}}
        return self.host.run({"messages": [*self.past, ("user", content(text, picture))]})


class LangChainMiddleware(LangChain):
    kind = hosts.WithMiddleware


class OpenAIAgents(Adapter):
    kind = hosts.OpenAIAgents

    def send(self, text, picture):
        self.host.history = self.past
        if not picture:
            return self.host.say(text)
        url = attached(picture)["image_url"]["url"]
        return self.host.say([{"type": "input_text", "text": text}, {"type": "input_image", "image_url": url}])


class PydanticAI(Adapter):
    kind = hosts.PydanticAI

    def start(self, turns=0):
        super().start()
        turn = [ModelRequest.user_text_prompt(QUESTION), ModelResponse([TextPart(DONE)])]
        self.host.store(ModelMessagesTypeAdapter.dump_json(turn * turns))

    def send(self, text, picture):
        return self.host.say([text, BinaryContent(picture, media_type="image/png")] if picture else text)


class MCP(Caller):
    """A server for each customer, on two pipes in this process."""

    def __init__(self, shop):
        super().__init__(shop)
        self.session = self.enter_context(ExitStack())

    def start(self, turns=0):
        super().start()
        self.session.close()
        (requests, self.requests), (self.responses, responses) = self._pipe(), self._pipe()
        server = GateServer(self.gate, user=self.user, replay_seconds=600)
        serving = asyncio.run_coroutine_threadsafe(server.serve(requests, responses), background_loop("host"))
        self.session.callback(serving.result, PATIENCE_SECONDS)
        self.session.callback(self.requests.close)
        client = {"name": "benchmark", "version": "1"}
        self._send("initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo=client)
        print(json.dumps({"jsonrpc": "2.0", "method": "notifications/initialized"}), file=self.requests, flush=True)

    def ask(self, tool, args, picture=None):
        assert tool in [each["name"] for each in self._send("tools/list")["tools"]]
        self.call = {"name": tool, "arguments": args}
        return self.wake()

    def wake(self):
        text = self._send("tools/call", **self.call)["content"][0]["text"]
        return '"waiting"' not in text and '"unknown"' not in text

    def _pipe(self):
        ends = zip(os.pipe(), "rw", strict=True)
        return [self.session.enter_context(os.fdopen(end, mode, encoding="utf-8")) for end, mode in ends]

    def _send(self, method, **params):
        message = {"jsonrpc": "2.0", "id": next(_numbers), "method": method, "params": params}
        print(json.dumps(message), file=self.requests, flush=True)
        return json.loads(self.responses.readline())["result"]


GATES = {"Gate.call": GateSync, "Gate.acall": GateAsync}
AGENTS = {"Agent.run": AgentSync, "Agent.arun": AgentAsync, "Agent.stream": AgentStream, "agent.graph": AgentGraph}
ADAPTERS = {
    "LangChain": LangChain,
    "LangChain middleware": LangChainMiddleware,
    "OpenAI Agents": OpenAIAgents,
    "Pydantic AI": PydanticAI,
}
WITH_PICTURES = GATES | AGENTS | ADAPTERS
WITH_MESSAGES = WITH_PICTURES | {"command line": CommandLine}
CALLERS = WITH_MESSAGES | {"MCP": MCP}
WORKER = {"worker": GateWorker}
