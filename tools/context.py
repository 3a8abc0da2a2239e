"""What the runtime tells a tool."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from .preview import Preview


@dataclass(frozen=True)
class ToolContext:
    """Who a call is for. It comes from the host, and the model can neither see nor set it.

    Attributes:
        user: The signed-in customer, or None for a guest.
        thread_id: The conversation.
        idempotency_key: The same on every attempt of a call. Pass it to the service that you call.
        data: The JSON values that the host gave with the message or the call.
        preview: What was approved, if the tool has a `preview` function.
    """

    user: str | None = None
    thread_id: str | None = None
    idempotency_key: str | None = None
    data: Mapping[str, Any] = field(default_factory=dict, repr=False)  # It may be secret.
    preview: Preview | None = None
