"""pydantic's validator for a type, rebuilt where it would hold the GIL for an unbounded time.

It matches a compiled pattern with `re`, which can't be stopped. And it tries every branch of a union, so a union that
refers to itself takes exponential time. The rebuilt validator gives the same values.
"""

import re
import time
from collections import Counter
from collections.abc import Callable, Mapping
from contextvars import ContextVar
from functools import cached_property, partial
from typing import Any

from pydantic import RootModel, TypeAdapter, create_model
from pydantic_core import PydanticKnownError, core_schema

from ..pacing import Pace
from ..schema.patterns import Matching, TooSlow
from ..schema.strict_json import brief
from .outline import NOT_SCHEMAS, nodes

Node = dict[str, Any]

_OBJECTS = ("definition-ref", "model", "dataclass", "typed-dict")
# Left out of the copy, since pydantic would tidy them in place, in the application's own schema.
_NOT_FOR_VALIDATION = ("computed_fields", "metadata", "serialization")
_FREE_READINGS, _READINGS_PER_VALUE, _SECONDS_FOR_READINGS = 64, 4, 0.1


class TooCostly(Exception):
    """Checking a value used up its time. It is no `ValueError`, or pydantic would go on to a union's next branch."""


class _Allowance(Matching):
    def __init__(self, whole: object = None) -> None:
        self._whole = whole
        self._deadline = time.thread_time() + _SECONDS_FOR_READINGS
        self._readings: Counter[int] = Counter()
        self._pace = Pace()

    def count_reading(self, branch: int) -> None:
        """Only a branch that is tried far more often than there are values is refused, so a large call never is."""
        self._pace.step()
        self._readings[branch] += 1
        if self._readings[branch] > self._most_readings and time.thread_time() > self._deadline:
            raise TooCostly("it can be read in too many ways to check. Send it with less nesting")

    @cached_property
    def _most_readings(self) -> int:
        found: list[Any] = [self._whole]
        for value in found:
            if type(value) in (dict, list):
                found += value.values() if type(value) is dict else value
        return _FREE_READINGS + _READINGS_PER_VALUE * len(found)


_allowance: ContextVar[_Allowance] = ContextVar("allowance")


def _current() -> _Allowance:
    # The items of an `Iterable` are checked only as they are taken, which is after the validator has returned.
    return _allowance.get(None) or _Allowance()


def bounded_validator(adapter: TypeAdapter[Any]) -> Callable[..., Any]:
    """What to call in place of `adapter.validate_python`. It may raise `TooCostly`."""
    rewriting = _Rewriting(adapter.core_schema)
    schema = rewriting.copy(adapter.core_schema, {})
    if not rewriting.changed:
        return adapter.validate_python
    rewritten = type("Rewritten", (), {"__get_pydantic_core_schema__": classmethod(lambda *_: schema)})
    holder = create_model("Bounded", __base__=RootModel, root=rewritten)
    # Only a forced rebuild reads the schemas of the models within. Otherwise their own validators are used.
    holder.model_rebuild(force=True)
    return partial(_validate, holder)


def _validate(holder: Any, value: Any, *, strict: bool) -> Any:
    token = _allowance.set(_Allowance(value))
    try:
        return holder.model_validate(value, strict=strict).root
    finally:
        _allowance.reset(token)


class _Rewriting:
    def __init__(self, schema: Mapping[str, Any]) -> None:
        self._definitions = {node["ref"]: node for node in nodes(schema) if "ref" in node}
        self.changed = False

    def copy(self, value: Any, config: Node) -> Any:
        if type(value) in (list, tuple):
            return type(value)(self.copy(item, config) for item in value)
        if not isinstance(value, dict):
            return value
        if not isinstance(value.get("type"), str):
            return {key: self.copy(item, config) for key, item in value.items()}
        config = value.get("config", config)
        kept = (key for key in value if key not in _NOT_FOR_VALIDATION)
        node = {key: value[key] if key in NOT_SCHEMAS else self.copy(value[key], config) for key in kept}
        if node["type"] == "str" and _is_matched_by_re(node, config):
            self.changed = True
            return _with_bounded_pattern(node, config)
        if node["type"] == "union" and any(each["type"] in _OBJECTS for each in nodes(node)):
            self.changed = True
            node["choices"] = list(map(self._guarded, node["choices"]))
        return node

    def _guarded(self, choice: Any) -> Any:
        schema, label = choice if isinstance(choice, tuple) else (choice, None)
        target: Any = self._definitions.get(schema.get("schema_ref"), schema)
        label = label or getattr(target.get("cls"), "__name__", target["type"])
        enter = partial(_enter, id(schema), *_demands(target))
        return core_schema.no_info_before_validator_function(enter, schema), label


def _is_matched_by_re(node: Node, config: Node) -> bool:
    engine = node.get("regex_engine", config.get("regex_engine"))
    return "pattern" in node and (isinstance(node["pattern"], re.Pattern) or engine == "python-re")


def _with_bounded_pattern(node: Node, config: Node) -> Any:
    pattern, ref = re.compile(node.pop("pattern")), node.pop("ref", None)
    # pydantic changes the case only after it has matched.
    lower, upper = (node.get(option, config.get(f"str_{option}")) for option in ("to_lower", "to_upper"))

    def match(text: str) -> str:
        try:
            if not _current().matches(pattern, text):
                raise PydanticKnownError("string_pattern_mismatch", {"pattern": pattern.pattern})
        except TooSlow:
            raise TooCostly(f"expected text matching {brief(pattern.pattern, 200)}, which took too long") from None
        return text.lower() if lower else text.upper() if upper else text

    plain: Any = node | {"to_lower": False, "to_upper": False}
    return core_schema.no_info_after_validator_function(match, plain, ref=ref)


def _demands(node: Node) -> tuple[list[str], dict[str, list[str]]]:
    """The keys that an object must have to fit this branch, and the texts that some keys must hold."""
    required: list[str] = []
    tags: dict[str, list[str]] = {}
    # It stops at the application's code, if that runs first and so could change the object.
    while node["type"] in ("model", "dataclass", "function-after") and not node.get("custom_init"):
        node = node["schema"]
    stated = node["fields"] if node["type"] in ("model-fields", "dataclass-args", "typed-dict") else {}
    for name, field in stated.items() if isinstance(stated, dict) else ((each["name"], each) for each in stated):
        if "validation_alias" in field or field.get("init") is False or "on_error" in field["schema"]:
            continue
        has_default = field["schema"]["type"] == "default"
        if not has_default and field.get("required", node.get("total", True)):
            required.append(name)
        expected = (field["schema"]["schema"] if has_default else field["schema"]).get("expected")
        if expected and all(isinstance(text, str) for text in expected):
            tags[name] = expected
    return required, tags


def _enter(branch: int, required: list[str], tags: dict[str, list[str]], value: Any) -> Any:
    """Runs before each branch of a union."""
    if type(value) is dict:
        # pydantic would check all that lies within, even though the branch is lost already.
        for key in required:
            if key not in value:
                raise ValueError(f"{key} is required")
        for key, texts in tags.items():
            if type(value.get(key)) is str and value[key] not in texts:
                raise ValueError(f"{key} should be {' or '.join(map(repr, texts))}")
    if type(value) in (dict, list):
        _current().count_reading(branch)
    return value
