"""Actions, and who may decide them."""

from ..storage import StorageError
from .action import Action, Status
from .approver import Approver
from .errors import ApprovalError
from .inbox import Inbox
from .rule import Rule

__all__ = ["Action", "ApprovalError", "Approver", "Inbox", "Rule", "Status", "StorageError"]
