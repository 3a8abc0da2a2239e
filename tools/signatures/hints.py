"""A type hint as a JSON Schema for the model, and as a typed value for the function."""

import math
import re
from collections.abc import Iterator, Mapping
from decimal import Decimal
from typing import Any

from pydantic import TypeAdapter, ValidationError
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

from ..arguments import MASK, Path
from ..errors import BadCall
from ..pacing import paced
from ..schema.strict_json import brief, place
from ..schema.validation import walk
from .bounds import TooCostly, bounded_validator
from .outline import SECRET_TYPES, Outline, holds_secret

# pydantic lists all faults or none, and holds the GIL meanwhile.
_MAX_FAULTS = 10_000


class Hint:
    """One type."""

    def __init__(self, annotation: Any) -> None:
        self.adapter: TypeAdapter[Any] = TypeAdapter(annotation)
        self.outline = Outline(self.adapter.core_schema)
        self._validator = bounded_validator(self.adapter)

    def convert(self, value: Any, path: Path = (), *, secret: bool = False) -> Any:
        """A new value of this type, or `BadCall` with the bare complaints. With `secret`, they quote no value."""
        try:
            return self._validate(copy(value, exact=self.outline.has_decimal))
        except ValidationError as error:
            if error.error_count() > _MAX_FAULTS:
                raise BadCall(
                    f"{place(path)}: {error.error_count():,} values are wrong; send a few to see why"
                ) from None
            complaints = []
            for fault in error.errors(include_url=False, include_input=False)[:5]:
                message = fault["msg"].removeprefix("Value error, ")
                message = _without(value, message) if secret else message
                complaints.append(f"{place((*path, *fault['loc']))}: {brief(message, 200)}")
            raise BadCall("; ".join(complaints)) from None
        except TooCostly as error:
            raise BadCall(f"{place(path)}: {error}") from None
        except Exception as error:
            raise BadCall(f"{place(path)}: the tool can't take this value") from (None if secret else error)

    def _validate(self, value: Any) -> Any:
        # The JSON Schema has been strict already, and a date can only arrive as text.
        try:
            return self._validator(value, strict=False)
        except ValidationError as error:
            # An enum's or a literal's 0.1 is a float, which equals no Decimal.
            faults = error.errors(include_url=False, include_context=False) if self.outline.has_float_choice else []
            choices = [fault["input"] for fault in faults if fault["type"] in ("enum", "literal_error")]
            floats = {id(choice) for choice in choices if isinstance(choice, Decimal)}
            if not floats:
                raise
        return self._validator(_with_floats(value, floats), strict=False)


def json_schemas(hints: Mapping[str, Hint]) -> dict[str, Any]:
    """The schema of an object with these properties."""
    inputs: Any = [(name, "validation", hint.adapter) for name, hint in hints.items()]
    found, shared = TypeAdapter.json_schemas(inputs, schema_generator=_Generator)
    return _tidy({"type": "object", "properties": {name: found[name, "validation"] for name in hints}, **shared})


def json_schema(hint: Hint) -> dict[str, Any]:
    """The schema of one model."""
    return _tidy(hint.adapter.json_schema(schema_generator=_Generator))


def copy(value: Any, *, exact: bool) -> Any:
    """A copy in which, unless `exact`, each fraction is a float if that loses nothing."""
    if type(value) is dict:
        return {key: copy(item, exact=exact) for key, item in paced(value.items())}
    if type(value) is list:
        return [copy(item, exact=exact) for item in paced(value)]
    if not exact and type(value) is Decimal and Decimal(repr(float(value))) == value:
        return float(value)
    return value


class _Generator(GenerateJsonSchema):
    # An approver is told of such a default in each call.
    ignored_warning_kinds = GenerateJsonSchema.ignored_warning_kinds | {"non-serializable-default"}

    def decimal_schema(self, schema: core_schema.DecimalSchema) -> JsonSchemaValue:
        # pydantic's own is "number or string", with the bounds on the number only.
        rules: dict[str, Any] = dict(schema)
        if (places := rules.get("decimal_places")) is not None:
            rules.setdefault("multiple_of", Decimal(1).scaleb(-places))
        bounds = {keyword: rules[name] for name, keyword in self.ValidationsMapping.numeric.items() if name in rules}
        return {"type": "number"} | {key: int(n) if n == int(n) else float(n) for key, n in bounds.items()}

    def default_schema(self, schema: core_schema.WithDefaultSchema) -> JsonSchemaValue:
        default = schema.get("default")
        is_secret = isinstance(default, SECRET_TYPES) or (default is not None and holds_secret(schema))
        if is_secret or (isinstance(default, float | Decimal) and not math.isfinite(default)):
            return self.generate_inner(schema["schema"])
        return super().default_schema(schema)


def _tidy(schema: dict[str, Any]) -> dict[str, Any]:
    for node in walk(schema):
        node.pop("title", None)
        if node is not schema and ("properties" in node or "patternProperties" in node):
            # pydantic would drop an unknown field in silence, and may match an unknown key with no bound on its time.
            node.setdefault("additionalProperties", False)
    return schema


def _with_floats(value: Any, ids: set[int]) -> Any:
    if isinstance(value, dict):
        return {key: _with_floats(item, ids) for key, item in value.items()}
    if isinstance(value, list):
        return [_with_floats(item, ids) for item in value]
    return copy(value, exact=id(value) not in ids)


def _without(value: Any, message: str) -> str:
    """A validator's message, with stars wherever it quotes a part of `value`."""
    quoted = {text for text in _texts(value) if text and text in message}
    for text in sorted(quoted, key=len, reverse=True):
        # A short text turns up in any sentence by chance.
        edge = r"\b" if len(text) < 4 and text.isalnum() else ""
        message = re.sub(f"{edge}{re.escape(text)}{edge}", MASK, message)
    return message


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts(item)
    elif isinstance(value, str):
        yield from (value, value.strip(), repr(value)[1:-1])
    elif isinstance(value, int | Decimal):
        yield str(value)
