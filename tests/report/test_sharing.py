import shutil
import socket
from dataclasses import replace

import pytest
from support import fakes
from support.fakes import hellaswag_rows, write_lines

import hsri_eval
from hsri_eval.records import Note
from hsri_eval.report.page import write_page
from hsri_eval.report.sharing import public_name, shareable


def share(runs, out, sweeps):
    runs, sweeps = shareable(runs, sweeps)
    write_page(runs, out, sweeps=sweeps)


def test_no_word_of_the_data_or_the_user_reaches_a_shared_page_table_or_figure(monkeypatch, tmp_path, demo_data):
    """Every text that the data or the user can choose holds the word canary."""
    root = tmp_path / "canary"
    root.mkdir()
    shutil.copy(next(demo_data.rglob("*.mp4")), root / "canary.mp4")
    rows = [
        {"id": f"canary{n // 2}", "video": "canary.mp4", "question": f"canary {n}?", "answer": "A"}
        | {"options": ["canary", "a canary"], "task": f"canary {n % 2}", "canary kind": "canary", "canary time": n}
        for n in range(40)
    ]
    table = write_lines(root / "canary.jsonl", [*rows, rows[0] | {"answer": "canary canary"}])
    swag = write_lines(root / "swag.jsonl", [row | {"activity_label": "canary"} for row in hellaswag_rows()])
    requests = fakes.watch(monkeypatch, lambda request: "canary" if len(requests) % 3 else "(A)")
    settings = {"data": table, "group_by": "canary kind", "rename": "canary time=", "tasks": "canary 0,canary 1"}
    settings |= {"vary": {"system": ["canary one", "canary two"]}, "model_args": {"canary": 1}, "extractor": "rules"}
    sweep = hsri_eval.sweep("table", f"toy:{root}/a", root / "canary-sweep", frames="0,1", **settings)
    texts = {"data": swag, "method": "generate", "extractor": "rules", "only": ["0", "1"]}
    runs = [hsri_eval.evaluate("hellaswag", "toy:a", root / f"canary{n}", **texts).path for n in (1, 2)]
    drawn = []
    monkeypatch.setattr("hsri_eval.report.plots._wrapped", lambda texts, _: drawn.extend(texts) or list(texts))
    for scores_only in (False, True):
        for name in ("page.html", "table.md", "table.csv", "table.tex"):
            drawn.clear()
            figures = tmp_path / "figures" if name == "page.html" else None
            hsri_eval.write_report([sweep.path, *runs], tmp_path / name, scores_only=scores_only, figures=figures)
            assert ("canary" in (tmp_path / name).read_text()) != scores_only, name
            assert not figures or ("canary" in " ".join(drawn)) != scores_only
    page = (tmp_path / "page.html").read_text()
    assert all(text in page for text in ("task #2", "system #2", "only in the full report: "))


def test_a_shared_page_keeps_the_benchmarks_own_classes_and_breakdowns(seen, tmp_path, read):
    share([seen], tmp_path / "page.html", [])
    shared, full = read(tmp_path / "page.html"), read(seen.path / "report.html")
    for title in ("detection", "By attribute", "By source", "By subset", "F1 for each option · attribute"):
        assert shared.tables[title] == full.tables[title]
    assert "Scores on them say nothing about HSRI" in shared.header and "<a class" not in shared.html


def test_a_scores_only_page_holds_nothing_of_the_items_or_the_machine(seen, mixed, swept, demo_data, tmp_path, read):
    runs = [seen, mixed, *swept.runs]
    write_page(runs, tmp_path / "full.html", sweeps=[swept])
    share(runs, tmp_path / "shared.html", [swept])
    full, shared = read(tmp_path / "full.html"), read(tmp_path / "shared.html")
    option = next(o.item.options["1"] for o in seen.outcomes if o.item.task == "rationale")
    private = ["walrus", "I refuse", "trial-5", "has no reply with", "/secret", "/odd/file", "/9j/", "Transcript"]
    private += [seen.outcomes[0].item.group, str(demo_data), str(mixed.path.parent), f">{socket.gethostname()}<"]
    for text in [*private, max(option.split("'"), key=len)]:
        assert text in full.html and text not in shared.html, text
    assert shared.held is None
    assert "1 failed (not in the replay file)." in shared.html and "INCOMPLETE" in shared.header
    assert [row[1:] for row in shared.tables["Ranking · hsri"]] == [row[1:] for row in full.tables["Ranking · hsri"]]


def test_models_whose_paths_end_alike_stay_apart(swept, tmp_path, read):
    share(swept.runs, tmp_path / "page.html", [swept])
    models = [row[0] for row in read(tmp_path / "page.html").tables["hsri: accuracy · extractor rules"][1:-1]]
    assert models == ["toy:$x^{$"] * 4 + ["toy:$x^{$ (2)"] * 4
    assert swept.runs[0].settings.model.startswith("toy:/secret")


def test_a_private_setting_that_tells_runs_or_series_apart_is_only_numbered(watch, swept, tmp_path, read):
    runs = [
        watch(hsri_eval.evaluate, "toy:a", tmp_path / name, limit=1, frames=0, model_args={"cache": f"/secret/{name}"})
        for name in "xy"
    ]
    points = [replace(point, model=f"{point.model} prompt=/secret/p.txt") for point in swept.points]
    sweep = replace(
        swept,
        points=points,
        curves=[replace(swept.curves[0], points=points)],
        remarks=[Note("a note.", subject=points[0].model)],
    )
    share([*runs, *swept.runs], tmp_path / "page.html", [sweep])
    html = read(tmp_path / "page.html").html
    assert "/secret" not in html and all(text in html for text in ("model args #1", "model args #2", ": a note."))


@pytest.mark.parametrize(
    ("spec", "name"),
    [
        ("hf:owner/model", "hf:owner/model"),
        ("hf:/home/me/model/", "hf:model"),
        ("hf:../model", "hf:model"),
        ("hf:C:\\Users\\me\\model", "hf:model"),
        ("openai:/srv/weights/model", "openai:model"),
        ("rules", "rules"),
    ],
)
def test_a_name_loses_its_path_and_keeps_its_hub_owner(spec, name):
    assert public_name(spec) == name
