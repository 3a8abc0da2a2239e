"""The service as its customer and its staff meet it, over HTTP."""

import socket
import threading
import time
from decimal import Decimal

import httpx2
import pytest
import uvicorn
from openai_server import call, fault

ALICE, BOB = ("alice", "alice's password"), ("bob", "bob's password")
REFUND = call("refund_order", {"order_id": "1001", "amount": 20})


@pytest.fixture
def example(load, monkeypatch):
    monkeypatch.setenv("ALICE_PASSWORD", ALICE[1])
    monkeypatch.setenv("BOB_PASSWORD", BOB[1])
    return load("support_service")


@pytest.fixture
def web(example):
    server = uvicorn.Server(uvicorn.Config(example.app, log_config=None, ws="none"))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        serving = threading.Thread(target=server.run, args=([listener],), daemon=True)
        serving.start()
        with httpx2.Client(base_url=url, timeout=30) as client:
            yield client
        server.should_exit = True
        serving.join()


def say(web, text, id="1", auth=ALICE):
    return web.post("/chat", json={"text": text, "id": id}, auth=auth)


def mail(web, auth=ALICE):
    deadline = time.monotonic() + 30
    while not (letters := web.get("/mail", auth=auth).json()) and time.monotonic() < deadline:
        time.sleep(0.02)
    return letters


def test_the_reply_reaches_the_customer_after_staff_approve(web, example, server):
    server.script(REFUND, "It is still waiting.", "Your 20 are on their way.")
    assert say(web, "Refund 20 on 1001").json()["status"] == "waiting"
    assert say(web, "Any news?", id="2").json() == {"status": "waiting", "reply": "It is still waiting."}

    (action,) = web.get("/inbox/api/actions", auth=BOB).json()["actions"]
    assert f"/inbox/actions/{action['id']}" in web.get("/inbox/", auth=BOB).text
    assert web.post(f"/inbox/api/actions/{action['id']}/approve", auth=BOB).json()["decided_by"] == "bob"

    assert mail(web) == ["Your 20 are on their way."]
    assert web.get("/mail", auth=BOB).json() == []
    assert example.ORDERS["1001"]["refundable"] == Decimal("39.90")


def test_only_staff_get_into_the_inbox(web, example, server):
    server.script(REFUND)
    say(web, "Refund 20 on 1001")
    (action,) = example.agent.inbox.pending()
    for auth in (None, ALICE, ("bob", "a guess")):
        assert web.post(f"/inbox/api/actions/{action.id}/approve", auth=auth).status_code == 401
    assert web.get("/inbox/").headers["www-authenticate"].startswith("Basic")
    assert say(web, "Hello", auth=None).status_code == 401
    assert example.agent.inbox.get(action.id).status == "pending"


def test_a_message_sent_again_after_an_outage_is_heard_once(web, example, server):
    server.respond = fault(401, "Not now.")
    assert say(web, " ").status_code == 422
    assert say(web, "Hello").status_code == 503
    server.respond = "Hello, Alice."
    assert say(web, "Hello").json() == {"status": "done", "reply": "Hello, Alice."}
    assert [message["content"] for message in example.agent.history("support-alice")] == ["Hello", "Hello, Alice."]
