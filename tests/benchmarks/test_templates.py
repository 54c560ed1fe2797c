"""Prompts from a user's template."""

import re
import shutil

import pytest
from support.fakes import hellaswag_rows, watch, worldsense_rows, write_lines

import hsri_eval
from hsri_eval.api.preflight import plan_data

PLAIN = "{{ frames }}{{ question }} {{ options }}"
FROM_ZERO = "{% for text in options.values() %}\n{{ loop.index0 }}. {{ text }}\n{% endfor %}"
BY_HAND = "A: social error; B: no social error"


@pytest.fixture
def template(tmp_path):
    def write(text):
        (tmp_path / "mine.jinja").write_text(text, encoding="utf-8")
        return tmp_path / "mine.jinja"

    return write


@pytest.fixture
def small(demo_data):
    return {"data": demo_data, "tasks": "rationale", "limit": 2, "frames": 2, "extractor": "rules"}


def prompts(**settings):
    return plan_data({"benchmark": "hsri"} | settings)[0].prompts


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"video": True, "cot": True},
        {"frames": 0, "shots": 1, "context_turns": 2, "tasks": "detection"},
        {"control": "options-only"},
    ],
)
def test_our_template_written_out_gives_our_prompts(cli, demo_data, tmp_path, settings, caplog):
    assert cli("prompt", "hsri", "--out", tmp_path / "ours.jinja").code == 0
    assert prompts(data=demo_data, prompt=tmp_path / "ours.jinja", **settings) == prompts(data=demo_data, **settings)
    assert "even to an item" not in caplog.text


def test_writing_it_out_spares_an_edited_file(cli, template):
    path = template("Mine")
    assert (cli("prompt", "hsri", "--out", path).code, path.read_text()) == (2, "Mine")


def test_a_template_can_change_some_tasks_alone(demo_data, template):
    path = template('{% if task == "rationale" %}' + PLAIN + '{% else %}{% include "default" %}{% endif %}')
    ours, mine = prompts(data=demo_data), prompts(data=demo_data, prompt=path)
    assert {name.rpartition("/")[2] for name in ours if ours[name] != mine[name]} == {"rationale"}


def test_the_system_message_and_the_frames_times_reach_the_model_and_the_folder(small, template, monkeypatch):
    requests = watch(monkeypatch)
    path = template('Before{{ frames("At {time}:") }}{{ question }} {{ options }}')
    run = hsri_eval.evaluate("hsri", "fake:", prompt=path, system="Be {{ brief }}.", **small)
    system, user = requests[0].messages
    one, two = requests[0].view.pictures
    assert (system.role, system.text) == ("system", "Be {{ brief }}.")
    assert user.parts == ("Before", f"At {one.time:.1f}:", one, f"At {two.time:.1f}:", two, requests[0].prompt.text)
    assert hsri_eval.load_run(run.path).prompts == {request.id: request.prompt for request in requests}


@pytest.mark.parametrize(
    ("text", "settings", "message"),
    [
        (PLAIN + "{% if false %}{{ trancsript }}{% endif %}", {}, "Did you mean transcript"),
        *((PLAIN + "{{ " + name + " }}", {}, f"no variable {name}") for name in ("gold", "item", "id", "meta", "kind")),
        (PLAIN + "{{ frames.__class__ }}", {}, "SecurityError"),
        (PLAIN + "\n{{ options.Z }}", {}, "line 2"),
        (PLAIN + "\n{% if %}", {}, "line 2"),
        (PLAIN + '{% include "other.jinja" %}', {}, "no other template"),
        ("{{ question }}", {}, "leaves out the frames"),
        (PLAIN + PLAIN, {}, "more than once"),
        ('{{ frames("{second}") }}?', {}, "but not {second}"),
        ("{% if task == 'detection' %}Hi{% endif %}", {"frames": 0}, "empty prompt"),
        ("{{ frames }}{question} {{ options }}", {}, "does not show the question"),
        ("{{ frames }}{% if task %}{{ transcript }}{% endif %} {{ options }}", {}, "does not show the question"),
        ("{{ frames }}{{ ask }} {{ options }}", {}, "does not show the transcript"),
        ("{{ frames }}{{ question }}", {}, "option 1 after its own key"),
        ("{{ frames }}{{ question }} {{ options.values() | join('\n') }}", {}, "option 1 after its own key"),
        (PLAIN.replace("{{ options }}", FROM_ZERO), {}, "option 1 after its own key"),
        (PLAIN.replace("{{ options }}", BY_HAND), {"tasks": "error_detection", "control": "rotated"}, "option A"),
        (PLAIN, {"cot": True}, "--cot would change nothing"),
        (PLAIN, {"shots": 1}, "--shots would change nothing"),
        ("Look at these pictures. " + PLAIN, {}, 'says "pictures"'),
    ],
)
def test_a_bad_template_is_refused_before_anything_starts(small, template, tmp_path, text, settings, message):
    with pytest.raises(hsri_eval.InputError, match=message):
        hsri_eval.evaluate("hsri", "baseline:first", tmp_path / "run", prompt=template(text), **small | settings)
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    "text",
    [
        "{{ frames }}{{ question | upper }} {{ options | tojson }}",
        "{{ frames }}{{ question }} " + BY_HAND,
        '{{ frames }}{{ transcript }}{% if task == "error_detection" %} Did it slip up? {% endif %}{{ options }}',
    ],
)
def test_a_template_may_reword_what_it_shows(small, template, text):
    assert len(prompts(**small | {"tasks": "error_detection"}, prompt=template(text))) == 2


def test_the_labels_of_shuffled_frames_do_not_give_their_order_away(small, template, monkeypatch):
    requests = watch(monkeypatch)
    path = template('{{ frames("{time}") }}{{ question }} {{ options }}')
    hsri_eval.evaluate("hsri", "fake:", prompt=path, control="shuffled", **small | {"frames": 4})
    for request in requests:
        times = [picture.time for picture in request.view.pictures]
        assert times != sorted(times)
        assert request.messages[0].parts[:-1:2] == tuple(f"{time:.1f}" for time in sorted(times))


@pytest.mark.parametrize("control", ["no-transcript", "options-only"])
def test_a_control_holds_whatever_the_template_prints(small, template, control):
    settings = small | {
        "context_turns": 2,
        "prompt": template("{{ frames }}{{ question }}{{ transcript }}{{ earlier }}{{ options }}"),
    }
    assert all("Transcript:" in prompt.text for prompt in prompts(**settings).values())
    assert not any(
        re.search("AI Agent|User|Transcript", prompt.text) for prompt in prompts(**settings, control=control).values()
    )


def test_a_window_with_no_frame_claims_none_and_a_transcript_stays_text(demo_data, template, tmp_path, monkeypatch):
    row = {"video": "D01_s001-001", "question": "Why?", "options": ["x", "y"], "answer": "A", "transcript": "{{ 1+1 }}"}
    data = write_lines(tmp_path / "t.jsonl", [row | {"start": 900, "end": 901}])
    options = "{% for key, text in options.items() %} {{ key }} {{ text }}{% endfor %}"
    path = template(
        "{% if frames %}See: {% endif %}{{ frames }}{{ question }}" + options + "{% if video %}!{% endif %}"
    )
    requests = watch(monkeypatch)
    run = hsri_eval.evaluate("table", "fake:", data=data, footage=demo_data, prompt=path, system="S", extractor="rules")
    path.unlink()
    asked = "Transcript:\n{{ 1+1 }}\n\nWhy? A x B y"
    assert [message.text for message in requests[0].messages] == ["S", asked]
    assert hsri_eval.load_run(run.path).rows()[0]["prompt"] == asked


def test_a_run_is_bound_to_its_template_and_outlives_the_file(small, template, tmp_path, monkeypatch):
    watch(monkeypatch, lambda request: 1 / 0)
    begun = hsri_eval.evaluate("hsri", "fake:", tmp_path / "run", prompt=template(PLAIN), **small)
    watch(monkeypatch)
    for edit in ("!", "{% if not frames %}!{% endif %}"):
        with pytest.raises(hsri_eval.InputError, match="template is not the same"):
            hsri_eval.evaluate("hsri", "fake:", tmp_path / "run", prompt=template(PLAIN + edit), **small)
    (tmp_path / "mine.jinja").unlink()
    prompts = begun.prompts
    moved = shutil.move(tmp_path / "run", tmp_path / "moved")
    for out in (moved, tmp_path / "again"):
        run = hsri_eval.evaluate(out=out, config=moved / "run.json")
        assert (run.complete, run.prompts, (out / "saved-prompt.jinja").read_text()) == (True, prompts, PLAIN)


def test_a_sweep_outlives_the_file_too(small, template, tmp_path):
    begun = hsri_eval.sweep("hsri", "baseline:first", tmp_path / "one", prompt=template(PLAIN), **small)
    (tmp_path / "mine.jinja").unlink()
    again = hsri_eval.sweep(out=tmp_path / "two", config=tmp_path / "one" / "sweep.json")
    assert again.runs[0].prompts == begun.runs[0].prompts


class OwnWords(hsri_eval.Benchmark):
    def load(self):
        options = {"A": "x", "B": "y"}
        return hsri_eval.Dataset(
            [hsri_eval.Item(id="1", task="t", group="1", question="?", options=options, gold=("A",))]
        )

    def prompt(self, item):
        return hsri_eval.Prompt("Own words")


@pytest.mark.parametrize("benchmark", ["hellaswag", "worldsense", OwnWords])
def test_both_flags_work_on_other_benchmarks(benchmark, template, tmp_path):
    rows = hellaswag_rows() if benchmark == "hellaswag" else worldsense_rows()
    settings = {"benchmark": benchmark, "data": write_lines(tmp_path / "d.jsonl", rows), "system": "S"}
    assert {prompt.system for prompt in prompts(**settings).values()} == {"S"}
    mine = prompts(**settings, prompt=template("Mine {{ question }} {{ options }}"))
    assert {(prompt.system, str(prompt)[:4]) for prompt in mine.values()} == {("S", "Mine")}


def test_scoring_endings_refuses_them(tmp_path):
    data = write_lines(tmp_path / "d.jsonl", hellaswag_rows())
    with pytest.raises(hsri_eval.InputError, match="need --method generate"):
        prompts(benchmark="hellaswag", data=data, method="likelihood", system="S")


def test_a_dry_run_prints_a_whole_prompt(cli, demo_data, template):
    path = template('Before{{ frames("{time}: ") }}After {{ question }} {{ options }} End')
    flags = ["--prompt", path, "--system", "S", "--limit", 1, "--dry-run"]
    done = cli("run", "hsri", "--data", demo_data, "--model", "baseline:first", *flags)
    assert "[system] S\n\nBefore{time}: [frames]After Transcript:" in done.out
    assert done.out.endswith("} End\n")
