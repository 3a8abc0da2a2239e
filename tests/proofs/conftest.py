from contextlib import ExitStack
from datetime import UTC, datetime, timedelta

import pytest
from proofs.rig.processes import Process
from proofs.rig.shop import Journal, clerk, shop_tools

from signoff.approvals import Gate
from signoff.approvals.gate import leases
from signoff.storage import Transaction


@pytest.fixture
def journal(tmp_path):
    return Journal(tmp_path / "journal")


@pytest.fixture
def clock(monkeypatch):
    """The database's clock as this process reads it. Unlike `pass_time`, moving it leaves every seal intact."""
    clock, begin = Clock(), Transaction.__init__

    def begin_later(tx, *arguments):
        begin(tx, *arguments)
        tx.now += clock.ahead
        tx.moment = datetime.fromtimestamp(tx.now, UTC)

    monkeypatch.setattr(Transaction, "__init__", begin_later)
    return clock


class Clock:
    ahead = 0

    def advance(self, seconds):
        self.ahead += seconds

    def now(self):
        return datetime.now(UTC) + timedelta(seconds=self.ahead)


@pytest.fixture
def shop(agent_for, server, journal, any_db):
    """Builds agents in this process. Further options go to `shop_tools`."""
    server.respond = clerk

    def shop(*, db=any_db, lease=30, policy=None, notify=None, **options):
        return agent_for(shop_tools(journal, **options), db=db, lease_seconds=lease, policy=policy, notify=notify)

    return shop


@pytest.fixture
def process(server, journal, any_db):
    """Starts the same agent in other processes, and ends them afterwards."""
    server.respond = clerk
    with ExitStack() as stack:
        yield lambda db=any_db, **options: stack.enter_context(Process(server.url, db, journal, **options))


@pytest.fixture
def gate_for(journal, any_db):
    """Builds gates in this process. Further options go to `shop_tools`."""
    with ExitStack() as gates:

        def gate_for(*, name="default", lease=30, policy=None, **options):
            tools = shop_tools(journal, **options)
            return gates.enter_context(Gate(tools, db=any_db, name=name, lease_seconds=lease, policy=policy))

        yield gate_for


@pytest.fixture
def gate_process(journal, any_db):
    """Starts the same gate in other processes, and ends them afterwards."""
    with ExitStack() as stack:
        yield lambda **options: stack.enter_context(Process(None, any_db, journal, **options))


@pytest.fixture
def approved():
    """Gives the approved refund of order 1, in thread t1."""

    def approved(agent):
        [action] = agent.run("Refund 1", thread_id="t1", user="alice").pending
        return agent.inbox.approve(action.id, by="bob")

    return approved


@pytest.fixture
def no_backoff(monkeypatch):
    """A held action is not retried by the clock, so it moves again only if something wakes it."""
    monkeypatch.setattr(leases, "FIRST_RETRY_SECONDS", 1000)
