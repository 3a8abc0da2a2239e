"""A tool's result as JSON text, and the part of it that the model sees at a time."""

import dataclasses
import inspect
import logging
import math
import traceback
from collections import deque
from collections.abc import Iterator, Mapping, MappingView, Set
from datetime import date, time
from decimal import Decimal
from enum import Enum
from functools import partial
from itertools import islice
from typing import Any

import msgspec

from ...storage.values import json_text, storable
from ..pacing import paced
from ..schema.strict_json import brief

MAX_RESULT_CHARS = 20_000_000
MAX_ERROR_CHARS = 4000
MAX_ITEMS = 1_000_000

log = logging.getLogger("signoff.tools")


class NeverRan(Exception):
    """A result holds work that nothing has run."""


def result_text(value: object, *, converted: bool = False) -> str:
    """Whatever a tool returned, as JSON. It never raises, since the tool's work is done whatever it returned."""
    try:
        text = json_text(value) if converted else _json(value)
    except Exception:
        log.warning("A tool's result of type %s can't be written as JSON", type(value).__name__, exc_info=True)
        return _json({"note": "The tool succeeded, but its result can't be written as JSON."})
    if len(text) > MAX_RESULT_CHARS:
        note = f"The tool succeeded, but its result is over the limit of {MAX_RESULT_CHARS:,} characters."
        return _json({"note": note, "start": text[:1000]})
    return text


def error_text(message: str) -> str:
    """An error as the model reads it."""
    return _json({"error": brief(message, MAX_ERROR_CHARS)})


def refusal_text(error: BaseException) -> str:
    return brief(str(error), MAX_ERROR_CHARS) or "The tool refused this call."


def cause_text(error: BaseException) -> str:
    """An exception as approvers read it."""
    return brief("".join(traceback.format_exception_only(error)).strip(), MAX_ERROR_CHARS)


def all_items(iterator: Iterator[Any]) -> list[Any]:
    items = list(islice(iterator, MAX_ITEMS + 1))
    if len(items) > MAX_ITEMS:
        raise OverflowError(f"The tool's result goes on past the limit of {MAX_ITEMS:,} items.")
    return items


def excerpt(text: str, limit: int, result_id: str | None = None, offset: int = 0) -> str:
    """`text` from `offset` on, in at most `limit` characters. If it was cut, a marker says how to read on."""
    offset = max(offset, 0)
    if len(text) - offset <= limit:
        return text[offset:]

    def marker(end: int) -> str:
        onward = f'; call read_result(result_id="{result_id}", offset={end}) for more' if result_id else ""
        return f"… [truncated at {end} of {len(text)} characters{onward}]"

    room = limit - len(marker(len(text)))
    if room < 1:
        return text[offset : offset + limit - 1] + "…"
    return text[offset : offset + room] + marker(offset + room)


def json_excerpt(text: str, limit: int) -> str:
    """Like `excerpt`, for callers that were promised JSON: a result that was cut becomes a JSON string."""
    if len(text) <= limit:
        return text
    room = limit
    while (over := len(quoted := _json(excerpt(text, room))) - limit) > 0:
        room -= (over + 1) // 2
    return quoted


def _json(value: object) -> str:
    return json_text(jsonable(value))


def jsonable(value: Any) -> Any:
    kind = type(value)
    if kind is str:
        return storable(value)
    if kind is int or kind is bool or value is None:
        return value
    if kind is list:
        return list(map(jsonable, paced(value)))
    if kind is dict:
        return _of_mapping(value)
    if isinstance(value, Enum):
        return jsonable(value.value)
    if isinstance(value, str):
        return storable(str.__str__(value))
    if isinstance(value, int):
        return int(value)
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else str(value)
    if isinstance(value, Decimal):
        return Decimal(value) if value.is_finite() else str(value)
    if isinstance(value, Mapping):
        return _of_mapping(dict(value.items()))
    return _jsonable_object(value)


def _of_mapping(value: dict[Any, Any]) -> dict[str, Any]:
    return {str(jsonable(key)): jsonable(item) for key, item in paced(value.items())}


def _jsonable_object(value: Any) -> Any:
    for method in ("model_dump", "_asdict", "tolist"):  # pydantic; named tuples and SQLAlchemy's rows; numpy
        if hasattr(type(value), method):
            return jsonable(getattr(value, method)())
    if isinstance(value, list | tuple | Set | MappingView | deque | range):
        return jsonable(list(value))  # type: ignore[arg-type]
    if inspect.iscoroutine(value):
        value.close()
    if inspect.isawaitable(value) or inspect.isasyncgen(value) or inspect.isroutine(value) or type(value) is partial:
        raise NeverRan(f"The tool's result holds a {type(value).__name__} that nothing ran.")
    if inspect.isgenerator(value) or isinstance(value, map | filter | zip):
        return jsonable(all_items(value))
    if isinstance(value, msgspec.Struct):
        return jsonable(msgspec.structs.asdict(value))
    if dataclasses.is_dataclass(value):
        return {field.name: jsonable(getattr(value, field.name)) for field in dataclasses.fields(value)}
    if hasattr(type(value), "keys"):  # sqlite3's rows
        return jsonable(dict(value))
    if isinstance(value, date | time):
        return value.isoformat()
    return jsonable(value.decode(errors="replace") if isinstance(value, bytes | bytearray) else str(value))
