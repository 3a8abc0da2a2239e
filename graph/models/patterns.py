"""Tools for servers that compile schemas into a grammar, such as llama.cpp, and fail on most regular expressions."""

import re
from typing import Any

PATTERN_REFUSED = re.compile(r"pattern|grammar|schema conversion|regex", re.IGNORECASE)
DATA_KEYWORDS = ("const", "default", "enum", "examples")
NAMED_SCHEMAS = ("properties", "$defs", "definitions")


def without_patterns(schema: Any) -> Any:
    """A copy with patterns and upper lengths, which overflow a grammar, in words. The guard still enforces them."""
    if isinstance(schema, list):
        return [without_patterns(each) for each in schema]
    if not isinstance(schema, dict):
        return schema
    copy: dict[str, Any] = {}
    for keyword, value in schema.items():
        if keyword in NAMED_SCHEMAS:
            copy[keyword] = {name: without_patterns(each) for name, each in value.items()}
        else:
            copy[keyword] = value if keyword in DATA_KEYWORDS else without_patterns(value)
    for keyword in ("pattern", "maxLength", "maxItems"):
        if keyword in copy:
            copy["description"] = f"{copy.get('description', '')} ({keyword}: {copy.pop(keyword)})".lstrip()
    return copy
