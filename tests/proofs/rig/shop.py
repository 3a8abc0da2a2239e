"""The application under proof. Its side effects go into a file, which outlives any process and judges them all."""

import itertools
import json
import re
from decimal import Decimal
from pathlib import Path

from openai_server import call
from sqlalchemy import NullPool, create_engine, text

from signoff.approvals import Rule
from signoff.tools import Preview, Registry, ToolError

ANY_REFUND = {"refund_order": Rule(approvals=0, auto_limit=1000)}

CUT_CONNECTIONS = """
    SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity
    WHERE datname = current_database() AND pid <> pg_backend_pid() AND backend_type = 'client backend'
"""


class Journal:
    """Rows that any process may append."""

    def __init__(self, path):
        self.path = Path(path)
        self.path.touch()

    def add(self, *row):
        with self.path.open("a") as file:
            file.write(json.dumps(row) + "\n")

    def rows(self, kind):
        return [tuple(row[1:]) for row in map(json.loads, self.path.read_text().splitlines()) if row[0] == kind]

    def keys(self, kind, order="1"):
        """The idempotency key of each time that this tool was called."""
        return [key for subject, key in self.rows(kind) if subject == order]


def shop_tools(journal, reach=lambda point: None, outages=0, **options):
    """`reach` hears of each point that a refund passes, and `options` go to the refund tool.

    The first so many calls of that tool, the `outages`, can't connect.
    """
    tools, calls = Registry(), itertools.count()

    def check(args, context):
        reach("check")

    @tools.register(effect="read")
    def query_order(order: str):
        """Look up an order."""
        return {"order": order, "paid": 100}

    @tools.register(**{"effect": "money", "timeout": 120, "check": check, **options})
    def refund_order(order: str, amount: Decimal, idempotency_key: str):
        """Pay money back for an order."""
        if next(calls) < outages:
            raise ConnectionError("The bank is down.")
        reach("before paying")
        journal.add("refund", order, idempotency_key)
        reach("after paying")
        return {"refunded": amount}

    @tools.register(effect="write", timeout=120)
    def send_email(order: str, idempotency_key: str):
        """Write to the customer."""
        journal.add("email", order, idempotency_key)
        return "sent"

    return tools


def quote(args, context):
    return Preview(args["amount"], "USD")


def look_in(journal, args, context):
    """As the refund's reconciler, once it is given the journal."""
    if context.idempotency_key not in journal.keys("refund", args["order"]):
        raise ToolError("No such payment.")
    return {"refunded": args["amount"]}


def refund(order="1"):
    return call("refund_order", {"order": order, "amount": Decimal("59.90")})


def clerk(request):
    """A model with no memory, so that it can be asked the same again after a crash."""
    last = request["messages"][-1]
    if asked := re.fullmatch(r"Refund (\S+)", last["content"]):
        return refund(asked[1])
    if asked := re.fullmatch(r"Look up, refund and confirm (\S+)", last["content"]):
        return call("query_order", {"order": asked[1]})
    if last["role"] == "tool" and '"paid"' in last["content"]:
        order = json.loads(last["content"])["order"]
        return [refund(order), call("send_email", {"order": order})]
    return "Noted."


def sql(db, *statements):
    """Run statements past Signoff, and give the rows of the last."""
    engine = create_engine(db, poolclass=NullPool)
    with engine.begin() as connection:
        for statement in statements:
            result = connection.execute(text(statement))
        return [tuple(row) for row in result] if result.returns_rows else None


def pass_time(db, seconds):
    """Move every stored deadline back, which is the same as moving the database's clock on."""
    earlier = ", ".join(
        f"{column} = {column} - {seconds}" for column in ("created_at", "expires_at", "retry_until", "wake_at")
    )
    sql(db, f"UPDATE signoff_threads SET wake_at = wake_at - {seconds}", f"UPDATE signoff_actions SET {earlier}")


def events(db, action):
    return [
        event for (event,) in sql(db, f"SELECT event FROM signoff_audit WHERE action_id = '{action.id}' ORDER BY seq")
    ]


def listen_to_announcements(db):
    """Give a function that lists the kinds of notification queued from now on."""
    sql(db, "INSERT INTO signoff_receivers (agent, name) VALUES ('default', 'test')")
    return lambda: [
        json.loads(body)["kind"] for (body,) in sql(db, "SELECT body FROM signoff_notifications ORDER BY due_at")
    ]
