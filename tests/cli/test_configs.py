"""What a flag does to the values in a config, and one config for every command."""

import pytest
from support.fakes import hellaswag_rows, watch, write_lines

import hsri_eval
from hsri_eval.settings.flat import FIELDS, dependences


@pytest.fixture
def settings(demo_data):
    return {"data": demo_data, "tasks": "detection", "limit": 1, "extractor": "rules", "report": False}


@pytest.mark.parametrize(
    ("stored", "given", "expected"),
    [
        ({"max_new_tokens": 99}, {"cot": True}, {"max_new_tokens": 99}),
        ({}, {"video": True}, {"video": True, "frames": None}),
        ({"video": True}, {"frames": 0}, {"video": False, "frames": 0}),
        ({"frames": 3}, {"video": False}, {"frames": 3}),
        ({"revision": "abc"}, {"model": "fake:one"}, {"revision": "abc"}),
        ({"revision": "abc"}, {"model": "fake:other"}, {"revision": None}),
    ],
)
def test_a_flag_drops_the_stored_values_that_went_with_the_one_it_replaces(
    settings, monkeypatch, stored, given, expected
):
    watch(monkeypatch)
    first = hsri_eval.evaluate("hsri", "fake:one", **settings, **stored)
    second = hsri_eval.evaluate(config=first.path / "run.json", **given)
    assert {name: getattr(second.settings, name) for name in expected} == expected


def test_the_record_of_a_text_run_or_a_video_run_is_not_taken_for_a_sweep(settings, tmp_path):
    text = hsri_eval.evaluate("hellaswag", "baseline:first", data=write_lines(tmp_path / "v.jsonl", hellaswag_rows(1)))
    video = hsri_eval.evaluate("hsri", "baseline:first", video=True, **settings)
    assert [[one.items for one in hsri_eval.dry_run(config=run.path / "run.json")] for run in (text, video)] == [
        [1]
    ] * 2


def test_a_config_for_submit_serves_the_other_commands(cli, demo_data, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    shared = f"benchmark: hsri\nmodel: baseline:first\ndata: {demo_data}\nlimit: 1\nextractor: rules\nshards: 4\n"
    (tmp_path / "run.yaml").write_text(shared + "out: 2025\nframes: 1\n")
    (tmp_path / "sweep.yaml").write_text(shared + "out: ~/swept\nframes: [0, 1]\ncontrols: rotated\n")
    for command, name in [("check", "run"), ("run", "run"), ("fetch", "sweep"), ("check", "sweep")]:
        assert cli(command, "--config", f"{name}.yaml").code == 0
    assert cli("sweep", "--config", "sweep.yaml").code == 0
    assert (tmp_path / "2025" / "run.json").is_file()
    assert len(hsri_eval.load_items(config=tmp_path / "swept" / "sweep.json")) == 8


def test_a_rate_replaces_a_configs_count_and_a_count_its_rate(settings, tmp_path):
    hsri_eval.evaluate("hsri", "baseline:first", tmp_path / "count", **settings)
    rate = hsri_eval.evaluate(config=tmp_path / "count" / "run.json", out=tmp_path / "rate", fps=4, max_frames=9)
    count = hsri_eval.evaluate(config=tmp_path / "rate" / "run.json", out=tmp_path / "again", frames=3)
    assert (rate.settings.sampler, rate.settings.fps, rate.settings.frames) == ("rate", 4, None)
    assert (count.settings.sampler, count.settings.fps, count.settings.max_frames) == ("uniform", None, None)


def test_a_setting_depends_only_on_settings_that_exist():
    assert {depends.on for name in FIELDS for depends in dependences(name)} <= FIELDS.keys()
