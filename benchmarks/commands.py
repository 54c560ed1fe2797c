"""Every command, through the command line and through its Python function, on the demo data and at HSRI's size.

No model is real, and the generated frames are tiny, so the times are those of hsri-eval's own work.
`demo` is left out, since it runs a real model.
"""

import argparse
import json
import os
import random
import shlex
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from generated import WORDS, write_release
from PIL import Image
from timing import command, side

import hsri_eval
from hsri_eval.files.write import write_json, write_lines

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support.chat_server import ChatServer, Received, says

WRITTEN = "rationale_written"


@dataclass(frozen=True)
class Call:
    """`settings` are both the command's flags and the function's keywords."""

    label: str
    command: str
    function: str | None
    arguments: list[Any] = field(default_factory=list)
    settings: dict[str, Any] = field(default_factory=dict)

    def words(self) -> list[Any]:
        words = [*shlex.split(self.command), *(word for argument in self.arguments for word in as_list(argument))]
        for name, value in self.settings.items():
            flag = f"--{name.replace('_', '-')}"
            words += [flag] if value is True else [flag, value]
        return words

    def through_the_command_line(self) -> dict[str, Any]:
        return command(*self.words())

    def through_python(self) -> dict[str, Any]:
        return side("function", name=self.function, arguments=self.arguments, keywords=self.settings)


def as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def calls(data: Path, inputs: Path, out: Path, url: str) -> list[Call]:
    """In an order in which each finds the runs that it reads."""
    replay, served = f"replay:{inputs / 'replies.jsonl'}", {"model": "openai:mock", "base_url": url}
    judge = {"judge": "openai:judge", "judge_url": url}
    baseline, replayed = out / "baseline", out / "replay"

    def on_hsri(label: str, name: str, function: str, **settings: Any) -> Call:
        return Call(label, name, function, ["hsri"], {"data": data, **settings})

    def run(label: str, **settings: Any) -> Call:
        return on_hsri(f"run, {label}", "run", "evaluate", out=out / label, **settings)

    return [
        run("baseline", model="baseline:random"),
        run("replay", model=replay),
        run("find_errors", model=f"replay:{inputs / 'spans.jsonl'}", tasks="find_errors"),
        Call("score", "score", "score", [replayed]),
        Call("status", "status", "status", [replayed]),
        Call("report", "report", "write_report", [[replayed, baseline]], {"out": out / "report.html"}),
        Call("compare", "compare", "compare", [[replayed, baseline]]),
        Call("audit", "audit", "audit", [replayed]),
        Call("review", "review", "export_review", [replayed], {"out": out / "sheet.csv"}),
        on_hsri("form", "form", "form", people=20, out=out / "forms"),
        on_hsri("describe", "describe", "describe", out=out / "description"),
        on_hsri("items", shlex.join(["items", "--out", str(out / "items.jsonl")]), "load_items"),
        Call("extract", "extract", "extract_file", [inputs / "replies.jsonl"], {"out": out / "extracted.jsonl"}),
        Call("import", "import", "import_results", [inputs / "mock_detection.json"], {"out": out / "imported"}),
        run("written", model=f"replay:{inputs / 'written.jsonl'}", tasks=WRITTEN, **judge),
        on_hsri("run --dry-run", "run --dry-run", "dry_run", **served),
        run("served", **served, tasks="detection", extractor="rules"),
        Call("sweep, a suite", "sweep", "sweep", [], {"config": inputs / "suite.json", "out": out / "suite"}),
        on_hsri("sweep", "sweep", "sweep", model="baseline:first", frames="0,15", out=out / "sweep"),
        on_hsri("run, when complete", "run", "evaluate", model=replay, out=replayed),
        on_hsri("submit --dry-run", "submit", "submit", **served, out=out / "submitted", dry_run=True),
        on_hsri("check", "check", "check_data"),
        on_hsri("export", "export", "export", out=out / "chats"),
        on_hsri("fetch", "fetch", "fetch", frames=0),
    ]


def calls_of_one_size(out: Path) -> list[Call]:
    """These read no dataset, and have no function of their own in hsri_eval."""
    return [
        Call("--help", "--help", None),
        Call("list", "list", None),
        Call("prompt", "prompt", None, ["hsri"], {"out": out / "prompt.jinja"}),
        Call("frames", "frames", None, [min(hsri_eval.demo_data().glob("videos/*.mp4"))], {"out": out / "frames"}),
    ]


def write_large_data(folder: Path, recordings: int, seed: int) -> None:
    folder.mkdir()
    write_release(folder / "release.parquet", recordings, seed)
    for number in range(recordings):
        (recording := folder / f"P{number // 7}_s{number}").mkdir()
        Image.new("RGB", (56, 32), (number % 256, number // 256, 0)).save(recording / "0000.png")
        for second in range(1, 400):
            os.link(recording / "0000.png", recording / f"{15 * second:04}.png")


def write_inputs(data: Path, folder: Path, seed: int) -> int:
    """Replies of which no two are alike, and a suite. Returns the number of items in the eight tasks."""
    draw = random.Random(seed)

    def sentence() -> str:
        return f"The robot {' '.join(draw.choices(WORDS, k=8))}."

    def choice(item: hsri_eval.Item) -> dict[str, Any]:
        reply = f"{sentence()} The answer is ({draw.choice(list(item.options))})."
        return {"id": item.id, "options": dict(item.options), "multiple": item.multiple, "reply": reply}

    def span(item: hsri_eval.Item) -> dict[str, str]:
        start = round(draw.uniform(item.clip.start, item.clip.end))
        return {"id": item.id, "reply": f"The robot makes an error from {start} to {start + 10} seconds."}

    items = hsri_eval.load_items("hsri", data=data)
    written = [{"id": item.id, "reply": sentence()} for item in hsri_eval.load_items("hsri", data=data, tasks=WRITTEN)]
    write_lines(folder / "replies.jsonl", map(choice, items))
    write_lines(folder / "written.jsonl", written)
    write_lines(folder / "spans.jsonl", map(span, hsri_eval.load_items("hsri", data=data, tasks="find_errors")))
    theirs = [{"question": item.question, "label": draw.random() < 0.5, "response": "(A)"} for item in items]
    write_json(folder / "mock_detection.json", theirs)
    rows = [{"activity_label": "Tea", "ctx": sentence(), "endings": list("wxyz"), "label": 0} for _ in items[::4]]
    write_lines(folder / "hellaswag.jsonl", rows)
    benchmarks = [
        {"benchmark": "hsri", "data": str(data)},
        {"benchmark": "hellaswag", "data": str(folder / "hellaswag.jsonl")},
    ]
    write_json(folder / "suite.json", {"benchmarks": benchmarks, "models": ["baseline:first"]})
    return len(items)


def mock_server() -> ChatServer:
    """Its model always chooses (A), and its judge accepts every answer."""

    def respond(request: Received) -> dict[str, Any]:
        server.received.clear()
        if request.body["model"] != "judge":
            return says("(A)")
        answer = json.loads(request.body["messages"][-1]["content"])["answer"]
        return says(json.dumps({"evidence": answer, "verdict": "accepted"}))

    server = ChatServer(respond)
    return server


def scores_in(folder: Path) -> dict[Path, Any]:
    return {path.relative_to(folder): json.loads(path.read_text())["tasks"] for path in folder.rglob("scores.json")}


def time_every_call(data: Path, folder: Path, seed: int) -> Iterator[str]:
    yield f"Commands on {write_inputs(data, folder, seed):,} items. Each time is elapsed, then CPU time."
    typed, called = folder / "command-line", folder / "python"
    with mock_server() as server:
        both = zip(calls(data, folder, typed, server.url), calls(data, folder, called, server.url), strict=True)
        for as_command, as_function in both:
            whole, call = as_command.through_the_command_line(), as_function.through_python()
            python = f"{call['seconds']:.2f} s, {call['cpu']:.2f} s"
            yield f"  {as_command.label}: {cost(whole)}; {as_function.function}() {python}"
    assert scores_in(typed) and scores_in(typed) == scores_in(called)


def cost(result: dict[str, Any]) -> str:
    return f"{result['whole']:.2f} s, {result['whole_cpu']:.2f} s, {result['gb']:.2f} GB"


def commands(options: argparse.Namespace, folder: Path) -> Iterator[str]:
    yield from time_every_call(hsri_eval.demo_data(), folder / "commands", options.seed)
    for call in calls_of_one_size(folder / "commands"):
        yield f"  {call.label}: {cost(call.through_the_command_line())}"


def large_commands(options: argparse.Namespace, folder: Path) -> Iterator[str]:
    write_large_data(folder / "release", options.recordings, options.seed)
    yield from time_every_call(folder / "release", folder / "large-commands", options.seed)
