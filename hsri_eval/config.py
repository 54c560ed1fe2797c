"""Turn named values, from flags, Python arguments or a config file, into checked settings."""

import difflib
import os
import re
from collections.abc import Mapping
from dataclasses import fields, replace
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from pydantic import TypeAdapter, ValidationError

from hsri_eval.errors import InputError
from hsri_eval.files.cells import fold
from hsri_eval.files.literals import parse_literal
from hsri_eval.settings import Settings, flag

_FIELDS = {setting.name: setting for setting in fields(Settings)}
_HIDDEN = "[key]"
# A tokenizer's `pad_token` and OpenAI's `prompt_cache_key` are no secrets, so "token" and "key" need more beside them.
_SECRET_NAME = re.compile(
    r"(.*_)?(auth|authorization|cookie|credentials?|password|secret|(api|access|private|secret|subscription)_?key)"
    r"|(.*_)?(access|api|auth|bearer|hf|refresh|session)_?token|token|key|x_.*_(key|token)"
)
_SECRET_TEXT = re.compile(r"bearer \S{8,}|\w+://[^/\s]*:[^/\s]*@\S+", re.IGNORECASE)
_USUAL_VARIABLE = re.compile(r"(?!.*[A-Z0-9]{20})[A-Z_][A-Z0-9_]*|[a-z_]+_(key|token)")


def make_settings(values: Mapping[str, Any]) -> Settings:
    """Check named values. None stands for a setting's default."""
    for name in values.keys() - _FIELDS.keys():
        close = difflib.get_close_matches(name, _FIELDS, n=1)
        raise InputError(f"There is no setting {name!r}." + (f" Did you mean {close[0]!r}?" if close else ""))
    given = {name: _normalise(name, value) for name, value in values.items() if value is not None}
    try:
        settings = TypeAdapter(Settings).validate_python(given)
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(f"{flag(str(first['loc'][0]))} {first['input']!r}: {first['msg']}.") from None
    for name in given:
        least, value = _FIELDS[name].metadata["least"], getattr(settings, name)
        if least is not None and not least <= value < float("inf"):
            raise InputError(f"{flag(name)} must be {least:g} or more, not {value}.")
    return settings


def recorded_settings(values: Mapping[str, Any]) -> Settings:
    """The settings in a run folder. It opens on any machine, and even if it holds a key that is now refused."""
    variables = {name: value for name, value in values.items() if name.endswith("_env") and name in _FIELDS}
    others = {name: _hide_secrets(value) if name.endswith("_args") else value for name, value in values.items()}
    return replace(make_settings(others | dict.fromkeys(variables)), **variables)


def listed(value: Any) -> list[Any]:
    """One value, or several, as a list."""
    return list(value) if isinstance(value, list | tuple | range) else [value]


def split_list(value: Any) -> list[str]:
    """`a,b`, or a list of such, as one list."""
    return [piece.strip() for part in listed(value) for piece in str(part).split(",") if piece.strip()]


def _normalise(name: str, value: Any) -> Any:
    default = _FIELDS[name].default
    if name in ("data", "task_files"):
        return [os.fspath(p) if isinstance(p, Path) else p for p in listed(value)]
    if isinstance(value, Path) and name == "footage":
        return os.fspath(value)
    if isinstance(value, Mapping) and name == "rename":
        return [f"{old}={new or ''}" for old, new in value.items()]
    if default == ():
        return split_list(value)
    if isinstance(value, bool) and not isinstance(default, bool):
        raise InputError(f"{flag(name)} takes a value, not {value}.")
    if name.endswith("_args"):
        value = parse_literal(value, flag(name)) if isinstance(value, str) else value
        if _hide_secrets(value) != value:
            raise InputError(f"{flag(name)} is written to run.json, so it cannot hold a key. Use the environment.")
    if name.endswith("_url"):
        _check_url(name, str(value))
    if name.endswith("_env") and not _names_a_variable(str(value)):
        raise InputError(f"{flag(name)} takes the name of an environment variable that is set, not the key itself.")
    return value


def _names_a_variable(text: str) -> bool:
    """A dry run needs no key, so a name that is not set passes too, if nothing about it suggests a key."""
    if text in os.environ:
        return True
    return bool(_USUAL_VARIABLE.fullmatch(text)) and text not in os.environ.values()


def _hide_secrets(value: Any, name: str = "") -> Any:
    if isinstance(value, Mapping):
        return {key: _hide_secrets(inner, str(key)) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        members = [_hide_secrets(inner, name) for inner in value]
        return members if isinstance(value, list) else tuple(members)
    if isinstance(value, str) and (_SECRET_NAME.fullmatch(fold(name)) or _SECRET_TEXT.fullmatch(value)):
        return _HIDDEN
    return value


def _check_url(name: str, url: str) -> None:
    try:
        parts = urlsplit(url)
    except ValueError as error:
        raise InputError(f"{flag(name)} is not an address: {error}.") from None
    if parts.username or parts.password or parts.query:
        raise InputError(f"{flag(name)} is written to run.json, so it cannot hold a login or a query.")
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise InputError(f"{flag(name)} {url!r} is not an address such as http://127.0.0.1:8000/v1.")
