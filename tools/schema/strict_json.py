"""From what a model sent to plain JSON values, exactly and within limits."""

import json
import re
import sys
from collections import Counter
from collections.abc import Hashable, Mapping
from decimal import Decimal, DecimalException
from typing import Any

from ..arguments import Path as Path
from ..errors import BadCall
from ..pacing import paced

MAX_CHARS = 1_000_000
MAX_VALUES = 50_000
MAX_DEPTH = 32
MAX_DIGITS = 400

KINDS = frozenset({"string", "integer", "number", "boolean", "array", "object", "null"})
UNSTORABLE = re.compile("[\x00\ud800-\udfff]")

_LARGEST = Decimal(sys.float_info.max)
_TOO_LONG = f"The arguments are longer than the limit of {MAX_CHARS:,} characters. Send less at a time."
_TOO_MANY = f"The arguments hold more than the limit of {MAX_VALUES:,} values. Send less at a time."
_TOO_DEEP = f"The arguments are nested deeper than the limit of {MAX_DEPTH} levels."
_OUT_OF_RANGE = f"expected a finite number between -1e308 and 1e308, of at most {MAX_DIGITS} digits"
_KIND_OF_TYPE = {str: "string", Decimal: "number", bool: "boolean", list: "array", dict: "object"}


def parse(raw: object) -> dict[str, Any]:
    """Read JSON text or a mapping into a new dict whose fractions are `Decimal`, or raise `BadCall`."""
    if raw is None:
        return {}
    for _ in ("as sent", "encoded twice"):
        if isinstance(raw, str):
            raw = decode(raw) if raw.strip() else {}
    if not isinstance(raw, (dict, Mapping)):
        raise BadCall('The arguments must be one JSON object, such as {"name": "value"}.')
    arguments: dict[str, Any] = plain(raw)
    return arguments


def decode(text: str) -> Any:
    """Strict `json.loads`: no key twice and no number through a float. Pass the result to `plain`."""
    if len(text) > MAX_CHARS:
        raise BadCall(_TOO_LONG)
    try:
        return _decoder.decode(text)
    except json.JSONDecodeError as error:
        fault = f"{error.msg.removesuffix(' at')} at character {error.pos}"
        raise BadCall(f"The arguments are not valid JSON ({fault}). Send one complete JSON object.") from None
    except RecursionError:
        raise BadCall(_TOO_DEEP) from None
    except (ValueError, DecimalException):
        raise BadCall(f"A number is out of range: {_OUT_OF_RANGE}.") from None


def plain(root: object) -> Any:
    """A copy made only of JSON's types, each value fit to be stored and shown."""
    return _Copy().of(root, ())


class _Copy:
    _chars = 0
    _values = 1

    def of(self, value: object, path: Path) -> Any:
        if isinstance(value, str):
            return self._text(value, path)
        if value is None or value is True or value is False:
            return value
        if isinstance(value, (int, Decimal, float)):
            return exact_number(value, path)
        if len(path) >= MAX_DEPTH:
            raise BadCall(_TOO_DEEP)
        if isinstance(value, (list, tuple)):
            self._count(len(value))
            return [self.of(item, (*path, index)) for index, item in enumerate(paced(value))]
        if isinstance(value, (dict, Mapping)):
            self._count(len(value))
            return {self._text(key, path): self.of(item, (*path, key)) for key, item in paced(value.items())}
        raise BadCall(f"{place(path)}: expected a JSON value, got a Python {type(value).__name__}.")

    def _count(self, values: int) -> None:
        self._values += values
        if self._values > MAX_VALUES:
            raise BadCall(_TOO_MANY)

    def _text(self, value: object, path: Path) -> str:
        if not isinstance(value, str):
            raise BadCall(f"{place(path)}: expected a JSON value, got a key that is a Python {type(value).__name__}.")
        self._chars += len(value)
        if self._chars > MAX_CHARS:
            raise BadCall(_TOO_LONG)
        found = None if value.isascii() and "\0" not in value else UNSTORABLE.search(value)
        if found:
            raise BadCall(f"{place(path)}: text may not hold the character U+{ord(found[0]):04X}.")
        return str.__str__(value)


def kind_of(value: object) -> str:
    """The JSON Schema type of a parsed value."""
    return "integer" if is_whole(value) else _KIND_OF_TYPE.get(type(value), "null")


def is_whole(value: object) -> bool:
    """Whether JSON Schema calls `value` an integer, as it does 10.0."""
    return type(value) is int or (isinstance(value, Decimal) and value == int(value))


def identity(value: Any) -> Hashable:
    """Equal for values that JSON calls equal: 1 and 1.0, but not 1 and true."""
    if type(value) is dict:
        return frozenset([(key, identity(item)) for key, item in paced(value.items())])
    if type(value) is list:
        return tuple(map(identity, paced(value)))
    return (bool, value) if type(value) is bool else value


def same(one: Any, other: Any) -> bool:
    """Whether JSON calls two values equal."""
    return bool(one == other) and identity(one) == identity(other)


def place(path: Path) -> str:
    """Name a field as the model would write it: `items[0].sku`."""
    steps = (f"[{step}]" if isinstance(step, int) else f".{brief(step, 60)}" for step in path)
    return "".join(steps).removeprefix(".") or "arguments"


def brief(text: str, limit: int) -> str:
    """Outside text made fit for a message: storable, and at most `limit` characters."""
    return UNSTORABLE.sub("\ufffd", text if len(text) <= limit else text[: limit - 1] + "…")


def exact_number(value: int | float | Decimal, path: Path) -> int | Decimal:
    """`value` as it reads back from JSON, or `BadCall` if it is out of range."""
    if isinstance(value, int):
        if value.bit_length() < sys.float_info.max_exp or abs(value) <= sys.float_info.max:
            return int(value)
    else:
        number = Decimal(float.__repr__(value)) if isinstance(value, float) else value
        if number.is_finite() and number.copy_abs() <= _LARGEST and number.adjusted() >= -324:
            _, digits, exponent = number.as_tuple()
            if len(digits) <= MAX_DIGITS:
                # 1e3 is shown to an approver as 1000.
                return number if int(exponent) < 0 else int(number)
    raise BadCall(f"{place(path)}: {_OUT_OF_RANGE}.")


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found = dict(pairs)
    if len(found) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise BadCall(f"{place((key,))}: given twice. Give each key once.")
    return found


_decoder = json.JSONDecoder(parse_float=Decimal, parse_constant=Decimal, object_pairs_hook=_object)
