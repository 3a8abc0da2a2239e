"""What the model may call: the registry, the checks on arguments, the router and the executor."""

from .errors import ToolError
from .registry import Registry
from .spec import ToolContext, ToolSpec

__all__ = ["Registry", "ToolContext", "ToolError", "ToolSpec"]
