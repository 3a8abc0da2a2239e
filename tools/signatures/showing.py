"""The very values that a tool gets, as JSON.

They are read off the objects themselves. pydantic's own dump would go through the application's serializers, which can
rename, hide or change a field.
"""

import base64
import dataclasses
import re
from collections import deque
from collections.abc import Callable, Collection, Iterator, Mapping, Set
from contextlib import suppress
from datetime import date, time, timedelta
from decimal import Decimal
from enum import Enum
from functools import lru_cache
from itertools import islice
from typing import Any
from uuid import UUID

from pydantic import BaseModel, TypeAdapter
from pydantic_core import to_jsonable_python

from ...storage.values import json_text
from ..arguments import OWN_DEFAULT, Path
from ..errors import BadCall
from ..pacing import paced
from ..schema.strict_json import MAX_DEPTH, MAX_VALUES, UNSTORABLE, exact_number, identity, place
from .outline import SECRET_TYPES, Field, Outline

UNKNOWN: Any = object()
"""In place of what the caller gave, for a value that a default or a validator made."""

# The text of a value from one of these says all of it: a URL, a path, an address.
_TEXTUAL_PACKAGES = {"fractions", "ipaddress", "pathlib", "pydantic", "pydantic_core", "zoneinfo"}

_adapter: Callable[[type], TypeAdapter[Any]] = lru_cache(maxsize=256)(TypeAdapter)


class CannotShow(BadCall):
    """A value that JSON can't carry."""

    def __init__(self, value: object, path: Path) -> None:
        super().__init__(f"{place(path)}: the tool makes a {type(value).__name__} of this, which can't be shown.")


class Showing:
    """One walk over a call's typed values, beside the JSON that they were made from.

    Args:
        outline: The types that the tool's hints name.
        filled: Where that JSON holds a default rather than the caller's value. A model's field there is marked unset.
    """

    def __init__(self, outline: Outline, filled: Collection[Path] = ()) -> None:
        self._outline = outline
        self._filled = filled
        self._in_default = False
        self._field: Field | None = None
        self.left_out: list[Path] = []
        # The part of `left_out` that a factory made.
        self.varying: list[Path] = []
        self.secrets: list[Path] = []
        # Showing an iterator uses it up.
        self.used_up = False

    def value(self, value: Any, given: Any, path: Path) -> Any:
        """`value` as JSON. It is written as it was `given`, where that means the same."""
        kind = type(value)
        if kind is str or kind is int or kind is bool or value is None:
            return value
        if kind is Decimal:
            return given if value is given else exact_number(value, path)
        if len(path) > MAX_DEPTH:
            raise CannotShow(value, path)
        if kind is list:
            return self._items(value, given, path)
        if kind is dict:
            return self._mapping(value, given, path)
        if kind in self._outline.fields:
            return self._instance(value, self._outline.fields[kind], given, path)
        if isinstance(value, Enum):
            # An enum that no hint names is a sentinel, whose value means nothing.
            if self._in_default and kind not in self._outline.enums and not isinstance(value, str | int):
                raise CannotShow(value, path)
            return self.value(value.value, given, path)
        if isinstance(value, float | Decimal | int):
            number = exact_number(value, path)
            return given if type(given) in (int, Decimal) and given == number else number
        if isinstance(value, SECRET_TYPES):
            if self._in_default:
                raise CannotShow(value, path)
            self.secrets.append(path)
            return self.value(value.get_secret_value(), given, path)
        text = _text(value, given)
        return self._other(value, given, path) if text is None else text

    def fields(
        self, values: Mapping[str, Any], fields: list[Field], given: Any, path: Path, named: set[str] | None = None
    ) -> dict[str, Any]:
        """The `values` of these fields, by the names that a caller uses. `named` is a model's set of set fields."""
        shown = {}
        is_known = type(given) is dict
        enclosing = self._field
        for field in fields:
            self._field = field
            key = field.key
            if is_known and key not in given and field.name in given and all(f.key != field.name for f in fields):
                key = field.name
            if field.name not in values:
                # A dataclass takes an InitVar, and does not keep it.
                if is_known and key in given and named is None:
                    shown[key] = self.value(given[key], given[key], (*path, key))
                continue
            value, here = values[field.name], (*path, key)
            if is_known and key in given:
                shown[key] = self.value(value, given[key], here)
                if named is not None and here in self._filled:
                    named.discard(field.name)
            elif is_known or (named is not None and field.name not in named):
                shown[key] = self._left_out(value, field, here, named)
            else:
                shown[key] = self.value(value, UNKNOWN, here)
        self._field = enclosing
        return shown

    def _left_out(self, value: Any, field: Field, path: Path, named: set[str] | None) -> Any:
        self.left_out.append(path)
        if named is None:
            is_default = field.factory is not None or type(value) is type(field.default)
        else:
            is_default = field.name not in named
        if not is_default:
            return self.value(value, UNKNOWN, path)  # A validator filled it in.
        if field.is_secret and isinstance(value, str | bytes):
            return OWN_DEFAULT
        was_in_default, self._in_default = self._in_default, True
        varying = len(self.varying)
        try:
            shown = self.value(value, UNKNOWN, path)
        except BadCall:
            del self.varying[varying:]
            return OWN_DEFAULT
        finally:
            self._in_default = was_in_default
        if field.may_vary:
            self.varying.append(path)
        return shown

    def _items(self, items: Any, given: Any, path: Path) -> list[Any]:
        if type(given) is not list or len(given) != len(items):
            given = [UNKNOWN] * len(items)
        return [self.value(item, given[index], (*path, index)) for index, item in enumerate(paced(items))]

    def _set(self, items: Set[Any], given: Any, path: Path) -> list[Any]:
        """In the order given, and otherwise in one that is the same in every process."""
        places = {identity(item): index for index, item in enumerate(given if type(given) is list else ())}

        def position(item: Any) -> tuple[int, str]:
            shown = Showing(self._outline).value(item, UNKNOWN, path)
            return places.get(identity(shown), MAX_VALUES), json_text(shown)

        return self._items(sorted(items, key=position), given, path)

    def _mapping(self, value: Mapping[Any, Any], given: Any, path: Path) -> dict[str, Any]:
        sent = given if type(given) is dict else {}
        if len(value) < len(sent):
            raise BadCall("Some keys of an object would be lost or merged. Give each declared key once.")
        for fields in self._outline.typed_dicts(self._field) if self._field else ():
            if value.keys() <= {field.name for field in fields} and sent.keys() <= {field.key for field in fields}:
                return self.fields(value, fields, given, path)
        shown = {}
        for key, item in paced(value.items()):
            text = key if type(key) is str else self._key(key, path)
            shown[text] = self.value(item, sent.get(text, UNKNOWN), (*path, text))
        if len(shown) < len(value):
            raise CannotShow(value, path)
        return shown

    def _key(self, key: object, path: Path) -> str:
        # With the mapping's own path, a secret key makes all of the mapping a secret.
        shown = self.value(key, UNKNOWN, path)
        return shown if isinstance(shown, str) else json_text(shown)

    def _instance(self, value: Any, fields: list[Field], given: Any, path: Path) -> Any:
        if not isinstance(value, BaseModel):
            names = (field.name for field in dataclasses.fields(value))
            values = {name: getattr(value, name) for name in names if hasattr(value, name)}
            shown = self.fields(values, fields, given, path)
            known = {field.name for field in fields}
            extras = {name: item for name, item in _attributes(value).items() if name not in known}
            # An attribute that __post_init__ or a cache adds is derived. Only what the caller sent is an extra.
            extras = {name: extras[name] for name in extras if type(given) is dict and name in given}
        elif value.__pydantic_root_model__:
            return self.value(vars(value)["root"], given, path)
        else:
            shown = self.fields(vars(value), fields, given, path, value.model_fields_set)
            extras = value.model_extra or {}
        for name, item in extras.items():
            if name in shown:
                raise CannotShow(value, path)
            sent = given.get(name, UNKNOWN) if type(given) is dict else UNKNOWN
            shown[name] = self.value(item, sent, (*path, name))
        return shown

    def _other(self, value: Any, given: Any, path: Path) -> Any:
        if isinstance(value, Mapping):
            return self._mapping(value, given, path)
        if isinstance(value, Set):
            return self._set(value, given, path)
        if isinstance(value, list | tuple | deque):
            return self._items(value, given, path)
        if self._in_default and not isinstance(value, tuple(self._outline.fields)):
            raise CannotShow(value, path)
        if isinstance(value, BaseModel):
            return self._instance(value, _model_fields(type(value)), given, path)
        if isinstance(value, Iterator):
            self.used_up = True
            return self._items(list(islice(value, MAX_VALUES + 1)), given, path)
        attributes = _attributes(value)
        if attributes:
            return {name: self.value(item, UNKNOWN, (*path, name)) for name, item in attributes.items()}
        kind: Any = type(value)
        if kind.__str__ is object.__str__ and kind.__repr__ is object.__repr__:
            raise CannotShow(value, path)
        return str(value)


def _text(value: Any, given: Any) -> str | None:
    """The text that stands for `value`, if it is of a type that JSON writes as text."""
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, date | time | timedelta | UUID):
        text: str = to_jsonable_python(value)
        if type(given) is str and given != text:
            # "+00:00" and "Z" are the same moment.
            with suppress(Exception):
                if to_jsonable_python(_adapter(type(value)).validate_python(given)) == text:
                    return given
        return text
    if isinstance(value, bytes | bytearray):
        with suppress(UnicodeDecodeError):
            if not UNSTORABLE.search(value.decode()):
                return value.decode()
        return base64.b64encode(value).decode()
    if isinstance(value, re.Pattern):
        return str(value.pattern)
    kind: Any = type(value)
    if kind.__module__.partition(".")[0] not in _TEXTUAL_PACKAGES or isinstance(value, BaseModel | Iterator):
        return None
    # pydantic's sentinels have no text of their own.
    return None if kind.__str__ is object.__str__ else str(value)


def _attributes(value: object) -> dict[str, Any]:
    slots = (getattr(owner, "__slots__", ()) for owner in type(value).__mro__)
    names = [*getattr(value, "__dict__", ()), *(name for each in slots for name in each)]
    return {name: getattr(value, name) for name in names if not name.startswith("_") and hasattr(value, name)}


@lru_cache(maxsize=256)
def _model_fields(model: type[BaseModel]) -> list[Field]:
    """For a model that a validator made, and that no hint names."""
    return Outline(_adapter(model).core_schema).fields[model]
