"""The rows and columns of a table of several runs, with the best of each column and the tests against one row."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import combinations
from statistics import fmean, stdev
from typing import NamedTuple

from hsri_eval.analysis.compare import pairs_or_none, partners_of
from hsri_eval.analysis.conditions import conditions, differing, key, shown_conditions, unshown_differences
from hsri_eval.analysis.contenders import ranked_runs
from hsri_eval.analysis.differences import Contrast, corrected_within, difference
from hsri_eval.analysis.estimates import counted_outcomes, estimate, is_counted, section_of
from hsri_eval.analysis.ranking import rank
from hsri_eval.benchmarks.base import metric_of
from hsri_eval.errors import InputError
from hsri_eval.identity import in_words
from hsri_eval.metrics.correction import CORRECTED_ACCURACY
from hsri_eval.records import NO_OPTION, Estimate, Metric
from hsri_eval.report import captions
from hsri_eval.report.references import check_reference, reference_rows
from hsri_eval.report.score_tables import metrics_in, overall_last
from hsri_eval.report.table_flags import CELLS, EXTRAS, TableFlags
from hsri_eval.scorers.choice.rounds import OF_EVERY_ROTATION
from hsri_eval.scoring.run import Run
from hsri_eval.scoring.sections import OVERALL, sections

Row = Sequence[Run]
"""One run, or those that a mean is taken over."""
Cells = set[tuple[int, int]]
"""Positions in a table, as (row, column)."""


@dataclass(frozen=True)
class Column:
    task: str
    metric: Metric
    mean_over: tuple[str, ...] = ()
    _estimates: dict[tuple[Run, ...], Estimate] = field(default_factory=dict, compare=False, repr=False)

    def estimate(self, row: Row) -> Estimate:
        if tuple(row) not in self._estimates:
            self._estimates[tuple(row)] = estimate(row, self.task, self.metric, self.mean_over)
        return self._estimates[tuple(row)]

    def values(self, row: Row) -> list[float]:
        """Each run's figure. Empty unless every run has one."""
        values = [value for run in row if (value := self.estimate([run]).value) is not None]
        return values if len(values) == len(row) else []

    def count(self, run: Run) -> int:
        """How many of the run's scored items the metric applies to."""
        if self.metric.covers:
            return len(counted_outcomes(run, self.task, self.metric))
        return section.n if (section := section_of(run, self.task)) else 0

    def deviation(self, row: Row) -> float | None:
        values = self.values(row)
        return stdev(values) if len(values) > 1 else None


class RowTest(NamedTuple):
    """A row minus the reference. `of_both_figures` is whether the test covers every item behind the two figures."""

    contrast: Contrast
    of_both_figures: bool
    items: int
    """How many items were paired in each run."""


def check_choices(runs: Sequence[Run], choices: TableFlags) -> None:
    for name in choices.mean_over:
        if len({key(conditions(run), [name]) for run in runs}) < 2:
            others = ", ".join(differing(runs)) or "no setting"
            raise InputError(f"--mean-over {name}: these runs do not differ in it. They differ in {others}.")
    tables = [rows_of(group, choices.mean_over) for group in captions.by_benchmark(runs)]
    for name in choices.mean_over:
        if not any(len({key(conditions(run), [name]) for run in row}) > 1 for rows in tables for row in rows):
            others = ", ".join(differing(runs, choices.mean_over)) or "what they ran"
            raise InputError(f"--mean-over {name} merges no runs, since they also differ in {others}. Leave it out.")
    if choices.cells not in (None, *CELLS):
        raise InputError(f"--cells {choices.cells} is not one of {', '.join(CELLS)}.")
    if choices.cells == "sd" and not choices.mean_over:
        raise InputError("--cells sd is the deviation between runs, so it needs --mean-over, such as --mean-over seed.")
    known = dict.fromkeys(name for run in runs for part in sections(run.scores).values() for name in part.metrics)
    for name in choices.metrics:
        if name not in known:
            raise InputError(f"--metrics {name}: these runs have no such metric. They have {', '.join(known)}.")
    if unknown := set(choices.show) - set(EXTRAS):
        raise InputError(f"--show {min(unknown)} is not one of {', '.join(EXTRAS)}.")
    check_reference(tables, choices)


def tests_against(
    rows: Sequence[Row], scores: Sequence[Column], choices: TableFlags
) -> dict[tuple[int, Column], RowTest]:
    """By the row's place and the column. A metric's overall tests are one family, and its tasks' are another."""
    tests = {}
    for place, reference in reference_rows(rows, choices).items():
        row = rows[place]
        partners = partners_of(rows[reference], row, choices.mean_over)
        paired = [pairs_or_none(*runs) for runs in partners]
        for column in scores:
            task, metric = column.task, column.metric
            pairs = [[pair for pair in of_run if is_counted(pair[1], task, metric)] for of_run in paired]
            can_be_tested = metric.of_item and metric.improves_with_right_answers
            if pairs and all(pairs) and can_be_tested and column.values([*rows[reference], *row]):
                contrast = difference(task, pairs, row[0].benchmark, metric, mean_over=choices.mean_over)
                counted = sum(len(counted_outcomes(run, task, metric)) for runs in partners for run in runs)
                tests[place, column] = RowTest(contrast, counted == 2 * contrast.n, round(contrast.n / len(row)))
    adjusted = corrected_within(
        [((column.metric.name, column.task == OVERALL), test.contrast) for (_, column), test in tests.items()]
    )
    return {at: test._replace(contrast=contrast) for (at, test), contrast in zip(tests.items(), adjusted, strict=True)}


def tests_made(runs: Sequence[Run], choices: TableFlags) -> bool:
    tests = tests_against(rows_of(runs, choices.mean_over), columns(runs, choices, ["chart"]), choices)
    return any(test.contrast.p is not None for test in tests.values())


def rows_of(runs: Sequence[Run], mean_over: Sequence[str]) -> list[Row]:
    if not mean_over:
        return [[run] for run in runs]
    names = differing(runs, mean_over)
    _check_alike(runs, names, mean_over)
    groups: dict[tuple[str, ...], dict[tuple[str, ...], Run]] = {}
    for run in runs:
        values = conditions(run)
        # The base model gets its own row, and is not averaged with its adapters.
        is_base = "adapter" in mean_over and not run.settings.adapter
        group = groups.setdefault((*key(values, names), str(is_base)), {})
        member = key(values, mean_over)
        if member in group:
            raise InputError(
                f"{group[member].path} and {run.path} have the same settings, so a mean over {', '.join(mean_over)} "
                "would count them twice. Leave one out."
            )
        group[member] = run
    return [list(group.values()) for group in groups.values()]


def _check_alike(runs: Sequence[Run], names: Sequence[str], mean_over: Sequence[str]) -> None:
    """Runs that agree in `names`, the settings that tell the rows apart, must differ in nothing but `mean_over`."""
    shown = {run: shown_conditions(run) for run in runs}
    for first, second in combinations(runs, 2):
        is_one_row = key(shown[first], names) == key(shown[second], names)
        if is_one_row and (unshown := unshown_differences(first, second)):
            raise InputError(
                f"{first.path} and {second.path} differ in more than {', '.join(mean_over)}, so they have no mean: "
                f"{in_words(unshown)}."
            )


def columns(runs: Sequence[Run], choices: TableFlags, shown: Collection[str]) -> list[Column]:
    """For each task the metrics that are named, or else those that are `shown` at these levels."""
    by_name: dict[tuple[str, str], Column] = {}
    names = choices.metrics
    for task in overall_last(task for run in runs for task in sections(run.scores)):
        for run in runs:
            if section := sections(run.scores).get(task):
                named = [metric_of(run.benchmark, name) for name in names if name in section.metrics]
                for metric in named if names else metrics_in(run, [section], shown):
                    by_name[task, metric.name] = Column(task, metric, tuple(choices.mean_over))
    return list(by_name.values())


def best_cells(rows: Sequence[Row], scores: Sequence[Column], first: int) -> tuple[Cells, Cells]:
    """The cells with each column's best figure, and the cells that undecided replies could make best or not best.

    The `scores` begin at the column `first`.
    """
    best, in_doubt = set(), set()
    for at, column in enumerate(scores, first):
        eligible = ranked_runs([run for row in rows for run in row], column.task)
        rivals = {place: row for place, row in enumerate(rows) if all(run in eligible for run in row)}
        places = rank({number: column.estimate(row) for number, row in rivals.items()}, column.metric)
        if len(places) > 1:
            best |= {(number, at) for number, place in places.items() if place.rank == 1}
            in_doubt |= {(number, at) for number, place in places.items() if place.best == 1 < place.worst}
    return best, in_doubt


def best_of_which(rows: Sequence[Row], scores: Sequence[Column]) -> str:
    """The words that follow "the best is in bold". There are none if every run could be the best in every column."""
    runs = [run for row in rows for run in row]
    if all(len(ranked_runs(runs, column.task)) == len(runs) for column in scores):
        return ""
    return ", leaving out controls and any run that lacks some of a column's items"


def share_of_replies(row: Row, scores: Sequence[Column], status: str) -> float | None:
    """Of the replies that these columns' figures rest on. It is the mean over a row's runs."""
    counts = [_replies_behind(run, scores) for run in row]
    shares = [of_run[status] / of_run.total() for of_run in counts if of_run.total()]
    return fmean(shares) if shares else None


def _filled_by(run: Run, scores: Sequence[Column]) -> list[Column]:
    """The columns whose metric this run has. Its overall score can have another metric than the other rows' scores."""
    return [
        column for column in scores if (part := section_of(run, column.task)) and column.metric.name in part.metrics
    ]


def items_behind(run: Run, scores: Sequence[Column]) -> int:
    """How many items the run's figures in these columns of one metric rest on."""
    filled = _filled_by(run, scores)
    overall = [column for column in filled if column.task == OVERALL]
    return sum(column.count(run) for column in overall or filled)


def _replies_behind(run: Run, scores: Sequence[Column]) -> Counter[str]:
    """How many have each status. Only circular accuracy counts an item's later rotations."""
    counts: Counter[str] = Counter()
    filled = _filled_by(run, scores)
    shown = {task: {column.metric for column in filled if column.task in (task, OVERALL)} for task in run.scores.tasks}
    if not run.settings.circular:
        for task, section in run.scores.tasks.items():
            if shown[task]:
                counts.update({status: section.counts[status] for status in ("answered", *NO_OPTION)})
        return counts
    for outcome in run.outcomes:
        if metrics := [metric for metric in shown[outcome.item.task] if is_counted(outcome, OVERALL, metric)]:
            has_rounds = any(metric in OF_EVERY_ROTATION for metric in metrics)
            counts.update(reply.status for reply in (outcome.rounds if has_rounds else [outcome]))
    return counts


def counts_unread_as_wrong(metric: Metric) -> bool:
    """People's verdicts stand in for the judge's in a corrected accuracy, and a cost has no wrong answers."""
    return metric.improves_with_right_answers and metric != CORRECTED_ACCURACY


def joined(texts: Iterable[str]) -> str:
    return " / ".join(dict.fromkeys(texts))


def setting_texts(rows: Sequence[Row], names: Iterable[str]) -> dict[str, list[str]]:
    return {name: [joined(captions.setting_text(run, name) for run in row) for row in rows] for name in names}


def shortfall(row: Row) -> str:
    return "".join(dict.fromkeys(map(captions.shortfall, row)))
