"""The one list of what the model may call."""

import asyncio
import threading
from collections.abc import Callable, Iterator
from copy import deepcopy
from difflib import get_close_matches
from typing import TYPE_CHECKING, Any, TypeVar, Unpack, overload
from uuid import uuid4

from .errors import BadCall
from .executor import perform, run_check
from .loops import background_loop
from .parsing import brief
from .results import error_text, json_excerpt
from .spec import Options, ToolContext, ToolSpec, describe

if TYPE_CHECKING:
    from .lint import Finding

RESERVED = frozenset({"search_tools", "read_result", "withdraw_request"})

Function = TypeVar("Function", bound=Callable[..., Any])


class Registry:
    """Tools by name. They may come and go, from any thread, while an agent runs."""

    def __init__(self) -> None:
        self._specs: dict[str, ToolSpec] = {}
        self._lock = threading.Lock()
        self.version = 0

    @overload
    def register(self, func: Function, /, **options: Unpack[Options]) -> Function: ...
    @overload
    def register(self, /, **options: Unpack[Options]) -> Callable[[Function], Function]: ...
    def register(self, func: Any = None, /, **options: Unpack[Options]) -> Any:
        """Add a function as a tool, and return it unchanged. A decorator, bare or with options, or a plain call."""
        if func is None:
            return lambda func: self.register(func, **options)
        self._add(describe(func, **options))
        return func

    def unregister(self, name: str) -> None:
        """Remove a tool. Raises `KeyError` if there is none of this name."""
        with self._lock:
            if self._specs.pop(name, None) is None:
                raise KeyError(f"{name!r} is not a registered tool.")
            self.version += 1

    def get(self, name: str) -> ToolSpec | None:
        return self._specs.get(name)

    def find(self, name: str, allowed: Callable[[ToolSpec], bool] | None = None) -> ToolSpec:
        """The tool that a model named, or `BadCall`. One that is not `allowed` looks just like one that is missing."""
        name = str(name)
        spec = self.get(name)
        if spec is not None and (allowed is None or allowed(spec)):
            return spec
        others = {other.name.lower(): other for other in self if other is not spec}
        near = (others[match] for match in get_close_matches(name[:128].lower(), others, n=len(others) or 1))
        nearest = next(filter(allowed, near), None)
        advice = f"Did you mean {nearest.name!r}?" if nearest else "Call only the tools that you were offered."
        raise BadCall(f"Unknown tool {brief(name, 80)!r}. {advice}")

    def get_openai_tools(self) -> list[dict[str, Any]]:
        """Every tool, as the `tools` of a chat completions request."""
        return [deepcopy(spec.definition) for spec in self]

    def list_tool_labels(self) -> list[str]:
        """The names that people see, in the order of registration."""
        return [spec.label for spec in self]

    def execute(self, name: str, args: object, user_message: str = "") -> str:
        """Check and run a read for your own loop. Returns JSON text: the result, or `{"error": ...}`."""
        try:
            spec = self.find(name)
            if spec.effect != "read":
                raise BadCall(
                    f"{name!r} may have side effects, so it runs only through an Agent. "
                    'If it has none, register it with effect="read".'
                )
            arguments = spec.read_arguments(args, user_message)
        except BadCall as error:
            return error_text(str(error))

        async def read() -> str:
            context = ToolContext(idempotency_key=uuid4().hex)
            if refusal := await run_check(spec, arguments, context):
                return error_text(refusal)
            outcome = await perform(spec, arguments, context)
            return json_excerpt(outcome.text, spec.max_result_chars) if outcome.status == "succeeded" else outcome.text

        # A loop of its own, since the caller may be running on any of the others.
        return asyncio.run_coroutine_threadsafe(read(), background_loop("execute")).result()

    def lint(self) -> "list[Finding]":
        """What in the tools' names, descriptions and schemas is likely to mislead a model."""
        from .lint import lint

        return lint(self)

    def __iter__(self) -> Iterator[ToolSpec]:
        with self._lock:
            return iter(list(self._specs.values()))

    def __len__(self) -> int:
        return len(self._specs)

    def __contains__(self, name: object) -> bool:
        return name in self._specs

    def _add(self, *specs: ToolSpec) -> None:
        """Add all of them or none."""
        with self._lock:
            added: dict[str, ToolSpec] = {}
            for spec in specs:
                if spec.name in RESERVED:
                    raise ValueError(f"{spec.name!r} is the name of a built-in tool. Choose another with name=.")
                if spec.name in self._specs or spec.name in added:
                    raise ValueError(f"{spec.name!r} is already registered. Unregister it, or choose another name.")
                added[spec.name] = spec
            self._specs.update(added)
            self.version += 1
