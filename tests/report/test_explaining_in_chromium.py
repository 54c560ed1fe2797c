"""The page says what its words mean, leads from its counts to their items, and fits a screen, a phone and paper."""

import math

import pytest
from playwright.sync_api import expect
from support.fakes import replay, stand_in, write_lines

import hsri_eval
from hsri_eval.report import browser

pytestmark = pytest.mark.real
SYSTEM = "You are a <b>careful</b> judge.\n\nBe brief."


@pytest.fixture(scope="module")
def many(tmp_path_factory):
    """Ten runs of 100 long questions, which would take 5 MB if each run stored its own. Run n has 10 n right."""
    folder = tmp_path_factory.mktemp("many")
    tasks = [f"understanding_{letter}" for letter in "abcdefghij"]
    choice = {"video": "unseen.mp4", "options": ["so", "no"], "answer": "A"}
    rows = [{"id": f"q{n}", "task": tasks[n % 10], "question": f"Story {n}. " * 550, **choice} for n in range(100)]
    settings = {"data": write_lines(folder / "table.jsonl", rows), "extractor": "rules", "frames": 0, "report": False}
    runs = []
    for number in range(10):
        replies = {f"q{n}": f"Answer: {'A' if n < 10 * number else 'B'}\nSays model {number}." for n in range(100)}
        model = replay(folder / f"{number}.jsonl", replies)
        runs.append(hsri_eval.evaluate("table", model, folder / str(number), label=f"Model {number}", **settings))
    hsri_eval.write_report(runs, folder / "report.html")
    return folder


@pytest.fixture(scope="module")
def sure(demo_data, tmp_path_factory):
    """A likelihood run that always says A, the surer the later it is asked, with 12.5% outside the keys."""
    shares = {}

    class Sure(hsri_eval.Model):
        takes = frozenset({"keys"})

        def reply(self, request):
            share = shares[request.id] = 0.6 + len(shares) / 100
            return hsri_eval.Reply(
                loglikelihoods=(math.log(0.875 * share), math.log(0.875 * (1 - share))), outside=0.125
            )

    settings = {"data": demo_data, "tasks": "error_detection", "frames": 0, "method": "likelihood", "system": SYSTEM}
    with pytest.MonkeyPatch.context() as patch:
        stand_in(patch, Sure)
        patch.setattr(browser, "MAX_ITEMS", 12)
        run = hsri_eval.evaluate("hsri", "toy:sure", tmp_path_factory.mktemp("sure"), **settings)
    return run, shares


@pytest.fixture(scope="module")
def troubled(demo_data, tmp_path_factory):
    """Every task, with each status but pending, and with replies that raw containment misjudges."""
    folder, items = tmp_path_factory.mktemp("troubled"), hsri_eval.load_items("hsri", data=demo_data)
    texts = ("I refuse to answer.", "It went rather oddly.", "({})", "Answer: {}", "({}) or ({})", "({})", "({})")
    replies = {item.id: texts[n % 7].format(*item.options) for n, item in enumerate(items) if n % 11}
    model = replay(folder / "replies.jsonl", replies)
    return hsri_eval.evaluate("hsri", model, folder / "run", data=demo_data, extractor="rules")


def unfold(page):
    page.evaluate("document.querySelectorAll('details:not(.item)').forEach(one => one.open = true)")


def test_every_disagreement_of_ten_runs_has_both_replies_and_its_prompt(visit, many):
    page = visit(many, "?run=2&versus=7#items")
    page.click("#more")
    page.evaluate("document.querySelectorAll('.item').forEach(one => one.open = true)")
    expect(page.locator(".detail")).to_have_count(50)
    assert page.locator(".reply").all_text_contents() == ["Answer: B\nSays model 2.", "Answer: A\nSays model 7."] * 50
    prompts = page.locator(".prompt").all_text_contents()
    assert len(prompts) == 50 and all(f"Story {n}. " * 549 in prompt for n, prompt in enumerate(prompts, 20))


def test_a_closed_row_shows_both_answers_and_its_link_keeps_the_comparison(visit, many):
    page = visit(many, "?run=2&versus=7#items")
    row = page.locator(".item > summary").first
    assert all(text in row.text_content() for text in ("B · gold A", "A · gold A", "Says model 2", "Says model 7"))
    row.click()
    page.get_by_text("Link to this item").click()
    page.reload()
    assert page.locator(".reply").all_text_contents() == ["Answer: B\nSays model 2.", "Answer: A\nSays model 7."]


def test_a_short_reply_is_shown_and_found_even_where_its_prompt_has_no_room(visit, mixed, tmp_path, monkeypatch):
    monkeypatch.setattr(browser, "MAX_ITEMS", 1)
    hsri_eval.write_report(mixed, tmp_path / "report.html")
    page = visit(tmp_path, "?search=refuse#items")
    page.locator(".item > summary").click(timeout=5000)
    expect(page.locator(".reply")).to_have_text("I refuse to answer.")
    expect(page.locator(".detail")).to_contain_text("no room for this item's prompt")


def test_the_page_says_what_is_right_in_attribute_beside_the_scores_and_the_item(visit, troubled):
    page, rule = visit(troubled.path, "?task=attribute#items"), "right if it includes every gold attribute"
    assert rule in page.locator("#scores-1 .terms").first.inner_text()
    page.locator(".item > summary").first.click()
    expect(page.locator(".detail")).to_contain_text(rule)


def test_a_reason_is_a_filter_and_is_defined_in_its_table_its_filter_and_its_item(visit, mixed):
    page, meaning = visit(mixed.path), "The model declined to answer"
    unfold(page)
    row = page.locator("#audit-1 tr", has_text="no answer: refusal")
    assert row.count() == 1 and meaning in row.inner_text()
    row.get_by_role("link").click()
    assert page.input_value("#reason") == "no answer: refusal"
    expect(page.locator(".item code")).to_have_text(["trial-4"])
    expect(page.locator("#filter-terms")).to_contain_text(meaning)
    page.locator(".item > summary").click()
    expect(page.locator(".detail")).to_contain_text(meaning)
    expect(page.locator(".detail")).to_contain_text("They count as wrong")


def test_the_counts_of_tiles_scores_and_extraction_lead_to_as_many_items(visit, troubled):
    page = visit(troubled.path)
    for part, least in ((".tiles", 3), ("#scores-1 table", 30), ("#audit-1", 14)):
        found = page.locator(f"{part} .to-items").evaluate_all(
            """links => links.filter(link => !link.text.includes('.')).map(link => {
                link.click();
                return [link.text, document.getElementById('count').textContent.split(' ')[0], link.search];
            })"""
        )
        assert len(found) >= least and [one for one in found if one[0] != one[1]] == []
    assert all(any(name in query for *_, query in found) for name in ("finding=", "reason=failed", "reason=undecided"))


def test_a_likelihood_item_shows_its_system_message_and_the_share_outside_the_keys(visit, sure):
    page = visit(sure[0].path)
    page.locator(".item > summary").first.click()
    page.locator(".prompt").wait_for()
    assert page.locator(".system").all_text_contents() == [SYSTEM]
    expect(page.locator(".outside")).to_contain_text("12.5% of the probability fell outside the keys")


def test_a_shared_page_has_no_system_message(sure, tmp_path):
    hsri_eval.write_report(sure[0], tmp_path / "shared.html", scores_only=True)
    assert "Be brief" in (sure[0].path / "report.html").read_text()
    assert "Be brief" not in (tmp_path / "shared.html").read_text()


def test_confident_errors_sort_to_the_top_over_all_items_and_the_surest_has_its_prompt(visit, sure):
    run, shares = sure
    page = visit(run.path)
    page.select_option("#order", "confidence", timeout=5000)
    is_right = {item.id: item.gold == ("A",) for item in run.items}
    expected = sorted(shares, key=lambda name: (is_right[name], -shares[name]))
    assert page.locator(".item code").all_text_contents() == expected
    expect(page.locator(".confidence").first).to_have_text(f"{100 * shares[expected[0]]:.1f}% sure")
    page.locator(".item > summary").first.click()
    expect(page.locator(".prompt")).to_contain_text("social error")


def test_the_reliability_chart_names_its_y_axis_within_its_card(visit, sure):
    chart = visit(sure[0].path).locator("figure", has_text="against confidence")
    [label] = chart.locator("svg").get_by_text("accuracy", exact=True).all()
    box, tick = label.bounding_box(), chart.locator("text.end", has_text="50").bounding_box()
    assert box["height"] > box["width"]
    assert chart.bounding_box()["x"] < box["x"] and box["x"] + box["width"] <= tick["x"]


def test_a_wide_ranking_fits_its_card_and_a_wide_screen(visit, many):
    page = visit(many)
    page.set_viewport_size({"width": 1920, "height": 1080})
    assert page.locator(".tall").first.evaluate("box => box.scrollWidth - box.clientWidth") == 0
    card = page.locator(".card").first.bounding_box()
    assert card["x"] > 0 and card["x"] + card["width"] < 1920
    page.set_viewport_size({"width": 1280, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") == 1280


def test_row_names_stay_in_view_on_a_phone_and_leave_room_for_the_figures(visit, troubled):
    page = visit(troubled.path)
    page.set_viewport_size({"width": 390, "height": 800})
    unfold(page)
    scrolled = page.locator(".scroll").evaluate_all(
        """boxes => boxes.filter(box => (box.scrollLeft = 1000, box.scrollLeft)).map(box => {
            const edges = box.getBoundingClientRect();
            const names = [...box.querySelectorAll('td.label')].map(cell => cell.getBoundingClientRect());
            const left = Math.min(...names.map(name => name.left)), right = Math.max(...names.map(name => name.right));
            return [left - edges.left, edges.right - right, box.querySelector('tr').textContent];
        })"""
    )
    assert len(scrolled) > 5 and [table for left, room, table in scrolled if left < -1 or room < 120] == []


def test_print_keeps_the_main_chart_on_one_sheet_wherever_the_sheet_ends(visit, troubled, printed):
    page = visit(troubled.path)
    for inches in (7, 9, 12):
        sheets = printed(page, width="8.5in", height=f"{inches}in").split("\f")
        [sheet] = [" ".join(sheet.split()) for sheet in sheets if "hsri: accuracy, in percent" in sheet]
        assert "Bars are 95% intervals" in sheet.partition("hsri: accuracy, in percent")[2]
