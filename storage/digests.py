"""The values that are derived from others and stored beside them. Changing how one is made is a new format."""

import hashlib
import re
import unicodedata
from collections.abc import Iterator, Mapping
from decimal import MAX_PREC, Context, Decimal
from typing import Any

from .tables.ledger import actions
from .values import json_bytes

GENESIS = "0" * 64
MAX_SEARCHED_CHARS = 4000

# Adds and normalises without rounding.
EXACT = Context(prec=MAX_PREC)
# The others say only when to look at the action next, and change with no record in the audit log.
_SEALED = sorted({column.name for column in actions.columns} - {"wake_at", "lease", "retries"})


def digest(*values: object) -> str:
    return hashlib.sha256(json_bytes(values)).hexdigest()


def payload_digest(salt: str, payload: str) -> str:
    return hashlib.sha256(f"{salt}{payload}".encode()).hexdigest()


def link_hash(previous: str, seq: int, at: float, event: str, action_id: str | None, actor: str, payload: str) -> str:
    """The hash of an audit record. `payload` is the digest of its payload."""
    return digest(previous, seq, at, event, action_id, actor, payload)


def seal(row: Mapping[str, Any]) -> str:
    """Stands for an action's whole row in the audit log. The row's salt keeps its secrets from being guessed."""
    return digest({name: row[name] for name in _SEALED if row[name] is not None})


def fingerprint(agent: str, user: str | None, thread_id: str | None, tool: str, data: object, args: object) -> str:
    """Equal for duplicates of a call. A named user's may be in any thread, but only a thread tells guests apart."""
    guest = thread_id if user is None else None
    return digest(agent, user, guest, tool, canonical(data), canonical(args))[:32]


def canonical(value: object) -> object:
    """One spelling for all that JSON calls equal, whatever the order of keys or the trailing zeros."""
    if isinstance(value, dict):
        return {key: canonical(value[key]) for key in sorted(value)}
    if isinstance(value, list):
        return [canonical(item) for item in value]
    if isinstance(value, Decimal | float):
        return int(value) if value == int(value) else EXACT.normalize(Decimal(str(value)))
    return value


def search_words(*values: object) -> str:
    """What a search matches against. Short values come first, so that a long note can't crowd out an id."""
    return folded("\n".join(sorted(set(_texts(list(values))), key=len))[:MAX_SEARCHED_CHARS])


def folded(text: str) -> str:
    """`text` without the differences of case, width and accents that a search ignores."""
    return unicodedata.normalize("NFC", re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text))).casefold()


def _texts(value: object) -> Iterator[str]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts(item)
    elif value is not None:
        yield str(value)
