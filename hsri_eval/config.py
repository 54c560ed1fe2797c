"""Turn named values, from flags, Python arguments or a config file, into checked settings."""

import difflib
import os
from collections.abc import Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from pydantic import TypeAdapter, ValidationError

from hsri_eval.errors import InputError
from hsri_eval.files.cells import fold
from hsri_eval.files.literals import parse_literal
from hsri_eval.settings import Settings, flag

_FIELDS = {setting.name: setting for setting in fields(Settings)}
_SECRETS = {"token", "api_key", "use_auth_token", "authorization"}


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


def listed(value: Any) -> list[Any]:
    """One value, or several, as a list."""
    return list(value) if isinstance(value, list | tuple | range) else [value]


def split_list(value: Any) -> list[str]:
    """`a,b`, or a list of such, as one list."""
    return [piece.strip() for part in listed(value) for piece in str(part).split(",") if piece.strip()]


def _normalise(name: str, value: Any) -> Any:
    default = _FIELDS[name].default
    if name == "data":
        return [os.fspath(p) if isinstance(p, Path) else p for p in listed(value)]
    if default == ():
        return split_list(value)
    if isinstance(value, bool) and not isinstance(default, bool):
        raise InputError(f"{flag(name)} takes a value, not {value}.")
    if name.endswith("_args"):
        value = parse_literal(value, flag(name)) if isinstance(value, str) else value
        if isinstance(value, dict) and _SECRETS & {fold(str(key)) for key in value}:
            raise InputError(f"{flag(name)} is written to run.json, so it cannot hold a key. Use the environment.")
    if name.endswith("_url"):
        _check_url(name, str(value))
    if name.endswith("_env") and not str(value).isidentifier():
        raise InputError(f"{flag(name)} takes the name of an environment variable, not the key itself.")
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
