"""jsonschema's validator for draft 2020-12, extended where it would be inexact or take unbounded time."""

from collections.abc import Callable, Hashable, Iterator
from contextvars import ContextVar
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import Any

import referencing
from jsonschema import Draft202012Validator, ValidationError, validators

from ..pacing import paced
from .coercion import forms_of, kinds, parts
from .formats import FORMATS
from .patterns import Matching
from .strict_json import identity, is_whole
from .validation import Node, follow

Errors = Iterator[ValidationError]

# The schema `false`, spelt out: jsonschema does not say where a value stands that `false` refuses.
NOTHING: dict[str, Any] = {"type": []}


@dataclass(frozen=True, eq=False)
class Excused:
    """A value that fits every schema."""

    value: Any


def unwrap(value: Any) -> Any:
    """`value` with each `Excused` in it as it was."""
    if type(value) is dict:
        return {key: unwrap(item) for key, item in value.items()}
    if type(value) is list:
        return list(map(unwrap, value))
    return value.value if type(value) is Excused else value


class Reading(Matching):
    """What has been learnt about one call's values."""

    def __init__(self) -> None:
        # Without this, a union that refers to itself takes exponential time. Holding a value keeps its id its own.
        self.verdicts: dict[tuple[int, int], tuple[object, bool]] = {}


# jsonschema hands a keyword's function nothing of ours.
_current: ContextVar["tuple[Subschema, Reading]"] = ContextVar("reading")


class Subschema:
    """One node of a schema, with its validator."""

    def __init__(self, node: Node, root: Node, known: "dict[int, Subschema]") -> None:
        self.node: dict[str, Any] = node if isinstance(node, dict) else {} if node else NOTHING
        self.root = root
        self._known = known
        known[id(node)] = self

    def at(self, node: Node) -> "Subschema":
        """Another node of the same schema."""
        return self._known.get(id(node)) or Subschema(node, self.root, self._known)

    @cached_property
    def kinds(self) -> frozenset[str]:
        return kinds(self.node, self.root)

    @cached_property
    def parts(self) -> "list[Subschema]":
        """This schema, and each that must hold along with it."""
        return [self, *map(self.at, list(parts(self.node, self.root))[1:])]

    @cached_property
    def forms(self) -> "list[Subschema]":
        """The `parts`, and each branch of their unions and conditions."""
        return [self, *map(self.at, list(forms_of(self.node, self.root))[1:])]

    @cached_property
    def unions(self) -> "list[list[Subschema]]":
        return [list(map(self.at, self.node[keyword])) for keyword in ("anyOf", "oneOf") if keyword in self.node]

    @cached_property
    def properties(self) -> "dict[str, Subschema]":
        return {name: self.at(node) for name, node in self.node.get("properties", {}).items()}

    @cached_property
    def required(self) -> frozenset[str]:
        return frozenset(name for part in self.parts for name in part.node.get("required", ()))

    @cached_property
    def target(self) -> "Subschema":
        """What its `$ref` points at."""
        return self.at(follow(self.node["$ref"], self.root))

    @cached_property
    def choices(self) -> frozenset[Hashable]:
        """The `identity` of each value in its `enum`."""
        return frozenset(map(identity, self.node["enum"]))

    @cached_property
    def validator(self) -> Any:
        # With an empty registry, jsonschema fetches nothing.
        return _Validator(self.node, registry=referencing.Registry())

    def errors(self, value: Any, reading: Reading) -> Errors:
        """Each way in which `value` breaks this schema. They are found one at a time."""
        found = self.validator.iter_errors(value)
        while error := self._next(found, reading):
            yield error

    def fits(self, value: Any, reading: Reading) -> bool:
        key = id(value), id(self)
        if key not in reading.verdicts:
            reading.verdicts[key] = value, self._next(self.validator.iter_errors(value), reading) is None
        return reading.verdicts[key][1]

    def member(self, key: str | int, reading: Reading) -> "list[Subschema]":
        """The schemas that this one gives for a property or an item."""
        node = self.node
        if isinstance(key, int):
            if "prefixItems" in node and key < len(node["prefixItems"]):
                return [self.at(node["prefixItems"][key])]
            return [self.at(node["items"])] if "items" in node else []
        found = [self.properties[key]] if key in self.properties else []
        if "patternProperties" in node:
            found += [self.at(child) for text, child in node["patternProperties"].items() if reading.matches(text, key)]
        if not found and "additionalProperties" in node:
            return [self.at(node["additionalProperties"])]
        return found

    def _next(self, found: Errors, reading: Reading) -> ValidationError | None:
        token = _current.set((self, reading))
        try:
            for error in found:
                if type(error.instance) is not Excused:
                    return error
            return None
        finally:
            _current.reset(token)


def members(value: dict[str, Any] | list[Any]) -> Iterator[tuple[Any, Any]]:
    """Each key or index, with its value."""
    return iter(paced(value.items())) if isinstance(value, dict) else enumerate(paced(value))


def _keyword(kind: str | None, holds: Callable[[Any, Any, Subschema, Reading], object]) -> Callable[..., Errors]:
    """A keyword for values of this JSON type, or of any. `holds` takes its rule first, then the value."""

    def validate(validator: Any, rule: Any, value: Any, node: Node) -> Errors:
        if kind is None or validator.is_type(value, kind):
            schema, reading = _current.get()
            if not holds(rule, value, schema.at(node), reading):
                yield ValidationError("")

    return validate


def _reference(validator: Any, rule: str, value: Any, node: Node) -> Errors:
    schema, reading = _current.get()
    target = schema.at(node).target
    if not target.fits(value, reading):
        yield from target.validator.iter_errors(value)


def _type(validator: Any, rule: str | list[str], value: Any, node: Node) -> Errors:
    for kind in (rule,) if isinstance(rule, str) else rule:
        if validator.is_type(value, kind):
            return
    yield ValidationError("")


def _descend(value: Any, key: str | int, node: Node) -> Errors:
    """The errors of one member. jsonschema's own `descend` builds a new validator for each."""
    schema, _ = _current.get()
    for error in schema.at(node).validator.iter_errors(value[key]):
        error.path.appendleft(key)
        yield error


def _properties(validator: Any, rule: dict[str, Node], value: Any, node: Node) -> Errors:
    for key in rule if isinstance(value, dict) else ():
        if key in value:
            yield from _descend(value, key, rule[key])


def _prefix_items(validator: Any, rule: list[Node], value: Any, node: Node) -> Errors:
    for index, child in enumerate(rule[: len(value)] if isinstance(value, list) else ()):
        yield from _descend(value, index, child)


def _items(validator: Any, rule: Node, value: Any, node: Any) -> Errors:
    for index in paced(range(len(node.get("prefixItems", ())), len(value))) if isinstance(value, list) else ():
        yield from _descend(value, index, rule)


def _pattern_properties(validator: Any, rule: dict[str, Node], value: Any, node: Node) -> Errors:
    _, reading = _current.get()
    for key in paced(value) if isinstance(value, dict) else ():
        for pattern, child in rule.items():
            if reading.matches(pattern, key):
                yield from _descend(value, key, child)


def _additional_properties(validator: Any, rule: Node, value: Any, node: Any) -> Errors:
    _, reading = _current.get()
    named, patterns = node.get("properties", ()), node.get("patternProperties", ())
    for key in paced(value) if isinstance(value, dict) else ():
        if key not in named and not any(reading.matches(pattern, key) for pattern in patterns):
            yield from _descend(value, key, rule)


def _unevaluated(rule: Node, value: Any, schema: Subschema, reading: Reading) -> bool:
    evaluated = set(_evaluated(value, schema, reading))
    return all(key in evaluated or schema.at(rule).fits(item, reading) for key, item in members(value))


def _evaluated(value: Any, schema: Subschema, reading: Reading) -> Iterator[str | int]:
    """The members of `value` that `schema`, or one that it applies to `value`, says something about."""
    is_list = isinstance(value, list)
    contained = schema.at(schema.node.get("contains", False) if is_list else False)
    yield from (key for key, item in members(value) if schema.member(key, reading) or contained.fits(item, reading))
    for other in _applied(value, schema, reading):
        if ("unevaluatedItems" if is_list else "unevaluatedProperties") in other.node:
            yield from (key for key, _ in members(value))
        else:
            yield from _evaluated(value, other, reading)


def _applied(value: Any, schema: Subschema, reading: Reading) -> Iterator[Subschema]:
    node = schema.node
    if "$ref" in node:
        yield schema.target
    yield from map(schema.at, node.get("allOf", ()))
    if "if" in node:
        taken = ("if", "then") if schema.at(node["if"]).fits(value, reading) else ("else",)
        yield from (schema.at(node[keyword]) for keyword in taken if keyword in node)
    if isinstance(value, dict):
        yield from (schema.at(child) for name, child in node.get("dependentSchemas", {}).items() if name in value)
    yield from (branch for branches in schema.unions for branch in branches if branch.fits(value, reading))


def _verdicts(branches: list[Node], value: Any, schema: Subschema, reading: Reading) -> Iterator[bool]:
    return (schema.at(branch).fits(value, reading) for branch in branches)


def _has_format(name: str, text: str, _: Subschema, reading: Reading) -> bool:
    return name not in FORMATS or FORMATS[name].fits(text, reading)


def _names_fit(rule: Node, names: dict[str, Any], schema: Subschema, reading: Reading) -> bool:
    return all(schema.at(rule).fits(name, reading) for name in names)


_OVERRIDES = {
    # jsonschema matches patterns with `re`, which can't be stopped.
    "pattern": _keyword("string", lambda pattern, text, _, reading: reading.matches(pattern, text)),
    "patternProperties": _pattern_properties,
    "additionalProperties": _additional_properties,
    "unevaluatedProperties": _keyword("object", _unevaluated),
    # Its own take quadratic time.
    "enum": _keyword(None, lambda _, value, schema, __: identity(value) in schema.choices),
    "uniqueItems": _keyword("array", lambda rule, items, *_: not rule or len(set(map(identity, items))) == len(items)),
    "unevaluatedItems": _keyword("array", _unevaluated),
    # Its own take exponential time in a schema that refers to itself.
    "$ref": _reference,
    "anyOf": _keyword(None, lambda *case: any(_verdicts(*case))),
    "oneOf": _keyword(None, lambda *case: sum(_verdicts(*case)) == 1),
    # Its own write the whole value into a message that nobody reads.
    "type": _type,
    # Its own are slow, and their errors don't say where the fault is.
    "properties": _properties,
    "prefixItems": _prefix_items,
    "items": _items,
    "propertyNames": _keyword("object", _names_fit),
    # Its own fails on a long Decimal, and checks formats only if other packages happen to be installed.
    "multipleOf": _keyword("number", lambda step, number, *_: Fraction(number) % Fraction(step) == 0),
    "format": _keyword("string", _has_format),
}
_TYPES = Draft202012Validator.TYPE_CHECKER.redefine("integer", lambda _, value: is_whole(value))
_Validator = validators.extend(Draft202012Validator, _OVERRIDES, type_checker=_TYPES)  # type: ignore[no-untyped-call]
