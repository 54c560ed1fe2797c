import json
from collections import Counter

import pytest
from support.fakes import replay, worldsense_rows, write_lines

import hsri_eval


@pytest.fixture
def data(tmp_path):
    return write_lines(tmp_path / "trials.jsonl", worldsense_rows())


@pytest.mark.slow
@pytest.mark.parametrize("model", ["GPT4", "GPT3.5", "Llama2-chat"])
def test_published_answers_give_the_published_figures_with_no_llm(shared_data, monkeypatch, model):
    monkeypatch.setattr("hsri_eval.scoring.extractors._InProcess._ask", lambda *a, **k: pytest.fail("an LLM was asked"))
    folder = shared_data / "worldsense"
    spec = f"replay:{folder / 'results' / f'basic___{model}___results.jsonl'}"
    scores = hsri_eval.evaluate("worldsense", spec, data=folder / "trials.jsonl.bz2").scores
    assert scores.complete
    for name, figures in json.loads((folder / "expected.json").read_text())[model].items():
        section = scores.overall if name == "overall" else scores.tasks[name]
        found = {"n": section.n, "invalid": section.n - section.counts["answered"]}
        for metric, estimate in section.metrics.items():
            found[metric] = estimate.value
            found[f"{metric}_half_width"] = estimate.ci95 and (estimate.ci95[1] - estimate.ci95[0]) / 2
        assert {key: found[key] for key in figures} == pytest.approx(figures, abs=1e-6)


def test_answers_one_and_two_count_alike_and_weigh_half_as_much(data, tmp_path):
    items = hsri_eval.load_items("worldsense", data=data, tasks="Compl.normal")
    replies = dict(zip((item.id for item in items), ["2", "2", "2", "3", "3", "3", "", "1", "3"], strict=True))
    run = hsri_eval.evaluate("worldsense", replay(tmp_path / "r.jsonl", replies), data=data, tasks="Compl.normal")
    metrics = run.scores.overall.metrics
    assert metrics["accuracy"].value == pytest.approx(3 / 9)
    assert metrics["stderr"].value == pytest.approx(1 / 6)
    assert metrics["weighted_accuracy"].value == pytest.approx((0.5 + 0.5 + 0.75) / 3)
    assert metrics["weighted_bias"].value == pytest.approx((1 - 1 - 0.25) / 3)
    assert run.scores.overall.breakdowns["size"]["3"].n == 9


def test_a_tuple_with_a_failed_trial_is_left_out_of_the_weighted_figures(data, tmp_path):
    items = hsri_eval.load_items("worldsense", data=data, tasks="Infer.normal")
    replies = dict(zip((item.id for item in items), ["TRUE", "FALSE", "TRUE", "TRUE", "FALSE"], strict=False))
    run = hsri_eval.evaluate("worldsense", replay(tmp_path / "r.jsonl", replies), data=data, tasks="Infer.normal")
    assert run.scores.overall.metrics["weighted_accuracy"].value == 0.75


def test_a_limit_rounds_up_to_whole_tuples(data):
    items = hsri_eval.load_items("worldsense", data=data, limit=4)
    assert Counter(item.task for item in items) == {"Infer.normal": 4, "Compl.normal": 6}
    assert sorted(Counter(item.group for item in items).values()) == [2, 2, 3, 3]


def test_other_problem_names_and_sizes_work(tmp_path):
    rows = [row | {"problemname": "Infer.long", "problemsize": 9} for row in worldsense_rows()[:4]]
    run = hsri_eval.evaluate("worldsense", "baseline:first", data=write_lines(tmp_path / "other.jsonl", rows))
    assert run.scores.tasks["Infer.long"].breakdowns["size"]["9"].metrics["weighted_bias"].value == 1
    assert [outcome.item.id for outcome in run.outcomes] == [str(row["Key"]) for row in rows]


def test_an_unknown_gold_is_named(tmp_path):
    data = write_lines(tmp_path / "t.jsonl", [worldsense_rows()[0] | {"goldresp_obfusc": "Yoda"}])
    with pytest.raises(hsri_eval.InputError, match="line 1, goldresp_obfusc: 'Yoda' stands for none"):
        hsri_eval.load_items("worldsense", data=data)
