"""A thread's actions, with where each stands among the messages and what the model has heard of it."""

from dataclasses import dataclass

from sqlalchemy import bindparam, case, insert, literal_column, null, select, update

from ...approvals.action import Action, Status
from ...approvals.ledger import store, wakeups
from ...approvals.ledger.entry import ACTION_COLUMNS, Entry, to_action, to_entry
from ...storage import Database, Transaction
from ...storage.tables.ledger import actions
from ...storage.tables.threads import calls
from ...storage.values import MAX_INTEGER

_OF_THREAD = calls.c.thread_id == bindparam("thread")
_OWN = calls.c.repeat == literal_column("0")
_JOINED = calls.c.action_id == actions.c.id
_ADD = insert(calls)
_LIVE = store.SELECT_ENTRIES.add_columns(*calls.c["reply_seq", "result_seq", "repeat", "told"]).where(
    _JOINED, _OF_THREAD, calls.c.live == literal_column("1")
)
_UNFINISHED = _LIVE.with_only_columns(actions.c.status).where(_OWN, actions.c.ended_at.is_(None))
_ANY_SETTLED = (
    select(calls.c.result_seq).where(_OF_THREAD, calls.c.live == literal_column("0")).limit(literal_column("1"))
)
_UP_TO = store.SELECT_ACTIONS.where(_JOINED, _OF_THREAD, _OWN, calls.c.result_seq < bindparam("end")).order_by(
    calls.c.result_seq
)
# Results can be large, and a customer never sees one. From an edit until its review, the preview is of the old call.
_LEFT_OUT = {"result_json": null(), "preview": case((actions.c.before_edit.is_(None), actions.c.preview))}
_WITHOUT_RESULTS = _UP_TO.with_only_columns(
    calls.c.result_seq, *(_LEFT_OUT.get(name, actions.c[name]) for name in ACTION_COLUMNS)
)
_ONE = store.SELECT_ACTIONS.where(_JOINED, _OF_THREAD, _OWN, calls.c.action_id == bindparam("action"))
_TELL = (
    update(calls)
    .where(_OF_THREAD, calls.c.result_seq == bindparam("seq"))
    .values(told=bindparam("status"), live=bindparam("is_live"))
)
_REVIVE = update(calls).where(calls.c.action_id == bindparam("action"), _OWN, calls.c.live == 0).values(live=1)


@dataclass(eq=False)
class ThreadAction:
    entry: Entry
    # Where the model's reply, and this call's result, stand among the thread's messages.
    reply_seq: int
    result_seq: int
    # The status that the model last heard of.
    told: str | None = None
    # How things stood when this run last found that it could take the action no further.
    tried: object = None

    @property
    def is_news(self) -> bool:
        has_outcome = self.entry.ended_at is not None or self.entry.status == Status.ACCEPTED
        return has_outcome and self.told != self.entry.status


class Calls:
    """Only the actions that are unfinished, or whose end is news. So a turn costs the same after any number of them."""

    def __init__(self, thread_id: str) -> None:
        self._thread_id = thread_id
        self.own: dict[str, ThreadAction] = {}
        # The same user's actions in other threads, which a call in this one repeated.
        self.repeated: dict[str, Entry] = {}
        self.has_settled = False

    def note_wakeups(self, tx: Transaction) -> None:
        """Have the next `load` read each action that has changed, even one that had ended."""
        for action_id in wakeups.take(tx, self._thread_id):
            tx.run(_REVIVE, action=action_id)

    def load(self, tx: Transaction) -> None:
        self.note_wakeups(tx)
        self._read_live(tx)
        self.has_settled = tx.first(_ANY_SETTLED, thread=self._thread_id) is not None

    def catch_up(self, tx: Transaction) -> None:
        """Take in what other processes have changed."""
        stale = False
        for action_id, revision in wakeups.take(tx, self._thread_id).items():
            known = self.own.get(action_id)
            if known is None or known.entry.revision < revision:
                tx.run(_REVIVE, action=action_id)
                stale = True
        if stale:
            self._read_live(tx)

    def add(self, tx: Transaction, entry: Entry, reply_seq: int, result_seq: int, *, repeat: bool = False) -> None:
        place = {"thread_id": self._thread_id, "reply_seq": reply_seq, "result_seq": result_seq}
        tx.run(_ADD, action_id=entry.id, repeat=int(repeat), told=None, live=1, **place)
        if repeat:
            self.repeated[entry.id] = entry
        else:
            self.own[entry.id] = ThreadAction(entry, reply_seq, result_seq)

    def record_told(self, tx: Transaction, result_seq: int, entry: Entry) -> None:
        is_live = int(entry.ended_at is None)
        tx.run(_TELL, thread=self._thread_id, seq=result_seq, status=str(entry.status), is_live=is_live)

    def unfinished(self) -> list[ThreadAction]:
        return [action for action in self.own.values() if action.entry.ended_at is None]

    def waiting(self) -> list[ThreadAction]:
        """Those that the conversation waits for. An accepted action finishes by itself."""
        return [action for action in self.unfinished() if action.entry.status != Status.ACCEPTED]

    def find(self, tx: Transaction, action_id: str) -> Action | None:
        """Any of the thread's own actions, however long ago it ended."""
        row = tx.first(_ONE, thread=self._thread_id, action=action_id)
        return to_action(row) if row else None

    def _read_live(self, tx: Transaction) -> None:
        for *row, reply_seq, result_seq, repeat, told in tx.all(_LIVE, thread=self._thread_id):
            entry = to_entry(row, tx.moment)
            if repeat and entry.ended_at is not None:
                self.record_told(tx, result_seq, entry)
            elif repeat:
                self.repeated[entry.id] = entry
            elif entry.ended_at is not None and told == entry.status:
                self.record_told(tx, result_seq, entry)
                self.has_settled = True
                if entry.id in self.own:
                    self.own[entry.id].entry = entry
            elif entry.id in self.own:
                self.own[entry.id].entry = entry
            else:
                self.own[entry.id] = ThreadAction(entry, reply_seq, result_seq, told)
        self.own = dict(sorted(self.own.items(), key=lambda item: item[1].result_seq))


def waits_for_action(tx: Transaction, thread_id: str) -> bool:
    return any(status != Status.ACCEPTED for (status,) in tx.all(_UNFINISHED, thread=thread_id))


def actions_by_place(tx: Transaction, thread_id: str, end: int = MAX_INTEGER) -> dict[int, Action]:
    """The actions among the thread's first `end` messages, by the numbers of their results, but without those."""
    return {seq: to_action(row) for seq, *row in tx.all(_WITHOUT_RESULTS, thread=thread_id, end=end)}


def all_actions(
    database: Database, thread_id: str, end: int, latest: list[Action], *, results: bool = True
) -> list[Action]:
    """The actions among the thread's first `end` messages, with those in `latest` as they are there."""
    with database.read() as tx:
        if results:
            stored = list(map(to_action, tx.all(_UP_TO, thread=thread_id, end=end)))
        else:
            stored = list(actions_by_place(tx, thread_id, end).values())
    return list({action.id: action for action in (*stored, *latest)}.values())
