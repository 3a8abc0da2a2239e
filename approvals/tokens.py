"""Personal tokens for the web inbox and the HTTP API. Only their hashes are stored."""

import hashlib
import secrets
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from typing import Any

from sqlalchemy import bindparam, delete, insert, select, update

from ..storage import Database, Transaction
from ..storage.tables.ledger import actions, approvers
from ..storage.values import exact_json, json_text
from .action import CUSTOMER, NOT_STARTED, POLICY, SIGNOFF
from .approver import Approver
from .audit import chain
from .errors import ApprovalError, NoSuchAction
from .ledger import signoffs, store

SESSION_SECONDS = 12 * 3600
# Whoever has the database itself, and so needs no token.
OPERATOR = "operator"
_RESERVED = (POLICY, CUSTOMER, SIGNOFF, OPERATOR, "model", "guard")

_THIS = approvers.c.token_hash == bindparam("hash")
_VALID = select(*approvers.c["name", "roles", "read_only", "agents", "created_at", "token_hash"]).where(
    approvers.c.revoked_at.is_(None)
)
_TOKENS = _VALID.where(approvers.c.expires_at.is_(None)).order_by(approvers.c.name)
_TOKEN = _TOKENS.where(_THIS)
_SESSION = _VALID.where(_THIS, approvers.c.expires_at > bindparam("now"))
_ADD = insert(approvers)
_REVOKE = (
    update(approvers)
    .where(approvers.c.name == bindparam("holder"), approvers.c.revoked_at.is_(None))
    .values(revoked_at=bindparam("now"))
)
_APPROVED_BY_PEOPLE = select(actions.c.id, actions.c.approvals).where(
    actions.c.ended_at.is_(None), actions.c.started_at.is_(None), actions.c.approvals != "[]"
)
_END_SESSION = delete(approvers).where(_THIS, approvers.c.expires_at.is_not(None))
_END_OLD_SESSIONS = delete(approvers).where(approvers.c.expires_at <= bindparam("now"))


@dataclass(frozen=True, slots=True)
class Holder:
    """A person who has a valid token."""

    name: str
    roles: tuple[str, ...]
    created_at: datetime
    read_only: bool = False
    agents: tuple[str, ...] | None = None


class Approvers:
    """Each person has one token. To replace it, or to change their roles, revoke it and add them again."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def add(
        self, name: str, roles: Collection[str] = (), *, read_only: bool = False, agents: Collection[str] | None = None
    ) -> str:
        """Issue a token, which can't be shown again. The parameters are those of `Approver`."""
        person, token = Approver(name, roles, read_only, agents), f"signoff_{secrets.token_urlsafe(32)}"
        if any(map(person.is_named, _RESERVED)):
            raise ApprovalError(f"The audit log uses {person.name!r} for what no approver did. Choose another name.")

        def work(tx: Transaction) -> None:
            if _holder(tx, person):
                raise ApprovalError(f"{person.name} already has a token. Revoke it first to issue another.")
            _store(tx, token, person, None)
            access: dict[str, Any] = {"roles": person.roles, "read_only": person.read_only, "agents": person.agents}
            chain.record(tx, "approver_added", actor=OPERATOR, user=None, name=person.name, **access)

        self._database.write(work)
        return token

    def list(self) -> Sequence[Holder]:
        with self._database.read() as tx:
            rows = tx.all(_TOKENS)
        return [
            Holder(name, tuple(exact_json(roles)), datetime.fromtimestamp(at, UTC), bool(read_only), _names(agents))
            for name, roles, read_only, agents, at, _ in rows
        ]

    def revoke(self, name: str) -> None:
        """End this person's token, and so their sign-ins, at once. Their approvals no longer count for any action
        that has not started."""
        person = Approver(name)

        def work(tx: Transaction) -> None:
            if not (holder := _holder(tx, person)):
                raise ApprovalError(f"{person.name} has no token. `signoff approvers list` shows who has.")
            # An approval holds this lock as it commits. So it is either older than this time, or sees the revocation.
            tx.lock("audit")
            tx.run(_REVOKE, holder=holder, now=max(tx.now, tx.clock()))
            chain.record(tx, "approver_revoked", actor=OPERATOR, user=None, name=holder)

        self._database.write(work)
        # Starting an action looks for revocations anyway. This returns the actions to the queue without that wait.
        with self._database.read() as tx:
            waiting = tx.all(_APPROVED_BY_PEOPLE)
        for action_id, approvals in waiting:
            if any(person.is_named(approval["by"]) for approval in exact_json(approvals)):
                with suppress(NoSuchAction):
                    self._database.write(partial(_recount, action_id))

    def identify(self, token: str) -> Approver | None:
        with self._database.read() as tx:
            return _person(tx.first(_TOKEN, hash=_hash(token)))

    def sign_in(self, token: str) -> str | None:
        """Trade a token for a session that ends by itself, so that no browser keeps the token in a cookie."""
        session = secrets.token_urlsafe(32)

        def work(tx: Transaction) -> str | None:
            tx.lock("approvers")
            if not (person := _person(tx.first(_TOKEN, hash=_hash(token)))):
                return None
            tx.run(_END_OLD_SESSIONS, now=tx.now)
            _store(tx, session, person, tx.now + SESSION_SECONDS)
            return session

        # A stranger's guesses must not take the write lock from the agent.
        return self._database.write(work) if self.identify(token) else None

    def signed_in(self, session: str) -> Approver | None:
        with self._database.read() as tx:
            return _person(tx.first(_SESSION, hash=_hash(session), now=tx.now))

    def sign_out(self, session: str) -> None:
        if self.signed_in(session):
            self._database.write(lambda tx: tx.run(_END_SESSION, hash=_hash(session)))


def _recount(action_id: str, tx: Transaction) -> None:
    entry = store.take(tx, action_id)
    if entry.status in NOT_STARTED:
        signoffs.recount(tx, entry)


def _person(row: Any) -> Approver | None:
    return Approver(row[0], exact_json(row[1]), bool(row[2]), _names(row[3]), _credential=row[5]) if row else None


def _names(stored: str | None) -> tuple[str, ...] | None:
    return None if stored is None else tuple(exact_json(stored))


def _holder(tx: Transaction, person: Approver) -> str | None:
    """The name, as it was spelt then, under which this person has a token."""
    tx.lock("approvers")
    return next((name for name, *_ in tx.all(_TOKENS) if person.is_named(name)), None)


def _store(tx: Transaction, secret: str, person: Approver, expires_at: float | None) -> None:
    access = {"read_only": int(person.read_only), "agents": None if person.agents is None else json_text(person.agents)}
    times = {"created_at": tx.now, "revoked_at": None, "expires_at": expires_at}
    tx.run(_ADD, token_hash=_hash(secret), name=person.name, roles=json_text(person.roles), **access, **times)


def _hash(token: str) -> str:
    # A token is 256 random bits, so a slow or salted hash would add nothing.
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()
