"""Turn flags, Python arguments and config files into checked settings."""

import difflib
import os
from collections.abc import Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import yaml
from pydantic import TypeAdapter, ValidationError

from hsri_eval.errors import InputError
from hsri_eval.files.literals import MAX_DEPTH, parse_literal
from hsri_eval.files.rows import fold
from hsri_eval.files.text import read_text
from hsri_eval.settings import Settings, flag

MAX_CONFIG_CHARACTERS = 1_000_000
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


def split_list(value: Any) -> list[str]:
    """`a,b`, or a list of such, as one list."""
    parts = value if isinstance(value, list | tuple) else [value]
    return [piece.strip() for part in parts for piece in str(part).split(",") if piece.strip()]


def _normalise(name: str, value: Any) -> Any:
    default = _FIELDS[name].default
    if name == "data":
        return [
            os.fspath(p) if isinstance(p, Path) else p for p in (value if isinstance(value, list | tuple) else [value])
        ]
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


def read_config(path: str | Path) -> dict[str, Any]:
    """The flags in a YAML file, or the settings in a run.json or sweep.json."""
    text = read_text(Path(path))
    if len(text) > MAX_CONFIG_CHARACTERS:
        raise InputError(f"{path} is over {MAX_CONFIG_CHARACTERS:,} characters, which is too long for a config.")
    content = parse_literal(text, str(path)) if Path(path).suffix == ".json" else _parse_yaml(text, path)
    if not isinstance(content, dict):
        raise InputError(f"{path} should hold flags and their values, such as `frames: 8`.")
    if "format" in content and isinstance(content.get("settings"), dict):
        content = content["settings"]
    values: dict[str, Any] = {}
    for key, value in content.items():
        name = fold(str(key))
        if name == "no_reuse":
            name, value = "reuse", not value
        if name in values:
            raise InputError(f"{path} gives {name} twice.")
        values[name] = value
    return values


class _Loader(yaml.SafeLoader):
    """Keeps a time such as 4:00:00 as text. YAML would read it as a number in base 60."""

    def resolve(self, kind: Any, value: Any, implicit: Any) -> Any:
        is_time = isinstance(value, str) and ":" in value
        return self.DEFAULT_SCALAR_TAG if is_time else super().resolve(kind, value, implicit)  # type: ignore[no-untyped-call]


def _parse_yaml(text: str, path: str | Path) -> Any:
    try:
        depth = 0
        for event in yaml.parse(text, yaml.SafeLoader):
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            if depth > MAX_DEPTH or isinstance(event, yaml.AliasEvent):
                raise InputError(f"{path} uses an alias or is nested over {MAX_DEPTH} deep. Write the values out.")
        root = yaml.compose(text, yaml.SafeLoader)
        if isinstance(root, yaml.MappingNode):
            keys = [key.value for key, _ in root.value]
            for key in keys:
                if keys.count(key) > 1:
                    raise InputError(f"{path} gives {key} twice.")
        return yaml.load(text, _Loader)
    except yaml.YAMLError as error:
        raise InputError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from None
