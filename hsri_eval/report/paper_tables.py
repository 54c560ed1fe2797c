"""Several runs as one table: for reading, as a paper prints it, or with every column for a program."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from statistics import fmean, stdev

from hsri_eval.analysis.conditions import (
    VIEW,
    conditions,
    contenders,
    differing,
    extractor_name,
    key,
    model_name,
    shown_conditions,
    tasks_scored,
    unshown_differences,
)
from hsri_eval.analysis.doubts import doubts, unread_share
from hsri_eval.benchmarks.base import metric_of
from hsri_eval.errors import InputError
from hsri_eval.identity import in_words
from hsri_eval.records import Estimate, Metric
from hsri_eval.report import captions
from hsri_eval.report.glossary import RANGE, overall_meaning, words
from hsri_eval.report.score_tables import HEADLINE, figure, metrics_in, overall_last, units
from hsri_eval.report.table import MISSING, Cell, Table, percent
from hsri_eval.scoring.run import Run, notices
from hsri_eval.scoring.sections import OVERALL, sections
from hsri_eval.scoring.warnings import WARNING_SHARE

Row = Sequence[Run]
"""One run, or those that a mean is taken over."""


@dataclass(frozen=True)
class Choices:
    """What `--mean-over` and `--metrics` asked for."""

    mean_over: Sequence[str] = ()
    metrics: Sequence[str] = ()


@dataclass(frozen=True)
class Column:
    task: str
    metric: Metric

    def estimate(self, run: Run) -> Estimate:
        section = sections(run.scores).get(self.task)
        return section.metrics.get(self.metric.name, Estimate(None)) if section else Estimate(None)

    def values(self, row: Row) -> list[float]:
        """Empty unless every run has one, since a mean of some of the runs would pass for a mean of all."""
        values = [value for run in row if (value := self.estimate(run).value) is not None]
        return values if len(values) == len(row) else []

    def text(self, value: float | None) -> Cell:
        return figure(self.metric, Estimate(value))

    def lowest(self, row: Row) -> float | None:
        return fmean(values) if (values := self.values(row)) else None

    def at_most(self, row: Row) -> float | None:
        """None unless the figure is a range."""
        estimates = [*map(self.estimate, row)]
        if not self.values(row) or all(estimate.at_most is None for estimate in estimates):
            return None
        return fmean(estimate.at_most or estimate.value or 0.0 for estimate in estimates)

    def mean(self, row: Row) -> Cell:
        return figure(self.metric, Estimate(self.lowest(row), at_most=self.at_most(row)))

    def deviation(self, row: Row) -> Cell:
        unsigned = replace(self.metric, unit="share") if self.metric.unit == "signed share" else self.metric
        return figure(unsigned, Estimate(stdev(values) if len(values := self.values(row)) > 1 else None))

    def cell(self, row: Row, *, averaged: bool) -> Cell:
        if not averaged:
            return figure(self.metric, self.estimate(row[0]))
        has_spread = len(self.values(row)) > 1 and self.at_most(row) is None
        return replace(self.mean(row), spread=f"± {self.deviation(row)}" if has_spread else "")


def check_choices(runs: Sequence[Run], choices: Choices) -> None:
    for name in choices.mean_over:
        if len({key(conditions(run), [name]) for run in runs}) < 2:
            others = ", ".join(differing(runs)) or "no setting"
            raise InputError(f"--mean-over {name}: these runs do not differ in it. They differ in {others}.")
    known = dict.fromkeys(name for run in runs for part in sections(run.scores).values() for name in part.metrics)
    for name in choices.metrics:
        if name not in known:
            raise InputError(f"--metrics {name}: these runs have no such metric. They have {', '.join(known)}.")
    _rows(runs, choices.mean_over)


def _rows(runs: Sequence[Run], mean_over: Sequence[str]) -> list[Row]:
    if not mean_over:
        return [[run] for run in runs]
    names = differing(runs, mean_over)
    _check_alike(runs, names, mean_over)
    groups: dict[tuple[str, ...], dict[tuple[str, ...], Run]] = {}
    for run in runs:
        values = conditions(run)
        group, own = groups.setdefault(key(values, names), {}), key(values, mean_over)
        if own in group:
            raise InputError(
                f"{group[own].path} and {run.path} have the same settings, so a mean over {', '.join(mean_over)} "
                "would count them twice. Leave one out."
            )
        group[own] = run
    return [list(group.values()) for group in groups.values()]


def _check_alike(runs: Sequence[Run], names: Sequence[str], mean_over: Sequence[str]) -> None:
    """Runs that agree in `names`, the settings that tell the rows apart, must differ in nothing but `mean_over`."""
    shown = {run: shown_conditions(run) for run in runs}
    for one, other in combinations(runs, 2):
        if key(shown[one], names) == key(shown[other], names) and (found := unshown_differences(one, other)):
            raise InputError(
                f"{one.path} and {other.path} differ in more than {', '.join(mean_over)}, so they have no mean: "
                f"{in_words(found)}."
            )


def columns(runs: Sequence[Run], names: Sequence[str], shown: Collection[str]) -> list[Column]:
    """For each task the metrics that are named, or else those that are `shown` at these levels."""
    found: dict[tuple[str, str], Column] = {}
    for task in overall_last(task for run in runs for task in sections(run.scores)):
        for run in runs:
            if section := sections(run.scores).get(task):
                named = [metric_of(run.benchmark, name) for name in names if name in section.metrics]
                for metric in named if names else metrics_in(run, [section], shown):
                    found[task, metric.name] = Column(task, metric)
    return list(found.values())


def _joined(texts: Iterable[str]) -> str:
    return " / ".join(dict.fromkeys(texts))


def _settings(rows: Sequence[Row], names: Iterable[str]) -> dict[str, list[str]]:
    return {name: [_joined(captions.setting_text(run, name) for run in row) for row in rows] for name in names}


def _shortfall(row: Row) -> str:
    return "".join(dict.fromkeys(map(captions.shortfall, row)))


def full_table(runs: Sequence[Run], choices: Choices) -> Table:
    """For CSV. The names and scores keep their places, and their spread and the settings that differ come last."""
    rows, scores = _rows(runs, choices.mean_over), columns(runs, choices.metrics, (*HEADLINE, "table"))
    table: dict[str, Sequence[str | Cell]] = {
        "model": [_joined(run.settings.model for run in row) + _shortfall(row) for row in rows],
        "input": [captions.what_it_saw(*row) for row in rows],
        "extractor": [_joined(map(extractor_name, row)) for row in rows],
        "tasks": [str(min(map(tasks_scored, row))) for row in rows],
        "n": [str(min(run.scores.overall.n for run in row)) for row in rows],
    }
    table |= {f"{column.task} {column.metric}": [column.text(column.lowest(row)) for row in rows] for column in scores}
    for column in scores:
        name = f"{column.task} {column.metric}"
        if any(highest := [*map(column.at_most, rows)]):
            table[f"{name} at most"] = [*map(column.text, highest)]
        if choices.mean_over:
            table[f"{name} sd"] = [*map(column.deviation, rows)]
        elif any(intervals := [column.estimate(run).ci95 for run in runs]):
            table[f"{name} low"] = [column.text(ends and ends[0]) for ends in intervals]
            table[f"{name} high"] = [column.text(ends and ends[1]) for ends in intervals]
    if choices.mean_over:
        table["runs"] = [str(len(row)) for row in rows]
    if any(run.record.get("label") for run in runs):
        table["label"] = [_joined(run.record.get("label") or "" for run in row) for row in rows]
    settings = _settings(rows, (n for n in differing(runs) if n not in ("model", "spec", "extractor")))
    table |= {f"{name} asked" if name in table else name: texts for name, texts in settings.items()}
    return Table("Scores", list(table), list(zip(*table.values(), strict=True)), labels=3)


def reading_tables(runs: Sequence[Run], choices: Choices) -> list[Table]:
    """One for each benchmark and metric, so that a heading is a task's name alone."""
    tables = []
    for own in captions.by_benchmark(runs):
        found = columns(own, choices.metrics, ["chart"])
        for name in choices.metrics or dict.fromkeys(column.metric.name for column in found):
            if scores := [column for column in found if column.metric.name == name]:
                tables.append(_reading_table(own, scores, choices.mean_over))
    return tables


def _labels(rows: Sequence[Row], mean_over: Sequence[str]) -> dict[str, list[str]]:
    runs = [run for row in rows for run in row]
    names = differing(runs, mean_over)
    labels = {"model": [_joined(map(model_name, row)) + _shortfall(row) for row in rows]}
    if set(names) & {*VIEW, "method"}:
        labels["input"] = [captions.view(*row, with_control=True) for row in rows]
    others = _settings(rows, (name for name in names if name not in (*VIEW, "method", "model")))
    labels |= {words(name): texts for name, texts in others.items()}
    named = [*zip(*labels.values(), strict=True)]
    if len(set(named)) < len(named):
        labels["folder"] = [row[0].path.name if "stand_ins" not in row[0].record else MISSING for row in rows]
    return labels


def best_cells(rows: Sequence[Row], scores: Sequence[Column], first: int) -> set[tuple[int, int]]:
    """The row and column of the best figure of each of `scores`, which begin at the column `first`. Ties share it.

    A range is never the best, and nor is a figure that a range could beat.
    """
    eligible = contenders([run for row in rows for run in row])
    rivals = {place: row for place, row in enumerate(rows) if all(run in eligible for run in row)}
    cells = set()
    for at, column in enumerate(scores, first):
        best = column.metric.best or ("highest" if column.metric.against_baselines else None)
        sign = -1 if best == "lowest" else 1
        printed = {
            place: sign * number for place, row in rivals.items() if (number := column.mean(row).number) is not None
        }
        reaches = [100 * highest for row in rivals.values() if (highest := column.at_most(row)) is not None]
        if best and printed and len(printed) + len(reaches) > 1:
            top = max([*printed.values(), *reaches])
            cells |= {(place, at) for place, value in printed.items() if value == top}
    return cells


def chance(runs: Sequence[Run], task: str) -> Cell:
    """A range where it differs between the runs."""
    parts = [run.scores.overall if task == OVERALL else run.scores.tasks.get(task) for run in runs]
    levels = sorted(part.baselines["chance"] for part in parts if part and "chance" in part.baselines)
    lowest, highest = map(percent, (levels[0], levels[-1]) if levels else (None, None))
    return Cell(lowest, f"to {highest}" if highest != lowest else "")


def _reading_table(runs: Sequence[Run], scores: Sequence[Column], mean_over: Sequence[str]) -> Table:
    rows, metric = _rows(runs, mean_over), scores[0].metric
    labels = _labels(rows, mean_over)
    figures: list[tuple[str, Sequence[str | Cell]]]
    figures = [(words(c.task), [c.cell(row, averaged=bool(mean_over)) for row in rows]) for c in scores]
    notes = [f"{units([metric])}{_spread_note(rows, scores, mean_over)}"]
    for name, counts in (("runs", [len(row) for row in rows]), ("n", [row[0].scores.overall.n for row in rows])):
        if len(set(counts)) > 1 and (name == "runs" or not mean_over):
            figures.append((name, [f"{count:,}" for count in counts]))
    unread = [fmean(unread_share(run, run.scores.overall) for run in row) for row in rows]
    if max(unread) > WARNING_SHARE:
        shares = [share if row[0].scores.overall.n else None for share, row in zip(unread, rows, strict=True)]
        figures.append(("unread", [*map(percent, shares)]))
        notes.append("Unread is the percentage of replies in which no answer was found.")
    if any(column.at_most(row) is not None for column in scores for row in rows):
        notes.append(RANGE)
    body: list[list[str | Cell]] = [
        list(line) for line in zip(*labels.values(), *(cells for _, cells in figures), strict=True)
    ]
    notes += _blind_rows(rows, [" · ".join(line) for line in zip(*labels.values(), strict=True)])
    if metric.against_baselines:
        levels = [chance([run for run in runs if column.values([run])], column.task) for column in scores]
        body.append(["chance", *[""] * (len(labels) - 1), *levels, *[""] * (len(figures) - len(scores))])
        if any(level.spread for level in levels):
            notes.append("Chance is a range where it differs between the runs.")
    if bold := best_cells(rows, scores, len(labels)):
        everyone = len(contenders(runs)) == len(runs)
        notes.append(
            "The best is in bold" + ("." if everyone else ", of the complete runs of every task and no control.")
        )
    if any(column.task == OVERALL for column in scores):
        notes += overall_notes(runs, metric)
    if len({frozenset(map(captions.items_asked, row)) for row in rows}) > 1:
        notes.append("These rows did not all ask the same items.")
    notes += captions.unshown_notes(runs)
    shared = [] if "input" in labels else [captions.view(*runs, with_control=True)]
    shared += [*captions.extras(*runs), *([] if "extractor" in labels else [f"extractor {extractor_name(runs[0])}"])]
    title = " · ".join([f"{runs[0].settings.benchmark}: {metric}", *shared])
    heads = [*labels, *(name for name, _ in figures)]
    return Table(title, heads, body, [*notes, *notices(runs)], len(labels), bold)


def _blind_rows(rows: Sequence[Row], names: Sequence[str]) -> list[str]:
    """Unread replies have their own column, and any other doubt as grave is said of its row."""
    return [
        f"{name}: {text}."
        for name, row in zip(names, rows, strict=True)
        for text in dict.fromkeys(d.text for run in row for d in doubts(run)[OVERALL] if d.about_frames)
    ]


def _spread_note(rows: Sequence[Row], scores: Sequence[Column], mean_over: Sequence[str]) -> str:
    if mean_over:
        counts = {len(row) for row in rows}
        size = f" ({min(counts)} runs each)" if len(counts) == 1 and min(counts) > 1 else ""
        note = f": the mean ± the sample standard deviation over {' and '.join(map(words, mean_over))}{size}."
        covered = {frozenset(key(conditions(run), mean_over) for run in row) for row in rows}
        return note + (" The rows are not all means over the same values." if len(covered) > 1 else "")
    known = [e for column in scores for row in rows if (e := column.estimate(row[0])).value is not None]
    known = [estimate for estimate in known if estimate.at_most is None]
    if not any(estimate.ci95 for estimate in known):
        return "."
    lacking = "" if all(estimate.ci95 for estimate in known) else " A figure without one has too little data for it."
    return f", with 95% intervals in brackets.{lacking}"


def overall_notes(runs: Sequence[Run], metric: Metric) -> list[str]:
    notes = [f"Overall accuracy is {overall_meaning(runs[0])}."] if metric.name == "accuracy" else []
    if any(OVERALL in sections(run.scores) and tasks_scored(run) < len(run.benchmark.tasks) for run in runs):
        notes.append("Overall covers only the tasks that a run has.")
    return notes
