"""Find the option that each gold answer names. One reading serves a whole table, since "2" can be text or index."""

import re
from collections.abc import Callable, Sequence
from functools import partial

from hsri_eval.benchmarks.base import Fault
from hsri_eval.benchmarks.table.columns import unread
from hsri_eval.benchmarks.table.faults import NO_GOLD, Faults, are_many
from hsri_eval.benchmarks.table.options import LETTERED, Question, letter_of, plain
from hsri_eval.errors import InputError
from hsri_eval.files.cells import is_blank

Reading = Callable[[str, Question], int | None]
_LETTER = re.compile(r"[(（\[【]?(?P<letter>[A-Za-zＡ-Ｚａ-ｚ])[.)．）、\]】]?(?P<text>)")
ANSWER_COLUMNS = ("answer_text", "answer_letter", "answer")


def _as_text(answer: str, question: Question) -> int | None:
    for form in (str, plain):
        options = [form(option) for option in question.options]
        if form(answer) in options:
            return options.index(form(answer))
    return None


def _as_letter(answer: str, question: Question) -> int | None:
    """A letter alone, or with the text of its own option."""
    match = _LETTER.fullmatch(answer) or LETTERED.fullmatch(answer)
    if not match or (place := question.letters.find(letter_of(match))) < 0:
        return None
    return place if not match["text"] or plain(match["text"]) == plain(question.options[place]) else None


def _number(answer: str) -> int | None:
    match = re.fullmatch(r"(\d{1,9})(?:[.,]0{1,2})?", answer)
    return int(match[1]) if match else None


def _as_index(first: int, answer: str, question: Question) -> int | None:
    number = _number(answer)
    return number - first if number is not None and 0 <= number - first < len(question.options) else None


_INDEX_READINGS = ("an index from 0", "an index from 1")
_READINGS: dict[str, Reading] = {
    "an option's text": _as_text,
    "an option's letter": _as_letter,
    **{name: partial(_as_index, first) for first, name in enumerate(_INDEX_READINGS)},
}


def has_answers(questions: Sequence[Question]) -> bool:
    return any(question.row.has(name) for question in questions for name in ANSWER_COLUMNS)


def read_golds(questions: Sequence[Question], first_index: int | None, faults: Faults) -> list[str | None]:
    """The key of each question's right option. A question with none gets None, and is added to `faults`."""
    present = [name for name in ANSWER_COLUMNS if any(question.row.has(name) for question in questions)]
    column = "answer" if "answer" in present or not present else present[0]
    read = {name: _read(name, column, questions) for name in _possible_readings(column, first_index)}
    best = min(read, key=lambda name: read[name].count(None))
    misfits = [question for question, place in zip(questions, read[best], strict=True) if place is None]
    wanted = best if len(read) == 1 or set(read[best]) != {None} else "a letter, a text or an index"
    complaints = [
        f"{misfit.row.where(column)}: {str(misfit.row.cells.get(column, ''))[:60]!r} names none of its "
        f"{len(misfit.options)} options as {wanted}."
        for misfit in misfits
    ]
    other_base_fits = first_index is not None and None not in _read(_INDEX_READINGS[1 - first_index], column, questions)
    if misfits and (are_many(len(misfits), len(questions)) or other_base_fits):
        raise InputError(
            f"{complaints[0]} That is so of {len(misfits):,} of {len(questions):,} answers, so they were misread. "
            + _better_column(questions)
        )
    rivals = [name for name, found in read.items() if found.count(None) == len(misfits) and found != read[best]]
    if rivals:
        advice = "--first-index 0 or --first-index 1"
        if best not in _INDEX_READINGS:
            advice = f"--rename answer=answer_text, --rename answer=answer_letter, {advice}"
        raise InputError(f"{questions[0].row.path}: each answer could be {best} or {rivals[0]}. Say which: {advice}.")
    faults += [Fault(NO_GOLD, complaint) for complaint in complaints]
    places = zip(questions, read[best], strict=True)
    return [None if place is None else question.letters[place] for question, place in places]


def _read(reading: str, column: str, questions: Sequence[Question]) -> list[int | None]:
    cells = (question.row.cells.get(column) for question in questions)
    answers = ["" if is_blank(cell) else str(cell).strip() for cell in cells]
    read = _READINGS[reading]
    return [read(text, question) if text else None for text, question in zip(answers, questions, strict=True)]


def _better_column(questions: Sequence[Question]) -> str:
    for column in unread(questions[0].row.cells):
        if any(None not in _read(reading, column, questions) for reading in _READINGS):
            return f"If the column {column} holds them, pass --rename {column}=answer."
    return "All of a table's answers must be of one kind."


def _possible_readings(column: str, first_index: int | None) -> list[str]:
    text, letter, *_ = _READINGS
    if first_index is not None:
        if first_index > 1:
            raise InputError(f"--first-index is 0 or 1, not {first_index}.")
        return [_INDEX_READINGS[first_index]]
    if column != "answer":
        return [text if column == "answer_text" else letter]
    return list(_READINGS)
