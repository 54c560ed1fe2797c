import pytest
from PIL import Image

import hsri_eval
from hsri_eval.report import plots
from hsri_eval.report.charts import radars, score_charts, sweep_charts
from hsri_eval.report.figures import save_figures


def drawn(axes, marker):
    return [(x, y) for line in axes.lines if line.get_marker() == marker for x, y in line.get_xydata().tolist()]


def test_a_sweep_writes_its_figures_even_where_a_name_is_a_broken_formula(swept):
    for name in ("sweep", "sweep-difference", "sweep-difference-2"):
        assert (swept.path / f"{name}.pdf").read_bytes().startswith(b"%PDF")
        with Image.open(swept.path / f"{name}.png") as picture:
            assert picture.format == "PNG" and picture.width > 1000


def test_the_curve_has_a_line_for_each_model_with_video_apart_and_no_control(swept):
    chart = sweep_charts(swept)[0]
    assert [(slot.asked, slot.sent) for slot in chart.slots] == [("0", "0.0"), ("2", "2.0"), ("video", "–")]
    figure = plots.draw_curves(chart, ["Invented."])
    (axes,) = figure.axes
    assert [(round(x), y) for x, y in drawn(axes, "o")] == [(0, 0), (1, 1), (2, 1)] * 2
    assert [chart.joins(line) for line in chart.panels[0].lines] == [[(0, 1)]] * 2
    assert chart.panels[0].level == pytest.approx(1 / 5)
    caption = " ".join(text.get_text() for text in figure.texts)
    assert "Sampler: nested" in caption and "Invented." in caption


def test_the_differences_are_split_by_source(swept):
    chart = sweep_charts(swept)[1]
    assert chart.series == ["all items", "non-verbal", "verbal"]
    assert [[estimate.value for estimate in line.values()] for line in chart.panels[0].lines] == [[1, 1]] * 3


def test_the_score_figure_draws_the_score_and_chance_and_marks_an_incomplete_run(mixed):
    chart = score_charts([mixed])[0]
    (axes,) = plots.draw_scores(chart, []).axes
    assert drawn(axes, "o") == [(pytest.approx(0.6), 0)] and drawn(axes, "|") == [(0.5, 0)]
    assert chart.series[0].endswith("(incomplete)")


def test_the_radar_leaves_a_gap_for_a_task_that_a_run_lacks(seen, swept):
    (chart,) = radars([seen, swept.runs[1]])
    assert chart.values == [[1.0] * 8, [None] * 4 + [1.0] + [None] * 3]
    assert [len(chart.edges(values)) for values in chart.values] == [8, 0]
    assert chart.spot(2, 1.0) == pytest.approx((1, 0))


def test_a_chart_says_when_overall_covers_only_some_tasks(demo_data, tmp_path):
    settings = {"data": demo_data, "extractor": "rules", "tasks": "detection,rationale"}
    (chart,) = score_charts([hsri_eval.evaluate("hsri", "baseline:first", tmp_path, **settings)])
    assert "overall: the mean of 2 of the 8 tasks." in chart.notes


def test_more_runs_than_colours_go_to_a_second_chart(seen):
    assert [len(chart.series) for chart in score_charts([seen] * 9)] == [8, 1]


def test_each_benchmark_gets_its_own_files(seen, mixed, tmp_path):
    saved = save_figures([seen, mixed], [], tmp_path / "new")
    names = [
        "hsri-accuracy",
        "hsri-radar",
        *(f"worldsense-{m}" for m in ("accuracy", "weighted_accuracy", "weighted_bias")),
    ]
    assert [path.name for path in saved] == [f"{name}.{form}" for name in names for form in ("png", "pdf")]
    assert set(saved) == set((tmp_path / "new").iterdir())
