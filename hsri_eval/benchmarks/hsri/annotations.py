"""One annotator's mark on a recording."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from hsri_eval.errors import InputError
from hsri_eval.files.cells import as_flag, as_number, fold, is_blank
from hsri_eval.files.literals import parse_literal

ATTRIBUTES = {
    "A": "Emotions",
    "B": "Engagement",
    "C": "Conversational Mechanics",
    "D": "Knowledge State",
    "E": "Intention",
    "F": "Social Context & Relationships",
    "G": "Social Norms & Routines",
}
_OLDER_SPELLINGS = {
    "Recognizing Emotions": "A",
    "Recongizing Engamenet": "B",
    "Recognizing Engagement": "B",
    "Recognition of Conversational Mechanics": "C",
    "Understanding Knowledge State of Others and Self": "D",
    "Understanding Intention of Others": "E",
    "Recognizing Social and Context Relationships": "F",
    "Recognizing Social Norms (Toxicity)": "G",
}
_ATTRIBUTE_KEYS = {fold(name): key for key, name in ATTRIBUTES.items()} | {
    fold(name): key for name, key in _OLDER_SPELLINGS.items()
}
_SOURCES = {"verbal": "verbal", "non_verbal": "non-verbal", "nonverbal": "non-verbal"}


@dataclass(frozen=True, slots=True)
class Annotation:
    start: float
    end: float
    error: bool
    attributes: frozenset[str] = frozenset()
    sources: frozenset[str] = frozenset()
    rationale: str = ""
    correction: str = ""


def parse_annotation(value: Any, where: str) -> Annotation | str:
    """The annotation, or the reason why it cannot be used."""
    fields = _fields(parse_literal(value, where) if isinstance(value, str) else value, where)
    if "timestamp" not in fields:
        raise InputError(f"{where} has no timestamp.")
    times = _fields(fields["timestamp"], f"{where}, timestamp")
    if is_blank(times.get("start")) or is_blank(times.get("end")):
        return "annotations with a missing time"
    if is_blank(fields.get("error")):
        return "annotations that say neither error nor competence"
    start, end = (as_number(times[name], f"{where}, {name}") for name in ("start", "end"))
    if end < start:
        return "annotations that end before they start"
    if start < 0:
        return "annotations that start before the recording"
    return Annotation(
        start,
        end,
        as_flag(fields["error"], f"{where}, error"),
        attribute_keys(fields.get("attribute"), f"{where}, attribute"),
        _ticked(fields.get("source"), _SOURCES, f"{where}, source"),
        *(
            "" if is_blank(text := fields.get(name)) else " ".join(str(text).split())
            for name in ("rationale", "correction")
        ),
    )


def attribute_keys(ticks: Any, where: str) -> frozenset[str]:
    return _ticked(ticks, _ATTRIBUTE_KEYS, where)


def _fields(value: Any, where: str) -> dict[str, Any]:
    if value is not None and not isinstance(value, dict):
        raise InputError(f"{where} should be a dict, not {str(value)[:60]!r}.")
    return {fold(str(name)): field for name, field in (value or {}).items()}


def _ticked(ticks: Any, known: Mapping[str, str], where: str) -> frozenset[str]:
    names = [
        name
        for name, tick in _fields(ticks, where).items()
        if tick is True or (tick is not False and not is_blank(tick) and as_flag(tick, f"{where}, {name}"))
    ]
    if unknown := [name for name in names if name not in known]:
        raise InputError(f"{where} has the unknown name {unknown[0]!r}. The known ones are {', '.join(known)}.")
    return frozenset(known[name] for name in names)
