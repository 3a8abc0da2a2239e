"""`succeeded` needs evidence, and a secret stays out of everything that leaves the ledger."""

import asyncio
import concurrent.futures
import io
import logging
import pickle
import subprocess
import threading
from dataclasses import dataclass
from decimal import Decimal
from functools import partial
from types import SimpleNamespace

import httpx
import pytest
import requests
from pydantic import BaseModel, SecretStr
from rich.pretty import pretty_repr

from signoff.approvals import AuditLog, Rule
from signoff.graph import End, Result, Run
from signoff.tools import Preview, Registry, ToolContext, ToolError


@dataclass
class Receipt:
    success: bool


def of_requests(status):
    response = requests.Response()
    response.status_code = status
    return response


@pytest.fixture
def outcome_of(gate_for):
    def outcome_of(function, **options):
        tools = Registry()
        tools.register(function, name="pay", effect="write", **options)
        return gate_for(tools, name=str(id(tools))).call("pay", {}, key="k")

    return outcome_of


@pytest.mark.parametrize(
    "error",
    [
        {"error": "declined"},
        {"ok": False},
        {"status": "failed", "id": "re_1"},
        {"errcode": 40001, "errmsg": "invalid credential"},
        '{"error": "declined"}',
        "Error: gift card balance is not enough",
        "Refund failed: the card has expired",
        "退款失败：余额不足",
        ToolError("Declined."),
        Receipt(success=False),
        False,
        httpx.Response(402),
        of_requests(402),
        httpx.Response(200, json={"error": "declined"}),
        httpx.Response(202, json={"error": "declined"}),
        SimpleNamespace(is_success=False),
        (None, "Error: declined"),
        {"status": "402"},
        {"status_code": Decimal(402)},
        {"success": "false"},
    ],
    ids=repr,
)
def test_a_returned_error_is_unknown_unless_errors_are_trusted(outcome_of, error):
    doubted, trusted = outcome_of(lambda: error), outcome_of(lambda: error, trust_errors=True)
    assert (doubted.status, trusted.status) == ("unknown", "failed")
    assert "ToolError" in doubted.action.cause and "trust_errors" in doubted.action.cause


@pytest.mark.parametrize(
    "result",
    [
        httpx.Response(504),
        httpx.Response(303),
        TimeoutError(),
        [{"id": 1}, {"error": "declined"}],
        [ToolError("No.")],
        [httpx.Response(200), httpx.Response(402)],
        ({"message": "no funds"}, 402),
        {"job": lambda: None},
        {"refunded": True, "code": 512},
        {"success": True, "error": "The email was not sent"},
        {"data": {"error": "declined"}},
        {"resultCode": "Refused"},
        subprocess.CompletedProcess([], returncode=1),
        "Refund of order A17 failed",
        "Insufficient funds",
        "余额不足",
    ],
    ids=lambda result: type(result).__name__,
)
def test_what_may_have_half_happened_is_unknown_even_if_errors_are_trusted(outcome_of, result):
    assert outcome_of(lambda: result, trust_errors=True).status == "unknown"


@pytest.mark.parametrize(
    "result",
    [
        None,
        0,
        [],
        "Refunded, with no errors.",
        {"error": None, "errors": []},
        {"status": "cancelled"},
        {"errcode": 0},
        {"refund_id": "r1", "result": 450},
        {"errorCode": "0000"},
        {"success": True, "errorMessage": "Success."},
        {"status": "succeeded", "error": {"code": 0, "message": ""}},
        "Refunded for billing error.",
        "Refunded 20: delivery failed",
        "3 sent and 0 failed",
        "No error",
        "已退还支付失败的款项",
        httpx.Response(201),
    ],
    ids=repr,
)
def test_an_ordinary_result_is_a_success(outcome_of, result):
    assert outcome_of(lambda: result).status == "succeeded"


def test_work_that_a_tool_returns_undone_is_run_to_its_end(outcome_of):
    done = []

    def pay():
        done.append("paid")
        return "paid"

    async def later():
        return pay()

    async def forgetful():
        return later()

    async def stream():
        yield pay()

    with concurrent.futures.ThreadPoolExecutor() as pool:
        tools = [forgetful, lambda: (pay() for _ in "1"), lambda: stream(), lambda: pool.submit(pay)]
        results = [outcome_of(tool).action.result for tool in tools]
    assert (results, len(done)) == (["paid", ["paid"], ["paid"], "paid"], 4)


@pytest.mark.parametrize(
    "answer", [{"data": [], "has_more": False}, {"found": False}, "not found", {"status": "pending"}, False]
)
def test_a_search_that_found_nothing_does_not_say_that_it_happened(gate_for, answer):
    tools, asked = Registry(), []
    tools.register(lambda: 1 / 0, name="pay", effect="write", reconcile=lambda args, context: asked.append(1) or answer)
    gate = gate_for(tools)
    assert ([gate.call("pay", {}, key="k").status for _ in range(2)], asked) == (["unknown"] * 2, [1])


@pytest.mark.parametrize(
    ("error", "status"), [(httpx.ReadTimeout(""), "unknown"), (httpx.ConnectTimeout(""), "failed")]
)
def test_a_request_that_the_service_may_still_be_working_on_is_not_settled_as_failed(gate_for, error, status):
    def pay():
        raise error

    def not_found(args, context):
        raise ToolError("No such refund.")

    tools = Registry()
    tools.register(pay, effect="write", reconcile=not_found)
    gate = gate_for(tools)
    assert [gate.call("pay", {}, key="k").status for _ in range(2)] == ["unknown", status]


def test_a_secret_that_the_application_repeats_is_masked(gate_for, caplog):
    def check(args, context):
        if args["pin"].endswith("blocked"):
            raise ToolError(f"{args['pin']} is blocked")

    tools, heard = Registry(), []

    @tools.register(check=check, preview=lambda args, context: Preview(facts={"Pin": args["pin"]}))
    def pay(pin: SecretStr):
        raise ValueError({"pin": pin.get_secret_value()})

    with gate_for(tools, notify=[heard.append]) as gate:
        gate.call("pay", {"pin": "hunter blocked"}, key="refused")
        gate.inbox.approve(gate.call("pay", {"pin": 'hunter"\n'}, key="k").action.id, by="bob")
        assert gate.call("pay", {"pin": 'hunter"\n'}, key="k").status == "unknown"
        AuditLog(gate.inbox).export(exported := io.StringIO())
    assert ("ValueError" in caplog.text, len(heard)) == (True, 3)
    assert "hunter" not in f"{heard}{exported.getvalue()}{caplog.text}"


def test_a_reads_iterator_gives_its_items():
    tools = Registry()
    tools.register(lambda: iter([1, 2]), name="numbers", effect="read")
    assert tools.execute("numbers", "") == "[1,2]"


def test_a_secret_reaches_the_tool_but_no_notification_log_or_audit_record(gate_for, caplog):
    class Login(BaseModel):
        password: SecretStr

    tools, got, heard = Registry(), [], []
    caplog.set_level(logging.DEBUG)

    @tools.register
    def reset(login: Login, pin: SecretStr | None = None):
        got.append((login.password.get_secret_value(), pin.get_secret_value()))
        return f"Set to {login.password.get_secret_value()}"

    with gate_for(tools, notify=[heard.append]) as gate:
        assert gate.call("reset", '{"login": {"password": "hunter1"}, "extra": 1}', key="bad").status == "refused"
        action = gate.call("reset", '{"login": {"password": "hunter2"}}', key="k").action
        gate.inbox.approve(action.id, by="bob", args={"login": {"password": "hunter3"}, "pin": "hunter4"})
        assert gate.call("reset", {"login": {"password": "hunter2"}}, key="k").status == "succeeded"
        AuditLog(gate.inbox).export(exported := io.StringIO())
        assert AuditLog(gate.inbox).verify()
    assert (got, len(heard)) == ([("hunter3", "hunter4")], 2)
    assert "hunter" not in f"{heard}{exported.getvalue()}{caplog.text}"


def test_no_repr_shows_a_secret_or_the_hosts_data(gate_for):
    tools, seen = Registry(), []

    @tools.register(effect="permission")
    def reset(account: str, pin: SecretStr, context: ToolContext):
        seen.append(context)
        return f"Set to {pin.get_secret_value()}"

    gate = gate_for(tools, policy={"reset": lambda call: seen.append(call) or Rule()})
    call = partial(gate.call, "reset", {"account": "A17", "pin": "hunter1"}, key="k", data={"token": "hunter2"})
    waiting = call()
    seen += [waiting, gate.inbox.pending()]
    seen.append(gate.inbox.approve(waiting.action.id, by="bob", args={"account": "A17", "pin": "hunter3"}))
    done = call()
    run = Run("t", "done", "", [done.action])
    seen += [done, End(run), Result("reset", done.text, done.action), pickle.loads(pickle.dumps(done.action))]
    assert (done.action.args["pin"], done.action.result) == ("hunter3", "Set to hunter3")
    assert "hunter" not in f"{seen} {pretty_repr(seen)}"
    assert "A17" in repr(done.action)


@pytest.mark.parametrize(
    "answer",
    [
        httpx.Response(202, json={"id": 1}),
        of_requests(202),
        {"statusCode": 202},
        '{"status": 202}',
        {"status_code": Decimal(202)},
        '{"status": 202.0}',
        ({"id": 1}, 202),
        ("", 202),
        [of_requests(202)],
        {"ok": True, "response": {"status_code": 202}},
        {"result": '{"status": 202}'},
        [{"status": 200}, {"status": 202}, {"status": 200}],
    ],
    ids=lambda answer: type(answer).__name__,
)
def test_an_http_202_is_not_final_unless_handing_over_is_all_of_the_work(gate_for, answer):
    tools = Registry()
    tools.register(lambda: answer, name="pay", effect="money")
    tools.register(lambda: answer, name="ship", effect="write", reconcile=lambda args, context: answer)
    tools.register(lambda: answer, name="mail", effect="write")
    gate = gate_for(tools, policy={"pay": Rule(approvals=0)})
    for _ in ("called", "reconciled"):
        paid, shipped, mailed = (gate.call(name, {}, key=name) for name in ("pay", "ship", "mail"))
        assert (paid.status, shipped.status, mailed.status) == ("accepted", "accepted", "succeeded")
    assert "reconcile" in paid.action.cause
    assert gate.settle(paid.action.id, happened=False).status == "failed"


def test_a_large_result_is_read_away_from_the_tools_event_loop(outcome_of):
    class Row:
        def __str__(self):
            return str(threading.get_ident())

    async def export():
        return {"loop": str(threading.get_ident()), "rows": [Row()] * 3000}

    result = outcome_of(export).action.result
    assert (len(result["rows"]), result["loop"] in result["rows"]) == (3000, False)


def test_a_large_result_needs_no_executor_of_the_hosts(gate_for):
    async def export():
        return list(range(3000))

    async def at_the_end(gate):
        await asyncio.get_running_loop().shutdown_default_executor()
        return await gate.acall("export", {}, key="k")

    tools = Registry()
    tools.register(export, effect="write")
    assert asyncio.run(at_the_end(gate_for(tools))).status == "succeeded"
