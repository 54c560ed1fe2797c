import json
import shlex

import pytest
from playwright.sync_api import expect

import hsri_eval
from hsri_eval.report import browser

pytestmark = pytest.mark.real
JOBS = ("humped", "fooled", "ten", "likely", "circular", "halved")


def listed(page):
    return page.locator(".item > summary code").all_text_contents()


def test_filters_and_search_narrow_the_items_together(visit, mixed):
    page = visit(mixed.path)
    page.select_option("#outcome", "wrong")
    assert listed(page) == ["trial-3", "trial-4"]
    page.select_option("#status", "answered")
    assert listed(page) == ["trial-3"]
    page.fill("#search", "REFUSE")
    assert listed(page) == []
    page.select_option("#status", "")
    assert listed(page) == ["trial-4"]
    expect(page.locator("#count")).to_have_text("1 of 6 items")


def test_hostile_text_stays_text_and_the_evidence_is_marked(visit, mixed, hostile):
    page = visit(mixed.path)
    page.locator(".item > summary").first.click()
    assert page.locator(".reply").text_content() == f"{hostile}\n\nAnswer: TRUE"
    assert page.locator(".prompt").text_content() == f"A walrus said {hostile}"
    assert page.locator("mark").text_content() == "Answer: TRUE"
    assert page.locator(".options tr").all_text_contents() == ["TRUETRUEgold, chosen", "FALSEFALSE"]
    assert "<img src=x onerror=alert(1)>" in page.locator("h1").text_content()
    assert page.locator("img").count() == 0 and page.evaluate("window.attacked") is None


def test_a_failed_item_shows_why_and_is_not_called_wrong(visit, mixed):
    page = visit(mixed.path)
    page.select_option("#status", "failed")
    page.locator(".item > summary").click()
    expect(page.locator(".verdict")).to_have_text("not scored")
    expect(page.locator(".how")).to_contain_text("has no reply with the id trial-5")


def test_an_item_shows_its_frames(visit, seen):
    page = visit(seen.path)
    page.select_option("#task", "rationale")
    assert [name.rpartition("/")[2] for name in listed(page)] == ["rationale"] * 3
    page.locator(".item > summary").first.click()
    assert page.locator(".detail img").evaluate("image => image.decode().then(() => image.naturalWidth)") > 100


def test_a_sweeps_items_come_a_page_at_a_time_and_filter_by_run(visit, swept):
    page = visit(swept.path)
    assert len(listed(page)) == 25
    page.click("#more")
    assert len(listed(page)) == 50
    page.select_option("#run", index=1)
    assert page.locator(".verdict").all_text_contents() == ["wrong"] * len(swept.runs[0].outcomes)
    expect(page.locator("#more")).to_be_hidden()


def test_the_page_follows_the_colour_scheme(visit, seen):
    page, red = visit(seen.path), {}
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        red[scheme] = page.evaluate("+getComputedStyle(document.body).backgroundColor.match(/\\d+/)[0]")
    assert red["dark"] < 50 and red["light"] > 200


@pytest.mark.parametrize("name", ["seen", "mixed", "swept", "ranked", "spanned", *JOBS])
def test_nothing_runs_off_a_narrow_window(name, visit, request):
    page = visit(request.getfixturevalue(name).path)
    page.set_viewport_size({"width": 360, "height": 700})
    page.evaluate("document.querySelectorAll('details').forEach(one => one.open = true)")
    page.locator(".detail").first.wait_for()
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_the_policy_forbids_every_source_but_the_pages_own(visit, mixed):
    policy = visit(mixed.path).locator("meta[http-equiv=Content-Security-Policy]").get_attribute("content")
    sources = {source for directive in policy.split("; ") for source in directive.split()[1:]}
    assert policy.startswith("default-src 'none'")
    assert {source for source in sources if not source.startswith("'sha256-")} == {"'none'", "data:"}


def column(page, number):
    return page.locator(".tall").first.locator(f"tbody td:nth-child({number})").all_text_contents()


def test_the_ranking_sorts_by_number_and_keeps_its_names_in_view(visit, ranked):
    page = visit(ranked.path)
    for expected in (["100.0", "97.5", "50.0"], ["50.0", "97.5", "100.0"]):
        page.get_by_role("button", name="overall").click()
        assert [text.split()[0] for text in column(page, 3)[:3]] == expected and column(page, 1)[3] == "chance"
    page.set_viewport_size({"width": 360, "height": 700})
    name = page.locator(".tall td").first
    before = name.bounding_box()["x"]
    assert page.locator(".tall").first.evaluate("box => (box.scrollLeft = 500, box.scrollLeft)") > 0
    assert name.bounding_box()["x"] == pytest.approx(before, abs=1)


def test_two_runs_replies_stand_side_by_side_where_they_disagree(visit, ranked):
    page = visit(ranked.path)
    page.select_option("#run", "1")
    page.select_option("#versus", "2")
    assert listed(page) == ["trial-39"]
    expect(page.locator("#count")).to_contain_text("1 of the 40")
    page.locator(".item > summary").click()
    expect(page.locator(".reply")).to_have_text(["FALSE", "TRUE"])
    left, right = (reply.bounding_box() for reply in page.locator(".reply").all())
    assert left["x"] + left["width"] <= right["x"]


def test_a_sweep_of_two_models_answers_for_each(visit, swept):
    page = visit(swept.path)
    expect(page.locator("#sweep-1 td.prose")).to_contain_text(["Could not be measured: 100.0% of replies"] * 2)
    expect(page.locator("#sweep-1 figure .doubt").first).to_be_visible()


def test_the_same_option_under_a_rotated_key_is_no_disagreement(visit, demo_data, tmp_path):
    settings = {"data": demo_data, "tasks": "detection", "extractor": "rules"}
    runs = [hsri_eval.evaluate("hsri", "baseline:longest", control=c, **settings).path for c in (None, "rotated")]
    hsri_eval.write_report(runs, tmp_path / "report.html")
    page = visit(tmp_path)
    page.select_option("#versus", "1")
    expect(page.locator("#count")).to_contain_text("on 0 of the 24")


def test_a_likelihood_run_shows_each_options_log_likelihood(visit, likely):
    page = visit(likely.path)
    page.locator(".item > summary").first.click()
    expect(page.locator(".options td:nth-child(3)")).to_have_text(["-4.000", "-1.500", "-3.000", "-9.000"])


def test_a_scores_only_page_of_runs_with_frames_sorts_and_shows_no_frame_or_path(visit, seen, swept, tmp_path):
    hsri_eval.write_report([seen.path, swept.path], tmp_path / "report.html", scores_only=True)
    page = visit(tmp_path)
    page.get_by_role("link", name="Ranking").click()
    page.locator(".tall").first.get_by_role("button", name="run").click()
    assert column(page, 1)[0].startswith("toy:$x")
    assert page.locator("img, .item").count() == 0
    assert not [text for text in ("/secret", "/9j/", "Transcript", str(seen.path)) if text in page.content()]


def test_filters_survive_back_a_jump_and_a_reload_and_an_item_has_a_link(visit, mixed):
    page = visit(mixed.path)
    page.select_option("#outcome", "wrong")
    page.locator("#search").press_sequentially("refuse")
    page.go_back()
    expect(page.locator(".item code")).to_have_text(["trial-3", "trial-4"])
    page.click("nav a >> nth=0")
    page.reload()
    assert (listed(page), page.input_value("#outcome")) == (["trial-3", "trial-4"], "wrong")
    page.locator(".item > summary").last.click()
    page.get_by_text("Link to this item").click()
    page.reload()
    expect(page.locator(".reply")).to_have_text("I refuse to answer.")
    page.go_back()
    expect(page.locator(".item code")).to_have_text(["trial-3", "trial-4"])


def test_a_page_printed_in_dark_mode_is_dark_on_white_and_holds_what_is_unfolded(visit, printed, seen, swept, tmp_path):
    hsri_eval.write_report([seen.path, swept.runs[1].path], tmp_path / "report.html")
    page = visit(tmp_path)
    page.set_viewport_size({"width": 700, "height": 900})
    page.emulate_media(color_scheme="dark", media="print")
    assert page.evaluate("+getComputedStyle(document.body).color.match(/\\d+/)[0]") < 50
    widest = "Math.max(...[...document.querySelectorAll('table')].map(t => t.getBoundingClientRect().right))"
    assert "non-verbal" not in printed(page)
    page.evaluate("document.querySelectorAll('details:not(.item)').forEach(one => one.open = true)")
    assert page.evaluate(widest) <= 700
    text = printed(page)
    assert "non-verbal" in text and "cuda:7" in text and seen.record["data"]["digest"] in text.replace("\n", "")


@pytest.mark.parametrize(
    ("name", "answer"),
    [
        ("humped", "Frames help at some counts and hurt at others"),
        ("fooled", "The gain does not come from these pictures"),
        ("ten", "The highest score."),
        ("likely", "overall accuracy norm"),
        ("circular", "overall circular accuracy"),
        ("halved", "INCOMPLETE"),
    ],
)
def test_a_page_opens_on_its_answer_and_prints_on_a_few_sheets(name, answer, visit, printed, request):
    page = visit(request.getfixturevalue(name).path)
    for width in (1280, 390):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.get_by_text(answer).first.bounding_box()["y"] < 700
    sheets = printed(page).split("\f")[:-1]
    assert len(sheets) <= 3 and answer in " ".join(sheets[0].split())


def test_a_curve_follows_its_verdict_and_one_count_has_no_curve(visit, humped, ten):
    page = visit(humped.path)
    expect(page.locator("figure:visible h3")).to_have_text(["Accuracy against frames, in percent"])
    heights = [dot.bounding_box()["y"] for dot in page.locator("#sweep-1 .plot circle").all()]
    assert heights[1] < heights[0] == heights[2] < heights[3]
    page = visit(ten.path)
    expect(page.locator("figure h3:visible")).to_have_text(["hsri: overall accuracy of each run, in percent"])
    assert [name.split()[0] for name in column(page, 1)[:10]] == [f"toy:{n}" for n in range(10, 0, -1)]
    assert "Do frames help" not in page.content()


def test_the_command_on_an_incomplete_runs_page_completes_it(visit, demo_data, tmp_path, cli):
    settings = {"data": demo_data, "extractor": "rules", "shard": "0/2"}
    run = hsri_eval.evaluate("hsri", "baseline:first", tmp_path / "a <run>", **settings)
    hsri_eval.write_report(run.path, run.path / "report.html")
    assert cli(*shlex.split(visit(run.path).locator(".alarm .command").text_content())[1:]).code == 0
    assert visit(run.path).locator(".alarm").count() == 0


def test_a_circular_run_filters_by_its_rotations_and_shows_each(visit, circular):
    page = visit(circular.path)
    page.select_option("#task", "rationale")
    page.select_option("#rounds", "right in some")
    expect(page.locator("#count")).to_have_text("6 of 156 items")
    page.locator(".item > summary").first.click()
    expect(page.locator(".rounds td:first-child")).to_have_text(["right", "wrong", "wrong", "wrong", "wrong"])


def test_every_count_of_a_matrix_or_a_breakdown_leads_to_as_many_items(visit, halved):
    page = visit(halved.path)
    found = page.evaluate(
        """[...document.querySelectorAll('.to-items')].filter(link => !link.text.includes('.')).map(link => {
            link.click();
            return [link.text, document.getElementById('count').textContent.split(' ')[0]];
        })"""
    )
    assert len(found) > 80 and len({count for count, _ in found}) > 4
    assert [pair for pair in found if pair[0] != pair[1]] == []


def test_a_filters_ids_are_saved_for_only_even_where_their_text_is_not_held(
    visit, demo_data, tmp_path, monkeypatch, cli
):
    monkeypatch.setattr(browser, "MAX_ITEMS", 3)
    run = hsri_eval.evaluate("hsri", "baseline:first", tmp_path / "all", data=demo_data, extractor="rules")
    page, person = visit(run.path), run.items[0].cluster
    page.get_by_label("Participant").select_option(person)
    page.select_option("#by-source", "verbal")
    page.select_option("#outcome", "wrong")
    with page.expect_download() as download:
        page.click("#save")
    download.value.save_as(tmp_path / "ids.json")
    rows = [row for row in run.rows() if row["cluster"] == person and "verbal" in row["meta_sources"]]
    wrong = {row["id"] for row in rows if not row["correct"]}
    assert len(wrong) > 3 and set(json.loads((tmp_path / "ids.json").read_text())) == wrong
    cli("run", "--config", run.path / "run.json", "--only", tmp_path / "ids.json", "--out", tmp_path / "some")
    assert {item.id for item in hsri_eval.load_run(tmp_path / "some").items} == wrong
    page.locator(".item > summary").last.click()
    expect(page.locator(".detail")).to_contain_text("no room")


def test_disagreements_are_counted_over_all_items_however_few_are_held(visit, ranked, tmp_path, monkeypatch):
    monkeypatch.setattr(browser, "MAX_ITEMS", 2)
    hsri_eval.write_report([run.path for run in ranked.runs], tmp_path / "report.html")
    page = visit(tmp_path)
    for run, versus in ("01", "10"):
        page.select_option("#run", run)
        page.select_option("#versus", versus)
        expect(page.locator("#count")).to_contain_text("on 20 of the 40")


def test_a_mark_on_a_timeline_opens_its_item_by_click_or_enter(visit, spanned):
    page = visit(spanned.path)
    first, second = page.locator(".recording").all()[:2]
    assert first.locator(".span").evaluate_all("marks => marks.map(mark => mark.ariaLabel)") == [
        *("found: 11 to 20.5 s", "miss: 51 to 60.5 s"),
        *("hit: 12 to 20 s", "false alarm: 30 to 34 s", "reversed: 45 to 41 s", "outside: 90 to 95 s"),
    ]
    first.get_by_label("false alarm").click()
    expect(first.locator(".reply")).to_contain_text("30 to 34")
    expect(first.locator(".prompt")).to_contain_text("[10 s] User A: My old dog died")
    expect(first.locator(".detail img")).to_be_visible()
    second.get_by_label("miss").first.press("Enter")
    expect(second.locator(".reply")).to_have_text("I refuse to answer.")
