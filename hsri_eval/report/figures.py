"""The charts as PNG and PDF files, for papers and slides."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from hsri_eval.analysis.conditions import numbered
from hsri_eval.analysis.ranking import ranking
from hsri_eval.files.write import slug
from hsri_eval.report import captions
from hsri_eval.report.charts import ranking_chart, run_charts
from hsri_eval.report.drawing import Drawing
from hsri_eval.report.sweep_charts import axis_for, sweep_charts
from hsri_eval.scoring.run import Run, notices
from hsri_eval.store.written import exporting
from hsri_eval.sweeps.curves import Sweep

_METADATA = {"png": {"Software": "hsri-eval"}, "pdf": {"Creator": "hsri-eval"}}


def _charts_and_notices(sweep: Sweep, x_axis: str | None) -> list[tuple[Drawing, list[str]]]:
    """In a suite, a chart's file and title name its benchmark."""
    if len(parts := sweep.by_benchmark()) < 2:
        return [(chart, notices(sweep.runs)) for chart in sweep_charts(sweep, x_axis)]
    charts = []
    for benchmark, part in parts.items():
        for chart in sweep_charts(part, axis_for(part, sweep, x_axis)):
            name = chart.name.replace("sweep", f"sweep-{slug(benchmark)}", 1)
            charts.append((replace(chart, name=name, title=f"{benchmark} · {chart.title}"), notices(part.runs)))
    return charts


def save_figures(runs: Sequence[Run], sweeps: Sequence[Sweep], folder: Path, x_axis: str | None = None) -> list[Path]:
    """Each sweep's curves, and for each benchmark among the runs, its ranking, scores and radar."""
    charts = [chart for sweep in sweeps for chart in _charts_and_notices(sweep, x_axis)]
    for group in captions.by_benchmark(runs):
        names = dict(zip(group, captions.run_names(group), strict=True))
        together = [ranking_chart(ranking(group), names)] if len(group) > 1 else []
        charts += [(chart, notices(group)) for chart in (*together, *run_charts(group))]
    is_in_sweep_folder = any(folder.resolve() == sweep.path.resolve() for sweep in sweeps)
    return save_drawings(charts, folder, is_in_sweep_folder=is_in_sweep_folder)


def save_drawings(
    charts: Sequence[tuple[Drawing, Sequence[str]]], folder: Path, *, is_in_sweep_folder: bool = False
) -> list[Path]:
    """Each chart, with its data's notices under it, as a PNG and a PDF."""
    # Importing Matplotlib takes longer than a small run does.
    import matplotlib

    from hsri_eval.report import plots

    saved = []
    with matplotlib.rc_context(plots.STYLE):
        for name, (chart, notes) in zip(numbered((chart.name for chart, _ in charts), "{}-{}"), charts, strict=True):
            figure = plots.draw(chart, notes)
            for form, metadata in _METADATA.items():
                saved.append(folder / f"{name}.{form}")
                with exporting(saved[-1], is_result=is_in_sweep_folder and name.startswith("sweep")) as scratch:
                    figure.savefig(scratch, format=form, metadata=metadata)
    return saved
