"""Fix arguments where exactly one reading exists, and put in or take out their schema's defaults."""

from decimal import Decimal
from typing import Any, Literal

from .coercion import coerce
from .keywords import Reading, Subschema, members
from .strict_json import identity, same

Defaults = Literal["fill", "strip"] | None


class Repair:
    """Passes over one call's arguments. What can't be fixed is left for the check to refuse."""

    def __init__(self, reading: Reading, defaults: Defaults = None) -> None:
        self._reading = reading
        self._defaults = defaults
        self._done: dict[tuple[int, int], tuple[object, Any]] = {}
        self._filling: set[Subschema] = set()

    def fix(self, value: Any, schema: Subschema) -> Any:
        """`value` as `schema` means it. The value given is never changed."""
        if type(value) is str or type(value) is Decimal:
            value = coerce(value, schema.kinds)
        if type(value) is not dict and type(value) is not list:
            return value
        key = id(value), id(schema)
        if key not in self._done:
            self._done[key] = value, self._container(value, schema)
        return self._done[key][1]

    def _container(self, value: Any, schema: Subschema) -> Any:
        for part in schema.parts:
            fixed: Any
            if isinstance(value, dict):
                fixed = self._object(value, part, schema.required)
            else:
                fixed = [self._member(index, item, part) for index, item in members(value)]
            # A copy would be validated anew for each union above it. A default must be a copy of the schema's own.
            if self._filling or len(fixed) != len(value) or not _has_same_members(fixed, value):
                value = fixed
            for branches in part.unions:
                value = self._choose(value, branches)
        return value

    def _member(self, key: str | int, item: Any, part: Subschema) -> Any:
        for schema in part.member(key, self._reading):
            item = self.fix(item, schema)
        return item

    def _object(self, value: dict[str, Any], part: Subschema, required: frozenset[str]) -> dict[str, Any]:
        fixed = {}
        for name, item in members(value):
            is_optional = name not in required and name in part.properties
            if not (is_optional and self._says_nothing(item, part.properties[name])):
                fixed[name] = self._member(name, item, part)
        if self._defaults == "fill":
            for name, schema in part.properties.items():
                if name not in fixed and name not in required:
                    fixed.update((name, default) for default in self._default(schema))
        return fixed

    def _says_nothing(self, item: Any, schema: Subschema) -> bool:
        if item is None and not schema.fits(None, self._reading):
            return True
        return self._defaults == "strip" and any(same(item, default) for default in _stated_default(schema))

    def _choose(self, value: Any, branches: list[Subschema]) -> Any:
        for branch in branches:
            if branch.fits(value, self._reading):
                return self.fix(value, branch)
        attempts = ((self.fix(value, branch), branch) for branch in branches)
        readings = [fixed for fixed, branch in attempts if branch.fits(fixed, self._reading)]
        return readings[0] if len(set(map(identity, readings))) == 1 else value

    def _default(self, schema: Subschema) -> list[Any]:
        """The default, as a list of one. One that its own schema refuses stands for "not given"."""
        stated = _stated_default(schema)
        if not stated or schema in self._filling:
            return []
        self._filling.add(schema)
        default = self.fix(stated[0], schema)
        self._filling.remove(schema)
        return [default] if schema.fits(default, self._reading) else []


def _has_same_members(fixed: Any, value: Any) -> bool:
    if isinstance(value, dict) and fixed.keys() != value.keys():
        return False
    return all(item is value[key] for key, item in members(fixed))


def _stated_default(schema: Subschema) -> list[Any]:
    return [part.node["default"] for part in schema.parts if "default" in part.node][:1]
