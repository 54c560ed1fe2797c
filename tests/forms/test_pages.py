import base64
import csv
import io
import json
import re
from itertools import permutations

import av
import pytest
from PIL import Image

import hsri_eval


def questions_on(page):
    return json.loads(re.search(r'type="application/json">(.*?)</script>', page.read_text())[1])["questions"]


def content(url):
    return io.BytesIO(base64.b64decode(url.partition(",")[2]))


def test_a_page_shows_the_words_and_frames_that_a_model_gets(demo_data, tmp_path):
    got = {}

    class Recorder(hsri_eval.Model):
        takes = frozenset({"images"})

        def reply(self, request):
            got[request.id] = request.messages
            return hsri_eval.Reply("(A)")

    flags = {"data": demo_data, "frames": 2, "max_side": 48, "limit": 1, "system": "Be fair.", "interleave": True}
    forms = hsri_eval.form("hsri", tmp_path / "forms", people=2, **flags)
    hsri_eval.evaluate("hsri", Recorder, tmp_path / "run", extractor="rules", report=False, **flags)
    for page, ids in zip(forms.pages, forms.item_ids, strict=True):
        for question, name in zip(questions_on(page), ids, strict=True):
            shown = [
                [text if kind == "text" else Image.open(content(text)).size for kind, text in message]
                for message in question["messages"]
            ]
            assert shown == [[p if isinstance(p, str) else p.size for p in message.parts] for message in got[name]]


def test_a_page_names_no_item_task_or_recording_and_says_that_it_is_gated(demo_data, tmp_path):
    forms = hsri_eval.form("hsri", tmp_path / "forms", people=4, data=demo_data, frames=0)
    items = {item.id: item for item in hsri_eval.load_items("hsri", data=demo_data)}
    for page, ids in zip(forms.pages, forms.item_ids, strict=True):
        text = page.read_text()
        assert "release is gated" in text and len(ids) > 1
        assert not [word for name in ids for word in (name, items[name].footage, "_condition", "gold") if word in text]
        for one, other in permutations([items[name] for name in ids], 2):
            assert one.footage != other.footage or one.clip.end <= other.clip.start or other.clip.end <= one.clip.start
            if one.task in ("pre_condition", "post_condition", "rationale", "correction"):
                assert one.options[one.gold[0]] not in "\n".join([other.question, *other.options.values()])


def test_a_page_is_the_same_whatever_the_gold_but_for_its_opaque_ids(tmp_path):
    pages = []
    for gold in "AB":
        with (tmp_path / "quiz.csv").open("w", newline="") as file:
            rows = [[f"q{n}", f"Question {n}?", f"left {n}", f"right {n}", gold] for n in range(6)]
            csv.writer(file).writerows([["video", "question", "A", "B", "answer"], *rows])
        [page] = hsri_eval.form("table", tmp_path / gold, people=1, data=tmp_path / "quiz.csv", frames=0).pages
        pages.append(re.sub(r'"id": "\w+"', "", page.read_text()))
    assert pages[0] == pages[1] and "right 5" in pages[0]


def test_a_clip_is_a_video_with_no_sound(demo_data, tmp_path):
    flags = {"data": demo_data, "video": True, "max_frames": 2, "max_side": 48}
    [page] = hsri_eval.form("hsri", tmp_path / "forms", people=1, per_person=1, **flags).pages
    [url] = [url for kind, url in questions_on(page)[0]["messages"][0] if kind == "video"]
    with av.open(content(url)) as clip:
        assert [stream.type for stream in clip.streams] == ["video"]


def test_more_people_leave_the_earlier_pages_as_they_were(demo_data, tmp_path):
    few, more = (hsri_eval.form("hsri", tmp_path / str(n), people=n, data=demo_data, frames=0) for n in (1, 2))
    assert few.pages[0].read_text() == more.pages[0].read_text()


def test_the_command_says_how_many_people_cover_the_items(cli, tmp_path):
    rows = [f"q{n},Question {n}?,left {n},right {n},A" for n in range(13)]
    (tmp_path / "quiz.csv").write_text("\n".join(["video,question,A,B,answer", *rows]))
    flags = ["--data", tmp_path / "quiz.csv", "--people", 2, "--per-person", 5, "--out", tmp_path / "forms"]
    done = cli("form", "table", "--frames", 0, *flags)
    assert done.code == 0 and "9 of the 13 items, and 1 of those" in done.err and "--people 3 to cover" in done.err
    assert "may hold someone's work" in cli("form", "table", "--frames", 0, *flags).err


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"tasks": "detection,find_errors"}, "find_errors asks for spans of time"),
        ({"method": "likelihood"}, "--method generate"),
        ({"circular": True}, "Leave out --circular"),
        ({"video": True, "fps": 1}, "only one of the two"),
        ({"people": 0}, "--people must be"),
        ({"per_person": 0}, "--per-person must be"),
    ],
)
def test_what_people_cannot_answer_is_refused(demo_data, tmp_path, settings, message):
    with pytest.raises(hsri_eval.InputError, match=message):
        hsri_eval.form("hsri", tmp_path / "forms", data=demo_data, **{"people": 1} | settings)
    assert not (tmp_path / "forms").exists()
