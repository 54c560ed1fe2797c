"""What a benchmark or a model from another package gets, with no edit to the engine."""

import json
import threading
from dataclasses import dataclass

import pandas as pd
import pytest
from support.fakes import hellaswag_rows, plug_in, watch, write_lines

import hsri_eval
from frame_sampling import open_source
from hsri_eval.benchmarks.hsri.benchmark import HSRI
from hsri_eval.benchmarks.hsri.items import Draft
from hsri_eval.benchmarks.hsri.tasks import HSRITask
from hsri_eval.engine.loop import execute
from hsri_eval.engine.plan import plan_runs
from hsri_eval.engine.provenance import open_folder
from hsri_eval.engine.shards import Shard
from hsri_eval.settings.flat import parse
from hsri_eval.store.folder import RunFolder


class Fruit(hsri_eval.Benchmark):
    tasks = (hsri_eval.Task("pick", metrics=(hsri_eval.Metric("words", "Words.", lambda own: 18.0, unit="number"),)),)

    def load(self):
        shared = {
            "question": "Which are fruit?",
            "options": dict(zip("ABCD", ["fig", "oak", "lime", "elm"], strict=True)),
        }
        shared |= {"task": "pick", "gold": ("A", "C"), "multiple": True, "clip": hsri_eval.Clip()}
        return hsri_eval.Dataset([hsri_eval.Item(id=name, group=name, **shared) for name in "xy"])

    def metrics(self, outcomes):
        return super().metrics(outcomes) | {"undeclared": hsri_eval.Estimate(7.0)}


class Filmed(Fruit):
    def open_footage(self, name):
        return open_source(hsri_eval.demo_data() / "videos" / "D01_s001-001.mp4")


class Repeater(hsri_eval.Model):
    @dataclass
    class Options:
        times: int = 1

    def reply(self, request):
        return hsri_eval.Reply(self.name * self.options.times)


@pytest.fixture(autouse=True)
def _installed(monkeypatch, tmp_path):
    benchmarks = {"fruit": f"{__name__}:Fruit", "filmed": f"{__name__}:Filmed"}
    plug_in(monkeypatch, tmp_path, benchmarks=benchmarks, models={"repeat": f"{__name__}:Repeater"})


def recorded(run):
    return json.loads((run.path / "run.json").read_text())["settings"]


def test_choosing_everything_is_wrong_where_several_options_can_be_right():
    everything, right = (hsri_eval.evaluate("fruit", model) for model in ("baseline:all", lambda prompt: "A, C"))
    assert (everything.accuracy, right.accuracy, right.scores.overall.baselines["chance"]) == (0, 1, 1 / 15)


def test_a_metric_is_shown_in_its_own_unit_in_every_table(cli, tmp_path):
    printed = cli("run", "fruit", "--model", "baseline:all", "--out", tmp_path / "run").out
    assert ("18.00" in printed, "undeclared 7.00" in printed, "1800" in printed) == (True, True, False)
    cli("report", tmp_path / "run", "--out", tmp_path / "t.csv")
    assert pd.read_csv(tmp_path / "t.csv").loc[0, ["pick words", "pick undeclared"]].tolist() == [18, 7]


def test_a_benchmark_that_opens_footage_shows_its_whole_video_at_the_size_asked(monkeypatch):
    requests = watch(monkeypatch)
    hsri_eval.evaluate("filmed", "fake:", frames=2, max_side=64)
    assert [(int(p.time), p.image.size) for p in requests[0].view.pictures] == [(15, (64, 36)), (45, (64, 36))]
    hsri_eval.evaluate("filmed", "fake:", video=True, max_side=64)
    video, _ = requests[-1].messages[0].parts
    assert (video.window.end, video.source.read([0])[0].image.size) == (61, (64, 36))
    assert "sees none of them" in hsri_eval.evaluate("fruit", "fake:").scores.warnings[0]


def test_an_option_that_nothing_takes_gets_a_warning_and_is_not_recorded(caplog):
    run = hsri_eval.evaluate("fruit", lambda prompt: "A", temperature=1.3, max_side=64)
    assert (recorded(run)["temperature"], recorded(run)["max_side"]) == (None, None)
    assert ("takes no --temperature" in caplog.text, "--max-side is ignored" in caplog.text) == (True, True)


def test_a_models_own_option_is_a_flag_that_is_checked_recorded_and_binding(cli, tmp_path):
    command = ["run", "fruit", "--model", "repeat:A", "--extractor", "rules", "--out", tmp_path / "run"]
    assert cli(*command, "--times", 3).code == 0
    run = hsri_eval.evaluate(config=tmp_path / "run" / "run.json")
    assert (run.outcomes[0].text, recorded(run)["times"]) == ("AAA", 3)
    assert "--times was 3, now 1" in cli(*command).err
    with pytest.raises(hsri_eval.InputError, match="--times 'many'"):
        hsri_eval.evaluate("fruit", "repeat:A", times="many")


def test_a_model_that_declares_nothing_takes_the_options_of_our_own(monkeypatch, tmp_path):
    watch(monkeypatch)
    settings = {"data": write_lines(tmp_path / "v.jsonl", hellaswag_rows(1)), "out": tmp_path / "run"}
    assert recorded(hsri_eval.evaluate("hellaswag", "fake:", temperature=1.3, **settings))["temperature"] == 1.3
    with pytest.raises(hsri_eval.InputError, match=r"--temperature was 1\.3"):
        hsri_eval.evaluate("hellaswag", "fake:", **settings)


def test_a_new_hsri_task_is_one_record(monkeypatch, demo_data):
    task = HSRITask(
        "source",
        drafts=lambda subset: (
            Draft(e, {"A": "Words", "B": "Acts"}, "AB"["verbal" not in e.mark.sources]) for e in subset.events
        ),
        ask="Was the robot's {kind} in its words or its acts?",
    )
    monkeypatch.setattr(HSRI, "tasks", (*HSRI.tasks, task))
    run = hsri_eval.evaluate("hsri", "baseline:first", data=demo_data, shots=0)
    verbal = [
        o.item.meta["sources"]
        for o in run.outcomes
        if o.item.task == "rationale" and "verbal" in o.item.meta["sources"]
    ]
    assert (list(run.scores.tasks)[-1], run.scores.tasks["source"].metrics["accuracy"].value) == (
        "source",
        len(verbal) / 24,
    )


def test_plans_that_differ_in_any_part_run_together_as_they_would_alone(monkeypatch, demo_data, tmp_path):
    watch(
        monkeypatch,
        lambda request: f"{request.view.pictures[0].image.size} {len(request.prompt.text)} {request.options}",
    )
    shared = {"benchmark": "hsri", "model": "fake:", "data": demo_data, "tasks": "rationale", "limit": 2, "frames": 1}
    shared |= {"extractor": "rules"}
    changes = [{}, {"max_side": 32}, {"max_side": 64}, {"seed": 1}, {"cot": True}, {"context_turns": 2}, {"limit": 3}]
    together = []
    for model, plans in plan_runs([parse(shared | change) for change in changes]):
        folders = [tmp_path / f"{len(together) + number}" for number in range(len(plans))]
        for plan, folder in zip(plans, folders, strict=True):
            open_folder(RunFolder(folder), plan, model)
        execute(list(zip(plans, folders, strict=True)), model, Shard(), threading.Event())
        together += [[outcome.text for outcome in hsri_eval.load_run(folder).outcomes] for folder in folders]
    alone = [[outcome.text for outcome in hsri_eval.evaluate(**shared | change).outcomes] for change in changes]
    assert sorted(together) == sorted(alone)
    assert len(set(map(tuple, alone))) == len(changes)
