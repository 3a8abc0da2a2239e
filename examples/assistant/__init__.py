"""A general assistant with one file a tool. A fourth needs one new file and one `register`."""

import os

from signoff.graph import Agent
from signoff.tools import Registry

from .calculator import calculate
from .news import search_news
from .weather import get_weather

tools = Registry()
tools.register(get_weather, effect="read", label="Weather")
tools.register(search_news, effect="read", label="News", fill_from_user=["query"], max_result_chars=4_000)
tools.register(calculate, effect="read", label="Calculator")

agent = Agent(
    os.environ.get("OPENAI_MODEL", "gpt-4o"),
    tools,
    name="assistant",
    system_prompt="Answer briefly, in the user's language. Use a tool for weather, news and sums, and name its source.",
)
