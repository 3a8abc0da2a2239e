"""Appends to the audit log, in the transaction of the change that it records."""

import hashlib
import os
from typing import Any, NamedTuple

from sqlalchemy import insert, select

from ..storage import Transaction
from ..storage.tables import audit, audit_payloads
from ..storage.values import json_text

GENESIS = "0" * 64

_HEAD = select(audit.c.seq, audit.c.hash).order_by(audit.c.seq.desc()).limit(1)
_ADD_LINK = insert(audit)
_ADD_PAYLOAD = insert(audit_payloads)


class _Entry(NamedTuple):
    event: str
    action_id: str | None
    actor: str
    user: str | None
    payload: str


def record(
    tx: Transaction, event: str, *, actor: str, user: str | None, action_id: str | None = None, **facts: Any
) -> None:
    """`facts` can be erased along with the user's other data. The rest stays for good."""
    tx.defer(_append, _Entry(event, action_id, actor, user, json_text({"user": user, **facts})))


def payload_digest(salt: str, payload: str) -> str:
    return hashlib.sha256(f"{salt}{payload}".encode()).hexdigest()


def link_hash(previous: str, seq: int, at: float, event: str, action_id: str | None, actor: str, digest: str) -> str:
    return hashlib.sha256(json_text([previous, seq, at, event, action_id, actor, digest]).encode()).hexdigest()


def _append(tx: Transaction, entries: list[_Entry]) -> None:
    tx.lock("audit")
    seq, head = tx.first(_HEAD) or (0, GENESIS)
    links, payloads = [], []
    for event, action_id, actor, user, payload in entries:
        seq, salt = seq + 1, os.urandom(16).hex()
        digest = payload_digest(salt, payload)
        link: dict[str, Any] = {"seq": seq, "at": tx.now, "event": event, "action_id": action_id, "actor": actor}
        head = link_hash(head, **link, digest=digest)
        links.append({**link, "digest": digest, "hash": head})
        payloads.append({"seq": seq, "user": user, "salt": salt, "payload": payload})
    tx.run_many(_ADD_LINK, links)
    tx.run_many(_ADD_PAYLOAD, payloads)
