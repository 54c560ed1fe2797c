"""The reference pages that docs/generate.py writes."""

import importlib
import pkgutil
import re
import runpy
from pathlib import Path

import pytest
from support.fakes import hellaswag_rows, worldsense_rows, write_lines

import hsri_eval
from hsri_eval.records import Metric
from hsri_eval.settings.flat import FIELDS

DOCS = Path(__file__).parents[1] / "docs"


def rows_of(page):
    """The cells of each row that starts with a name."""
    lines = (DOCS / "reference" / page).read_text(encoding="utf-8").splitlines()
    return [line.strip("| ").split(" | ") for line in lines if line.startswith("| `")]


def defined():
    return {name.strip("`") for name, meaning, *_ in rows_of("metrics.md") if meaning.endswith(".")}


def test_the_generated_pages_are_up_to_date():
    for path, text in runpy.run_path(str(DOCS / "generate.py"))["pages"]().items():
        assert path.read_text(encoding="utf-8") == text, f"{path.name} is stale. Run `make docs`."


def test_each_setting_is_listed_once():
    listed = [re.match("`--([a-z-]+)", row[0])[1].replace("-", "_") for row in rows_of("flags.md")]
    assert sorted(listed) == sorted(FIELDS.keys() - {"benchmark"})


@pytest.mark.parametrize(
    ("flag", "default", "different_run"),
    [
        ("--seed N", "0", "Yes"),
        ("--limit N", "none", "Can grow"),
        ("--data PATH", "none", "By content"),
        ("--batch-size N", "8", "No"),
        ("--cot", "off", "Yes"),
    ],
)
def test_a_flag_has_its_default_and_says_whether_it_makes_a_different_run(flag, default, different_run):
    assert [row[2:] for row in rows_of("flags.md") if row[0] == f"`{flag}`"] == [[default, different_run]]


def test_statuses_and_reasons_are_defined_under_the_names_that_audit_takes():
    assert {"answered", "no_answer", "undecided", "failed", "pending", "cut_off", "prose", "server"} <= defined()


def metrics_within(value):
    if isinstance(value, Metric):
        yield value
    elif isinstance(value, tuple | list | dict):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from metrics_within(inner)


def test_every_metric_that_the_code_declares_is_defined():
    packages = [
        importlib.import_module(f"hsri_eval.{name}") for name in ("benchmarks", "scorers", "scoring", "metrics")
    ]
    modules = [found.name for p in packages for found in pkgutil.walk_packages(p.__path__, f"{p.__name__}.")]
    names = [vars(importlib.import_module(module)) for module in modules]
    # An imported module's builtins can hold lists that hold themselves.
    values = [value for of_module in names for name, value in of_module.items() if name != "__builtins__"]
    declared = {metric.name for metric in metrics_within(values)}
    assert {"accuracy", "brier", "iou", "weighted_bias"} <= declared <= defined()


def test_every_metric_and_baseline_that_a_run_gives_is_defined(demo_data, tmp_path):
    def says(prompt):
        return "1 to 3"

    query = {"video": "D01_s001-001.mp4", "question": "When?", "duration": 30, "spans": "1-4"}
    hsri = {"benchmark": "hsri", "data": demo_data, "limit": 2}
    runs = [
        {**hsri, "model": "baseline:first", "circular": True},
        {**hsri, "model": "baseline:random", "tasks": "detection", "repeats": 2},
        {**hsri, "model": says, "tasks": "find_errors"},
        {"benchmark": "table", "model": says, "data": [query], "footage": demo_data / "videos"},
        {
            "benchmark": "hellaswag",
            "model": "baseline:first",
            "data": write_lines(tmp_path / "h.jsonl", hellaswag_rows()),
        },
        {
            "benchmark": "worldsense",
            "model": "baseline:first",
            "data": write_lines(tmp_path / "w.jsonl", worldsense_rows()),
        },
    ]
    names = set()
    for settings in runs:
        scores = hsri_eval.evaluate(**settings, extractor="rules", report=False).scores
        for section in (scores.overall, *scores.tasks.values()):
            names |= {*section.metrics, *section.baselines}
    assert {"circular_accuracy", "vote_accuracy", "event_f1", "iou", "whole_video", "stderr"} <= names
    assert names - defined() == set()
