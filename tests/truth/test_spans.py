"""Invented recordings whose errors are known, and a model whose hits, misses and false alarms are scripted.

The study mixes `find_errors` with a multiple-choice task and a sweep over rates.
"""

import json
import random
from collections import Counter
from functools import partial
from typing import NamedTuple

import pytest
from PIL import Image
from support.fakes import write_release
from truth.oracle import spans as oracle
from truth.oracle.statistics import Observation, difference_of_runs, mean, share

import hsri_eval

TASK, CHOICE = "find_errors", "attribute"
RATES = {0: 0.25, 0.05: 0.55, 0.1: 0.9}
"""The chance that the model points at an agreed error, by the frames a second that it is shown."""
RECALLS = {
    "recall_emotions": "Emotions",
    "recall_intention": "Intention",
    "recall_verbal": "Verbal",
    "recall_non_verbal": "Non-Verbal",
}
EMPTY, UNREADABLE = "", "Somewhere around the middle."
ROBOT_TURNS, TEN_WORDS = (6, 21, 36), "I have ten words to say to you right now."


class Mark(NamedTuple):
    start: float
    end: float
    labels: tuple[str, str]
    by: str
    is_error: bool = True


class Recording(NamedTuple):
    name: str
    minutes: int
    marks: list[Mark]

    def errors(self, *by):
        return [mark for mark in self.marks if mark.is_error and mark.by in by]


def invent(name):
    """Marks of every kind: short, long, across an edge, by one annotator, and of competence."""
    draw, marks = random.Random(name), []
    minutes = draw.choice([2, 3])

    def add(start, length, by, is_error=True):
        labels = draw.choice(["Emotions", "Intention"]), draw.choice(["Verbal", "Non-Verbal"])
        marks.append(Mark(start, start + length, labels, by, is_error))

    for minute in range(0, 60 * minutes, 60):
        kind = draw.choice(["busy", "busy", "busy", "long", "calm"])
        for start in (9, 20, 35) if kind == "busy" else ():
            add(minute + start, draw.choice([0.4, 5, 6]), draw.choice(["AB", "AB", "A", "B"]))
        if kind == "long":
            add(minute + 10, 25, "AB")
        add(minute + 46, 4, "AB", is_error=False)
        if minute + 60 < 60 * minutes and draw.random() < 0.4:
            add(minute + 56, draw.choice([4.6, 7]), "AB")
    return Recording(name, minutes, marks)


RECORDINGS = {name: invent(name) for name in (f"P{n % 8:02}_s00{n // 8}-001" for n in range(11))}
STRETCHES = [(one, (60 * n, 60 * n + 60)) for one in RECORDINGS.values() for n in range(one.minutes)]


def by_second_annotator(mark):
    """The second annotator ends an agreed mark a second later."""
    return mark._replace(end=mark.end + (mark.by == "AB"))


def as_row(recording):
    def cell(mark):
        attribute, source = mark.labels
        times = {"start": mark.start, "end": mark.end}
        return repr(
            {"timestamp": times, "error": mark.is_error, "attribute": {attribute: True}, "source": {source: True}}
        )

    turns = [
        f"{speaker}: (00:{minute:02}:{second:02}) {words}"
        for minute in range(recording.minutes)
        for start in ROBOT_TURNS
        for speaker, second, words in (("User A", start - 2, "Hello."), ("AI Agent", start, TEN_WORDS))
    ]
    # One word and the margin of five seconds bring the recording to a whole minute.
    turns.append(f"User A: (00:{recording.minutes - 1:02}:54) Bye.")
    return {
        "ID": recording.name,
        "transcript": "\n".join(turns),
        "Annotations_A": [cell(mark) for mark in recording.marks if "A" in mark.by],
        "Annotations_B": [cell(by_second_annotator(mark)) for mark in recording.marks if "B" in mark.by],
        "framerate": 0.5,
        "frame_paths": [f"stills/{number:04}.png" for number in range(30 * recording.minutes)],
    }


def write_recordings(folder, recordings):
    (folder / "stills").mkdir(parents=True)
    for number in range(90):
        Image.new("RGB", (8, 8), (2 * number, 0, 0)).save(folder / "stills" / f"{number:04}.png")
    return write_release(folder, [*map(as_row, recordings)])


def scripted(recording, stretch, skill):
    """The spans that the model gives, or the words of a reply that has none to read."""
    draw, (first, last) = random.Random(f"{recording.name} {stretch} {skill}"), stretch
    if draw.random() < 0.15:
        return draw.choice([EMPTY, UNREADABLE])
    spans = []
    for mark in recording.errors("AB", "A", "B"):
        start, end = max(mark.start, first), min(mark.end, last)
        if start < end and draw.random() < skill:
            late = draw.choice([0, 0, 0.4, 3.2]) if end + 4 < last else 0
            spans += [(start, end), (start + late, end + late + 0.2)][draw.random() < 0.85 :]
    mistakes = [(first + 46, first + 50), (first + 30, first + 27), (last + 70, last + 75)]
    return [(round(start, 1), round(end, 1)) for start, end in spans + [m for m in mistakes if draw.random() < 0.15]]


class Finder(hsri_eval.Model):
    takes = frozenset({"images"})

    def reply(self, request):
        if request.options:
            return hsri_eval.Reply("(A)")
        _, name, times, _ = request.id.split("/")
        stretch = tuple(round(float(time)) for time in times.split("-"))
        frames = len(request.view.pictures) if request.view else 0
        spans = scripted(RECORDINGS[name], stretch, [*RATES.values()][(frames > 0) + (frames > 4)])
        if isinstance(spans, str):
            return hsri_eval.Reply(spans)
        return hsri_eval.Reply("\n".join(f"{start} to {end}" for start, end in spans) or "none")


def tallies(answer):
    """`answer(recording, stretch)` gives spans, or the words of a reply that has none."""
    answers = ((one, stretch, answer(one, stretch)) for one, stretch in STRETCHES)
    return [
        oracle.tally([] if isinstance(spans, str) else spans, one.errors("AB"), one.errors("A", "B"), stretch)
        for one, stretch, spans in answers
    ]


def rows(counted, ratio):
    return [
        Observation(part, f"{one.name} {stretch}", one.name.partition("_")[0], size=whole)
        for (one, stretch), (part, whole) in zip(STRETCHES, map(ratio, counted), strict=True)
    ]


def second_annotators_spans(recording, stretch):
    marks = map(by_second_annotator, recording.errors("AB", "B"))
    cut = ((max(mark.start, stretch[0]), min(mark.end, stretch[1])) for mark in marks)
    return [(start, end) for start, end in cut if start < end]


TRUE = {rate: tallies(partial(scripted, skill=skill)) for rate, skill in RATES.items()}


@pytest.fixture(scope="module")
def sweep(tmp_path_factory):
    folder = tmp_path_factory.mktemp("spans")
    data = write_recordings(folder / "data", RECORDINGS.values())
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("hsri_eval.api.publishing.save_figures", lambda *given: [])
        settings = {"tasks": [TASK, CHOICE], "frames": [0], "fps": [0.05, 0.1], "extractor": "rules"}
        return hsri_eval.sweep("hsri", Finder, folder / "sweep", data=data, **settings)


@pytest.fixture(scope="module")
def runs(sweep):
    return dict(zip(RATES, sorted(sweep.runs, key=lambda run: run.scores.mean_frames_sent or 0), strict=True))


def saved(run):
    return json.loads((run.path / "scores.json").read_text())


@pytest.mark.parametrize("rate", RATES)
def test_a_run_saves_the_true_pooled_figures_and_their_intervals(runs, rate):
    section, true = saved(runs[rate])["tasks"][TASK], TRUE[rate]
    assert all(map(any, zip(*true, strict=True))), "the script must give every kind of mark"
    ratios = {"event_f1": oracle.f1, "event_precision": oracle.precision, "event_recall": oracle.recall}
    ratios |= {name: partial(oracle.recall, label=label) for name, label in RECALLS.items()}
    assert section["metrics"].keys() == {*ratios, "false_alarms_a_minute"}
    for name, ratio in ratios.items():
        figure, found = share(rows(true, ratio)), section["metrics"][name]
        assert [found["value"], *found["ci95"]] == pytest.approx([figure.value, *figure.interval]), name
    false_alarms = sum(tally.false_alarms for tally in true)
    replies = Counter(str(scripted(*stretch, RATES[rate])) for stretch in STRETCHES)
    minutes = len(STRETCHES) - replies[EMPTY] - replies[UNREADABLE]
    assert section["metrics"]["false_alarms_a_minute"]["value"] == pytest.approx(false_alarms / minutes)
    counts = section["n"], section["counts"]["no_answer"], section["counts"]["undecided"]
    assert counts == (len(STRETCHES), replies[EMPTY], replies[UNREADABLE])


def test_the_baselines_are_scored_as_a_model_would_be(runs):
    guesses = {
        "always_none": lambda _, stretch: [],
        "whole_stretch": lambda _, stretch: [stretch],
        "every_robot_turn": lambda _, stretch: [(stretch[0] + start, stretch[0] + start + 4) for start in ROBOT_TURNS],
        "second_annotator_(inflated)": second_annotators_spans,
    }
    true = {name: mean(rows(tallies(guess), oracle.f1)) for name, guess in guesses.items()}
    assert saved(runs[0])["tasks"][TASK]["baselines"] == pytest.approx(true)


def test_the_overall_score_weighs_event_f1_and_accuracy_alike(runs):
    marks = [mark for one in RECORDINGS.values() for mark in one.marks if mark.by == "AB"]
    accuracy = sum("Emotions" in mark.labels for mark in marks) / len(marks)
    scores = saved(runs[0.1])
    assert scores["tasks"][CHOICE]["metrics"]["accuracy"]["value"] == pytest.approx(accuracy)
    event_f1 = mean(rows(TRUE[0.1], oracle.f1))
    assert scores["overall"]["metrics"]["mean_score"]["value"] == pytest.approx((event_f1 + accuracy) / 2)


@pytest.mark.parametrize("rate", [0.05, 0.1])
def test_a_sweep_and_a_comparison_give_the_true_paired_difference(sweep, runs, rate):
    true = difference_of_runs([(rows(TRUE[0], oracle.f1), rows(TRUE[rate], oracle.f1))], step=1.0)
    [comparison] = hsri_eval.compare([runs[0].path, runs[rate].path])
    of_sweep = [point.contrast for point in sweep.points if point.folder == runs[rate].path and point.part == "all"]
    for contrasts in (comparison.contrasts, of_sweep):
        [found] = [contrast for contrast in contrasts if contrast.task == TASK]
        figures = found.difference.value, *found.difference.ci95, found.p
        assert figures == pytest.approx((true.value, *true.interval, true.p), abs=1e-6)


def test_the_timelines_draw_the_marks_that_were_scored(sweep):
    page = (sweep.path / "report.html").read_text(encoding="utf-8")
    data = json.loads(page.partition('id="timeline-data">')[2].partition("</script>")[0])
    drawn = Counter(
        data["styles"][kind]["name"]
        for recording in data["recordings"]
        for _, stretches in recording["runs"]
        for _, _, _, marks, *_ in stretches
        for kind, *_ in marks
    )
    true = [tally for counted in TRUE.values() for tally in counted]
    assert drawn["hit"] == drawn["found"] == sum(len(tally.found) for tally in true)
    assert drawn["miss"] == sum(len(tally.missed) for tally in true)
    assert drawn["excused"] == sum(tally.excused for tally in true)
    assert drawn["false alarm"] + drawn["reversed"] + drawn["outside"] == sum(tally.false_alarms for tally in true)
