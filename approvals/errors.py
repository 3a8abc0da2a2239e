"""Why a decision could not be taken."""


class ApprovalError(Exception):
    """A decision was refused, and nothing changed."""


class NoSuchAction(ApprovalError):
    """No action has this id."""


class NotPermitted(ApprovalError):
    """The action's rule doesn't let this person decide it."""


class Conflict(ApprovalError):
    """The action is no longer as the decision assumes: it was decided, edited or has expired."""


class InvalidDecision(ApprovalError):
    """The decision itself is faulty, such as an edit that breaks the tool's schema."""
