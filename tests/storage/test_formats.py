"""What any release has stored, this one can carry on."""

import sqlite3
from contextlib import closing
from decimal import Decimal
from pathlib import Path

import pytest

from signoff.approvals import AuditLog
from signoff.storage import versions

FORMATS = sorted(path.name[:4] for path in Path(versions.__file__).parent.glob("migrations/versions/*.py"))


@pytest.mark.parametrize("format", FORMATS)
def test_an_action_that_waits_in_a_stored_database_still_resumes(agent_for, server, till, db, format):
    with closing(sqlite3.connect("signoff.db")) as connection:
        connection.executescript((Path(__file__).with_name("formats") / f"{format}.sql").read_text())
    agent = agent_for(till.tools)
    assert agent.graph.get_state({"configurable": {"thread_id": "t1"}}).next == ("approval",)
    [action] = agent.run("Refund 59.90", user="alice", request_id="r2").pending

    server.script("Refunded.")
    agent.inbox.approve(action.id, by="bob")
    run = agent.resume("t1")
    assert (run.status, [each.status for each in run.actions]) == ("done", ["succeeded"] * 2)
    assert (till.refunds, till.keys) == ([Decimal("59.90")], [action.id])
    assert AuditLog(db).verify()
