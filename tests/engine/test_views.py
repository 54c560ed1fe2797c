import shutil

import pytest
from support.fakes import count_decodings, demo_rows, watch, write_release

import hsri_eval
from frame_sampling import open_source


@pytest.fixture
def ask(monkeypatch, demo_data):
    requests = watch(monkeypatch)

    def call(**settings):
        requests.clear()
        run = hsri_eval.evaluate(
            "hsri", "fake:", **{"data": demo_data, "tasks": "rationale", "extractor": "rules"} | settings
        )
        assert run.complete
        return run, {request.id: request for request in requests}

    return call


def times(request):
    return [picture.time for picture in request.view.pictures]


FIRST = "custom/D01_s001-001/11.00-20.50/rationale"


def test_the_default_is_the_frames_at_the_centres_of_fifteen_parts(ask):
    run, requests = ask()
    expected = [int((11 + 9.5 * (part + 0.5) / 15) * 15) / 15 for part in range(15)]
    assert times(requests[FIRST]) == pytest.approx(expected)
    assert run.outcomes[0].reply.frames == pytest.approx(expected, abs=1e-6)


def test_a_rate_a_size_limit_the_transcript_alone_and_raw_video(ask):
    request = ask(sampler="rate", fps=0.5, max_side=64)[1][FIRST]
    assert times(request) == [12, 14, 16, 18, 20]
    assert request.view.pictures[0].image.size == (64, 36)
    assert ask(frames=0)[1][FIRST].view is None
    view = ask(video=True, limit=24)[1][FIRST].view
    assert (view.pictures, view.window.start, view.window.end, view.video.source.duration) == ((), 11, 20.5, 61)


def test_a_clips_questions_share_one_decoding(ask, monkeypatch):
    passes, files = count_decodings(monkeypatch)
    run, requests = ask(tasks=(), sample=14, frames=2)
    assert len({o.item.unit for o in run.outcomes}) == len({id(r.view) for r in requests.values()}) == 3
    assert (len(passes), len(files)) == (2, 2)  # Two clips are of videos, and one is two frame files.


def test_a_frame_file_that_overlapping_clips_show_is_decoded_once(demo_data, tmp_path, monkeypatch):
    (tmp_path / "0.png").write_bytes(next((demo_data / "D06_s001-001").iterdir()).read_bytes())
    for number in range(1, 12):
        (tmp_path / f"{number}.png").hardlink_to(tmp_path / "0.png")

    class Overlapping(hsri_eval.Benchmark):
        def load(self):
            shared = {"task": "t", "group": "g", "question": "?", "options": {"A": "x", "B": "y"}, "gold": ("A",)}
            return hsri_eval.Dataset(
                [hsri_eval.Item(id=str(n), clip=hsri_eval.Clip(n, n + 5), **shared) for n in range(8)]
            )

        def open_footage(self, name):
            return open_source(tmp_path, framerate=1)

    _, files = count_decodings(monkeypatch)
    run = hsri_eval.evaluate(Overlapping, lambda prompt, frames: "A", frames=5, extractor="rules")
    assert [outcome.reply.frames for outcome in run.outcomes] == [tuple(range(n, n + 5)) for n in range(8)]
    assert sorted(int(path.stem) for path in files) == list(range(12))


def test_shuffled_frames_are_the_same_frames_out_of_order(ask):
    plain, shuffled = ask(frames=2)[1], ask(frames=2, control="shuffled")[1]
    assert all(times(shuffled[name]) == times(plain[name])[::-1] for name in plain)


def test_frames_from_another_recording_are_as_many(ask):
    plain, (run, borrowed) = ask()[1], ask(control="other-recording")
    assert all(len(times(borrowed[name])) == len(times(plain[name])) for name in plain)
    for outcome in run.outcomes:
        assert outcome.item.group not in outcome.reply.frames_from
        assert all(
            picture.key.startswith(outcome.reply.frames_from) for picture in borrowed[outcome.item.id].view.pictures
        )


def test_the_blind_controls_withhold_what_they_say(ask):
    silent, bare = ask(frames=1, control="no-transcript")[1][FIRST], ask(control="options-only")[1][FIRST]
    assert (len(times(silent)), bare.view) == (1, None)
    assert "My old dog" in ask(frames=0)[1][FIRST].prompt.text
    assert "My old dog" not in str(silent.prompt) + str(bare.prompt)
    assert "social error" not in str(bare.prompt)


def test_rotation_moves_every_option_and_keeps_the_gold(demo_data):
    plain, rotated = (hsri_eval.load_items("hsri", data=demo_data, control=control) for control in (None, "rotated"))
    for one, other in zip(plain, rotated, strict=True):
        assert {one.options[key] for key in one.gold} == {other.options[key] for key in other.gold}
        assert list(other.options.values())[1:] == list(one.options.values())[:-1]
        assert one.task != "multi_attribute" or other.options["TRUE"] == "True"


def test_a_window_past_the_end_is_cut_and_recorded(ask, demo_data, tmp_path):
    row = demo_rows()[0]
    row["Annotations_A"][-1] = row["Annotations_A"][-1].replace("60.5", "62.0")
    (tmp_path / "videos").symlink_to(demo_data / "videos")
    run, _ = ask(data=write_release(tmp_path, [row]), tasks="attribute", frames=2)
    assert [outcome.reply.window_cut_at for outcome in run.outcomes] == [None, None, None, 61]
    assert "ran past the end" in run.scores.warnings[0]


def test_an_unreadable_recording_lends_no_frames_and_fails_only_its_own_items(demo_data, tmp_path, monkeypatch):
    shutil.copytree(demo_data, tmp_path / "data")
    (tmp_path / "data" / "videos" / "D03_s001-001.mp4").write_bytes(b"")
    watch(monkeypatch)
    settings = {"tasks": "detection", "frames": 1, "control": "other-recording", "extractor": "rules"}
    run = hsri_eval.evaluate("hsri", "fake:", data=tmp_path / "data", **settings)
    assert {outcome.item.group for outcome in run.outcomes if outcome.status == "failed"} == {"D03_s001-001"}
