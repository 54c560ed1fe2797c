"""Benchmarks and models by name: ours, those that packages add through entry points, and those given as objects."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from typing import Any, Literal

from hsri_eval.errors import InputError
from hsri_eval.files.yaml import parse_yaml

Group = Literal["benchmarks", "models"]
SHIPPED = {path.stem: path for path in sorted((Path(__file__).parents[1] / "benchmarks/descriptions").glob("*.yaml"))}
"""The file of each benchmark that we ship as a description."""
_DESCRIBED = "table.described:Described"
# Our models are described here, so that listing them imports none of their libraries.
_BUILT_IN: dict[str, dict[str, tuple[str, str | None]]] = {
    "benchmarks": {
        "hsri": ("hsri.benchmark:HSRI", None),
        "hellaswag": ("hellaswag:HellaSwag", None),
        "table": ("table.benchmark:Table", None),
        "worldsense": ("worldsense:WorldSense", None),
        **dict.fromkeys(SHIPPED, (_DESCRIBED, None)),
    },
    "models": {
        "hf": (
            "hf.model:TransformersModel",
            "hf:NAME_OR_FOLDER, any transformers image-text, video-text or text model",
        ),
        "vllm": ("vllm.model:VllmModel", "vllm:NAME_OR_FOLDER, in a vLLM that is started for the run"),
        "openai": (
            "openai_chat:OpenAIModel",
            "openai:NAME, on OpenAI, or at --base-url on Azure or any compatible server",
        ),
        "anthropic": ("claude:ClaudeModel", "anthropic:NAME, on Anthropic's API (needs the anthropic extra)"),
        "gemini": ("gemini:GeminiModel", "gemini:NAME, on Google's API (needs the gemini extra)"),
        "replay": ("replay:Replay", 'replay:FILE, with lines of {"id", "reply"}'),
        "people": ("people:People", "people:DIR, the answers that people saved from `hsri-eval form`"),
        "baseline": ("baselines:Baseline", "baseline:random|first|longest|all, which never read the question"),
    },
}
WITH_CODE = _BUILT_IN["benchmarks"].keys() - SHIPPED.keys()
PREFIX = "python:"
# Two calls that run at once may each have an object of the same name, as all lambdas do.
_OF_THIS_CALL: ContextVar[Mapping[str, Any]] = ContextVar("given")
_REMEMBERED: dict[str, Any] = {}


def given_class(name: str) -> Any:
    return _OF_THIS_CALL.get({}).get(name) or _REMEMBERED.get(name)


def remember(name: str, kind: type) -> None:
    """Keep a benchmark's class after the call that gave it, since opening one of its runs needs the class."""
    _REMEMBERED[name] = kind


@contextmanager
def giving(classes: Mapping[str, Any]) -> Iterator[None]:
    """Within the block, `given_class` finds these classes by name."""
    token = _OF_THIS_CALL.set({**_OF_THIS_CALL.get({}), **classes})
    try:
        yield
    finally:
        _OF_THIS_CALL.reset(token)


def _built_in(group: Group) -> dict[str, EntryPoint]:
    places = _BUILT_IN[group].items()
    return {name: EntryPoint(name, f"hsri_eval.{group}.{place}", group) for name, (place, _) in places}


def available(group: Group) -> dict[str, EntryPoint]:
    found = _built_in(group)
    for point in entry_points(group=f"hsri_eval.{group}"):
        found.setdefault(point.name, point)
    return found


def load_class(group: Group, name: str) -> Any:
    # Looking for plug-ins reads a file of every installed package, and none of them can take one of our names.
    found = _built_in(group) if name in _BUILT_IN[group] else available(group)
    if name not in found:
        raise InputError(f"{name!r} is not among the {group}, which are: {', '.join(found)}.")
    try:
        return found[name].load()
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"Cannot load {name} from {found[name].value}: {type(error).__name__}: {error}") from None


def is_description_file(benchmark: str) -> bool:
    return benchmark.lower().endswith((".yaml", ".yml"))


def benchmark_class(name: str, description: str | None) -> Any:
    """`description` is what a run recorded of a FILE.yaml."""
    if is_description_file(name) or (description and name == "table"):
        return EntryPoint(name, f"hsri_eval.benchmarks.{_DESCRIBED}", "benchmarks").load()
    return load_class("benchmarks", name)


def describe(group: Group) -> dict[str, str]:
    descriptions = {}
    for name in available(group):
        if group == "benchmarks" and name in SHIPPED:
            content = parse_yaml(SHIPPED[name].read_text(encoding="utf-8"), name)
            descriptions[name] = f"{content['about']} {content['source']}"
            continue
        try:
            descriptions[name] = _BUILT_IN[group].get(name, ("", None))[1] or load_class(group, name).description
        except InputError as error:
            descriptions[name] = str(error)
    return descriptions


def declared_options(words: Sequence[object]) -> list[Any]:
    """The `Options` of each plug-in that one of these words names, as BENCHMARK or as KIND:NAME."""
    names = {word.removeprefix("--model=").partition(":")[0] for word in words if isinstance(word, str)}
    groups: tuple[Group, ...] = ("benchmarks", "models")
    plug_ins = [(group, name) for group in groups for name in names & available(group).keys() - _BUILT_IN[group].keys()]
    given = [kind for word in words if isinstance(word, str) and (kind := given_class(word))]
    return [kind.Options for kind in (*given, *(load_class(group, name) for group, name in plug_ins))]
