"""The application under the chaos benchmark: a worker that also takes customers' messages, and its model."""

import http.client
import json
import logging
import random
import re
import threading
import time
from contextlib import closing, suppress
from decimal import Decimal

from langchain_openai import ChatOpenAI
from openai_server import call

from signoff.approvals import StorageError
from signoff.graph import Agent, RunError, Worker
from signoff.tools import Registry

LEASE_SECONDS = 2
CUSTOMERS_AT_ONCE = 4
QUESTION = "Any news?"


def messages(order):
    """Every fifth customer writes again during the wait."""
    return [f"Refund order {order}", *[QUESTION] * (order % 5 == 0)]


def asked_amount(order):
    return Decimal(1000 + order) / 100


def clerk(request):
    """The model. Even orders are refunded by the idempotent tool."""
    time.sleep(random.uniform(0, 0.05))
    for message in reversed(request["messages"]):
        if message["role"] == "assistant":
            break
        if asked := re.fullmatch(r"Refund order (\d+)", message["content"]):
            order = int(asked[1])
            return call("refund" if order % 2 else "keyed_refund", {"order": order, "amount": asked_amount(order)})
    return "Noted."


def refund_tools(bank_port):
    tools = Registry()

    def pay(path, order, amount, key):
        with closing(http.client.HTTPConnection("127.0.0.1", bank_port, timeout=60)) as bank:
            bank.request("POST", path, json.dumps({"order": order, "amount": str(amount), "key": key}))
            return {"status": bank.getresponse().status}

    @tools.register(effect="money")
    def refund(order: int, amount: Decimal, idempotency_key: str):
        """Pay money back."""
        return pay("/plain", order, amount, idempotency_key)

    @tools.register(effect="money", idempotent=True)
    def keyed_refund(order: int, amount: Decimal, idempotency_key: str):
        """Pay money back."""
        return pay("/idempotent", order, amount, idempotency_key)

    return tools


def work(db, model_url, bank_port, orders, folder):
    """Serve until killed. Each of `orders` is sent until it is acknowledged, by this process or by its successor."""
    logging.basicConfig(filename=folder / "workers.log")
    model = ChatOpenAI(model="clerk", api_key="none", base_url=model_url)
    try:
        agent = Agent(model, refund_tools(bank_port), db=db, lease_seconds=LEASE_SECONDS)
    except StorageError:  # The database is restarting, and this process will be replaced.
        return
    waiting = iter(sorted(set(orders) - acknowledged(folder)))

    def customers():
        for order in waiting:
            for message in messages(order):
                while not accepted(agent, order, message):
                    time.sleep(0.2)
            with open(folder / "acknowledged", "a") as file:
                file.write(f"{order}\n")

    for _ in range(CUSTOMERS_AT_ONCE):
        threading.Thread(target=customers, daemon=True).start()
    Worker(agent).run()


def accepted(agent, order, message):
    with suppress(RunError):
        return agent.run(message, thread_id=str(order), user=f"customer {order}", request_id=message)
    return None


def acknowledged(folder):
    return set(map(int, (folder / "acknowledged").read_text().split()))
