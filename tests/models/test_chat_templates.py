"""What a model is shown where its chat template does not take our messages as they come."""

import re

import pytest
from PIL import Image
from support import tiny_models
from transformers import AutoProcessor

import hsri_eval
from frame_sampling import Window, open_source
from hsri_eval.models.chat_template import Layout
from hsri_eval.models.hf.chat import Chat
from hsri_eval.records import Picture, Prompt, Request, Video, View

TIMES = '{% if frames %}Look.\n{{ frames("At {time} s: ") }}{% endif %}\n{{ question }}\n{{ options }}\n'
AS_IT_COMES = tiny_models.template("<image>")
QWEN = "<|vision_start|><|KIND_pad|><|vision_end|>"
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


def footage_last(marker, before="", after=""):
    """A template that writes a message's words, and then its footage. KIND in `marker` is `image` or `video`."""
    return (
        "{% for m in messages %}{{ m.role }}: {{ m.content | selectattr('text') | join(attribute='text') }}"
        + before
        + "{% for part in m.content if part.type != 'text' %}"
        + marker.replace("KIND", "{{ part.type }}")
        + "{% endfor %}"
        + after
        + "<end>{% endfor %}assistant:"
    )


@pytest.fixture
def fed(tmp_path):
    """The tokens that Qwen2.5-VL is fed for two labelled frames, or for a video, between two texts."""
    tiny_models.save("qwen2_5_vl", tmp_path)

    def call(template, video=None):
        processor = AutoProcessor.from_pretrained(tmp_path)
        chat = Chat(processor, {"chat_template_kwargs": {"chat_template": template}})
        chat.check([Layout(video=True, opening=True) if video else Layout(2, opening=True, labels=True)])
        pictures = tuple(Picture(str(time), time, Image.new("RGB", (56, 56))) for time in (0.0, 1.0))
        view = View(Window(0, 2), video=Video(video, Window(0, 2))) if video else View(Window(0, 2), pictures)
        prompt = Prompt("Who?", setting="Look.", frame_label="At {time}:")
        ids = chat.encode(Request("q", prompt, {}, view=view))["input_ids"][0]
        return chat.tokenizer.convert_ids_to_tokens(ids)

    return call


@pytest.mark.parametrize("is_video", [False, True], ids=["frames", "video"])
@pytest.mark.parametrize(
    ("marker", "before", "after"),
    [
        (QWEN, "", ""),
        (QWEN, "<pad>", ""),
        (QWEN, "<pad>", "<|vision_end|>"),
        (QWEN + "\n", "", "\n"),
        ("\n" + QWEN, "", "\n"),
        (f"<img>{QWEN}</img>", "", "<sep>"),
    ],
)
def test_a_marker_that_starts_or_ends_like_its_neighbour_reaches_the_model_whole(
    fed, demo_data, marker, before, after, is_video
):
    video = open_source(demo_data / "D06_s001-001") if is_video else None
    in_place = tiny_models.template(marker.replace("KIND", "image"), marker.replace("KIND", "video"))
    expected = fed(in_place.replace("<end>", f"{before}{after}<end>"), video)
    assert expected.count("<|vision_start|>") == (1 if is_video else 2)
    assert fed(footage_last(marker, before, after), video) == expected


def test_a_template_that_would_lose_a_token_by_being_adapted_is_refused(fed):
    marks_each_text = footage_last(QWEN).replace("join(attribute='text')", "join('<pad>', attribute='text')")
    with pytest.raises(hsri_eval.InputError, match="moves each image away"):
        fed(marks_each_text)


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
