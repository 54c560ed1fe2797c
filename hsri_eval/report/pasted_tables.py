"""Tables to paste into a paper: rows grouped by model, short captions and no paths."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from hsri_eval.analysis.conditions import VIEW, differing, numbered, shown_conditions
from hsri_eval.analysis.contenders import ranked_runs
from hsri_eval.records import grouped
from hsri_eval.report import captions
from hsri_eval.report.citations import benchmark_title, data_kind, data_name
from hsri_eval.report.csv_table import exact, full_table
from hsri_eval.report.glossary import capitalised, words
from hsri_eval.report.paper_tables import reading_table, score_cell, table_contents
from hsri_eval.report.run_grid import Column, Row, best_cells, joined, rows_of, shortfall, tests_against
from hsri_eval.report.sharing import public_model_names, public_name
from hsri_eval.report.short_captions import Part, short_caption
from hsri_eval.report.table import MISSING, Cell, Table
from hsri_eval.report.table_flags import TableFlags
from hsri_eval.scoring.run import Run, notices
from hsri_eval.scoring.sections import OVERALL

Name = tuple[str, ...]
"""A row's model, its input and its other settings."""


class _Names(NamedTuple):
    """The headings of the columns of names, and for each benchmark its rows by their names."""

    headings: list[str]
    benchmarks: list[dict[Name, Row]]

    @property
    def by_model(self) -> list[Name]:
        names = dict.fromkeys(name for rows in self.benchmarks for name in rows)
        return [name for group in grouped(names, lambda name: name[0]).values() for name in group]


def paper_tables(runs: Sequence[Run], choices: TableFlags) -> list[Table]:
    """One for each benchmark and metric. Several benchmarks open with a table of their headline metrics."""
    choices = replace(choices, cells=choices.cells or "score")
    models = public_model_names(runs)
    tables = [_benchmarks_table(runs, models, choices)] if len(captions.by_benchmark(runs)) > 1 else []
    tables += [_tasks_table(group, scores, models, choices) for group, scores in table_contents(runs, choices)]
    labels = numbered((table.label for table in tables), "{}:{}")
    return [replace(table, label=label) for table, label in zip(tables, labels, strict=True)]


def _setting(run: Run, name: str) -> str:
    value = shown_conditions(run).get(name)
    if name in ("spec", "extractor"):
        return public_name(str(value))
    if name == "adapter":
        return Path(value).name if value else "none"
    text = captions.setting_text(run, name)
    for part in value if isinstance(value, tuple) else [value]:
        if isinstance(part, str) and Path(part).is_absolute():
            text = text.replace(part, Path(part).name)
    return text


def _names(runs: Sequence[Run], models: dict[Run, str], mean_over: Sequence[str]) -> _Names:
    groups = captions.by_benchmark(runs)
    apart = dict.fromkeys(name for group in groups for name in differing(group, mean_over, by_label=True))
    settings = [name for name in apart if name not in (*VIEW, "model")]
    with_sampler = len({run.settings.sampler for run in runs if run.settings.frames}) > 1
    has_input = len(groups) > 1 or len({captions.short_view(run, with_sampler=with_sampler) for run in runs}) > 1
    has_base = "adapter" in mean_over and len({bool(run.settings.adapter) for run in runs}) > 1

    def name_of(row: Row) -> Name:
        return (
            joined(models[run] for run in row),
            *([captions.short_view(*row, with_sampler=with_sampler)] if has_input else []),
            *(["yes" if row[0].settings.adapter else "no"] if has_base else []),
            *(joined(_setting(run, name) for run in row) for name in settings),
        )

    benchmarks = []
    for group in groups:
        rows = rows_of(group, mean_over)
        named: dict[Name, Row] = {}
        for row in rows:
            name = name_of(row)
            is_shared = sum(name_of(other) == name for other in rows) > 1
            named[(*name[:-1], f"{name[-1]} (run {len(named) + 1})") if is_shared else name] = row
        benchmarks.append(named)
    headings = ["model", *["input"] * has_input, *["adapter"] * has_base, *map(words, settings)]
    return _Names(headings, benchmarks)


def _part(rows: dict[Name, Row], headings: Sequence[str], scores: Sequence[Column]) -> Part:
    return Part([*rows.values()], [captions.row_name(headings, name) for name in rows], scores)


def _tasks_table(runs: Sequence[Run], scores: Sequence[Column], models: dict[Run, str], choices: TableFlags) -> Table:
    full, names = reading_table(runs, scores, choices), _names(runs, models, choices.mean_over)
    (rows,), count, metric = names.benchmarks, len(names.headings), scores[0].metric
    order = [list(rows).index(name) for name in names.by_model]
    body: list[list[str | Cell]] = [
        [*name[:-1], name[-1] + shortfall(rows[name]), *full.rows[place][full.labels :]]
        for name, place in zip(names.by_model, order, strict=True)
    ]
    body += [[foot[0], *[""] * (count - 1), *foot[full.labels :]] for foot in full.rows[len(rows) :]]
    shared = [] if "input" in names.headings else [captions.short_view(*runs, with_sampler=False).lower()]
    shared += [*captions.shared_method(runs), *captions.extras(*runs), *captions.part_asked(runs)]
    table = Table(
        title=f"{capitalised(metric)} on {data_name(runs)}" + (f" ({', '.join(shared)})" if shared else ""),
        columns=[*names.headings, *full.columns[full.labels :]],
        rows=body,
        labels=count,
        bold={(order.index(place), at - full.labels + count) for place, at in full.bold},
        advice=notices(runs),
        label="tab:" + re.sub(r"[^a-z0-9]+", "-", f"{runs[0].benchmark_name} {metric.name}".lower()),
    )
    return replace(table, notes=short_caption(table, [_part(rows, names.headings, scores)], choices))


def _headline_column(runs: Sequence[Run], choices: TableFlags) -> Column:
    return Column(OVERALL, (ranked_runs(runs) or runs)[0].headline, tuple(choices.mean_over))


def _benchmarks_table(runs: Sequence[Run], models: dict[Run, str], choices: TableFlags) -> Table:
    """It has no mean across the benchmarks, whose metrics and chance levels differ."""
    names = _names(runs, models, choices.mean_over)
    order, headings = names.by_model, list(names.headings)
    body: list[list[str | Cell]] = [[*name] for name in order]
    parts, bold = [], set()
    for group, named in zip(captions.by_benchmark(runs), names.benchmarks, strict=True):
        column, rows, at = _headline_column(group, choices), [*named.values()], len(headings)
        tests, (best, in_doubt) = tests_against(rows, [column], choices), best_cells(rows, [column], at)
        cells = {}
        for place, (name, row) in enumerate(named.items()):
            cell = score_cell(
                column, row, tests.get((place, column)), choices.cells, is_in_doubt=(place, at) in in_doubt
            )
            cells[name] = replace(cell, remarks=(*cell.remarks, *filter(None, [shortfall(row).strip()])))
            if (place, at) in best:
                bold.add((order.index(name), at))
        for line, name in zip(body, order, strict=True):
            line.append(cells.get(name, Cell(MISSING)))
        details = [str(column.metric), *filter(None, dict.fromkeys(map(data_kind, group))), *captions.extras(*group)]
        details += [*captions.shared_method(group), *captions.part_asked(group)]
        headings.append(f"{benchmark_title(group[0])} ({', '.join(details)})")
        parts.append(_part(named, names.headings, [column]))
    table = Table(
        "The headline metric of each benchmark", headings, body, (), len(names.headings), bold, label="tab:benchmarks"
    )
    return replace(table, notes=short_caption(table, parts, choices))


def benchmarks_csv(runs: Sequence[Run], choices: TableFlags) -> Table:
    """The same rows, unrounded. The headline metrics come first, and then each benchmark's own columns."""
    names = _names(runs, public_model_names(runs), choices.mean_over)
    order = names.by_model
    headlines: dict[str, Sequence[str | Cell]] = {}
    details: dict[str, Sequence[str | Cell]] = {}
    for group, named in zip(captions.by_benchmark(runs), names.benchmarks, strict=True):
        column, benchmark, full = _headline_column(group, choices), group[0].benchmark_name, full_table(group, choices)
        values = {name: column.estimate(row).value for name, row in named.items()}
        headlines[f"{benchmark} {column.metric}"] = [exact(column, values.get(name)) for name in order]
        lines = dict(zip(named, full.rows, strict=True))
        for at, heading in enumerate(full.columns):
            details[f"{benchmark}: {heading}"] = [lines[name][at] if name in lines else MISSING for name in order]
    figures = headlines | details
    body = [[*name, *cells] for name, *cells in zip(order, *figures.values(), strict=True)]
    return Table("Scores", [*names.headings, *figures], body, labels=len(names.headings))
