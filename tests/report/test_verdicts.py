from dataclasses import replace

import pytest
from support.fakes import gold_reply, stand_in

import hsri_eval
from hsri_eval.records import Estimate, Reply
from hsri_eval.report.contrast_tables import sweep_tables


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
        patch.setattr("hsri_eval.api.publishing.save_figures", lambda *arguments: [])
        return hsri_eval.sweep("hsri", models, tmp_path_factory.mktemp("verdicts"), **settings)


def table(sweep, title, model):
    return next(one for one in sweep_tables(sweep) if one.title.startswith(title) and model in one.title)


@pytest.mark.parametrize(
    ("model", "answer"),
    [
        ("helped", "Frames help: +100.0"),
        ("hurt", "No evidence that frames help: they lower the score, by -100.0"),
        ("flat", "No evidence that frames help: at best +0.0"),
        ("mute", "Could not be measured: 100% of replies could not be read."),
        ("blind", "Could not be measured: the server may have dropped the frames."),
    ],
)
def test_each_task_gets_one_line(model, answer, sweep):
    [(task, line)] = table(sweep, "Do frames help?", model).texts
    assert (task, line[: len(answer)]) == ("rationale", answer)


def test_a_doubt_stands_in_the_cell_of_its_figure(sweep):
    _, without, with_frames = table(sweep, "Accuracy", "blind").texts[1]
    assert "dropped the frames" in with_frames and "dropped" not in without


def test_windows_with_no_frame_stand_beside_the_answer(sweep):
    run = hsri_eval.load_run(sweep.runs[1].path)
    run.outcomes[0] = replace(run.outcomes[0], reply=replace(run.outcomes[0].reply, no_frames=True))
    changed = replace(sweep, runs=[sweep.runs[0], run, *sweep.runs[2:]])
    assert table(changed, "Do frames", "helped").texts[0][1].endswith("Beware: 1 of 24 windows have no frame.")


def test_an_interval_that_misses_zero_without_a_star_gets_a_word(sweep):
    lucky = {"difference": Estimate(0.2, (0.01, 0.39)), "p": 0.04, "p_corrected": 0.12}
    points = [replace(p, contrast=p.contrast and replace(p.contrast, **lucky)) for p in sweep.points]
    changed = replace(sweep, points=points)
    assert table(changed, "Paired", "helped").texts[1][2] == "+20.0 [+1.0, +39.0]\ncould be luck: corrected p = 0.120"
    line = table(changed, "Do frames", "helped").texts[0][1]
    assert line.startswith("No evidence") and "could be luck" in line
    assert "luck" not in " ".join(table(sweep, "Paired", "helped").notes)
