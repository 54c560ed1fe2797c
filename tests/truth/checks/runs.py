"""Hold one run's scores.json, terminal and page against the truth."""

import json

from pytest import approx
from support.pages import read_held
from truth import census
from truth.checks.figures import (
    check_printed,
    check_rounded,
    check_saved,
    check_share,
    check_undecided_remark,
    heading,
    looking_at,
)
from truth.oracle import scores
from truth.oracle.outcomes import OVERALL
from truth.plug_ins import STAGE
from truth.readers import read_page, read_terminal, tables_in, tiles_in, titled
from truth.world import SOURCES

NOT_SCORES = {"input_tokens", "output_tokens"}
ONLY_IN_THE_FILE = {"raw_containment"}


def check_scores_file(run):
    saved = json.loads((run.path / "scores.json").read_text(encoding="utf-8"))
    assert saved["complete"] == run.is_complete
    assert list(saved["tasks"]) == run.tasks
    for name, section in [*saved["tasks"].items(), (OVERALL, saved["overall"])]:
        with looking_at("scores.json", name):
            assert section["counts"] == scores.counts(run, name)
            assert "by_follow_up" not in section
            assert section["baselines"].get("chance") == approx(scores.estimate(run, "chance", name).value)
            _check_section(section, run, name, None)
            parts = section["breakdowns"].get("source", {})
            assert list(parts) == [source for source in SOURCES if run.scored(name, source)]
            for source, part in parts.items():
                _check_section(part, run, name, source)


def _check_section(section, run, name, source):
    scored = run.scored(name, source)
    assert section["n"] == len(scored)
    assert section["undecided_share"] == approx(scores.share_of_replies(scored, "undecided"))
    assert section["headline"] == scores.headline(run, name, source)
    # A metric that the oracle does not know fails here, so that none goes unchecked.
    expected = set(scores.metrics(run, name, source)) - {"chance"}
    assert section["metrics"].keys() - NOT_SCORES == expected
    for metric in sorted(expected):
        with looking_at(metric, source):
            saved, true = section["metrics"][metric], scores.estimate(run, metric, name, source)
            check_saved(saved["value"], *(saved["ci95"] or (None, None)), true, metric)
            can_improve = true.value is not None and metric in scores.IMPROVE_WITH_RIGHT_ANSWERS
            best = scores.at_best(run, metric, name, source) if can_improve else true.value
            assert saved["at_most"] == (None if best == approx(true.value) else approx(best))


def _shown_metrics(run, parts):
    """A table has a column for each metric that any of its `parts` has. A part is a section and a source."""
    return sorted({metric for part in parts for metric in scores.metrics(run, *part)} - ONLY_IN_THE_FILE)


def check_score_table(table, run, *, is_brief):
    assert [row["task"].text for row in table.rows] == run.sections
    headlines = {scores.headline(run, section) for section in run.sections}
    for name in run.sections:
        cells = {head: cell.text for head, cell in table.row(name).items() if head != "task"}
        assert cells.pop("n") == str(len(run.scored(name)))
        for metric in _shown_metrics(run, [(section, None) for section in run.sections]):
            with looking_at(table.title, name, metric):
                true, with_interval = scores.estimate(run, metric, name), metric in headlines or not is_brief
                rest = check_printed(cells.pop(heading(metric)), true, metric, with_interval=with_interval)
                assert not any(rest)
        for status, count in scores.counts(run, name).items():
            with looking_at(table.title, name, status):
                if status != "answered":
                    printed, _, share = cells.pop(heading(status), "0").partition(" ")
                    assert printed == str(count)
                    if status == "undecided" and count:
                        check_share(share.strip("()"), scores.share_of_replies(run.scored(name), status))
        assert not cells, "the oracle does not know these columns"


def check_terminal(printed, run):
    [table] = read_terminal(printed)
    check_score_table(table, run, is_brief=True)
    assert table.lead.startswith("UNDECIDED:") == scores.is_unreadable(run)
    assert ("INCOMPLETE" in table.notes) != run.is_complete


def check_banners(page, runs):
    banners = [banner.text for banner in page.find("div", having="alarm")]
    assert any(text.startswith("UNDECIDED:") for text in banners[:1]) == any(map(scores.is_unreadable, runs))
    assert any("INCOMPLETE" in text for text in banners) != all(run.is_complete for run in runs)


def check_part_of_page(page, run, number):
    """The scores of a run that has this `number` on a page, counted from 1."""
    [part] = page.find("section", having=f"scores-{number}")
    check_score_table(tables_in(part)[0], run, is_brief=False)
    tiles, counts = tiles_in(part), scores.counts(run)
    check_printed(tiles[f"overall {heading(scores.headline(run))}, %"], scores.estimate(run, scores.HEADLINE))
    for metric in scores.metrics(run):
        for title in tiles.keys() & {f"overall {heading(metric)}", f"overall {heading(metric)}, %"}:
            check_printed(tiles[title], scores.estimate(run, metric), metric)
    assert tiles["items scored"] == f"{len(run.scored())} of {len(run.outcomes)}"
    assert tiles["replies with no answer"].split()[0] == str(counts["no_answer"])
    assert tiles.get("undecided replies", "0").split()[0] == str(counts["undecided"])
    if (chance := scores.estimate(run, "chance").value) is None:
        assert not any("by chance" in title for title in tiles)
    else:
        check_rounded(tiles["accuracy by chance, %"], 100 * chance)
    if run.scored():
        [breakdowns] = page.find("details", having=f"breakdowns-{number}")
        _check_breakdown(titled(tables_in(breakdowns), "By source")[0], run)


def check_items(path, runs):
    """Each run's item on the page shows what that run's model was sent, and what it replied."""
    items = read_held(path.read_text(encoding="utf-8"))["items"]
    assert len(items) == sum(len(run.outcomes) for run in runs)
    for number, run in enumerate(runs):
        held = {item["id"]: item for item in items if item["run"] == number}
        for outcome in run.scored():
            item = held[outcome.question.id]
            reply = None if item["thinking"] or not item["reply"] else "".join(item["reply"])
            shown = run.job.subject.name, item["id"], run.job.frames, item["system"], item["prompt"], reply
            assert shown in STAGE.exchanges
            assert tuple(text for _, text in item["options"]) == outcome.replies[0].shown


def _check_breakdown(table, run):
    parts = [(name, source) for name in run.sections for source in SOURCES if run.scored(name, source)]
    assert [(row["task"].text, row["source"].text) for row in table.rows] == parts
    for row, (name, source) in zip(table.rows, parts, strict=True):
        with looking_at(table.title, name, source):
            assert row["n"].text == str(len(run.scored(name, source)))
            printed = {
                metric: check_printed(row[heading(metric)].text, scores.estimate(run, metric, name, source), metric)
                for metric in _shown_metrics(run, parts)
                if metric != "chance"
            }
            share = scores.share_of_replies(run.scored(name, source), "undecided")
            check_undecided_remark(printed[scores.headline(run, name, source)].remarks, share)


def check_run(session, study):
    run, printed = session.run(study.job, "run")
    with looking_at("the terminal"):
        check_terminal(printed, run)
    check_scores_file(run)
    with looking_at("the page"):
        page = read_page(run.path / "report.html")
        check_banners(page, [run])
        check_part_of_page(page, run, 1)
        check_items(run.path / "report.html", [run])
    return census.of_run(run)
