"""One line of JSON, quickly. A run reads and writes several for each item.

Pydantic's codec is the fast one, but it refuses half of a surrogate pair, which a model's reply can hold.
"""

import json
from typing import Any

import pydantic_core


def to_line(row: Any) -> str:
    """In ASCII, so that no reader takes a character of a reply for the end of the line."""
    try:
        line = pydantic_core.to_json(row).decode()
    except ValueError:
        line = ""
    return (line if line and line.isascii() else json.dumps(row)) + "\n"


def from_line(line: str) -> Any:
    try:
        return pydantic_core.from_json(line)
    except (ValueError, TypeError):
        return json.loads(line)
