"""Several runs as one table: for reading, as a paper prints it, or with every column for a program."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations, product
from pathlib import Path
from statistics import fmean, stdev

from hsri_eval.analysis.compare import SIGNIFICANCE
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
from hsri_eval.analysis.means import difference_of, estimate_of, mean_of
from hsri_eval.benchmarks.base import ACCURACY, metric_of
from hsri_eval.errors import InputError
from hsri_eval.identity import in_words
from hsri_eval.metrics.intervals import Difference, holm
from hsri_eval.records import Estimate, Metric, grouped
from hsri_eval.report import captions
from hsri_eval.report.choices import EXTRAS, Choices
from hsri_eval.report.glossary import RANGE, overall_meaning, words
from hsri_eval.report.score_tables import HEADLINE, figure, levels_of, metrics_in, overall_last, units
from hsri_eval.report.table import MISSING, Cell, Table, percent
from hsri_eval.scoring.run import Run, notices
from hsri_eval.scoring.sections import OVERALL, sections
from hsri_eval.scoring.warnings import WARNING_SHARE

Row = Sequence[Run]
"""One run, or those that a mean is taken over."""


@dataclass(frozen=True)
class Column:
    task: str
    metric: Metric

    def estimate(self, row: Row) -> Estimate:
        return mean_of(row, self.task, self.metric)

    def values(self, row: Row) -> list[float]:
        """Empty unless every run has one."""
        values = [value for run in row if (value := estimate_of(run, self.task, self.metric).value) is not None]
        return values if len(values) == len(row) else []

    def deviation(self, row: Row) -> float | None:
        return stdev(values) if len(values := self.values(row)) > 1 else None

    def exact(self, value: float | None) -> Cell:
        """Unrounded, but for the noise of the percentage's own arithmetic."""
        if value is None:
            return Cell(MISSING)
        return Cell(str(value), number=round(value if self.metric.unit == "number" else 100 * value, 12))

    def mean(self, row: Row) -> Cell:
        return figure(self.metric, self.estimate(row), interval=False)

    def cell(self, row: Row) -> Cell:
        cell = figure(self.metric, estimate := self.estimate(row))
        if (deviation := self.deviation(row)) is None or estimate.at_most is not None:
            return cell
        unsigned = replace(self.metric, unit="share") if self.metric.unit == "signed share" else self.metric
        return replace(cell, spread=f"± {figure(unsigned, Estimate(deviation))} {cell.spread}".strip())


def check_choices(runs: Sequence[Run], choices: Choices) -> None:
    for name in choices.mean_over:
        if len({key(conditions(run), [name]) for run in runs}) < 2:
            others = ", ".join(differing(runs)) or "no setting"
            raise InputError(f"--mean-over {name}: these runs do not differ in it. They differ in {others}.")
    known = dict.fromkeys(name for run in runs for part in sections(run.scores).values() for name in part.metrics)
    for name in choices.metrics:
        if name not in known:
            raise InputError(f"--metrics {name}: these runs have no such metric. They have {', '.join(known)}.")
    if unknown := set(choices.show) - set(EXTRAS):
        raise InputError(f"--show {min(unknown)} is not one of {', '.join(EXTRAS)}.")
    for own in captions.by_benchmark(runs):
        _reference(_rows(own, choices.mean_over), choices)


def _reference(rows: Sequence[Row], choices: Choices) -> int | None:
    """The place of the row that --against names: by its model, by one of its folders, or by its number."""
    if (name := choices.against) is None:
        return None

    def is_named(run: Run) -> bool:
        return name in (model_name(run), run.settings.model) or Path(name).resolve() == run.path.resolve()

    places = [place for place, row in enumerate(rows) if any(map(is_named, row))]
    places = places or [place for place in range(len(rows)) if name == str(place + 1)]
    if len(places) != 1:
        raise InputError(
            f"--against {name} names {len(places)} of the table's rows. Give a model's label, a run's folder, or a "
            f"row's number from 1 to {len(rows)}."
        )
    return places[0]


def _tests(rows: Sequence[Row], scores: Sequence[Column], choices: Choices) -> dict[tuple[int, Column], Difference]:
    """Each row less the reference. The p-values are corrected for all the tests of one metric."""
    if (reference := _reference(rows, choices)) is None:
        return {}
    tests: dict[tuple[int, Column], Difference] = {}
    for columns_of_metric in grouped(scores, lambda column: column.metric.name).values():
        found = {
            (place, column): difference
            for place, row in enumerate(rows)
            for column in columns_of_metric
            if place != reference
            if (difference := difference_of(rows[reference], row, column.task, column.metric, choices.mean_over))
        }
        corrected = holm([difference.p for difference in found.values()])
        tests |= {at: replace(own, p=p) for (at, own), p in zip(found.items(), corrected, strict=True)}
    return tests


def tests_made(runs: Sequence[Run], choices: Choices) -> bool:
    tests = _tests(_rows(runs, choices.mean_over), columns(runs, choices.metrics, ["chart"]), choices)
    return any(test.p is not None for test in tests.values())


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
        "model": [_joined(map(model_name, row)) + _shortfall(row) for row in rows],
        "input": [captions.what_it_saw(*row) for row in rows],
        "extractor": [_joined(map(extractor_name, row)) for row in rows],
        "tasks": [str(min(map(tasks_scored, row))) for row in rows],
        "n": [str(min(run.scores.overall.n for run in row)) for row in rows],
    }
    estimates = {column: [*map(column.estimate, rows)] for column in scores}
    table |= {f"{c.task} {c.metric}": [c.exact(own.value) for own in estimates[c]] for c in scores}
    tests = _tests(rows, scores, choices)
    for column in scores:
        spread = {
            "at most": [own.at_most for own in estimates[column]],
            "sd": [*map(column.deviation, rows)],
            "low": [own.ci95 and own.ci95[0] for own in estimates[column]],
            "high": [own.ci95 and own.ci95[1] for own in estimates[column]],
        }
        tested = [tests.get((place, column)) for place in range(len(rows))]
        spread["difference"] = [test.estimate.value if test else None for test in tested]
        name = f"{column.task} {column.metric}"
        table |= {f"{name} {part}": [*map(column.exact, own)] for part, own in spread.items() if set(own) != {None}}
        if any(tested):
            table[f"{name} p"] = [Cell(MISSING, number=test.p if test else None) for test in tested]
    for extra, task in product(choices.show, dict.fromkeys(column.task for column in scores)):
        table[f"{task} {extra}"] = [Cell(MISSING, number=_extra(row, task, extra)) for row in rows]
    if choices.mean_over:
        table["runs"] = [str(len(row)) for row in rows]
    if any(run.record.get("label") for run in runs):
        table["label"] = [_joined(run.record.get("label") or "" for run in row) for row in rows]
        table["spec"] = [_joined(run.settings.model for run in row) for row in rows]
    settings = _settings(rows, (n for n in differing(runs) if n not in ("model", "spec", "extractor")))
    table |= {f"{name} asked" if name in table else name: texts for name, texts in settings.items()}
    return Table("Scores", list(table), list(zip(*table.values(), strict=True)), labels=3)


def _extra(runs: Sequence[Run], task: str, name: str) -> float | None:
    """The mean number of items, or the mean of a baseline in percent."""
    parts = [section for run in runs if (section := sections(run.scores).get(task)) and section.n]
    values = [part.n if name == "n" else 100 * part.baselines[name] for part in parts if name in ("n", *part.baselines)]
    return fmean(values) if values else None


def reading_tables(runs: Sequence[Run], choices: Choices) -> list[Table]:
    """One for each benchmark and metric, so that a heading is a task's name alone."""
    tables = []
    for own in captions.by_benchmark(runs):
        found = columns(own, choices.metrics, ["chart"])
        for name in choices.metrics or dict.fromkeys(column.metric.name for column in found):
            if scores := [column for column in found if column.metric.name == name]:
                tables.append(_reading_table(own, scores, choices))
    return tables


def _labels(rows: Sequence[Row], mean_over: Sequence[str]) -> dict[str, list[str]]:
    runs = [run for row in rows for run in row]
    names = differing(runs, mean_over, by_label=True)
    labels = {"model": [_joined(map(model_name, row)) + _shortfall(row) for row in rows]}
    if set(names) & {*VIEW, "method"}:
        labels["input"] = [captions.view(*row, with_control=True) for row in rows]
    others = _settings(rows, (name for name in names if name not in (*VIEW, "method", "model")))
    labels |= {words(name): texts for name, texts in others.items()}
    named = [*zip(*labels.values(), strict=True)]
    if len(set(named)) < len(named):
        labels["folder"] = [row[0].folder_name for row in rows]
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
        reaches = [100 * highest for row in rivals.values() if (highest := column.estimate(row).at_most) is not None]
        if best and printed and len(printed) + len(reaches) > 1:
            top = max([*printed.values(), *reaches])
            cells |= {(place, at) for place, value in printed.items() if value == top}
    return cells


def chance(runs: Sequence[Run], task: str, metric: Metric = ACCURACY, baseline: str = "chance") -> Cell:
    """A range where it differs between the runs."""
    parts = [run.scores.overall if task == OVERALL else run.scores.tasks.get(task) for run in runs]
    levels = sorted(level for part in parts if part and (level := levels_of(part, metric).get(baseline)) is not None)
    lowest, highest = map(percent, (levels[0], levels[-1]) if levels else (None, None))
    return Cell(lowest, f"to {highest}" if highest != lowest else "")


def _count(runs: Sequence[Run], task: str) -> Cell:
    counts = sorted(part.n for run in runs if (part := sections(run.scores).get(task)))
    return Cell(f"{counts[0]:,}", f"to {counts[-1]:,}" if counts[0] != counts[-1] else "")


def _marked(cell: Cell, test: Difference | None) -> Cell:
    is_marked = test is not None and test.p is not None and test.p < SIGNIFICANCE
    return replace(cell, text=f"{cell.text}*") if is_marked else cell


def _reading_table(runs: Sequence[Run], scores: Sequence[Column], choices: Choices) -> Table:
    mean_over, metric = choices.mean_over, scores[0].metric
    rows = _rows(runs, mean_over)
    labels, tests = _labels(rows, mean_over), _tests(rows, scores, choices)
    figures: list[tuple[str, Sequence[str | Cell]]] = [
        (words(column.task), [_marked(column.cell(row), tests.get((at, column))) for at, row in enumerate(rows)])
        for column in scores
    ]
    estimates = [column.estimate(row) for column in scores for row in rows]
    notes = [f"{units([metric])}{_spread_note(rows, estimates, mean_over)}"]
    if (reference := _reference(rows, choices)) is not None:
        notes.append(_test_note(" · ".join(own[reference] for own in labels.values()), tests, rows, scores, mean_over))
    for name, counts in (("runs", [len(row) for row in rows]), ("n", [row[0].scores.overall.n for row in rows])):
        if len(set(counts)) > 1 and (name == "runs" or not mean_over):
            figures.append((name, [f"{count:,}" for count in counts]))
    unread = [fmean(unread_share(run, run.scores.overall) for run in row) for row in rows]
    if max(unread) > WARNING_SHARE:
        shares = [share if row[0].scores.overall.n else None for share, row in zip(unread, rows, strict=True)]
        figures.append(("unread", [*map(percent, shares)]))
        notes.append("Unread is the percentage of replies in which no answer was found.")
    if any(estimate.at_most is not None for estimate in estimates):
        notes.append(RANGE)
    body: list[list[str | Cell]] = [
        list(line) for line in zip(*labels.values(), *(cells for _, cells in figures), strict=True)
    ]
    notes += _blind_rows(rows, [" · ".join(line) for line in zip(*labels.values(), strict=True)])
    feet: dict[str, list[Cell]] = {}
    for baseline in ("chance", *(["majority"] if "majority" in choices.show else [])):
        levels = [chance([run for run in runs if c.values([run])], c.task, metric, baseline) for c in scores]
        feet |= {baseline: levels} if any(level.text != MISSING for level in levels) else {}
    if any(level.spread for level in feet.get("chance", ())):
        notes.append("Chance is a range where it differs between the runs.")
    feet |= {"n": [_count(runs, column.task) for column in scores]} if "n" in choices.show else {}
    for name, cells in feet.items():
        body.append([name, *[""] * (len(labels) - 1), *cells, *[""] * (len(figures) - len(scores))])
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


def _test_note(
    reference: str,
    tests: Mapping[tuple[int, Column], Difference],
    rows: Sequence[Row],
    scores: Sequence[Column],
    mean_over: Sequence[str],
) -> str:
    made = sum(test.p is not None for test in tests.values())
    if not made:
        return f"No figure could be tested against {reference}."
    pooled = f" and pooled over {' and '.join(map(words, mean_over))}" if mean_over else ""
    note = f"* marks a difference from {reference} with p < 0.05, paired by item{pooled}, and Holm-corrected."
    untested = (len(rows) - 1) * len(scores) - made
    return f"{note} {untested} of the figures could not be tested." if untested else note


def _blind_rows(rows: Sequence[Row], names: Sequence[str]) -> list[str]:
    """Unread replies have their own column, and any other doubt as grave is said of its row."""
    return [
        f"{name}: {text}."
        for name, row in zip(names, rows, strict=True)
        for text in dict.fromkeys(d.text for run in row for d in doubts(run)[OVERALL] if d.about_frames)
    ]


def _spread_note(rows: Sequence[Row], estimates: Sequence[Estimate], mean_over: Sequence[str]) -> str:
    if mean_over:
        counts = {len(row) for row in rows}
        size = f" ({min(counts)} runs each)" if len(counts) == 1 and min(counts) > 1 else ""
        note = f": the mean ± the sample standard deviation over {' and '.join(map(words, mean_over))}{size}."
        if any(estimate.ci95 for estimate in estimates):
            note += f" The 95% intervals in brackets allow for both that and the {rows[0][0].benchmark.cluster_name}s."
        covered = {frozenset(key(conditions(run), mean_over) for run in row) for row in rows}
        return note + (" The rows are not all means over the same values." if len(covered) > 1 else "")
    known = [estimate for estimate in estimates if estimate.value is not None and estimate.at_most is None]
    if not any(estimate.ci95 for estimate in known):
        return "."
    lacking = (
        ""
        if all(estimate.ci95 for estimate in known)
        else " A figure without one has too little data, or too little spread, for it."
    )
    return f", with 95% intervals in brackets.{lacking}"


def overall_notes(runs: Sequence[Run], metric: Metric) -> list[str]:
    notes = [f"Overall accuracy is {overall_meaning(runs[0])}."] if metric.name == "accuracy" else []
    if any(OVERALL in sections(run.scores) and tasks_scored(run) < len(run.benchmark.tasks) for run in runs):
        notes.append("Overall covers only the tasks that a run has.")
    return notes
