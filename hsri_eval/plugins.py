"""Benchmarks and models by name: ours, and those that other packages add through entry points."""

from importlib.metadata import EntryPoint, entry_points
from typing import Any, Literal

from hsri_eval.errors import InputError

Group = Literal["benchmarks", "models"]
_BUILT_IN = {
    "benchmarks": {
        "hsri": "hsri.benchmark:HSRI",
        "hellaswag": "hellaswag:HellaSwag",
        "worldsense": "worldsense:WorldSense",
    },
    "models": {
        "hf": "hf.model:TransformersModel",
        "openai": "openai_chat:OpenAIModel",
        "gemini": "gemini:GeminiModel",
        "replay": "replay:Replay",
        "baseline": "baselines:Baseline",
    },
}


def available(group: Group) -> dict[str, EntryPoint]:
    found = {name: EntryPoint(name, f"hsri_eval.{group}.{place}", group) for name, place in _BUILT_IN[group].items()}
    for point in entry_points(group=f"hsri_eval.{group}"):
        found.setdefault(point.name, point)
    return found


def load_class(group: Group, name: str) -> Any:
    found = available(group)
    if name not in found:
        raise InputError(f"{name!r} is not among the {group}, which are: {', '.join(found)}.")
    try:
        return found[name].load()
    except Exception as error:
        raise InputError(f"Cannot load {name} from {found[name].value}: {type(error).__name__}: {error}") from None
