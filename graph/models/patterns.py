"""Tools for servers that compile schemas into a grammar, such as llama.cpp, and fail on most regular expressions."""

import re
from typing import Any

PATTERN_REFUSED = re.compile(r"pattern|grammar|schema conversion|regex", re.IGNORECASE)
DATA_KEYWORDS = ("const", "default", "enum", "examples")
NAMED_SCHEMAS = ("properties", "$defs", "definitions")


def without_patterns(schema: Any) -> Any:
    """A copy in which each `pattern` has become part of the description. The guard still enforces it."""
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
    if pattern := copy.pop("pattern", None):
        copy["description"] = f"{copy.get('description', '')} (must match {pattern})".lstrip()
    return copy
