"""Which option each answer means. A whole table is read in one way, since "2" can be a text or an index."""

import re
from collections.abc import Callable, Sequence
from functools import partial

from hsri_eval.benchmarks.table.options import KEYS, LETTERED, Question
from hsri_eval.errors import InputError

Reading = Callable[[str, Question], int | None]
_COLUMNS = ("answer_text", "answer_letter", "answer")


def _as_text(answer: str, question: Question) -> int | None:
    for form in (str, _plain):
        options = [form(option) for option in question.options]
        if form(answer) in options:
            return options.index(form(answer))
    return None


def _plain(text: str) -> str:
    return " ".join(text.casefold().split()).removesuffix(".0").removesuffix(".")


def _as_letter(answer: str, question: Question) -> int | None:
    """A letter alone, or with the text of its own option."""
    match = re.fullmatch(r"\(?(?P<letter>[A-Za-z])[.)]?(?P<text>)", answer) or LETTERED.fullmatch(answer)
    if not match or (place := KEYS.index(match["letter"].upper())) >= len(question.options):
        return None
    return place if not match["text"] or _plain(match["text"]) == _plain(question.options[place]) else None


def _number(answer: str) -> int | None:
    match = re.fullmatch(r"(\d{1,9})(?:[.,]0{1,2})?", answer)
    return int(match[1]) if match else None


def _as_index(first: int, answer: str, question: Question) -> int | None:
    number = _number(answer)
    return number - first if number is not None and 0 <= number - first < len(question.options) else None


_FROM = ("an index from 0", "an index from 1")
_READINGS: dict[str, Reading] = {
    "an option's text": _as_text,
    "an option's letter": _as_letter,
    **{name: partial(_as_index, first) for first, name in enumerate(_FROM)},
}


def read_golds(questions: Sequence[Question], first_index: int | None) -> list[str]:
    """The key of each question's right option."""
    present = [name for name in _COLUMNS if any(name in question.row.cells for question in questions)]
    if not present:
        row = questions[0].row
        raise InputError(
            f"{row.where()}: answer is missing. The fields there are: {', '.join(filter(None, row.cells))}. "
            "Name it with --rename OLD=answer."
        )
    column = "answer" if "answer" in present else present[0]
    answers = [question.row.text(column).strip() for question in questions]
    if "" in answers:
        raise InputError(f"{questions[answers.index('')].row.where(column)} is empty, so it cannot be scored.")
    read = {
        name: [_READINGS[name](answer, question) for answer, question in zip(answers, questions, strict=True)]
        for name in _possible(column, first_index)
    }
    best = min(read, key=lambda name: read[name].count(None))
    if None in read[best]:
        misfit = read[best].index(None)
        wanted = best if len(read) == 1 or set(read[best]) != {None} else "a letter, a text or an index"
        raise InputError(
            f"{questions[misfit].row.where(column)}: {answers[misfit][:60]!r} names none of its "
            f"{len(questions[misfit].options)} options as {wanted}. All of a table's answers must be of one kind."
        )
    if rivals := [name for name in read if None not in read[name] and read[name] != read[best]]:
        advice = "--first-index 0 or --first-index 1"
        if best not in _FROM:
            advice = f"--rename answer=answer_text, --rename answer=answer_letter, {advice}"
        raise InputError(f"{questions[0].row.path}: each answer could be {best} or {rivals[0]}. Say which: {advice}.")
    return [KEYS[place] for place in read[best] if place is not None]


def _possible(column: str, first_index: int | None) -> list[str]:
    text, letter, *_ = _READINGS
    if first_index is not None:
        if first_index > 1:
            raise InputError(f"--first-index is 0 or 1, not {first_index}.")
        return [_FROM[first_index]]
    if column != "answer":
        return [text if column == "answer_text" else letter]
    return list(_READINGS)
