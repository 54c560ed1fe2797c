"""Fill in the settings that depend on the benchmark and the model, and refuse those that cannot work together."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from frame_sampling import MAX_SIDE, FrameError, Sampler
from hsri_eval.benchmarks.base import Benchmark
from hsri_eval.errors import InputError
from hsri_eval.extraction import NO_LLM
from hsri_eval.models.base import Model
from hsri_eval.plugins import load_class
from hsri_eval.settings import AUTHORS_FRAMES, DEFAULT_FRAMES, NEW_TOKENS_SERVED, Settings, flag

FRAME_CONTROLS = ("shuffled", "other-recording")
_BENCHMARK_FLAGS = (
    *("subset", "footage", "task_files", "rename", "exclude", "annotators", "excerpt"),
    *("cot", "shots", "context_turns", "reask"),
)


def open_benchmark(settings: Settings) -> Benchmark:
    if not settings.benchmark:
        raise InputError("Name a benchmark, such as hsri. `hsri-eval list` shows them.")
    benchmark: Benchmark = load_class("benchmarks", settings.benchmark)(settings)
    return benchmark


def open_model(settings: Settings) -> Model:
    kind, _, name = settings.model.partition(":")
    if not name:
        raise InputError(
            f"--model {settings.model!r} should be KIND:NAME, such as hf:NAME. `hsri-eval list` shows the kinds."
        )
    model_class = load_class("models", kind)
    name = model_class.full_name(name)
    # A served model may think first, and its hidden tokens count against the limit.
    limit = settings.max_new_tokens or (NEW_TOKENS_SERVED if model_class.remote else None)
    model: Model = model_class(name, replace(settings, model=f"{kind}:{name}", max_new_tokens=limit))
    return model


def sampler_for(settings: Settings) -> Sampler:
    default = AUTHORS_FRAMES if settings.sampler == "authors" else DEFAULT_FRAMES
    count = default if settings.frames is None else settings.frames
    return Sampler(settings.sampler or "uniform", count, settings.base_frames, settings.fps)


def resolve(settings: Settings, model: Model | None) -> Settings:
    benchmark = open_benchmark(settings)
    for name in _BENCHMARK_FLAGS:
        if getattr(settings, name) != getattr(Settings(), name) and name not in benchmark.supports:
            raise InputError(f"{settings.benchmark} takes no {flag(name)}.")
    if settings.control and settings.control not in benchmark.supports:
        raise InputError(f"{settings.benchmark} has no --control {settings.control}.")
    if settings.limit and settings.sample:
        raise InputError("Give --limit (for each task) or --sample (in all), not both.")
    if (settings.price_in is None) != (settings.price_out is None):
        raise InputError("Give both --price-in and --price-out, or neither.")
    if settings.extractor_url == settings.base_url and settings.model.startswith("openai:"):
        # One server has one key.
        settings = replace(settings, extractor_key_env=settings.extractor_key_env or settings.api_key_env)
    settings = replace(
        settings,
        data=tuple(map(_absolute, settings.data)),
        task_files=tuple(map(_absolute, settings.task_files)),
        footage=settings.footage and _absolute(settings.footage),
        tasks=tuple(sorted({benchmark.task_name(task) for task in settings.tasks})),
        model=model.settings.model if model else settings.model,
        max_new_tokens=(model.settings if model else settings).new_tokens,
        **_method(settings, benchmark, model),
        **_frames(settings, benchmark),
    )
    if model and model.reads_prompts and settings.sees_footage:
        medium, asked = ("video", "--video") if settings.video else ("images", "frames")
        if medium not in model.takes:
            way_out = "--frames N" if "images" in model.takes else "--video" if "video" in model.takes else ""
            raise InputError(
                f"{settings.model} cannot take {asked}. Use {way_out + ', or ' if way_out else ''}"
                "--frames 0 for the transcript alone."
            )
    return settings


def _absolute(path: str) -> str:
    return str(Path(path).expanduser().absolute())


def _method(settings: Settings, benchmark: Benchmark, model: Model | None) -> dict[str, Any]:
    able = model is not None and "likelihoods" in model.takes
    if settings.method == "likelihood":
        if "likelihood" not in benchmark.supports:
            raise InputError(f"{settings.benchmark} has no --method likelihood.")
        if model and not able:
            raise InputError(f"{settings.model} gives no likelihoods. Use --method generate.")
        if settings.cot:
            raise InputError("--cot needs --method generate.")
    elif settings.method or settings.cot or not able or "likelihood" not in benchmark.supports:
        return {"method": "generate"}
    return {"method": "likelihood", **NO_LLM}


def unmet_need(control: str, settings: Settings) -> str | None:
    if control in FRAME_CONTROLS and (settings.video or settings.frames == 0):
        return "frames"
    if control == "no-transcript" and settings.frames == 0:
        return "frames or video. For neither, use --control options-only"
    return None


def _frames(settings: Settings, benchmark: Benchmark) -> dict[str, Any]:
    if "footage" not in benchmark.supports:
        if settings.sees_footage:
            raise InputError(f"{settings.benchmark} is text alone, so it takes no --frames or --video.")
        return {"frames": None, "sampler": None}
    if settings.max_side and settings.max_side > MAX_SIDE:
        raise InputError(f"--max-side {settings.max_side} is past the limit of {MAX_SIDE}.")
    if settings.control == "options-only":
        return {"frames": 0, "video": False, "sampler": None}
    if settings.control and (need := unmet_need(settings.control, settings)):
        raise InputError(f"--control {settings.control} needs {need}.")
    if settings.fps != Settings().fps and settings.sampler != "rate":
        raise InputError("--fps needs --sampler rate. With --video, the model or its server sets the rate.")
    if settings.video or settings.sampler == "rate":
        if settings.frames is not None:
            raise InputError(f"Give --frames or {'--video' if settings.video else '--sampler rate'}, not both.")
        return {"sampler": None} if settings.video else {}
    try:
        sampler = sampler_for(settings)
    except FrameError as error:
        raise InputError(f"--frames: {error}.") from None
    return {"frames": sampler.count, "sampler": sampler.kind if sampler.count else None}
