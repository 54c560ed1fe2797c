import json
import shlex

import pytest

import hsri_eval
from hsri_eval.report.origin import commands


@pytest.mark.parametrize("way", [0, 1], ids=["flags", "config"])
def test_either_command_repeats_every_setting(way, trials, cli, tmp_path, monkeypatch):
    settings = {"seed": -3, "reuse": False, "reask": True, "request_args": {"stop": "it's $HOME"}}
    run = trials([("TRUE", "TRUE"), ("FALSE", "FALSE")], name="it's a file.jsonl", **settings)
    monkeypatch.chdir(tmp_path)
    program, *arguments = shlex.split(commands(run)[way])
    assert (program, cli(*arguments).code) == ("hsri-eval", 0)
    first, second = (json.loads((folder / "run.json").read_text()) for folder in (run.path, tmp_path / "NEW"))
    assert (second["settings"], second["data"]) == (first["settings"], first["data"])


def test_the_commands_name_the_extractor_behind_the_scores_shown(demo_data, tmp_path):
    # The rules read every one of these replies, so the first extractor is never loaded.
    hsri_eval.evaluate("hsri", "baseline:first", tmp_path, data=demo_data, limit=1, extractor="hf:owner/unused")
    flags, config = commands(hsri_eval.score(tmp_path, "rules"))
    assert "--extractor rules" in flags and "unused" not in flags
    assert config.endswith("--out NEW && hsri-eval score NEW --extractor rules")
