"""The three sentences under a paper's table: what its figures are, what its marks mean, and its warnings."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from hsri_eval.analysis.conditions import conditions, key
from hsri_eval.analysis.score_warnings import score_warnings
from hsri_eval.report import captions
from hsri_eval.report.caveats import caveats
from hsri_eval.report.glossary import POOLED_NO_ANSWER
from hsri_eval.report.paper_tables import families, figures_sentence, lacks_tasks, untested_figures
from hsri_eval.report.people import people_notes
from hsri_eval.report.references import reference_name
from hsri_eval.report.run_grid import (
    Column,
    Row,
    best_of_which,
    counts_unread_as_wrong,
    share_of_replies,
    tests_against,
)
from hsri_eval.report.table import MARK, Table, as_cell
from hsri_eval.report.table_flags import TableFlags
from hsri_eval.scorers.choice.probabilities import ECE
from hsri_eval.scoring.sections import OVERALL
from hsri_eval.scoring.warnings import WARNING_SHARE, mostly_undecided, share_in_words


class Part(NamedTuple):
    """One benchmark's share of a table. `names` are those of its rows."""

    rows: Sequence[Row]
    names: Sequence[str]
    scores: Sequence[Column]


def short_caption(table: Table, parts: Sequence[Part], choices: TableFlags) -> list[str]:
    cells = [cell for row in table.rows for cell in row[table.labels :]]
    rows = [row for part in parts for row in part.rows]
    figures = [figures_sentence(rows, [part.scores[0].metric for part in parts], cells, choices.mean_over)]
    if table.bold:
        figures.append("the best is in bold" + max(best_of_which(part.rows, part.scores) for part in parts))
    marks = [*_stars(parts, choices)] if choices.against else []
    if any(MARK in str(as_cell(cell)) for cell in cells):
        marks.append(f"{MARK} marks what undecided replies could overturn")
    warnings = [*_unread_replies(parts), *(clause for part in parts for clause in _warnings(part, choices))]
    of_people = [note for part in parts for note in people_notes([run for row in part.rows for run in row])]
    return [*(_sentence(clauses) for clauses in (figures, marks, warnings) if clauses), *of_people]


def _sentence(clauses: Iterable[str]) -> str:
    text = "; ".join(dict.fromkeys(clauses))
    return f"{text[0].upper()}{text[1:]}."


def _stars(parts: Sequence[Part], choices: TableFlags) -> Iterator[str]:
    references, untested = [], 0
    for rows, names, scores in parts:
        tests = tests_against(rows, scores, choices)
        untested += untested_figures(rows, scores, tests, choices)
        if any(test.contrast.p is not None for test in tests.values()):
            references.append(reference_name(rows, names, choices))
    if not references:
        yield "no figure could be tested against the reference"
        return
    within = " within each benchmark" if len(parts) > 1 else families(parts[0].scores)
    yield (
        f"* marks a difference from {' or '.join(dict.fromkeys(references))} (p < 0.05, paired by item, "
        f"Holm-corrected{within})"
    )
    if untested:
        yield f"{untested} of the figures could not be tested"


def _unread_replies(parts: Sequence[Part]) -> Iterator[str]:
    is_wrong = all(counts_unread_as_wrong(part.scores[0].metric) for part in parts)
    for status, least, verb in (("undecided", 0.0, "were undecided"), ("no_answer", WARNING_SHARE, "had no answer")):
        most = max(share_of_replies(row, part.scores, status) or 0.0 for part in parts for row in part.rows)
        if most > least:
            yield f"up to {share_in_words(most)} of a row's replies {verb}{', and count as wrong' if is_wrong else ''}"


def _warnings(part: Part, choices: TableFlags) -> Iterator[str]:
    named = [(name, run) for name, row in zip(part.names, part.rows, strict=True) for run in row]
    runs, metric = [run for _, run in named], part.scores[0].metric
    faults = {
        "over half of the replies could not be read": [
            name for name, run in named if mostly_undecided(share_of_replies([run], part.scores, "undecided") or 0.0)
        ],
        "some or all clips may have reached the model with no frame": [
            name for name, run in named if any(note.topic == "frames" for note in score_warnings(run)[OVERALL])
        ],
    }
    for fault, names in faults.items():
        if names:
            yield f"{fault} for {'every row' if set(names) == set(part.names) else ' and '.join(dict.fromkeys(names))}"
    for run in runs:
        for caveat, meaning in run.benchmark.caveats.items():
            if run.scores.overall.caveats.get(caveat):
                yield f"some items {meaning}"
    has_overall = any(column.task == OVERALL for column in part.scores)
    covered = {frozenset(key(conditions(run), choices.mean_over) for run in row) for row in part.rows}
    has_no_answer = any(run.has_pooled_ratio and run.scores.overall.counts["no_answer"] for run in runs)
    clauses = {
        "items that failed or were not asked are outside the scores": any(map(captions.shortfall, runs)),
        "overall covers only the tasks that a run has": has_overall and lacks_tasks(runs),
        "the rows did not all ask the same items": len({frozenset(map(captions.items_asked, row)) for row in part.rows})
        > 1,
        "the rows are not all means over the same values": len(covered) > 1,
        "a reviewer's verdicts replace some of the extractor's answers": any(run.as_extracted for run in runs),
        "ECE leaves out the items on which little probability fell on the keys": metric == ECE
        and any(run.scores.overall.undecided_share for run in runs),
    }
    yield from (clause for clause, holds in clauses.items() if holds)
    notes = [*caveats(runs, [metric]), *captions.unshown_notes(runs)]
    notes += [POOLED_NO_ANSWER] if metric.size_of_item and has_no_answer else []
    yield from (note[0].lower() + note[1:].removesuffix(".") for note in notes)
