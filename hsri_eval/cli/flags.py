"""Give a command the flags of the settings that it takes, so that each setting is declared once."""

import inspect
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import Field, dataclass, fields
from typing import Annotated, Any, Literal, TypeVar, get_args, get_origin, get_type_hints

import typer

from hsri_eval.cli.help import OTHER
from hsri_eval.settings import options, parts
from hsri_eval.settings.parts import flag, option

F = TypeVar("F", bound=Callable[..., None])
Panels = Mapping[Any, str]
"""Parts of the settings, or declared options, with the heading under which --help lists them."""
_METAVARS = {int: "N", float: "NUMBER", dict: "JSON"}
_CONTROLS = ", ".join(get_args(parts.Control))
_JSON_HELP = "Print JSON in place of tables."
_VERBOSE_HELP = "Print every table and note, and not only the summary."


@dataclass(frozen=True)
class Several:
    """In a sweep, these take the place of a run's one model, count and rate."""

    model: tuple[str, ...] = option(
        (),
        "A model to evaluate, such as hf:NAME, vllm:NAME or openai:NAME. `hsri-eval list` describes each kind.",
        metavar="KIND:NAME",
    )
    frames: str | None = option(
        None,
        "The numbers of frames to try, such as 0,4,15,video. 0 is the text alone, and video is the clip as a video.",
        metavar="N,N",
        unset=f"{parts.DEFAULT_COUNTS} in a sweep, or {parts.DEFAULT_FRAMES} with --vary",
    )
    fps: str | None = option(
        None,
        "The rates to try, in frames per second, such as 0.5,1,2. With `--frames video`, this is the video's rate.",
        metavar="RATE,RATE",
    )
    controls: str | None = option(
        None,
        f"Also run these controls, which test what a score rests on: {_CONTROLS}. Give `all` for every one that "
        "applies.",
        metavar="A,B",
    )
    vary: tuple[str, ...] = option(
        (),
        "Try each of these values of a setting, as in seed=0,1,2. The value `default` leaves the setting out.",
        metavar="NAME=A,B",
    )


@dataclass(frozen=True)
class Command:
    """The flags of `run` and `sweep` that are not settings of a run. A config can give them too."""

    out: str | None = option(
        None,
        "The folder for the replies and results. If it already holds this work, the command continues it.",
        metavar="DIR",
    )
    label: str | None = option(None, "What to call the model in tables, figures and pages.", metavar="NAME")
    shard: str | None = option(
        None,
        "Do only part I of N, counting from 0, so that several processes can share the work. Under Slurm or "
        "torchrun, each process finds its own part.",
        metavar="I/N",
    )
    dry_run: bool = option(
        False, "Show the first prompt and estimate the tokens and the cost, without asking the model."
    )
    json: bool = option(False, _JSON_HELP)
    verbose: bool = option(False, _VERBOSE_HELP)


@dataclass(frozen=True)
class Output:
    report: bool = option(
        True,
        "Write the report page and the figures. --no-report skips them, and still writes scores.json and the CSV "
        "files.",
    )


ITEMS: Panels = {
    parts.ItemSettings: "Items",
    parts.PromptSettings: "Prompt",
    parts.AskingSettings: "Prompt",
    parts.ViewSettings: "Frames",
    options.DataOptions: "Items",
    options.HSRIOptions: "HSRI",
    options.TableOptions: "Tables",
    options.WorldSenseOptions: "WorldSense",
}
EXTRACTOR: Panels = {parts.ExtractorSettings: "Extraction", parts.VllmCommand: "vLLM", parts.Pace: "Limits"}
_MODELS = {
    parts.ModelSettings: "Model",
    options.CheckpointOptions: "Model",
    options.TransformersOptions: "transformers",
    options.ServerOptions: "Servers",
    parts.VllmCommand: "vLLM",
    options.VllmOptions: "vLLM",
}
SCORING: Panels = {**EXTRACTOR, parts.JudgeSettings: "Judge", Output: OTHER}
EVERYTHING: Panels = {**ITEMS, **_MODELS, parts.Limits: "Limits", **SCORING}
COMMAND: Panels = {Command: OTHER}
GRID: Panels = {Several: "Sweep", **EVERYTHING}

BENCHMARK_HELP = "A benchmark that `hsri-eval list` shows, such as hsri, or a FILE.yaml that describes one."
BenchmarkName = Annotated[
    str | None, typer.Argument(metavar="BENCHMARK", help=f"{BENCHMARK_HELP} --config can give it instead.")
]
Config = Annotated[
    str | None,
    typer.Option(
        metavar="FILE",
        help="Read flags from a YAML file, or from an earlier run.json or sweep.json. Flags on the command line win.",
    ),
]
Json = Annotated[bool, typer.Option("--json", help=_JSON_HELP)]
Verbose = Annotated[bool, typer.Option("--verbose", help=_VERBOSE_HELP)]
Reviewed = Annotated[
    bool,
    typer.Option(
        "--reviewed", help="Correct the extractor's answers with those that people gave in `hsri-eval review`."
    ),
]
RunPaths = Annotated[list[str], typer.Argument(metavar="RUN...", help="The folders of one or more runs or sweeps.")]


def declarations(panels: Panels) -> Iterator[tuple[Field[Any], Any, str]]:
    """Each setting, with its type and its heading. Where several parts declare a setting, the first counts."""
    seen = set()
    for kind, panel in panels.items():
        types = get_type_hints(kind)
        for setting in fields(kind):
            if setting.name not in seen:
                seen.add(setting.name)
                yield setting, types[setting.name], panel


def takes(panels: Panels, without: Collection[str] = ()) -> Callable[[F], F]:
    """Add flags to a command, which gets them as `**settings`. A flag that is not given arrives as None."""

    def decorate(command: F) -> F:
        signature = inspect.signature(command)
        parameters = {name: p for name, p in signature.parameters.items() if p.kind is not p.VAR_KEYWORD}
        for setting, declared, panel in declarations(panels):
            if setting.name not in (*without, *parameters):
                parameters[setting.name] = _parameter(setting, declared, panel)
        command.__dict__["__signature__"] = signature.replace(parameters=list(parameters.values()))
        command.__annotations__ = {name: parameter.annotation for name, parameter in parameters.items()}
        return command

    return decorate


def default_in_words(setting: Field[Any]) -> str | None:
    """None for a switch that is off, and for a setting that does nothing unless it is given."""
    if unset := setting.metadata.get("unset"):
        return str(unset)
    if isinstance(setting.default, bool):
        return "on" if setting.default else None
    if isinstance(setting.default, float):
        return f"{setting.default:g}"
    return str(setting.default) if isinstance(setting.default, int | str) and setting.default != "" else None


def _metavar(setting: Field[Any], declared: Any) -> str | None:
    if declared is bool:
        return None
    if get_origin(declared) is Literal:
        return "|".join(map(str, get_args(declared)))
    return setting.metadata.get("metavar") or _METAVARS.get(get_origin(declared) or declared, "TEXT")


def _parameter(setting: Field[Any], declared: Any, panel: str) -> inspect.Parameter:
    if type(None) in get_args(declared):
        declared = get_args(declared)[0]
    name, text = flag(setting.name), setting.metadata.get("help", "")
    if declared is bool and setting.default:
        name += "/" + flag(f"no_{setting.name}")
    if default := default_in_words(setting):
        text = f"{text} Default: {default}.".lstrip()
    single = declared if declared in (bool, int, float) else str
    kind = list[str] if get_origin(declared) is tuple else single
    as_flag = typer.Option(name, help=text, metavar=_metavar(setting, declared), rich_help_panel=panel)
    return inspect.Parameter(
        setting.name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[kind | None, as_flag]
    )
