"""Actions, and who may decide them."""

from ..storage import StorageError
from .action import Action, Status
from .approver import Approver
from .audit_log import AuditLog
from .errors import ApprovalError
from .inbox import Inbox
from .notification import Notification
from .receivers import Callback
from .retention import forget, prune
from .rule import Rule
from .slack import Slack
from .webhook import Webhook

__all__ = [
    "Action",
    "ApprovalError",
    "Approver",
    "AuditLog",
    "Callback",
    "Inbox",
    "Notification",
    "Rule",
    "Slack",
    "Status",
    "StorageError",
    "Webhook",
    "forget",
    "prune",
]
