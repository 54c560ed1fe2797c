"""Hold a sweep over adapters or a server's flags against the truth: each cell's scores, and their ranking."""

from truth import census
from truth.checks import runs as single
from truth.checks.figures import looking_at
from truth.checks.tables import TrueTable, check_ranking
from truth.oracle import scores
from truth.plug_ins import STAGE
from truth.readers import read_page, tables_in, titled


def _names(study):
    first, *others = (subject.name for subject in study.subjects)
    values = [name if study.setting == "adapter" else f'{{"subject": "{name}"}}' for name in others]
    view = "no frames, every rotation" if study.job.circular else "no frames"
    return [f"simulated:{first} · {view} · {study.setting.replace('_', ' ')} {v}" for v in ("default", *values)]


def check_grid(session, study):
    path = session.folder / "grid"
    runs = session.grid(study, path.name)
    assert STAGE.loads == study.job.shards * (1 if study.setting == "adapter" else len(runs))
    page = read_page(path / "report.html")
    for number, run in enumerate(runs, 1):
        with looking_at(run.path.name):
            single.check_scores_file(run)
            single.check_part_of_page(page, run, number)
    single.check_items(path / "report.html", runs)
    with looking_at("the ranking"):
        true = TrueTable([[run] for run in runs], scores.HEADLINE, None)
        check_ranking(titled(tables_in(page), "Ranking")[0], true, _names(study))
    return census.of_grid(study, runs)
