from contextlib import ExitStack

import pytest
from proofs.processes import Process
from proofs.shop import Journal, clerk, shop_tools


@pytest.fixture
def journal(tmp_path):
    return Journal(tmp_path / "journal")


@pytest.fixture
def shop(agent_for, server, journal, any_db):
    """Builds agents in this process. Further options go to `shop_tools`."""
    server.respond = clerk

    def shop(*, db=any_db, lease=30, policy=None, **options):
        return agent_for(shop_tools(journal, **options), db=db, lease_seconds=lease, policy=policy)

    return shop


@pytest.fixture
def process(server, journal, any_db):
    """Starts the same agent in other processes, and ends them afterwards."""
    server.respond = clerk
    with ExitStack() as stack:
        yield lambda db=any_db, **options: stack.enter_context(Process(server.url, db, journal, **options))


@pytest.fixture
def approved():
    """Gives the approved refund of order 1, in thread t1."""

    def approved(agent):
        [action] = agent.run("Refund 1", thread_id="t1", user="alice").pending
        return agent.inbox.approve(action.id, by="bob")

    return approved
