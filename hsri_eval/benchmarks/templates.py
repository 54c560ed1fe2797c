"""Render a Jinja template and an item's variables as a prompt. Built-in and users' templates both pass through here."""

import difflib
import re
import secrets
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from traceback import extract_tb
from typing import Any, Self

from jinja2 import DictLoader, Environment, StrictUndefined, TemplateSyntaxError, meta, nodes
from jinja2.sandbox import ImmutableSandboxedEnvironment

from hsri_eval.benchmarks.template_check import what_is_missing
from hsri_eval.errors import InputError
from hsri_eval.files.text import read_text
from hsri_eval.process.progress import log
from hsri_eval.records import Prompt

DEFAULT = "default"
"""The name by which a user's template includes the benchmark's own."""
_WORDING = Path(__file__).parent / "wording"
# Marks the footage's place. No transcript can contain it, and a filter such as `upper` leaves it unchanged.
_MARK = f"\0{secrets.randbits(64)}\0"
_SET_BY_FLAGS = {"cot": "--cot", "examples": "--shots", "earlier": "--context-turns", "interleave": "--interleave"}
_ABOUT_FOOTAGE = re.compile(r"\b(frames?|pictures?|images?|videos?|clips?|footage)\b", re.IGNORECASE)


@dataclass(frozen=True)
class Frames:
    """The template variable `frames`. It is true if there is footage, and printing or calling it places the footage."""

    shown: bool

    def __bool__(self) -> bool:
        return self.shown

    def __call__(self, label: str = "", until: float | None = None) -> str:
        """With `until`, this places only the frames up to that second that are not placed yet."""
        if unknown := re.search(r"\{(?!time\})[^{}]*\}", label):
            raise ValueError(f"a frame's label can hold {{time}}, but not {unknown[0]}")
        return f"{_MARK}{'' if until is None else float(until)} {label}{_MARK}"

    def __str__(self) -> str:
        return self()


def _environment(kind: type[Environment], default: str = "") -> Environment:
    environment = kind(
        loader=DictLoader({DEFAULT: default}), undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    # Random filters are removed, because a run can continue only if its prompts come out the same again.
    del environment.filters["random"], environment.globals["lipsum"]
    return environment


class Template:
    def __init__(self, text: str, name: str, environment: Environment) -> None:
        self.text, self.name = text, name
        try:
            self._compiled = environment.from_string(text)
        except TemplateSyntaxError as error:
            raise InputError(f"{name}, line {error.lineno}: {error.message}") from None
        # Jinja copies these at each rendering, which is several times faster from a dict than from its ChainMap.
        self._compiled.globals = dict(self._compiled.globals)

    def render(self, variables: Mapping[str, Any]) -> Prompt:
        try:
            text = self._compiled.render(variables)
        except Exception as error:  # A template is a program, which can raise anything.
            lines = [frame.lineno for frame in extract_tb(error.__traceback__) if frame.filename == "<template>"]
            place = f"{self.name}, line {lines[0]}" if lines else self.name
            raise InputError(f"{place}: {type(error).__name__}: {error}") from None
        pieces, shown = text.split(_MARK), variables["frames"].shown
        if len(pieces) > 1:
            return self._around_frames(pieces, variables)
        if shown:
            raise InputError(
                f"{self.name} leaves out the frames, for the task {variables['task']}. Write {{{{ frames }}}} where "
                "they go, or run with --frames 0."
            )
        return Prompt(text)

    def _around_frames(self, pieces: list[str], variables: Mapping[str, Any]) -> Prompt:
        """`pieces` are the words and the places of the frames, by turns."""
        setting, *texts = pieces[::2]
        times, labels = zip(*(place.split(" ", 1) for place in pieces[1::2]), strict=True)
        where = f"for the task {variables['task']}"
        if not all(times[:-1]):
            raise InputError(f"{self.name} places the frames more than once, {where}.")
        if times[-1]:
            raise InputError(
                f"{self.name} leaves out the frames after {times[-1]} s, {where}. End with {{{{ frames }}}}."
            )
        if len(set(labels)) > 1:
            raise InputError(f"{self.name} must give the frames the same label in each place, {where}.")
        frames, between = variables["frames"], tuple(zip(map(float, times[:-1]), texts[:-1], strict=True))
        if frames and not variables["video"]:
            return Prompt(texts[-1], setting, frame_label=labels[0], between=between)
        if frames and between:
            raise InputError(f"{self.name} puts words among the frames, {where}, so it takes no --video.")
        return Prompt(texts[-1], setting + "".join(texts[:-1]))


@cache
def our_template(*files: str) -> Template:
    """Join files of wording/ into one template. It skips the sandbox, which would slow down a large run."""
    text = "".join((_WORDING / f"{name}.jinja").read_text(encoding="utf-8") for name in files)
    return Template(text, "The benchmark's template", _environment(Environment))


class UsersTemplate(Template):
    @classmethod
    def from_file(cls, path: Path, default: Template, *, has_footage: bool) -> Self:
        if not path.is_file():
            raise InputError(
                f"--prompt {path} is not a file. A run that has begun continues with --config RUN/run.json."
            )
        return cls(read_text(path), str(path), default, has_footage=has_footage)

    def __init__(self, text: str, name: str, default: Template, *, has_footage: bool) -> None:
        environment = _environment(ImmutableSandboxedEnvironment, default.text)
        super().__init__(text, name, environment)
        tree = environment.parse(self.text)
        self._names = _variables_in(tree)
        if included := set(meta.find_referenced_templates(tree)):
            if included != {DEFAULT}:
                raise InputError(f'{name} can include "{DEFAULT}", and no other template.')
            self._names |= _variables_in(environment.parse(default.text))
        if has_footage:
            self._check_footage_words(tree)

    def render(self, variables: Mapping[str, Any]) -> Prompt:
        if unknown := self._names - variables.keys():
            close = difflib.get_close_matches(min(unknown), variables, n=1)
            advice = f"Did you mean {close[0]}?" if close else f"There are: {', '.join(sorted(variables))}."
            raise InputError(f"{self.name}: there is no variable {min(unknown)}. {advice}")
        for name, flag in _SET_BY_FLAGS.items():
            if variables.get(name) and name not in self._names:
                raise InputError(f"{self.name} never uses the variable {name}, so {flag} would change nothing.")
        if variables.get("option") and "option" not in self._names:
            raise InputError(f"{self.name} never uses the variable option, which --method likelihood needs here.")
        prompt = super().render(variables)
        if not str(prompt).strip():
            raise InputError(
                f"{self.name} gives an empty prompt for the task {variables['task']}. To keep our wording there, "
                f'write {{% include "{DEFAULT}" %}}.'
            )
        if missing := what_is_missing(prompt, super().render, variables, self._names):
            raise InputError(f"{self.name}, for the task {variables['task']}, {missing}.")
        return prompt

    def _check_footage_words(self, tree: nodes.Template) -> None:
        """Words about the footage must be left out where there is none: at 0 frames, or for a window with no frame."""
        claims = (_ABOUT_FOOTAGE.search(text) for text in _unconditional_text(tree))
        if (claim := next(filter(None, claims), None)) is None:
            return
        message = (
            f'{self.name} says "{claim[0]}" even to an item that is shown no footage. Put such words between '
            "{% if frames %} and {% endif %}."
        )
        if not any(map(_depends_on_footage, tree.find_all(nodes.If))):
            raise InputError(message)
        log.warning("%s", message)


def _variables_in(tree: nodes.Template) -> set[str]:
    """The variables that a template reads, in any branch, and does not set itself."""
    assigned = {name.name for name in tree.find_all(nodes.Name) if name.ctx == "store"}
    return meta.find_undeclared_variables(tree) - assigned


def _depends_on_footage(node: nodes.Node) -> bool:
    if not isinstance(node, nodes.If):
        return False
    tests = [node.test, *(branch.test for branch in node.elif_)]
    names = [name for test in tests for name in (test, *test.find_all(nodes.Name)) if isinstance(name, nodes.Name)]
    return any(name.name in ("frames", "video", "interleave") for name in names)


def _unconditional_text(node: nodes.Node) -> Iterator[str]:
    if isinstance(node, nodes.TemplateData):
        yield node.data
    elif not _depends_on_footage(node):
        for child in node.iter_child_nodes():
            yield from _unconditional_text(child)
