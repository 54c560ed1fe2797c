"""The one flat record of settings, under the names that flags, keywords, configs and run.json have."""

import difflib
import os
from collections.abc import Collection, Mapping
from dataclasses import Field, dataclass, field, fields, replace
from functools import cache
from pathlib import Path
from typing import Any, Self, TypeVar, get_type_hints

from pydantic import TypeAdapter, ValidationError

from hsri_eval.errors import InputError
from hsri_eval.files.literals import parse_literal
from hsri_eval.settings.dependence import Depends
from hsri_eval.settings.options import NEW_TOKENS, BenchmarkOptions, ModelOptions
from hsri_eval.settings.parts import (
    AskingSettings,
    Binds,
    ExtractorSettings,
    ItemSettings,
    JudgeSettings,
    Limits,
    ModelSettings,
    PromptSettings,
    ViewSettings,
    flag,
)
from hsri_eval.settings.plugins import declared_options
from hsri_eval.settings.secrets import check_no_secret, hide_secrets

T = TypeVar("T")
REPEATED = "repeated_run"
"""The key that holds the path of the run.json or sweep.json that a command's values came from."""
REPORT = "report"
"""The key that is False under --no-report. It applies to one command, so it is no setting and is never recorded."""


@dataclass(frozen=True, kw_only=True)
class Settings(
    JudgeSettings,
    ExtractorSettings,
    Limits,
    ModelOptions,
    ModelSettings,
    ViewSettings,
    AskingSettings,
    PromptSettings,
    BenchmarkOptions,
    ItemSettings,
):
    """Every setting of a run. It inherits from each part, so it can be passed to a function that takes one part."""

    plug_in_options: dict[str, Any] = field(default_factory=dict)
    given: frozenset[str] = field(default=frozenset(), compare=False, repr=False)
    """The names that have been set. The others have their defaults."""

    @property
    def new_tokens(self) -> int:
        return self.max_new_tokens or NEW_TOKENS

    @property
    def is_sampled(self) -> bool:
        """A temperature of None stands for the provider's default, which samples."""
        return self.temperature != 0

    def values(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in FIELDS} | self.plug_in_options

    def recorded(self) -> dict[str, Any]:
        """The values for run.json. An option that the run's model and benchmark do not take is null."""
        return self.values() | dict.fromkeys(OPTIONS - self.given)

    def but(self, **values: Any) -> Self:
        """A copy with other values. They are not checked."""
        built_in = {name: value for name, value in values.items() if name in FIELDS}
        others = self.plug_in_options | {name: value for name, value in values.items() if name not in FIELDS}
        return replace(self, **built_in, plug_in_options=others, given=self.given.union(values))

    def part(self, kind: type[T]) -> T:
        """Only the settings that `kind` declares. It is a part of `Settings`, or a model's or benchmark's `Options`."""
        values = self.values()
        return kind(**{name: values[name] for name in names_in(kind) if name in values})


def names_in(kind: Any) -> list[str]:
    return [setting.name for setting in fields(kind)]


FIELDS = {setting.name: setting for setting in fields(Settings) if setting.metadata}
TYPES = get_type_hints(Settings)
_MODEL_OPTIONS = frozenset(names_in(ModelOptions))
OPTIONS = _MODEL_OPTIONS.union(names_in(BenchmarkOptions))
"""The settings that only some of our models or benchmarks take."""


def binds(name: str) -> Binds:
    """What a setting can change. A plug-in's option is assumed to change the model's replies."""
    declared: Binds = FIELDS[name].metadata["binds"] if name in FIELDS else "model"
    return declared


def dependences(name: str) -> list[Depends]:
    """What a setting depends on. Each option of a model also depends on whether the model takes it."""
    declared = FIELDS[name].metadata["depends"] if name in FIELDS else ()
    return [*declared, Depends("model")] if name in _MODEL_OPTIONS else [*declared]


def with_dependents(names: Collection[str]) -> set[str]:
    """These names, and every setting whose effect or default they decide, directly or through other settings."""
    found = set(names)
    while dependents := {
        name
        for name in FIELDS.keys() - found
        if any(depends.on in found and depends.kind != "conflict" for depends in dependences(name))
    }:
        found |= dependents
    return found


def changes_requests(name: str) -> bool:
    """Whether another value means other requests. Another path does not, since it may hold the same content."""
    return binds(name) not in ("content", "extraction", "nothing")


def parse(values: Mapping[str, Any]) -> Settings:
    """Check what a user gave. None stands for a default."""
    values = {name: value for name, value in values.items() if value is not None and name not in (REPEATED, REPORT)}
    types, declared = TYPES, FIELDS
    if values.keys() - FIELDS.keys():
        for kind in declared_options([values.get("benchmark"), values.get("model")]):
            types = get_type_hints(kind) | types
            declared = {setting.name: setting for setting in fields(kind)} | declared
    if unknown := [name for name in values if name not in declared]:
        name = unknown[0]
        close = difflib.get_close_matches(name, declared, n=1)
        raise InputError(f"There is no setting {name!r}." + (f" Did you mean {close[0]!r}?" if close else ""))
    return Settings().but(**{name: _checked(declared[name], types[name], value) for name, value in values.items()})


def parse_recorded(values: Mapping[str, Any]) -> Settings:
    """A run folder's settings. This machine may lack their variables and plug-ins, and any key in them is hidden."""
    given = {name: hide_secrets(v) if name.endswith("_args") else v for name, v in values.items() if v is not None}
    unchecked = {name: given.pop(name) for name in list(given) if name.endswith("_env") or name not in FIELDS}
    return parse(given).but(**unchecked)


def listed(value: Any) -> list[Any]:
    """One value, or several, as a list."""
    return list(value) if isinstance(value, list | tuple | range | set) else [value]


def split_list(value: Any) -> list[str]:
    """`a,b`, or a list of such, as one list."""
    return [piece.strip() for part in listed(value) for piece in str(part).split(",") if piece.strip()]


_adapter = cache(TypeAdapter)


def _checked(declared: Field[Any], annotation: Any, value: Any) -> Any:
    name, least = declared.name, declared.metadata.get("least")
    value = _normalised(declared, value)
    check_no_secret(name, value)
    try:
        value = _adapter(annotation).validate_python(value)
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(f"{flag(name)} {first['input']!r}: {first['msg']}.") from None
    if least is not None and not least <= value < float("inf"):
        raise InputError(f"{flag(name)} must be {least:g} or more, not {value}.")
    return value


def _normalised(declared: Field[Any], value: Any) -> Any:
    name = declared.name
    if name in ("data", "task_files"):
        return [os.fspath(path) if isinstance(path, Path) else path for path in listed(value)]
    if name == "only":
        return [*map(str, listed(value))]
    if name == "rename" and isinstance(value, Mapping):
        return [f"{old}={new or ''}" for old, new in value.items()]
    if declared.default == ():
        return split_list(value)
    if isinstance(value, bool) and not isinstance(declared.default, bool):
        raise InputError(f"{flag(name)} takes a value, not {value}.")
    if name == "model_version" and isinstance(value, int):
        return str(value)
    if name.endswith("_args") and isinstance(value, str):
        return parse_literal(value, flag(name))
    return os.fspath(value) if isinstance(value, Path) else value
