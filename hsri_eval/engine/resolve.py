"""Fill in the defaults of a benchmark and a model, and refuse settings that cannot work together."""

from collections.abc import Mapping
from dataclasses import MISSING, fields, replace
from pathlib import Path
from typing import Any

from frame_sampling import MAX_FRAMES, MAX_SIDE, FrameError, Sampler
from hsri_eval.benchmarks.base import Benchmark, has_footage, open_benchmark, task_name
from hsri_eval.errors import InputError
from hsri_eval.identity import FRAME_CONTROLS, changed_settings
from hsri_eval.models.base import Backend, as_backend
from hsri_eval.models.function import FunctionModel
from hsri_eval.process.progress import log
from hsri_eval.scoring.extractors import NO_LLM, extractor_class
from hsri_eval.scoring.judges import judge_of
from hsri_eval.settings.flat import FIELDS, OPTIONS, Settings, names_in
from hsri_eval.settings.options import BenchmarkOptions
from hsri_eval.settings.parts import AUTHORS_FRAMES, DEFAULT_FRAMES, MOST_REPEATS, ViewSettings, flag
from hsri_eval.settings.plugins import given_class, load_class
from hsri_eval.settings.request_args import check_request_args

PATHS = ("data", "task_files", "footage", "prompt", "adapter")


def model_class(given: str) -> type[Backend]:
    kind, _, name = given.partition(":")
    if not name:
        raise InputError(f"--model {given!r} should be KIND:NAME, such as hf:NAME. `hsri-eval list` shows the kinds.")
    return as_backend(given_class(given) or load_class("models", kind))


def full_model_name(given: str) -> str:
    kind, _, name = given.partition(":")
    return f"{kind}:{model_class(given).full_name(name)}"


def with_model_defaults(asked: Settings) -> Settings:
    """The settings with the model's full name, and with the model's defaults for the built-in options."""
    kind = model_class(asked.model)
    unset = (option for option in fields(kind.Options) if option.name in OPTIONS and option.name not in asked.given)
    defaults = {option.name: option.default for option in unset if option.default is not MISSING}
    if "temperature" in defaults and kind.keeps_own_temperature(asked.model.partition(":")[2]):
        defaults["temperature"] = None
    return asked.but(**defaults | {"model": full_model_name(asked.model)})


def open_model(first: Settings, *others: Settings) -> Backend:
    """One model for one run or several. A setting in which the runs differ is None here, and sent in each request."""
    check_request_args(first.request_args)
    settings, *rest = map(with_model_defaults, (first, *others))
    differing = {name for other in rest for name in changed_settings(settings, other)}
    return model_class(settings.model)(settings.model.partition(":")[2], settings.but(**dict.fromkeys(differing)))


def sampler_for(view: ViewSettings) -> Sampler:
    default = AUTHORS_FRAMES if view.sampler == "authors" else DEFAULT_FRAMES
    count = default if view.frames is None else view.frames
    return Sampler(view.sampler or "uniform", count, view.base_frames, view.fps or 1.0, view.max_frames or MAX_FRAMES)


def resolve(asked: Settings, model: Backend | None) -> Settings:
    """Fill in the defaults, and keep only the options that the benchmark and the model take.

    Without a model, this resolves what the items and their frames need.
    """
    benchmark = open_benchmark(asked)
    if asked.cot and "cot" not in benchmark.supports:
        raise InputError(f"{asked.benchmark} takes no --cot.")
    if asked.control and asked.control not in benchmark.supports:
        raise InputError(f"{asked.benchmark} has no --control {asked.control}.")
    if asked.limit and asked.sample:
        raise InputError("Give --limit (for each task) or --sample (in all), not both.")
    if not 0 < asked.test_share < 1 or (asked.test_share != Settings().test_share and not asked.split):
        raise InputError("--test-share is above 0 and below 1, and goes with --split.")
    if (asked.price_in is None) != (asked.price_out is None):
        raise InputError("Give both --price-in and --price-out, or neither.")
    is_text_only = isinstance(model, FunctionModel) and not model.takes
    if is_text_only and has_footage(benchmark) and asked.frames is None and not asked.sees_footage:
        log.info("%s has no parameter `frames`, so it is asked with the transcript alone.", asked.model)
        asked = asked.but(frames=0)
    values = {name: value for name, value in asked.values().items() if name in FIELDS and name not in OPTIONS}
    values |= vars(_view(asked, benchmark)) | _options(asked, benchmark, model) | _method(asked, benchmark, model)
    values["tasks"] = tuple(sorted({task_name(benchmark, name) for name in asked.tasks}))
    settings = Settings().but(**with_full_paths(values | benchmark.recorded_settings()))
    _check_rounds(settings, benchmark, model)
    return _with_model(settings, model) if model else settings


def _check_rounds(settings: Settings, benchmark: Benchmark, model: Backend | None) -> None:
    if settings.repeats > MOST_REPEATS:
        raise InputError(
            f"--repeats {settings.repeats} is past the limit of {MOST_REPEATS}. For more samples, make several runs "
            "that differ in --sampling-seed."
        )
    if settings.circular and settings.repeats > 1:
        raise InputError("Give --circular or --repeats, not both.")
    if settings.circular and "rotated" not in benchmark.supports:
        raise InputError(f"{settings.benchmark} has no options to rotate, so it takes no --circular.")
    if settings.circular and settings.method == "likelihood" and "keys" not in benchmark.supports:
        raise InputError(
            "The likelihood of an ending does not depend on its place, so --circular needs --method generate."
        )
    takes_a_temperature = model is not None and "temperature" in names_in(model.Options)
    if settings.repeats > 1 and (settings.method == "likelihood" or (takes_a_temperature and not settings.is_sampled)):
        raise InputError(
            "--repeats would get one reply each time. Give a --temperature above 0, and --method generate."
        )


def with_full_paths(value: Any, name: str = "") -> Any:
    """Make every path absolute, in flat values or in a config's nested ones."""
    if isinstance(value, Mapping) and name in ("", "vary"):
        return {key: with_full_paths(inner, key) for key, inner in value.items()}
    if not value or name not in PATHS:
        return value
    if isinstance(value, list | tuple):
        return tuple(with_full_paths(inner, name) for inner in value)
    return str(Path(value).expanduser().absolute())


def _options(asked: Settings, benchmark: Benchmark, model: Backend | None) -> dict[str, Any]:
    """The values of the options that the benchmark and the model take."""
    taken = dict(vars(benchmark.options))
    if "written" in taken and asked.judge:
        taken["written"] = True
    if model:
        with_defaults = with_model_defaults(asked)
        taken |= vars(with_defaults.part(model.Options))
        if "max_new_tokens" in taken:
            taken["max_new_tokens"] = with_defaults.new_tokens
    defaults = Settings().values()
    for name, value in asked.values().items():
        if name in taken or value == defaults.get(name) or (name in FIELDS and name not in OPTIONS):
            continue
        # Ignoring a benchmark's option would run another experiment than the one that was meant.
        if name in names_in(BenchmarkOptions):
            raise InputError(f"{asked.benchmark} takes no {flag(name)}.")
        if model:
            log.warning("%s takes no %s, so that is ignored.", asked.model, flag(name))
    return taken


def _with_model(settings: Settings, model: Backend) -> Settings:
    if model.reads_prompts and settings.sees_footage:
        medium, wanted = ("video", "--video") if settings.video else ("images", "frames")
        if medium not in model.takes:
            way_out = "--frames N, or " if "images" in model.takes else "--video, or " if "video" in model.takes else ""
            raise InputError(
                f"{settings.model} cannot take {wanted}. Use {way_out}--frames 0 for the transcript alone."
            )
        if settings.video:
            model.check_video(settings.part(ViewSettings))
    if settings.base_url and extractor_class(settings).is_served and not settings.extractor_url:
        raise InputError("Say where the extractor is with --extractor-url: the model's address, or OpenAI's.")
    judge = judge_of(settings)
    if settings.base_url and judge and extractor_class(judge).is_served and not settings.judge_url:
        raise InputError("Say where the judge is with --judge-url: the model's address, or its provider's.")
    if model.remote and settings.base_url and settings.judge_url == settings.base_url:
        settings = settings.but(judge_key_env=settings.judge_key_env or settings.api_key_env)
    is_one_provider = settings.base_url or settings.extractor.partition(":")[0] == model.api
    if model.remote and is_one_provider and settings.extractor_url == settings.base_url:
        # One server has one key.
        settings = settings.but(extractor_key_env=settings.extractor_key_env or settings.api_key_env)
    return settings.but(model=model.settings.model)


def _method(asked: Settings, benchmark: Benchmark, model: Backend | None) -> dict[str, Any]:
    by_keys = "keys" in benchmark.supports
    gives_likelihoods = model is not None and ("keys" if by_keys else "likelihoods") in model.takes
    if asked.method == "likelihood":
        if "likelihood" not in benchmark.supports and not by_keys:
            raise InputError(f"{asked.benchmark} has no --method likelihood.")
        if model and not gives_likelihoods:
            raise InputError(f"{asked.model} gives no likelihoods. Use --method generate.")
        if asked.cot:
            raise InputError("--cot needs --method generate.")
    elif asked.method or asked.cot or not gives_likelihoods or "likelihood" not in benchmark.supports:
        return {"method": "generate"}
    return {"method": "likelihood", **NO_LLM}


def unmet_need(control: str, view: ViewSettings) -> str | None:
    """What a control needs and this view lacks, if anything."""
    if control in FRAME_CONTROLS and (view.video or view.frames == 0):
        return "frames"
    if control == "no-transcript" and view.frames == 0:
        return "frames or video. For neither, use --control options-only"
    return None


def _view(asked: Settings, benchmark: Benchmark) -> ViewSettings:
    view, control = asked.part(ViewSettings), asked.control
    if not has_footage(benchmark):
        if view.sees_footage:
            raise InputError(f"{asked.benchmark} is text alone, so it takes no --frames or --video.")
        if ignored := [
            flag(name) for name, value in vars(view).items() if value and value != getattr(ViewSettings(), name)
        ]:
            log.warning("%s is text alone, so %s is ignored.", asked.benchmark, ", ".join(ignored))
        return ViewSettings()
    if view.max_side and view.max_side > MAX_SIDE:
        raise InputError(f"--max-side {view.max_side} is past the limit of {MAX_SIDE}.")
    if control == "options-only":
        return replace(view, frames=0, video=False, sampler=None, fps=None, max_frames=None)
    if control and (need := unmet_need(control, view)):
        raise InputError(f"--control {control} needs {need}.")
    if view.max_frames and view.max_frames > MAX_FRAMES:
        raise InputError(f"--max-frames {view.max_frames} is past the limit of {MAX_FRAMES}.")
    if view.video and (view.lead_in or asked.interleave):
        raise InputError(
            f"{'--lead-in' if view.lead_in else '--interleave'} puts words among frames, so it takes no --video."
        )
    if view.video or view.has_rate:
        if view.frames is not None:
            raise InputError(f"Give --frames or {'--video' if view.video else '--fps'}, not both.")
        if view.video:
            return replace(view, sampler=None)
        if view.sampler not in (None, "rate"):
            raise InputError(f"--sampler {view.sampler} takes a count of frames, and not --fps.")
        return replace(view, sampler="rate", fps=view.fps or 1.0)
    if view.max_frames and view.frames != 0:
        raise InputError("--max-frames thins --fps or --video. For a fixed count, give --frames alone.")
    try:
        sampler = sampler_for(view)
    except FrameError as error:
        raise InputError(f"--frames: {error}.") from None
    return replace(view, frames=sampler.count, sampler=sampler.kind if sampler.count else None)
