import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import av
import numpy as np
import pytest
from PIL import Image

import frame_sampling
from frame_sampling import DECODERS, FrameError, open_source
from tests.frame_sampling.footage import RECIPES, Recipe, number_on, picture

REFUSED = {
    "pyav": set(),
    "opencv": {"h264_avi", "mpeg4_avi", "mpeg2"},
    "decord": {
        *("trimmed", "trimmed_past_a_keyframe", "open_gop", "open_gop_ts", "gradual_refresh", "hevc_10_bit_open_gop"),
        *("mirrored", "mirrored_90", "mirrored_180", "mirrored_270", "h264_ts", "h264_avi", "mpeg4_avi", "mpeg2"),
        *("vp9_no_duration", "av1", "open_gop.mp4", "start_offset.ts", "av1.mp4", "vp9_no_duration.webm"),
    },
}


def check_right_or_refused(name, video, decoder, windows):
    def read_all():
        with open_source(video.path, decoder=decoder) as source:
            assert source.duration == pytest.approx(video.duration, abs=1e-4), name
            for times in video.windows(windows):
                video.check(source, times)

    if name in REFUSED[decoder]:
        with pytest.raises(FrameError, match=f"{video.path.name}: {decoder} .*use the pyav decoder"):
            read_all()
    else:
        read_all()


@pytest.mark.parametrize("decoder", DECODERS)
@pytest.mark.parametrize("name", RECIPES)
def test_gives_the_frame_on_screen_or_refuses_the_kind_of_file(footage, name, decoder):
    seeks_go_wrong = name == "gradual_refresh"
    check_right_or_refused(name, footage(name), decoder, 60 if seeks_go_wrong else 25 if decoder == "pyav" else 5)


@pytest.mark.parametrize("decoder", DECODERS)
def test_reference_videos_match_their_manifest(reference_footage, decoder):
    for name, video in reference_footage.items():
        if name != "truncated.mp4":
            check_right_or_refused(name, video, decoder, 40 if decoder == "pyav" else 8)


@pytest.mark.parametrize("decoder", DECODERS)
@pytest.mark.parametrize("name", ["zero_bytes.mp4", "audio_only.mp4", "truncated_no_index.mp4", "truncated.mp4"])
def test_broken_reference_videos_are_errors_that_name_the_file(shared_data, name, decoder):
    with pytest.raises(FrameError, match=name), open_source(shared_data / "videos" / name, decoder=decoder) as source:
        source.read([7.0])


def test_the_truncated_reference_video_serves_what_it_holds(reference_footage):
    video = reference_footage["truncated.mp4"]
    with open_source(video.path) as source:
        video.check(source, video.times[:80])


@pytest.mark.parametrize("decoder", DECODERS)
def test_the_longest_side_is_limited_after_turning_and_never_enlarged(footage, decoder):
    for max_side, size in [(64, (64, 32)), (1000, (128, 64))]:
        with open_source(footage("wide_pixels_turned").path, decoder=decoder, max_side=max_side) as source:
            (frame,) = source.read([1.0])
        assert (frame.image.size, number_on(frame.image)) == (size, 25)


@pytest.mark.parametrize("decoder", DECODERS)
def test_a_source_states_and_changes_the_size_of_its_upright_frames(footage, decoder):
    with open_source(footage("wide_pixels_turned").path, decoder=decoder) as source:
        for scaled, size in [(source, (128, 64)), (source.within(64), (64, 32)), (source.sized((140, 56)), (140, 56))]:
            (frame,) = scaled.read([1.0])
            assert (scaled.frame_size, frame.image.size, number_on(frame.image)) == (size, size, 25)


@pytest.mark.parametrize("decoder", DECODERS)
def test_closing_a_source_closes_its_scaled_copies(footage, decoder):
    with open_source(footage("plain").path, decoder=decoder) as source:
        scaled = source.sized((56, 28))
        scaled.read([0.0])
    with pytest.raises(FrameError, match="the source is closed"):
        scaled.read([0.0])


@pytest.mark.parametrize("name", ["plain", "mirrored", "mirrored_90", "wide_pixels_turned"])
def test_scaled_frames_match_full_frames_that_pillow_scales(footage, name):
    with open_source(footage(name).path) as source:
        (full,), (within,), (sized,) = (s.read([1.0]) for s in (source, source.within(50), source.sized((84, 56))))
    assert within.image == full.image.resize(within.image.size, Image.Resampling.BICUBIC)
    expected = np.asarray(full.image.resize((84, 56), Image.Resampling.BICUBIC), dtype=int)
    assert np.abs(expected - np.asarray(sized.image)).mean() < 3


def test_asking_for_the_size_that_a_frame_has_changes_no_pixel(footage):
    with open_source(footage("wide_pixels_turned").path) as source:
        for before in (source, source.within(50)):
            assert before.sized(before.frame_size).read([1.0]) == before.read([1.0])


def test_one_read_does_not_wait_for_another_on_the_same_source(footage, monkeypatch):
    both_decoding, frombytes = threading.Barrier(2, timeout=20), Image.frombytes

    def meet(*arguments):
        both_decoding.wait()
        return frombytes(*arguments)

    video = footage("plain")
    monkeypatch.setattr("os.cpu_count", lambda: 2)
    monkeypatch.setattr(Image, "frombytes", meet)
    with open_source(video.path) as source, ThreadPoolExecutor(2) as pool:
        frames = list(pool.map(source.read, [video.times[3:4], video.times[9:10]]))
    assert [number_on(frame.image) for (frame,) in frames] == [3, 9]


@pytest.mark.parametrize("decoder", DECODERS)
def test_threads_can_share_one_source(footage, decoder):
    video = footage("plain")
    with open_source(video.path, decoder=decoder) as source, ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda times: video.check(source, times), video.windows(24)))


@pytest.mark.parametrize("decoder", DECODERS)
def test_colours_follow_the_matrix_that_the_file_states(tmp_path, decoder):
    # Pure red in BT.709. Read as BT.601, it would be (233, 0, 2).
    planes = np.stack([np.full((64, 128), level, np.uint8) for level in (63, 102, 240)])
    with av.open(str(tmp_path / "red.mp4"), "w") as container:
        stream = container.add_stream("libx264", rate=25, options={"crf": "1", "colorspace": "bt709"})
        stream.width, stream.height = 128, 64
        container.mux([*stream.encode(av.VideoFrame.from_ndarray(planes, format="yuv444p")), *stream.encode(None)])
    with open_source(tmp_path / "red.mp4", decoder=decoder) as source:
        assert source.read([0])[0].image.getpixel((60, 30)) == pytest.approx((255, 0, 0), abs=4)


def test_a_stream_that_begins_in_mid_group_plays_from_its_first_keyframe(footage, tmp_path):
    (tmp_path / "late.ts").write_bytes(footage("open_gop_ts").path.read_bytes()[20 * 188 :])
    with open_source(tmp_path / "late.ts") as source:
        assert [number_on(frame.image) for frame in source.read([0, 1])] == [16, 41]


def test_a_neighbouring_frame_from_another_library_is_caught(footage, monkeypatch):
    monkeypatch.setattr("frame_sampling.decoders.opencv.OpenCVReader.stored_image", lambda _, index: picture(index + 1))
    with (
        open_source(footage("plain").path, decoder="opencv") as source,
        pytest.raises(FrameError, match="wrong picture"),
    ):
        source.read([1.0])


def test_a_decoder_that_is_not_installed_points_to_pyav(footage, monkeypatch):
    monkeypatch.delitem(sys.modules, "frame_sampling.decoders.opencv", raising=False)
    monkeypatch.setitem(sys.modules, "cv2", None)
    with pytest.raises(FrameError, match=r"opencv cannot be loaded.*pyav"):
        open_source(footage("plain").path, decoder="opencv")


def test_the_default_path_loads_no_heavy_library(footage):
    code = (
        "import sys, frame_sampling as f; f.sample(f.open_source(sys.argv[1]));"
        "assert not {'torch', 'decord', 'cv2'} & set(sys.modules)"
    )
    root = Path(frame_sampling.__file__).parents[1]
    subprocess.run([sys.executable, "-c", code, footage("plain").path], check=True, cwd=root)


def test_a_late_window_of_a_long_video_decodes_one_group_of_pictures(tmp_path, monkeypatch):
    video = Recipe(ticks=tuple(range(800))).write(tmp_path / "long")
    decoded = []
    frames = frame_sampling.decoders.pyav._Cursor._frames
    monkeypatch.setattr(
        "frame_sampling.decoders.pyav._Cursor._frames",
        lambda *arguments: (decoded.append(frame.pts) or frame for frame in frames(*arguments)),
    )
    with open_source(video.path) as source:
        video.check(source, [30.1, 30.3, 30.5])
    assert 3 <= len(decoded) <= 16
