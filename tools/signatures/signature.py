"""What a function's signature and docstring say about the tool."""

import inspect
import re
from collections import ChainMap
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from decimal import Decimal
from functools import cache, partial
from types import SimpleNamespace
from typing import Annotated, Any, get_args, get_type_hints

from pydantic import BaseModel, PydanticUserError
from pydantic.fields import FieldInfo
from pydantic_core import SchemaError

from ...storage.values import json_text
from ..arguments import OWN_DEFAULT
from ..context import ToolContext
from ..errors import BadCall
from ..schema.error_messages import refuse
from .hints import Hint, copy, json_schemas
from .outline import Field, Outline
from .showing import Showing

KEY = "idempotency_key"

# A parameter is often left out of a schema because it holds a client or a credential. Keys and URLs are long.
_PRIVATE_NAME = re.compile(r"^_|auth|cookie|cred|key|pass|pwd|salt|secret|token|(^|_)(pin|pw)($|_)", re.IGNORECASE)
_SHORT_TEXT = re.compile(r"[\w .*/-]{0,19}")

_shared_hint = cache(Hint)


class Signature:
    """A function's parameters: those that the model gives, and those that the runtime fills in."""

    def __init__(self, func: Callable[..., Any], *, needs_hints: bool) -> None:
        self.fields: dict[str, FieldInfo] = {}
        self.contexts: list[str] = []
        self.takes_key = self.takes_any = False
        self._func = func
        self._hints: dict[str, Hint] = {}
        bound = func.keywords if isinstance(func, partial) else {}
        for name, parameter in inspect.signature(func).parameters.items():
            if parameter.kind is parameter.POSITIONAL_ONLY:
                raise ValueError(f"its parameter {name!r} is positional-only, but arguments are passed by name")
            if parameter.kind is parameter.VAR_KEYWORD:
                self.takes_any = True
            elif name == KEY:
                self.takes_key = True
            elif parameter.kind is not parameter.VAR_POSITIONAL and name not in bound:
                try:
                    self._add(name, _resolve(parameter.annotation, func), parameter.default)
                except (NameError, AttributeError, TypeError, PydanticUserError, SchemaError) as error:
                    if needs_hints:
                        raise ValueError(f"the type of {name!r} gives no schema ({_gist(error)})") from None
                    self._add(name, Any, parameter.default)
        self.hidden: Collection[str] = (KEY, *self.contexts, *bound)
        self.outline = Outline(*(hint.adapter.core_schema for hint in self._hints.values()))
        self._shown_fields = list(map(self._field, self.fields))
        # The defaults that a schema can state.
        self.defaults: dict[str, Any] = {}
        # Those that are shown although no caller can give the parameter.
        self.settings: dict[str, Any] = {}
        for field in self._shown_fields:
            self._note_default(field)

    def schema(self, descriptions: Mapping[str, str]) -> dict[str, Any]:
        """The JSON Schema of the parameters that the model gives."""
        try:
            schema = json_schemas(self._hints)
        except PydanticUserError as error:
            raise ValueError(f"its types give no schema ({_gist(error)})") from None
        for name, field in self.fields.items():
            note = next((mark for mark in field.metadata if isinstance(mark, str)), None)
            if description := field.description or note or descriptions.get(name):
                schema["properties"][name]["description"] = description
            if name in self.defaults:
                schema["properties"][name]["default"] = self.defaults[name]
        return schema | {"required": [name for name, field in self.fields.items() if field.is_required()]}

    def limit_to(self, names: Collection[str]) -> None:
        """Let a caller give only these parameters. The default of any other is shown if it is a plain setting."""
        self.settings = {
            name: default for name, default in self.defaults.items() if name not in names and _is_setting(name, default)
        }
        self._shown_fields = [
            field for field in self._shown_fields if field.name in names or field.name in self.settings
        ]

    def convert(self, arguments: dict[str, Any], *, secret: bool) -> Any:
        """New values of the hinted types, or `BadCall`. With `secret`, its text quotes none of them."""
        values = {name: copy(value, exact=False) for name, value in arguments.items() if name not in self.fields}
        complaints = []
        for name, field in self.fields.items():
            if name in arguments:
                try:
                    values[name] = self._hints[name].convert(arguments[name], (name,), secret=secret)
                except BadCall as error:
                    complaints.append(str(error))
            elif field.is_required():
                complaints.append(f"{name}: required")
            elif field.default_factory is None:
                values[name] = field.default
            elif not complaints:
                values[name] = field.get_default(call_default_factory=True, validated_data=values)
        if complaints:
            refuse(complaints)
        return values

    def show(self, values: Any, arguments: dict[str, Any], showing: Showing) -> dict[str, Any]:
        """What `convert` made of `arguments`, as JSON."""
        shown = showing.fields(values, self._shown_fields, arguments, ())
        for name, given in arguments.items():
            if name not in shown:
                shown[name] = showing.value(values[name], given, (name,))
        return shown

    def call(self, values: Any, context: ToolContext) -> Callable[[], Any]:
        """The function with what `convert` made, ready to call."""
        for name in self.contexts:
            values[name] = context
        if self.takes_key:
            values[KEY] = context.idempotency_key
        return partial(self._func, **values)

    def _add(self, name: str, annotation: Any, default: Any) -> None:
        if annotation is ToolContext or ToolContext in get_args(annotation):
            self.contexts.append(name)
            return
        if isinstance(default, FieldInfo):
            annotation, default = Annotated[annotation, default], inspect.Parameter.empty
        common = annotation in (str, int, float, bool, Decimal, Any)
        self._hints[name] = _shared_hint(annotation) if common else Hint(annotation)
        if default is inspect.Parameter.empty:
            self.fields[name] = FieldInfo.from_annotation(annotation)
        else:
            self.fields[name] = FieldInfo.from_annotated_attribute(annotation, default)

    def _field(self, name: str) -> Field:
        info, hint = self.fields[name], self._hints[name]
        return Field(name, name, hint.adapter.core_schema, info.default, info.default_factory, hint.outline.has_secrets)

    def _note_default(self, field: Field) -> None:
        if field.factory is None and not self.fields[field.name].is_required():
            shown = Showing(self.outline).fields({field.name: field.default}, [field], {}, ())[field.name]
            # One that a caller could not send, such as a sentinel or a secret, stays in the function.
            if OWN_DEFAULT not in json_text(shown):
                with suppress(BadCall):
                    self._hints[field.name].convert(shown)
                    self.defaults[field.name] = shown


class ModelSignature(Signature):
    """For a function of `(instance, context)`, whose arguments are the fields of one pydantic model."""

    def __init__(self, func: Callable[..., Any], model: type[BaseModel], stand_ins: Collection[str]) -> None:
        super().__init__(lambda **arguments: None, needs_hints=False)
        self._func = func
        self._hint = Hint(model)
        self._stand_ins = dict.fromkeys(stand_ins, "")
        self._names: Collection[str] = ()
        self.hidden = (KEY, *stand_ins)
        self.outline = self._hint.outline

    def limit_to(self, names: Collection[str]) -> None:
        self._names = names

    def convert(self, arguments: dict[str, Any], *, secret: bool) -> Any:
        try:
            return self._hint.convert(arguments | self._stand_ins, secret=secret)
        except BadCall as error:
            refuse([str(error)])

    def show(self, values: Any, arguments: dict[str, Any], showing: Showing) -> dict[str, Any]:
        shown = showing.value(values, arguments, ())
        return {name: value for name, value in shown.items() if name in self._names or name in arguments}

    def call(self, values: Any, context: ToolContext) -> Callable[[], Any]:
        return partial(self._func, values, context)


def takes(func: Any, count: int) -> bool:
    """Whether `func` can be called with `count` arguments."""
    try:
        inspect.signature(func).bind(*range(count))
    except TypeError:
        return False
    return True


def read_docstring(func: Callable[..., Any]) -> tuple[str, dict[str, str]]:
    """The description of a function, and of each parameter."""
    text = inspect.getdoc(func.func if isinstance(func, partial) else func) or ""
    if "\n" not in text:
        return text, {}
    import docstring_parser  # Only a docstring of several lines needs it.

    parsed = docstring_parser.parse(text)
    described = {param.arg_name: " ".join(param.description.split()) for param in parsed.params if param.description}
    return (parsed.description or "").strip(), described


def _is_setting(name: str, default: Any) -> bool:
    if _PRIVATE_NAME.search(name) or isinstance(default, dict):
        return False
    if isinstance(default, list):
        return all(_is_setting(name, item) for item in default)
    return not isinstance(default, str) or bool(_SHORT_TEXT.fullmatch(default))


def _resolve(annotation: Any, func: Any) -> Any:
    # One by one, unlike get_type_hints: a return type imported under TYPE_CHECKING must not matter.
    if annotation is inspect.Parameter.empty:
        return Any
    if type(annotation) is type:
        return annotation
    source = inspect.unwrap(func.func if isinstance(func, partial) else func)
    names = getattr(source, "__globals__", None) or getattr(inspect.getmodule(source), "__dict__", {})
    holder = SimpleNamespace(__annotations__={"hint": annotation})
    return get_type_hints(holder, names, ChainMap(names, {"ToolContext": ToolContext}), include_extras=True)["hint"]


def _gist(error: Exception) -> str:
    line = str(error).splitlines()[-1 if isinstance(error, SchemaError) else 0]
    return f"{line.split('. ')[0]}; change the hint, or pass parameters="
