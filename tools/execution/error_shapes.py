"""Whether a JSON value reports a failure, or work that is only queued. Only an unmistakable error counts as one."""

import re
from contextlib import suppress
from decimal import Decimal
from enum import IntEnum
from typing import Any

import msgspec

from ..pacing import paced


class Reading(IntEnum):
    RESULT = 0
    # It passes on an HTTP 202, as `{"status_code": 202}` and `(body, 202)` do.
    QUEUED = 1
    # It may be a failure, or a partial one. Even a tool whose errors are trusted may have acted.
    DOUBT = 2
    ERROR = 3


_ERROR_KEYS = {"error", "errors", "err", "errcode", "errorcode", "errormessage", "errormsg", "iserror", "exception"}
_NO_ERROR = re.compile(r"\W*(?:0*|200|ok|none|null|false|no errors?|success(?:ful)?|成功)\W*", re.IGNORECASE)
_SUCCESS_KEYS = {"ok", "success", "succeeded", "successful", "issuccess"}
_HTTP_KEYS = {"status", "statuscode", "httpstatus"}
_STATUS_KEYS = {*_HTTP_KEYS, "state", "result", "outcome", "code", "resultcode", "returncode"}
_GOOD_STATUSES = {"ok", "success", "succeeded", "paid", "refunded", "成功"}
_BAD_STATUSES = {"error", "fail", "failed", "failure", "declined", "失败", "错误"}
# These are also what a tool that turns down a claim returns.
_DOUBTFUL_STATUSES = {"denied", "refused", "rejected"}
_WRAPPERS = {"result", "data", "response", "body"}
_TELLING_KEYS = _ERROR_KEYS | _SUCCESS_KEYS | _STATUS_KEYS | _WRAPPERS

# A report of failure says so at once, and `re` holds the GIL for as long as it reads.
_TELLING_CHARS = 1000
_ERROR_TEXT = re.compile(
    r"""\W{0,4}(?:
        (?:error|exception|failure)\s*(?:[:!(]|\d|$) | traceback\ \( | [\w.]{1,80}(?:error|exception)\s*[:(]
        | (?:could\ not|couldn't|unable\ to|failed\ to)\b
        | (?:the\ )?(?:[a-z]+\ ){0,2}(?:failed|declined)(?:\s*[:.!(]|\s*$|\ because\b)
        | [\u4e00-\u9fff]{0,4}(?:失败|出错|错误)(?:\W|$)
    )""",
    re.IGNORECASE | re.VERBOSE,
)
# Only the first clause: what follows is often the customer's own reason, as in "Refunded 20: delivery failed".
_DOUBTFUL_TEXT = re.compile(
    r"""\W{0,4}(?:
        (?:error|exception|sorry|cannot|can't|insufficient|not\ enough|invalid)\b | 无法 | 抱歉
        | (?:[\w-]+\ ){0,6}(?<!\b0\ )(?:failed|declined|denied|not\ found|not\ enough|not\ allowed)(?:\s*[:.,!(]|\s*$)
        | \w{0,20}(?:失败|不足|不存在)(?:\W|$)
    )""",
    re.IGNORECASE | re.VERBOSE,
)
_NOT_FINAL = {"pending", "processing", "requires_action", "unknown", "not_found", "not found"}


def reading_of(value: Any) -> Reading:
    if isinstance(value, str):
        return _of_text(value)
    if isinstance(value, dict):
        return _of_object(_fields(value))
    if isinstance(value, list):
        return _of_list(value)
    return Reading.ERROR if value is False else Reading.RESULT


def shows_nothing(value: Any) -> bool:
    """Whether the answer to "did it happen?" is a search that found nothing, or something that is not final."""
    if isinstance(value, str):
        return not value or value.lower() in _NOT_FINAL
    if not isinstance(value, dict):
        return not value
    fields = _fields(value)
    found_none = any(not fields.get(key, True) for key in ("found", "exists", "data", "items", "results"))
    return not fields or found_none or any(str(fields.get(key)).lower() in _NOT_FINAL for key in ("status", "state"))


def _decoded(text: str) -> Any:
    """The object that `text` is as JSON, or None."""
    if text.lstrip().startswith("{"):
        with suppress(msgspec.MsgspecError, RecursionError):
            return msgspec.json.decode(text)
    return None


def _of_text(text: str) -> Reading:
    if (decoded := _decoded(text)) is not None:
        with suppress(RecursionError):
            return reading_of(decoded)
    start = text[:_TELLING_CHARS]
    if _ERROR_TEXT.match(start):
        return Reading.ERROR
    return Reading.DOUBT if _DOUBTFUL_TEXT.match(start) else Reading.RESULT


def _of_list(items: list[Any]) -> Reading:
    if len(items) == 2 and not isinstance(items[1], bool):
        # Pairs such as (False, "No funds"), (None, "Error: declined") and (body, 402).
        if items[0] is False or (items[0] is None and reading_of(items[1]) == Reading.ERROR):
            return Reading.ERROR
        if isinstance(items[0], dict | str) and _is_http_error(items[1]):
            return Reading.DOUBT
    # The other items may have taken effect.
    judged = (item for item in paced(items) if isinstance(item, dict) or len(items) == 1)
    worst = max(map(reading_of, judged), default=Reading.RESULT)
    if len(items) == 2 and isinstance(items[0], dict | str) and type(items[1]) is int and items[1] == 202:
        worst = max(worst, Reading.QUEUED)
    return min(worst, Reading.DOUBT)


def _of_object(fields: dict[str, Any]) -> Reading:
    worst = Reading.RESULT
    for key in _TELLING_KEYS & fields.keys():
        worst = max(worst, _of_field(key, fields[key], alone=len(fields) == 1))
    if not worst:
        return worst
    says_success = (
        any(fields.get(key) is True for key in _SUCCESS_KEYS) or str(fields.get("status")).lower() in _GOOD_STATUSES
    )
    return min(worst, Reading.DOUBT) if says_success else worst


def _of_field(key: str, value: Any, *, alone: bool) -> Reading:
    if key in _ERROR_KEYS:
        return Reading.ERROR if _names_an_error(value) else Reading.RESULT
    if key in _SUCCESS_KEYS:
        # A zero may be a count.
        return Reading.ERROR if str(value).lower() == "false" else Reading.DOUBT if value == 0 else Reading.RESULT
    if key in _HTTP_KEYS and isinstance(value, float | Decimal) and value in range(100, 600):
        value = int(value)
    if key in _STATUS_KEYS:
        word = str(value).lower() if isinstance(value, str | int) else ""
        if word in _BAD_STATUSES or (key in _HTTP_KEYS and _is_http_error(value) and word < "500"):
            return Reading.ERROR
        if key in _HTTP_KEYS and word == "202":
            return Reading.QUEUED
        is_amount = key in ("result", "outcome")
        if (
            word in _DOUBTFUL_STATUSES
            or (_is_http_error(value) and not is_amount)
            or (key == "returncode" and type(value) is int and value)
        ):
            return Reading.DOUBT
    if key in _WRAPPERS and (isinstance(value, dict) or (key == "result" and isinstance(value, str))):
        # An MCP server wraps a plain value so, with nothing beside it.
        return reading_of(value) if alone and key == "result" else min(reading_of(value), Reading.DOUBT)
    return Reading.RESULT


def _names_an_error(value: Any) -> bool:
    if isinstance(value, dict):
        return any(map(_names_an_error, value.values()))
    return bool(value) and not (isinstance(value, str | int) and _NO_ERROR.fullmatch(str(value)[:100]))


def _is_http_error(value: Any) -> bool:
    return type(value) in (int, str) and re.fullmatch("[45][0-9][0-9]", str(value)) is not None


def _fields(value: dict[Any, Any]) -> dict[str, Any]:
    return {str(key).lower().replace("_", ""): item for key, item in paced(value.items())}
