"""A support service on FastAPI: customers chat, staff decide in the mounted inbox, and the reply finds its way back."""

import os
import secrets
from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from decimal import Decimal
from typing import Annotated, Any

from fastapi import Depends, FastAPI, HTTPException, Request
from fastapi.security import HTTPBasic
from pydantic import BaseModel, Field

from signoff.app.web import create_app
from signoff.approvals import Approver, Callback, Notification, Rule
from signoff.graph import Agent, ModelUnavailable, ThreadBusy, Worker
from signoff.tools import Registry, ToolContext, ToolError

# These stand in for your own accounts, orders and mail.
PASSWORDS = {"alice": os.environ["ALICE_PASSWORD"], "bob": os.environ["BOB_PASSWORD"]}
STAFF = {"bob": ["support"]}
ORDERS = {"1001": {"customer": "alice", "refundable": Decimal("59.90")}}
MAIL: defaultdict[str | None, dict[str, str | None]] = defaultdict(dict)

tools = Registry()


def refundable(args: dict[str, Any], context: ToolContext) -> None:
    order = ORDERS.get(args["order_id"])
    if order is None or order["customer"] != context.user:
        raise ToolError("This customer has no such order.")
    if args["amount"] > order["refundable"]:
        raise ToolError(f"At most {order['refundable']} can be refunded.")


@tools.register(effect="money", label="Refund", check=refundable)
def refund_order(order_id: str, amount: Annotated[Decimal, Field(gt=0, multiple_of=0.01)]) -> dict[str, Decimal]:
    """Pay money back for an order. Use when the customer asks for a refund."""
    ORDERS[order_id]["refundable"] -= amount
    return {"refunded": amount}


def mail_customer(notification: Notification) -> None:
    # A notification may come twice, with the same id.
    MAIL[notification.user][notification.id] = notification.reply


agent = Agent(
    os.environ.get("OPENAI_MODEL", "gpt-4o"),
    tools,
    name="support",
    policy={"refund_order": Rule(roles=["support"])},
    notify=[Callback(mail_customer, kinds=["reply"])],
)


async def signed_in(request: Request) -> str:
    given = await HTTPBasic()(request)
    password = PASSWORDS.get(given.username)
    if not password or not secrets.compare_digest(given.password.encode(), password.encode()):
        raise HTTPException(401, "Wrong name or password.", {"WWW-Authenticate": "Basic"})
    return given.username


async def staff(request: Request) -> Approver | None:
    name = await signed_in(request)
    return Approver(name, roles=STAFF[name]) if name in STAFF else None


@asynccontextmanager
async def lifespan(_: FastAPI) -> AsyncIterator[None]:
    # The worker carries a thread on as soon as its action is decided, here or anywhere else.
    with agent, Worker(agent):
        yield


app = FastAPI(lifespan=lifespan)
app.mount("/inbox", create_app(agent.inbox, authenticate=staff))
Customer = Annotated[str, Depends(signed_in)]


class Message(BaseModel):
    text: str = Field(pattern=r"\S", max_length=10_000)
    # The client's own id for the message, which makes it safe to send again.
    id: str = Field(pattern=r"^[\w-]+$", max_length=64)


@app.post("/chat")
async def chat(message: Message, customer: Customer) -> dict[str, str]:
    try:
        run = await agent.arun(message.text, thread_id=f"support-{customer}", user=customer, request_id=message.id)
    except (ModelUnavailable, ThreadBusy) as error:
        raise HTTPException(503, "Please send that again in a moment, with the same id.") from error
    return {"status": run.status, "reply": run.reply or "A colleague is looking at this. We will write to you."}


@app.get("/mail")
async def mail(customer: Customer) -> list[str | None]:
    return list(MAIL[customer].values())
