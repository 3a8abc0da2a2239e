"""Arguments cut to fit a row of a list. A row may say less than the whole, but never makes it look smaller."""

import re
from decimal import Decimal
from typing import Any

import msgspec

from ...storage.values import json_text
from ..phrases import Phrase
from .values import columns

MAX_NAMES, MAX_VALUES, MAX_CHARS = 6, 6, 60

_NUMBER = re.compile(r"-?[0-9]{1,40}(?:\.[0-9]{1,40})?")
_LIKE_JSON = re.compile(r'null|true|false|\[\]|\{\}|".*', re.DOTALL)


class Summary(msgspec.Struct, frozen=True):
    """`parts` are names with their values as text. `whole` says whether they hold every value in full."""

    parts: list[tuple[str, str]]
    whole: bool


def summarise(args: dict[str, Any]) -> Summary:
    """The values of a list's items stand together under one name, such as `items[].amount`."""
    groups: dict[str, list[Any]] = {}
    for name, values in columns([args]) if args else ():
        groups.setdefault(name, []).extend(values)
    names = list(groups)
    if len(names) > MAX_NAMES:
        # Either every number is shown or none is, so that a small one never stands for a large one.
        numeric = [name for name in names if any(map(_is_number, groups[name]))]
        rest = [name for name in groups if name not in numeric] if len(numeric) <= MAX_NAMES else []
        names = (numeric + rest)[:MAX_NAMES] if len(numeric) <= MAX_NAMES else []
    parts = [(_clipped(name), _listed(groups[name])) for name in names]
    if hidden := sum(len(values) for name, values in groups.items() if name not in names):
        parts.append(("", Phrase("values not shown: {count}", count=f"{hidden:,}")))
    return Summary(parts, not hidden and all(map(_fits, groups.values())))


def plain(value: object) -> str:
    """Text as it is, unless it could be taken for something else: then, like any other value, as JSON."""
    if isinstance(value, str) and value and value == value.strip() and not _LIKE_JSON.fullmatch(value):
        return value
    return json_text(value)


def _listed(values: list[Any]) -> str:
    if len(values) <= MAX_VALUES:
        return ", ".join(plain(value) if _is_number(value) else _clipped(plain(value)) for value in values)
    count = f"{len(values):,}"
    if all(map(_is_number, values)):
        largest = max(values, key=lambda value: Decimal(value).copy_abs())
        return Phrase("{count} values, up to {largest}", count=count, largest=plain(largest))
    return Phrase("{count} values", count=count)


def _fits(values: list[Any]) -> bool:
    return len(values) <= MAX_VALUES and all(_is_number(value) or len(plain(value)) <= MAX_CHARS for value in values)


def _is_number(value: Any) -> bool:
    return type(value) in (int, Decimal) or (isinstance(value, str) and bool(_NUMBER.fullmatch(value)))


def _clipped(text: str) -> str:
    short = text if len(text) <= MAX_CHARS else f"{text[: MAX_CHARS - 1]}…"
    return short.replace("\r\n", " ").replace("\n", " ").replace("\t", " ")
