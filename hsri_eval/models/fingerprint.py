"""Which of a callable's code and data make it the model that it is. joblib hashes those, alike in every process.

Hashing the callable whole would take in its state, such as a count of calls. It would also fail on a client, and know
an importable function by its name alone.
"""

import dis
import inspect
import re
import sysconfig
from argparse import Namespace
from collections.abc import Iterator, Mapping, Set
from contextlib import suppress
from dataclasses import is_dataclass
from datetime import date
from enum import Enum
from functools import partial
from numbers import Number
from pathlib import PurePath
from types import CodeType, FunctionType, SimpleNamespace
from typing import Any

import numpy as np
from pydantic import BaseModel

_PLAIN = (str, bytes, Number, Enum, PurePath, date, range, re.Pattern)
_CHANGING_METHODS = {"append", "appendleft", "add", "extend", "insert", "update", "setdefault"}
_CHANGING_METHODS |= {"pop", "popleft", "popitem", "remove", "discard", "clear"}
_LIBRARIES = (sysconfig.get_path("stdlib"), sysconfig.get_path("purelib"))


def fingerprint(value: Any) -> str:
    import joblib

    return str(joblib.hash(_Selection(None, {}).of(value)))


def bound_members(instance: Any, base: type) -> dict[str, Any]:
    """What an object's classes add to `base`: their constants, and their methods as bound to the object."""
    members = {}
    for kind in (kind for kind in type(instance).__mro__ if kind not in base.__mro__):
        for name, member in vars(kind).items():
            function = member.fget if isinstance(member, property) else getattr(member, "__func__", member)
            if inspect.isfunction(function):
                members[f"{kind.__name__}.{name}"] = partial(function, instance)
            elif not name.startswith("__"):
                members[f"{kind.__name__}.{name}"] = member
    return members


class _Selection:
    """Data counts whole. Of any other object, such as a client, only the attributes that the `code` names do."""

    def __init__(self, code: CodeType | None, seen: dict[Any, tuple[Any, Any]]) -> None:
        self._code, self._seen = code, seen
        self._named = set(_named_by(code)) if code else set()
        self._state = set(_changed_by(code)) if code else set()

    def of(self, value: Any) -> Any:
        if isinstance(value, _PLAIN):
            return repr(value)
        if isinstance(value, tuple):
            return [*map(self.of, value)]
        key = value if inspect.isfunction(value) or inspect.ismethod(value) else (id(value), self._code)
        if key not in self._seen:
            # The first entry ends a cycle. It holds the value so that no other takes its id.
            self._seen[key] = value, None
            self._seen[key] = value, self._compound(value)
        return self._seen[key][1]

    def _compound(self, value: Any) -> Any:
        if isinstance(value, CodeType):
            return self.of((value.co_code, value.co_names, value.co_consts))
        if isinstance(value, np.ndarray) or hasattr(type(value), "to_numpy"):
            array = np.asarray(value)
            return self.of(array.tolist()) if array.dtype.hasobject else array
        if isinstance(value, Mapping):
            return sorted(map(self.of, list(value.items())), key=lambda pair: repr(pair[0]))
        if isinstance(value, Set):
            return sorted(map(self.of, value), key=repr)
        if isinstance(value, list):
            return [*map(self.of, value)]
        if isinstance(value, partial) or _is_users_function(value):
            return self._function(value)
        if inspect.isroutine(value) or inspect.isclass(value) or inspect.ismodule(value):
            return getattr(value, "__name__", None)
        return self._members(_attributes(value, self._named))

    def _function(self, function: Any) -> Any:
        arguments: tuple[Any, ...] = ()
        keywords: dict[str, Any] = {}
        while isinstance(function, partial):
            function, arguments, keywords = function.func, function.args + arguments, function.keywords | keywords
        method = function if inspect.isroutine(function) else function.__call__
        if inspect.ismethod(method):
            arguments = (method.__self__, *arguments)
        plain = inspect.unwrap(getattr(method, "__func__", method))
        if not inspect.isfunction(plain):
            return self.of((plain, arguments, keywords))
        code, bound = plain.__code__, _bound_to(plain, arguments) | keywords
        # A text or a number that is passed in is never state, even if the code assigns an attribute of the same name.
        passed = {name: bound[name] for name in bound.keys() - code.co_freevars if isinstance(bound[name], _PLAIN)}
        return self.of(code), self.of(passed), _Selection(code, self._seen)._members(bound)

    def _members(self, members: Mapping[str, Any]) -> dict[str, Any] | None:
        """A client gives None, so one that is made on first use changes nothing."""
        selected = {name: self.of(value) for name, value in members.items() if name not in self._state}
        return {name: value for name, value in selected.items() if value is not None} or None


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
