"""The one adapter between a spec's parts and the flat names of flags, keywords, configs and run.json."""

import difflib
import os
from collections.abc import Mapping
from dataclasses import Field, dataclass, field, fields
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, get_type_hints

from pydantic import TypeAdapter, ValidationError

from hsri_eval.errors import InputError
from hsri_eval.files.literals import parse_literal
from hsri_eval.spec.options import NEW_TOKENS, NEW_TOKENS_WITH_COT, BenchmarkOptions, ModelOptions
from hsri_eval.spec.parts import ExtractorSpec, ItemsSpec, Limits, ModelSpec, PromptSpec, Spec, ViewSpec, flag
from hsri_eval.spec.plugins import declared_options
from hsri_eval.spec.secrets import check_no_secret, hide_secrets

T = TypeVar("T")
S = TypeVar("S", bound=Spec)
_PARTS = (ItemsSpec, PromptSpec, ViewSpec, ModelSpec, ExtractorSpec, Limits)


@dataclass(frozen=True, kw_only=True)
class Settings(ExtractorSpec, Limits, ModelOptions, ModelSpec, ViewSpec, PromptSpec, BenchmarkOptions, ItemsSpec):
    """All the parts as one flat record, as `Model(name, settings)`, `Benchmark(settings)` and `Run` have them."""

    plug_in_options: dict[str, Any] = field(default_factory=dict)

    @property
    def new_tokens(self) -> int:
        return self.max_new_tokens or (NEW_TOKENS_WITH_COT if self.cot else NEW_TOKENS)

    def values(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in FIELDS} | self.plug_in_options

    def part(self, kind: type[T]) -> T:
        """One of the parts, or the options that a class declares."""
        return _take(kind, self.values())


FIELDS = {own.name: own for own in fields(Settings) if own.metadata}
TYPES = get_type_hints(Settings)
FREE = frozenset(name for name, own in FIELDS.items() if own.metadata["free"])


def names_in(kind: Any) -> list[str]:
    return [own.name for own in fields(kind)]


def _take(kind: type[T], values: Mapping[str, Any]) -> T:
    return kind(**{name: values[name] for name in names_in(kind) if name in values})


def from_values(values: Mapping[str, Any], kind: type[S]) -> S:
    """Values that are already checked."""
    in_parts = {name for part in _PARTS for name in names_in(part)}
    parts: list[Any] = [_take(part, values) for part in _PARTS]
    return kind(*parts, {name: value for name, value in values.items() if name not in in_parts})  # type: ignore[call-arg]


def flatten(spec: Spec) -> dict[str, Any]:
    parts = (spec.items, spec.prompt, spec.view, spec.model, spec.extractor, spec.limits)
    return {name: value for part in parts for name, value in vars(part).items()} | dict(spec.options)


def update(spec: S, **values: Any) -> S:
    return from_values(flatten(spec) | values, type(spec))


def as_settings(spec: Spec) -> Settings:
    values = flatten(spec)
    others = {name: values.pop(name) for name in list(values) if name not in FIELDS}
    return Settings(**values, plug_in_options=others)


def for_record(spec: Spec) -> dict[str, Any]:
    """An option that nothing in the run takes is null."""
    return dict.fromkeys(FIELDS) | flatten(spec)


def parse(values: Mapping[str, Any]) -> Spec:
    """Check what a user gave. None stands for a default."""
    values = {name: value for name, value in values.items() if value is not None}
    types, declared = TYPES, FIELDS
    if values.keys() - FIELDS.keys():
        for kind in declared_options([values.get("benchmark"), values.get("model")]):
            types, declared = get_type_hints(kind) | types, {own.name: own for own in fields(kind)} | declared
    for name in values.keys() - declared.keys():
        close = difflib.get_close_matches(name, declared, n=1)
        raise InputError(f"There is no setting {name!r}." + (f" Did you mean {close[0]!r}?" if close else ""))
    given = {name: _checked(declared[name], types[name], value) for name, value in values.items()}
    return from_values(given, Spec)


def parse_recorded(values: Mapping[str, Any]) -> Spec:
    """A run folder's settings. They open on any machine, and even if they hold a key that is now refused."""
    given = {name: hide_secrets(v) if name.endswith("_args") else v for name, v in values.items() if v is not None}
    as_they_are = {name: given.pop(name) for name in list(given) if name.endswith("_env") or name not in FIELDS}
    return update(parse(given), **as_they_are)


def listed(value: Any) -> list[Any]:
    """One value, or several, as a list."""
    return list(value) if isinstance(value, list | tuple | range) else [value]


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
    if name == "rename" and isinstance(value, Mapping):
        return [f"{old}={new or ''}" for old, new in value.items()]
    if declared.default == ():
        return split_list(value)
    if isinstance(value, bool) and not isinstance(declared.default, bool):
        raise InputError(f"{flag(name)} takes a value, not {value}.")
    if name.endswith("_args") and isinstance(value, str):
        return parse_literal(value, flag(name))
    return os.fspath(value) if isinstance(value, Path) else value
