"""From a call to `Arguments`, and from those to the values that run. One routine makes both, so they can't differ."""

import logging
from collections.abc import Collection, Iterator
from typing import Any, Literal, NamedTuple

from msgspec.structs import replace

from .arguments import Arguments, Path
from .edits import apply_edit
from .errors import BadCall
from .schema.keywords import members
from .schema.parameters import Schema
from .schema.strict_json import plain, same
from .signatures.showing import CannotShow, Showing
from .signatures.signature import Signature

SchemaDefaults = Literal["hinted", "passed", "shown"]
"""What becomes of a schema's defaults: the hints apply them, we pass them, or we only show what the tool will apply."""

log = logging.getLogger("signoff.tools")


class _Built(NamedTuple):
    values: Any
    shown: dict[str, Any]
    showing: Showing


class Reader:
    """Reads the calls of one tool.

    Args:
        name: The tool's name, for messages.
        schema: What a call must fit.
        signature: What makes typed values of a call.
        defaults: What becomes of the schema's defaults.
        has_effect: False for a read. Nobody approves one, so its values need not come out the same twice.
    """

    def __init__(
        self, name: str, schema: Schema, signature: Signature, defaults: SchemaDefaults, *, has_effect: bool
    ) -> None:
        self._name = name
        self._schema = schema
        self._signature = signature
        self._defaults = defaults
        self._has_effect = has_effect
        # The hints may have patterns that the schema does not show. An enum may have a `_missing_`.
        outline = signature.outline
        self.is_quick = schema.is_simple and not (outline.runs_code or outline.has_pattern or outline.enums)

    def read(self, given: dict[str, Any], pinned: Collection[Path] = ()) -> Arguments:
        """The arguments of a parsed call, in which the values at `pinned` are defaults from an earlier reading."""
        return self._read(self._check(given), set(pinned))

    def _read(self, given: dict[str, Any], pinned: set[Path]) -> Arguments:
        built = self._build(given, pinned)
        may_differ = built.showing.varying or (self._signature.outline.runs_code and built.shown != given)
        asked = None
        if may_differ and self._has_effect:
            pins, settled, built = self._settle(given, built, pinned)
            if pins:
                asked = self._schema.with_defaults(given)
                given, pinned = settled, pinned | pins
        left_out = [*built.showing.left_out, *pinned]
        return Arguments(
            built.shown,
            given,
            asked,
            defaults=tuple(_outermost(built.shown, (), set(left_out))) if left_out else (),
            secrets=tuple(dict.fromkeys([*built.showing.secrets, *self._schema.passwords(built.shown)])),
        )

    def read_again(self, stored: Arguments, *, same_schema: bool) -> Arguments:
        # Whether other names are taken depends on the function too, so only listed ones can pass unchecked.
        is_valid = same_schema and stored.given.keys() <= self._schema.names.keys()
        again = self._read(stored.given if is_valid else self._check(stored.given), set(stored.defaults))
        return again if stored.asked is None else replace(again, asked=stored.asked)

    def read_edit(self, edited: dict[str, Any], before: Arguments) -> Arguments:
        return self.read(*apply_edit(edited, self._schema.without_defaults(edited), before))

    def values(self, arguments: Arguments) -> Any:
        """New typed values for the tool. Raises `BadCall` unless they are what `arguments` show."""
        if self._has_effect:
            built = self._build(arguments.given, set(arguments.defaults))
            if not same(built.shown, arguments.shown):
                raise BadCall(f"The arguments of {self._name} now come out differently from what was approved.")
            if not built.showing.used_up:
                return built.values
        return self._convert(self._passed(arguments.given))

    def _check(self, given: dict[str, Any]) -> dict[str, Any]:
        return self._schema.check(given, defaults_count=self._defaults == "passed")

    def _passed(self, given: dict[str, Any]) -> dict[str, Any]:
        return self._schema.with_defaults(given) if self._defaults == "passed" else given

    def _convert(self, passed: dict[str, Any]) -> Any:
        try:
            return self._signature.convert(passed, secret=self._schema.has_secrets)
        except BadCall:
            raise
        except Exception as error:
            raise self._fault("a default of it could not be made", error) from None

    def _build(self, given: dict[str, Any], pinned: set[Path]) -> _Built:
        passed = self._passed(given)
        filled = [] if passed is given else list(_added(given, passed, ()))
        values = self._convert(passed)
        showing = Showing(self._signature.outline, pinned.union(filled))
        try:
            shown = self._signature.show(values, passed, showing)
            if shown != given:
                shown = plain(shown)  # What the tool's own code made keeps to the limits too.
        except Exception as error:
            if isinstance(error, BadCall) and not isinstance(error, CannotShow):
                raise
            if self._has_effect:
                raise self._fault("its validators make a value that can't be shown", error) from None
            shown = plain(passed)
        if self._defaults == "shown":
            sent, shown = shown, self._schema.with_defaults(shown)
            filled = [] if shown is sent else list(_added(sent, shown, ()))
        showing.left_out += filled
        return _Built(values, shown, showing)

    def _settle(
        self, given: dict[str, Any], first: _Built, pinned: set[Path]
    ) -> tuple[set[Path], dict[str, Any], _Built]:
        """Write the defaults that can vary into the call, so that it gives the same values each time."""
        left_out = set(first.showing.left_out)

        def attempt(pins: set[Path]) -> tuple[dict[str, Any], _Built | None]:
            settled = _pin(given, first.shown, (), pins, left_out) if pins else given
            try:
                # `given` has passed the schema already.
                return settled, self._build(self._check(settled) if pins else given, pinned | pins)
            except BadCall:
                return settled, None

        pins = set(first.showing.varying)
        settled, second = attempt(pins)
        if second and same(second.shown, first.shown):
            return pins, settled, second
        # A validator changes a factory's value once that is given, or makes a fresh value itself.
        second = self._build(given, pinned)
        if same(second.shown, first.shown):
            return set(), given, first
        pins = {path for path in left_out if not same(_at(first.shown, path), _at(second.shown, path))}
        (settled, third), (_, fourth) = attempt(pins), attempt(pins)
        if third and fourth and same(third.shown, fourth.shown):
            return pins, settled, third
        raise self._fault("its validators give another value each time")

    def _fault(self, cause: str, error: Exception | None = None) -> BadCall:
        """A refusal that only the developer can put an end to, so it is logged."""
        # An exception of the application's may quote a secret.
        trace = None if self._schema.has_secrets else error
        log.error("A call of %s was refused: %s. Do that inside the function.", self._name, cause, exc_info=trace)
        return BadCall(f"{self._name} can't be used with these arguments: {cause}.")


def _added(given: Any, filled: Any, path: Path) -> Iterator[Path]:
    """Where `filled` has a default that `given` lacks."""
    if isinstance(filled, dict | list):
        for key, item in members(filled):
            if isinstance(given, dict) and key not in given:
                yield (*path, key)
            else:
                yield from _added(given[key], item, (*path, key))


def _outermost(shown: Any, path: Path, paths: set[Path]) -> Iterator[Path]:
    """Those of `paths` that `shown` has and that lie within no other, in its order."""
    for key, item in members(shown):
        if (*path, key) in paths:
            yield (*path, key)
        elif isinstance(item, dict | list):
            yield from _outermost(item, (*path, key), paths)


def _pin(given: Any, shown: Any, path: Path, pins: set[Path], left_out: set[Path]) -> Any:
    """`given` with what `shown` has at `pins`. Within such a value, what was left out stays left out."""
    if isinstance(given, list) and isinstance(shown, list) and len(given) == len(shown):
        return [_pin(item, shown[index], (*path, index), pins, left_out) for index, item in enumerate(given)]
    if not (isinstance(given, dict) and isinstance(shown, dict)):
        return given
    settled = dict(given)
    for key, item in shown.items():
        if key in given:
            settled[key] = _pin(given[key], item, (*path, key), pins, left_out)
        elif (*path, key) in pins:
            settled[key] = _without(item, (*path, key), pins, left_out)
    return settled


def _without(value: Any, path: Path, pins: set[Path], left_out: set[Path]) -> Any:
    if isinstance(value, list):
        return [_without(item, (*path, index), pins, left_out) for index, item in enumerate(value)]
    if not isinstance(value, dict):
        return value
    kept = [key for key in value if (*path, key) in pins or (*path, key) not in left_out]
    return {key: _without(value[key], (*path, key), pins, left_out) for key in kept}


def _at(value: Any, path: Path) -> Any:
    try:
        for step in path:
            value = value[step]
    except (LookupError, TypeError):
        return None
    return value
