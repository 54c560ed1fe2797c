"""Spans of time as the keys of an `Answer`, such as "12 to 15.5"."""

from collections.abc import Iterable

NO_SPAN = "none"
"""The only key of a reply that says that there is no such moment."""

TimeSpan = tuple[float, float]
"""A start and an end in seconds, as the reply said them. The end may be before the start."""


def span_keys(spans: Iterable[TimeSpan]) -> tuple[str, ...]:
    """One key for each span, in order, or `NO_SPAN` alone if there are no spans."""
    return tuple(f"{_exact(start)} to {_exact(end)}" for start, end in spans) or (NO_SPAN,)


def spans_of(keys: Iterable[str]) -> list[TimeSpan]:
    """The inverse of `span_keys`."""
    ends = [key.partition(" to ") for key in keys if key != NO_SPAN]
    return [(float(start), float(end)) for start, _, end in ends]


def _exact(seconds: float) -> str:
    return repr(float(seconds)).removesuffix(".0")
