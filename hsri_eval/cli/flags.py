"""Give a command the flags of the settings that it takes, so that each setting is declared once."""

import inspect
from collections.abc import Callable, Collection, Mapping
from dataclasses import Field, dataclass, fields
from typing import Annotated, Any, Literal, TypeVar, get_args, get_origin, get_type_hints

import typer

from hsri_eval.settings import options, parts
from hsri_eval.settings.parts import flag, option

F = TypeVar("F", bound=Callable[..., None])
Panels = Mapping[Any, str]
"""Parts of the settings, or declared options, with the heading under which --help lists them."""
_METAVARS = {"out": "DIR", "shard": "I/N"}
_JSON_HELP = "Print JSON in place of tables."
_VERBOSE_HELP = "Print every table and note, and not only the summary."


@dataclass(frozen=True)
class Several:
    """In a sweep, these take the place of a run's one model, count and rate."""

    model: tuple[str, ...] = option((), "A model, such as hf:NAME; can repeat in a sweep.")
    frames: str | None = option(None, "Frame counts, such as 0,1,2,4,8,15,video.")
    fps: str | None = option(None, "Frames a second, such as 0.5,1,2. With --frames video, raw video's.")
    controls: str | None = option(None, "all, or any of the values of `run --control`, with commas between.")
    vary: tuple[str, ...] = option((), "NAME=A,B, for a setting to vary; can repeat.")


@dataclass(frozen=True)
class Command:
    """The flags of `run` and `sweep` that are not settings of a run. A config can give them too."""

    out: str | None = option(None, "The folder to write, or to continue in.")
    label: str | None = option(None, "The model's name in tables, figures and pages.")
    shard: str | None = option(None, "This process's share, from 0.")
    dry_run: bool = option(False, "Show a prompt, and count tokens and cost. Ask nothing.")
    json: bool = option(False, _JSON_HELP)
    verbose: bool = option(False, _VERBOSE_HELP)


@dataclass(frozen=True)
class Output:
    report: bool = option(True, "Write the page and the figures. scores.json and the CSVs are written either way.")


ITEMS: Panels = {
    parts.ItemSettings: "Items",
    parts.PromptSettings: "Prompt",
    parts.AskingSettings: "Prompt",
    parts.ViewSettings: "Frames",
    options.DataOptions: "Items",
    options.HSRIOptions: "HSRI",
    options.TableOptions: "Table",
    options.WorldSenseOptions: "WorldSense",
}
EXTRACTOR: Panels = {parts.ExtractorSettings: "Extraction", parts.Pace: "Limits"}
_MODELS = {
    parts.ModelSettings: "Model",
    options.CheckpointOptions: "Model",
    options.TransformersOptions: "transformers",
    options.ServerOptions: "Server",
    parts.VllmCommand: "vLLM",
    options.VllmOptions: "vLLM",
}
SCORING: Panels = {**EXTRACTOR, parts.JudgeSettings: "Judge", Output: "Options"}
EVERYTHING: Panels = {**ITEMS, **_MODELS, parts.Limits: "Limits", **SCORING}
COMMAND: Panels = {Command: "Options"}
GRID: Panels = {Several: "Sweep", **EVERYTHING}

BenchmarkName = Annotated[
    str | None, typer.Argument(help="A name that `list` shows, or a FILE.yaml.", show_default=False)
]
Config = Annotated[str | None, typer.Option(metavar="FILE", help="A YAML file of flags, or an earlier run.json.")]
Json = Annotated[bool, typer.Option("--json", help=_JSON_HELP)]
Verbose = Annotated[bool, typer.Option("--verbose", help=_VERBOSE_HELP)]
Reviewed = Annotated[bool, typer.Option("--reviewed", help="Use a reviewer's verdicts in place of the extractor's.")]
RunPaths = Annotated[list[str], typer.Argument(metavar="RUN...", help="Run or sweep folders.", show_default=False)]
RunPath = Annotated[str, typer.Argument(metavar="RUN", help="A run folder.", show_default=False)]


def takes(panels: Panels, without: Collection[str] = ()) -> Callable[[F], F]:
    """Add flags to a command, which gets them as `**settings`. A flag that is not given arrives as None."""

    def decorate(command: F) -> F:
        signature = inspect.signature(command)
        parameters = {name: p for name, p in signature.parameters.items() if p.kind is not p.VAR_KEYWORD}
        for kind, panel in panels.items():
            types = get_type_hints(kind)
            for setting in fields(kind):
                if setting.name not in (*without, *parameters):
                    parameters[setting.name] = _parameter(setting, types[setting.name], panel)
        command.__dict__["__signature__"] = signature.replace(parameters=list(parameters.values()))
        command.__annotations__ = {name: parameter.annotation for name, parameter in parameters.items()}
        return command

    return decorate


def _parameter(setting: Field[Any], declared: Any, panel: str) -> inspect.Parameter:
    if type(None) in get_args(declared):
        declared = get_args(declared)[0]
    name, text, metavar = flag(setting.name), setting.metadata.get("help", ""), _METAVARS.get(setting.name)
    if get_origin(declared) is Literal:
        text = f"{', '.join(get_args(declared))}. {text}"
        metavar = "NAME"
    if declared is bool and setting.default:
        name += "/" + flag(f"no_{setting.name}")
    elif isinstance(setting.default, int | float | str) and setting.default not in (False, "", "auto"):
        text += f" Default: {setting.default}."
    single = declared if declared in (bool, int, float) else str
    kind = list[str] if get_origin(declared) is tuple else single
    as_flag = typer.Option(name, help=text, metavar=metavar, rich_help_panel=panel, show_default=False)
    return inspect.Parameter(
        setting.name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[kind | None, as_flag]
    )
