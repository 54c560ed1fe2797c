"""What a run is, in typed parts. Each field is the flag, the config key and the Python keyword of the same name."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

DEFAULT_EXTRACTOR = "hf:google/flan-t5-large"
DEFAULT_FRAMES = 15
AUTHORS_FRAMES = 5
VIDEO_FRAMES = 64
"""The most frames in a raw clip. At the release's size, that many fit a context of 32,768 tokens."""
NEAR_SECONDS = 3
"""A frame that is further than this outside its window is never shown."""

Control = Literal["shuffled", "other-recording", "no-transcript", "options-only", "rotated"]
Decoder = Literal["pyav", "decord", "opencv"]
SamplerKind = Literal["uniform", "nested", "rate", "authors"]


def option(default: Any, text: str, *, free: bool = False, least: float | None = None) -> Any:
    """A `free` option changes no reply, so a run can continue with another value of it."""
    metadata = {"help": text, "free": free, "least": least}
    if default == {}:
        return field(default_factory=dict, metadata=metadata)
    return field(default=default, metadata=metadata)


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


@dataclass(frozen=True, kw_only=True)
class ItemsSpec:
    benchmark: str = option("", "hsri, hellaswag, worldsense, or another that `list` shows.")
    # Where the data lies is free, because the run is bound to a digest of what it holds.
    data: tuple[str, ...] = option((), "A data file or folder; can repeat. Default: a download.", free=True)
    tasks: tuple[str, ...] = option((), "The tasks to ask, with commas between. Default: all.")
    limit: int | None = option(None, "A seeded random sample of this many items for each task.", least=1)
    sample: int | None = option(None, "The same for all tasks together, in whole clips or tuples.", least=1)
    seed: int = option(0, "Seeds the options, the samples and any sampling of replies.")


@dataclass(frozen=True, kw_only=True)
class PromptSpec:
    method: Literal["generate", "likelihood"] | None = option(None, "Default: generate, but for HellaSwag.")
    cot: bool = option(False, "Ask for reasoning before the answer (chain of thought).")
    # Where the file lies is free, because the run is bound to a digest of its prompts.
    prompt: str | None = option(None, "A template of your own. `hsri-eval prompt` writes ours out to edit.", free=True)
    system: str | None = option(None, "A system message.")
    control: Control | None = option(None, "Run a control in place of the real question.")


@dataclass(frozen=True, kw_only=True)
class ViewSpec:
    frames: int | None = option(None, f"Frames for each clip; 0 is words alone. Default: {DEFAULT_FRAMES}.", least=0)
    video: bool = option(False, f"Pass each clip as raw video, of {VIDEO_FRAMES} frames at most.")
    sampler: SamplerKind | None = option(None, "Default: uniform, or nested in a sweep. authors takes 5 frames.")
    base_frames: int = option(DEFAULT_FRAMES, "The count at which nested frames are uniform.", least=1)
    fps: float = option(1.0, "Frames a second, for --sampler rate.", least=0.001)
    max_side: int | None = option(None, "Shrink frames to this longest side, in pixels.", least=1)
    decoder: Decoder = option("pyav", "The library that reads video files.")

    @property
    def sees_footage(self) -> bool:
        return self.video or bool(self.frames) or self.sampler == "rate"


@dataclass(frozen=True, kw_only=True)
class ModelSpec:
    model: str = option("", "hf:NAME, vllm:NAME, openai:NAME, gemini:NAME, replay:FILE or baseline:NAME.")
    sampling_seed: int | None = option(None, "Seeds the sampling of replies alone. Default: --seed.")


@dataclass(frozen=True, kw_only=True)
class ExtractorSpec:
    extractor: str = option(DEFAULT_EXTRACTOR, "rules, hf:NAME, vllm:NAME or openai:NAME.", free=True)
    extract_all: bool = option(False, "Send every reply to the LLM, as the paper does.", free=True)
    trust_extractor: bool = option(False, "Believe a strong LLM without a second reading.", free=True)
    extractor_url: str | None = option(None, "The address of the extractor's server.", free=True)
    extractor_key_env: str | None = option(None, "The variable that holds the key for --extractor-url.", free=True)
    extractor_device: str = option("auto", "The device of an in-process extractor.", free=True)


@dataclass(frozen=True, kw_only=True)
class VllmCommand:
    vllm: str | None = option(None, "The command for vLLM. Default: `make vllm`'s, or one on the PATH.", free=True)


@dataclass(frozen=True, kw_only=True)
class Pace(VllmCommand):
    """How a server is run and asked, for the model and the extractor alike."""

    concurrency: int | None = option(
        None,
        "Requests in flight. Default: 8; 128 a vllm: replica on GPUs; 1 for a function.",
        free=True,
        least=1,
    )
    rate_limit: float | None = option(None, "Requests a minute, for each process.", free=True, least=0.001)
    timeout: float = option(300.0, "Seconds to wait for a request, or for vllm: to do work.", free=True, least=0.001)
    retries: int = option(5, "Further tries of a request that fails.", free=True, least=0)


@dataclass(frozen=True, kw_only=True)
class Limits(Pace):
    token_budget: int | None = option(None, "Stop once the run has used this many model tokens.", free=True, least=1)
    price_in: float | None = option(None, "The price of a million input tokens.", free=True, least=0)
    price_out: float | None = option(None, "The price of a million output tokens.", free=True, least=0)

    def cost(self, input_tokens: float, output_tokens: float) -> float | None:
        if self.price_in is None or self.price_out is None:
            return None
        return (input_tokens * self.price_in + output_tokens * self.price_out) / 1e6


@dataclass(frozen=True)
class Spec:
    """What was asked for. `options` holds those of a model or a benchmark that were given."""

    items: ItemsSpec
    prompt: PromptSpec
    view: ViewSpec
    model: ModelSpec
    extractor: ExtractorSpec
    limits: Limits
    options: Mapping[str, Any]


class Resolved(Spec):
    """What it came to. Defaults are filled in, and `options` holds just those that its model and benchmark take."""
