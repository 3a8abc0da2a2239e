"""Queues a notification for each of an agent's receivers, in the transaction of the change that it tells of."""

from typing import Any

from sqlalchemy import bindparam, insert, literal, select

from ..storage import Transaction
from ..storage.tables import notifications, receivers
from ..storage.values import json_text, new_id

_GIVEN = ("id", "thread_id", "user", "body", "due_at")
_QUEUE = insert(notifications).from_select(
    ["receiver", "agent", "attempts", *_GIVEN],
    select(
        receivers.c.name,
        receivers.c.agent,
        literal(0),
        *(bindparam(name, type_=notifications.c[name].type) for name in _GIVEN),
    ).where(receivers.c.agent == bindparam("sender")),
)


def announce(tx: Transaction, kind: str, *, agent: str, thread_id: str, user: str | None, **facts: Any) -> None:
    body = json_text({"kind": kind, "at": tx.moment, "agent": agent, "thread_id": thread_id, "user": user, **facts})
    if tx.run(_QUEUE, sender=agent, id=new_id("msg"), thread_id=thread_id, user=user, body=body, due_at=tx.now):
        tx.wake_workers()
