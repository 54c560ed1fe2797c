"""The prompt that a run sends, whether it comes from a template or from an override of `Benchmark.prompt`."""

from dataclasses import replace

from hsri_eval.benchmarks.base import Benchmark, FullBenchmark
from hsri_eval.errors import InputError
from hsri_eval.records import Item, Prompt

LEAD_IN = (
    "The first frames come from before the part that you are asked about.\n",
    "\nThe part that you are asked about starts here.\n",
)


def overrides_prompt(benchmark: FullBenchmark) -> bool:
    return type(benchmark).prompt is not Benchmark.prompt


def prompt_for(benchmark: FullBenchmark, item: Item) -> Prompt:
    prompt, settings = _worded(benchmark, item), benchmark.settings
    benchmark.check_can_ask(item, prompt)
    if settings.interleave and not prompt.between and benchmark.prompt_variables(item)["interleave"]:
        raise InputError(
            f"The prompt of {item.id} puts no line among the frames, so --interleave would change nothing. Give a "
            "--prompt that does."
        )
    is_shown_frames = settings.sees_footage and not settings.video and item.clip
    if (
        is_shown_frames
        and not item.options
        and benchmark.task(item.task).is_spans
        and "{time}" not in prompt.frame_label
    ):
        raise InputError(
            f'{item.task} asks for times, so its frames need theirs. Write {{{{ frames("At {{time}} s: ") }}}}.'
        )
    return replace(prompt, lead_in=LEAD_IN) if settings.lead_in and settings.sees_footage and item.clip else prompt


def _worded(benchmark: FullBenchmark, item: Item) -> Prompt:
    """A benchmark's own `prompt` need not know of --prompt and --system, so they are applied over it."""
    prompt, settings = benchmark.prompt(item), benchmark.settings
    if not (settings.prompt or settings.system) or not overrides_prompt(benchmark):
        return prompt
    if prompt.endings:
        raise InputError(
            f"{settings.benchmark} scores the endings of a bare text, so --prompt and --system need --method generate."
        )
    if settings.prompt:
        return Benchmark.prompt(benchmark, item)
    return replace(prompt, system=settings.system or "")


def prompt_without_footage(benchmark: FullBenchmark, prompt: Prompt) -> Prompt:
    """The prompt for a window that has no frame. This works from a run folder, without loading the data."""
    return prompt.no_frames or benchmark.without_footage(prompt)


def as_shown(prompt: Prompt, footage: str) -> str:
    """A whole prompt for a person to read, with `footage` in brackets where the frames or the video go."""
    system = f"[system] {prompt.system}\n\n" if prompt.system else ""
    place = f"{prompt.frame_label}[{footage}]" if footage else ""
    among = "".join(
        f"{prompt.frame_label}[{footage or 'frames'} up to {time:g} s]{text}" for time, text in prompt.between
    )
    if prompt.lead_in and footage:
        among = f"{prompt.lead_in[0]}[earlier {footage}]{prompt.lead_in[1]}{among}"
    endings = "".join(f"\n[ending]{ending}" for ending in prompt.endings)
    return system + prompt.setting + among + place + prompt.text + endings
