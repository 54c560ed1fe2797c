"""Models and benchmarks that were given as Python objects. A spec holds only their names, which lead back to them."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

PREFIX = "python:"
# Two calls that run at once may each have an object of the same name, as all lambdas do.
_OF_THIS_CALL: ContextVar[Mapping[str, Any]] = ContextVar("given")
_REMEMBERED: dict[str, Any] = {}


def given_class(name: str) -> Any:
    return _OF_THIS_CALL.get({}).get(name) or _REMEMBERED.get(name)


def remember(name: str, kind: type) -> None:
    """A benchmark is needed after its call too, whenever its runs are opened."""
    _REMEMBERED[name] = kind


@contextmanager
def giving(classes: Mapping[str, Any]) -> Iterator[None]:
    token = _OF_THIS_CALL.set({**_OF_THIS_CALL.get({}), **classes})
    try:
        yield
    finally:
        _OF_THIS_CALL.reset(token)
