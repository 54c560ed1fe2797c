"""The figures of `hsri-eval describe`. Each is of all subsets together."""

from collections.abc import Mapping, Sequence

from hsri_eval.analysis.description import Description
from hsri_eval.benchmarks.summary import Lengths, RecordingSummary
from hsri_eval.report.charts import Axis
from hsri_eval.report.drawing import Dot, Drawing, Label, Line, Panel, Shape
from hsri_eval.report.table import MISSING, percent

_PERCENT = Axis()
_BIN_NOTE = "A range holds its lower end, and not its upper end."


def description_charts(description: Description) -> list[Drawing]:
    name, items, charts = description.benchmark, description.overall, []
    if summary := description.recordings:
        if summary.overall.windows:
            charts.append(_lengths_chart("windows", name, "marks", summary.overall.windows))
            charts.append(_labels_chart(name, summary))
        charts += _agreement_charts(name, summary)
    if items.clips:
        charts.append(_lengths_chart("clips", name, "clips", items.clips))
    if description.gold_by_option_count:
        charts.append(_gold_chart(name, description.gold_by_option_count))
    return charts


def _lengths_chart(file_name: str, benchmark: str, unit: str, lengths: Lengths) -> Drawing:
    title = f"{benchmark}: lengths (% of {lengths.count:,} {unit})"
    notes = [f"The median is {lengths.median:,.1f} s.", _BIN_NOTE]
    return _shares_chart(file_name, title, [("", lengths.histogram)], lengths.count, notes)


def _labels_chart(benchmark: str, summary: RecordingSummary) -> Drawing:
    marks = summary.overall.marks
    notes = ["Each annotator's marks count. A mark can have several attributes and sources, or none."]
    groups = list(summary.overall.labels.items())
    return _shares_chart("labels", f"{benchmark}: labels (% of {marks:,} marks)", groups, marks, notes)


def _gold_chart(benchmark: str, by_option_count: Mapping[int, Sequence[int]]) -> Drawing:
    panels = [
        Panel(_bar(_PERCENT, count / sum(places), 0), f"option {place} of {options}", percent(count / sum(places)))
        for options, places in by_option_count.items()
        for place, count in enumerate(places, 1)
    ]
    totals = "; ".join(f"{sum(places):,} with {options}" for options, places in by_option_count.items())
    note = f"Percentages are of the single-choice items with that many options: {totals}."
    return Drawing(
        "gold", f"{benchmark}: the place of the gold (%)", "rows", [_scale(_PERCENT.ticks), *panels], notes=[note]
    )


def _shares_chart(
    file_name: str, title: str, groups: Sequence[tuple[str, Mapping[str, int]]], total: int, notes: Sequence[str]
) -> Drawing:
    panels = [
        Panel(_bar(_PERCENT, count / total, series), label, percent(count / total))
        for series, (_, counts) in enumerate(groups)
        for label, count in counts.items()
    ]
    series_names = [name for name, _ in groups if name]
    return Drawing(file_name, title, "rows", [_scale(_PERCENT.ticks), *panels], series_names, notes=notes)


def _agreement_charts(benchmark: str, summary: RecordingSummary) -> list[Drawing]:
    if not (found := summary.overall.agreement):
        return []
    rows = [(name, agreement.kappa, 0) for name, agreement in found.by_second.items()]
    rows += [(name, agreement.kappa, 1) for name, agreement in found.by_pair.items()]
    axis = Axis(-1.0 if any(kappa is not None and kappa < 0 for _, kappa, _ in rows) else 0.0)
    ticks = {place: f"{axis.low + place * (axis.high - axis.low):g}" for place in axis.ticks}
    panels = [
        Panel(_bar(axis, kappa, series), name, MISSING if kappa is None else f"{kappa:.2f}")
        for name, kappa, series in rows
    ]
    units = [f"by second ({found.seconds:,})", f"by pair ({found.pairs:,}; {found.unpaired_marks:,} marks unpaired)"]
    title = f"{benchmark}: agreement between annotators (Cohen's kappa)"
    return [Drawing("agreement", title, "rows", [_scale(ticks), *panels], units, notes=summary.agreement_notes)]


def _scale(ticks: Mapping[float, str]) -> Panel:
    return Panel([Label((place, 0.5), text) for place, text in ticks.items()])


def _bar(axis: Axis, value: float | None, series: int) -> list[Shape]:
    grid: list[Shape] = [Line((place, 0), (place, 1), "grid") for place in axis.ticks]
    if value is None:
        return grid
    end = (axis.place(value), 0.5)
    return [*grid, Line((axis.place(0), 0.5), end, "line", series), Dot(end, series, "")]
