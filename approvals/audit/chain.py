"""Appends to the audit log, in the transaction of the change that it records."""

import os
from typing import Any, NamedTuple

from sqlalchemy import bindparam, insert, literal_column, select, update

from ...storage import Transaction
from ...storage.digests import GENESIS, link_hash, payload_digest
from ...storage.tables.ledger import audit, audit_payloads
from ...storage.values import json_text
from ..action import SIGNOFF

# Records that tell of no change to an action: that one was pruned, or was sealed as the format changed.
PRUNED, MIGRATED = "pruned", "migrated"
ERASURE, SEQS_IN_ERASURE = "erased", 1000

# With a parameter for the limit, PostgreSQL would plan this anew each time, while every other writer waits.
_HEAD = select(audit.c.seq, audit.c.hash).order_by(audit.c.seq.desc()).limit(literal_column("1"))
_ADD_LINK = insert(audit)
_ADD_PAYLOAD = insert(audit_payloads)
_OF_USER = select(audit_payloads.c.seq).where(audit_payloads.c.user == bindparam("user")).order_by(audit_payloads.c.seq)
# What is left of an erased payload is the number of the record that erased it, and no salt.
_ERASE = (
    update(audit_payloads)
    .where(audit_payloads.c.seq == bindparam("record"))
    .values(user=None, salt="", payload=bindparam("erased_by"))
)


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


def erase(tx: Transaction, user: str) -> int:
    """Erase the user's payloads, count them, and append records that list them without naming the user."""
    seqs = [seq for (seq,) in tx.all(_OF_USER, user=user)]
    for start in range(0, len(seqs), SEQS_IN_ERASURE):
        some = seqs[start : start + SEQS_IN_ERASURE]
        _append(tx, [_Entry(ERASURE, None, SIGNOFF, None, json_text({"user": None, "records": some}))])
        erased_by = str(head(tx)[0])
        tx.run_many(_ERASE, [{"record": seq, "erased_by": erased_by} for seq in some])
    return len(seqs)


def head(tx: Transaction) -> tuple[int, str]:
    """The last record's number and hash."""
    return tx.first(_HEAD) or (0, GENESIS)


def _append(tx: Transaction, entries: list[_Entry]) -> None:
    tx.lock("audit")
    seq, last = head(tx)
    links, payloads = [], []
    for event, action_id, actor, user, payload in entries:
        seq, salt = seq + 1, os.urandom(16).hex()
        digest = payload_digest(salt, payload)
        link: dict[str, Any] = {"seq": seq, "at": tx.now, "event": event, "action_id": action_id, "actor": actor}
        last = link_hash(last, seq, tx.now, event, action_id, actor, digest)
        links.append({**link, "digest": digest, "hash": last})
        payloads.append({"seq": seq, "user": user, "salt": salt, "payload": payload})
    tx.run_many(_ADD_LINK, links)
    tx.run_many(_ADD_PAYLOAD, payloads)
