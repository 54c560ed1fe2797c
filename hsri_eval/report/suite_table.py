"""The table that opens a report of several benchmarks: a row for each model, and a column for each benchmark."""

from collections.abc import Mapping, Sequence
from typing import Any

from hsri_eval.analysis.conditions import differing, model_name, numbered, shown_conditions
from hsri_eval.analysis.score_warnings import score_warnings
from hsri_eval.records import grouped
from hsri_eval.report import captions
from hsri_eval.report.caveats import caveats_with_shares
from hsri_eval.report.score_tables import figure, units
from hsri_eval.report.table import MISSING, Cell, Rows, Table, percent, with_remarks
from hsri_eval.report.undecided import with_undecided
from hsri_eval.scoring.run import Run
from hsri_eval.scoring.sections import OVERALL
from hsri_eval.scoring.warnings import share_in_words
from hsri_eval.settings.flat import binds, names_in
from hsri_eval.settings.options import BenchmarkOptions
from hsri_eval.sweeps.axes import FRAMES
from hsri_eval.sweeps.series import variant_name

_INPUT = "input"
_IN_THE_INPUT = ("frames", "fps", "video")
Conditions = Mapping[str, str]
"""In words, by the name of the setting."""


def has_several_benchmarks(runs: Sequence[Run]) -> bool:
    return len({run.benchmark_name for run in runs}) > 1


def names_with_benchmarks(runs: Sequence[Run]) -> list[str]:
    """Each run's name, which begins with its benchmark if there are several."""
    if not has_several_benchmarks(runs):
        return captions.run_names(runs)
    names = {
        run: f"{benchmark} · {name}"
        for benchmark, column in grouped(runs, lambda run: run.benchmark_name).items()
        for run, name in zip(column, captions.run_names(column), strict=True)
    }
    return [names[run] for run in runs]


def suite_table(runs: Sequence[Run]) -> Table:
    """Each cell is one run's headline figure. The benchmarks measure unlike things, so there is no mean."""
    shown = [run for run in runs if not run.settings.control] or list(runs)
    columns = grouped(shown, lambda run: run.benchmark_name)
    apart = {name: _telling_apart(column) for name, column in columns.items()}
    are_inputs_named = any(_INPUT in names for names in apart.values())
    words = _Words(shown)
    labels: list[tuple[str, str]] = []
    figures: Rows = []
    models = grouped(shown, lambda run: (model_name(run), run.settings.model))
    for model, of_model in zip(numbered(name for name, _ in models), models.values(), strict=True):
        for conditions, row in _rows(of_model, words, are_inputs_named=are_inputs_named):
            settings = [text for name, text in conditions.items() if name != _INPUT]
            labels.append((" · ".join([model, *settings]), conditions.get(_INPUT, "")))
            cells: dict[str, str | Cell] = dict.fromkeys(columns, MISSING)
            for name, run in row.items():
                unsaid = words.of(run, [setting for setting in apart[name] if setting not in conditions])
                cells[name] = _cell(run, columns[name][0], [*unsaid.values()])
            figures.append([*cells.values()])
    if any(level != MISSING for level in map(_chance, columns.values())):
        labels.append(("chance", ""))
        figures.append([*map(_chance, columns.values())])
    heads = ["model", _INPUT] if any(seen for _, seen in labels) else ["model"]
    rows: Rows = [[*label[: len(heads)], *row] for label, row in zip(labels, figures, strict=True)]
    notes = [
        f"{units([run.headline for run in shown])}, with 95% intervals in brackets where there are any.",
        " ".join(_about(name, column) for name, column in columns.items()),
        captions.extractor_note([run for run in shown if run.has_extraction] or shown),
        *caveats_with_shares(shown),
        *(["The controls are left out."] if len(shown) < len(runs) else []),
    ]
    headings = [f"{name} {column[0].headline}" for name, column in columns.items()]
    return Table("Models by benchmark", [*heads, *headings], rows, notes, labels=len(heads))


class _Words:
    """Words for the runs' settings, in which a path keeps only as much of its end as tells it from the others."""

    def __init__(self, runs: Sequence[Run]) -> None:
        self._values: dict[Run, dict[str, Any]] = {run: shown_conditions(run) for run in runs}

    def of(self, run: Run, names: Sequence[str]) -> dict[str, str]:
        """A setting that the run's benchmark does not have is left out."""
        return {name: self._text(run, name) for name in names if _has_setting(run, name)}

    def _text(self, run: Run, name: str) -> str:
        if name == _INPUT:
            return _input(run)
        return variant_name({name: self._values[run].get(name)}, [*self._values.values()])


def _input(run: Run) -> str:
    return "imported replies" if run.record["source"] == "import" else FRAMES.amount(FRAMES.stop(run.settings))


def _has_setting(run: Run, name: str) -> bool:
    if name == _INPUT or binds(name) == "view":
        return run.settings.frames is not None or run.settings.sees_footage or run.record["source"] == "import"
    return name not in names_in(BenchmarkOptions) or name in names_in(run.benchmark.Options)


def _telling_apart(runs: Sequence[Run]) -> list[str]:
    """The settings in which runs of one benchmark differ, other than their model."""
    names = [name for name in differing(runs, by_label=True) if name not in ("model", "spec", *_IN_THE_INPUT)]
    if len({run.extractor for run in runs if run.has_extraction}) < 2:
        names = [name for name in names if name != "extractor"]
    return [_INPUT, *names] if len({*map(_input, runs)}) > 1 else names


def _rows(runs: Sequence[Run], words: _Words, *, are_inputs_named: bool) -> list[tuple[Conditions, dict[str, Run]]]:
    """One model's rows, each with its runs by benchmark. A text benchmark's run stands in the row of every input."""
    columns = grouped(runs, lambda run: run.benchmark_name)
    names = list(dict.fromkeys(name for column in columns.values() for name in _telling_apart(column)))
    if are_inputs_named and len({_input(run) for run in runs if _has_setting(run, _INPUT)}) == 1:
        names.append(_INPUT)
    conditions = {run: words.of(run, names) for run in runs}
    for twins in grouped(runs, lambda run: (run.benchmark_name, *conditions[run].values())).values():
        for number, run in enumerate(twins if len(twins) > 1 else (), 1):
            conditions[run]["run"] = f"run {number}"
    distinct = list({tuple(of_run.items()): of_run for of_run in conditions.values()}.values())
    fullest = [one for one in distinct if not any(one.items() < other.items() for other in distinct)]
    return [
        (row, {run.benchmark_name: run for run in runs if conditions[run].items() <= row.items()}) for row in fullest
    ]


def _cell(run: Run, first_in_column: Run, conditions: Sequence[str]) -> Cell:
    remarks = [*conditions, *filter(None, [captions.shortfall(run).strip()])]
    if run.headline.name != first_in_column.headline.name:
        remarks.append(f"this is its {run.headline}")
    overall, warnings = run.scores.overall, score_warnings(run)[OVERALL]
    remarks += [warning.text for warning in warnings if warning.topic != "replies"]
    # A warning about the replies would make every column as wide as a sentence, so its share stands for it.
    if any(warning.topic == "replies" for warning in warnings) and (share := overall.share_of_replies("no_answer")):
        remarks.append(f"{share_in_words(share)} no answer")
    return with_undecided(with_remarks(figure(run.headline, overall.score), remarks), overall.undecided_share)


def _chance(column: Sequence[Run]) -> str:
    first, *others = {percent(run.scores.overall.baselines.get("chance")) for run in column}
    return MISSING if others or column[0].headline.unit == "number" else first


def _about(name: str, column: Sequence[Run]) -> str:
    """What all the runs of a column have in common."""
    counts = sorted({len(run.items) for run in column})
    facts = [" to ".join(dict.fromkeys(f"{count:,}" for count in (counts[0], counts[-1]))) + " items"]
    if len({*map(_input, column)}) == 1 and _has_setting(column[0], _INPUT):
        facts.append(_input(column[0]))
    if all(run.settings.method == "likelihood" for run in column):
        facts.append("by likelihood")
    return " ".join([f"{name}: {', '.join([*facts, *captions.extras(*column)])}.", *captions.unlike_items(column)])
