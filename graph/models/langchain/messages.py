"""Messages in OpenAI's format as LangChain's."""

import json
from collections.abc import Callable
from typing import Any, NamedTuple

import msgspec
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage, ToolMessage

from ...recent import FEWEST_MESSAGES, Recent
from ..reply import Json

_encode = msgspec.json.Encoder(enc_hook=repr).encode


class _Front(NamedTuple):
    """The start of a request, as it was given and as it was converted."""

    given: list[Json]
    converted: list[BaseMessage]
    # Shows whether the model, or a callback, has changed a message since.
    contents: list[bytes]


class Converter:
    """LangChain takes microseconds to build each message, so a request reuses those of the one that it continues."""

    def __init__(self, write_picture: Callable[[Json], Json]) -> None:
        self._write_picture = write_picture
        self._fronts: Recent[_Front] = Recent()

    def __call__(self, messages: list[Json]) -> list[BaseMessage]:
        # The prompt, and all from the model's last reply on, may differ next time.
        start = int(messages[0]["role"] == "system")
        end = next((place for place in reversed(range(len(messages))) if messages[place]["role"] == "assistant"), 0)
        given = messages[start:end]
        if len(given) < FEWEST_MESSAGES:
            return as_langchain(messages, self._write_picture)
        return [
            *as_langchain(messages[:start]),
            *self._front(given),
            *as_langchain(messages[end:], self._write_picture),
        ]

    def _front(self, given: list[Json]) -> list[BaseMessage]:
        key = hash(tuple(each["content"] for each in given[:FEWEST_MESSAGES] if isinstance(each["content"], str)))
        known = self._fronts.take(key)
        if known is None or known.given != given[: len(known.given)] or known.contents != _contents(known.converted):
            known = _Front([], [], [])
        rest = given[len(known.given) :]
        converted = as_langchain(rest, self._write_picture)
        # Pictures are large, and whether one is safe to send depends on what files there are now.
        if not any(isinstance(each["content"], list) for each in rest):
            contents = known.contents + _contents(converted)
            if len(contents) == len(given):
                self._fronts.put(key, _Front(given, known.converted + converted, contents), list(map(len, contents)))
        return known.converted + converted


def _contents(messages: list[BaseMessage]) -> list[bytes]:
    """Empty if there is something that JSON can't hold, such as a lone surrogate in a call's arguments."""
    try:
        return list(map(_encode, map(vars, messages)))
    except (ValueError, TypeError, RecursionError):
        return []


def as_langchain(messages: list[Json], write_picture: Callable[[Json], Json] = dict) -> list[BaseMessage]:
    """`write_picture` gives an `image_url` part in the form that the model's package should get."""
    converted: list[BaseMessage] = []
    names: dict[str, str] = {}
    for message in messages:
        role, content = message["role"], message.get("content") or ""
        if role == "assistant":
            calls: list[Any] = [
                {"id": call["id"], "name": call["function"]["name"], "args": json.loads(call["function"]["arguments"])}
                for call in message.get("tool_calls") or ()
            ]
            names.update((call["id"], call["name"]) for call in calls)
            converted.append(AIMessage(**{"content": content, **message.get("langchain", {})}, tool_calls=calls))
        elif role == "tool":
            id = message["tool_call_id"]
            converted.append(ToolMessage(content, tool_call_id=id, name=names.get(id)))
        elif isinstance(content, list):
            converted.append(
                HumanMessage([part if part["type"] == "text" else write_picture(part) for part in content])
            )
        else:
            converted.append(SystemMessage(content) if role == "system" else HumanMessage(content))
    return converted
