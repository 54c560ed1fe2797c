"""The charts as PNG and PDF files, for papers and slides."""

from collections.abc import Sequence
from pathlib import Path

from hsri_eval.analysis.sweep import Sweep
from hsri_eval.files.write import replacing, slug
from hsri_eval.report import captions
from hsri_eval.report.charts import by_benchmark, radars, score_charts, sweep_charts
from hsri_eval.scoring.run import Run, notices
from hsri_eval.store.exports import STAMP, check_export

_METADATA = {"png": {"Software": STAMP}, "pdf": {"Creator": STAMP}}


def save_figures(runs: Sequence[Run], sweeps: Sequence[Sweep], folder: Path) -> list[Path]:
    """Each sweep's curves, and for each benchmark among the runs, its scores and its radar."""
    # Importing Matplotlib takes longer than a small run does.
    import matplotlib

    from hsri_eval.report import plots

    saved = []
    in_own_folder = any(folder.resolve() == sweep.path.resolve() for sweep in sweeps)
    with matplotlib.rc_context(plots.STYLE):
        figures = [
            (chart.name, plots.draw_curves(chart, notices(sweep.runs)))
            for sweep in sweeps
            for chart in sweep_charts(sweep)
        ]
        for own in by_benchmark(runs):
            name, notes = slug(own[0].settings.benchmark), notices(own)
            figures += [(f"{name}-{c.metric.name}", plots.draw_scores(c, notes)) for c in score_charts(own)]
            figures += [(f"{name}-radar", plots.draw_radar(chart, notes)) for chart in radars(own)]
        for name, (_, figure) in zip(captions.numbered((name for name, _ in figures), "{}-{}"), figures, strict=True):
            for form, metadata in _METADATA.items():
                saved.append(folder / f"{name}.{form}")
                if not (in_own_folder and name.startswith("sweep")):
                    check_export(saved[-1])
                with replacing(saved[-1]) as scratch:
                    figure.savefig(scratch, format=form, metadata=metadata)
    return saved
