"""One tool, described once."""

import inspect
import math
import re
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field
from datetime import timedelta
from functools import cached_property, partial
from typing import Any, Literal, TypedDict, Unpack, get_args

from pydantic import BaseModel

from ..storage.values import json_text
from .arguments import Arguments
from .context import ToolContext
from .effects import is_gated
from .reading import Reader, SchemaDefaults
from .schema.parameters import Schema, parse
from .signatures.signature import KEY, ModelSignature, Signature, read_docstring, takes

__all__ = ["Effect", "Options", "ToolContext", "ToolSpec", "describe", "describe_source"]

Effect = Literal["read", "write", "money", "delete", "permission"]
Hook = Callable[[dict[str, Any], ToolContext], object]

MIN_RESULT_CHARS, DEFAULT_RESULT_CHARS = 20, 2000


class Options(TypedDict, total=False):
    """What `register` takes."""

    name: str
    description: str
    parameters: Mapping[str, Any]
    label: str
    effect: Effect | None
    idempotent: bool
    key_lifetime: timedelta
    timeout: float
    attempts: int
    max_result_chars: int
    fill_from_user: str | Iterable[str]
    check: Hook | None
    preview: Hook | None
    reconcile: Hook | None
    trust_errors: bool
    examples: str | Iterable[str]
    needs: str | Iterable[str]


@dataclass(frozen=True, eq=False, kw_only=True)
class ToolSpec:
    """A registered tool: what the model is told, what people see, and how it is run.

    `func` is the function. Each other attribute is the option of `Registry.register` with that name.
    """

    name: str
    description: str
    parameters: dict[str, Any] = field(repr=False)
    label: str
    effect: Effect | None = None
    idempotent: bool = False
    key_lifetime: timedelta = timedelta(hours=24)
    timeout: float = 10
    attempts: int = 3
    max_result_chars: int = DEFAULT_RESULT_CHARS
    fill_from_user: tuple[str, ...] = ()
    check: Hook | None = None
    preview: Hook | None = None
    reconcile: Hook | None = None
    trust_errors: bool = False
    examples: tuple[str, ...] = ()
    needs: tuple[str, ...] = ()
    func: Callable[..., Any] = field(repr=False)
    _signature: Signature = field(repr=False)
    _schema: Schema = field(repr=False)
    _reader: Reader = field(repr=False)

    @property
    def gated(self) -> bool:
        """Whether a call needs approval unless a policy says otherwise."""
        return is_gated(self.effect)

    @property
    def repeatable(self) -> bool:
        """Whether a call may be tried again."""
        return self.effect == "read" or self.idempotent

    @cached_property
    def definition(self) -> dict[str, Any]:
        """The tool as OpenAI's API takes it. Shared, so don't change it."""
        function = {"name": self.name, "description": self.description, "parameters": self.parameters}
        return {"type": "function", "function": function}

    @cached_property
    def stored_schema(self) -> str:
        """The schema with every default in it, as JSON text. An action keeps it, for checking edits."""
        defaults = self._signature.defaults
        properties = {
            name: {"default": defaults[name], **node} if name in defaults and isinstance(node, dict) else node
            for name, node in self._schema.root["properties"].items()
        }
        settings = {name: {"const": value, "default": value} for name, value in self._signature.settings.items()}
        return json_text(self._schema.root | {"properties": properties | settings})

    @property
    def has_secrets(self) -> bool:
        """Whether any parameter can hold a secret."""
        return self._schema.has_secrets

    @property
    def reads_quickly(self) -> bool:
        """Whether `read` of a short call runs neither the application's code nor anything slow."""
        return self._reader.is_quick

    def read(self, raw: object, user_message: str = "") -> Arguments:
        """A call's arguments, checked. Raises `BadCall`.

        Args:
            raw: The model's JSON text, or a mapping.
            user_message: What `fill_from_user` fills in.
        """
        given = parse(raw)
        if self.fill_from_user and user_message.strip():
            given = parse(given | {name: user_message for name in self.fill_from_user if _blank(given.get(name))})
        return self._reader.read(given)

    def read_again(self, stored: Arguments, schema: str | None = None) -> Arguments:
        """What arguments come to under today's code. Raises `BadCall`.

        Args:
            stored: What an earlier reading gave.
            schema: The `stored_schema` that they passed then. If it is still the same, they need not pass it again.
        """
        return self._reader.read_again(stored, same_schema=schema == self.stored_schema)

    def read_edit(self, edited: dict[str, Any], before: Arguments) -> Arguments:
        """The arguments for `edited`, an approver's version of `before.shown`. Raises `BadCall`."""
        return self._reader.read_edit(parse(edited), before)

    def bind(self, arguments: Arguments, context: ToolContext) -> Callable[[], Any]:
        """The function with its own typed copy of `arguments` and with `context`, ready to call.

        Raises `BadCall` if that copy is not what `arguments` show.
        """
        return self._signature.call(self._reader.values(arguments), context)


def describe(func: Callable[..., Any], **options: Unpack[Options]) -> ToolSpec:
    """Make a `ToolSpec` of `func`, with the `options` of `register`. Raises `ValueError` if it can't be a tool."""
    return _describe(func, options, "hinted" if options.get("parameters") is None else "passed")


def describe_source(
    func: Callable[..., Any], options: Options, *, model: type[BaseModel] | None = None, stand_ins: Collection[str] = ()
) -> ToolSpec:
    """Like `describe`, for a tool of another library or a server. It applies its own defaults, so none is sent to it.

    Args:
        func: Takes the arguments by name. With `model`, it takes a validated instance and the `ToolContext` instead.
        options: Those of `register`, with `parameters`.
        model: The pydantic model whose fields are the arguments.
        stand_ins: The fields of `model` that `func` fills in itself. They hold "" until then.
    """
    if model is None:
        return _describe(func, options, "shown")
    return _describe(func, options, "hinted", ModelSignature(func, model, stand_ins))


def _describe(
    func: Callable[..., Any], options: Options, defaults: SchemaDefaults, signature: Signature | None = None
) -> ToolSpec:
    if not callable(func):
        raise TypeError(f"A tool is a function, not {func!r}. Give its name as name=, and see also register_langchain.")
    if unknown := options.keys() - Options.__annotations__.keys():
        raise TypeError(f"{min(unknown)!r} is not a tool option. They are: {', '.join(Options.__annotations__)}.")
    given: dict[str, Any] = {option: value for option, value in options.items() if value is not None}
    name = given.setdefault("name", getattr(func.func if isinstance(func, partial) else func, "__name__", ""))
    try:
        if inspect.isgeneratorfunction(func) or inspect.isasyncgenfunction(func):
            raise ValueError("calling a generator runs none of it; return a list instead")
        spec = _build(func, given, defaults, signature or Signature(func, needs_hints="parameters" not in given))
        _check_options(spec)
    except ValueError as error:
        raise ValueError(f"Can't register the tool {name!r}: {error}.") from None
    return spec


def _build(func: Callable[..., Any], given: dict[str, Any], defaults: SchemaDefaults, signature: Signature) -> ToolSpec:
    description, descriptions = read_docstring(func)
    schema = _schema(given["parameters"] if "parameters" in given else signature.schema(descriptions), signature)
    signature.takes_key |= signature.takes_any and KEY in schema.hidden_found
    signature.limit_to(schema.names)
    for option in ("fill_from_user", "examples", "needs"):
        texts = given.get(option, ())
        given[option] = (texts,) if isinstance(texts, str) else tuple(texts)
    if isinstance(given.get("timeout"), timedelta):
        given["timeout"] = given["timeout"].total_seconds()
    settings = {"description": description, "label": given["name"], **given, "parameters": schema.parameters}
    reader = Reader(given["name"], schema, signature, defaults, has_effect=given.get("effect") != "read")
    return ToolSpec(**settings, func=func, _signature=signature, _schema=schema, _reader=reader)


def _schema(stated: Mapping[str, Any], signature: Signature) -> Schema:
    """Our own copy of the schema, without what the runtime fills in. It must agree with the function."""
    try:
        has_secrets = signature.outline.has_secrets
        schema = Schema(stated, hidden=signature.hidden, takes_extras=signature.takes_any, has_secrets=has_secrets)
    except ValueError as error:
        raise ValueError(f"parameters is not a valid JSON Schema ({error})") from None
    extra = schema.names.keys() - signature.fields.keys()
    if extra and not signature.takes_any:
        raise ValueError(f"parameters declares {min(extra)!r}, which the function does not take")
    for name, parameter in signature.fields.items():
        if parameter.is_required() and name not in schema.names:
            raise ValueError(f"the function needs {name!r}, which parameters does not declare")
    return schema


def _check_options(spec: ToolSpec) -> None:
    def count(value: object, least: int) -> bool:
        return type(value) is int and value >= least

    rules = {
        "name": (
            isinstance(spec.name, str) and re.fullmatch(r"[A-Za-z0-9_-]{1,64}", spec.name),
            "1 to 64 ASCII letters, digits, _ or - (label= takes any language)",
        ),
        "description": (isinstance(spec.description, str), "text"),
        "label": (isinstance(spec.label, str) and spec.label.strip(), "text"),
        "effect": (spec.effect in (None, *get_args(Effect)), f"one of {', '.join(get_args(Effect))}"),
        "idempotent": (isinstance(spec.idempotent, bool), "True or False"),
        "key_lifetime": (isinstance(spec.key_lifetime, timedelta) and spec.key_lifetime.days >= 0, "a timedelta"),
        "timeout": (type(spec.timeout) in (int, float) and 0 < spec.timeout < math.inf, "a number of seconds above 0"),
        "attempts": (count(spec.attempts, 1), "a whole number from 1"),
        "max_result_chars": (count(spec.max_result_chars, MIN_RESULT_CHARS), f"a whole number from {MIN_RESULT_CHARS}"),
        "check": (spec.check is None or takes(spec.check, 2), "a function of (args, context)"),
        "preview": (spec.preview is None or takes(spec.preview, 2), "a function of (args, context)"),
        "reconcile": (spec.reconcile is None or takes(spec.reconcile, 2), "a function of (args, context)"),
        "trust_errors": (isinstance(spec.trust_errors, bool), "True or False"),
        "examples": (all(isinstance(phrase, str) for phrase in spec.examples), "phrases"),
        "needs": (all(isinstance(name, str) for name in spec.needs), "names of tools"),
        "fill_from_user": (all(map(spec._schema.takes_text, spec.fill_from_user)), "names of text parameters"),
    }
    for option, (holds, expected) in rules.items():
        if not holds:
            raise ValueError(f"{option} must be {expected}, not {getattr(spec, option)!r}")


def _blank(value: object) -> bool:
    return value is None or (isinstance(value, str) and not value.strip())
