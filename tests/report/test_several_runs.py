import json
import re
import shutil
from collections import Counter

import pytest
from support.fakes import gold_reply, read_lines, replay, watch, write_lines

import hsri_eval
from hsri_eval.analysis.ranking import ranking
from hsri_eval.report import browser
from hsri_eval.report.page import write_page


def test_the_ranking_leads_with_the_best_and_says_who_can_be_told_from_it(ranked, read):
    head, first, second, third, chance = read(ranked.path / "report.html").tables["Ranking · worldsense"]
    assert head == ["run", "rank", "overall", "against the best"] and chance[2] == "50.0"
    assert "got40" in first[0] and first[3] == "The highest score."
    assert second[3].startswith("Cannot be told from the best: 2.5 points lower")
    assert third[3].startswith("Worse than the best: 50.0 points lower (corrected p < 0.001)")


def test_an_incomplete_run_cannot_lead(ranked, trials):
    lucky = trials([("TRUE", "TRUE"), ("FALSE", None)])
    assert [(s.run, s.rank) for s in ranking([lucky, ranked.runs[0]])] == [(ranked.runs[0], 1), (lucky, None)]


def test_a_run_of_another_seed_is_tested_against_the_bests_settings_at_that_seed(demo_data):
    settings = {"data": demo_data, "extractor": "rules", "tasks": "attribute,rationale", "frames": 0}
    runs = [hsri_eval.evaluate("hsri", f"baseline:{m}", seed=s, **settings) for m in ("all", "first") for s in (0, 1)]
    standings = {standing.run: standing for standing in ranking(runs)}
    assert [standings[run].reference for run in runs] == runs[:2] * 2
    assert standings[runs[3]].contrast.difference.value == pytest.approx(runs[3].accuracy - runs[1].accuracy)


def test_one_chart_names_every_run_however_many(ranked, trials, tmp_path, read):
    write_page([trials([("TRUE", "TRUE")] * 2, name=f"n{n}.jsonl") for n in range(10)], tmp_path / "page.html")
    chart = read(tmp_path / "page.html").html.partition("<figure")[2].partition("</figure>")[0]
    assert chart.count("<circle") == 10 and all(f"n{n}.jsonl" in chart for n in range(10))


def test_a_sample_holds_both_sides_of_a_disagreement(ranked, monkeypatch, tmp_path, read):
    monkeypatch.setattr(browser, "MAX_ITEMS", 4)
    write_page(ranked.runs[1:], tmp_path / "page.html")
    held = Counter(item["id"] for item in read(tmp_path / "page.html").held["items"])
    assert (held["trial-39"], held.total()) == (2, 8)


def test_compare_matches_two_sweeps_cell_by_cell(cli, demo_data, tmp_path, monkeypatch):
    settings = {"data": demo_data, "extractor": "rules", "tasks": "rationale", "limit": 6}
    for name, frames, reply in (("a", "0,1", "(1)"), ("b", "0,1,2", "(2)")):
        watch(monkeypatch, lambda request, reply=reply: reply)
        hsri_eval.sweep("hsri", f"fake:{name}", tmp_path / name, frames=frames, report=False, **settings)
    done = cli("compare", tmp_path / "a", tmp_path / "b", "--json", "--out", tmp_path / "flipped.jsonl")
    found = [(one["reference"][-8:], one["run"][-8:], list(one["settings"])) for one in json.loads(done.out)]
    assert found == [(name, name, ["model"]) for name in ("frames-0", "frames-1")]
    assert "frames-2 matches no cell" in done.err
    row = read_lines(tmp_path / "flipped.jsonl")[0]
    item = next(item for item in hsri_eval.load_items("hsri", data=demo_data) if item.id == row["id"])
    assert (row["question"], row["options"], row["source"]) == (item.question, item.options, item.meta["sources"])


def test_a_damaged_item_is_noticed_while_a_sound_copy_of_the_run_is_open(ranked, tmp_path):
    sound = hsri_eval.load_run(ranked.runs[0].path)
    path = shutil.copytree(sound.path, tmp_path / "copy") / "items.jsonl"
    assert hsri_eval.load_run(path.parent).scores == sound.scores
    path.write_text(path.read_text().replace('"gold":["TRUE"]', '"gold":["FALSE"]', 1))
    with pytest.raises(hsri_eval.InputError, match="no longer holds the items"):
        hsri_eval.load_run(path.parent)


def test_a_run_limited_to_fewer_items_is_not_best_beside_a_full_one(trials, tmp_path, read):
    pairs = [("TRUE", "TRUE")] * 4 + [("TRUE", "FALSE")] * 4
    full, whole_anyway = trials(pairs, name="full.jsonl"), trials(pairs, name="all.jsonl", limit=100)
    lucky, other = (trials(pairs, name=f"{n}.jsonl", only=[f"trial-{n}", f"trial-{n + 1}"]) for n in (0, 4))
    assert (lucky.score, full.score) == (1, 0.5)
    assert {s.run: s.rank for s in ranking([lucky, full, whole_anyway])} == {full: 1, whole_anyway: 1, lucky: None}
    assert [standing.rank for standing in ranking([lucky, other])] == [None, None]
    hsri_eval.write_report([lucky, full, whole_anyway], tmp_path / "table.md")
    assert re.findall(r"\*\*([\d.]+)\*\*", (tmp_path / "table.md").read_text())[0] == "50.0"


def ranks(*runs):
    found = {standing.run: standing.rank for standing in ranking(runs)}
    return [found[run] for run in runs]


def test_runs_of_other_items_have_no_rank_unless_one_is_a_small_trial(trials):
    def of(numbers):
        return trials([("TRUE", "TRUE")] * 20, only=[f"trial-{number}" for number in numbers], report=False)

    assert ranks(of(range(10)), of(range(10, 19))) == [None, None]
    assert ranks(of(range(10)), of(range(10, 12))) == [1, None]
    assert ranks(of(range(10)), of(range(9))) == [1, None]


def test_a_small_test_share_has_no_rank_beside_a_larger_one(trials):
    small, large = (trials([("TRUE", "TRUE")] * 80, split="test", test_share=share) for share in (0.1, 0.8))
    assert ranks(small, large) == [None, 1]


def test_a_failure_in_the_full_run_gives_a_limited_run_no_rank(trials):
    pairs = [("TRUE", "TRUE")] * 19 + [("TRUE", None)]
    assert ranks(trials(pairs), trials(pairs, only=["trial-0", "trial-1"])) == [None, None]


def test_a_run_closed_without_many_items_has_a_rank_only_where_its_rivals_lack_them_too(trials):
    def closed(failed, reply="TRUE"):
        run = trials([("TRUE", reply)] * (200 - failed) + [("TRUE", None)] * failed, report=False)
        return hsri_eval.score(run.path, allow_failed=True, report=False) if failed else run

    full = closed(0, "FALSE")
    assert ranks(closed(3), full) == [None, 1]
    assert ranks(closed(2), full) == [1, 2]
    assert ranks(closed(160), closed(160, "FALSE")) == [1, 2]


def test_the_methods_number_models_whose_paths_end_alike_as_the_table_does(trials, tmp_path):
    runs = [trials([("TRUE", "TRUE")] * 4), trials([("TRUE", "It went rather oddly.")] * 4, limit=2)]
    hsri_eval.write_report(runs, tmp_path / "t.md", methods=tmp_path / "m.txt")
    said = (tmp_path / "m.txt").read_text()
    assert "replay:replies.jsonl (2)" in (tmp_path / "t.md").read_text()
    assert "We evaluated replay:replies.jsonl and replay:replies.jsonl (2) on" in said
    assert "For replay:replies.jsonl (2), we drew" in said and "100.0%, for replay:replies.jsonl (2)." in said


def test_the_methods_define_a_metric_that_is_not_the_headline(trials, tmp_path):
    run = trials([("TRUE", "TRUE")] * 4)
    hsri_eval.write_report(run, tmp_path / "t.md", methods=tmp_path / "m.txt", metrics="weighted_accuracy")
    assert "We report weighted accuracy, defined as follows. The authors' accuracy" in (tmp_path / "m.txt").read_text()


def test_the_best_is_not_said_to_have_the_highest_score_beside_a_higher_one(trials, tmp_path, read):
    pairs = [("TRUE", "TRUE")] * 4 + [("TRUE", "FALSE")] * 4
    write_page([trials(pairs), trials(pairs, only=["trial-0"])], tmp_path / "page.html")
    assert read(tmp_path / "page.html").tables["Ranking · worldsense"][1][3] == "The highest score of the ranked runs."


def test_a_run_that_lacks_items_has_no_rank_whatever_left_them_out(demo_data, trials):
    settings = {"data": demo_data, "tasks": "detection", "frames": 0, "report": False}
    whole = hsri_eval.evaluate("hsri", "baseline:first", **settings)
    narrowed = hsri_eval.evaluate("hsri", "baseline:first", exclude="D01", **settings)
    assert len(whole.items) / 2 < len(narrowed.items) < len(whole.items)
    assert ranks(narrowed, whole) == [None, 1]
    assert ranks(trials([("TRUE", "TRUE")] * 12), trials([("TRUE", "TRUE")] * 12 + [("TRUE", "FALSE")] * 8)) == [
        None,
        1,
    ]


def test_random_samples_of_one_pool_are_ranked_together_unless_one_is_smaller(demo_data):
    def sampled(model, seed, limit=6, **settings):
        settings |= {"data": demo_data, "tasks": "rationale", "frames": 0, "report": False}
        return hsri_eval.evaluate("hsri", f"baseline:{model}", seed=seed, limit=limit, **settings)

    first, second = sampled("first", 0), sampled("all", 1)
    assert {item.id for item in first.items} != {item.id for item in second.items}
    assert None not in ranks(first, second, sampled("random", 1))
    assert ranks(first, sampled("all", 1, limit=4)) == [1, None]
    assert ranks(first, sampled("all", 1, exclude="D01")) == [None, None]


def yes_or_no(path, word, golds, **settings):
    """A run that always says yes, on a table with two questions about each video."""
    rows = [
        {"video": f"v{number // 2}", "question": f"Is it {word} {number}?", "options": ["yes", "no"], "answer": gold}
        for number, gold in enumerate(golds)
    ]
    data = write_lines(path, rows)
    return hsri_eval.evaluate("table", "baseline:first", data=data, name="quiz", frames=0, report=False, **settings)


@pytest.mark.parametrize("seed", [0, 1])
@pytest.mark.parametrize(("word", "golds"), [("hard", "AAAABB"), ("easy", "AAABBB")])
def test_other_questions_or_answers_under_the_same_ids_are_not_ranked_together(word, golds, seed, tmp_path):
    one = yes_or_no(tmp_path / "one.jsonl", "easy", "AAAABB")
    other = yes_or_no(tmp_path / "other.jsonl", word, golds, seed=seed)
    assert ranks(one, other) == [None, None]
    assert ranks(one, yes_or_no(tmp_path / "copy.jsonl", "easy", "AAAABB", seed=seed)) == [1, 1]
    hsri_eval.write_report([one, other], tmp_path / "table.md")
    assert "did not all ask the same items" in (tmp_path / "table.md").read_text()


def test_another_seed_does_not_make_other_chosen_items_comparable(trials):
    pairs = [("TRUE", "TRUE")] * 8
    even, odd = ([f"trial-{number}" for number in range(first, 8, 2)] for first in (0, 1))
    assert ranks(trials(pairs, only=even), trials(pairs, only=odd, seed=1)) == [None, None]


def test_a_run_that_scored_nothing_takes_no_rank_from_the_others(trials):
    limited = [trials([("TRUE", reply)] * 20, limit=8) for reply in ("TRUE", "FALSE")]
    assert ranks(*limited, trials([("TRUE", None)] * 20)) == [1, 2, None]


def test_a_run_with_no_rank_is_still_best_in_a_task_that_it_finished(demo_data, tmp_path):
    settings = {"data": demo_data, "frames": 0, "extractor": "rules", "report": False}
    golds = {item.id: gold_reply(item) for item in hsri_eval.load_items("hsri", data=demo_data, tasks="rationale")}
    strong = hsri_eval.evaluate("hsri", replay(tmp_path / "r.jsonl", golds), tasks="detection,rationale", **settings)
    weak = hsri_eval.evaluate("hsri", "baseline:first", tasks="detection,rationale", **settings)
    assert ranks(strong, weak) == [None, 1]
    hsri_eval.write_report([strong, weak], tmp_path / "table.md")
    assert re.findall(r"\*\*([\d.]+)\*\*", (tmp_path / "table.md").read_text()) == ["100.0"]


def test_whole_runs_of_other_seeds_are_ranked_together(demo_data):
    settings = {"data": demo_data, "frames": 0, "report": False}
    assert None not in ranks(*(hsri_eval.evaluate("hsri", "baseline:first", seed=n, **settings) for n in range(3)))


def test_a_closed_run_that_lost_much_of_a_small_task_has_no_rank(demo_data, tmp_path):
    """One item is under 1% of the run, but over 1% of its task."""
    items = hsri_eval.load_items("hsri", data=demo_data)
    kept = [item for item in items if item is not next(item for item in items if item.task == "rationale")]
    assert len(items) > 100

    def closed(name, answered):
        model = replay(tmp_path / name, {item.id: gold_reply(item) for item in answered})
        run = hsri_eval.evaluate("hsri", model, tmp_path / f"run-{name}", data=demo_data, extractor="rules")
        return hsri_eval.score(run.path, allow_failed=True, report=False)

    assert ranks(closed("a.jsonl", kept), closed("b.jsonl", items)) == [None, 1]


def test_rows_are_said_to_have_other_items_only_if_their_ids_or_options_differ(demo_data, tmp_path):
    for task, is_redrawn in (("attribute", False), ("rationale", True)):
        settings = {"data": demo_data, "tasks": task, "frames": 0, "report": False}
        runs = [hsri_eval.evaluate("hsri", "baseline:first", seed=seed, **settings) for seed in (0, 1)]
        write_page(runs, tmp_path / "page.html")
        assert ("did not all ask the same items" in (tmp_path / "page.html").read_text()) == is_redrawn
