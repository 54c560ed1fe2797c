import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

pytestmark = pytest.mark.real
QUIET = ("gpu", "quic", "background-networking", "component-update", "sync")


@pytest.fixture(scope="module")
def chromium():
    if not (path := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=[f"--disable-{name}" for name in QUIET])


@pytest.fixture
def visit(chromium):
    """Open a folder's report. The test fails if the page logs an error or asks for anything but itself."""
    page, trouble = chromium.new_page(), []
    page.on("console", lambda message: trouble.append(message.text))
    page.on("pageerror", trouble.append)

    def go(folder):
        address = (folder / "report.html").as_uri()
        page.on("request", lambda r: r.url == address or r.url.startswith("data:") or trouble.append(r.url))
        page.goto(address)
        return page

    yield go
    page.close()
    assert trouble == []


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
    expect(page.locator("#count")).to_have_text("1 of 6 items on this page")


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


@pytest.mark.parametrize("name", ["seen", "mixed", "swept"])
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
