"""The web inbox and the HTTP API. They need the extra `web`."""

from .application import create_app
from .server import ServeError, serve

__all__ = ["ServeError", "create_app", "serve"]
