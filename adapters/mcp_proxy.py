"""A gate in front of an existing MCP server. The host sees that server's own tools and results."""

import hashlib
import json
import os
import re
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

from mcp import Client, StdioServerParameters
from mcp.client import MCPMessage, SendNext
from mcp.types import CallToolResult, TextContent, Tool
from pydantic import ValidationError

from ..approvals import Gate
from ..approvals.gate.outcome import Outcome
from ..tools import Registry, ToolSpec
from ..tools.errors import ReportedError
from ..tools.execution.evidence import read_value
from ..tools.execution.results import MAX_RESULT_CHARS
from ..tools.signatures.signature import KEY
from ..tools.sources.mcp_results import result_value
from ..tools.spec import Options
from .mcp import GateServer, text_result

# The host never waits this long: it is told "waiting", and asks again.
TIMEOUT_SECONDS = 300
# A tool's value in the gate is an object with the server's whole result under this key.
WHOLE = "mcp_result"

# What a shell, a terminal, a desktop session or a host sets anew each time. None of it says which server is meant.
_OF_THE_SESSION = re.compile(
    r"(_|PATH|PWD|OLDPWD|SHLVL|LANG|LINES|COLUMNS|COLORTERM|TMPDIR|TEMP|TMP|STY|WINDOWID|DISPLAY|WAYLAND_DISPLAY"
    r"|XAUTHORITY|GPG_TTY|INVOCATION_ID|JOURNAL_STREAM|SECURITYSESSIONID|SESSION_MANAGER|SESSIONNAME"
    r"|(TERM|ITERM|TMUX|LC_|XDG_SESSION|XPC_|DBUS_|GNOME_|KITTY_|WT_|VSCODE_|CLAUDE_CODE_|__CF).*"
    r"|SSH_(AUTH_SOCK|AGENT_PID|CLIENT|CONNECTION|TTY))"
)


class Upstream:
    """The server behind the gate, as a context manager. Its tools are in `tools`, and by default all are gated.

    Args:
        command: Starts the server, which speaks over stdio.
        environment: The server gets all of it but Signoff's own settings, which may hold the database's password.
        reads: The tools that change nothing. They run at once and are not recorded.
        writes: The tools that are recorded, but need no approval.
        trust_annotations: Let the server say which tools are of those two kinds.
        trust_errors: An error from the server means that nothing happened.
    """

    def __init__(
        self,
        command: Sequence[str],
        environment: Mapping[str, str],
        *,
        reads: Collection[str],
        writes: Collection[str],
        trust_annotations: bool,
        trust_errors: bool,
    ) -> None:
        if both := set(reads) & set(writes):
            raise ValueError(f"{min(both)!r} is named both as a read and as a write. Choose one.")
        self._command = list(command)
        self._environment = {name: value for name, value in environment.items() if not name.startswith("SIGNOFF_")}
        self.tools = Registry()
        self.instructions: str | None = None
        self.connection = self.tools.register_mcp(
            self._client,
            tools={name: Options(effect="read") for name in reads} | {name: Options(effect="write") for name in writes},
            trust_annotations=trust_annotations,
            trust_errors=trust_errors,
            timeout=TIMEOUT_SECONDS,
            attempts=1,
            max_result_chars=MAX_RESULT_CHARS,
        )
        # The name in the gate for each of the server's.
        self.names = {tool.name: name for name, tool in self.connection.tools.items()}
        self._effects = {real: self.tools.find(name).effect for real, name in self.names.items()}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.connection.close()

    @property
    def identity(self) -> str:
        """A gate's name for this server alone. The same command with another key or folder is another server."""
        settings = sorted(item for item in self._environment.items() if not _OF_THE_SESSION.fullmatch(item[0]))
        digest = hashlib.sha256(json.dumps([self._command, os.getcwd(), settings]).encode()).hexdigest()
        program = re.sub(r"[^A-Za-z0-9_-]", "_", Path(self._command[0]).stem)[:40]
        return f"mcp-{program}-{digest[:12]}"

    def _client(self) -> Client:
        server = StdioServerParameters(command=self._command[0], args=self._command[1:], env=self._environment)
        return Client(server, middleware=[self._keep_whole])

    async def _keep_whole(self, message: MCPMessage[Any], call_next: SendNext) -> dict[str, Any]:
        """A registered tool's value is only what a model can read. A host gets pictures and all."""
        result = await call_next(message)
        if message.method in ("initialize", "server/discover") and isinstance(result.get("instructions"), str):
            self.instructions = result["instructions"]
        if message.method != "tools/call" or not ("content" in result or "structuredContent" in result):
            return result
        effect = self._effects.get(message.params["name"])
        if effect == "read":
            # As text, it passes the gate without being walked, and with any NUL that a file holds.
            return {"content": [], "structuredContent": {WHOLE: json.dumps(result)}}
        # Wrapped, an error would pass for a success.
        return {"content": [], "structuredContent": {WHOLE: result}} if _shows_success(result, effect) else result


class ProxyServer(GateServer):
    """A `GateServer` for a gate on the tools of `upstream`."""

    def __init__(self, gate: Gate, upstream: Upstream, *, user: str | None, replay_seconds: float) -> None:
        super().__init__(gate, user=user, replay_seconds=replay_seconds)
        self._upstream, self.instructions = upstream, upstream.instructions

    def _listed(self, spec: ToolSpec) -> Tool:
        tool = self._upstream.connection.tools[spec.name]
        properties, required = tool.input_schema.get("properties", {}), tool.input_schema.get("required", [])
        is_well_formed = isinstance(properties, dict) and isinstance(required, list)
        # The gate fills in a parameter for an idempotency key, so the host is not asked for it.
        schema = tool.input_schema if is_well_formed and KEY not in properties else spec.parameters
        return tool.model_copy(update={"input_schema": schema | {"type": "object"}})

    def _registered_name(self, listed_name: str) -> str:
        return self._upstream.names.get(listed_name, listed_name)

    def _promises_structure(self, listed_name: str) -> bool:
        tool = self._upstream.connection.tools.get(self._registered_name(listed_name))
        return tool is not None and tool.output_schema is not None

    def _result(self, outcome: Outcome) -> CallToolResult:
        action = outcome.action
        value = json.loads(action.result_json if action and action.result_json else outcome.text)
        if outcome.status == "succeeded" and isinstance(value, dict) and WHOLE in value:
            result = _as_sent(value[WHOLE])
            if action and action.edited:
                facts = json.loads(outcome.text)
                del facts["result"]
                result.content.append(TextContent(type="text", text=json.dumps(facts, ensure_ascii=False)))
            return result
        result = super()._result(outcome)
        if action and outcome.status == "unknown" and (action.cause or "").startswith("The tool returned"):
            # The model would have read the server's error without the gate. The last line is advice for programmers.
            said = str(action.cause).rsplit("\n", 1)[0]
            result.content.append(TextContent(type="text", text=said))
        return result


def _shows_success(result: dict[str, Any], effect: str | None) -> bool:
    try:
        kind = read_value(result_value(result, is_read=False)).kind
    except ReportedError:
        return False
    # Handing over is all of a write's work.
    return kind == "done" or (kind == "queued" and effect == "write")


def _as_sent(whole: str | dict[str, Any]) -> CallToolResult:
    result = json.loads(whole) if isinstance(whole, str) else whole
    try:
        return CallToolResult.model_validate({"content": []} | result, by_name=False)
    except ValidationError:
        # The tool has done its work, so the host must not be told that the call failed.
        return text_result(json.dumps(result), is_error=result.get("isError") is True)
