"""The charts as PNG and PDF files, for papers and slides."""

from collections.abc import Sequence
from pathlib import Path

from hsri_eval.analysis.sweep import Sweep
from hsri_eval.engine.run import Run
from hsri_eval.files.write import replacing, slug
from hsri_eval.report import charts, score_tables

FORMATS = ("png", "pdf")


def save_figures(runs: Sequence[Run], sweeps: Sequence[Sweep], folder: Path) -> list[Path]:
    """Each sweep's curves, and for each benchmark among the runs, its scores and its radar."""
    # Importing Matplotlib takes longer than a small run does.
    import matplotlib

    from hsri_eval.report import plots

    saved = []
    with matplotlib.rc_context(plots.STYLE):
        figures = [
            (chart.name, plots.draw_curves(chart, score_tables.notices(sweep.runs)))
            for sweep in sweeps
            for chart in charts.sweep_charts(sweep)
        ]
        for own in charts.by_benchmark(runs):
            name, notices = slug(own[0].settings.benchmark), score_tables.notices(own)
            figures += [(f"{name}-{c.metric}", plots.draw_scores(c, notices)) for c in charts.score_charts(own)]
            figures += [(f"{name}-radar", plots.draw_radar(chart, notices)) for chart in charts.radars(own)]
        for name, (_, figure) in zip(charts.numbered((name for name, _ in figures), "{}-{}"), figures, strict=True):
            for form in FORMATS:
                saved.append(folder / f"{name}.{form}")
                with replacing(saved[-1]) as scratch:
                    figure.savefig(scratch, format=form)
    return saved
