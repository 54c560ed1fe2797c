import csv
import json

import pytest
from playwright.sync_api import expect

import hsri_eval

pytestmark = pytest.mark.real


@pytest.fixture
def page(chromium):
    """The test fails if a form logs an error or asks the network for anything."""
    page, trouble = chromium.new_page(viewport={"width": 375, "height": 700}), []
    page.on("console", lambda message: trouble.append(message.text))
    page.on("pageerror", lambda error: trouble.append(error))
    page.on("request", lambda request: request.url.startswith(("file:", "data:", "blob:")) or trouble.append(request))
    yield page
    page.close()
    assert trouble == []


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def save(page, folder):
    with page.expect_download() as saving:
        press(page, "Enter")
    path = folder / saving.value.suggested_filename
    saving.value.save_as(path)
    return json.loads(path.read_text())


def test_two_forms_filled_in_by_keyboard_make_a_row_beside_a_models(page, cli, demo_data, tmp_path):
    flags = {"data": demo_data, "tasks": "detection,rationale", "limit": 6, "frames": 1, "max_side": 48}
    forms = hsri_eval.form("hsri", tmp_path / "forms", people=2, per_person=4, **flags)
    golds = {item.id: item.gold[0] for item in hsri_eval.load_items("hsri", **flags)}
    for path, ids in zip(forms.pages, forms.item_ids, strict=True):
        page.goto(path.as_uri())
        press(page, "Enter")
        for number, name in enumerate(ids):
            if number == 2:
                page.reload()
                expect(page.locator("h1")).to_have_text("Question 3 of 4")
            press(page, golds[name], "Enter")
        assert len(save(page, forms.path)["answers"]) == 4
    people = hsri_eval.evaluate("hsri", f"people:{forms.path}", tmp_path / "people", report=False, **flags)
    assert {row["id"] for row in people.rows() if row["correct"]} == {name for ids in forms.item_ids for name in ids}
    model = hsri_eval.evaluate("hsri", "baseline:first", tmp_path / "model", label="First", report=False, **flags)
    assert cli("report", people.path, model.path, "--out", tmp_path / "table.md").code == 0
    rows = [line for line in (tmp_path / "table.md").read_text().splitlines() if line.startswith("|")]
    assert any("People (2)" in row and "100" in row for row in rows) and any("First" in row for row in rows)


def test_a_written_answer_survives_a_reload_and_a_skipped_item_is_not_saved(page, cli, tmp_path):
    markup = "</script><img src=x onerror=alert(1)>"
    with (tmp_path / "quiz.csv").open("w", newline="") as file:
        csv.writer(file).writerows(
            [["video", "question", "answer"], *([f"v{n}", markup, f"reason {n}"] for n in range(2))]
        )
    flags = ["--data", tmp_path / "quiz.csv", "--frames", 0, "--judge", "hf:never/loaded"]
    assert cli("form", "table", *flags, "--people", 1, "--out", tmp_path / "forms").code == 0
    page.goto((tmp_path / "forms" / "person-01.html").as_uri())
    press(page, "Enter")
    expect(page.locator("#messages")).to_contain_text(markup)
    page.keyboard.type("Two\nlines")
    page.reload()
    press(page, "Control+Enter", "Control+Enter")
    [answer] = save(page, tmp_path)["answers"]
    assert answer["reply"] == "Two\nlines" and answer["seconds"] > 0


def test_a_clip_plays_and_several_options_can_be_chosen(page, demo_data, tmp_path):
    flags = {"data": demo_data, "tasks": "attribute", "video": True, "max_frames": 4, "max_side": 48}
    page.goto(hsri_eval.form("hsri", tmp_path / "forms", people=1, per_person=1, **flags).pages[0].as_uri())
    press(page, "Enter")
    expect(page.locator("video")).not_to_have_js_property("currentTime", 0)
    assert page.evaluate("document.documentElement.scrollWidth") == 375
    press(page, "c", "b", "a", "b", "Enter")
    assert [answer["reply"] for answer in save(page, tmp_path)["answers"]] == ["(A), (C)"]
