"""Extract the answers from any file of replies."""

from collections import Counter
from contextlib import closing
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from hsri_eval.errors import InputError
from hsri_eval.files import PathLike
from hsri_eval.files.cells import Row
from hsri_eval.files.columns import Columns
from hsri_eval.files.rows import read_rows
from hsri_eval.models.replay import ALIASES, reply_text
from hsri_eval.process.ahead import ahead
from hsri_eval.process.progress import progress
from hsri_eval.scoring.extractors import extractor_for
from hsri_eval.settings.flat import parse
from hsri_eval.store.exports import check_export, export_rows
from postprocess import Answer, Question


@dataclass(frozen=True)
class Extracted:
    """Counts of replies. The last three are among the `labelled` replies, which have an `expected` answer.

    An answer agrees with a label if it has the same keys. An undecided reply agrees with a label of no answer, since
    both score as wrong.
    """

    replies: int
    statuses: dict[str, int]
    by_rule: int
    labelled: int
    agree: int
    wrong_option: int
    rules_wrong: int


@dataclass(frozen=True)
class _Case:
    id: str
    question: Question
    reply: str
    cut_off: bool
    expected: frozenset[str] | None


def extract_file(path: PathLike, out: PathLike, extractor: str | None = None, **settings: Any) -> Extracted:
    """As `hsri-eval extract` does. `settings` are the extractor's flags."""
    chosen = parse(settings | {"extractor": extractor})
    check_export(Path(out), path)
    if Path(out).suffix.lower() not in (".jsonl", ".csv"):
        raise InputError(f"--out {out} should end in .jsonl or .csv.")
    cases = [_case(row) for row in read_rows(Path(path), Columns(["id", "options", "reply"], ALIASES))]
    opened = extractor_for(chosen, chosen)

    def extract(case: _Case) -> Answer:
        return opened.extract(case.question, case.reply, cut_off=case.cut_off)

    answers: list[Answer] = []
    with closing(opened), progress("Extracting", len(cases), opened.work_clock) as advance:
        for answer in ahead(extract, cases, 4 * opened.threads, opened.threads):
            answers.append(answer)
            advance(1)
    pairs = list(zip(cases, answers, strict=True))
    export_rows(Path(out), [{"id": case.id} | asdict(answer) for case, answer in pairs], path)
    labelled = [(case.expected, answer) for case, answer in pairs if case.expected is not None]
    return Extracted(
        replies=len(answers),
        statuses=dict(sorted(Counter(answer.status for answer in answers).items())),
        by_rule=sum(map(_by_rule, answers)),
        labelled=len(labelled),
        agree=sum(a.status != "failed" and set(a.answer) == expected for expected, a in labelled),
        wrong_option=sum(bool(answer.answer) and set(answer.answer) != expected for expected, answer in labelled),
        rules_wrong=sum(_by_rule(answer) and set(answer.answer) != expected for expected, answer in labelled),
    )


def _by_rule(answer: Answer) -> bool:
    return answer.method == "rule" and answer.status != "undecided"


def _case(row: Row) -> _Case:
    given = row.value("options")
    if not isinstance(given, dict) or not given or any(not str(key).strip() for key in given):
        raise InputError(f'{row.where("options")} should be an object such as {{"A": "Yes", "B": "No"}}.')
    options = {str(key): str(text) for key, text in given.items()}
    expected = None
    if row.has("expected"):
        bare = row.cells["expected"] if isinstance(row.cells["expected"], str | int) else None
        expected = frozenset([str(bare)] if str(bare) in options else map(str, row.sequence("expected")))
        if not expected <= options.keys():
            raise InputError(f"{row.where('expected')} holds a key that is not among the options.")
    question = Question(row.text("question"), options, row.flag("multiple"))
    return _Case(row.name("id"), question, reply_text(row), row.flag("cut_off"), expected)
