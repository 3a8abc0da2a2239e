"""What pydantic's core schema says of a type: the fields of its classes, and whether it holds secrets or runs code."""

from collections.abc import Iterator, Mapping
from enum import Enum
from typing import Any, NamedTuple

from pydantic import Secret, SecretBytes, SecretStr
from pydantic_core import PydanticUndefined

SECRET_TYPES = (Secret, SecretStr, SecretBytes)

# These hold the application's own values, or say how to write a value rather than how to read one.
NOT_SCHEMAS = {"computed_fields", "config", "custom_error_context", "default", "expected", "metadata", "serialization"}
_CONSTANT_FACTORIES = (dict, frozenset, list, set, tuple)


class Field(NamedTuple):
    """A field of a model, dataclass or typed dict, or a parameter of a function."""

    name: str
    # What a caller names it.
    key: str
    schema: Mapping[str, Any]
    default: Any = PydanticUndefined
    factory: Any = None
    is_secret: bool = False

    @property
    def may_vary(self) -> bool:
        """Whether its default can differ from call to call."""
        return self.factory is not None and self.factory not in _CONSTANT_FACTORIES


class Outline:
    """The types within some core schemas."""

    def __init__(self, *schemas: Mapping[str, Any]) -> None:
        self.fields: dict[type, list[Field]] = {}
        self._definitions: dict[str, dict[str, Any]] = {}
        self._typed_dicts: dict[int, list[list[Field]]] = {}
        self.enums: set[type[Enum]] = set()
        self.has_decimal = self.has_float_choice = self.has_pattern = self.has_secrets = self.runs_code = False
        for node in nodes(schemas):
            kind = node["type"]
            if "ref" in node:
                self._definitions[node["ref"]] = node
            if kind in ("model", "dataclass"):
                self.fields[node["cls"]] = _fields(node)
                # Its __init__, its hooks and its defaults are the application's code.
                self.runs_code = True
            elif kind == "enum":
                self.enums.add(node["cls"])
            choices = [*node.get("expected", ()), *(member.value for member in node.get("members", ()))]
            self.has_float_choice |= any(isinstance(choice, float) for choice in choices)
            self.has_decimal |= kind == "decimal"
            self.has_secrets |= _makes_secret(node)
            self.has_pattern |= "pattern" in node
            self.runs_code |= "function" in node or "default_factory" in node or callable(node.get("discriminator"))

    def typed_dicts(self, field: Field) -> list[list[Field]]:
        """The fields of each typed dict that `field` can hold, since a dict does not say which type it has."""
        if id(field.schema) not in self._typed_dicts:
            self._typed_dicts[id(field.schema)] = list(self._nearest_typed_dicts(field.schema, set()))
        return self._typed_dicts[id(field.schema)]

    def _nearest_typed_dicts(self, schema: object, seen: set[str]) -> Iterator[list[Field]]:
        for node in nodes(schema, skip=NOT_SCHEMAS | {"definitions", "fields"}):
            if node["type"] == "typed-dict":
                yield _fields(node)
            elif node["type"] == "definition-ref" and node["schema_ref"] not in seen:
                seen.add(node["schema_ref"])
                yield from self._nearest_typed_dicts(self._definitions.get(node["schema_ref"]), seen)


def holds_secret(schema: Mapping[str, Any]) -> bool:
    """Whether a core schema makes a secret, leaving aside the definitions that it refers to."""
    return any(map(_makes_secret, nodes(schema)))


def nodes(value: object, skip: set[str] = NOT_SCHEMAS) -> Iterator[dict[str, Any]]:
    if isinstance(value, list | tuple):
        for item in value:
            yield from nodes(item, skip)
    elif isinstance(value, dict):
        # Otherwise it maps names to fields, or tags to choices.
        is_schema = isinstance(value.get("type"), str)
        if is_schema:
            yield value
        for key, item in value.items():
            if not (is_schema and key in skip):
                yield from nodes(item, skip)


def _makes_secret(node: dict[str, Any]) -> bool:
    function = node.get("function")
    if isinstance(function, type):
        return issubclass(function, SECRET_TYPES)
    # Secret[T] leaves no trace in the schema but the functions that it defines.
    return getattr(function, "__qualname__", "").startswith(f"{Secret.__name__}.")


def _fields(owner: dict[str, Any]) -> list[Field]:
    by_alias = owner.get("config", {}).get("validate_by_alias", True)
    node = owner
    while node["type"] not in ("model-fields", "dataclass-args", "typed-dict"):
        if "schema" not in node or node.get("root_model"):
            return []
        node = node["schema"]
    stated = node["fields"]
    named = stated.items() if isinstance(stated, dict) else ((field["name"], field) for field in stated)
    return [
        Field(
            name,
            key=_alias(field.get("validation_alias") if by_alias else None) or name,
            schema=field["schema"],
            default=field["schema"].get("default", PydanticUndefined),
            factory=field["schema"].get("default_factory"),
            is_secret=holds_secret(field["schema"]),
        )
        for name, field in named
    ]


def _alias(alias: Any) -> str | None:
    """The name that pydantic puts in the JSON Schema: of several choices, the first that is no path."""
    if isinstance(alias, list):
        choices = (choice for choice in alias if isinstance(choice, list) and len(choice) == 1)
        return next((choice[0] for choice in choices if isinstance(choice[0], str)), None)
    return alias if isinstance(alias, str) else None
