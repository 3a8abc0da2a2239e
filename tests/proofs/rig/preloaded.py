"""What the fork server does once, so that no child has to."""

import gc

import alembic.command  # noqa: F401
import anyio._backends._asyncio  # noqa: F401
import langchain_core.tracers.log_stream  # noqa: F401
import sqlalchemy.dialects.postgresql
import sqlalchemy.dialects.sqlite  # noqa: F401
from langchain_openai import ChatOpenAI

import signoff.graph.models.openai.provider  # noqa: F401

from . import callers, customers, processes  # noqa: F401

ChatOpenAI(model="test-model", api_key="sk-test-key", base_url="http://127.0.0.1/v1")
gc.freeze()
