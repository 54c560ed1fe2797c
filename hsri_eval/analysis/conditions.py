"""What tells runs apart."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from itertools import combinations
from typing import Any

from hsri_eval.identity import Difference, changed_settings, differences
from hsri_eval.records import grouped
from hsri_eval.scoring.run import Run
from hsri_eval.settings.flat import binds, dependences

VIEW = ("frames", "video", "fps", "sampler", "control")
_WEIGHTS = ("adapter", "revision", "model_version")


def model_name(run: Run) -> str:
    return str(run.record.get("label") or run.settings.model)


def extractor_name(run: Run) -> str:
    return run.scores.extractor if run.has_extraction else "none"


def shown_conditions(run: Run) -> dict[str, Any]:
    """Every setting. `model` is the label if there is one, and `spec` is the --model."""
    return run.values | {"model": model_name(run), "spec": run.settings.model, "extractor": extractor_name(run)}


def conditions(run: Run) -> dict[str, Any]:
    """`shown_conditions`, with a digest of each file in place of its path."""
    shown = shown_conditions(run)
    # A run is bound to only some of an object's entries, and a sweep may compare the others.
    return shown | {name: value for name, value in bound_conditions(run).items() if not isinstance(value, dict)}


def bound_conditions(run: Run) -> dict[str, Any]:
    """The `conditions` that can change a score. A run may continue with other values of the rest."""
    bound = {name: value for name, value in shown_conditions(run).items() if binds(name) != "nothing"}
    digests = {"prompt": run.identity.causes["prompt"], **run.identity.model}
    return bound | {name: digests[name] for name in bound if binds(name) == "content" and name in digests}


def scored_otherwise(one: Run, other: Run) -> str | None:
    """Why the scores of two runs of one benchmark do not mean the same, if they do not."""
    if len({run.benchmark.strata(run.items[:1]) is None for run in (one, other)}) > 1:
        return "one pools its items and one takes the mean of its tasks. Give one of them another --name"
    judgements = [run.answers.judgements for run in (one, other) if run.judge]
    if len({judged.path.name for judged in judgements if judged}) > 1:
        return f"their judges differ, {one.judge} and {other.judge}. Give them one with `hsri-eval score --judge`"
    return None


def unshown_differences(one: Run, other: Run) -> list[Difference]:
    """What tells two runs apart although their settings do not: an edited file, say, or another version of a model."""
    allowed = changed_settings(one.settings, other.settings) | explained_by_people(one, other)
    return differences(one.identity, other.identity, allowed)


def explained_by_people(one: Run, other: Run) -> set[str]:
    """People's items are those that they answered, so other items from the same files are no change of the data."""
    has_same_files = one.identity.causes["data"] == other.identity.causes["data"]
    return {"data"} if (one.people or other.people) and has_same_files else set()


def key(values: dict[str, Any], names: Collection[str]) -> tuple[str, ...]:
    return tuple(repr(values.get(name)) for name in names)


def differing(runs: Sequence[Run], ignored: Collection[str] = (), *, by_label: bool = False) -> list[str]:
    """The names of the conditions that tell the runs apart, other than those `ignored`.

    With `by_label`, a model's label stands for its weights.
    """
    every = [bound_conditions(run) for run in runs]

    def count_distinct(names: Collection[str]) -> int:
        return len({key(values, names) for values in every})

    known = dict.fromkeys(name for values in every for name in values if name not in ignored)
    are_labelled = by_label and all(run.record.get("label") for run in runs)
    names = []
    for name in known:
        deciding = _deciding(name, are_labelled=are_labelled)
        if name != "data" and count_distinct([*deciding, name]) > count_distinct(deciding):
            names.append(name)
    # The same data can lie in two places, so name its path only if nothing else tells the runs apart.
    contents = {run.identity.causes["data"] for run in runs}
    is_one_data = len(contents) == 1 and None not in contents
    if "data" in known and not is_one_data and count_distinct([*names, "data"]) > count_distinct(names):
        names.append("data")
    return names + _unbound_differing(runs, [*names, *ignored])


def _unbound_differing(runs: Sequence[Run], names: Sequence[str]) -> list[str]:
    """Settings such as the concurrency, where nothing else tells two runs apart. A sweep can compare those too."""
    found: dict[str, None] = {}
    for twins in grouped(runs, lambda run: key(bound_conditions(run), names)).values():
        for one, other in combinations(twins, 2):
            if not differences(one.identity, other.identity):
                found |= dict.fromkeys(name for name in changed_conditions(one, other) if name not in names)
    return list(found)


def changed_conditions(one: Run, other: Run) -> list[str]:
    """The conditions that differ. Those that should change no reply are named only if nothing else differs."""

    def changed(values_of: Callable[[Run], dict[str, Any]]) -> list[str]:
        before, after = values_of(one), values_of(other)
        return [name for name in before | after if before.get(name) != after.get(name) and name != "data"]

    return changed(bound_conditions) or changed(conditions)


def _deciding(name: str, *, are_labelled: bool) -> list[str]:
    """The conditions that give this one its default. It is named only where it differs and they do not."""
    if name == "spec" or (are_labelled and name in _WEIGHTS):
        return ["model"]
    # Among conditions, the setting `model` is called `spec`.
    return ["spec" if other == "model" else other for other, kind, _ in dependences(name) if kind == "default"]


def numbered(names: Iterable[str], form: str = "{} ({})") -> list[str]:
    """The names, with a number on each that repeats an earlier one."""
    seen: Counter[str] = Counter()
    distinct = []
    for name in names:
        seen[name] += 1
        distinct.append(name if seen[name] == 1 else form.format(name, seen[name]))
    return distinct
