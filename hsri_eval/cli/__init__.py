"""The command line. Commands import what they need when they run, so that --help stays quick."""

import atexit
import copy
import errno
import gc
import logging
import sys
from collections import Counter
from collections.abc import Callable
from typing import Annotated, Any

import typer

from hsri_eval.cli import auditing, describing, inputs, people, results, running
from hsri_eval.cli.flags import takes
from hsri_eval.cli.help import CommandHelp, ProgramHelp
from hsri_eval.cli.output import say
from hsri_eval.errors import Halt, InputError
from hsri_eval.settings.plugins import declared_options

app = typer.Typer(
    cls=ProgramHelp,
    help="""Evaluate video language models on HSRI and other benchmarks.

    `hsri-eval COMMAND --help` shows a command's flags, with an example. A command exits with 0 when its work is
    complete, 1 when it is incomplete, and 2 for bad usage or input.
    """,
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
_GROUPS: dict[str, list[Callable[..., None]]] = {
    "Running": [running.demo, running.run, running.sweep, running.submit, running.score, results.status, people.form],
    "Results": [results.report, results.compare, auditing.audit, results.review],
    "Data and prompts": [
        inputs.list_everything,
        inputs.check,
        describing.describe,
        inputs.items,
        inputs.prompt,
        inputs.frames,
        inputs.fetch,
        inputs.export,
    ],
    "Replies from elsewhere": [inputs.extract, results.import_results],
}
_NAMES: dict[Callable[..., None], str] = {results.import_results: "import", inputs.list_everything: "list"}
for group, commands in _GROUPS.items():
    for command in commands:
        app.command(_NAMES.get(command), cls=CommandHelp, rich_help_panel=group)(command)


def _print_version(is_asked: bool) -> None:
    if is_asked:
        from importlib.metadata import version

        typer.echo(f"hsri-eval {version('hsri-eval')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    pass


class _ToStandardError(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(("Warning: " if record.levelno >= logging.WARNING else "") + record.getMessage())


def _add_plug_in_flags(arguments: list[str]) -> None:
    """Only a plug-in that the command names is loaded, since one may take seconds to import."""
    of_data = (describing.describe, inputs.items, inputs.export, inputs.check, inputs.fetch)
    for command in (running.run, running.sweep, running.submit, people.form, *of_data):
        if arguments[:1] == [command.__name__]:
            takes(dict.fromkeys(declared_options(arguments), "Plug-ins"))(command)


def _warn_of_repeats(arguments: list[str]) -> None:
    given = Counter(word.partition("=")[0] for word in arguments if word.startswith("--"))
    if not (repeated := [flag for flag, count in given.items() if count > 1]):
        return
    group: Any = typer.main.get_command(app)
    for parameter in group.commands[arguments[0]].params if arguments[0] in group.commands else ():
        if not parameter.multiple and (flags := set(parameter.opts) & set(repeated)):
            say(f"Warning: {min(flags)} takes one value, so only the last counts. For several, see `sweep --vary`.")


def _app_for(arguments: list[str]) -> typer.Typer:
    """Typer prepares the flags of every command that it has, so it is given only the one that is named."""
    named = [c for c in app.registered_commands if c.callback and [c.name or c.callback.__name__] == arguments[:1]]
    narrowed = copy.copy(app)
    narrowed.registered_commands = named or app.registered_commands
    return narrowed


def main(arguments: list[str] | None = None) -> None:
    # A run can hold a million records and has few cycles, so collect garbage less often, and not at exit.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    log = logging.getLogger("hsri_eval")
    log.handlers, log.propagate = [_ToStandardError()], False
    log.setLevel(logging.INFO)
    arguments = sys.argv[1:] if arguments is None else arguments
    try:
        _add_plug_in_flags(arguments)
        _warn_of_repeats(arguments)
        _app_for(arguments)(arguments, prog_name="hsri-eval")
    except InputError as error:
        say(f"Error: {error}")
        sys.exit(2)
    except Halt as halt:
        say(f"Stopped: {halt}")
        sys.exit(1)
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EIO):
            say(f"Cannot write: {error}. What was saved is intact. Make room, and the same command continues.")
            sys.exit(1)
        say(f"Error: {error}")
        sys.exit(2)
