"""A thread's messages, in OpenAI's chat format. Each is stored once and never changed.

What a member of staff wrote is a `system` message with their name under `staff`. A message marked `aside` neither
calls for the model's answer nor stands in for it.
"""

from collections.abc import Iterator, Mapping
from typing import Any

import msgspec
from sqlalchemy import bindparam, insert, literal

from ...storage import Transaction
from ...storage.tables.threads import messages
from ...storage.values import MAX_INTEGER, json_text
from . import pictures, stored_messages
from .stored_messages import Stored

Message = dict[str, Any]

# Chinese takes about three bytes a token, and English more.
BYTES_PER_TOKEN = 3

FROM_STAFF = "A member of staff wrote this to the customer:\n"
_NOT_RESULTS = stored_messages.ROWS_FROM.where(
    messages.c.seq < bindparam("end"), messages.c.body.not_like(literal('{"role":"tool"%'))
)
_ADD = insert(messages)
_decode = msgspec.json.Decoder(Message).decode


class Transcript:
    """The messages from number `start` on.

    A reply's calls own the numbers that follow it, so results land in order however late each comes. Only the last
    reply can have gaps.
    """

    def __init__(self, thread_id: str, start: int = 0) -> None:
        self.thread_id = thread_id
        self.start = self.end = start
        self._messages: dict[int, Message] = {}
        self._sizes: dict[int, int] = {}
        self._unsaved: dict[int, str] = {}
        self._saved_end = start
        self._reply_seq = -1
        # Whether no message has pictures or is staff's, so that each can be read as it is stored.
        self.is_plain = True

    @classmethod
    def load(cls, tx: Transaction, thread_id: str, start: int = 0) -> "Transcript":
        return cls.of(thread_id, start, stored_messages.read(tx, thread_id, start))

    @classmethod
    def of(cls, thread_id: str, start: int, stored: Stored) -> "Transcript":
        transcript = cls(thread_id, start)
        transcript._keep_stored(stored)
        return transcript

    def save(self, tx: Transaction) -> None:
        if self._unsaved:
            shared = {"thread_id": self.thread_id, "at": tx.now}
            tx.run_many(_ADD, [{**shared, "seq": seq, "body": body} for seq, body in self._unsaved.items()])
            self._unsaved, self._saved_end = {}, self.end

    def catch_up(self, tx: Transaction) -> dict[int, int]:
        """Take in what staff have stored meanwhile, before what is unsaved. Returns the new numbers of what moved."""
        old_end = self._saved_end
        moving = {seq: self._forget(seq) for seq in sorted(self._unsaved) if seq >= old_end}
        self.end = old_end
        self._keep_stored(stored_messages.read(tx, self.thread_id, old_end))
        moved = {seq: seq + self.end - old_end for seq in moving}
        for seq, message in moving.items():
            self._add(moved[seq], message)
        return moved

    def staff_have_answered(self, tx: Transaction) -> bool:
        """Whether, since the last save, someone who had taken over has written in the model's place."""
        news = Transcript.load(tx, self.thread_id, self._saved_end).messages()
        return any("staff" in message and not message["aside"] for message in news)

    def unsay(self) -> list[str]:
        """Take the model's words out of its unsaved replies, and return them. Calls stay, with their results."""
        words = []
        for seq in [seq for seq in self._unsaved if self._messages[seq]["role"] == "assistant"]:
            reply = self._messages[seq]
            words.append(reply["content"])
            if "tool_calls" not in reply and seq == self.end - 1:
                self._forget(seq)
                self.end = seq
            else:
                reply["content"] = None
                self._unsaved[seq] = json_text(reply)
        return list(filter(None, words))

    def append(self, message: Message) -> int:
        seq = self.end
        self._add(seq, message)
        return seq

    def answer(self, seq: int, content: str) -> None:
        """Give the call that owns this number its result."""
        call = self._messages[self._reply_seq]["tool_calls"][seq - self._reply_seq - 1]
        self._add(seq, {"role": "tool", "tool_call_id": call["id"], "content": content})

    def unanswered(self) -> dict[int, dict[str, str]]:
        """The name and arguments of each call that has no result yet, by its result's number."""
        if len(self._messages) == self.end - self.start:
            return {}
        calls = self._messages.get(self._reply_seq, {}).get("tool_calls", ())
        numbered = enumerate(calls, self._reply_seq + 1)
        return {seq: call["function"] for seq, call in numbered if seq not in self._messages}

    def messages(self) -> list[Message]:
        return list(filter(None, map(self._messages.get, range(self.start, self.end))))

    def numbered(self, before: int | None = None) -> dict[int, Message]:
        return {seq: self._messages[seq] for seq in range(self.start, before or self.end) if seq in self._messages}

    def newest_first(self) -> Iterator[Message]:
        return filter(None, map(self._messages.get, reversed(range(self.start, self.end))))

    def is_last_word(self, seq: int | None) -> bool:
        """Whether neither the customer nor the model has written since this message."""
        later = (self._messages.get(each, {}).get("role") for each in range(max((seq or 0) + 1, self.start), self.end))
        return seq is not None and seq >= self.start and not {"user", "assistant"}.intersection(later)

    def is_unanswered_since(self, seq: int | None) -> bool:
        """Whether neither this message nor any after it is the model's."""
        if seq is None or seq < self.start:
            return False
        return all(self._messages.get(each, {}).get("role") != "assistant" for each in range(seq, self.end))

    def awaits_model(self) -> bool:
        """Whether every call has its result, and neither the model nor staff have had the last word."""
        for message in self.newest_first():
            if not message.get("aside"):
                return message["role"] != "assistant" and "staff" not in message and not self.unanswered()
        return False

    def last_request(self) -> str:
        """What the customer wrote last."""
        return next((text_of(message) for message in self.newest_first() if message["role"] == "user"), "")

    def reply_to(self, seq: int | None = None) -> str:
        """The model's last words in the turn that starts at `seq`, by default the latest turn."""
        if seq is not None:
            seq = next((turn for turn in self._turns() if turn > seq), None)
        for earlier in reversed(range(self.start, seq or self.end)):
            message = self._messages.get(earlier)
            if message and message["role"] in ("assistant", "user"):
                return (message["content"] or "") if message["role"] == "assistant" else ""
        return ""

    @property
    def size(self) -> int:
        """In bytes. A picture counts as the text that would cost as much."""
        return sum(self._sizes.values())

    def fit(self, tokens: int) -> None:
        """Turns leave many at a time, so that the front of the request seldom changes and prompt caches hit."""
        budget = tokens * BYTES_PER_TOKEN
        if self.size > budget:
            self.shorten(budget // 2)

    def shorten(self, size: int) -> bool:
        """Let whole turns go, oldest first, until `size` bytes remain or only the latest turn. False if none went."""
        before, left = self.start, self.size
        for turn in self._turns():
            if left <= size:
                break
            for seq in range(self.start, turn):
                del self._messages[seq]
                left -= self._sizes.pop(seq)
            self.start = turn
        return self.start > before

    def _turns(self) -> list[int]:
        return sorted(seq for seq, message in self._messages.items() if message["role"] == "user")

    def _add(self, seq: int, message: Message) -> None:
        body = json_text(message)
        self._keep([seq], [message], [len(body.encode())])
        self._unsaved[seq] = body

    def _forget(self, seq: int) -> Message:
        del self._unsaved[seq], self._sizes[seq]
        return self._messages.pop(seq)

    def _keep_stored(self, stored: Stored) -> None:
        if stored.seqs:
            self._keep(*stored)
        self._saved_end = self.end

    def _keep(self, seqs: list[int], added: list[Message], sizes: list[int]) -> None:
        """Every run loads its thread's whole window, so this does little for each message."""
        self._messages.update(zip(seqs, added, strict=True))
        self._sizes.update(zip(seqs, sizes, strict=True))
        for seq, message in zip(seqs, added, strict=True):
            if "tool_calls" in message:
                self._reply_seq, self.end = seq, seq + 1 + len(message["tool_calls"])
            elif "staff" in message or isinstance(message["content"], list):
                self.is_plain = False
                self._sizes[seq] += len(list(pictures.urls_in(message))) * pictures.PICTURE_TOKENS * BYTES_PER_TOKEN
        self.end = max(self.end, seqs[-1] + 1)


def text_of(message: Message) -> str:
    content = message["content"] or ""
    return content if isinstance(content, str) else "\n".join(part["text"] for part in content if "text" in part)


def spoken(
    tx: Transaction, thread_id: str, start: int = 0, end: int = MAX_INTEGER
) -> Iterator[tuple[int, float, Message]]:
    """The number, the time and the content of each message that the customer wrote or was sent."""
    for seq, body, at in tx.all(_NOT_RESULTS, thread_id=thread_id, start=start, end=end):
        message = _decode(body)
        if message["content"] and (message["role"] in ("user", "assistant") or "staff" in message):
            yield seq, at, message


def as_read(message: Message, data_urls: Mapping[str, str | None]) -> Message:
    """A stored message as a model reads it: with its pictures, and with staff's words as a notice without a name."""
    if message["role"] == "system":
        return {"role": "system", "content": FROM_STAFF * ("staff" in message) + message["content"]}
    if isinstance(message["content"], list):
        return {**message, "content": [pictures.inlined(part, data_urls) for part in message["content"]]}
    return message


def in_full(tx: Transaction, thread_id: str, stored: list[Message]) -> list[Message]:
    """These messages `as_read`, with every picture."""
    data_urls = {each: pictures.data_url(tx, thread_id, each) for each in set(pictures.references(stored))}
    return [as_read(message, data_urls) for message in stored]
