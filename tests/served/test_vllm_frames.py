"""The form in which frames reach our own vLLM, and the work that the client is spared."""

import json
import shlex
import shutil
import sys
import zlib
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, PngImagePlugin
from support import tiny_models
from support.chat_server import saved_replies

import hsri_eval
from frame_sampling import open_source

FAKE = shlex.join([sys.executable, str(Path(__file__).parents[1] / "support" / "fake_vllm.py")])


def frame(number):
    return Image.fromarray(np.random.default_rng(number).integers(0, 256, (56, 84, 3), dtype=np.uint8))


def checksum(image):
    return zlib.crc32(image.tobytes())


@pytest.fixture
def footage(tmp_path):
    """Four seconds, in a folder whose name needs quoting in a URL."""
    (folder := tmp_path / "é 100% #1?" / "take").mkdir(parents=True)
    for second in range(4):
        frame(second).save(folder / f"{15 * second:04}.png")
    return folder


@pytest.fixture
def run(footage, tmp_path, out, monkeypatch):
    """Gives the result, and what the server was sent as [how, format, checksum] for each frame."""
    monkeypatch.setattr("hsri_eval.models.vllm.probe.check", lambda *_: {})  # The fake counts no tokens.
    (tmp_path / "model").mkdir()
    (tmp_path / "model" / "config.json").write_text('{"model_type": "fake"}')

    def run(clips=((0, 4),), pictures=(), **flags):
        class Takes(hsri_eval.Benchmark):
            def load(self):
                shared = {"task": "t", "group": "g", "question": "?", "options": {"A": "x", "B": "y"}, "gold": ("A",)}
                items = [
                    hsri_eval.Item(id=f"q{n}", clip=clip and hsri_eval.Clip(*clip), pictures=pictures, **shared)
                    for n, clip in enumerate(clips)
                ]
                return hsri_eval.Dataset(items)

            def open_footage(self, name):
                return open_source(footage)

            def open_picture(self, name):
                return frame(int(name))

        usual = {"model": f"vllm:{tmp_path / 'model'}", "vllm": FAKE, "frames": 4, "extractor": "rules", "out": out}
        result = hsri_eval.evaluate(Takes, **usual | flags)
        lines = [line for log in out.glob("logs/*") for line in log.read_text().splitlines() if line.startswith("{")]
        return result, [frame for line in lines for frame in json.loads(line).get("frames", [])]

    return run


@pytest.fixture
def decoded(monkeypatch):
    """The PNG files that this process decodes."""
    files, finish = [], PngImagePlugin.PngImageFile.load_end
    monkeypatch.setattr(PngImagePlugin.PngImageFile, "load_end", lambda self: files.append(self) or finish(self))
    monkeypatch.setattr("hsri_eval.engine.sheets.CLIPS_KEPT_IN_A_HURRY", 0)
    return files


def test_the_server_reads_stored_frames_itself_and_the_client_decodes_none(run, decoded):
    result, frames = run()
    assert (result.complete, decoded) == (True, [])
    assert frames == [["file", "PNG", checksum(frame(second))] for second in range(4)]


@pytest.mark.parametrize("cause", ["container", "flag"])
def test_a_server_that_cannot_read_the_files_gets_their_bytes(run, decoded, monkeypatch, cause):
    monkeypatch.setenv("FAKE_VLLM_NO_FILES", "1" if cause == "container" else "")
    result, frames = run(vllm_args={"allowed_local_media_path": None} if cause == "flag" else None)
    assert (result.complete, decoded) == (True, [])
    assert frames == [["data", "PNG", checksum(frame(second))] for second in range(4)]


@pytest.mark.parametrize(("most_pixels", "form"), [(4 * 42 * 28, "PPM"), (4 * 42 * 28 - 1, "PNG")])
def test_scaled_frames_go_uncompressed_unless_the_request_would_be_huge(run, monkeypatch, most_pixels, form):
    monkeypatch.setattr("hsri_eval.models.vllm.frames.MOST_UNCOMPRESSED_PIXELS", most_pixels)
    scaled = [frame(second).resize((42, 28), Image.Resampling.BICUBIC) for second in range(4)]
    assert run(max_side=42)[1] == [["data", form, checksum(image)] for image in scaled]


def test_a_frame_that_must_be_turned_is_turned_before_it_is_sent(run, footage):
    exif = Image.Exif()
    exif[0x0112] = 3
    frame(1).save(footage / "0015.png", exif=exif)
    assert run()[1][:2] == [["file", "PNG", checksum(frame(0))], ["data", "PPM", checksum(frame(1).rotate(180))]]


def test_jpeg_is_sent_when_it_is_asked_for(run):
    assert {(how, form) for how, form, _ in run(image_format="jpeg")[1]} == {("data", "JPEG")}


def test_a_damaged_frame_fails_its_own_clip_and_is_never_sent(run, footage, out):
    (footage / "0045.png").write_bytes((footage / "0045.png").read_bytes()[:5000])
    result, frames = run(clips=[(0, 2), (2, 4)], frames=2)
    assert (result.complete, [pixels for *_, pixels in frames]) == (False, [checksum(frame(0)), checksum(frame(1))])
    assert {reply["id"]: reply.get("cause") for reply in saved_replies(out)} == {"q0": None, "q1": "footage"}


def test_a_raw_clip_of_stored_frames_is_sent_without_decoding_them(run, decoded, tmp_path, out):
    tiny_models.save("qwen2_5_vl", tmp_path / "qwen")
    result, frames = run(model=f"vllm:{tmp_path / 'qwen'}", frames=None, video=True)
    [reply] = saved_replies(out)
    assert (result.complete, decoded, len(frames)) == (True, [], 8)
    assert frames == [["data", "PNG", checksum(frame(int(time)))] for time in reply["frames"]]


def test_contact_sheets_are_kept_for_few_of_many_clips(run, out):
    assert run(clips=[(0, 1 + number / 100) for number in range(30)], frames=1)[0].complete
    assert len(list(out.glob("frames/*"))) == 24


def test_check_and_export_find_a_frame_that_is_damaged_under_right_checksums(demo_data, tmp_path):
    shutil.copytree(demo_data, tmp_path / "data")
    frame(0).save(tmp_path / "whole.png")
    start, pixels = (tmp_path / "whole.png").read_bytes()[:33], b"IDAT" + zlib.compress(b"too few")
    chunks = [(len(chunk) - 4).to_bytes(4) + chunk + zlib.crc32(chunk).to_bytes(4) for chunk in (pixels, b"IEND")]
    for path in (tmp_path / "data").glob("D06*/*.png"):
        path.write_bytes(b"".join([start, *chunks]))
    settings = {"data": tmp_path / "data", "frames": 1, "tasks": "rationale"}
    assert "cannot read the frame" in str(hsri_eval.check_data("hsri", **settings).problems)
    with pytest.raises(hsri_eval.InputError, match="cannot read the frame"):
        hsri_eval.export("hsri", tmp_path / "chats", **settings)


@pytest.mark.parametrize(
    ("flags", "seconds", "limit"),
    [({"clips": [None]}, [], 3), ({"clips": [(2, 4)], "lead_in": 2}, [0, 1, 2, 3], 5)],
    ids=["no footage", "lead-in"],
)
def test_a_questions_own_picture_follows_the_frames_within_the_servers_limit(run, out, flags, seconds, limit):
    result, frames = run(pictures=("9",), frames=2, **flags)
    assert (result.complete, [sent[2] for sent in frames]) == (True, [checksum(frame(n)) for n in (*seconds, 9)])
    assert f'"image\\": {limit}' in next(out.glob("logs/*")).read_text()


def test_a_raw_video_reaches_the_server_at_the_rate_and_the_size_of_its_budget(run, footage, tmp_path, out):
    for second in range(4):
        frame(second).resize((336, 224)).save(footage / f"{15 * second:04}.png")
    tiny_models.save("qwen2_5_vl", tmp_path / "qwen")
    flags = {"model": f"vllm:{tmp_path / 'qwen'}", "frames": None, "video": True, "fps": 8, "max_frames": 4}
    result, frames = run(pictures=("9",), clip_tokens=48, **flags)
    [reply] = saved_replies(out)
    # Each of two pairs of frames gets 24 tokens of 28 pixels a side.
    assert (result.complete, reply["shrunk_to"], reply["thinned_from"] > 4) == (True, [6 * 28, 4 * 28], True)
    small = open_source(footage).sized((168, 112)).read(reply["frames"])
    assert [sent[2] for sent in frames] == [*(checksum(each.image) for each in small), checksum(frame(9))]
