"""News search by Tavily, with the key in TAVILY_API_KEY."""

import os
from typing import Any, Literal

import httpx2

from signoff.tools import ToolError

SEARCH_URL = "https://api.tavily.com/search"
MAX_QUERY_CHARS = 400
# A bad request, a bad key, or a plan that is used up: another try would not help.
REFUSALS = (400, 401, 403, 432, 433)


def search_news(query: str, period: Literal["day", "week", "month", "year"] = "week") -> list[dict[str, Any]] | str:
    """Search recent news articles. Use for current events and headlines.

    Args:
        query: What to search for, in a few words.
        period: How far back to look.
    """
    if not (key := os.environ.get("TAVILY_API_KEY")):
        raise ToolError("News search is not set up: TAVILY_API_KEY is missing.")
    # Where the model gives no query, it is the user's whole message, which may be longer than Tavily takes.
    search = {"query": query[:MAX_QUERY_CHARS], "topic": "news", "time_range": period, "max_results": 5}
    response = httpx2.post(SEARCH_URL, json=search, headers={"Authorization": f"Bearer {key}"}, timeout=9)
    if response.status_code in REFUSALS:
        raise ToolError(f"Tavily refused the search: {response.json()['detail']['error']}")
    articles = [
        {"title": hit["title"], "url": hit["url"], "date": hit.get("published_date"), "text": hit["content"][:400]}
        for hit in response.raise_for_status().json()["results"]
    ]
    return articles or f"No news in the last {period}."
