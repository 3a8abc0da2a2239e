"""The caller's keys. The same key is the same action, from any process, until the action is pruned."""

from sqlalchemy import bindparam, insert, select

from ...storage import Transaction
from ...storage.digests import canonical, digest
from ...storage.tables.ledger import keys
from ...tools import ToolContext
from ...tools.errors import BadCall
from ...tools.schema.strict_json import parse
from ..ledger import store
from ..ledger.entry import Entry

_FIND = select(keys.c.action_id, keys.c.request, keys.c.thread_id).where(keys.c.key == bindparam("key"))
_ADD = insert(keys)


class KeyReused(BadCall):
    def __init__(self) -> None:
        super().__init__(
            "This call's key was already used for another call, so it did not run. Give each call its own."
        )


def stored_key(gate: str, user: str | None, key: str) -> str:
    return digest(gate, user, key)[:32]


class Key:
    """A key, with the call that it was sent with."""

    def __init__(self, gate: str, key: str, context: ToolContext, tool: str, raw: object) -> None:
        self._digest = stored_key(gate, context.user, key)
        self._thread_id = context.thread_id
        try:
            self._request = digest(tool, canonical(parse(raw)), canonical(context.data))[:32]
        except (BadCall, UnicodeError):
            self._request = ""

    def find(self, tx: Transaction, fingerprints: tuple[str, str | None] | None = None) -> Entry | None:
        """The action that this key names, if any. Raises `KeyReused` if that is another call's.

        The call's `fingerprints` recognise it in another spelling, such as "59.90" for 59.9.
        """
        found = tx.first(_FIND, key=self._digest)
        if found is None:
            return None
        action_id, request, thread_id = found
        entry = store.read(tx, action_id)
        same_call = request == self._request or (entry.first_fingerprint or entry.fingerprint) in (fingerprints or ())
        # Only a thread tells guests apart. A named user may leave it out of a repeat.
        other_thread = thread_id != self._thread_id and (entry.user is None or None not in (thread_id, self._thread_id))
        if not same_call or other_thread:
            raise KeyReused
        return entry

    def remember(self, tx: Transaction, entry: Entry) -> None:
        tx.run(_ADD, key=self._digest, action_id=entry.id, request=self._request, thread_id=self._thread_id)
