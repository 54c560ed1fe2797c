"""Text among the frames, and a question's own pictures, on the paths that share work and on the plain one."""

from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from frame_sampling import FrameFolder, Window
from hsri_eval import InputError, Prompt, Request
from hsri_eval.engine.resolve import open_model
from hsri_eval.models.function import name_model
from hsri_eval.records import Picture, Video, View
from hsri_eval.settings.flat import Settings, parse


def picture(seed):
    blocks = np.random.default_rng(seed).integers(0, 256, (2, 3, 3), dtype=np.uint8)
    return Picture(str(seed), seed, Image.fromarray(blocks).resize((84, 56), Image.Resampling.NEAREST))


FRAMES = View(Window(0, 3), (picture(0), picture(1), picture(2)))


def requests():
    def asked(name, text="\nNow say: who?", view=FRAMES, pictures=(), **prompt):
        return Request(
            name, Prompt(text, "Look.\n", keys=("A", "B"), **prompt), {"A": "a", "B": "b"}, view=view, pictures=pictures
        )

    return [
        asked("no lines"),
        asked("early line", between=((0.5, "Ann: hi\n"),)),
        asked("the same words, later", between=((1.5, "Ann: hi\n"),)),
        asked("early line, another question", "\nNow say: why?", between=((0.5, "Ann: hi\n"),)),
        asked("other words", between=((0.5, "Bob: no\n"),)),
        asked("line after the frames", between=((2.5, "Ann: hi\n"),)),
        asked("lead-in", view=replace(FRAMES, window=Window(1, 3), lead_in=1), lead_in=("Before:", "Now:")),
        asked("own picture", pictures=(picture(7),)),
        asked("another own picture", pictures=(picture(8),)),
        asked("own picture alone", view=None, pictures=(picture(7),)),
        asked("another own picture alone", view=None, pictures=(picture(8),)),
        asked("text alone", view=None),
    ]


def answers(spec, batch, **settings):
    model, replies = open_model(parse({"model": spec, "max_new_tokens": 1} | settings)), {}
    model.load()
    model.answer([batch], lambda request, reply: replies.update({request.id: reply}))
    assert [reply.error for reply in replies.values()] == [None] * len(batch)
    return replies


@pytest.mark.parametrize(
    "name",
    ["qwen2_5_vl", *(pytest.param(name, marks=pytest.mark.slow) for name in ("idefics3", "llava_onevision", "gemma3"))],
)
def test_sharing_changes_no_probability_whatever_lies_among_the_pictures(tiny, caplog, name):
    batch = requests()
    shared, plain = answers(tiny(name), batch), answers(tiny(name), batch, reuse=False)
    assert "one at a time" not in caplog.text
    for request in batch:
        assert shared[request.id].input_tokens == plain[request.id].input_tokens
        assert shared[request.id].loglikelihoods == pytest.approx(plain[request.id].loglikelihoods, abs=1e-4)
    assert len({reply.loglikelihoods for reply in plain.values()}) == len(batch)


def test_a_questions_own_picture_is_seen_beside_a_raw_video(tiny, tmp_path):
    for frame in FRAMES.pictures:
        frame.image.save(tmp_path / f"{frame.time}.png")
    source = FrameFolder([(second, tmp_path / f"{second}.png") for second in range(3)], name="clip")
    view = View(source.window(), video=Video(source, source.window(), fps=1, tokens=100))
    batch = [replace(request, view=view) for request in requests() if "alone" in request.id]
    assert len({reply.loglikelihoods for reply in answers(tiny("qwen2_5_vl"), batch).values()}) == 3


def test_a_function_gets_a_questions_own_picture_after_the_frames_or_is_refused():
    request = Request("q", Prompt("Who?"), {}, view=FRAMES, pictures=(picture(7),))
    sees = function_model(lambda prompt, frames: str([frame == picture(7).image for frame in frames]))
    assert sees.reply(request).reply == "[False, False, False, True]"
    with pytest.raises(InputError, match="pictures of its own"):
        function_model(lambda prompt: "A").reply(replace(request, view=None))


def function_model(function):
    name, kind = name_model(function, None)
    return kind(name, Settings())
