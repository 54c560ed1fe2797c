import csv
import json

from support.fakes import gold_reply, replay

import hsri_eval


def test_several_runs_get_a_row_each_in_the_terminal_and_in_latex(cli, demo_data, tmp_path):
    settings = {"data": demo_data, "tasks": "rationale", "extractor": "rules", "report": False}
    items = hsri_eval.load_items("hsri", data=demo_data, tasks="rationale")
    for name, empty in (("sure", 0), ("shy", 6)):
        replies = {item.id: "" if place < empty else gold_reply(item) for place, item in enumerate(items)}
        model = replay(tmp_path / f"{name}.jsonl", replies)
        hsri_eval.evaluate("hsri", model, tmp_path / name, label=name, **settings)
    done = cli("audit", tmp_path / "sure", tmp_path / "shy", "--out", tmp_path / "audit.tex")
    [shy] = [line for line in done.out.splitlines() if line.startswith("shy")]
    assert shy.split()[-7:] == ["24", "75.0", "0.0", "0.0", "25.0", "75.0", "100.0"]
    assert "24 & 75.0 & 0.0 & 0.0 & 25.0" in (tmp_path / "audit.tex").read_text()
    assert "To detect 2 points would take about" in cli("compare", tmp_path / "sure", tmp_path / "shy").out


def test_a_sweep_is_audited_run_by_run(cli, demo_data, tmp_path):
    hsri_eval.sweep("hsri", "baseline:first", tmp_path / "out", frames=[0, 1], data=demo_data, limit=1, report=False)
    done = cli("audit", tmp_path / "out", "--json", "--out", tmp_path / "items.jsonl")
    runs = [audit["run"] for audit in json.loads(done.out)]
    assert runs == [audit.run for audit in hsri_eval.audit(tmp_path / "out")]
    assert [json.loads(line)["run"] for line in (tmp_path / "items.jsonl").open()] == [runs[0]] * 8 + [runs[1]] * 8


def test_items_are_written_as_csv_when_the_name_says_so(cli, demo_data, tmp_path):
    assert cli("items", "hsri", "--data", demo_data, "--tasks", "rationale", "--out", tmp_path / "i.csv").code == 0
    rows = list(csv.DictReader((tmp_path / "i.csv").read_text(encoding="utf-8-sig").splitlines(keepends=True)))
    items = hsri_eval.load_items("hsri", data=demo_data, tasks="rationale")
    assert [row[f"option_{row['gold']}"] for row in rows] == [item.options[item.gold[0]] for item in items]
    assert all(row["prompt"].endswith("the best option.") for row in rows)
