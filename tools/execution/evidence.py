"""What a tool's return value says about whether it acted. The same holds for plain, LangChain and MCP tools."""

import asyncio
import concurrent.futures
import inspect
import io
from collections.abc import AsyncIterator, Iterator
from contextlib import suppress
from typing import Any, Literal, NamedTuple

from ...storage.values import exact_json
from ..errors import ToolError
from ..pacing import is_large, paced
from ..returns import Accepted, HandOff
from .caller import in_thread, running_loop
from .error_shapes import Reading, reading_of
from .results import MAX_ITEMS, NeverRan, all_items, jsonable, refusal_text, result_text

Kind = Literal["done", "accepted", "queued", "error", "doubt"]

_HANDED_OFF = {"status": "A person will take this conversation over."}

# Where a library's own result object says how it went.
_TELLING = ("ok", "success", "is_success", "error", "errors", "status", "returncode")
_KINDS: dict[Reading, Kind] = {
    Reading.RESULT: "done",
    Reading.QUEUED: "queued",
    Reading.DOUBT: "doubt",
    Reading.ERROR: "error",
}


class Returned(NamedTuple):
    """`text` is the result as JSON. An `error` means that nothing happened only if the tool's errors are trusted.

    `queued` is a service's HTTP 202, where `accepted` is the tool's own word.
    """

    kind: Kind
    text: str
    handoff: str | None = None


def read_return(value: Any) -> Any:
    """A `Returned`, or something to await whose value comes here in turn. Work that the tool left undone is done."""
    if isinstance(value, Returned) or inspect.isawaitable(value):
        return value
    if isinstance(value, concurrent.futures.Future):
        return _result_of(value)
    if isinstance(value, AsyncIterator):
        return _items_of(value)
    # The work is done, even if its result can't be measured or no thread can be had.
    with suppress(Exception):
        if running_loop() and is_large(value):
            return in_thread(lambda: read_value(value))
    return read_value(value)


def read_value(value: Any) -> Returned:
    """`read_return`, here and now, for a value with nothing to await."""
    if isinstance(value, Iterator) and not isinstance(value, io.IOBase):
        value = all_items(value)
    if isinstance(value, HandOff):
        return Returned("done", result_text(_HANDED_OFF), jsonable(value.summary))
    if isinstance(value, Accepted):
        return Returned("accepted", result_text(value.result))
    if isinstance(value, BaseException):
        # Any other exception means no more when it is returned than when it is raised.
        return Returned(
            "error" if isinstance(value, ToolError) else "doubt", result_text({"error": refusal_text(value)})
        )
    if status := _http_status(value):
        return _of_response(value, status)
    try:
        plain = jsonable(value)
    except NeverRan as error:
        return Returned("doubt", result_text({"error": str(error)}))
    except Exception:
        return Returned("doubt" if isinstance(value, dict) and value.get("error") else "done", result_text(value))
    is_opaque = isinstance(plain, str) and not isinstance(value, str | bytes)
    kind = _KINDS[reading_of(_attributes(value) if is_opaque else plain)]
    if isinstance(value, list | tuple):
        within = {_kind_of_item(item) for item in paced(value) if type(item) not in (dict, str, int, float)}
        if within & {"doubt", "error"}:
            kind = "doubt"
        elif "queued" in within and kind == "done":
            kind = "queued"
    return Returned(kind, result_text(plain, converted=True))


def _kind_of_item(item: object) -> Kind:
    """What an item of a list says that its JSON no longer does."""
    if isinstance(item, (BaseException, Accepted)):
        return "doubt"
    status = _http_status(item)
    return _of_response(item, status).kind if status else "done"


def _of_response(response: Any, status: int) -> Returned:
    if status >= 300:
        # A server that fails or redirects may have acted first.
        return Returned("error" if 400 <= status < 500 else "doubt", result_text({"error": f"HTTP {status}"}))
    try:
        body = exact_json(response.content)
        kind = _KINDS[reading_of(body)]
    except Exception:  # The body may be unread, or no JSON.
        body, kind = response, "done"
    return Returned("queued" if status == 202 and kind == "done" else kind, result_text(body))


def _attributes(value: object) -> Any:
    with suppress(Exception):
        found = {name: getattr(value, name) for name in _TELLING if hasattr(value, name)}
        return jsonable({name: item for name, item in found.items() if not callable(item)})
    return {}


def _http_status(value: object) -> int:
    """The status of any library's HTTP response, and 0 for anything else."""
    if isinstance(value, (dict, str, list)) or not hasattr(value, "headers"):
        return 0
    status = getattr(value, "status_code", None) or getattr(value, "status", None)
    return status if isinstance(status, int) else 0


async def _result_of(future: concurrent.futures.Future[Any]) -> Any:
    return await asyncio.wrap_future(future)


async def _items_of(iterator: AsyncIterator[Any]) -> list[Any]:
    items = []
    async for item in iterator:
        items.append(item)
        if len(items) > MAX_ITEMS:
            break
    return all_items(iter(items))
