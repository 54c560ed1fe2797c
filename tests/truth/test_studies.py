"""Fixed studies that between them meet every case, since Hypothesis draws other examples as it and the code change."""

from dataclasses import replace

import pytest
from truth import census
from truth.checks.curves import check_curve
from truth.checks.grids import check_grid
from truth.checks.runs import check_run
from truth.checks.sweeps import check_sweep
from truth.checks.tables import check_table
from truth.studies import CurveStudy, GridStudy, Job, RunStudy, SweepStudy, TableStudy
from truth.world import CHOICE, CLOSENESS, F1, Habits, Subject, World, questions

POOLED = World((30, 20, 14, 12, 10, 8, 5, 3), (4, 3), lists_right_option_twice=True)
BALANCED = World((30, 20, 14, 12, 10, 8, 5, 3), (5, 3), tasks_weigh_alike=True, lists_right_option_twice=True)
LARGE = World((24, 20, 18, 16, 16, 14, 12, 10, 8, 6), (4, 3), tasks_weigh_alike=True)
CARELESS = Habits(0.6, refuses=0.1, rambles=0.15)
ESTIMATES = World((30, 20, 14, 12, 10, 8, 5, 3), (2, 2), tasks_weigh_alike=True, headlines=(CLOSENESS, CLOSENESS))
EVENTS = World((30, 20, 14, 12, 10, 8, 5, 3), (2, 2), headlines=(F1, F1))
MIXED = World((24, 20, 18, 16, 16, 14, 12, 10), (2, 4, 2), headlines=(F1, CHOICE, CLOSENESS))
WORDY = Habits(0.6, refuses=0.05, rambles=0.1, runs_on=0.2)
NO_EVENTS = tuple(name for name, question in questions(EVENTS, 0).items() if question.right == ())
CHECKS = {
    RunStudy: check_run,
    TableStudy: check_table,
    SweepStudy: check_sweep,
    GridStudy: check_grid,
    CurveStudy: check_curve,
}


def job(name, habits, *, draw=0, fails_on=(), **flags):
    return Job(Subject(name, ((0, habits),), draw, fails_on), **flags)


def curve(habits, **flags):
    return Job(Subject("ada", tuple(habits.items())), **flags)


RIVALS = tuple(
    job(name, Habits(skill, rambles=0.05)).subject for name, skill in {"ada": 0.3, "bo": 0.9, "cy": 0.8}.items()
)
STUDIES = {
    "flags of a server, in shards": (
        GridStudy(POOLED, Job(RIVALS[0], shards=2, forecasts=True), "vllm_args", RIVALS),
        {"grid over vllm_args", "shards", "dry run"},
    ),
    "adapters on one base, in rotations": (
        GridStudy(BALANCED, Job(RIVALS[0], circular=True, forecasts=True), "adapter", RIVALS),
        {"grid over adapter", "circular", "dry run"},
    ),
    "a gateway's faults, in rotations and shards": (
        RunStudy(POOLED, Job(Subject("ada", ((0, WORDY),), mislabels=True), circular=True, shards=2, rescored=True)),
        {"mislabelled replies", "cut off before a choice", "cut off after a choice", "circular", "rescoring"},
    ),
    "rotations in shards of a run that grows": (
        RunStudy(BALANCED, job("ada", CARELESS, circular=True, shards=2, grows=True, limit=25, forecasts=True)),
        {"circular", "shards", "growth", "limit", "tasks that weigh alike", "right option twice"},
    ),
    "votes continued after a budget": (
        RunStudy(POOLED, job("ada", CARELESS, repeats=5, budget=60, resumes=True, split="test")),
        {"repeats", "continued after a budget", "split", "pooled items", "refusals", "undecided replies"},
    ),
    "likelihoods stopped by a budget": (
        RunStudy(BALANCED, job("ada", CARELESS, likelihood=True, budget=70)),
        {"likelihood", "stopped by a budget", "tie between twins"},
    ),
    "an unreadable run closed without its failures": (
        RunStudy(POOLED, job("ada", Habits(0.9, rambles=0.7), fails_on=("p0-1", "p7-0"), rescored=True)),
        {"mostly undecided", "rescoring", "closed without failed items"},
    ),
    "a perfect score on few participants": (
        RunStudy(POOLED, job("ada", Habits(1.0), only=tuple(questions(POOLED, 0))[55:90], tasks=("gaze",))),
        {"only", "some tasks", "no interval", "score of 0 or 100"},
    ),
    "close rivals with undecided replies": (
        TableStudy(
            LARGE,
            (
                job("ada", Habits(0.3)),
                job("bo", Habits(0.7, rambles=0.25), draw=1),
                job("cy", Habits(0.45, rambles=0.1), draw=2),
                job("di", Habits(0.95), draw=3, limit=30),
            ),
            against=0,
        ),
        {"star", "no star", "star on shared items", "star lost to Holm", "dagger on a test", "dagger on a rank"},
    ),
    "ties among runs that have a rank and runs that have none": (
        TableStudy(
            BALANCED,
            (
                job("ada", CARELESS, draw=21),
                job("bo", CARELESS, draw=21),
                job("cy", CARELESS, draw=27),  # It scores 43.88, and the first two 43.94.
                job("di", Habits(1.0), control="rotated"),
                job("ed", Habits(1.0), fails_on=("p1-1",)),
                job("flo", Habits(1.0), tasks=("gaze",)),
            ),
        ),
        {"tie", "tie only as printed", "dagger on bold", "no rank", "control", "failed items"},
    ),
    "votes over sampling seeds": (
        TableStudy(POOLED, (job("ada", CARELESS, repeats=3), job("bo", Habits(0.9), repeats=3)), 0, "sampling_seed"),
        {"mean over sampling_seed"},
    ),
    "rotations over seeds": (
        TableStudy(
            BALANCED,
            (job("ada", CARELESS, circular=True), job("bo", Habits(0.2), circular=True)),
            1,
            "seed",
            cells="sd",
            by_setting=True,
        ),
        {"mean over seed"},
    ),
    "seeds that share only some of their items": (
        TableStudy(POOLED, (job("ada", CARELESS, limit=25), job("bo", Habits(0.9), limit=25)), 0, "seed"),
        {"mean over seed", "limit"},
    ),
    "probabilities that fall outside the keys": (
        TableStudy(
            POOLED,
            (job("ada", Habits(0.9, rambles=0.3), likelihood=True), job("bo", Habits(0.6), likelihood=True)),
            against=1,
            cells="interval",
        ),
        {"likelihood", "undecided replies"},
    ),
    "refusals of one task without frames": (
        SweepStudy(
            LARGE,
            curve({0: Habits(0.3, on_first_task=Habits(0.3, refuses=0.6)), 1: Habits(0.95), 4: Habits(0.5)}),
        ),
        {"Could not be measured", "fall under a withheld verdict", "A few frames help, and more do worse"},
    ),
    "refusals that pass for a gain in probability": (
        SweepStudy(LARGE, curve({0: Habits(0.8, refuses=0.4), 2: Habits(0.8)}, likelihood=True)),
        {"Frames help", "dagger on a verdict"},
    ),
    "frames that hurt one task": (
        SweepStudy(LARGE, curve({0: Habits(0.5), 2: Habits(0.5, on_first_task=Habits(0.05))}, shards=2, rescored=True)),
        {"Frames hurt", "No evidence that frames help", "verdict without a dagger"},
    ),
    "a plateau with replies that could not be read": (
        SweepStudy(
            LARGE,
            curve(
                {
                    0: Habits(0.05),
                    1: Habits(0.9, rambles=0.02, on_first_task=Habits(0.95)),
                    4: Habits(0.9, rambles=0.02, on_first_task=Habits(0.95, rambles=0.35)),
                }
            ),
        ),
        {"more frames add nothing", "dagger on a step"},
    ),
    "refusals that could hide a gain": (
        SweepStudy(LARGE, curve({0: Habits(0.05), 1: Habits(0.6), 4: Habits(0.95, refuses=0.1, rambles=0.25)})),
        {"gain that could be hidden"},
    ),
    "runs that each lack a task of the other": (
        TableStudy(POOLED, (job("ada", CARELESS, tasks=("gaze",)), job("bo", CARELESS, tasks=("speech",)))),
        {"no rank"},
    ),
    "a rise and then a fall": (
        SweepStudy(
            LARGE,
            curve(
                {
                    0: Habits(0.5),
                    1: Habits(0.6, on_first_task=Habits(1.0)),
                    4: Habits(0.25, on_first_task=Habits(0.0)),
                }
            ),
        ),
        {"Frames help at some counts and hurt at others", "More frames do worse than fewer"},
    ),
    "samples of estimates in shards, reported later": (
        RunStudy(ESTIMATES, job("ada", WORDY, repeats=3, shards=2, grows=True, defers_report=True, forecasts=True)),
        {"mean of fractional scores", "cut off under a scorer", "empty answer", "report put off", "dry run"},
    ),
    "samples of a ratio continued after a budget": (
        RunStudy(EVENTS, job("ada", WORDY, repeats=2, budget=50, resumes=True, split="test", forecasts=True)),
        {"pooled ratio", "repeats", "continued after a budget", "dry run"},
    ),
    "mixed tasks closed without their failures": (
        RunStudy(MIXED, job("ada", WORDY, repeats=3, limit=30, fails_on=("p0-0", "p0-1", "p1-2"), rescored=True)),
        {"mixed headlines", "cut off before a choice", "cut off after a choice", "closed without failed items"},
    ),
    "a ratio with nothing to count": (
        TableStudy(
            EVENTS,
            (job("ada", Habits(0.8)), job("bo", Habits(1.0, refuses=1.0), only=NO_EVENTS), job("cy", WORDY, draw=1)),
            against=0,
        ),
        {"ratio with nothing to count", "no rank"},
    ),
    "rivals on mixed tasks": (
        TableStudy(
            MIXED,
            (
                job("ada", Habits(0.2)),
                job("bo", Habits(0.85, rambles=0.1), draw=1),
                job("cy", Habits(0.75), draw=2, limit=25),
                job("di", Habits(1.0), tasks=("speech",)),
                job("ed", Habits(1.0), tasks=("gaze", "timing")),
            ),
            against=0,
        ),
        {"mixed headlines", "star", "star on shared items", "no rank"},
    ),
    "ratios over seeds": (
        TableStudy(EVENTS, (job("ada", WORDY, limit=25), job("bo", Habits(0.95), limit=25)), 0, "seed"),
        {"pooled ratio", "mean over seed", "star"},
    ),
    "mixed tasks over sampling seeds": (
        TableStudy(MIXED, (job("ada", WORDY, repeats=2), job("bo", Habits(0.95), repeats=2)), 0, "sampling_seed"),
        {"mixed headlines", "mean over sampling_seed", "star"},
    ),
    "rates over seeds, with the lines among the frames": (
        CurveStudy(
            POOLED,
            curve({0: Habits(0.1), 3: Habits(0.4, rambles=0.05), 15: Habits(0.95)}),
            "fps",
            ((0.2, 3), (1, 15), (2, 15)),
            seeds=2,
            has_words_alone=True,
            interleaves=True,
        ),
        {"curve over fps", "verdict over seeds", "cells that are the same", "interleaved lines", "{More} help"},
    ),
    "caps on a rate, foretold": (
        CurveStudy(
            LARGE,
            curve({2: Habits(0.2), 4: Habits(0.95), 15: Habits(0.3)}, forecasts=True),
            "max_frames",
            ((30, 15), (2, 2), (4, 4), (15, 15)),
            flags=("--fps=1",),
        ),
        {"curve over max_frames", "cells that are the same", "The score rises and falls"},
    ),
    "a lead-in that hurts one task": (
        CurveStudy(
            replace(LARGE, clip_start=9.0),
            curve({2: Habits(0.7, rambles=0.4, on_first_task=Habits(0.9)), 4: Habits(0.3, on_first_task=Habits(0.1))}),
            "lead_in",
            ((0, 2), (6, 4), (9, 4)),
            flags=("--frames=2",),
        ),
        {"curve over lead_in", "{More} hurt", "No evidence that {more} help", "dagger on a trend"},
    ),
    "frames on mixed tasks, reported later": (
        SweepStudy(
            MIXED,
            curve({0: Habits(0.1, runs_on=0.2), 1: Habits(0.9), 4: WORDY}, defers_report=True, forecasts=True),
        ),
        {"mixed headlines", "report put off", "dry run", "A few frames help, and more do worse"},
    ),
}


@pytest.mark.parametrize("name", STUDIES)
def test_every_output_of_a_study_tells_the_truth(open_session, name):
    study, cases = STUDIES[name]
    met = CHECKS[type(study)](open_session(study), study)
    assert cases <= met


def test_the_studies_meet_every_case():
    assert set().union(*(cases for _, cases in STUDIES.values())) == census.CASES
