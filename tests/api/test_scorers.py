"""A task with a scorer of its own, through the whole product."""

import csv
import json
import re
from statistics import fmean

import pytest
from support.number_tasks import Closeness, Events, Guessing, Mixed, Numbers

import hsri_eval


def truth(error, items=range(60)):
    return fmean(max(0.0, 1 - error / (10 + number)) for number in items)


def run(name, out, benchmark=Numbers, **settings):
    return hsri_eval.evaluate(benchmark, Guessing, out, off=name, model_version="1", label=f"Off {name}", **settings)


def test_it_runs_with_no_options_and_its_metric_is_the_mean_of_its_scores(tmp_path, cli):
    done = run(5, tmp_path / "run")
    assert (done.complete, done.score, done.accuracy) == (True, pytest.approx(truth(5)), None)
    row = done.rows()[2]
    assert (row["prompt"], row["target"], row["answer"], row["score"]) == ("How many is 12?", 12, 17, 1 - 5 / 12)
    said = cli("score", done.path, "--verbose").out + cli("audit", done.path).out
    page = re.sub(r"<script.*?</script>|<style.*?</style>", "", (done.path / "report.html").read_text(), flags=re.S)
    for text in (said, page):
        assert f"{100 * truth(5):.1f}" in text and "closeness" in text
        assert not re.search("accuracy|chance|flan", text.partition("Provenance</h2>")[0], re.IGNORECASE)


def test_it_resumes_grows_and_shards_to_the_same_score(tmp_path):
    assert not run(5, tmp_path / "run", limit=30, shard="0/2").complete
    assert run(5, tmp_path / "run", limit=30, shard="1/2").complete
    grown = run(5, tmp_path / "run")
    assert (grown.score, len(grown.received)) == (pytest.approx(truth(5)), 60)
    assert hsri_eval.load_run(grown.path).scores == grown.scores


def test_it_is_swept_compared_ranked_and_tabled(tmp_path, cli):
    sweep = hsri_eval.sweep(Numbers, Guessing, tmp_path / "sweep", vary={"off": [9, 1], "seed": [0, 1]})
    rows = list(csv.DictReader((sweep.path / "sweep.csv").read_text().splitlines()))
    assert sorted(float(row["closeness"]) for row in rows) == pytest.approx([truth(9)] * 2 + [truth(1)] * 2)
    far, near = (next(run for run in sweep.runs if run.score == pytest.approx(truth(off))) for off in (9, 1))
    [contrast] = hsri_eval.compare([far, near])[0].contrasts
    assert (contrast.metric, contrast.sign) == ("closeness", 1)
    assert contrast.difference.value == pytest.approx(truth(1) - truth(9))
    assert cli("report", sweep.path, "--mean-over", "seed", "--against", far.path, "--out", tmp_path / "t.md").code == 0
    assert f"**{100 * truth(1):.1f}\\***" in (tmp_path / "t.md").read_text()
    said = cli("report", sweep.path, "--scores-only", "--figures", tmp_path / "figures").out
    assert "Higher values of --off hurt" in said


def test_a_reply_with_no_answer_or_that_was_cut_off_scores_nothing_and_stays_in_n():
    class Patchy(hsri_eval.Model):
        def reply(self, request):
            number = int(request.id)
            return hsri_eval.Reply(
                "No idea." if number == 0 else str(10 + number), finish="length" if number == 1 else "stop"
            )

    overall = hsri_eval.evaluate(Numbers, Patchy).scores.overall
    assert (overall.n, overall.counts["no_answer"], overall.score.value) == (60, 2, pytest.approx(58 / 60))


def test_samples_are_averaged():
    class Wavering(hsri_eval.Model):
        def reply(self, request):
            return hsri_eval.Reply(str(10 + int(request.id) + 4 * request.round))

    done = hsri_eval.evaluate(Numbers, Wavering, repeats=2, temperature=1)
    assert (done.score, "vote_accuracy" in done.scores.overall.metrics) == (pytest.approx((1 + truth(4)) / 2), False)


def test_a_pooled_headline_is_a_ratio_of_sums_and_not_a_mean(tmp_path):
    """Two items in three have no event, so a model that finds none would score 67 as a mean."""
    silent = hsri_eval.evaluate(Events, lambda prompt: "[]", tmp_path / "silent")
    eager = hsri_eval.evaluate(Events, lambda prompt: "[1]", tmp_path / "eager")
    assert (silent.score, eager.score) == (0, pytest.approx(2 * 20 / (40 + 60)))
    [contrast] = hsri_eval.compare([silent, eager])[0].contrasts
    assert (contrast.difference.value, contrast.sign) == (pytest.approx(0.4), 1)


def test_tasks_with_other_headlines_keep_their_own_and_weigh_alike_overall(tmp_path, cli):
    done = hsri_eval.evaluate(
        Mixed, lambda prompt: "(A)" if "(A)" in prompt else "20", tmp_path / "run", extractor="rules"
    )
    closeness = fmean(max(0.0, 1 - abs(10 - number) / (10 + number)) for number in range(60))
    figures = {task: (part.headline, part.score.value) for task, part in done.scores.tasks.items()}
    assert figures == {"count": ("closeness", pytest.approx(closeness)), "pick": ("accuracy", 0.5)}
    assert (done.score, done.accuracy, dict(done.scores.overall.baselines)) == (
        pytest.approx((closeness + 0.5) / 2),
        None,
        {},
    )
    flags = ["--out", tmp_path / "t.tex", "--methods", tmp_path / "m.txt"]
    assert cli("report", done.path, *flags).code == 0
    assert (
        "Replies to count (closeness) were read and scored by the task's own code." in (tmp_path / "m.txt").read_text()
    )
    assert hsri_eval.export_review(done, tmp_path / "sheet.csv") == 10


def test_a_scorer_that_changes_is_used_when_the_run_is_opened_and_one_that_fails_is_named(tmp_path, monkeypatch):
    done = run(5, tmp_path / "run")
    monkeypatch.setattr("support.number_tasks.Closeness.read", lambda self, reply: int(reply.split()[1]) - 5)
    assert hsri_eval.load_run(done.path).score == 1
    monkeypatch.setattr("support.number_tasks.Closeness.score", lambda self, answer, target: 7)
    with pytest.raises(hsri_eval.InputError, match=r"closeness failed on 0 .*from 0 to 1"):
        hsri_eval.load_run(done.path)


def test_a_reader_that_raises_loses_no_reply_and_leaves_the_run_incomplete(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("support.number_tasks.Closeness.read", lambda self, reply: json.loads(reply))
        broken = run(5, tmp_path / "run")
    assert (broken.complete, broken.scores.overall.n, len(broken.received)) == (False, 0, 60)
    assert hsri_eval.score(broken.path).score == pytest.approx(truth(5))


@pytest.mark.parametrize(
    ("model", "settings"), [(Guessing, {"circular": True}), (Guessing, {"control": "rotated"}), ("baseline:first", {})]
)
def test_what_needs_options_is_refused(model, settings):
    with pytest.raises(hsri_eval.InputError, match="is for multiple choice, which count is not"):
        hsri_eval.evaluate(Numbers, model, **settings)


def test_items_with_no_options_and_no_scorer_are_refused_in_words():
    class Forgetful(Numbers):
        tasks = ("count",)

    with pytest.raises(hsri_eval.InputError, match="Give it some, or give its task count a scorer"):
        hsri_eval.evaluate(Forgetful, Guessing)


def test_a_run_is_never_scored_with_another_objects_parameters(tmp_path):
    class Within(Closeness):
        def __init__(self, tolerance):
            self.tolerance = tolerance

        def score(self, answer, target):
            return abs(answer - target) <= self.tolerance

    class Near(Numbers):
        def __init__(self, tolerance):
            self.tasks = (hsri_eval.Task("count", scorer=Within(tolerance)),)

    strict, loose = run(3, tmp_path / "strict", Near(0)), run(3, tmp_path / "loose", Near(5))
    with pytest.raises(hsri_eval.InputError, match=r"by closeness\(tolerance=0\), and its benchmark now has"):
        hsri_eval.load_run(strict.path)
    with pytest.raises(hsri_eval.InputError, match="score count in other ways"):
        hsri_eval.compare([strict, loose])
    assert (hsri_eval.score(strict).score, loose.score) == (0, 1)


def test_a_run_object_whose_folder_has_grown_is_read_again(tmp_path):
    small = run(5, tmp_path / "run", limit=10)
    run(5, tmp_path / "run")
    assert hsri_eval.status(small).shards[0].items == 60
    assert hsri_eval.write_report(small, tmp_path / "t.md")[0].score == pytest.approx(truth(5))


def test_a_ratio_with_nothing_to_count_is_not_called_the_same_score(tmp_path, monkeypatch):
    monkeypatch.setattr("support.number_tasks.EventF1.counts", lambda self, answer, target: (0, len(answer or ())))
    runs = [hsri_eval.evaluate(Events, lambda _, said=said: said, tmp_path / str(len(said))) for said in ("[]", "[1]")]
    hsri_eval.write_report(runs, tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text()
    assert ("the same score" in page, "Not tested:</b> the items give its ratio nothing to count" in page) == (
        False,
        True,
    )
