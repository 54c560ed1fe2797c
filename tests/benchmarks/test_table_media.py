"""The videos, pictures and subtitles that a table's rows name."""

import base64
import json
from itertools import groupby

import pytest
from PIL import Image
from support.fakes import watch, write_lines

import hsri_eval
from frame_sampling import FrameError, encode_clip, open_series
from hsri_eval.api.preflight import plan_data

ROW = {"video": "v", "question": "Who?", "options": ["Ann", "Bo", "Cy"], "answer": "B"}
COLOURS = ("red", "green", "blue")
SRT = "1\n00:00:01,000 --> 00:00:02,000\nHello\n"


def colour(image):
    pixel = image.getpixel((0, 0))
    return COLOURS[pixel.index(max(pixel))]


def colours(request):
    return [name for name, _ in groupby(colour(frame.image) for frame in request.view.pictures)]


@pytest.fixture
def put(tmp_path):
    """Write text, a picture of one colour, or a video or a folder of frames with a colour for each second."""

    def write(name, *content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.suffix == ".png":
            Image.new("RGB", (16, 16), content[0]).save(path)
        elif path.suffix == ".mp4":
            source = open_series(write(f".frames/{name.replace('/', '-').replace('.', '-')}", *content))
            path.write_bytes(encode_clip(source, source.window()))
        elif path.suffix:
            path.write_text(content[0])
        else:
            for number, second in enumerate(content, 9):
                write(f"{name}/frame{number}.png", second)
        return path

    return write


@pytest.fixture
def plan(tmp_path):
    return lambda *rows, **settings: plan_data(
        {"benchmark": "table", "data": write_lines(tmp_path / "t.jsonl", rows), **settings}
    )[0]


@pytest.fixture
def run(tmp_path, monkeypatch):
    def ask(*rows, **settings):
        requests = watch(monkeypatch)
        data = write_lines(tmp_path / "t.jsonl", rows)
        return hsri_eval.evaluate("table", "fake:", data=data, extractor="rules", **settings), requests

    return ask


@pytest.mark.parametrize(
    "name", ["folder-in-prefix", "frame-folder", "gif", "several-videos", "some-subtitles-missing"]
)
def test_each_reported_table_shows_its_own_footage(shared_data, monkeypatch, name):
    folder = shared_data / "reported" / name
    case, requests = json.loads((folder / "case.json").read_text()), watch(monkeypatch)
    hsri_eval.evaluate("table", "fake:", data=folder / case["data"], extractor="rules", frames=6)
    shown = {q: next((colours(r) for r in requests if q in str(r.prompt)), None) for q in case["shown"]}
    assert shown == case["shown"]
    for question, words in case.get("words", {}).items():
        assert [question in str(r.prompt) for r in requests if words in str(r.prompt).lower()] == [True]


def test_a_prefix_tells_videos_of_one_name_apart(put, run):
    put("video/toys/v.mp4", "red"), put("video/hands/v.mp4", "blue"), put("video/toys/v.srt", SRT)
    result, requests = run(*(ROW | {"prefix": f"./video/{name}/"} for name in ("toys", "hands", "feet")), frames=1)
    assert sorted((colours(r), "Hello" in str(r.prompt)) for r in requests) == [(["blue"], False), (["red"], True)]
    assert [outcome.status for outcome in result.outcomes] == ["answered", "answered", "failed"]
    assert len({outcome.item.cluster for outcome in result.outcomes}) == 3


@pytest.mark.parametrize("archive", ["videos_01.zip", "videos/videos.tar.part.aa"])
def test_a_missing_video_points_to_the_archive(put, plan, archive):
    put(archive, "")
    with pytest.raises(FrameError, match=f"{archive}, unpack that"):
        plan(ROW).benchmark.open_footage("v")


def test_a_stated_rate_times_a_folder_and_binds_the_run(put, run, tmp_path):
    put("videos/v", "red", "red", "green", "green", "blue", "blue")
    row = ROW | {"start": 1, "end": 2}
    assert colours(run(row, folder_fps=2, frames=2, out=tmp_path / "run")[1][0]) == ["green"]
    with pytest.raises(hsri_eval.InputError, match="has changed"):
        run(row, folder_fps=3, frames=2, out=tmp_path / "run")


@pytest.mark.parametrize(
    ("cells", "settings"), [({"end": 1}, {}), ({}, {"fps": 2}), ({}, {"video": True}), ({"transcript": "s.srt"}, {})]
)
def test_a_folders_rate_is_never_guessed(put, run, cells, settings):
    put("videos/v", "red", "blue"), put("s.srt", SRT)
    with pytest.raises(hsri_eval.InputError, match="--folder-fps"):
        run(ROW | cells, **settings)


@pytest.mark.parametrize(
    "cells", [{"video": ["a", "b"]}, {"video": "['a' 'b']"}, {"video": None, "video_1": "a", "video_2": "b"}]
)
def test_each_of_several_videos_is_shown_with_its_own_lines(put, run, plan, cells):
    put("a.mp4", *["red"] * 9), put("b.mp4", "blue", "blue"), put("b.srt", SRT)
    assert colours(run(ROW | cells, frames=2)[1][0]) == ["red", "blue"]
    [line] = plan(ROW | cells).items[0].lines
    assert (line.start, line.end, line.text) == (10, 11, "(Video 2) Hello")


@pytest.mark.parametrize(
    ("cells", "settings", "message"),
    [({}, {"frames": 1}, "at least 2 frames"), ({}, {"video": True}, "raw clip"), ({"end": 1}, {}, "needs one video")],
)
def test_what_would_hide_one_of_several_videos_is_refused(run, cells, settings, message):
    with pytest.raises(hsri_eval.InputError, match=message):
        run(ROW | {"video": ["a", "b"]} | cells, **settings)


def test_rows_that_share_a_video_share_a_cluster(plan):
    rows = (ROW | {"video": videos} for videos in (["a", "b"], ["c", "d"], "e", ["d", "b", "c"], "c.mp4"))
    assert [item.cluster for item in plan(*rows).items] == ["a", "a", "e", "a", "a"]


def test_a_rows_pictures_are_files_or_are_in_its_cells(put, plan):
    embedded = base64.b64encode(put("images/g.png", "green").read_bytes()).decode()
    put("images/b.png", "blue")
    row = {name: cell for name, cell in ROW.items() if name != "video"}
    made = plan(ROW | {"image": "images/g.png"}, row | {"images": ["b.png", embedded]}, row | {"image_1": "b.png"})
    shown = [[colour(made.benchmark.open_picture(name)) for name in item.pictures] for item in made.items]
    assert shown == [["green"], ["blue", "green"], ["blue"]]
    assert [(item.id, item.clip) for item in made.items] == [("1", hsri_eval.Clip()), ("2", None), ("3", None)]
    before = made.benchmark.picture_digest("b.png")
    put("images/b.png", "red")
    assert made.benchmark.picture_digest("b.png") != before


def test_a_row_is_asked_with_its_picture_or_not_at_all(put, run):
    put("v.mp4", "red"), put("images/g.png", "green")
    rows = [ROW | {"image": "g.png"}, ROW | {"image": "gone.png"}, ROW | {"video": None, "image": "g.png"}]
    result, requests = run(*rows, frames=1)
    sent = ([colour(part.image) for part in r.messages[0].parts if not isinstance(part, str)] for r in requests)
    assert sorted(sent) == [["green"], ["red", "green"]]
    assert [outcome.status for outcome in result.outcomes] == ["answered", "failed", "answered"]


def test_a_picture_that_is_missing_damaged_or_elsewhere_cannot_be_opened(put, plan):
    put("private/p.png", "red"), put("broken.jpg", "not a picture")
    benchmark = plan(ROW).benchmark
    for name in ("gone.png", "private/p.png", "broken.jpg"):
        with pytest.raises(FrameError, match=name):
            benchmark.open_picture(name)


@pytest.mark.parametrize(
    "cells",
    [
        {"question": "<image 1> Who?"},
        {"options": ["<image 1>", "<image 2>"], "image": "a.png"},
        {"image_1": None, "image_2": "a.png"},
    ],
)
def test_a_row_is_left_out_if_it_lacks_a_picture_that_it_needs(plan, cells):
    dataset = plan(ROW, ROW | cells, ROW).dataset
    assert ([item.id for item in dataset.items], dataset.left_out) == (["1", "3"], {"rows that are damaged": 1})


def test_a_column_of_pictures_that_is_not_read_is_named(plan):
    assert "--rename figure=image" in plan(ROW | {"figure": "a.png"}).dataset.notices[0]


def test_rows_whose_subtitles_are_missing_are_asked_and_marked(put, plan):
    put("subtitle/v.srt", SRT)
    items = plan(ROW | {"subtitle_path": "./subtitle/v.srt"}, ROW | {"subtitle_path": "./subtitle/w.srt"}).items
    assert [(item.transcript, item.meta) for item in items] == [("Hello", {}), ("", {"missing_subtitles": True})]


CUES = [(1, 2, "Before"), (11, 12.5, " One"), (13, 20, "Two"), (31, 32, "After")]


@pytest.mark.parametrize(
    "content",
    [
        [{"start": f"00:00:{start:06.3f}", "end": f"00:00:{end:06.3f}", "line": text} for start, end, text in CUES],
        [{"timestamp": [start, end], "text": text} for start, end, text in CUES[:2]]
        + [{"timestamp": [13, None], "text": "Two"}],
        {"text": "All", "segments": [{"id": 0, "start": start, "end": end, "text": text} for start, end, text in CUES]},
        [{"start": start, "duration": end - start, "text": text} for start, end, text in CUES],
    ],
)
def test_subtitles_in_json_are_moved_and_cut_to_their_video(put, plan, content):
    put("subtitles/v_en.json", json.dumps(content))
    [item] = plan(ROW | {"subtitle_path": "v_en.json", "starting_timestamp_for_subtitles": 10, "duration": 10}).items
    assert [(line.start, line.end, line.text) for line in item.lines] == [(1, 2.5, "One"), (3, 10, "Two")]
    assert item.transcript == "One\nTwo"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"title": "x"}', "should hold a list"),
        ('[{"start": 1, "text": "x"}]', "entry 1"),
        ('[{"start"', "not a Python"),
    ],
)
def test_json_that_is_not_subtitles_is_refused_and_is_read_only_if_named(put, plan, text, message):
    put("v.json", text)
    assert plan(ROW).items[0].transcript == ""
    with pytest.raises(hsri_eval.InputError, match=message):
        plan(ROW | {"transcript": "v.json"})
