"""The two errors whose text reaches the model."""


class ToolError(Exception):
    """Raised by a tool or a check to say "it did not happen". The model, and so the customer, sees the text."""


class BadCall(Exception):
    """A call that the guard refuses. The text tells the model what to correct."""
