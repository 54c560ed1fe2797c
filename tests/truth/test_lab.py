"""A lab's folder whose every mark is known, through `describe` and a run."""

import pytest
from support.fakes import replay
from support.videos import write_video

import hsri_eval

SUBTITLES = "1\n00:00:00,000 --> 00:00:02,000\nUser A: Hello.\n\n2\n00:01:38,000 --> 00:01:40,000\nRobot: Bye.\n"
AGREED = {10: "Emotions", 30: "Emotions", 50: "Engagement"}
RECORDINGS = 6


@pytest.fixture
def folder(tmp_path):
    """Each participant has two recordings of 100 s. Only Ann marks the error at 70 s, and her 700 is mistyped."""
    rows = ["recording,participant,annotator,start,end,error,attribute,rationale,correction"]
    for number in range(RECORDINGS):
        write_video(tmp_path / f"r{number}.mp4", frames=100, rate=1, size=(16, 16))
        (tmp_path / f"r{number}.srt").write_text(SUBTITLES)
        for who, marks in {"Ann": AGREED | {70: "Intention", 700: "Intention"}, "Bob": AGREED}.items():
            rows += [f"r{number},P{number // 2},{who},{at},{at + 5},yes,{name},," for at, name in marks.items()]
    (tmp_path / "annotations.csv").write_text("\n".join(rows))
    return tmp_path


def test_the_description_has_the_true_counts_and_kappa(folder):
    figures = hsri_eval.describe("hsri", data=folder, tasks="attribute").recordings.overall
    assert (figures.recordings, figures.participants, figures.marks) == (RECORDINGS, 3, 7 * RECORDINGS)
    assert figures.hours == pytest.approx(100 * RECORDINGS / 3600)
    assert (figures.agreement.pairs, figures.agreement.unpaired_marks) == (3 * RECORDINGS, RECORDINGS)
    by_chance = 0.20 * 0.15 + 0.80 * 0.85
    assert figures.agreement.by_second["error"].kappa == pytest.approx((0.95 - by_chance) / (1 - by_chance))


def test_a_run_scores_the_agreed_marks_alone(folder, tmp_path_factory):
    items = hsri_eval.load_items("hsri", data=folder, tasks="attribute")
    assert sorted(item.clip.start for item in items) == sorted([*AGREED] * RECORDINGS)
    assert len({item.cluster for item in items}) == 3
    out = tmp_path_factory.mktemp("out")
    model = replay(out / "replies.jsonl", {item.id: "Emotions" for item in items})
    run = hsri_eval.evaluate("hsri", model, out / "run", data=folder, tasks="attribute", frames=0, report=False)
    assert run.score == pytest.approx(2 / 3)
