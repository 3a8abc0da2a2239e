"""The conversation: the agent, its graph, and the worker that carries threads on."""

from .agent import Agent
from .errors import DatabaseUnavailable, LeaseLost, ModelUnavailable, RunError, ThreadBusy
from .models import ScriptedModel, ScriptError, Usage, call
from .run import Checked, End, Event, Offered, Refused, Result, Retracted, Run, Text, Waiting
from .worker import Worker

__all__ = [
    "Agent",
    "Checked",
    "DatabaseUnavailable",
    "End",
    "Event",
    "LeaseLost",
    "ModelUnavailable",
    "Offered",
    "Refused",
    "Result",
    "Retracted",
    "Run",
    "RunError",
    "ScriptError",
    "ScriptedModel",
    "Text",
    "ThreadBusy",
    "Usage",
    "Waiting",
    "Worker",
    "call",
]
