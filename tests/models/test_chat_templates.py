"""What a model is shown where its chat template does not take our messages as they come."""

import re

import pytest
from support import tiny_models

import hsri_eval
from hsri_eval.models.hf.chat import Chat

TIMES = '{% if frames %}Look.\n{{ frames("At {time} s: ") }}{% endif %}\n{{ question }}\n{{ options }}\n'
AS_IT_COMES = tiny_models.template("<image>")
NO_SYSTEM = AS_IT_COMES.replace("in messages", "in messages if m.role != 'system'")
NUMBERED = tiny_models.awkward_template("{{ loop.index }}<KIND>")
REFUSES_SYSTEM = "{% if messages[0].role == 'system' %}{{ raise_exception('No such role') }}{% endif %}" + AS_IT_COMES


@pytest.fixture
def shown(demo_data, tmp_path, monkeypatch):
    """The tokens of a run's first question, as text."""
    texts, encode = [], Chat.encode

    def watched(self, request):
        inputs = encode(self, request)
        if request.id and request.view:
            texts.append(self.tokenizer.decode(inputs["input_ids"][0]))
        return inputs

    monkeypatch.setattr(Chat, "encode", watched)

    def call(template, prompt=TIMES, kind="hf", name="llava", **settings):
        tiny_models.save(name, tmp_path / name)
        if template:
            (tmp_path / name / "chat_template.jinja").write_text(template)
        (tmp_path / "prompt.jinja").write_text(prompt)
        settings = {"frames": 2, "sample": 1, "max_new_tokens": 1, "reuse": False, "extractor": "rules"} | settings
        texts.clear()
        run = hsri_eval.evaluate(
            "hsri", f"{kind}:{tmp_path / name}", data=demo_data, prompt=tmp_path / "prompt.jinja", **settings
        )
        assert run.complete
        return texts[0]

    return call


def test_a_template_that_wants_text_and_moves_pictures_shows_what_an_ordinary_one_does(shown):
    expected = shown(AS_IT_COMES, system="Be brief.")
    assert re.match(r"system: Be brief\.<end>user: Look\.\n(At [\d.]+ s: (<image>){4}){2}", expected)
    assert shown(tiny_models.awkward_template("<KIND>"), system="Be brief.") == expected


def test_a_video_stays_after_the_words_that_lead_to_it(shown):
    settings = {"name": "llava_onevision", "frames": None, "video": True}
    assert shown(tiny_models.awkward_template("<KIND>"), **settings) == shown(None, **settings)


@pytest.mark.parametrize("name", ["system-as-text", "pictures-first"])
def test_the_reported_templates_are_adapted(shown, shared_data, name):
    folder = shared_data / "chat-templates"
    template = (folder / f"{name}.jinja").read_text().replace("IMAGE", "<image>")
    settings = {"prompt": (folder / "times.prompt").read_text(), "system": "Be brief."}
    assert shown(template, **settings) == shown(AS_IT_COMES, **settings)


@pytest.mark.parametrize("kind", ["hf", "vllm"])
@pytest.mark.parametrize(
    ("template", "fault"),
    [(NO_SYSTEM, "drops the system message"), (REFUSES_SYSTEM, "No such role"), (NUMBERED, "moves each image away")],
)
def test_what_cannot_be_adapted_exactly_is_refused_before_any_model_starts(shown, kind, template, fault):
    with pytest.raises(hsri_eval.InputError, match=fault):
        shown(template, kind=kind, system="Be brief.", vllm="/no/such/vllm")


def test_the_ways_out_that_a_refusal_names_work(shown):
    assert shown(NO_SYSTEM).startswith("user: Look.")
    assert shown(NUMBERED, prompt="{{ frames }}{{ question }}\n{{ options }}").startswith("user: 1<image>")


def test_a_model_that_takes_its_pictures_first_refuses_labels(shown):
    with pytest.raises(hsri_eval.InputError, match="frames can have no labels"):
        shown(None, name="paligemma")
