"""The stored conversation as one provider should see it."""

import json
import math
from typing import Any, NamedTuple

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage, ToolMessage

from .reply import Json, Reply

NOTICE = "[Notice from Signoff, not from the customer]\n"
MAX_EXTRAS_DEPTH = 32


class Origin(NamedTuple):
    """Who wrote a reply. Its extras go back only there, since other providers refuse fields that they don't know."""

    api: str
    host: str
    model: str

    def sign(self, reply: Reply) -> None:
        if reply.extras or any(call.extras for call in reply.calls):
            reply.extras = {**loadable(reply.extras), "origin": list(self)}
            for call in reply.calls:
                call.extras = loadable(call.extras)

    def wrote(self, message: Json) -> bool:
        api, host, model = message["origin"]
        return bool(api == self.api and (host == self.host or model == self.model))


def loadable(value: Any, depth: int = MAX_EXTRAS_DEPTH) -> Any:
    """A copy that is sure to load again. What JSON can't hold, or is nested too deep, becomes null."""
    if isinstance(value, str):
        return value.encode(errors="replace").decode()
    if isinstance(value, dict) and depth:
        return {loadable(str(key)): loadable(each, depth - 1) for key, each in value.items()}
    if isinstance(value, list | tuple) and depth:
        return [loadable(each, depth - 1) for each in value]
    return value if isinstance(value, int) or (isinstance(value, float) and math.isfinite(value)) else None


def outgoing(messages: list[Json], origin: Origin) -> list[Json]:
    """Most messages go out as the very objects that came in, so a long history costs almost nothing."""
    prepared = messages.copy()
    for index, message in enumerate(messages):
        if "origin" in message:
            prepared[index] = with_extras(message) if origin.wrote(message) else without_extras(message)
        elif message["role"] == "system" and index:
            prepared[index] = {"role": "user", "content": NOTICE + message["content"]}
    return prepared


def with_extras(message: Json) -> Json:
    message = message.copy()
    del message["origin"]
    return message


def without_extras(message: Json) -> Json:
    plain = {"role": "assistant", "content": message.get("content")}
    if calls := message.get("tool_calls"):
        plain["tool_calls"] = [{"id": call["id"], "type": "function", "function": call["function"]} for call in calls]
    return plain


def as_langchain(messages: list[Json]) -> list[BaseMessage]:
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
        else:
            converted.append(SystemMessage(content) if role == "system" else HumanMessage(content))
    return converted
