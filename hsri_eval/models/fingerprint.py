"""What tells one Python callable from another, in a way that is the same in the next process."""

import dis
import inspect
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import partial
from types import CodeType
from typing import Any


def fingerprint(function: Any) -> Iterator[str]:
    """Its code, and the texts and numbers bound to it as arguments, defaults, a closure or attributes.

    What the code itself assigns, such as a count of calls, is its state rather than its identity.
    Run folders hold a digest of this, so it must never change. Pickling cannot stand in for it: a pickle names an
    importable function without its code, takes in state and line numbers, and fails on a client.
    """
    if isinstance(function, partial):
        yield from fingerprint(function.func)
        yield from _plain(dict(enumerate(function.args)) | function.keywords)
        return
    method = function if inspect.isroutine(function) else function.__call__
    inner = inspect.unwrap(getattr(method, "__func__", method))
    if (code := getattr(inner, "__code__", None)) is None:
        return
    yield from _code_parts(code)
    yield from _plain(dict(enumerate(inner.__defaults__ or ())) | (inner.__kwdefaults__ or {}))
    held = dict(getattr(getattr(method, "__self__", None), "__dict__", {}))
    for name, cell in zip(code.co_freevars, inner.__closure__ or (), strict=True):
        with suppress(ValueError):  # The cell is still empty.
            held[name] = cell.cell_contents
    assigned = {step.argval for step in dis.get_instructions(code) if step.opname in ("STORE_DEREF", "STORE_ATTR")}
    yield from _plain({name: value for name, value in held.items() if name not in assigned and name in names_in(code)})


def names_in(code: CodeType) -> set[str]:
    nested = (names_in(constant) for constant in code.co_consts if isinstance(constant, CodeType))
    return {*code.co_names, *code.co_freevars}.union(*nested)


def _plain(values: Mapping[Any, Any]) -> list[str]:
    return sorted(f"{name}={value!r}" for name, value in values.items() if isinstance(value, str | int | float))


def _code_parts(code: CodeType) -> Iterator[str]:
    yield f"{code.co_code.hex()} {code.co_names}"
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _code_parts(constant)
        else:
            yield repr(sorted(map(repr, constant)) if isinstance(constant, frozenset) else constant)
