"""What the model may call: the registry, the checks on arguments, the router and the executor."""

from .errors import ToolError
from .intents import Intent
from .registry import Registry
from .router import Router
from .spec import ToolContext, ToolSpec

__all__ = ["Intent", "Registry", "Router", "ToolContext", "ToolError", "ToolSpec"]
