"""A benchmark's description: a short YAML file that says how to read its table, ask its questions and score them."""

import re
from collections.abc import Mapping
from difflib import get_close_matches
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from hsri_eval.benchmarks.table.columns import OPTION_COLUMN, SPELLINGS, is_ours
from hsri_eval.errors import InputError
from hsri_eval.files.text import read_text
from hsri_eval.files.yaml import parse_yaml
from hsri_eval.settings.flat import listed
from hsri_eval.settings.plugins import SHIPPED

Texts = Annotated[tuple[str, ...], BeforeValidator(listed), Field(min_length=1)]
"""One text, or a list of them."""
_ANSWER_COLUMNS = ("answer_text", "answer_letter")


class _Part(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True, defer_build=True)


class TaskDescription(_Part):
    meaning: str = ""
    values: Texts | None = None
    """What the task's column holds for this task, if not the task's name."""
    folder: str = ""
    """The folder of this task's videos."""


class Breakdown(_Part):
    column: Texts
    names: dict[str, str] = {}
    """What to call the column's values. Values with one name are scored together."""


class Protocol(_Part):
    """What the benchmark's authors do. A text completes "The authors ...", and is empty if we do the same."""

    frames: int | None = Field(default=None, ge=0)
    sampling: str = ""
    prompt: str = ""
    extraction: str = ""
    subtitles: str = ""
    input: tuple[str, ...] = ()
    """Whole sentences about what we show or ask. They are left out for replies that were made elsewhere."""
    other: tuple[str, ...] = ()
    """Whole sentences about differences that every run has."""


def _breakdown(value: Any) -> Any:
    return value if isinstance(value, Mapping) else {"column": value}


def _tasks(value: Any) -> Any:
    if isinstance(value, list):
        return {str(name): {} for name in value}
    return {name: task or {} for name, task in value.items()} if isinstance(value, Mapping) else value


class Description(_Part):
    """docs/reference/benchmarks.md explains each key."""

    name: str
    title: str = ""
    about: str = ""
    source: str = ""
    citation: str = ""
    files: str = Field(default="", pattern=r"^[^/\\]*$")
    nested_under: tuple[str, ...] = ()
    parallel_lists: tuple[str, ...] = ()
    columns: dict[str, Texts]
    optional: tuple[str, ...] = ()
    answers: Literal["index from 0", "index from 1", "letter", "text"] | None = None
    video_url: str = ""
    excerpt_suffix: str = ""
    flat_footage: bool = False
    folder_fps: float | None = Field(default=None, gt=0, allow_inf_nan=False)
    subtitles: Literal["hidden", "shown", "interleaved"] | None = None
    tasks: Annotated[dict[str, TaskDescription], BeforeValidator(_tasks)] = {}
    breakdowns: dict[str, Annotated[Breakdown, BeforeValidator(_breakdown)]] = {}
    headline: Literal["accuracy", "iou", "recall_at_50", "recall_at_70"] | None = None
    overall: Literal["pooled", "mean of tasks"] = "pooled"
    prompt: str = ""
    protocol: Protocol | None = None

    def as_text(self) -> str:
        """The content as one line of JSON, which is the same whatever the file's comments and line ends were."""
        return self.model_dump_json(exclude_defaults=True)


@cache
def shipped_description(name: str) -> Description:
    return read_description(SHIPPED[name])


def read_description(path: Path) -> Description:
    return parse_description(read_text(path), str(path))


def parse_description(text: str, where: str) -> Description:
    content = parse_yaml(text, where)
    if not isinstance(content, dict):
        raise InputError(f"{where} should describe a benchmark, with keys such as `name`, `columns` and `answers`.")
    if (base := content.pop("based_on", None)) is not None:
        if str(base) not in SHIPPED:
            raise InputError(f"{where}: based_on should be one of {', '.join(SHIPPED)}, not {base!r}.")
        if content.get("name", base) == base:
            raise InputError(f"{where} needs a `name` of its own, or its scores would pass for those of {base}.")
        inherited = shipped_description(base).model_dump(exclude_defaults=True, exclude={"title"})
        content = inherited | content
    try:
        description = Description.model_validate(content)
    except ValidationError as error:
        raise InputError(f"{where}: {_complaint(error)}") from None
    _check(description, where)
    return description


def _complaint(error: ValidationError) -> str:
    # A misspelt key also makes the right one missing, so it is told first.
    first = min(error.errors(), key=lambda found: found["type"] != "extra_forbidden")
    place = ".".join(map(str, first["loc"]))
    if first["type"] == "missing":
        return f"the key `{place}` is missing."
    if first["type"] != "extra_forbidden":
        return f"`{place}` cannot be {str(first['input'])[:60]!r}. {first['msg']}."
    if place in ("benchmark", "model", "models", "data", "out"):
        return f"a description has no key `{place}`. If this is a file of flags, pass it with --config."
    parts: dict[object, type[BaseModel]] = {"tasks": TaskDescription, "breakdowns": Breakdown, "protocol": Protocol}
    keys = [*parts[first["loc"][0]].model_fields] if first["loc"][1:] else ["based_on", *Description.model_fields]
    return f"there is no key `{place}`. {_suggestion(str(first['loc'][-1]), keys)}"


def _suggestion(given: str, known: list[str]) -> str:
    close = get_close_matches(given, known, n=1)
    return f"Did you mean `{close[0]}`?" if close else f"There are: {', '.join(known)}."


def _check_kind_of_answer(description: Description, where: str) -> None:
    columns, headline = description.columns, description.headline
    if "spans" not in columns:
        if description.answers is None:
            raise InputError(f"{where}: the key `answers` is missing.")
        if headline not in (None, "accuracy"):
            raise InputError(f"{where}: the headline {headline} needs `columns.spans`.")
    elif others := [name for name in columns if name in ("answer", "options") or OPTION_COLUMN.fullmatch(name)]:
        raise InputError(f"{where} has `columns.spans` and `columns.{others[0]}`. Write a description for each.")
    elif headline == "accuracy":
        raise InputError(f"{where} has `columns.spans`, so its headline is iou, recall_at_50 or recall_at_70.")


def _check(description: Description, where: str) -> None:
    columns = description.columns
    for name in columns:
        if name in _ANSWER_COLUMNS or not is_ours(name):
            known = [*(ours for ours in SPELLINGS if ours not in _ANSWER_COLUMNS), "option0"]
            raise InputError(f"{where}: there is no key `columns.{name}`. {_suggestion(name, known)}")
    if "question" not in columns:
        raise InputError(f"{where}: the key `columns.question` is missing.")
    if not any(name.startswith(("video", "image")) for name in columns):
        raise InputError(f"{where}: the key `columns.video` is missing.")
    _check_kind_of_answer(description, where)
    try:
        re.compile(f"(?:{description.excerpt_suffix})")
    except re.error as error:
        raise InputError(f"{where}: `excerpt_suffix` is not a regular expression: {error}.") from None
    if "task" not in columns and (description.tasks or description.overall == "mean of tasks"):
        raise InputError(f"{where} has tasks, so it needs `columns.task` to say which task a row belongs to.")
    if "transcript" in columns and description.subtitles is None:
        raise InputError(f"{where} has `columns.transcript`, so it must say `subtitles: shown` or `subtitles: hidden`.")
    values = [value for name, task in description.tasks.items() for value in task.values or [name]]
    if repeated := [value for value in values if values.count(value) > 1]:
        raise InputError(f"{where}: two tasks have the value {repeated[0]}.")
