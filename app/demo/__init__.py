"""A small shop and its support agent. Any command can use it, as `--app signoff.app.demo:agent`."""

from .shop import Shop
from .stand_in import StandIn
from .support import agent, configured_model

__all__ = ["Shop", "StandIn", "agent", "configured_model"]
