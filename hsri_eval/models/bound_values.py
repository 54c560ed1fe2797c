"""The data that is bound to a callable, as a text that is the same in the next process. Its state is left out."""

import dis
import inspect
import re
import sysconfig
from argparse import Namespace
from collections.abc import Iterator, Mapping, Set
from contextlib import suppress
from dataclasses import is_dataclass
from enum import Enum
from functools import partial
from numbers import Number
from pathlib import PurePath
from types import CodeType, SimpleNamespace
from typing import Any

import numpy as np
from pydantic import BaseModel

from hsri_eval.files.digests import digest
from hsri_eval.models.fingerprint import fingerprint, names_in

_PLAIN = (str, bytes, Number, Enum, PurePath, range, re.Pattern)
_CHANGING_METHODS = {"append", "appendleft", "add", "extend", "insert", "update", "setdefault"}
_CHANGING_METHODS |= {"pop", "popleft", "popitem", "remove", "discard", "clear"}
_LIBRARIES = (sysconfig.get_path("stdlib"), sysconfig.get_path("purelib"))
_Names = frozenset[str]


def bound_values(function: Any) -> str:
    return _Walk().function(function)


class _Walk:
    """Data counts whole. Of any other object, such as a client, only what the user's code names does."""

    def __init__(self) -> None:
        self._seen: dict[Any, tuple[Any, str]] = {}

    def function(self, function: Any) -> str:
        arguments: tuple[Any, ...] = ()
        keywords: dict[str, Any] = {}
        inner = function
        while isinstance(inner, partial):
            arguments, keywords = inner.args + arguments, inner.keywords | keywords
            inner = inner.func
        method = inner if inspect.isroutine(inner) else inner.__call__
        plain = inspect.unwrap(getattr(method, "__func__", method))
        if not inspect.isfunction(plain):
            return self._value([arguments, keywords], frozenset(), frozenset())
        code = plain.__code__
        owner = (method.__self__,) if inspect.ismethod(method) else ()
        parameters = code.co_varnames[: code.co_argcount]
        held = dict(zip(reversed(parameters), reversed(plain.__defaults__ or ()), strict=False))
        held |= plain.__kwdefaults__ or {}
        for place, argument in enumerate(owner + arguments):
            held[parameters[place] if place < len(parameters) else str(place)] = argument
        for name, cell in zip(code.co_freevars, plain.__closure__ or (), strict=True):
            with suppress(ValueError):  # The cell is still empty.
                held[name] = cell.cell_contents
        return self._members(held | keywords, frozenset(names_in(code)), frozenset(_changed_by(code)))

    def _members(self, members: Mapping[str, Any], named: _Names, state: _Names) -> str:
        texts = {name: self._value(value, named, state) for name, value in members.items() if name not in state}
        # None and a client both give no text, so a client that is made on first use changes nothing.
        pairs = sorted(f"{name}={text}" for name, text in texts.items() if text)
        return digest(pairs) if pairs else ""

    def _value(self, value: Any, named: _Names, state: _Names) -> str:
        if isinstance(value, _PLAIN):
            return repr(value)
        key = value if inspect.isfunction(value) or inspect.ismethod(value) else (id(value), named, state)
        if key not in self._seen:
            # The first entry ends a cycle. It holds the value so that no other takes its id.
            self._seen[key] = value, ""
            self._seen[key] = value, self._compound(value, named, state)
        return self._seen[key][1]

    def _compound(self, value: Any, named: _Names, state: _Names) -> str:
        describe = partial(self._value, named=named, state=state)
        if isinstance(value, np.ndarray):
            return describe(value.tolist()) if value.dtype.hasobject else digest([value.tobytes().hex()])
        if hasattr(type(value), "to_numpy"):  # A table or a column.
            return describe(np.asarray(value))
        if isinstance(value, Mapping):
            return digest(sorted(f"{describe(key)}:{describe(inner)}" for key, inner in list(value.items())))
        if isinstance(value, Set):
            return digest(sorted(map(describe, list(value))))
        if isinstance(value, list | tuple):
            return digest(map(describe, value))
        if isinstance(value, partial) or _is_users_function(value):
            return digest([*fingerprint(value), self.function(value)])
        if inspect.isroutine(value) or inspect.isclass(value) or inspect.ismodule(value):
            return str(getattr(value, "__name__", ""))
        return self._members(_attributes(value, named), named, state)


def _attributes(value: Any, named: _Names) -> dict[str, Any]:
    is_record = is_dataclass(value) or isinstance(value, BaseModel | Namespace | SimpleNamespace)
    own = dict(getattr(value, "__dict__", {}))
    attributes = {name: own[name] for name in own if name in named or (is_record and not name.startswith("_"))}
    for name in {*named, "__call__", *getattr(type(value), "__slots__", ())} - own.keys():
        # A property is never read, since it could do anything.
        member = inspect.getattr_static(type(value), name, None)
        is_wanted_slot = inspect.ismemberdescriptor(member) and (is_record or name in named)
        if is_wanted_slot or _is_users_function(member):
            attributes[name] = getattr(value, name, None)
    return attributes


def _is_users_function(value: Any) -> bool:
    function = value.__func__ if inspect.ismethod(value) else value
    return inspect.isfunction(function) and not function.__code__.co_filename.startswith(_LIBRARIES)


def _changed_by(code: CodeType) -> Iterator[str]:
    """The names that code assigns or changes in place: `calls`, in `self.calls[key] = 1` or `calls.append(key)`."""
    last_name_at: dict[Any, str] = {}
    for step in dis.get_instructions(code):
        start = step.positions and (step.positions.lineno, step.positions.col_offset)
        loads_name = step.opname.startswith("LOAD") and step.opname != "LOAD_CONST" and isinstance(step.argval, str)
        if step.opname in ("STORE_DEREF", "STORE_ATTR"):
            yield step.argval
        elif step.opname in ("STORE_SUBSCR", "DELETE_SUBSCR") or (loads_name and step.argval in _CHANGING_METHODS):
            yield last_name_at.get(start, "")
        elif loads_name:
            last_name_at[start] = step.argval
        elif isinstance(step.argval, CodeType):
            yield from _changed_by(step.argval)
