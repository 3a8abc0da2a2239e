"""Reads a thread's messages. A stored message never changes, so those read for the last run are not decoded again."""

from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import msgspec
from sqlalchemy import bindparam, select

from ...storage import Database, Transaction
from ...storage.tables.threads import messages
from ..recent import Recent

Message = dict[str, Any]
# A message's number, its body, and when it was stored.
Row = tuple[int, str, float]

ROWS_FROM = (
    select(messages.c.seq, messages.c.body, messages.c.at)
    .where(messages.c.thread_id == bindparam("thread_id"), messages.c.seq >= bindparam("start"))
    .order_by(messages.c.seq)
)
_decode = msgspec.json.Decoder(list[Message]).decode


class Stored(NamedTuple):
    """Messages with their numbers and their sizes in bytes. Later reads share them, so they must not be changed."""

    seqs: list[int]
    messages: list[Message]
    sizes: list[int]

    def part(self, which: slice) -> "Stored":
        return Stored(self.seqs[which], self.messages[which], self.sizes[which])


class _Known(NamedTuple):
    """The messages before one of the customer's, whose row is `next`. No result can still land among them."""

    before: Stored
    next: Row


_recent: WeakKeyDictionary[Database, Recent[_Known]] = WeakKeyDictionary()


def read(tx: Transaction, thread_id: str, start: int) -> Stored:
    """The messages from number `start` on."""
    return _decoded(tx.all(ROWS_FROM, thread_id=thread_id, start=start))


def read_for_run(database: Database, tx: Transaction, thread_id: str, start: int) -> Stored:
    """`read`, for a window that the thread's next run will want again."""
    recent = _recent.setdefault(database, Recent())
    known, rows = recent.take(thread_id), None
    if known and start in known.before.seqs:
        rows = tx.all(ROWS_FROM, thread_id=thread_id, start=known.next[0])
    # Only the very same row shows that the thread was not rolled back, or erased and begun anew.
    if known and rows and tuple(rows[0]) == known.next:
        old, new = known.before.part(slice(known.before.seqs.index(start), None)), _decoded(rows)
        found = Stored(old.seqs + new.seqs, old.messages + new.messages, old.sizes + new.sizes)
    else:
        rows = tx.all(ROWS_FROM, thread_id=thread_id, start=start)
        found = _decoded(rows)
    for back, row in enumerate(reversed(rows), 1):
        if found.messages[-back]["role"] == "user":
            recent.put(thread_id, _Known(found.part(slice(-back)), row), found.sizes)
            break
    return found


def _decoded(rows: list[Row]) -> Stored:
    bodies = [body.encode() for _, body, _ in rows]
    return Stored([seq for seq, _, _ in rows], _decode(b"[%b]" % b",".join(bodies)), list(map(len, bodies)))
