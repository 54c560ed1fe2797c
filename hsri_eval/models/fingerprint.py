"""A digest of a callable's code and of the data bound to it, which is the same in the next process.

Its state, such as a count of calls, is left out. That is why no pickler can do this: a pickle takes in state, fails on
a client, and names an importable function without its code.
"""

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
from types import CodeType, FunctionType, SimpleNamespace
from typing import Any

import numpy as np
from pydantic import BaseModel

from hsri_eval.files.digests import digest

_PLAIN = (str, bytes, Number, Enum, PurePath, range, re.Pattern)
_CHANGING_METHODS = {"append", "appendleft", "add", "extend", "insert", "update", "setdefault"}
_CHANGING_METHODS |= {"pop", "popleft", "popitem", "remove", "discard", "clear"}
_LIBRARIES = (sysconfig.get_path("stdlib"), sysconfig.get_path("purelib"))


def fingerprint(function: Any) -> str:
    return _Walk().function(function)


def fingerprint_methods(instance: Any, base: type) -> str:
    """Of what an object's classes add to `base`: their constants, and their methods with the data that they read."""
    walk, texts = _Walk(), []
    for kind in type(instance).__mro__:
        if kind in base.__mro__:
            continue
        for name, member in vars(kind).items():
            function = member.fget if isinstance(member, property) else getattr(member, "__func__", member)
            if inspect.isfunction(function):
                texts.append(name + walk.function(partial(function, instance)))
            elif not name.startswith("__"):
                texts.append(name + walk.function(partial(repr, member)))
    return digest(texts)


class _Walk:
    """Data counts whole. Of any other object, such as a client, only the attributes that the code names do."""

    def __init__(self, code: CodeType | None = None, seen: dict[Any, tuple[Any, str]] | None = None) -> None:
        self._code = code
        self._named = set(_named_by(code)) if code else set()
        self._state = set(_changed_by(code)) if code else set()
        self._seen = {} if seen is None else seen

    def function(self, function: Any) -> str:
        arguments: tuple[Any, ...] = ()
        keywords: dict[str, Any] = {}
        while isinstance(function, partial):
            function, arguments, keywords = function.func, function.args + arguments, function.keywords | keywords
        method = function if inspect.isroutine(function) else function.__call__
        if inspect.ismethod(method):
            arguments = (method.__self__, *arguments)
        plain = inspect.unwrap(getattr(method, "__func__", method))
        if not inspect.isfunction(plain):
            return self._value([plain, arguments, keywords])
        code, bound = plain.__code__, _bound_to(plain, arguments) | keywords
        # A text or a number that is passed in is never state, even if the code assigns an attribute of the same name.
        passed = {name: bound[name] for name in bound.keys() - code.co_freevars if isinstance(bound[name], _PLAIN)}
        return self._value([code, passed, _Walk(code, self._seen)._members(bound)])

    def _members(self, members: Mapping[str, Any]) -> str:
        texts = {name: self._value(value) for name, value in members.items() if name not in self._state}
        # None and a client both give no text, so a client that is made on first use changes nothing.
        pairs = sorted(f"{name}={text}" for name, text in texts.items() if text)
        return digest(pairs) if pairs else ""

    def _value(self, value: Any) -> str:
        if isinstance(value, _PLAIN):
            return repr(value)
        key = value if inspect.isfunction(value) or inspect.ismethod(value) else (id(value), self._code)
        if key not in self._seen:
            # The first entry ends a cycle. It holds the value so that no other takes its id.
            self._seen[key] = value, ""
            self._seen[key] = value, self._compound(value)
        return self._seen[key][1]

    def _compound(self, value: Any) -> str:
        if isinstance(value, CodeType):
            return self._value([value.co_code, value.co_names, value.co_consts])
        if isinstance(value, np.ndarray) or hasattr(type(value), "to_numpy"):
            array = np.asarray(value)
            return self._value(array.tolist()) if array.dtype.hasobject else digest([array.tobytes().hex()])
        if isinstance(value, Mapping | Set):
            members = list(value.items() if isinstance(value, Mapping) else value)
            return digest(sorted(map(self._value, members)))
        if isinstance(value, list | tuple):
            return digest(map(self._value, value))
        if isinstance(value, partial) or _is_users_function(value):
            return self.function(value)
        if inspect.isroutine(value) or inspect.isclass(value) or inspect.ismodule(value):
            return str(getattr(value, "__name__", ""))
        return self._members(_attributes(value, self._named))


def _bound_to(function: FunctionType, arguments: tuple[Any, ...]) -> dict[str, Any]:
    """Its defaults, its first arguments and its closure, by name."""
    code = function.__code__
    parameters = code.co_varnames[: code.co_argcount]
    bound = dict(zip(reversed(parameters), reversed(function.__defaults__ or ()), strict=False))
    bound |= function.__kwdefaults__ or {}
    for place, argument in enumerate(arguments):
        bound[parameters[place] if place < len(parameters) else str(place)] = argument
    for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # The cell is still empty.
            bound[name] = cell.cell_contents
    return bound


def _attributes(value: Any, named: Set[str]) -> dict[str, Any]:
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


def _named_by(code: CodeType) -> Iterator[str]:
    yield from code.co_names + code.co_freevars
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _named_by(constant)
