from dataclasses import replace

import pytest
from support.fakes import gold_reply, stand_in

import hsri_eval
from hsri_eval.records import Estimate, Reply
from hsri_eval.report.summary import sweep_tables


@pytest.fixture(scope="module")
def sweep(demo_data, tmp_path_factory):
    items = {item.id: item for item in hsri_eval.load_items("hsri", data=demo_data)}

    class Scripted(hsri_eval.Model):
        takes = frozenset({"images"})

        def reply(self, request):
            name, item = self.settings.model.partition(":")[2], items[request.id]
            is_right = {"hurt": not request.view, "flat": True}.get(name, bool(request.view))
            wrong = next(f"({key})" for key in item.options if key not in item.gold)
            text = "" if name == "mute" else gold_reply(item) if is_right else wrong
            return Reply(text, model="served", input_tokens=1 if name == "blind" else 9000)

    models = [f"toy:{name}" for name in ("helped", "hurt", "flat", "mute", "blind")]
    settings = {"frames": "0,1", "data": demo_data, "tasks": "rationale", "extractor": "rules"}
    with pytest.MonkeyPatch.context() as patch:
        stand_in(patch, Scripted)
        return hsri_eval.sweep("hsri", models, tmp_path_factory.mktemp("verdicts"), report=False, **settings)


def table(sweep, title, model):
    return next(one for one in sweep_tables(sweep, verbose=True) if one.title.startswith(title) and model in one.title)


def with_figures(sweep, **changes):
    return replace(sweep, curves=[replace(sweep.curves[0], **changes)])


def answers(sweep, title="Do frames help? ·"):
    """By the model, or by the control."""
    return {row[-2].removeprefix("toy:"): row[-1] for row in table(sweep, title, "").texts}


@pytest.mark.parametrize(
    ("model", "answer"),
    [
        ("helped", "Frames help: +100.0"),
        ("hurt", "Frames hurt: -100.0"),
        ("flat", "No evidence that frames help: at best +0.0"),
        ("mute", "Could not be measured: 100.0% of replies chose no option."),
        ("blind", "Could not be measured: the server may have dropped the frames."),
    ],
)
def test_each_model_gets_one_answer(model, answer, sweep):
    assert answers(sweep)[model][: len(answer)] == answer


def test_a_doubt_stands_in_the_cell_of_its_figure(sweep):
    _, without, with_frames = table(sweep, "Accuracy", "blind").texts[1]
    assert "dropped the frames" in with_frames and "dropped" not in without


def test_windows_with_no_frame_stand_beside_the_answer(sweep):
    run = hsri_eval.load_run(sweep.runs[1].path)
    run.outcomes[0] = replace(run.outcomes[0], reply=replace(run.outcomes[0].reply, no_frames=True))
    changed = with_figures(sweep, runs=[sweep.runs[0], run, *sweep.runs[2:]])
    assert answers(changed)["helped"].endswith("Beware: 1 of 24 windows have no frame.")


def test_an_interval_that_misses_zero_without_a_star_gets_a_word(sweep):
    lucky = {"difference": Estimate(0.2, (0.01, 0.39)), "p": 0.04, "p_corrected": 0.12}
    points = [replace(p, contrast=p.contrast and replace(p.contrast, **lucky)) for p in sweep.points]
    changed = with_figures(sweep, points=points)
    assert table(changed, "Paired", "helped").texts[1][2] == "+20.0 [+1.0, +39.0]\ncould be luck: corrected p = 0.120"
    line = answers(changed)["helped"]
    assert line.startswith("No evidence") and "could be luck" in line
    assert "luck" not in " ".join(table(sweep, "Paired", "helped").notes)


def test_a_curve_that_rises_and_falls_is_told_whole(humped):
    said = answers(humped)["hump"]
    assert said.startswith("Frames help at some counts and hurt at others: +50.0")
    assert "with 1 frame" in said and "but -50.0" in said and "with 4 frames" in said
    assert "No difference is found with 2 frames." in said
    assert "From 1 to 4 frames, the score moves by -100.0" in said


def test_the_verdict_says_from_which_count_more_frames_add_nothing(scripted):
    shares = {"level": [0, 0.5, 1, 1], "rising": [0, 0.25, 0.5, 1], "sagging": [0, 1, 0.5, 0.5]}

    def share(name, request):
        return shares[name][min(3, len(request.view.pictures)) if request.view else 0]

    said = answers(scripted(hsri_eval.sweep, [f"toy:{name}" for name in shares], share, frames="0,1,2,3"))
    assert said["level"].startswith("Frames help:") and "More than 2 frames add nothing" in said["level"]
    assert "still rising at 3 frames" in said["rising"] and "nothing" not in said["rising"]
    assert said["sagging"].startswith("A few frames help, and more do worse:")


def test_a_gain_that_any_pictures_give_is_not_credited_to_these(fooled):
    said = answers(fooled)["fooled"]
    assert said.startswith("The gain does not come from these pictures: +75.0")
    assert "Another recording's frames do as well as the right ones: +0.0" in said


def test_each_control_has_its_own_answer(fooled):
    said = {control: text.partition(":")[0] for control, text in answers(fooled, "What do the controls say? ·").items()}
    assert said == {
        "shuffled": "Shuffled frames do no worse, as far as we can tell, with 2 frames",
        "other-recording": "Another recording's frames do no worse, as far as we can tell, with 2 frames",
        "no-transcript": "The pictures alone do no worse, as far as we can tell, with 2 frames",
        "options-only": "The model needs more than the options, against 2 frames",
        "rotated": "The choice never changes when the options move, with 2 frames",
    }


@pytest.mark.parametrize(
    ("decoy", "answer"),
    [
        ((Estimate(-0.7, (-0.8, -0.6)), 0.001), "Frames help:"),
        ((Estimate(-0.4, (-0.9, 0.1)), 0.2), "The gain may not come from these pictures:"),
    ],
)
def test_a_decoy_that_does_worse_or_cannot_be_told_apart_is_said_to(decoy, answer, fooled):
    moved = dict(zip(("difference", "p_corrected"), decoy, strict=True))
    points = [
        replace(p, contrast=replace(p.contrast, **moved)) if p.control == "other-recording" else p
        for p in fooled.points
    ]
    assert answers(with_figures(fooled, points=points))["fooled"].startswith(answer)


def test_a_control_or_a_breakdown_takes_nothing_from_another_result(fooled, scripted):
    plain = scripted(hsri_eval.sweep, "toy:fooled", lambda _, ask: 1 if ask.view else 0.25, frames="0,1,2")

    def tests(sweep):
        return {(p.setting, p.task, p.part): p.contrast for p in sweep.points if p.contrast and not p.control}

    assert tests(plain) == tests(fooled)
    first, second = (tests(plain)[f"frames-{count}", "overall", "all"] for count in (1, 2))
    assert first.p == second.p and first.p_corrected == pytest.approx(2 * first.p)


def test_a_control_says_when_the_gain_lies_at_another_count(scripted):
    def share(_, request):
        return 1 if request.view and len(request.view.pictures) == 1 else 0.25

    sweep = scripted(hsri_eval.sweep, "toy:a", share, frames="0,1,2", controls="other-recording", tasks="rationale")
    said = answers(sweep, "What do the controls say? ·")["other-recording"]
    assert said.startswith("Another recording's frames do no worse, as far as we can tell, with 2 frames:")
    assert "The gain is with 1 frame, where this control did not run." in said


def test_a_task_on_which_more_frames_do_worse_than_fewer_is_named(scripted):
    def share(_, request):
        return 0.25 if not request.view else 0.5 if len(request.view.pictures) > 1 and "/rat" in request.id else 1

    said = answers(scripted(hsri_eval.sweep, "toy:a", share, frames="0,1,2", tasks="rationale,detection"))["a"]
    assert said.endswith("rises on every one; and it falls from fewer frames to more on rationale.")


def test_tasks_that_go_opposite_ways_are_named(scripted):
    def share(_, request):
        return bool(request.view) == request.id.endswith("rationale")

    said = answers(scripted(hsri_eval.sweep, "toy:a", share, frames="0,1", tasks="rationale,detection"))["a"]
    assert said.startswith("No evidence") and said.endswith("the score rises on rationale; and it falls on detection.")
