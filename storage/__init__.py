"""The database: engine, tables and migrations."""

from .database import Database
from .errors import StorageError
from .transaction import Transaction

__all__ = ["Database", "StorageError", "Transaction"]
