"""Read a call's arguments against a JSON Schema, with nothing else to go on."""

import json
from collections.abc import Collection, Hashable, Iterator, Mapping
from decimal import Decimal
from itertools import chain
from typing import Any

from ..arguments import OWN_DEFAULT, Path
from ..errors import BadCall
from ..pacing import paced
from .coercion import forms_of, kinds
from .dialects import as_draft_2020
from .error_messages import complaints, faults, refuse, undeclared
from .keywords import Excused, Reading, Subschema, members, unwrap
from .patterns import TooSlow
from .repair import Defaults, Repair
from .strict_json import MAX_DEPTH, brief, identity, is_whole, parse, plain
from .validation import check_schema, follow, reachable

__all__ = ["Schema", "parse"]

# With these, or with a longer schema, even a short call can take long to check.
_COSTLY = {"pattern", "patternProperties", "format", "$ref", "$dynamicRef"}
_SIMPLE_CHARS = 5000


class Schema:
    """A tool's parameters.

    Args:
        parameters: The JSON Schema of an object, in any common dialect. Raises `ValueError` if it is not usable.
        hidden: Names that the runtime fills in. They are taken out of the schema, and refused as arguments.
        takes_extras: Whether the tool could take a name that the schema does not list.
        has_secrets: Whether the arguments can hold a secret that the schema does not mark as a password.
    """

    def __init__(
        self,
        parameters: Mapping[str, Any],
        *,
        hidden: Collection[str] = (),
        takes_extras: bool = True,
        has_secrets: bool = False,
    ) -> None:
        try:
            # For a model's provider, with fractions as floats. `root` is the same with exact numbers.
            self.parameters = _of_an_object(as_draft_2020(parameters))
            self.hidden_found = _hide(self.parameters, hidden)
            text = json.dumps(self.parameters)
            self.root: dict[str, Any] = json.loads(text, parse_float=Decimal)
            check_schema(self.root)
        except (TypeError, AttributeError, RecursionError) as error:
            raise ValueError(str(error)) from None
        self._schema = Subschema(self.root, self.root, {})
        self._forms = forms = list(forms_of(self.root, self.root))
        self.names = dict.fromkeys(
            name for form in forms for name in (*form.get("properties", ()), *form.get("required", ()))
        )
        self._hidden = hidden
        self._patterns = [pattern for form in forms for pattern in form.get("patternProperties", ())]
        self._is_open = takes_extras and any(self._invites_extras(form) for form in forms)
        nodes = reachable(self.root, follow)
        self._has_defaults = any("default" in node for node in nodes)
        self._has_passwords = any(node.get("format") == "password" for node in nodes)
        self.has_secrets = has_secrets or self._has_passwords
        self.is_simple = len(text) <= _SIMPLE_CHARS and not any(node.keys() & _COSTLY for node in nodes)

    def read(self, raw: object, before: Mapping[str, Any] | None = None) -> dict[str, Any]:
        """The arguments repaired, with defaults, and valid. Else `BadCall`.

        Args:
            raw: JSON text or a mapping.
            before: For an edit, what was shown. A value that the edit leaves alone passes as it is, since the tool's
                own code may have made one that a caller could not send.
        """
        arguments = parse(raw)
        with _Checking() as reading:
            untouched = set(_values(before, ())) if before else set()
            excused = {
                fault.path
                for fault in faults(arguments, self._schema, reading)
                if (_shape(fault.path), identity(fault.value)) in untouched
                or (fault.value == OWN_DEFAULT and "default" not in fault.schema.node)
            } - {()}
        if not excused:
            return self.with_defaults(self.check(arguments, defaults_count=True))
        checked = self.check(_excuse(arguments, (), excused), defaults_count=True)
        filled: dict[str, Any] = unwrap(self.with_defaults(checked))
        return filled

    def check(self, arguments: dict[str, Any], *, defaults_count: bool = False) -> dict[str, Any]:
        """Parsed arguments repaired and valid, with nothing added. Else `BadCall`.

        With `defaults_count`, they may rely on the schema's defaults to be valid.
        """
        with _Checking() as reading:
            unknown = {name: None for name in arguments if name not in self.names and not self._takes(name, reading)}
            if unknown:
                arguments = {name: value for name, value in arguments.items() if name not in unknown}
            # In valid arguments, the only thing to repair is 10.0 for an integer.
            fixed = arguments
            valid = not _has_whole_decimal(arguments) and self._schema.fits(arguments, reading)
            if not valid:
                fixed = self._repair(arguments, reading)
                valid = self._schema.fits(fixed, reading) or (defaults_count and self.with_defaults(fixed) is not fixed)
            if unknown or not valid:
                found = () if valid else faults(fixed, self._schema, reading)
                wrong = complaints(found, quote_values=not self.has_secrets)
                refuse(chain(wrong, (undeclared(name, self.names) for name in unknown)))
            return fixed

    def with_defaults(self, arguments: dict[str, Any]) -> dict[str, Any]:
        """`arguments` with the schema's defaults, unless those break a rule such as "either this or that"."""
        if not self._has_defaults:
            return arguments
        with _Checking() as reading:
            filled = self._repair(arguments, reading, "fill")
            return filled if filled != arguments and self._schema.fits(filled, reading) else arguments

    def without_defaults(self, arguments: dict[str, Any]) -> dict[str, Any]:
        """`arguments` without each optional value that equals its default."""
        with _Checking() as reading:
            stripped: dict[str, Any] = Repair(reading, "strip").fix(arguments, self._schema)
            return stripped

    def passwords(self, arguments: dict[str, Any]) -> list[Path]:
        """Where `arguments` hold a value whose format is, or may be, "password"."""
        if not self._has_passwords:
            return []
        with _Checking() as reading:
            return list(self._passwords(arguments, [self._schema], (), reading))

    def takes_text(self, name: str) -> bool:
        """Whether `name` is a parameter that can be text."""
        return any("string" in kinds(form.get("properties", {}).get(name, False), self.root) for form in self._forms)

    def _repair(self, arguments: dict[str, Any], reading: Reading, defaults: Defaults = None) -> dict[str, Any]:
        repair = Repair(reading, defaults)
        # Repeated until nothing changes: a default can move a value into another branch of a union.
        for _ in range(MAX_DEPTH):
            fixed: dict[str, Any] = repair.fix(arguments, self._schema)
            if fixed == arguments:
                return fixed
            plain(unwrap(fixed))  # Decoded text and defaults keep to the limits too.
            arguments = fixed
        raise BadCall("The arguments have more than one reading. Give every value explicitly.")

    def _takes(self, name: str, reading: Reading) -> bool:
        if name in self._hidden:
            return False
        return self._is_open or any(reading.matches(pattern, name) for pattern in self._patterns)

    def _invites_extras(self, form: dict[str, Any]) -> bool:
        # Generators write a bare "true" beside any list of names, so that alone invites nothing.
        extras = form.get("additionalProperties", False)
        return not (self.names or self._patterns) if extras in (True, {}) else bool(extras)

    def _passwords(self, value: Any, schemas: list[Subschema], path: Path, reading: Reading) -> Iterator[Path]:
        forms = dict.fromkeys(form for schema in schemas for form in schema.forms)
        if isinstance(value, dict | list):
            for key, item in members(value):
                children = [child for form in forms for child in form.member(key, reading)]
                yield from self._passwords(item, children, (*path, key), reading)
        elif value not in (None, OWN_DEFAULT) and any(form.node.get("format") == "password" for form in forms):
            yield path


class _Checking(Reading):
    """A reading from which only `BadCall` escapes."""

    def __enter__(self) -> Reading:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if isinstance(error, TooSlow):
            pattern = brief(str(error), 200)
            raise BadCall(
                f"Invalid arguments. Expected text matching {pattern}, which took too long to check."
            ) from None
        if isinstance(error, Exception) and not isinstance(error, BadCall):
            raise BadCall("The arguments could not be checked against the tool's schema.") from error


def _of_an_object(schema: dict[str, Any]) -> dict[str, Any]:
    stated = schema.get("type", "object")
    if "object" not in (stated if isinstance(stated, list) else [stated]):
        raise ValueError('its type must be "object"')
    # PHP writes an empty object as [].
    properties = schema.get("properties") or {}
    if not isinstance(properties, dict):
        raise ValueError("properties must map each name to a schema")
    return {"type": "object", "properties": {}, **schema} | {"type": "object", "properties": properties}


def _hide(root: dict[str, Any], hidden: Collection[str]) -> set[str]:
    """Take these parameters out of the schema. Returns those that it had."""
    found = set()
    for form in list(forms_of(root, root)) if hidden else ():
        for name in hidden:
            if form.get("properties", {}).pop(name, None) is not None:
                found.add(name)
            if name in form.get("required", ()):
                form["required"].remove(name)
    return found


def _has_whole_decimal(value: Any) -> bool:
    if type(value) is dict or type(value) is list:
        return any(map(_has_whole_decimal, paced(value.values() if type(value) is dict else value)))
    return type(value) is Decimal and is_whole(value)


def _values(value: Any, shape: Path) -> Iterator[tuple[Path, Hashable]]:
    yield shape, identity(value)
    if isinstance(value, dict | list):
        for key, item in members(value):
            yield from _values(item, _shape((*shape, key)))


def _shape(path: Path) -> Path:
    """`path` whichever item of a list it leads through, since an edit may move them."""
    return tuple(0 if isinstance(step, int) else step for step in path)


def _excuse(value: Any, path: Path, excused: set[Path]) -> Any:
    if path in excused:
        return Excused(value)
    if isinstance(value, dict):
        return {key: _excuse(item, (*path, key), excused) for key, item in value.items()}
    if isinstance(value, list):
        return [_excuse(item, (*path, index), excused) for index, item in enumerate(value)]
    return value
