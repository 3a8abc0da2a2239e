"""`signoff mcp -- COMMAND`, between the official client and a server."""

import runpy
import subprocess
import sys

import pytest
from mcp_host import COMMAND, SERVERS, eventually, host, said, waiting

from signoff.approvals import Inbox

SERVER = ["--", sys.executable, str(SERVERS / "mcp_upstream.py")]
UPSTREAM = runpy.run_path(SERVER[-1])
# Its result is a list, which only the protocol of 2026 allows, and it takes an idempotency key.
NEWER = """
import anyio
from mcp import types
from mcp.server import Server, stdio

async def tools(context, params):
    schema = {"type": "object", "properties": {"idempotency_key": {"type": "string"}}}
    return types.ListToolsResult(tools=[types.Tool(name="pay", input_schema=schema, output_schema={"type": "array"})])

async def call(context, params):
    return types.CallToolResult(content=[], structured_content=[params.arguments["idempotency_key"]])

async def main():
    server = Server("newer", on_list_tools=tools, on_call_tool=call)
    async with stdio.stdio_server() as streams:
        await server.run(*streams, server.create_initialization_options())

anyio.run(main)
"""


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("files")
    (folder / ".env").write_text("PROJECTS_SECRET=1\n")
    db = f"sqlite:///{folder}/files.db"
    options = ["--read", "files.read,settings", "--write", "touch"]
    with host(folder, *options, *SERVER, ACCOUNT="live", SIGNOFF_DB=db) as files, Inbox(db) as files.inbox:
        yield files


def as_sent(model):
    return model.model_dump(by_alias=True, exclude_defaults=True, exclude={"meta"})


def same_result(result, name, args):
    return as_sent(result) == as_sent(type(result).model_validate(UPSTREAM["result"](name, args)))


def test_the_host_sees_the_servers_own_tools_and_instructions(files):
    listed = [as_sent(tool) for name, tool in files.tools().items() if not name.startswith("signoff_")]
    assert listed == UPSTREAM["TOOLS"]
    assert files.client.instructions == "Be careful."


@pytest.mark.parametrize("text", ["good", "bad"])
def test_a_reads_result_passes_as_it_is(files, text):
    assert same_result(files.call("files.read", text=text), "files.read", {"text": text})


def test_the_server_gets_the_hosts_environment_and_nothing_else(files):
    environment = files.call("settings").structured_content
    assert environment["ACCOUNT"] == "live"
    assert not {"SIGNOFF_DB", "PROJECTS_SECRET"} & environment.keys()


def test_a_tool_that_calls_itself_read_only_is_still_gated(files):
    waiting(files.call("wipe", text="all"))
    assert files.runs("live:all") == 0


def test_an_approved_call_gives_the_servers_whole_result(files):
    id = waiting(files.call("写入", text="w"))
    files.inbox.approve(id, by="bob")
    eventually(lambda: files.inbox.get(id).ended_at)
    assert same_result(files.call("写入", text="w"), "写入", {"text": "w"})
    assert same_result(files.status(id), "写入", {"text": "w"})
    assert files.runs("live:w") == 1


@pytest.mark.parametrize("text", ["large", "queued"])
def test_a_writes_result_passes_as_it_is(files, text):
    assert same_result(files.call("touch", text=text), "touch", {"text": text})


def test_the_model_hears_of_an_edit(files):
    id = waiting(files.call("写入", text="before"))
    files.inbox.approve(id, by="bob", args={"text": "after", "force": False})
    result = files.status(id)
    assert result.structured_content["got"] == {"text": "after", "force": False}
    assert "after" in result.content[-1].text


def test_a_side_effects_error_is_unknown_and_reaches_the_model(files):
    before = files.runs("live:bad")
    for _ in range(2):
        result = files.call("touch", text="bad")
        assert (result.is_error, said(result)["status"]) == (True, "unknown")
        assert result.content[1].text.endswith("The disk is full.")
    assert files.runs("live:bad") == before + 1


def test_a_result_that_the_protocol_does_not_know_is_still_a_success(files):
    result = files.call("touch", text="odd")
    assert (result.is_error, said(result)) == (False, {"content": [{"type": "hologram"}]})


def test_one_command_for_two_accounts_is_two_servers_and_a_restart_is_the_same_one(db, tmp_path):
    with host(tmp_path, *SERVER, ACCOUNT="live", TERM_SESSION_ID="1") as live:
        id = waiting(live.call("touch", text="t"))
    with (
        host(tmp_path, "--trust-annotations", "--trust-errors", *SERVER, ACCOUNT="test") as test,
        Inbox(db) as inbox,
    ):
        inbox.approve(id, by="bob")
        assert test.status(id).is_error
        assert waiting(test.call("touch", text="t")) != id

        assert not test.call("wipe", text="trusted").is_error
        failing = waiting(test.call("touch", text="bad"))
        inbox.approve(failing, by="bob")
        assert said(test.status(failing)) == {"error": "The disk is full."}
    with host(tmp_path, *SERVER, ACCOUNT="live", TERM_SESSION_ID="2") as live:
        eventually(lambda: live.runs("live:t"))
        assert not live.call("touch", text="t").is_error
    assert (live.runs("live:t"), live.runs("test:t")) == (1, 0)


def test_an_older_host_can_use_a_newer_server(tmp_path):
    (tmp_path / "newer.py").write_text(NEWER)
    with host(tmp_path, "--write", "pay", "--", sys.executable, "newer.py", mode="legacy") as older:
        assert older.tools()["pay"].input_schema["properties"] == {}
        result = older.call("pay")
    assert not result.is_error
    assert said(result)[0].startswith("act_")


def test_a_misspelt_tool_stops_the_proxy_with_the_names_that_there_are():
    ended = subprocess.run([*COMMAND, "--read", "raed", *SERVER], capture_output=True, text=True, input="", timeout=60)
    assert (ended.returncode, ended.stdout) == (1, "")
    assert "files.read" in ended.stderr and "Traceback" not in ended.stderr
