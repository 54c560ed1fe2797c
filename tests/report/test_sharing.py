import socket
from dataclasses import replace

import pytest

import hsri_eval
from hsri_eval.report.page import write_page
from hsri_eval.report.sharing import public_name
from hsri_eval.sweeps.curves import Remark


def test_a_scores_only_page_holds_nothing_of_the_items_or_the_machine(seen, mixed, swept, demo_data, tmp_path, read):
    runs = [seen, mixed, *swept.runs]
    write_page(runs, tmp_path / "full.html", sweeps=[swept])
    write_page(runs, tmp_path / "shared.html", sweeps=[swept], scores_only=True)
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
    write_page(swept.runs, tmp_path / "page.html", sweeps=[swept], scores_only=True)
    models = [row[0] for row in read(tmp_path / "page.html").tables["hsri: accuracy · extractor rules"][1:-1]]
    assert models == ["toy:$x^{$"] * 4 + ["toy:$x^{$ (2)"] * 4
    assert swept.runs[0].settings.model.startswith("toy:/secret")


def test_a_private_setting_that_tells_runs_or_series_apart_is_only_numbered(watch, swept, tmp_path, read):
    runs = [
        watch(hsri_eval.evaluate, "toy:a", tmp_path / name, limit=1, frames=0, model_args={"cache": f"/secret/{name}"})
        for name in "xy"
    ]
    points = [replace(point, model=f"{point.model} prompt=/secret/p.txt") for point in swept.points]
    sweep = replace(swept, points=points, remarks=[Remark("a note.", points[0].model)])
    write_page([*runs, *swept.runs], tmp_path / "page.html", sweeps=[sweep], scores_only=True)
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
