"""How values are written into columns."""

import os
import time
from decimal import Decimal
from typing import TypeVar, cast

import msgspec

T = TypeVar("T")

# The largest value of an `Integer` column or parameter on PostgreSQL.
MAX_INTEGER = 2**31 - 1

# Crockford's base 32: no letters that people misread.
_ALPHABET = "0123456789ABCDEFGHJKMNPQRSTVWXYZ"
_PAIRS = [first + second for first in _ALPHABET for second in _ALPHABET]


def _plain_text(value: object) -> str:
    if isinstance(value, str):
        return str.__str__(value)
    raise TypeError(f"a Python {type(value).__name__} is not JSON")


json_bytes = msgspec.json.Encoder(decimal_format="number", enc_hook=_plain_text).encode
exact_json = msgspec.json.Decoder(float_hook=Decimal).decode


def json_text(value: object) -> str:
    """JSON in which a `Decimal` is a number with every digit; `exact_json` reads it back."""
    return json_bytes(value).decode()


def storable(text: str) -> str:
    """`text` with U+FFFD for what a database or a provider would refuse: NUL and lone surrogates."""
    if text.isascii() and "\0" not in text:
        return str.__str__(text)
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace").replace("\0", "\ufffd")


def new_id(prefix: str) -> str:
    """An id that sorts by time and can't be guessed."""
    number = time.time_ns() // 1_000_000 << 80 | int.from_bytes(os.urandom(10))
    return f"{prefix}_" + "".join([_PAIRS[number >> shift & 1023] for shift in range(120, -1, -10)])


def new_token() -> str:
    """Tells one holder of a lease from another."""
    return os.urandom(12).hex()


def json_copy(value: T) -> T:
    """A deep copy of JSON values, several times quicker than `copy.deepcopy`."""
    if isinstance(value, dict):
        return cast(T, {key: json_copy(item) for key, item in value.items()})
    if isinstance(value, list):
        return cast(T, [json_copy(item) for item in value])
    return value
