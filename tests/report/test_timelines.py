import re

import hsri_eval
from hsri_eval.report import timelines


def test_an_items_answer_and_gold_read_as_times(spanned, read):
    held = read(spanned.path / "report.html").held
    [parts] = [dict(item["graded"]) for item in held["items"] if "D01" in item["id"]]
    assert parts["Answer"] == "12 to 20 s, 30 to 34 s, 45 to 41 s, 90 to 95 s"
    assert parts["Gold"] == "11 to 20.5 s, 51 to 60.5 s"
    assert any("gold 11 to 20.5 s, 51 to 60.5 s" in line for _, line, _ in held["index"]["results"])


def test_no_sentence_speaks_of_options(spanned, read, cli, tmp_path):
    printed = cli("report", spanned.path, spanned.path, "--verbose", "--out", tmp_path / "report.html").out
    for folder in (spanned.path, tmp_path):
        prose = re.sub(
            r"<script.*?</script>|<style.*?</style>|</?option", "", read(folder / "report.html").html, flags=re.S
        )
        assert re.findall(r".{0,40}\boptions?\b.{0,40}", prose + printed) == []


def test_a_page_of_scores_alone_has_no_timeline(spanned, read, tmp_path):
    hsri_eval.write_report(spanned.path, tmp_path / "shared.html", scores_only=True)
    assert 'id="timelines"' in read(spanned.path / "report.html").html
    shared = read(tmp_path / "shared.html").html
    assert 'id="timeline' not in shared and "D01" not in shared


def test_a_page_says_how_many_recordings_it_has_room_for(spanned, read, tmp_path, monkeypatch):
    monkeypatch.setattr(timelines, "TIMELINE_BYTES", 200)
    hsri_eval.write_report(spanned.path, tmp_path / "report.html")
    page = read(tmp_path / "report.html").html
    assert "room for 1 of the 6 recordings" in page and page.count('{"name":"D0') == 1
