"""A suite whose benchmarks have the same questions and weigh them differently, so a mixed-up column would show."""

import json
from types import SimpleNamespace

from truth.checks.figures import check_printed, check_undecided_remark, looking_at
from truth.checks.runs import check_scores_file
from truth.oracle import scores
from truth.oracle.outcomes import Truth, true_outcomes
from truth.plug_ins import STAGE
from truth.readers import read_page, read_terminal, tables_in
from truth.studies import Job
from truth.world import Habits, Subject, World, questions

SIZES = (14, 10, 8, 6, 5, 3)
WORLDS = {"pooled": World(SIZES, (4, 3)), "balanced": World(SIZES, (4, 3), tasks_weigh_alike=True)}
JOBS = (
    Job(Subject("ada", ((0, Habits(0.9, on_first_task=Habits(0.2))),))),
    Job(Subject("bo", ((0, Habits(0.5, rambles=0.1)),), draw=1)),
)


def test_each_cell_of_a_suite_is_the_true_score_of_its_model_on_its_benchmark(open_session, monkeypatch):
    session = open_session(SimpleNamespace(world=WORLDS["pooled"], jobs=JOBS))
    monkeypatch.setattr("hsri_eval.api.publishing.save_figures", lambda *given: [])
    config, out = session.folder / "suite.json", session.folder / "suite"
    session.folder.mkdir()
    models = [f"simulated:{job.subject.name}" for job in JOBS]
    config.write_text(json.dumps({"benchmarks": [*WORLDS], "models": models, "frames": 0, "extractor": "rules"}))

    printed = session.command("sweep", "--config", config, "--out", out, "--shard=0/1")

    ids = [*questions(WORLDS["pooled"], 0)]
    assert (STAGE.loads, len(STAGE.requests)) == (len(JOBS), len(JOBS) * len(WORLDS) * len(ids))
    shared = session.folder / "shared.html"
    reported = session.command("report", *sorted(out.glob("*/frames-0")), "--scores-only", "--out", shared)
    tables = {
        "the terminal": read_terminal(printed)[0],
        "the page": tables_in(read_page(out / "report.html"))[0],
        "report's terminal": read_terminal(reported)[0],
        "report's page": tables_in(read_page(shared))[0],
    }
    for name, world in WORLDS.items():
        for model, job in zip(models, JOBS, strict=True):
            [path] = out.glob(f"{name}_*{job.subject.name}*/frames-0")
            truth = Truth(world, job, path, true_outcomes(world, job, ids, set(STAGE.requests)))
            check_scores_file(truth)
            for place, table in tables.items():
                with looking_at(place, name, model):
                    row = table.row(model)
                    assert {*row} == {"model", "pooled accuracy", "balanced accuracy"}
                    cell = check_printed(row[f"{name} accuracy"].text, scores.estimate(truth, scores.HEADLINE))
                    check_undecided_remark(cell.remarks, scores.share_of_replies(truth.outcomes, "undecided"))
