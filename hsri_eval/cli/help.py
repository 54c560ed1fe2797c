"""What --help shows: an example, the flags that most calls need, and then the other flags in groups.

The manual's reference is generated from the same records.
"""

import inspect
import shutil
import textwrap
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

from typer.core import TyperCommand, TyperGroup

F = TypeVar("F", bound=Callable[..., None])
ARGUMENTS, MAIN, OTHER = "Arguments", "Main flags", "Other flags"
_FLAG_COLUMN, _NARROWEST, _WIDEST = 28, 60, 110


class Usage(NamedTuple):
    example: str
    main_flags: tuple[str, ...]


class Entry(NamedTuple):
    """An argument or a flag. `name` is its keyword in Python, and `typed` is what a user types, such as --out DIR."""

    name: str
    typed: str
    text: str
    group: str


def usage(example: str, *main_flags: str) -> Callable[[F], F]:
    """Give a command its example, without the program's name, and name the flags that its help shows first."""

    def decorate(command: F) -> F:
        command.__dict__["usage"] = Usage(f"hsri-eval {example}", main_flags)
        return command

    return decorate


def usage_of(command: Any) -> Usage:
    declared: Usage = command.callback.usage
    return declared


def paragraphs_of(command: Any) -> list[str]:
    """What a command does. The first paragraph is its line in the list of commands."""
    return [" ".join(paragraph.split()) for paragraph in inspect.cleandoc(command.help).split("\n\n")]


def synopsis(command: Any) -> str:
    arguments = [_entry(parameter).typed for parameter in command.params if _is_argument(parameter)]
    return " ".join(["hsri-eval", command.name, *arguments, "[FLAGS]"])


def entries_of(command: Any) -> list[Entry]:
    """A command's arguments, then its main flags, and then its other flags."""
    flags = {parameter.opts[0]: parameter for parameter in command.params if not _is_argument(parameter)}
    main = [flags.pop(name) for name in usage_of(command).main_flags]
    return [*map(_entry, [*filter(_is_argument, command.params), *main, *flags.values()])]


def commands_by_group(program: Any) -> dict[str, list[Any]]:
    groups: dict[str, list[Any]] = {}
    for command in program.commands.values():
        groups.setdefault(command.rich_help_panel, []).append(command)
    return groups


def _is_argument(parameter: Any) -> bool:
    return bool(parameter.param_type_name == "argument")


def _entry(parameter: Any) -> Entry:
    if _is_argument(parameter):
        return Entry(parameter.name, parameter.metavar, parameter.help, ARGUMENTS)
    typed = " ".join(filter(None, [", ".join([*parameter.opts, *parameter.secondary_opts]), parameter.metavar]))
    has_default = not parameter.is_flag and not parameter.required and parameter.default is not None
    sentences = [
        parameter.help,
        "Can be repeated." if parameter.multiple else "",
        "Required." if parameter.required else "",
        f"Default: {parameter.default}." if has_default else "",
    ]
    return Entry(parameter.name, typed, " ".join(filter(None, sentences)), parameter.rich_help_panel or OTHER)


def _wrapped(text: str, start: str = "", indent: int = 0) -> str:
    width = min(max(shutil.get_terminal_size().columns - 1, _NARROWEST), _WIDEST)
    # A flag that is broken at a hyphen cannot be copied or searched for.
    return textwrap.fill(
        text,
        width,
        initial_indent=start,
        subsequent_indent=" " * indent,
        break_on_hyphens=False,
        break_long_words=False,
    )


def _section(heading: str, rows: Iterable[tuple[str, str]], column: int) -> str:
    lines = [f"{heading}:"]
    for name, text in rows:
        start = f"  {name}  "
        if len(start) > column or not text:
            lines.append(start.rstrip())
            start = ""
        lines.append(_wrapped(text, start.ljust(column), column))
    return "\n".join(filter(None, lines))


def _page(
    line: str, paragraphs: Sequence[str], example: str, sections: Mapping[str, Sequence[tuple[str, str]]], column: int
) -> str:
    opening = [f"Usage: {line}", *map(_wrapped, paragraphs), f"Example:\n  {example}"]
    return "\n\n".join([*opening, *(_section(heading, rows, column) for heading, rows in sections.items() if rows)])


class CommandHelp(TyperCommand):
    def format_help(self, ctx: Any, formatter: Any) -> None:
        example, main_flags = usage_of(self)
        main = {parameter.name for parameter in self.params if parameter.opts[0] in main_flags}
        sections: dict[str, list[tuple[str, str]]] = {ARGUMENTS: [], MAIN: [], OTHER: []}
        for entry in entries_of(self):
            sections.setdefault(MAIN if entry.name in main else entry.group, []).append((entry.typed, entry.text))
        formatter.write(_page(synopsis(self), paragraphs_of(self), example, sections, _FLAG_COLUMN))


class ProgramHelp(TyperGroup):
    def format_help(self, ctx: Any, formatter: Any) -> None:
        sections = {
            group: [(command.name, paragraphs_of(command)[0]) for command in commands]
            for group, commands in commands_by_group(self).items()
        }
        sections["Flags"] = [(entry.typed, entry.text) for entry in map(_entry, self.params)]
        column = 4 + max(len(name) for rows in sections.values() for name, _ in rows)
        example = usage_of(self.commands["demo"]).example
        formatter.write(_page("hsri-eval COMMAND [FLAGS]", paragraphs_of(self), example, sections, column))
