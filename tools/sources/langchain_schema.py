"""What a LangChain tool takes, and whether each value really reaches its function."""

import inspect
from collections.abc import Callable, Iterator
from contextlib import suppress
from copy import deepcopy
from typing import Any, get_args, get_type_hints

from langchain_core.runnables import RunnableConfig
from langchain_core.tools import BaseTool, InjectedToolCallId, StructuredTool, Tool
from langchain_core.utils.pydantic import get_fields
from pydantic import BaseModel, create_model, v1

from ..signatures.hints import Hint, json_schema

_BY_NAME = (inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.KEYWORD_ONLY)
_OWN_FUNCTION = "Register a function that takes a ToolContext and calls the tool"


class ToolInputs:
    """Raises `ValueError`, saying why, if the tool could not get what is approved."""

    def __init__(self, tool: BaseTool) -> None:
        self.is_async = _is_async(tool)
        self._tool = tool
        self._function = _function(tool, self.is_async)
        self._signature = _signature(self._function)
        self._hints = _hints(self._function)
        schema: Any = tool.args_schema
        # The class that checks the arguments, if it is of pydantic 2.
        self.model: type[BaseModel] | None = schema if _is_subclass(schema, BaseModel) else None
        self._injected = self._injected_fields()
        self.call_ids = self._call_ids()
        self.parameters = self._parameters()
        self._check_delivery()

    def values(self, checked: BaseModel) -> dict[str, Any]:
        """The function's arguments. Like LangChain, it leaves out the placeholders for *args and **kwargs."""
        unused = {"args", "kwargs"} - checked.model_fields_set - self._named()
        return {name: value for name, value in checked if name not in unused}

    def _injected_fields(self) -> dict[str, Any]:
        """The fields that LangChain hides from the model."""
        schema = self._tool.args_schema
        if not isinstance(schema, type):
            return {}
        visible = get_fields(self._tool.tool_call_schema)  # type: ignore[arg-type]
        return {name: field for name, field in get_fields(schema).items() if name not in visible}

    def _call_ids(self) -> list[str]:
        marks = {name: getattr(hint, "__metadata__", ()) for name, hint in self._hints.items()}
        marks |= {name: field.metadata for name, field in self._injected.items() if self.model}
        return [
            name
            for name, found in marks.items()
            if any(mark is InjectedToolCallId or isinstance(mark, InjectedToolCallId) for mark in found)
        ]

    def _parameters(self) -> dict[str, Any]:
        tool = self._tool
        schema: Any = tool.args_schema
        if isinstance(tool, Tool) and schema is None:
            return {"type": "object", "properties": tool.args, "required": list(tool.args)}
        # LangChain's own `tool_call_schema` drops aliases, without which its validation then refuses every call.
        if self.model:
            hidden: dict[str, Any] = dict.fromkeys(self._injected, (Any, None))
            found = json_schema(Hint(create_model(self.model.__name__, __base__=self.model, **hidden)))
        elif schema is not None:
            found = deepcopy(schema if isinstance(schema, dict) else schema.schema())
        else:
            found = json_schema(Hint(tool.tool_call_schema))
        found.pop("description", None)
        takes_star_args = any(each.kind is each.VAR_POSITIONAL for each in self._signature.values())
        for name in [*self._injected, *(["args"] if takes_star_args and not self._takes("args") else [])]:
            found.get("properties", {}).pop(name, None)
        return found

    def _check_delivery(self) -> None:
        for name, field in self._injected.items():
            is_required = field.is_required() if self.model else field.required
            if is_required and name not in self.call_ids:
                raise ValueError(f"LangChain's runtime injects {name!r}. {_OWN_FUNCTION}")
        offered = self._offered()
        if isinstance(self._tool, Tool):
            if len(offered) != 1:
                raise ValueError(f"a Tool takes one argument, but its schema has {len(offered)}. Use a StructuredTool")
            return
        filled = self._filled_by_langchain()
        for name in offered:
            if name in filled:
                raise ValueError(
                    f"LangChain puts a value of its own in the parameter {name!r}, so the one that was approved would "
                    "never arrive. Rename the parameter, or register the function itself"
                )
            if not self._takes(name):
                raise ValueError(f"its schema has {name!r}, which its function does not take")
        for name in self._named() - {*offered, *filled, *self._injected, *self.call_ids}:
            if self._signature[name].default is inspect.Parameter.empty:
                raise ValueError(f"its function needs {name!r}, which its schema does not have. {_OWN_FUNCTION}")

    def _offered(self) -> list[str]:
        """The names under which the model's values are passed on. A schema shows aliases instead."""
        schema = self._tool.args_schema
        properties = self.parameters.get("properties") or {}
        if not isinstance(schema, type):
            return list(properties)
        placeholders = {"args", "kwargs"} - properties.keys()
        return [name for name in get_fields(schema) if name not in self._injected and name not in placeholders]

    def _filled_by_langchain(self) -> set[str]:
        filled = {"self"} | {name for name, hint in self._hints.items() if hint is RunnableConfig}
        if isinstance(self._tool, StructuredTool):
            return filled | {"config", "run_manager"} | (self._named() & {"callbacks"})
        return filled | (self._named() & {"run_manager"})

    def _named(self) -> set[str]:
        return {name for name, parameter in self._signature.items() if parameter.kind in _BY_NAME}

    def _takes(self, name: str) -> bool:
        return name in self._named() or any(each.kind is each.VAR_KEYWORD for each in self._signature.values())


def may_change_values(schema: object) -> bool:
    """Whether this is a pydantic 1 model that can rewrite a value. It runs only after the approval."""
    return _is_subclass(schema, v1.BaseModel) and any(_rewrites(kind) for kind in _types_within(schema, set()))


def _rewrites(kind: type) -> bool:
    if issubclass(kind, v1.ConstrainedStr | v1.ConstrainedBytes):
        return kind.to_lower or kind.to_upper or kind.strip_whitespace
    if not issubclass(kind, v1.BaseModel):
        return hasattr(kind, "__get_validators__") and not kind.__module__.startswith("pydantic.")
    config = kind.__config__
    if config.anystr_lower or config.anystr_upper or config.anystr_strip_whitespace:
        return True
    if kind.__validators__ or kind.__pre_root_validators__ or kind.__post_root_validators__:
        return True
    return any(field.default_factory not in (None, list, dict, set) for field in kind.__fields__.values())


def _types_within(hint: Any, seen: set[type]) -> Iterator[type]:
    if isinstance(hint, type) and hint not in seen:
        seen.add(hint)
        yield hint
        if issubclass(hint, v1.BaseModel):
            for field in hint.__fields__.values():
                yield from _types_within(field.outer_type_, seen)
                yield from _types_within(field.type_, seen)
    for argument in get_args(hint):
        yield from _types_within(argument, seen)


def _is_subclass(value: object, base: type) -> bool:
    return isinstance(value, type) and issubclass(value, base)


def _is_async(tool: BaseTool) -> bool:
    # For a sync tool, ainvoke would use the loop's executor, where a hung call blocks exit.
    if isinstance(tool, StructuredTool | Tool):
        return tool.coroutine is not None
    return type(tool)._arun is not BaseTool._arun


def _function(tool: BaseTool, is_async: bool) -> Callable[..., Any]:
    if isinstance(tool, StructuredTool | Tool):
        return tool.coroutine or tool.func or tool._run
    return tool._arun if is_async else tool._run


def _signature(function: Callable[..., Any]) -> dict[str, inspect.Parameter]:
    try:
        # A decorator may supply some parameters itself, so only the outermost function says what must be passed.
        return dict(inspect.signature(function, follow_wrapped=False).parameters)
    except ValueError:  # A built-in may have none.
        return {"kwargs": inspect.Parameter("kwargs", inspect.Parameter.VAR_KEYWORD)}


def _hints(function: Callable[..., Any]) -> dict[str, Any]:
    with suppress(NameError, TypeError):  # LangChain, too, ignores hints that it can't resolve.
        return get_type_hints(getattr(function, "func", function), include_extras=True)
    return {}
