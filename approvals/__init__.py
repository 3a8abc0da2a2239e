"""Actions, and who may decide them."""

from ..storage import StorageError
from .action import Action, Status
from .approver import Approver
from .audit_log import AuditLog
from .errors import ApprovalError
from .inbox import Inbox
from .retention import forget, prune
from .rule import Rule

__all__ = [
    "Action",
    "ApprovalError",
    "Approver",
    "AuditLog",
    "Inbox",
    "Rule",
    "Status",
    "StorageError",
    "forget",
    "prune",
]
