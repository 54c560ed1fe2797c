"""A raw clip's rate, cap and budget of tokens, against Qwen's own reader."""

import numpy as np
import pytest
from qwen_vl_utils import vision_process
from support.videos import write_video

from frame_sampling import open_source
from hsri_eval import InputError, Prompt, Request
from hsri_eval.engine.resolve import open_model
from hsri_eval.records import Video, View
from hsri_eval.settings.flat import parse
from hsri_eval.settings.parts import ViewSettings

TOKEN = 28 * 28


def model_of(tiny, name, **settings):
    return open_model(parse({"model": tiny(name)} | settings))


def request_for(video):
    return Request("1", Prompt("Why?"), {}, view=View(video.window, video=video))


@pytest.mark.parametrize(
    ("frames", "rate", "size", "fps", "cap", "budget", "thinned_from"),
    [
        pytest.param(3660, 1, (128, 72), 0.5, 768, 3072, 1830, id="61 minutes"),
        pytest.param(250, 25, (640, 360), 1.5, 768, 1000, None, id="shrunk"),
        pytest.param(9, 3, (1280, 720), 2, 768, 24_576, None, id="more budget than a frame may take"),
        pytest.param(50, 25, (200, 120), 0.5, 768, 24_576, None, id="too short for its rate"),
    ],
)
def test_qwen_gets_the_frames_and_the_size_that_its_own_reader_gives(
    tiny, tmp_path, monkeypatch, frames, rate, size, fps, cap, budget, thinned_from
):
    pytest.importorskip("decord")
    path = write_video(tmp_path / "clip.mp4", frames, rate, size)
    monkeypatch.setattr(vision_process, "get_video_reader_backend", lambda: "decord")
    # By default Qwen's reader keeps 128 tokens for a pair of frames, even where that breaks the budget.
    asked = {"fps": fps, "max_frames": cap, "total_pixels": budget * TOKEN, "min_pixels": 4 * TOKEN}
    expected, about = vision_process.fetch_video({"video": str(path)} | asked, return_video_metadata=True)
    chat = model_of(tiny, "qwen2_5_vl")._chat
    with open_source(path) as source:
        video = Video(source, source.window(), cap, fps, budget)
        picked, inputs = chat.picker.pick(video), chat.encode(request_for(video))
    count, _, height, width = expected.shape
    assert inputs["video_grid_thw"].tolist() == [[count // 2, height // 14, width // 14]]
    assert picked.indices == about["frames_indices"]
    assert picked.thinned_from == thinned_from
    assert (inputs["input_ids"] == chat.tokenizer.convert_tokens_to_ids("<|video_pad|>")).sum() <= budget


def test_an_hour_of_720p_at_qwens_published_setting_keeps_768_frames_within_the_budget(tiny, tmp_path):
    with open_source(write_video(tmp_path / "hour.mp4", 7200, 2, (32, 18))) as source:
        video = Video(source.sized((1280, 720)), source.window(), 768, 2, 24_576)
        picked = model_of(tiny, "qwen2_5_vl")._chat.picker.pick(video)
    height, width = vision_process.smart_resize(720, 1280, 28, max_pixels=24_576 * TOKEN / 768 * 2)
    assert (len(picked.indices), picked.thinned_from, picked.shrunk_to) == (768, 7200, (width, height))


@pytest.mark.parametrize(
    ("name", "placeholder", "shrinks"),
    [("qwen3_vl", "<|video_pad|>", True), ("llava_onevision", "<video>", False), ("internvl", "<image>", False)],
)
def test_a_budget_that_no_size_can_meet_thins_the_clip_and_the_reply_says_so(
    tiny, tmp_path, name, placeholder, shrinks
):
    model, replies = model_of(tiny, name, max_new_tokens=1), []
    model.load()
    with open_source(write_video(tmp_path / "clip.mp4", 100, 5, (256, 128))) as source:
        request = request_for(Video(source, source.window(), 768, 4, 50))
        model.answer([[request]], lambda _, reply: replies.append(reply))
        tokens = model._chat.tokenizer.convert_ids_to_tokens(model._chat.encode(request)["input_ids"][0])
    [reply] = replies
    assert 40 <= tokens.count(placeholder) <= 50
    assert (reply.thinned_from, reply.shrunk_to is not None) == (80, shrinks)
    assert np.diff(reply.frames) == pytest.approx(19.8 / (reply.clip_frames - 1), abs=0.21)


@pytest.mark.parametrize(
    ("view", "arguments", "problem"),
    [
        ({"fps": 2}, {"fps": 4}, "--fps or fps"),
        ({"clip_tokens": 99}, {"max_pixels": 9999}, "--clip-tokens or max_pixels"),
        ({"clip_tokens": 3}, {}, "least video costs 4"),
    ],
)
def test_a_rate_or_a_budget_that_the_processor_would_not_keep_is_refused(tiny, view, arguments, problem):
    with pytest.raises(InputError, match=problem):
        model_of(tiny, "qwen2_5_vl", processor_args=arguments).check_video(ViewSettings(video=True, **view))


def test_pictures_shrink_to_the_size_that_qwens_reader_gives_for_their_share(tiny):
    model = model_of(tiny, "qwen2_5_vl", processor_args={"size": {"shortest_edge": 3136, "longest_edge": 10**7}})
    height, width = vision_process.smart_resize(360, 640, 28, max_pixels=1000 * TOKEN / 15)
    assert model.fit_frames(15, (640, 360), 1000, may_thin=False) == (15, (width, height), 15 * width * height / TOKEN)
