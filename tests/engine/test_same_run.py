"""Each way in which two runs were once taken for the same, or the same run for two. These use public names alone."""

import csv
import json
import os
import shutil
import sys

import pytest
from support.chat_server import ChatServer, says, steady
from support.fakes import demo_rows, gold_reply, replay, write_release

import hsri_eval

TEMPLATE = '{}\n{{% include "default" %}}'
WORD = "(1)"


@pytest.fixture
def small(demo_data):
    return {"data": demo_data, "tasks": "rationale", "limit": 3, "extractor": "rules", "report": False}


@pytest.fixture
def served(small, server):
    return small | {"base_url": server.url}


@pytest.fixture
def prompt(tmp_path):
    def write(opening, name="mine.jinja"):
        (tmp_path / name).write_text(TEMPLATE.format(opening))
        return tmp_path / name

    return write


@pytest.mark.parametrize("is_varied", [False, True])
def test_a_sweep_takes_no_further_count_once_its_prompt_has_been_edited(served, server, prompt, tmp_path, is_varied):
    path = prompt("Guess.")
    settings = served | ({"vary": {"prompt": [str(path), "default"]}} if is_varied else {"prompt": path})
    hsri_eval.sweep("hsri", "openai:mock", tmp_path / "sweep", frames=[0], **settings)
    asked = len(server.requests)
    prompt("Think.")
    with pytest.raises(hsri_eval.InputError, match="the prompt's template is not the same"):
        hsri_eval.sweep("hsri", "openai:mock", tmp_path / "sweep", frames=[1], **settings)
    assert len(server.requests) == asked
    prompt("Guess.")
    assert hsri_eval.sweep("hsri", "openai:mock", tmp_path / "sweep", frames=[1], **settings).complete


def test_a_mean_is_of_one_prompt_wherever_its_file_lies(small, prompt, tmp_path):
    runs = [
        hsri_eval.evaluate("hsri", "baseline:first", seed=seed, prompt=prompt(*own), **small).path
        for seed, own in enumerate([("Guess.",), ("Guess.", "copy.jinja"), ("Think.",)])
    ]
    hsri_eval.write_report(runs[:2], tmp_path / "mean.csv", mean_over="seed")
    assert [row["runs"] for row in csv.DictReader((tmp_path / "mean.csv").open())] == ["2"]
    with pytest.raises(hsri_eval.InputError, match="no mean: the prompt's template"):
        hsri_eval.write_report(runs[::2], tmp_path / "mean.csv", mean_over="seed")


def test_a_mean_is_of_one_data_set(small, tmp_path):
    runs = []
    for seed, rows in enumerate([demo_rows(), demo_rows()[1:]]):
        data = write_release(tmp_path / "data", rows)
        runs.append(hsri_eval.evaluate("hsri", "baseline:first", seed=seed, **small | {"data": data}).path)
    with pytest.raises(hsri_eval.InputError, match="no mean: the data has changed"):
        hsri_eval.write_report(runs, tmp_path / "mean.csv", mean_over="seed")


@pytest.mark.parametrize("call", [hsri_eval.evaluate, hsri_eval.sweep])
def test_a_served_name_that_ends_like_another_is_another_model(served, server, tmp_path, call):
    settings = served | {"frames": 0 if call is hsri_eval.evaluate else [0]}
    call("hsri", "openai:org/vl-7b", tmp_path, **settings)
    if call is hsri_eval.sweep:
        assert (len(call("hsri", "openai:/tuned/org/vl-7b", tmp_path, **settings).runs), len(server.requests)) == (2, 6)
        return
    with pytest.raises(hsri_eval.InputError, match="--model was openai:org/vl-7b"):
        call("hsri", "openai:/tuned/org/vl-7b", tmp_path, **settings)


def by_a_global(prompt):
    return WORD


def test_a_python_model_continues_only_under_a_version_that_its_user_states(small, tmp_path, monkeypatch):
    def run(**stated):
        return hsri_eval.evaluate("hsri", by_a_global, tmp_path, frames=0, **small | stated)

    run()
    monkeypatch.setattr(sys.modules[__name__], "WORD", "(2)")
    with pytest.raises(hsri_eval.InputError, match='model_version="1"'):
        run()
    assert [run(model_version="1").complete for _ in range(2)] == [True, True]
    with pytest.raises(hsri_eval.InputError, match="--model-version was 1, now 2"):
        run(model_version=2)


def test_a_sweep_of_a_python_model_needs_a_version_for_a_further_count(small, tmp_path):
    def sees(prompt, frames):
        return "(1)"

    hsri_eval.sweep("hsri", sees, tmp_path, frames=[0], **small)
    with pytest.raises(hsri_eval.InputError, match="model_version"):
        hsri_eval.sweep("hsri", sees, tmp_path, frames=[1], **small)


def test_any_model_is_bound_to_a_stated_version(small, tmp_path):
    hsri_eval.evaluate("hsri", "baseline:first", tmp_path, **small)
    with pytest.raises(hsri_eval.InputError, match="--model-version was not set, now june"):
        hsri_eval.evaluate("hsri", "baseline:first", tmp_path, model_version="june", **small)


def test_one_changed_byte_of_the_weights_makes_another_model(small, tmp_path, monkeypatch):
    monkeypatch.setenv("HSRI_EVAL_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr("hsri_eval.files.digests._SETTLED_SECONDS", 0, raising=False)
    (tmp_path / "model").mkdir()
    (tmp_path / "model" / "config.json").write_text('{"model_type": "fake"}')
    weights = tmp_path / "model" / "model.safetensors"
    weights.write_bytes(bytes(20 << 20))
    vllm = f"{sys.executable} {os.path.dirname(__file__)}/../support/fake_vllm.py"  # noqa: PTH120
    settings = small | {"frames": 0, "vllm": vllm, "out": tmp_path / "run"}
    hsri_eval.evaluate("hsri", f"vllm:{weights.parent}", **settings)
    before = weights.stat()
    with weights.open("r+b") as file:
        file.seek(100_000)
        file.write(b"\1")
    os.utime(weights, ns=(before.st_atime_ns, before.st_mtime_ns))
    with pytest.raises(hsri_eval.InputError, match="the model's files was"):
        hsri_eval.evaluate("hsri", f"vllm:{weights.parent}", **settings)
    weights.write_bytes(bytes(20 << 20))
    assert hsri_eval.evaluate("hsri", f"vllm:{weights.parent.rename(tmp_path / 'moved')}", **settings).complete


def test_a_sweep_stops_where_its_servers_model_has_changed_since_an_earlier_cell(served, server, tmp_path):
    for count, version in enumerate(["may", "june"]):
        server.respond = lambda request, version=version: steady(request) | {"model": version}
        result = hsri_eval.sweep("hsri", "openai:mock", tmp_path, frames=[count], **served)
    assert [run.scores.overall.n for run in result.runs] == [3, 0]


@pytest.mark.parametrize("suffix", [".jsonl", ".csv"])
@pytest.mark.parametrize("command", [("report", "--items"), ("audit", "--out")])
def test_an_export_is_replayed_only_against_its_own_items(cli, small, tmp_path, command, suffix):
    settings = small | {"limit": None}
    items = hsri_eval.load_items("hsri", seed=1, **settings)
    perfect = replay(tmp_path / "gold.jsonl", {item.id: gold_reply(item) for item in items})
    run = hsri_eval.evaluate("hsri", perfect, seed=1, **settings)
    export = tmp_path / f"export{suffix}"
    assert cli(command[0], run.path, command[1], export).code == 0
    assert hsri_eval.evaluate("hsri", f"replay:{export}", seed=1, **settings).accuracy == 1
    for other in ({"seed": 0}, {"seed": 1, "control": "rotated"}):
        with pytest.raises(hsri_eval.InputError, match="was made for other items"):
            hsri_eval.evaluate("hsri", f"replay:{export}", **settings | other)


def test_a_runs_own_journal_is_replayed_only_against_its_own_items(small):
    run = hsri_eval.evaluate("hsri", "baseline:longest", seed=1, **small | {"limit": None})
    [journal] = run.path.glob("replies/*")
    assert hsri_eval.evaluate("hsri", f"replay:{journal}", seed=1, **small).complete
    with pytest.raises(hsri_eval.InputError, match="was made for other items"):
        hsri_eval.evaluate("hsri", f"replay:{journal}", **small)


@pytest.mark.parametrize(
    ("call", "file", "frames"), [(hsri_eval.evaluate, "run.json", 0), (hsri_eval.sweep, "sweep.json", [0])]
)
def test_a_config_repeats_its_run_on_a_copy_of_the_data_only_if_that_is_the_same(small, tmp_path, call, file, frames):
    rows = demo_rows()
    first, same, other = (
        write_release(tmp_path / name / "d", own) for name, own in zip("abc", [rows, rows, rows[1:]], strict=True)
    )
    call("hsri", "baseline:first", tmp_path / "run", frames=frames, **small | {"data": first, "limit": None})
    config = tmp_path / "run" / file
    assert call(config=config, data=same, out=tmp_path / "again").complete
    assert call(config=config, model="baseline:longest", seed=3, out=tmp_path / "on purpose").complete
    with pytest.raises(hsri_eval.InputError, match=r"would not repeat .*: the data has changed"):
        call(config=config, data=other, out=tmp_path / "other")


def test_a_config_does_not_repeat_its_run_on_other_footage(served, tmp_path):
    first, other = (shutil.copytree(served["data"], tmp_path / name / "demo") for name in "ab")
    settings = served | {"data": first, "frames": 1, "exclude": "D01,D02,D03,D04,D05", "tasks": "attribute"}
    run = hsri_eval.evaluate("hsri", "openai:mock", **settings)
    for path in other.glob("D06*/*.png"):
        path.write_bytes(path.read_bytes() + b"\0")
    with pytest.raises(hsri_eval.InputError, match=r"footage of .* has changed"):
        hsri_eval.evaluate(config=run.path / "run.json", data=other)


@pytest.mark.parametrize("text", ['"id","task","group","my notes"\n"1","a","b","mine"\n', None], ids=["like", "edited"])
def test_an_export_never_replaces_bytes_that_we_did_not_write(cli, small, tmp_path, text):
    run, export = hsri_eval.evaluate("hsri", "baseline:first", **small), tmp_path / "audit.csv"
    cli("audit", run.path, "--out", export)
    export.write_text(mine := text or export.read_text() + '"my note"\n')
    assert (cli("audit", run.path, "--out", export).code, export.read_text()) == (2, mine)


def test_a_sweeps_own_result_is_moved_aside_once_someone_has_edited_it(small, tmp_path):
    for _ in range(2):
        hsri_eval.sweep("hsri", "baseline:first", tmp_path, frames=[0], **small)
    assert list(tmp_path.glob("*.kept-*")) == []
    (tmp_path / "sweep.csv").write_text(mine := (tmp_path / "sweep.csv").read_text() + "my note\n")
    hsri_eval.sweep("hsri", "baseline:first", tmp_path, frames=[0], **small)
    assert [path.read_text() for path in tmp_path.glob("*.kept-*")] == [mine]


def test_each_reviewers_verdicts_are_kept_with_their_agreement(cli, small, tmp_path):
    run = hsri_eval.evaluate("hsri", "baseline:first", **small)

    def read_back(chose, *flags):
        sheet = tmp_path / "sheet.jsonl"
        sheet.unlink(missing_ok=True)
        hsri_eval.export_review(run, sheet)
        rows = [
            json.loads(line) | {"chose": own} for line, own in zip(sheet.read_text().splitlines(), chose, strict=True)
        ]
        sheet.write_text("\n".join(map(json.dumps, rows)))
        done = cli("review", run.path, "--read", sheet, *flags)
        return hsri_eval.audit(hsri_eval.load_run(run.path)).review, rows[2]["id"].removeprefix("item "), done.out

    read_back("122")
    review, last, printed = read_back("123")
    assert (review.agreement.value, review.disputed) == (2 / 3, {last: {"sheet": ["2"], "sheet (2)": ["3"]}})
    assert ("agree on 66.7" in printed, last in printed.partition("Reviewers differ (1)")[2]) == (True, True)
    assert (len(review.corrected_ids), last in review.corrected_ids) == (1, False)
    assert last in read_back("123", "--reviewer", "Third")[0].corrected_ids
    review, *_ = read_back("122", "--reviewer", "Third")
    assert (len(review.reviewers), review.disputed[last]["Third"]) == (3, ["2"])


@pytest.mark.parametrize("change", ["concurrency", "base_url", "label"])
def test_a_grid_model_keeps_its_cells_at_another_pace_address_or_label(small, server, tmp_path, change):
    entry = {"model": "openai:mock", "base_url": server.url, "label": "Ours", "concurrency": 2}
    hsri_eval.sweep("hsri", [entry], tmp_path, frames=[0], **small)
    with ChatServer() as other:
        entry[change] = {"concurrency": 3, "base_url": other.url, "label": "Mine"}[change]
        result = hsri_eval.sweep("hsri", [entry], tmp_path, frames=[0, 1], **small)
    assert (len(server.requests) + len(other.requests), len(result.runs), result.complete) == (6, 2, True)
    assert ({point.model for point in result.points}, any(p.contrast for p in result.points)) == (
        {entry["label"]},
        True,
    )


def test_two_servers_that_give_their_models_one_name_are_two_models(small, server, tmp_path):
    with ChatServer(lambda request: says("(2)")) as other:
        entries = [{"model": "openai:default", "base_url": s.url, "label": s.url[-8:]} for s in (server, other)]
        for models in (entries[:1], entries[1:], entries[::-1]):
            result = hsri_eval.sweep("hsri", models, tmp_path, frames=[0], **small)
    assert (len(server.requests), len(other.requests), len(result.runs)) == (3, 3, 2)


def test_a_request_that_several_cells_share_is_paid_for_once(served, server, tmp_path):
    def sweep(*sides):
        return hsri_eval.sweep(
            "hsri", "openai:mock", tmp_path / "sweep", frames=[0, 1], vary={"max_side": sides}, **served
        )

    sweep(32, 48)
    assert len(server.requests) == 3 + 2 * 3
    result = sweep(64)
    assert (len(server.requests), len({request.raw for request in server.received})) == (12, 12)
    assert sum(run.scores.usage["input_tokens"] for run in result.runs) == 12 * 100
    alone = hsri_eval.evaluate("hsri", "openai:mock", frames=0, **served)
    for run in (run for run in result.runs if not run.settings.frames):
        whole = hsri_eval.load_run(shutil.copytree(run.path, tmp_path / run.path.name))
        assert (whole.complete, [o.text for o in whole.outcomes]) == (True, [o.text for o in alone.outcomes])


@pytest.mark.parametrize(
    "settings",
    [
        {"temperature": 1, "vary": {"seed": [0, 1]}},
        {"vary": {"sampling_seed": [0, 1]}},
        {"vary": {"retries": [0, 1]}},
    ],
)
def test_a_reply_that_is_sampled_anew_or_asked_for_again_on_purpose_is_not_shared(served, server, tmp_path, settings):
    hsri_eval.sweep("hsri", "openai:mock", tmp_path, frames=[0], **served | settings)
    assert len(server.requests) == 6


def test_a_shared_request_that_fails_is_asked_for_each_cell(served, server, tmp_path):
    server.script(400, steady)
    result = hsri_eval.sweep("hsri", "openai:mock", tmp_path, frames=[0], vary={"max_side": [32, 48]}, **served)
    assert sorted((run.scores.overall.n, run.scores.overall.counts["failed"]) for run in result.runs) == [
        (2, 1),
        (3, 0),
    ]


def test_tokens_stay_in_the_usage_when_their_reply_is_asked_again(served, server, tmp_path):
    server.script(says("I think", "length"), steady)
    for limit in (7, 20):
        run = hsri_eval.evaluate("hsri", "openai:mock", tmp_path, frames=0, max_new_tokens=limit, **served)
    assert (len(server.requests), run.scores.usage["input_tokens"], run.scores.usage["output_tokens"]) == (4, 400, 28)


def test_every_way_in_has_the_same_defaults(served, small):
    for model, settings, frames in (("openai:mock", served, 15), (by_a_global, small, 0)):
        runs = (
            hsri_eval.evaluate("hsri", model, **settings),
            hsri_eval.get_benchmark("hsri", **settings).evaluate(model),
        )
        assert [run.settings.frames for run in runs] == [frames, frames]


def test_a_model_is_never_told_that_one_cells_view_is_the_runs(small, tmp_path):
    told = set()

    class Listens(hsri_eval.Model):
        takes = frozenset({"images"})

        def reply(self, request):
            told.add((self.settings.frames, self.settings.max_side))
            return hsri_eval.Reply("(1)")

    hsri_eval.sweep("hsri", Listens, tmp_path, frames=[1, 2], max_side=32, **small)
    assert told == {(None, 32)}
