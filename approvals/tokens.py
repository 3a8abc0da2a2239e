"""Personal tokens for the web inbox and the HTTP API. Only their hashes are stored."""

import hashlib
import secrets
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import bindparam, insert, select, update

from ..storage import Database, Transaction
from ..storage.tables import approvers
from ..storage.values import exact_json, json_text
from . import audit
from .action import CUSTOMER, POLICY, SIGNOFF
from .approver import Approver
from .errors import ApprovalError

# Whoever has the database itself, and so needs no token.
OPERATOR = "operator"
_RESERVED = (POLICY, CUSTOMER, SIGNOFF, OPERATOR, "model", "guard")

_SELECT = select(approvers.c.name, approvers.c.roles, approvers.c.created_at, approvers.c.token_hash)
_ACTIVE = _SELECT.where(approvers.c.revoked_at.is_(None)).order_by(approvers.c.name)
_BY_HASH = _ACTIVE.where(approvers.c.token_hash == bindparam("hash"))
_ADD = insert(approvers)
_REVOKE = update(approvers).where(approvers.c.token_hash == bindparam("hash")).values(revoked_at=bindparam("now"))


@dataclass(frozen=True, slots=True)
class Holder:
    """A person who has a valid token."""

    name: str
    roles: tuple[str, ...]
    created_at: datetime


class Approvers:
    """Each person has one token. To replace it, or to change their roles, revoke it and add them again."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, name: str, roles: Collection[str] = ()) -> str:
        """Issue a token. It can't be shown again."""
        person, token = Approver(name, roles), f"signoff_{secrets.token_urlsafe(32)}"
        if any(map(person.is_named, _RESERVED)):
            raise ApprovalError(f"The audit log uses {person.name!r} for what no approver did. Choose another name.")

        def work(tx: Transaction) -> None:
            if _row_of(tx, person):
                raise ApprovalError(f"{person.name} already has a token. Revoke it first to issue another.")
            row = {"name": person.name, "roles": json_text(person.roles), "created_at": tx.now, "revoked_at": None}
            tx.run(_ADD, token_hash=_hash(token), **row)
            audit.record(tx, "approver_added", actor=OPERATOR, user=None, name=person.name, roles=person.roles)

        self._database.write(work)
        return token

    def list(self) -> Sequence[Holder]:
        with self._database.read() as tx:
            rows = tx.all(_ACTIVE)
        return [Holder(name, tuple(exact_json(roles)), datetime.fromtimestamp(at, UTC)) for name, roles, at, _ in rows]

    def revoke(self, name: str) -> None:
        """End this person's token, and so their sign-ins, at once. Their past decisions stand."""
        person = Approver(name)

        def work(tx: Transaction) -> None:
            if not (row := _row_of(tx, person)):
                raise ApprovalError(f"{person.name} has no token. `signoff approvers list` shows who has.")
            tx.run(_REVOKE, hash=row[-1], now=tx.now)
            audit.record(tx, "approver_revoked", actor=OPERATOR, user=None, name=row[0])

        self._database.write(work)

    def identify(self, token: str) -> Approver | None:
        with self._database.read() as tx:
            row = tx.first(_BY_HASH, hash=_hash(token))
        return Approver(row[0], exact_json(row[1])) if row else None


def _row_of(tx: Transaction, person: Approver) -> Any:
    tx.lock("approvers")
    return next((row for row in tx.all(_ACTIVE) if person.is_named(row[0])), None)


def _hash(token: str) -> str:
    # A token is 256 random bits, so a slow or salted hash would add nothing.
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()
