"""What goes wrong with the database."""


class StorageError(Exception):
    """The database could not be opened, read or written."""
