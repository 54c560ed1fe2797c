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


def test_a_written_answer_survives_a_reload_and_a_skipped_item_is_not_saved(page, tmp_path):
    markup = "</script><img src=x onerror=alert(1)>"
    with (tmp_path / "quiz.csv").open("w", newline="") as file:
        csv.writer(file).writerows([["id", "question", "answer"], *([n, markup, f"reason {n}"] for n in range(2))])
    forms = hsri_eval.form("table", tmp_path / "forms", people=1, data=tmp_path / "quiz.csv")
    page.goto(forms.pages[0].as_uri())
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
