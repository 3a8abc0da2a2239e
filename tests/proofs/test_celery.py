"""The Celery example, in a real prefork worker behind a real Redis."""

import os
import shutil
import signal
import socket
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest
import redis
from celery import Celery
from openai_server import call
from proofs.rig.processes import until

from signoff.tools import Registry

EXAMPLES = Path(__file__).parents[2] / "examples"


@contextmanager
def running(*command, **options):
    with subprocess.Popen(command, start_new_session=True, **options) as process:
        try:
            yield process
        finally:
            os.killpg(process.pid, signal.SIGKILL)


@pytest.fixture
def broker():
    if not shutil.which("redis-server"):
        reason = "Redis is not installed (Debian: apt-get install redis-server)"
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]

    def answers():
        with suppress(redis.ConnectionError), redis.Redis("127.0.0.1", port, retry=None) as client:
            return client.ping()

    with running("redis-server", "--bind", "127.0.0.1", "--port", str(port), "--save", "", stdout=subprocess.DEVNULL):
        until(answers)
        yield f"redis://127.0.0.1:{port}"


def test_a_task_sent_three_times_refunds_once_and_the_sweep_finds_the_rest(broker, agent_for, server, db, tmp_path):
    tools = Registry()

    @tools.register(effect="money")
    def refund_order(order_id: str, refund_amount: int):
        """Only Celery's workers may run this."""
        raise AssertionError

    agent, server.respond = agent_for(tools), "Refunded."
    for order in "AB":
        server.script(call("refund_order", {"order_id": order, "refund_amount": 5}))
        agent.inbox.approve(agent.run("Refund", thread_id=order).pending[0].id, by="bob")

    settings = {"CELERY_BROKER_URL": broker, "SIGNOFF_DB": db, "OPENAI_BASE_URL": server.url, "OPENAI_API_KEY": "sk-x"}
    log = tmp_path / "celery.log"
    worker = [sys.executable, "-m", "celery", "--workdir", EXAMPLES, "--app", "celery_resume", "worker"]
    worker += ["--concurrency=2", "--without-mingle", "--without-gossip", "--loglevel=info", f"--logfile={log}"]
    log.touch()
    with running(*worker, env=os.environ | settings), Celery(broker=broker, set_as_current=False) as queue:
        for _ in range(3):
            queue.send_task("resume", ["A"])
        until(lambda: log.read_text().count(" succeeded in ") == 3)
        assert [action.status for action in agent.inbox.history()] == ["approved", "succeeded"]
        queue.send_task("sweep")
        until(lambda: len(agent.threads(status="done")) == 2)
    assert [log.read_text().count(f"Refunding 5 on {order}") for order in "AB"] == [1, 1]
