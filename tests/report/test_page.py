import json
import re
import subprocess
import sys
from html import unescape
from typing import get_args

import pytest
from sklearn.metrics import f1_score
from support.fakes import worldsense_rows, write_lines

import hsri_eval
from hsri_eval.benchmarks.base import metric_of
from hsri_eval.report.charts import run_charts
from hsri_eval.report.glossary import BASELINES, CONTROLS, overall_sentence
from hsri_eval.report.page import write_page
from hsri_eval.settings.parts import Control


def test_an_incomplete_run_says_so_at_the_top(mixed, seen, read):
    assert "INCOMPLETE: of 6 items, 1 failed and 0 are pending" in read(mixed.path / "report.html").header
    assert "INCOMPLETE" not in read(seen.path / "report.html").html


def test_the_datas_notice_is_at_the_top(seen, read):
    assert "invented" in read(seen.path / "report.html").header


def test_the_chart_puts_a_score_and_chance_at_their_shares_of_the_axis(mixed, read):
    chart = read(mixed.path / "report.html").html.partition("<figure")[2].partition("</figure>")[0]
    assert re.findall(r'cx="([\d.]+)%"', chart) == ["60"]
    assert re.findall(r'<svg x="([\d.]+)%"', chart) == ["50"]


def test_a_score_without_an_interval_is_drawn_hollow_and_one_with_it_has_its_bar(mixed, trials, read):
    few = read(mixed.path / "report.html").html.partition("<figure")[2].partition("</figure>")[0]
    assert 'class="hollow' in few and 'class="interval' not in few
    run = trials([("TRUE", "TRUE"), ("FALSE", "TRUE"), ("TRUE", "TRUE"), ("FALSE", "FALSE")] * 5)
    saved = json.loads((run.path / "scores.json").read_text())["overall"]["metrics"]["accuracy"]["ci95"]
    bar = re.search(r'class="interval s0" x1="([\d.]+)%" x2="([\d.]+)%"', read(run.path / "report.html").html)
    assert [float(end) / 100 for end in bar.groups()] == pytest.approx(saved, abs=1e-4)


def test_the_confusion_matrix_counts_no_answer_and_leaves_out_failures(mixed, read):
    assert read(mixed.path / "report.html").tables["Infer.normal"] == [
        ["gold", "TRUE", "FALSE", "no answer"],
        ["TRUE", "2", "0", "1"],
        ["FALSE", "1", "1", "0"],
    ]


def test_rotated_options_are_counted_by_their_text(demo_data, tmp_path, read):
    settings = {"data": demo_data, "extractor": "rules", "tasks": "detection", "control": "rotated"}
    run = hsri_eval.evaluate("hsri", "baseline:first", tmp_path, **settings)
    head, *rows = read(tmp_path / "report.html").tables["detection"]
    assert sum(int(row[head.index("Neither")]) for row in rows) == len(run.outcomes)


def test_each_attributes_f1_is_scikit_learns(demo_data, tmp_path, read):
    run = hsri_eval.evaluate("hsri", "baseline:random", tmp_path, data=demo_data, extractor="rules", tasks="attribute")
    rows = run.rows()
    shown = {row[0]: row[3] for row in read(tmp_path / "report.html").tables["F1 for each option · attribute"][1:]}
    expected = {
        text: f"{100 * f1_score([key in r['gold'] for r in rows], [key in r['answer'] for r in rows]):.1f}"
        for key, text in rows[0]["options"].items()
    }
    assert shown == expected


def test_a_run_with_nothing_scored_draws_no_zero(trials, read):
    page = read(trials([("TRUE", None), ("FALSE", None)]).path / "report.html")
    assert "no item was scored" in page.html and "<figure" not in page.html
    assert [item["outcome"] for item in page.held["items"]] == ["not scored"] * 2


def test_a_likelihood_run_shows_its_likelihoods_and_no_extraction(likely, read):
    page = read(likely.path / "report.html")
    assert page.held["items"][0]["loglikelihoods"] == ["-4.000", "-1.500", "-3.000", "-9.000"]
    assert "accuracy norm, in percent" in page.html and "How replies were decided" not in page.html


def test_an_imported_run_says_so_and_offers_no_command(tmp_path, read):
    file = tmp_path / "detection.json"
    file.write_text(json.dumps([{"question": "Which?", "response": "(B)", "label": True}]))
    page = read(hsri_eval.import_results([file], tmp_path / "run", extractor="rules").path / "report.html")
    assert "Imported from" in page.header and 'class="command"' not in page.html


def test_runs_of_different_benchmarks_get_a_table_each(seen, mixed, tmp_path, read):
    write_page([seen, mixed], tmp_path / "both.html")
    page = read(tmp_path / "both.html")
    assert page.tables["Ranking · hsri"][1][1:3] == ["1", "100.0"]
    assert page.tables["Ranking · worldsense"][1][1:3] == [
        "–",
        "60.0 20.0% with no answer 1 of 6 items not scored",
    ]
    assert "INCOMPLETE" in page.header and "invented" in page.header


def test_the_provenance_holds_the_device_and_the_reuse_decision(seen, read):
    facts = dict(read(seen.path / "report.html").tables["Model, data and versions"])
    assert (facts["device"], facts["reuse images used"]) == ("cuda:7", "a shared prefix")


def test_a_long_table_is_cut_and_says_so(seen, tmp_path, monkeypatch, read):
    monkeypatch.setattr("hsri_eval.report.page.LONGEST_TABLE", 4)
    write_page([seen], tmp_path / "page.html")
    page = read(tmp_path / "page.html")
    assert len(page.tables["By subset"]) == 1 + 4 and "the first 4 of 9 rows" in page.html


def test_tasks_metrics_baselines_and_controls_are_explained_from_their_records(seen, swept, read):
    html = unescape(read(seen.path / "report.html").html)
    meanings = [task.meaning for task in seen.benchmark.tasks if task.is_default]
    meanings += [BASELINES[name] for name in ("chance", "majority", "duration_only", "mechanics_only")]
    meanings += [metric_of(seen.benchmark, name).meaning for name in ("accuracy", "macro_f1", "partial_match")]
    assert [meaning for meaning in meanings if f"<dd>{meaning}" not in html] == []
    assert CONTROLS.keys() == set(get_args(Control))
    sweep = read(swept.path / "report.html").html
    assert CONTROLS["shuffled"] in sweep and "rotated" not in sweep.partition("<script")[0]


def test_a_baseline_with_no_record_is_still_shown(mixed, tmp_path, read):
    run = hsri_eval.load_run(mixed.path)
    run.record["data"]["baselines"] = {"Infer.normal": {"coin_toss": 0.4}}
    write_page([run], tmp_path / "page.html")
    assert "<dt>coin toss</dt>" in read(tmp_path / "page.html").html


def test_overall_says_whether_it_is_a_mean_of_tasks_or_of_items(seen, mixed):
    assert "mean of the tasks" in overall_sentence(seen) and "over all items" in overall_sentence(mixed)


def test_an_incomplete_run_says_what_would_complete_it(mixed, read):
    header = read(mixed.path / "report.html").header
    assert "Mend what failed (not in the replay file)" in header and "--allow-failed" in header


def test_writing_a_page_does_not_import_matplotlib(mixed, tmp_path):
    code = (
        "import sys, hsri_eval; hsri_eval.write_report(sys.argv[1:2], sys.argv[2]); print('matplotlib' in sys.modules)"
    )
    command = [sys.executable, "-c", code, mixed.path, tmp_path / "page.html"]
    assert subprocess.run(command, capture_output=True, text=True, check=True).stdout == "False\n"


def test_a_worldsense_charts_notes_are_of_its_own_metric(tmp_path):
    data = write_lines(tmp_path / "trials.jsonl", worldsense_rows())
    run = hsri_eval.evaluate("worldsense", "baseline:first", data=data, extractor="rules")
    notes = {chart.name: " ".join(chart.notes) for chart in run_charts([run])}
    assert [name for name, text in notes.items() if "mean over all items" in text] == ["worldsense-accuracy"]
    assert "1 and 2 count as one" in notes["worldsense-weighted_accuracy"]
    assert "how many the model chose" not in (run.path / "report.html").read_text()


@pytest.mark.parametrize(("tasks", "is_mixed"), [("rationale", False), ("rationale,attribute", True)])
def test_the_calibration_note_says_what_its_points_are_made_of(tasks, is_mixed, demo_data, tmp_path):
    items = hsri_eval.load_items("hsri", data=demo_data, tasks=tasks)
    rows = [{"id": item.id, "loglikelihoods": [-0.3] + [-4.0] * (len(item.options) - 1)} for item in items]
    model = f"replay:{write_lines(tmp_path / 'likely.jsonl', rows)}"
    run = hsri_eval.evaluate("hsri", model, data=demo_data, tasks=tasks, method="likelihood")
    note = " ".join(run_charts([run])[-1].notes)
    assert "equal width" in note and "hollow" not in note
    assert ("all tasks" in note, "yes or no" in note) == (is_mixed, is_mixed)
