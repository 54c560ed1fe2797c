"""The rate, the cap, the budget of tokens, the lead-in and interleaving, by what the model is sent."""

import re

import pytest
from PIL import Image
from support.fakes import stand_in, watch, write_lines

import hsri_eval
from frame_sampling import FrameError, FrameFolder
from hsri_eval.api.preflight import write_template
from hsri_eval.records import Line, Picture

LINES = (Line(20.0, 22.0, "Ann: one"), Line(24.4, 24.6, "Bob: two"), Line(40.0, 41.0, "Ann: three"))


@pytest.fixture
def ask(monkeypatch, tmp_path):
    """Runs one question about a recording of an hour, with a frame of 640x320 for each half second."""
    requests = []
    Image.new("RGB", (640, 320), "red").save(tmp_path / "frame.png")

    class Counting(hsri_eval.Model):
        takes = frozenset({"images", "video"})

        def picture_tokens(self, size):
            return max(8, size[0] * size[1] // 1600)

        def reply(self, request):
            requests.append(request)
            return hsri_eval.Reply("(A)")

    stand_in(monkeypatch, Counting)

    def call(clip=(20, 30), pictures=(), seconds=60, **settings):
        class Talk(hsri_eval.Benchmark):
            supports = frozenset({"shuffled", "no-transcript", "other-recording", "options-only"})

            def load(self):
                transcript = "\n".join(line.text for line in LINES)
                words = {"question": f"{transcript}\n\nWho?", "transcript": transcript, "lines": LINES}
                choice = {"task": "t", "options": {"A": "x", "B": "y"}, "gold": ("A",), "pictures": pictures}
                own = hsri_eval.Item(id="own", group="g", clip=hsri_eval.Clip(*clip), **words, **choice)
                other = hsri_eval.Item(id="other", group="h", clip=hsri_eval.Clip(40, 50), **words, **choice)
                return hsri_eval.Dataset([own, other])

            def open_footage(self, name):
                return FrameFolder([(n / 2, tmp_path / "frame.png") for n in range(2 * seconds)], name=name)

            def open_picture(self, name):
                if name == "torn":
                    raise FrameError("torn is torn")
                return Image.new("RGB", (8, 8), name)

        requests.clear()
        run = hsri_eval.evaluate(Talk, "fake:", extractor="rules", only="own", report=False, **settings)
        return run, requests[0] if requests else None

    return call


def times(request):
    return [picture.time for picture in request.view.pictures]


def layout(request):
    return [part.time if isinstance(part, Picture) else part for part in request.messages[-1].parts]


def test_a_rate_alone_samples_at_that_rate_even_at_one_a_second(ask):
    assert times(ask(fps=1)[1]) == [20.5 + second for second in range(10)]


def test_a_cap_thins_over_the_whole_window_and_says_so(ask):
    run, request = ask(clip=(0, 3600), seconds=3600, fps=2, max_frames=4)
    assert times(request) == [450, 1350, 2250, 3150]
    assert run.scores.warnings == ("1 of 1 items' clips were thinned evenly, from 7,200.0 frames to 4.0 on average.",)
    assert not ask(fps=0.4, max_frames=4)[0].scores.warnings


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"fps": 1, "frames": 4}, "not both"),
        ({"fps": 1, "sampler": "nested"}, "takes a count"),
        ({"frames": 4, "max_frames": 2}, "--max-frames thins"),
        ({"fps": 1, "max_frames": 2049}, "limit of 2048"),
        ({"video": True, "lead_in": 2}, "--lead-in"),
        ({"video": True, "interleave": True}, "--interleave"),
        ({"frames": 10, "clip_tokens": 79}, "10 frames cost more than --clip-tokens 79"),
        ({"fps": 1, "clip_tokens": 7}, "even one frame"),
    ],
)
def test_settings_that_cannot_be_honoured_are_refused(ask, settings, words):
    with pytest.raises(hsri_eval.InputError, match=words):
        ask(**settings)


def test_more_frames_at_one_budget_are_smaller_and_none_is_dropped(ask):
    sizes = {count: ask(frames=count, clip_tokens=128)[1].view.pictures for count in (1, 4, 16)}
    assert {count: len(pictures) for count, pictures in sizes.items()} == {1: 1, 4: 4, 16: 16}
    assert sizes[1][0].size == (640, 320)
    for count in (4, 16):
        width, height = sizes[count][0].image.size
        assert 0.85 * 128 < count * (width * height // 1600) <= 128
        assert width / height == pytest.approx(2, abs=0.1)


def test_a_rate_that_does_not_fit_the_budget_is_thinned_and_counted(ask):
    run, request = ask(fps=2, clip_tokens=40)
    assert times(request) == [21, 23, 25, 27, 29]
    assert "from 20.0 frames to 5.0" in run.scores.warnings[0]


@pytest.mark.parametrize(
    ("clip", "seconds", "earlier"),
    [((20, 30), 4, [17, 19]), ((20, 30), 60, [11, 13, 15, 17, 19]), ((2, 12), 60, [1]), ((0, 10), 60, [])],
)
def test_a_lead_in_keeps_the_spacing_and_has_no_more_frames_than_the_window(ask, clip, seconds, earlier):
    own = times(ask(clip, frames=5)[1])
    run, request = ask(clip, frames=5, lead_in=seconds)
    assert times(request) == earlier + own
    assert ("got no lead-in" in str(run.scores.warnings)) == (not earlier)
    parts = layout(request)
    before_the_window = parts[parts.index(own[0]) - 1] if earlier else ""
    assert ("starts here" in before_the_window) == ("starts here" in request.messages[-1].text) == bool(earlier)


def test_a_lead_in_changes_neither_the_size_nor_the_shuffle_of_the_windows_frames(ask):
    plain, led = (ask(frames=5, clip_tokens=100, control="shuffled", lead_in=seconds)[1] for seconds in (0, 4))
    assert [(p.time, p.size) for p in led.view.pictures[2:]] == [(p.time, p.size) for p in plain.view.pictures]


def test_each_line_follows_the_last_frame_that_is_no_later_than_its_middle(ask):
    parts = layout(ask(frames=5, interleave=True)[1])
    assert parts[1:-1] == [21, "Ann: one\n", 23, "Bob: two\n", 25, 27, 29]
    assert parts[-1].startswith("Ann: three\n")
    assert "".join(part for part in parts if isinstance(part, str)).count("Bob") == 1


def test_borrowed_frames_leave_the_lines_in_their_places(ask):
    own, borrowed = (layout(ask(frames=5, interleave=True, control=name)[1]) for name in (None, "other-recording"))
    assert borrowed != own
    assert [isinstance(part, str) and part for part in borrowed] == [isinstance(part, str) and part for part in own]


def test_interleaving_changes_nothing_without_frames_or_without_the_transcript(ask):
    for settings in ({"frames": 0}, {"frames": 2, "control": "no-transcript"}):
        assert layout(ask(interleave=True, **settings)[1]) == layout(ask(**settings)[1])


def test_a_template_can_loop_over_lines_and_frames(ask, tmp_path):
    (template := tmp_path / "mine.jinja").write_text(
        '{% for line in lines %}{{ frames("{time}:", until=line.start) }}[{{ line.start }}] {{ line.text }}'
        '{% endfor %}{{ frames("{time}:") }} {{ ask }} (A) x (B) y'
    )
    assert layout(ask(frames=2, prompt=template)[1]) == [
        "[20.0] Ann: one22.5:",
        22.5,
        "[24.4] Bob: two27.5:",
        27.5,
        "[40.0] Ann: three Who? (A) x (B) y",
    ]
    with pytest.raises(hsri_eval.InputError, match="takes no --video"):
        ask(video=True, prompt=template)


def test_a_questions_own_picture_is_sent_with_or_without_footage(ask):
    for frames in (0, 2):
        parts = ask(pictures=("blue",), frames=frames)[1].messages[-1].parts
        colours = [part.image.getpixel((0, 0)) for part in parts if isinstance(part, Picture)]
        assert colours == [(255, 0, 0)] * frames + [(0, 0, 255)]
    assert not ask(pictures=("blue",), control="options-only")[1].pictures
    run, request = ask(pictures=("torn",), frames=0)
    assert (request, run.outcomes[0].status) == (None, "failed")


def test_no_flow_task_is_shown_its_hidden_turn_or_shares_a_prefix_that_holds_it(demo_data, monkeypatch):
    requests = watch(monkeypatch)
    settings = {"tasks": "pre_condition,post_condition,rationale", "frames": 2, "max_side": 32, "limit": 4}
    run = hsri_eval.evaluate("hsri", "fake:", data=demo_data, interleave=True, extractor="rules", **settings)
    items = {item.id: item for item in run.items}
    flow = [request for request in requests if "condition" in request.id]
    assert len(flow) == 8
    for request in flow:
        item = items[request.id]
        text = request.messages[-1].text
        assert text.count(item.options[item.gold[0]]) == 1  # As an option.
        assert text.count(item.transcript) == 1
        assert item.transcript in request.prompt.opening


def test_each_of_several_videos_is_named_and_a_changed_picture_stops_a_run_from_continuing(monkeypatch, tmp_path):
    requests = watch(monkeypatch)
    for name, count in (("long", 6), ("short", 2)):
        (tmp_path / name).mkdir()
        for number in range(count):
            Image.new("RGB", (8, 8), "red").save(tmp_path / name / f"{number}.png")
    Image.new("RGB", (8, 8), "blue").save(tmp_path / "drawing.png")
    row = {"video": ["long", "short"], "image": "drawing.png", "question": "?", "options": ["x", "y"], "answer": "A"}
    settings = {"data": write_lines(tmp_path / "table.jsonl", [row]), "footage": tmp_path, "folder_fps": 1}
    settings |= {"fps": 1, "max_frames": 4, "extractor": "rules", "out": tmp_path / "out", "report": False}
    run = hsri_eval.evaluate("table", "fake:", **settings)
    assert layout(requests[0])[:6] == ["\nVideo 1:\n", 1, 4, "\nVideo 2:\n", 6, 7]
    assert "from 8.0 frames to 4.0" in str(run.scores.warnings)
    Image.new("RGB", (9, 9), "green").save(tmp_path / "drawing.png")
    with pytest.raises(hsri_eval.InputError, match="pictures of 1 have changed"):
        hsri_eval.evaluate("table", "fake:", **settings)


def test_lines_labels_and_shuffled_frames_stay_with_their_own_video(monkeypatch, tmp_path):
    requests = watch(monkeypatch)
    for name in "ab":
        (tmp_path / name).mkdir()
        (tmp_path / f"{name}.srt").write_text(f"1\n00:00:00,100 --> 00:00:00,300\nsaid in {name}\n")
        for number in range(4):
            Image.new("RGB", (8, 8), "red").save(tmp_path / name / f"{number}.png")
    row = {"video": ["a", "b"], "question": "?", "options": ["x", "y"], "answer": "A"}
    settings = {"data": write_lines(tmp_path / "table.jsonl", [row]), "footage": tmp_path, "folder_fps": 1}
    settings |= {"frames": 4, "extractor": "rules", "report": False, "interleave": True}
    hsri_eval.evaluate("table", "fake:", control="shuffled", **settings)
    assert times(requests[0]) == [3, 1, 7, 5]
    assert layout(requests[0])[3] == "\nVideo 2:\n(Video 2) said in b\n"
    write_template("table", template := tmp_path / "mine.jinja")
    template.write_text(template.read_text().replace('if timed else ""', 'if timed else "@{time}"'))
    hsri_eval.evaluate("table", "fake:", prompt=template, **settings)
    assert re.findall(r"@(\d\.\d)", requests[1].messages[-1].text) == ["1.0", "3.0", "1.0", "3.0"]


def test_one_frame_and_its_lead_in_count_as_not_shuffled(ask):
    run, request = ask(frames=1, lead_in=9, control="shuffled")
    assert times(request) == [15, 25]
    assert "cannot reorder" in str(run.scores.warnings)
