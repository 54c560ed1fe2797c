"""The cells that a sweep's flags stand for: each model, at each value of each varied setting, at each view."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import product
from typing import Any, get_args

from hsri_eval.benchmarks.base import has_footage, open_benchmark
from hsri_eval.engine.resolve import unmet_need
from hsri_eval.errors import InputError
from hsri_eval.files.cells import fold
from hsri_eval.settings.configs import SLURM_FLAGS
from hsri_eval.settings.flat import REPEATED, REPORT, Settings, binds, listed, parse, split_list
from hsri_eval.settings.parts import DEFAULT_COUNTS, DEFAULT_FRAMES, Control
from hsri_eval.sweeps.suites import benchmark_entries, is_suite, values_for

_NOT_SETTINGS = ("frames", "fps", "controls", "vary", "label", "out", "shard", REPEATED, REPORT, *SLURM_FLAGS)
_OTHER_FLAGS = {
    "video": "--frames video",
    "control": "--controls",
    "judge": "`score --judge` for each judge in turn, since runs with different judges are not compared",
    "model": "--model",
    "benchmark": "`benchmarks:` in a config",
    "name": "`benchmarks:` in a config",
    REPORT: "--no-report",
}


@dataclass(frozen=True, eq=False)
class Cell:
    """One run of a sweep. `unshared` names its model's settings and the `varied` ones, which come from --vary."""

    settings: Settings
    label: str | None
    unshared: tuple[str, ...]
    varied: tuple[str, ...]
    benchmark: str = ""
    """The name of its benchmark, if the sweep is a suite."""


def is_sweep_request(values: Mapping[str, Any]) -> bool:
    """Several counts or rates, several models or benchmarks, a varied setting or any controls make a sweep."""
    one_count = str(values.get("frames") or 0).lstrip("-").isdigit()
    models = listed(values.get("model"))
    several_models = len(models) > 1 or any(isinstance(model, Mapping) for model in models)
    has_rates = isinstance(values.get("fps"), list | tuple) or "," in str(values.get("fps"))
    if is_suite(values):
        return True
    return several_models or bool(values.get("controls") or values.get("vary")) or not one_count or has_rates


def as_single_run(values: Mapping[str, Any]) -> dict[str, Any]:
    settings = {name: value for name, value in values.items() if name not in ("out", "shard", "controls", "vary")}
    return settings | {"model": listed(settings.get("model"))[0]}


def model_entries(values: Mapping[str, Any]) -> list[dict[str, Any]]:
    """Each model as a mapping with the key `model`. A config can add a `label` and settings for that model."""
    entries: list[dict[str, Any]] = []
    for given in listed(values.get("model") or ""):
        entry = {fold(str(name)): v for name, v in given.items()} if isinstance(given, Mapping) else {"model": given}
        if values.get("label") and "label" not in entry:
            entry["label"] = values["label"]
        if "model" not in entry:
            raise InputError(f"Each of a config's models needs a `model`, and one has only {', '.join(entry)}.")
        if misplaced := entry.keys() & {"benchmark", "name"}:
            raise InputError(f"`{min(misplaced)}` belongs to a benchmark. To name {entry['model']}, give it a `label`.")
        if not isinstance(entry["model"], str):
            raise InputError(f"A config's model is a spec, such as hf:NAME, and not {entry['model']!r}.")
        if entry.get("label") and any(entry["label"] == other.get("label") for other in entries):
            raise InputError(f"Two models have the label {entry['label']}. In a config, each can have its own.")
        if entry not in entries:
            entries.append(entry)
    return entries


def varied_values(values: Mapping[str, Any]) -> dict[str, list[Any]]:
    """From NAME=A,B, or from a config's mapping. The value `default` leaves the setting out."""
    given = values.get("vary") or ()
    pairs = given.items() if isinstance(given, Mapping) else [str(text).partition("=")[::2] for text in listed(given)]
    varied: dict[str, list[Any]] = {}
    for given_name, choices in pairs:
        name = fold(str(given_name))
        choices = _split_choices(choices) if isinstance(choices, str) else listed(choices)
        if name in _OTHER_FLAGS:
            raise InputError(f"--vary cannot take {name}. Use {_OTHER_FLAGS[name]}.")
        if not choices or name in varied:
            raise InputError(f"--vary {given_name} should be NAME=A,B, with each NAME given once.")
        varied[name] = [None if choice in ("default", "none") else choice for choice in choices]
    return varied


def _split_choices(text: str) -> list[str]:
    """Split at each comma, except inside a JSON object."""
    choices: list[str] = []
    for piece in text.split(","):
        if choices and choices[-1].lstrip().startswith("{") and choices[-1].count("{") > choices[-1].count("}"):
            choices[-1] += f",{piece}"
        else:
            choices.append(piece)
    return [choice.strip() for choice in choices if choice.strip()]


def cells_of(values: Mapping[str, Any]) -> list[Cell]:
    if not is_suite(values):
        return _cells(values)
    return [cell for name, of_one in sweeps_of_suite(values).items() for cell in _cells(of_one, name)]


def sweeps_of_suite(values: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    """Each benchmark's values, by its name. A benchmark of text ignores what the config says of footage in general."""
    sweeps: dict[str, dict[str, Any]] = {}
    for entry in benchmark_entries(values):
        of_one = values_for(entry, values)
        if any("data" in {*model, *varied_values(of_one | model)} for model in model_entries(values)):
            raise InputError("In a suite, `data` cannot vary or belong to a model. List a benchmark for each data set.")
        first_model = model_entries(values)[0]["model"]
        settings = parse({name: v for name, v in of_one.items() if name not in _NOT_SETTINGS} | {"model": first_model})
        benchmark = open_benchmark(settings)
        if (name := benchmark.name) in sweeps:
            raise InputError(
                f"Two of the `benchmarks` are called {name}. Give each table its own `name`, or to run one benchmark "
                "in two ways, give it a `vary`."
            )
        if not has_footage(benchmark):
            models = [_without_footage(model) for model in model_entries(values)]
            of_one = values_for(entry, _without_footage(values) | {"model": models})
        sweeps[name] = of_one
    return sweeps


def _without_footage(values: Mapping[str, Any]) -> dict[str, Any]:
    def is_of_footage(name: str) -> bool:
        return (binds(name) == "view" and name != "image_format") or name == "interleave"

    kept = {name: value for name, value in values.items() if not is_of_footage(name)}
    if values.get("vary"):
        kept["vary"] = {name: choices for name, choices in varied_values(values).items() if not is_of_footage(name)}
    return kept


def _cells(values: Mapping[str, Any], in_suite_as: str = "") -> list[Cell]:
    cells = []
    for entry in model_entries(values):
        # A model with another address must not be sent the shared key.
        merged = {**values, **({"api_key_env": None} if "base_url" in entry else {}), **entry}
        varied = varied_values(merged)
        frames = varied.pop("frames", None) or merged.get("frames")
        rates = varied.pop("fps", None) or _rates(merged)
        # With another setting to vary, a whole curve of counts for each value is seldom what is meant.
        default_frames = DEFAULT_FRAMES if varied or any(rates) else DEFAULT_COUNTS
        counts = split_list(frames) if frames is not None else split_list(default_frames) if None in rates else None
        shared = {name: value for name, value in merged.items() if name not in _NOT_SETTINGS}
        unshared = tuple(name for name in {**entry, **varied} if name not in ("model", *_NOT_SETTINGS))
        label = str(entry["label"]) if entry.get("label") else None
        for choice in product(*varied.values()):
            settings = parse(shared | dict(zip(varied, choice, strict=True)))
            benchmark = open_benchmark(settings)
            if frames is None and rates == [None] and (in_suite_as or not has_footage(benchmark)):
                runs = [settings]
            elif has_footage(benchmark):
                runs = _views(settings, counts, [parse({"fps": rate}).fps for rate in rates])
                if in_suite_as and sum(bool(run.frames) for run in runs) == 1:
                    # One count makes no curve, so it shows the frames that `run` would, and gets the same score.
                    runs = [run if run.frames is None else run.but(sampler=settings.sampler) for run in runs]
            else:
                raise InputError(f"{settings.benchmark} is text alone, so it has no frames to sweep.")
            controls = split_list(merged.get("controls") or ())
            for run in [*runs, *_controls(runs, controls)]:
                if not (in_suite_as and "all" in controls and run.control not in (None, *benchmark.supports)):
                    cells.append(Cell(run, label, unshared, tuple(varied), in_suite_as))
    return cells


def _rates(values: Mapping[str, Any]) -> list[Any]:
    """The values of --fps, where None stands for no rate."""
    return varied_values({"vary": {"fps": values["fps"]}})["fps"] if values.get("fps") is not None else [None]


def _views(settings: Settings, asked: list[str] | None, rates: list[float | None]) -> list[Settings]:
    """The counts, and then the rates: of raw video if that is asked for, and otherwise of frames."""
    if settings.control or settings.video:
        raise InputError("A sweep takes --frames 0,4,video and --controls, not --video or --control.")
    if settings.sampler == "rate" and (asked or None in rates):
        raise InputError("A sweep takes its rates as --fps 0.5,1,2, not as --sampler rate.")
    bad = [count for count in asked or () if not count.isdecimal() and count != "video"]
    if bad or asked == []:
        raise InputError(f"--frames takes counts of 0 or more, and video, with commas between; not {asked and bad[0]}.")
    counts, is_video = sorted({int(count) for count in asked or () if count != "video"}), "video" in (asked or ())
    # A sampler picks a count of frames, and a cap thins the rest. Alone, either is left for the run to refuse.
    timed = settings.but(sampler=None, video=is_video) if any(counts) or is_video else settings
    timed_runs = [timed.but(fps=rate) for rate in sorted(set(rates), key=lambda rate: rate or 0) if rate or is_video]
    counted = settings.but(sampler=settings.sampler or "nested", max_frames=None if timed_runs else settings.max_frames)
    return [*(counted.but(frames=count) for count in counts), *timed_runs]


def _controls(runs: list[Settings], asked: list[str]) -> list[Settings]:
    """Each control is run at the largest count of frames, or else at the highest rate or with raw video."""
    if unknown := set(asked) - {"all", *get_args(Control)}:
        raise InputError(f"--controls {min(unknown)} is not all, or one of {', '.join(get_args(Control))}.")
    fullest = max(reversed(runs), key=lambda settings: settings.frames or 0)
    wanted = [c for c in get_args(Control) if c in asked or ("all" in asked and not unmet_need(c, fullest))]
    return [fullest.but(control=control) for control in wanted]
