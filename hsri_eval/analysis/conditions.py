"""What tells runs apart, and which of them may be called the best."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from typing import Any

from hsri_eval.scoring.run import Run
from hsri_eval.spec.flat import FREE

FREE_BUT_TELLING = frozenset(
    {"prompt", "adapter", "subset", "task_files", "footage", "revision", "dtype", "extract_all", "trust_extractor"}
)
"""A run can continue with another value of these, because it is bound to what they stand for. They still set scores."""
VIEW = ("frames", "video", "fps", "sampler", "control")
_FOLLOWS = {
    "spec": ("model",),
    "revision": ("spec",),
    "dtype": ("spec",),
    "max_new_tokens": ("spec", "cot", "method"),
    "sampler": ("frames", "video"),
}
"""The first of these has a default that the others decide. It is named only where it differs and they do not."""


def model_name(run: Run) -> str:
    return str(run.record.get("label") or run.settings.model)


def extractor_name(run: Run) -> str:
    return "none" if run.settings.method == "likelihood" else run.scores.extractor


def conditions(run: Run) -> dict[str, Any]:
    """Every setting that can change a score. `model` is the label where there is one, and `spec` is never that."""
    values = run.settings.values() | run.answers.settings()
    telling = {name: value for name, value in values.items() if name not in FREE - FREE_BUT_TELLING - {"data"}}
    return telling | {"model": model_name(run), "spec": run.settings.model, "extractor": extractor_name(run)}


def key(values: dict[str, Any], names: Collection[str]) -> tuple[str, ...]:
    return tuple(repr(values.get(name)) for name in names)


def differing(runs: Sequence[Run], ignored: Collection[str] = ()) -> list[str]:
    """The names of the conditions that tell the runs apart, other than those `ignored`."""
    every = [conditions(run) for run in runs]

    def kinds(names: Collection[str]) -> int:
        return len({key(values, names) for values in every})

    known = dict.fromkeys(name for values in every for name in values if name not in ignored)
    names = []
    for name in known:
        leaders = _FOLLOWS.get(name, ())
        if name != "data" and kinds([*leaders, name]) > kinds(leaders):
            names.append(name)
    # The same data can lie in two places, so its path is a last resort.
    if "data" in known and kinds([*names, "data"]) > kinds(names):
        names.append("data")
    return names


def tasks_scored(run: Run) -> int:
    return sum(section.n > 0 for section in run.scores.tasks.values())


def contenders(runs: Sequence[Run]) -> list[Run]:
    """A control, an incomplete run or one that lacks tasks could top a table without being the best."""
    whole = [run for run in runs if run.complete and not run.settings.control and run.accuracy is not None]
    most = max(map(tasks_scored, whole), default=0)
    return [run for run in whole if tasks_scored(run) == most]


def numbered(names: Iterable[str], form: str = "{} ({})") -> list[str]:
    """The names, with a number on each that repeats an earlier one."""
    seen: Counter[str] = Counter()
    distinct = []
    for name in names:
        seen[name] += 1
        distinct.append(name if seen[name] == 1 else form.format(name, seen[name]))
    return distinct
