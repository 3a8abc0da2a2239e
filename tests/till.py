"""A small set of tools that notes every call, for tests of the agent."""

from decimal import Decimal
from typing import Annotated

from openai_server import call
from pydantic import Field

from signoff.tools import Registry, ToolContext

ORDER = "2024010112345"
OrderId = Annotated[str, Field(pattern=r"^\d{13}$")]


def refund(amount="59.90", order=ORDER, **options):
    return call("refund_order", {"order_id": order, "refund_amount": Decimal(amount)}, **options)


def lookup(order=ORDER, **options):
    return call("query_order", {"order_id": order}, **options)


def email(text="Refunded."):
    return call("send_email", {"text": text})


class Till:
    """`options` go to the refund tool, and `during_refund` is called once the money has left."""

    def __init__(self, **options):
        self.tools = tools = Registry()
        self.done = []
        self.keys = []
        self.during_refund = lambda: None

        @tools.register(effect="read")
        def query_order(order_id: OrderId) -> dict:
            """Look up an order."""
            return {"order_id": order_id, "paid": Decimal("100.00")}

        @tools.register(**{"effect": "money", "label": "Refund", **options})
        def refund_order(order_id: OrderId, refund_amount: Annotated[Decimal, Field(gt=0)], idempotency_key: str):
            """Pay money back for an order."""
            self.done.append(("refund", refund_amount))
            self.keys.append(idempotency_key)
            self.during_refund()
            return {"refunded": refund_amount}

        @tools.register(effect="delete")
        def delete_account(context: ToolContext, purge: bool = True):
            """Delete the customer's account."""
            self.done.append(("delete", context.user))
            return "deleted"

        @tools.register(effect="write")
        def send_email(text: str):
            """Write to the customer."""
            self.done.append(("email", text))
            return "sent"

    @property
    def refunds(self):
        return [amount for kind, amount in self.done if kind == "refund"]
