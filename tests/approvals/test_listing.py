"""Listing actions."""

import pytest

from signoff.approvals import Gate
from signoff.tools import Registry


@pytest.mark.parametrize("size", [10, 50_000])
def test_the_history_holds_each_result_in_full(any_db, size):
    tools = Registry()
    tools.register(lambda: "x" * size, name="export", effect="write")
    with Gate(tools, db=any_db) as gate:
        gate.call("export", {}, key="1")
        assert [action.result for action in gate.inbox.history()] == ["x" * size]
