"""What a host asks of an agent, checked before anything is stored."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, TypedDict

from ..storage.values import new_id, storable
from .errors import RunError

MAX_MESSAGE_CHARS = 500_000
MAX_DATA_BYTES = 256_000
MAX_NAME_CHARS = 255


class Options(TypedDict, total=False):
    """What comes with a message. It is from the host, never from the model."""

    thread_id: str | None
    user: str | None
    data: Mapping[str, Any] | None
    request_id: str | None


@dataclass(frozen=True, slots=True)
class Request:
    """A customer's message or, without one, a resume. `data` is JSON, and None keeps what the thread has."""

    thread_id: str
    message: str | None = None
    user: str | None = None
    data: str | None = None
    request_id: str | None = None


def message_request(
    message: str,
    *,
    thread_id: str | None = None,
    user: str | None = None,
    data: Mapping[str, Any] | None = None,
    request_id: str | None = None,
) -> Request:
    if not isinstance(message, str):
        raise RunError(f"A message is text, not {type(message).__name__}.")
    if not message.strip():
        raise RunError("The message is empty. To carry a thread on without one, call resume.")
    if len(message) > MAX_MESSAGE_CHARS:
        raise RunError(f"The message has {len(message):,} characters, and the limit is {MAX_MESSAGE_CHARS:,}.")
    return Request(
        new_id("thr") if thread_id is None else checked_name("thread_id", thread_id),
        storable(message),
        None if user is None else checked_name("user", user),
        None if data is None else _checked_data(data),
        None if request_id is None else checked_name("request_id", request_id),
    )


def resume_request(thread_id: str) -> Request:
    return Request(checked_name("thread_id", thread_id))


def checked_name(what: str, name: object) -> str:
    if not isinstance(name, str):
        raise RunError(f"{what} is text, not {type(name).__name__}. Pass str({what}).")
    if not 0 < len(name) <= MAX_NAME_CHARS or storable(name) != name:
        raise RunError(f"{what} must be 1 to {MAX_NAME_CHARS} characters of valid text, not {name[:80]!r}.")
    return name


def _checked_data(data: Mapping[str, Any]) -> str:
    try:
        encoded = json.dumps({**data}, ensure_ascii=False, allow_nan=False).encode()
    except (TypeError, ValueError, RecursionError) as error:
        raise RunError(f"data is stored for the resume, so it must be a dict of JSON values: {error}.") from None
    if len(encoded) > MAX_DATA_BYTES:
        raise RunError(f"data takes {len(encoded):,} bytes as JSON, and the limit is {MAX_DATA_BYTES:,}.")
    return encoded.decode()
