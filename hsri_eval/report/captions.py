"""The words that name a run, and the warnings that go with its figures, in any table or chart."""

import json
import re
from collections.abc import Collection, Iterable, Sequence
from itertools import combinations
from statistics import fmean
from typing import Any

from hsri_eval.analysis.conditions import (
    VIEW,
    differing,
    extractor_name,
    model_name,
    numbered,
    scored_otherwise,
    shown_conditions,
    unshown_differences,
)
from hsri_eval.analysis.score_warnings import score_warnings
from hsri_eval.benchmarks.base import declared_tasks
from hsri_eval.errors import InputError
from hsri_eval.records import grouped
from hsri_eval.report.glossary import words
from hsri_eval.scoring.run import Run
from hsri_eval.scoring.sections import OVERALL
from hsri_eval.sweeps.points import Point
from hsri_eval.sweeps.series import variant_name


def by_benchmark(runs: Sequence[Run]) -> list[list[Run]]:
    """The runs of each benchmark share a table, so their scores must mean the same."""
    groups = list(grouped(runs, lambda run: run.benchmark_name).values())
    for group in groups:
        for one, other in combinations(group, 2):
            if why := scored_otherwise(one, other):
                raise InputError(f"{one.path} and {other.path} cannot be compared: {why}.")
    return groups


def part_asked(runs: Sequence[Run]) -> list[str]:
    """A few words if no run asked all of the benchmark's tasks, or all of their items."""
    declared = [name for name, task in declared_tasks(runs[0].benchmark).items() if task.is_default]
    every = {task for run in runs for task in run.tasks}
    asked = every.intersection(declared)
    others = f" and {len(every - asked)} more" if every - asked else ""
    phrases = [f"{len(asked)} of {len(declared)} tasks{others}"] if 0 < len(asked) < len(declared) else []
    if all(run.settings.limit or run.settings.sample or run.settings.only for run in runs):
        counts = sorted(len(run.items) for run in runs)
        span = " to ".join(dict.fromkeys(f"{count:,}" for count in (counts[0], counts[-1])))
        phrases.append(f"a subset of {span} items")
    return phrases


def _is_of_a_text_benchmark(run: Run) -> bool:
    return run.settings.frames is None and not run.settings.sees_footage and run.record["source"] != "import"


def shared_method(runs: Sequence[Run]) -> list[str]:
    """The method of all the runs, unless it goes without saying. Methods that differ get a column."""
    method, *others = {run.settings.method for run in runs}
    is_needed = method == "likelihood" or _is_of_a_text_benchmark(runs[0])
    return [f"method {method}"] if is_needed and not others else []


def _asked(run: Run) -> str:
    settings = run.settings
    if run.record["source"] == "import":
        return "imported replies"
    if _is_of_a_text_benchmark(run):
        return f"method {settings.method}"
    if settings.frames == 0:
        return "no frames"
    cap = f", at most {settings.max_frames:,}" if settings.max_frames else ""
    if settings.video:
        rate = f" at {settings.fps:g} a second" if settings.fps else ""
        return f"raw video{rate}{cap}{cap and ' frames'}"
    if settings.has_rate:
        return f"{settings.fps:g} {'frame' if settings.fps == 1 else 'frames'} a second{cap}"
    return f"{settings.frames} {settings.sampler} {'frame' if settings.frames == 1 else 'frames'}"


def view(*runs: Run, with_control: bool = False) -> str:
    """What the model was shown: the frames and their sampler, or a text benchmark's method.

    For several runs, the number of frames sent is their mean.
    """
    first, asked = runs[0], dict.fromkeys(map(_asked, runs))
    seen = " / ".join(asked)
    if len(asked) == 1 and first.settings.sees_footage and first.record["source"] != "import":
        if sent := [run.scores.mean_frames_sent for run in runs if run.scores.mean_frames_sent is not None]:
            seen += f" ({fmean(sent):.1f} sent)"
        elif not (first.settings.video or any(run.people for run in runs)):
            seen += " (none sent)"
    controls = dict.fromkeys(run.settings.control or "none" for run in runs)
    return f"{seen}, control {' / '.join(controls)}" if with_control and list(controls) != ["none"] else seen


def short_view(*runs: Run, with_sampler: bool) -> str:
    """What the model was shown, in a paper's words: "Text" or "15 frames"."""
    if all(run.record["source"] != "import" and not run.settings.sees_footage for run in runs):
        controls = [run.settings.control for run in runs if run.settings.control]
        return ", control ".join(["Text", *dict.fromkeys(controls)])
    seen = re.sub(r" \([\d.]+ sent\)", "", view(*runs, with_control=True))
    if not with_sampler:
        seen = seen.replace(f" {runs[0].settings.sampler} ", " ")
    return seen[0].upper() + seen[1:]


def departures(run: Run) -> dict[str, str]:
    """For each setting that changed the usual prompt or items, a few words about it."""
    settings, sees = run.settings, run.settings.sees_footage
    captions = {
        "clip_tokens": sees and settings.clip_tokens and f"{settings.clip_tokens:,} tokens a clip",
        "lead_in": sees and settings.lead_in and f"{settings.lead_in:g} s of lead-in",
        "interleave": sees and settings.interleave and settings.control != "no-transcript" and "interleaved",
        "cot": settings.cot and "chain of thought",
        **run.benchmark.captions(),
        "split": settings.split and f"{settings.split} split",
        "circular": settings.circular and "every rotation",
        "repeats": settings.repeats > 1 and f"{settings.repeats} samples",
    }
    return {} if run.record["source"] == "import" else {name: str(text) for name, text in captions.items() if text}


def extras(*runs: Run) -> list[str]:
    """The changes to the usual prompt and items that all of the runs have."""
    return [text for text in departures(runs[0]).values() if all(text in departures(run).values() for run in runs[1:])]


def what_it_saw(*runs: Run) -> str:
    return ", ".join([view(*runs, with_control=True), *extras(*runs)])


def setting_text(run: Run, name: str) -> str:
    value = shown_conditions(run).get(name)
    if name == "only" and isinstance(value, tuple):
        return f"{len(value):,} ids" if value else "all"
    if name == "judge":
        return run.scores.judge or "none"
    if isinstance(value, bool):
        return "yes" if value else "no"
    return "default" if value in (None, (), {}) else value_text(value, ", ")


def value_text(value: Any, between: str = ",") -> str:
    if isinstance(value, dict):
        return json.dumps(value, ensure_ascii=False)
    return between.join(map(str, value)) if isinstance(value, list | tuple) else str(value)


def heading(run: Run) -> str:
    model = f"{model_name(run)} ({run.settings.model})" if run.record.get("label") else run.settings.model
    return f"{run.benchmark_name} · {model} · {what_it_saw(run)} · {_readers(run)}"


def _readers(run: Run) -> str:
    extractor = [f"extractor {extractor_name(run)}"] if run.has_extraction or not run.judge else []
    return " · ".join([*extractor, *([f"judge {run.scores.judge}"] if run.judge else [])])


def missing_items_note(run: Run) -> str | None:
    """The warning for a run that lacks items, or None."""
    counts = run.scores.overall.counts
    if run.scores.closed_without_failed:
        return f"CLOSED WITHOUT {counts['failed']:,} FAILED ITEMS, which are outside these scores."
    if run.complete:
        return None
    return (
        f"INCOMPLETE: of {len(run.outcomes):,} items, {counts['failed']:,} failed and {counts['pending']:,} are "
        "pending. They are outside these scores."
    )


def shortfall(run: Run) -> str:
    """The suffix for the name of a run that lacks items. It is empty for a complete run."""
    if not run.complete:
        return " (incomplete)"
    return " (items failed)" if run.scores.closed_without_failed else ""


def items_asked(run: Run) -> frozenset[tuple[str, int]]:
    """Equal for runs of the same items. Another seed can give an item other wrong options."""
    asked = run.items.questions
    return frozenset((name, question) for name, question in asked if name not in run.excused) if run.excused else asked


def unshown_notes(runs: Sequence[Run]) -> list[str]:
    """A note if the runs differ in more than their settings. It names no value, since a value may be a path."""
    changes = (change for pair in combinations(runs, 2) for change in unshown_differences(*pair))
    names = {change.name.replace("_", " ") for change in changes}
    if not names:
        return []
    return [f"Some of these runs differ in more than their settings: in their {', '.join(sorted(names))}."]


def unlike_items(runs: Sequence[Run]) -> list[str]:
    differ = len(runs) > 1 and len(set(map(items_asked, runs))) > 1
    return ["These runs did not all ask the same items."] if differ else []


def differences(runs: Sequence[Run], ignored: Collection[str]) -> list[list[str]]:
    """For each run, the settings that tell it from the others, in words."""
    names = [name for name in differing(runs, by_label=True) if name not in ignored]
    adapters = [{"adapter": run.settings.adapter} for run in runs]

    def described(run: Run, name: str) -> str:
        if name == "adapter":
            return variant_name({name: run.settings.adapter}, adapters)
        return f"{words(name)} {setting_text(run, name)}"

    return [[described(run, name) for name in names] for run in runs]


def run_names(runs: Sequence[Run]) -> list[str]:
    """A name for each run that tells it from the others of its benchmark, for a legend or a list."""
    settings: dict[Run, list[str]] = {}
    for group in by_benchmark(runs):
        already_named = {"model", "method", *VIEW, *(name for run in group for name in departures(run))}
        settings |= dict(zip(group, differences(group, already_named), strict=True))
    return numbered(" · ".join([model_name(run), what_it_saw(run), *settings[run]]) + shortfall(run) for run in runs)


def row_name(headings: Sequence[str], cells: Sequence[str]) -> str:
    """A table's row as a sentence names it. A setting's value, such as "yes", needs its heading."""
    return " · ".join(
        cell if heading in ("model", "input") else f"{heading} {cell}"
        for heading, cell in zip(headings, cells, strict=True)
    )


def ranking_remarks(run: Run, best: Run) -> list[str]:
    """What stands under a run's overall score. A run of other tasks can have another metric than the best run."""
    metric = [] if run.headline.name == best.headline.name else [f"this is its {run.headline}"]
    return [*metric, *(warning.text for warning in score_warnings(run)[OVERALL])]


def metric_name(points: Iterable[Point]) -> str:
    return " or ".join(dict.fromkeys(str(point.metric) for point in points)) or "score"


def samplers(points: Iterable[Point]) -> str:
    return ", ".join(dict.fromkeys(point.sampler for point in points if point.sampler)) or "none"


def extractor_note(runs: Sequence[Run]) -> str:
    judges = ", ".join(dict.fromkeys(str(run.scores.judge) for run in runs if run.judge))
    return f"Extractor: {', '.join(dict.fromkeys(map(extractor_name, runs)))}." + (judges and f" Judge: {judges}.")
