"""Parse a Python or JSON literal. Nothing is ever evaluated."""

import ast
import json
import re
import warnings
from contextlib import suppress
from typing import Any

from hsri_eval.errors import InputError

MAX_DEPTH = 32
MAX_LITERAL_CHARACTERS = 20_000_000
_STRING = r"""'(?:[^'\\]++|\\.)*+'|"(?:[^"\\]++|\\.)*+\""""
_TOKEN = re.compile(rf"({_STRING})(\s+(?=['\"]))?|\b(?:nan|NaN|null|true|false)\b|\.\.\.|['\"]", re.DOTALL)
_SIMPLE_TOKEN = re.compile(r"""'([^'\\\0-\x1f]*)'|"[^"\\]*"|[A-Z]\w*|['"]""")
_JSON_WORDS = {"True": "true", "False": "false", "None": "null"}
_WORDS = {"nan": "None", "NaN": "None", "null": "None", "true": "True", "false": "False"}


def parse_literal(text: str, where: str) -> Any:
    if len(text) > MAX_LITERAL_CHARACTERS:
        raise InputError(f"{where} is over {MAX_LITERAL_CHARACTERS:,} characters, which is the limit for one value.")
    try:
        try:
            value = json.loads(text)
        except json.JSONDecodeError:
            value = _python_literal(text)
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError) as error:
        cause = error.msg if isinstance(error, SyntaxError) else "it is nested too deeply or is not plain data"
        raise InputError(f"{where} is not a Python or JSON literal ({cause}): {text[:60]!r}") from None
    check_depth(value, text, where)
    return value


def _python_literal(text: str) -> Any:
    """Most differ from JSON only in their quotation marks and capitals, and JSON is several times faster to parse."""
    with suppress(ValueError):
        return json.loads(_SIMPLE_TOKEN.sub(_as_json, text))
    with warnings.catch_warnings(action="ignore"):
        return ast.literal_eval(_TOKEN.sub(_as_python, text.strip()))


def _as_json(token: re.Match[str]) -> str:
    if token[1] is not None:
        return '"' + token[1].replace('"', '\\"') + '"'
    if token[0] in _JSON_WORDS:
        return _JSON_WORDS[token[0]]
    if len(token[0]) > 1 and token[0].startswith('"'):
        return token[0]
    raise ValueError("it has an escape, an open quotation mark or a word such as NaN")


def _as_python(token: re.Match[str]) -> str:
    if token[1]:
        # NumPy prints a list with no commas, and Python would read its strings as one.
        return token[1] + ("," if token[2] else "")
    if token[0] == "...":
        raise SyntaxError("NumPy shortened the list with '...'; convert arrays to lists before saving")
    if token[0] not in _WORDS:
        raise SyntaxError("a quotation mark is not closed")
    return _WORDS[token[0]]


def check_depth(value: Any, text: str, where: str) -> None:
    """Refuse a value, parsed from `text`, that is nested more deeply than any real one."""
    if text.count("[") + text.count("{") <= MAX_DEPTH:
        return
    level = [value]
    for _ in range(MAX_DEPTH):
        members = (part.values() if isinstance(part, dict) else part for part in level if isinstance(part, dict | list))
        level = [inner for member in members for inner in member if isinstance(inner, dict | list)]
    if level:
        raise InputError(f"{where} is nested over {MAX_DEPTH} deep, which is the limit.")
