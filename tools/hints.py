"""What a function's signature says: a JSON Schema for the model, and typed values for the function."""

import inspect
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from decimal import Decimal
from functools import lru_cache, partial
from typing import Annotated, Any, get_args

import docstring_parser
from pydantic import PydanticUserError, TypeAdapter, ValidationError
from pydantic.fields import FieldInfo
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import PydanticSerializationError, core_schema, to_jsonable_python

from .complaints import refuse
from .context import ToolContext
from .dialect import walk
from .errors import BadCall
from .parsing import brief, place

KEY = "idempotency_key"


class Hint:
    """One parameter's type."""

    def __init__(self, annotation: Any) -> None:
        self.adapter: TypeAdapter[Any] = TypeAdapter(annotation)
        outline = repr(self.adapter.core_schema)
        self.exact = "'type': 'decimal'" in outline
        self.makes_defaults = "'default_factory':" in outline

    def convert(self, value: Any) -> Any:
        # The JSON Schema has been strict already, and a date can only arrive as text.
        return self.adapter.validate_python(_copy(value, self.exact), strict=False)


class Signature:
    """A function's parameters: those that the model gives, and those that the runtime fills in."""

    def __init__(self, func: Callable[..., Any], *, needs_hints: bool) -> None:
        self.hints: dict[str, Hint] = {}
        self.fields: dict[str, FieldInfo] = {}
        self.contexts: list[str] = []
        self.takes_key = self.takes_any = False
        bound = func.keywords if isinstance(func, partial) else {}
        for name, parameter in inspect.signature(func).parameters.items():
            if parameter.kind is parameter.POSITIONAL_ONLY:
                raise ValueError(f"its parameter {name!r} is positional-only, but arguments are passed by name")
            if parameter.kind is parameter.VAR_KEYWORD:
                self.takes_any = True
            elif name == KEY:
                self.takes_key = True
            elif parameter.kind is not parameter.VAR_POSITIONAL and name not in bound:
                self._add(func, parameter, needs_hints)

    def _add(self, func: Callable[..., Any], parameter: inspect.Parameter, needs_hints: bool) -> None:
        name, default = parameter.name, parameter.default
        try:
            annotation = _resolve(parameter.annotation, func)
            if annotation is ToolContext or ToolContext in get_args(annotation):
                self.contexts.append(name)
                return
            if isinstance(default, FieldInfo):
                annotation, default = Annotated[annotation, default], parameter.empty
            self.hints[name] = _hint(annotation)
        except (NameError, AttributeError, PydanticUserError) as error:
            if needs_hints:
                cause = str(error).splitlines()[0].split(". ")[0]
                raise ValueError(f"the type of {name!r} gives no schema ({cause}); pass parameters=") from None
            annotation, self.hints[name] = Any, _hint(Any)
        if default is parameter.empty:
            self.fields[name] = FieldInfo.from_annotation(annotation)
        else:
            self.fields[name] = FieldInfo.from_annotated_attribute(annotation, default)

    def schema(self, descriptions: Mapping[str, str]) -> dict[str, Any]:
        """The JSON Schema of the parameters that the model gives."""
        inputs: Any = [(name, "validation", hint.adapter) for name, hint in self.hints.items()]
        try:
            found, shared = TypeAdapter.json_schemas(inputs, schema_generator=_Generator)
        except PydanticUserError as error:
            raise ValueError(f"its types give no schema ({error.message}); pass parameters=") from None
        properties = {name: found[name, "validation"] for name in self.hints}
        for name, default in self.defaults().items():
            properties[name]["default"] = default
        for name, field in self.fields.items():
            if description := field.description or descriptions.get(name):
                properties[name]["description"] = description
        required = [name for name, field in self.fields.items() if field.is_required()]
        schema = {"type": "object", "properties": properties, "required": required, **shared}
        for node in walk(schema):
            node.pop("title", None)
        return schema

    def defaults(self) -> dict[str, Any]:
        """The fixed defaults that JSON can express."""
        found = {}
        for name, field in self.fields.items():
            if not field.is_required() and field.default_factory is None:
                with suppress(PydanticSerializationError):
                    default = to_jsonable_python(field.default, inf_nan_mode="strings")
                    found[name] = str(default) if default in (float("inf"), float("-inf")) else default
        return found

    def complete(self, arguments: dict[str, Any]) -> dict[str, Any]:
        """`arguments` with the defaults that only the code can make. `BadCall` if a type hint refuses them."""
        values = self.convert(arguments)
        completed = dict(arguments)
        for name, hint in self.hints.items():
            if hint.makes_defaults and name in values:
                made = hint.adapter.dump_python(values[name], mode="json", by_alias=True, round_trip=True)
                completed[name] = _merge(arguments[name], made) if name in arguments else made
        return completed

    def convert(self, arguments: Mapping[str, Any]) -> dict[str, Any]:
        """New values of the hinted types, or `BadCall`."""
        values = {name: _copy(value, exact=False) for name, value in arguments.items() if name not in self.hints}
        complaints: list[str] = []
        for name, field in self.fields.items():
            if name in arguments:
                try:
                    values[name] = self.hints[name].convert(arguments[name])
                except ValidationError as error:
                    complaints.extend(_complaints(name, error))
                except Exception as error:
                    raise BadCall(f"Invalid arguments. {name}: the tool can't take this value.") from error
            elif field.is_required():
                complaints.append(f"{name}: required")
            else:
                values[name] = field.get_default(call_default_factory=True) if field.default_factory else field.default
        refuse(complaints)
        return values


def read_docstring(func: Callable[..., Any]) -> tuple[str, dict[str, str]]:
    """The description of a function, and of each parameter."""
    text = inspect.getdoc(func.func if isinstance(func, partial) else func) or ""
    if "\n" not in text:
        return text, {}
    parsed = docstring_parser.parse(text)
    described = {param.arg_name: " ".join(param.description.split()) for param in parsed.params if param.description}
    return (parsed.description or "").strip(), described


class _Generator(GenerateJsonSchema):
    def decimal_schema(self, schema: core_schema.DecimalSchema) -> JsonSchemaValue:
        # pydantic's own is "number or string", with the bounds on the number only.
        rules: dict[str, Any] = dict(schema)
        if (places := rules.get("decimal_places")) is not None:
            rules.setdefault("multiple_of", Decimal(1).scaleb(-places))
        bounds = {name: Decimal(str(rules[name])) for name in self.ValidationsMapping.numeric if name in rules}
        numbers = {name: int(bound) if bound == int(bound) else float(bound) for name, bound in bounds.items()}
        return {"type": "number"} | {self.ValidationsMapping.numeric[name]: bound for name, bound in numbers.items()}


def _resolve(annotation: Any, func: Any) -> Any:
    if annotation is inspect.Parameter.empty:
        return Any
    if not isinstance(annotation, str):
        return annotation
    source = inspect.unwrap(func.func if isinstance(func, partial) else func)
    names = getattr(source, "__globals__", None) or vars(inspect.getmodule(source))
    return _resolve(eval(annotation, {"ToolContext": ToolContext, **names}), func)


def _hint(annotation: Any) -> Hint:
    return _plain_hint(annotation) if annotation in (str, int, float, bool, Decimal, Any) else Hint(annotation)


_plain_hint = lru_cache(Hint)


def _copy(value: Any, exact: bool) -> Any:
    """A copy in which, unless `exact`, each fraction is a float if that loses nothing."""
    if isinstance(value, dict):
        return {key: _copy(item, exact) for key, item in value.items()}
    if isinstance(value, list):
        return [_copy(item, exact) for item in value]
    if isinstance(value, Decimal) and not exact and Decimal(repr(float(value))) == value:
        return float(value)
    return value


def _merge(given: Any, made: Any) -> Any:
    if isinstance(given, dict) and isinstance(made, dict):
        return made | {key: _merge(item, made.get(key)) for key, item in given.items()}
    if isinstance(given, list) and isinstance(made, list) and len(given) == len(made):
        return list(map(_merge, given, made))
    return given


def _complaints(name: str, error: ValidationError) -> Iterator[str]:
    for fault in error.errors(include_url=False, include_input=False):
        yield f"{place((name, *fault['loc']))}: {brief(fault['msg'].removeprefix('Value error, '), 200)}"
