"""The model adapter: one way to ask any chat model, and a scripted one for tests."""

from .failures import HistoryRefused
from .model import Model
from .reply import Call, Listener, Reply, Usage
from .scripted import ScriptedModel, ScriptError, call

__all__ = [
    "Call",
    "HistoryRefused",
    "Listener",
    "Model",
    "Reply",
    "ScriptError",
    "ScriptedModel",
    "Usage",
    "call",
]
