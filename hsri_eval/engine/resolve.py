"""From what was asked to what it comes to with this benchmark and this model. What cannot work together is refused."""

from collections.abc import Mapping
from dataclasses import MISSING, fields, replace
from pathlib import Path
from typing import Any

from frame_sampling import MAX_SIDE, FrameError, Sampler
from hsri_eval.benchmarks.base import Benchmark, open_benchmark
from hsri_eval.errors import InputError
from hsri_eval.models.base import Model
from hsri_eval.process.progress import log
from hsri_eval.scoring.extractors import NO_LLM, extractor_class
from hsri_eval.spec.flat import Settings, as_settings, flatten, from_values, names_in, update
from hsri_eval.spec.options import NEW_TOKENS_SERVED, BenchmarkOptions, ModelOptions
from hsri_eval.spec.parts import AUTHORS_FRAMES, DEFAULT_FRAMES, Resolved, Spec, ViewSpec, flag
from hsri_eval.spec.plugins import given_class, load_class

FRAME_CONTROLS = ("shuffled", "other-recording")
PATHS = ("data", "task_files", "footage", "prompt", "adapter")


def model_class(spec: str) -> type[Model]:
    kind, _, name = spec.partition(":")
    if not name:
        raise InputError(f"--model {spec!r} should be KIND:NAME, such as hf:NAME. `hsri-eval list` shows the kinds.")
    found: type[Model] = given_class(spec) or load_class("models", kind)
    return found


def full_model_name(spec: str) -> str:
    kind, _, name = spec.partition(":")
    return f"{kind}:{model_class(spec).full_name(name)}"


def open_model(asked: Spec) -> Model:
    kind, spec = model_class(asked.model.model), full_model_name(asked.model.model)
    # A served model may think first, and its hidden tokens count against the limit.
    limit = asked.options.get("max_new_tokens") or (NEW_TOKENS_SERVED if kind.remote else None)
    # Models that share an option may each have a default of their own.
    shared = (own for own in fields(kind.Options) if own.name in names_in(ModelOptions))
    defaults = {own.name: own.default for own in shared if own.default is not MISSING}
    values = {**defaults, **asked.options, "model": spec, "max_new_tokens": limit}
    return kind(spec.partition(":")[2], as_settings(update(asked, **values)))


def sampler_for(view: ViewSpec) -> Sampler:
    default = AUTHORS_FRAMES if view.sampler == "authors" else DEFAULT_FRAMES
    count = default if view.frames is None else view.frames
    return Sampler(view.sampler or "uniform", count, view.base_frames, view.fps)


def resolve(asked: Spec, model: Model | None) -> Resolved:
    """Without a model, this resolves what the items and their frames need."""
    benchmark, items, limits = open_benchmark(as_settings(asked)), asked.items, asked.limits
    if asked.prompt.cot and "cot" not in benchmark.supports:
        raise InputError(f"{items.benchmark} takes no --cot.")
    if asked.prompt.control and asked.prompt.control not in benchmark.supports:
        raise InputError(f"{items.benchmark} has no --control {asked.prompt.control}.")
    if items.limit and items.sample:
        raise InputError("Give --limit (for each task) or --sample (in all), not both.")
    if (limits.price_in is None) != (limits.price_out is None):
        raise InputError("Give both --price-in and --price-out, or neither.")
    values = flatten(replace(asked, view=_view(asked, benchmark), options=_options(asked, benchmark, model)))
    values |= {"tasks": tuple(sorted(set(map(benchmark.task_name, items.tasks))))} | _method(asked, benchmark, model)
    spec = from_values(with_full_paths(values), Resolved)
    return _with_model(spec, model) if model else spec


def with_full_paths(value: Any, name: str = "") -> Any:
    """Flat values, or a config's nested ones, that mean the same from any directory."""
    if isinstance(value, Mapping) and name in ("", "vary"):
        return {key: with_full_paths(inner, key) for key, inner in value.items()}
    if not value or name not in PATHS:
        return value
    if isinstance(value, list | tuple):
        return tuple(with_full_paths(inner, name) for inner in value)
    return str(Path(value).expanduser().absolute())


def _options(asked: Spec, benchmark: Benchmark, model: Model | None) -> dict[str, Any]:
    """The values of the options that the benchmark and the model take."""
    given, defaults = as_settings(asked).values(), Settings().values()
    borrowed = benchmark.supports & set(names_in(BenchmarkOptions)) - {"footage"}
    taken = {
        **{name: given[name] for name in borrowed},
        **vars(benchmark.options),
        **(vars(model.options) if model else {}),
    }
    if model and "max_new_tokens" in taken:
        taken["max_new_tokens"] = model.settings.new_tokens
    for name, value in asked.options.items():
        if name in taken or value == defaults.get(name):
            continue
        # These say which experiment is meant, so running another would be no help.
        if name in names_in(BenchmarkOptions):
            raise InputError(f"{asked.items.benchmark} takes no {flag(name)}.")
        if model:
            log.warning("%s takes no %s, so that is ignored.", asked.model.model, flag(name))
    return taken


def _with_model(spec: Resolved, model: Model) -> Resolved:
    if model.reads_prompts and spec.view.sees_footage:
        medium, wanted = ("video", "--video") if spec.view.video else ("images", "frames")
        if medium not in model.takes:
            way_out = "--frames N, or " if "images" in model.takes else "--video, or " if "video" in model.takes else ""
            raise InputError(
                f"{spec.model.model} cannot take {wanted}. Use {way_out}--frames 0 for the transcript alone."
            )
    address, extractor = spec.options.get("base_url"), spec.extractor
    if address and extractor_class(extractor).is_served and not extractor.extractor_url:
        raise InputError("Say where the extractor is with --extractor-url: the model's address, or OpenAI's.")
    if model.api == "openai" and extractor.extractor_url == address:
        # One server has one key.
        spec = update(spec, extractor_key_env=extractor.extractor_key_env or spec.options["api_key_env"])
    return update(spec, model=model.settings.model)


def _method(asked: Spec, benchmark: Benchmark, model: Model | None) -> dict[str, Any]:
    by_keys = "keys" in benchmark.supports
    able, prompt = model is not None and ("keys" if by_keys else "likelihoods") in model.takes, asked.prompt
    if prompt.method == "likelihood":
        if "likelihood" not in benchmark.supports and not by_keys:
            raise InputError(f"{asked.items.benchmark} has no --method likelihood.")
        if model and not able:
            raise InputError(f"{asked.model.model} gives no likelihoods. Use --method generate.")
        if prompt.cot:
            raise InputError("--cot needs --method generate.")
    elif prompt.method or prompt.cot or not able or "likelihood" not in benchmark.supports:
        return {"method": "generate"}
    return {"method": "likelihood", **NO_LLM}


def unmet_need(control: str, view: ViewSpec) -> str | None:
    if control in FRAME_CONTROLS and (view.video or view.frames == 0):
        return "frames"
    if control == "no-transcript" and view.frames == 0:
        return "frames or video. For neither, use --control options-only"
    return None


def _view(asked: Spec, benchmark: Benchmark) -> ViewSpec:
    view, control = asked.view, asked.prompt.control
    if not benchmark.has_footage:
        if view.sees_footage:
            raise InputError(f"{asked.items.benchmark} is text alone, so it takes no --frames or --video.")
        if ignored := [
            flag(name) for name, value in vars(view).items() if value and value != getattr(ViewSpec(), name)
        ]:
            log.warning("%s is text alone, so %s is ignored.", asked.items.benchmark, ", ".join(ignored))
        return ViewSpec()
    if view.max_side and view.max_side > MAX_SIDE:
        raise InputError(f"--max-side {view.max_side} is past the limit of {MAX_SIDE}.")
    if control == "options-only":
        return replace(view, frames=0, video=False, sampler=None)
    if control and (need := unmet_need(control, view)):
        raise InputError(f"--control {control} needs {need}.")
    if view.fps != ViewSpec().fps and view.sampler != "rate":
        raise InputError("--fps needs --sampler rate. With --video, the model or its server sets the rate.")
    if view.video or view.sampler == "rate":
        if view.frames is not None:
            raise InputError(f"Give --frames or {'--video' if view.video else '--sampler rate'}, not both.")
        return replace(view, sampler=None) if view.video else view
    try:
        sampler = sampler_for(view)
    except FrameError as error:
        raise InputError(f"--frames: {error}.") from None
    return replace(view, frames=sampler.count, sampler=sampler.kind if sampler.count else None)
