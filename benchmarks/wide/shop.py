"""The application that every interface is given."""

import queue
from contextlib import ExitStack
from decimal import Decimal

import workload
from langchain_openai import ChatOpenAI
from pydantic import BaseModel

from signoff.approvals import Budget, Callback, Rule
from signoff.graph import Agent
from signoff.tools import Accepted, HandOff, Preview, Registry

POLICY = {
    "credit": Rule(approvals=0, budgets=[Budget(10**9, "USD"), Budget(10**9, "USD", per="all")]),
    "charge": Rule(approvals=0, confirm=True),
    "*": Rule(approvals=0),
    "refund": Rule(),
    "quoted_refund": Rule(),
    "refund_order": lambda call: Rule(approvals=0),
}


class Line(BaseModel):
    item: str
    price: Decimal


def order(size, price="1.50", first=0):
    return {"lines": [{"item": f"SKU-{first + number}", "price": price} for number in range(size)]}


def quote(args, context):
    lines = args["lines"]
    return Preview(sum(Decimal(line["price"]) for line in lines), "USD", {"Lines": len(lines)})


class Shop(ExitStack):
    """`paid` has each payment's amount, and `heard` each notification of a request."""

    def __init__(self, db, model_url, *, more_tools=0, allow=None, notify=False):
        super().__init__()
        self.db, self.model_url = db, model_url
        self.paid, self.heard = [], queue.SimpleQueue()
        self.tools = self._tools(more_tools)
        self._allow = allow
        self._notify = [Callback(self.heard.put, name="desk", kinds=["waiting"])] if notify else None
        self.agent = self.enter_context(self.new_agent())
        self.gate, self.inbox = self.agent.gate, self.agent.inbox

    def new_agent(self):
        model = ChatOpenAI(model="clerk", base_url=self.model_url)
        return Agent(model, self.tools, db=self.db, policy=POLICY, allow=self._allow, notify=self._notify)

    def action_of(self, user):
        [action] = self.inbox.history(user=user, limit=1)
        return action

    def _tools(self, more):
        def pay(lines: list[Line]):
            """Pay for the lines of an order."""
            self.paid.append(sum(line.price for line in lines))
            return {"paid": self.paid[-1]}

        def transfer(lines: list[Line]):
            """Start a payment that the bank finishes later."""
            return Accepted(pay(lines))

        def wire(lines: list[Line]):
            """Pay through a bank that never answers."""
            pay(lines)
            raise TimeoutError

        def export(rows: int):
            """Write a report."""
            return order(rows)

        def call_staff():
            """Pass the conversation to a person."""
            return HandOff("The customer asks for a person.")

        tools = Registry()
        for name in ("pay", "refund", "charge", "refund_order"):
            tools.register(pay, name=name, effect="money")
        for name in ("quoted_refund", "credit"):
            tools.register(pay, name=name, effect="money", preview=quote)
        tools.register(transfer, effect="money")
        tools.register(wire, effect="money", reconcile=lambda args, context: {"found": len(args["lines"])})
        tools.register(export, effect="write")
        tools.register(call_staff, effect="read")
        for function in workload.reads(more) if more else ():
            tools.register(function, effect="read")
        return tools
