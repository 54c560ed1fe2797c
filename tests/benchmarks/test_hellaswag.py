import pandas as pd
import pytest
from support.fakes import hellaswag_rows, write_lines

import hsri_eval
from hsri_eval.api.preflight import plan_data


def test_the_query_and_endings_are_cleaned_as_the_harness_does(tmp_path):
    row = hellaswag_rows(1)[0] | {"ctx_a": "[header] How to nap [title] Lie  down. [step] Rest.", "ctx_b": "then SHE"}
    plan = plan_data(
        {"benchmark": "hellaswag", "data": write_lines(tmp_path / "v.jsonl", [row]), "method": "likelihood"}
    )[0]
    assert plan.prompts["0"].text == "Washing up: How to nap. Lie down. Rest. Then she"
    assert plan.prompts["0"].endings[3] == " sings to the sink."


def test_parquet_with_text_labels_gives_the_same_items(tmp_path):
    pd.DataFrame(hellaswag_rows()).astype({"label": str}).to_parquet(tmp_path / "v.parquet")
    lines = write_lines(tmp_path / "v.jsonl", hellaswag_rows())
    assert hsri_eval.load_items("hellaswag", data=tmp_path / "v.parquet") == hsri_eval.load_items(
        "hellaswag", data=lines
    )


def test_accuracy_norm_divides_by_characters_and_scores_break_down(cli, tmp_path):
    rows = [
        hellaswag_rows(1)[0] | {"label": 1, "source_id": "wikihow~1", "split_type": "zeroshot"},
        hellaswag_rows(1)[0] | {"label": 0, "source_id": "activitynet~v", "split_type": "indomain"},
        hellaswag_rows(1)[0] | {"label": 1, "source_id": "wikihow~2", "split_type": "indomain"},
    ]
    # The second ending is less likely in all, and more likely for each of its 26 characters.
    replies = write_lines(tmp_path / "r.jsonl", ({"id": n, "loglikelihoods": [-14, -20, -50, -50]} for n in range(3)))
    data = write_lines(tmp_path / "v.jsonl", rows)
    done = cli("run", "hellaswag", "--data", data, "--model", f"replay:{replies}", "--out", tmp_path / "run")
    overall = hsri_eval.load_run(tmp_path / "run").scores.overall
    assert (overall.metrics["accuracy"].value, overall.metrics["accuracy_norm"].value) == (1 / 3, 2 / 3)
    assert {name: part.n for name, part in overall.breakdowns["source"].items()} == {"activitynet": 1, "wikihow": 2}
    assert overall.breakdowns["split_type"]["indomain"].metrics["accuracy"].value == 0.5
    assert "method likelihood" in done.out
    assert "people 95.6" in done.out


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"label": ""}, "line 2 has no label. The test split"),
        ({"label": 4}, "line 2, label is 4"),
        ({"label": 1.5}, "line 2, label"),
        ({"endings": ["a", "b"]}, "line 2, endings should be a list of four"),
        ({"ctx": None}, "line 2, ctx is empty"),
    ],
)
def test_a_bad_row_is_named(tmp_path, change, message):
    first, second = hellaswag_rows(2)
    with pytest.raises(hsri_eval.InputError, match=f"v.jsonl, {message}"):
        hsri_eval.load_items("hellaswag", data=write_lines(tmp_path / "v.jsonl", [first, second | change]))


def test_the_whole_validation_split_runs_with_a_baseline(shared_data):
    run = hsri_eval.evaluate("hellaswag", "baseline:random", data=shared_data / "hellaswag" / "val-cleaned.jsonl.gz")
    assert (run.complete, run.scores.overall.n) == (True, 10_042)
    assert run.accuracy == pytest.approx(0.25, abs=0.015)
