"""A run's settings, in typed parts. Each field is the flag, the config key and the Python keyword of the same name."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal

from hsri_eval.settings.dependence import Depends, Override, always, changed, other_address, other_provider, turned_on

DEFAULT_EXTRACTOR = "hf:google/flan-t5-large"
DEFAULT_FRAMES = 15
AUTHORS_FRAMES = 5
RELEASE_FRAME = (896, 512)
VIDEO_FRAMES = 64
"""The default cap on a raw clip's frames. At the release's size, that many fit a context of 32,768 tokens."""
TIMEOUT = 300.0
MOST_REPEATS = 256
"""The limit exists because a run holds every round of every item in memory."""
NEAR_SECONDS = 3
"""A frame that is further than this outside its window is never shown."""

Control = Literal["shuffled", "other-recording", "no-transcript", "options-only", "rotated"]
Decoder = Literal["pyav", "decord", "opencv"]
SamplerKind = Literal["uniform", "nested", "rate", "authors"]


Binds = Literal["benchmark", "questions", "view", "model", "decoding", "content", "extraction", "nothing"]
"""What a setting can change. The first five are parts of a run's identity.

A `content` setting points to something, such as a file or a revision. The run is bound to what is found there.
"""


def option(
    default: Any, text: str, binds: Binds = "nothing", *, least: float | None = None, depends: Sequence[Depends] = ()
) -> Any:
    """Declare a setting. `text` is its help, and `least` is the smallest value that it takes."""
    metadata = {"help": text, "binds": binds, "least": least, "depends": depends}
    if default == {}:
        return field(default_factory=dict, metadata=metadata)
    return field(default=default, metadata=metadata)


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _sets_the_count(sampler: Override) -> bool:
    """`rate` takes no count of frames, and `authors` has a different default count from the other samplers."""
    pair = {sampler.value, sampler.stored.get("sampler")}
    return sampler.value == "rate" or (len(pair) == 2 and "authors" in pair)


_NEEDS_AN_LLM = Depends("extractor", "conflict", lambda extractor: extractor.value == "rules")


@dataclass(frozen=True, kw_only=True)
class ItemSettings:
    benchmark: str = option("", "hsri, hellaswag, worldsense, or another that `list` shows.", "benchmark")
    data: tuple[str, ...] = option(
        (),
        "A data file or folder; can repeat. Default: a download.",
        "content",
        depends=[Depends("task_files"), Depends("subset")],
    )
    tasks: tuple[str, ...] = option((), "The tasks to ask, with commas between. Default: all.", "questions")
    limit: int | None = option(
        None,
        "A seeded random sample of this many items for each task.",
        "questions",
        least=1,
        depends=[Depends("sample", "conflict", always)],
    )
    sample: int | None = option(
        None,
        "The same for all tasks together, in whole clips or tuples.",
        "questions",
        least=1,
        depends=[Depends("limit", "conflict", always)],
    )
    only: tuple[str, ...] = option((), "Ask just these ids, or those in a file; can repeat.", "questions")
    split: Literal["train", "test"] | None = option(None, "One side of a split by participant or video.", "questions")
    test_share: float = option(0.2, "The test side's share of them.", "questions", least=0, depends=[Depends("split")])
    seed: int = option(0, "Seeds the options, the samples and any sampling of replies.", "questions")


@dataclass(frozen=True, kw_only=True)
class PromptSettings:
    method: Literal["generate", "likelihood"] | None = option(
        None,
        "Default: generate, but for HellaSwag.",
        "questions",
        depends=[
            Depends("model"),
            Depends("cot", dropped_if=lambda cot: cot.value and cot.stored.get("method") == "likelihood"),
        ],
    )
    cot: bool = option(False, "Ask for reasoning before the answer (chain of thought).", "questions")
    prompt: str | None = option(None, "A template of your own. `hsri-eval prompt` writes ours out to edit.", "content")
    system: str | None = option(None, "A system message.", "questions")
    interleave: bool = option(False, "Put the transcript's lines among the frames, by time.", "questions")
    control: Control | None = option(None, "Run a control in place of the real question.", "questions")


@dataclass(frozen=True, kw_only=True)
class AskingSettings:
    circular: bool = option(False, "Ask each single-choice item in every rotation of its options.", "benchmark")
    repeats: int = option(1, f"Sample each item this many times, up to {MOST_REPEATS}, and vote.", "benchmark", least=1)

    @property
    def round_kind(self) -> str | None:
        """Why an item is asked more than once: "rotation", "sample", or None if it is asked once."""
        return "rotation" if self.circular else "sample" if self.repeats > 1 else None


@dataclass(frozen=True, kw_only=True)
class ViewSettings:
    frames: int | None = option(
        None,
        f"Frames for each clip; 0 is words alone. Default: {DEFAULT_FRAMES}.",
        "view",
        least=0,
        depends=[
            Depends("control"),
            Depends("video", "conflict", turned_on),
            Depends("sampler", "conflict", _sets_the_count),
            Depends("fps", "conflict", always),
        ],
    )
    video: bool = option(
        False,
        "Pass each clip as raw video.",
        "view",
        depends=[Depends("frames", "conflict", always), Depends("sampler", "conflict", always)],
    )
    sampler: SamplerKind | None = option(
        None,
        "Default: uniform, or nested in a sweep. authors takes 5 frames.",
        "view",
        depends=[
            Depends("frames", "default", lambda frames: frames.stored.get("sampler") == "rate"),
            Depends("video", "default", turned_on),
            Depends("fps", "default", lambda fps: fps.stored.get("sampler") != "rate"),
        ],
    )
    base_frames: int = option(DEFAULT_FRAMES, "The count at which nested frames are uniform.", "view", least=1)
    fps: float | None = option(
        None,
        "Frames a second, in place of a count.",
        "view",
        least=0.001,
        depends=[
            Depends("frames", "conflict", always),
            Depends("video", "conflict", lambda video: video.changes_stored_value),
            Depends("sampler", "conflict", lambda sampler: sampler.value != "rate"),
        ],
    )
    max_frames: int | None = option(
        None,
        f"Thin a rate or a raw clip evenly to this many frames. Default: 2,048, or {VIDEO_FRAMES} for --video.",
        "view",
        least=1,
        depends=[Depends("frames", "conflict", always)],
    )
    clip_tokens: int | None = option(
        None, "Shrink a clip's frames until they cost the model no more tokens than this.", "view", least=1
    )
    lead_in: float = option(0.0, "Add frames from up to this many seconds before the clip.", "view", least=0)
    max_side: int | None = option(None, "Shrink frames to this longest side, in pixels.", "view", least=1)
    decoder: Decoder = option("pyav", "The library that reads video files.", "view")

    @property
    def sees_footage(self) -> bool:
        return self.video or bool(self.frames) or self.has_rate

    @property
    def has_rate(self) -> bool:
        return self.fps is not None or self.sampler == "rate"


@dataclass(frozen=True, kw_only=True)
class ModelSettings:
    model: str = option(
        "", "hf:, vllm:, openai:, anthropic:, gemini: or baseline: and a name, replay:FILE or people:DIR.", "model"
    )
    model_version: str | None = option(None, "Your name for this version of the model. A run is bound to it.", "model")
    sampling_seed: int | None = option(
        None, "Seeds the sampling of replies alone. Default: --seed.", "decoding", depends=[Depends("temperature")]
    )


@dataclass(frozen=True, kw_only=True)
class ExtractorSettings:
    key_flag: ClassVar[str] = "--extractor-key-env"
    """The flag to name if its server has no key."""
    extractor: str = option(
        DEFAULT_EXTRACTOR, "rules, hf:NAME, vllm:NAME, openai:NAME or anthropic:NAME.", "extraction"
    )
    extract_all: bool = option(
        False, "Send every reply to the LLM, as the paper does.", "extraction", depends=[_NEEDS_AN_LLM]
    )
    trust_extractor: bool = option(
        False, "Believe a strong LLM without a second reading.", "extraction", depends=[_NEEDS_AN_LLM]
    )
    extractor_url: str | None = option(None, "The address of the extractor's server.")
    extractor_key_env: str | None = option(
        None,
        "The variable that holds the key for --extractor-url.",
        depends=[
            Depends("extractor_url", "conflict", other_address),
            Depends("extractor", "conflict", other_provider("extractor_url")),
        ],
    )
    extractor_device: str = option("auto", "The device of an in-process extractor.")


@dataclass(frozen=True, kw_only=True)
class JudgeSettings:
    judge: str | None = option(
        None, "Judges written answers: hf:NAME, vllm:NAME, openai:NAME or anthropic:NAME.", "extraction"
    )
    judge_url: str | None = option(
        None, "The address of the judge's server.", depends=[Depends("judge", "conflict", changed)]
    )
    judge_key_env: str | None = option(
        None,
        "The variable that holds the key for --judge-url.",
        depends=[Depends("judge_url", "conflict", other_address), Depends("judge", "conflict", changed)],
    )


@dataclass(frozen=True, kw_only=True)
class VllmCommand:
    vllm: str | None = option(None, "The command for vLLM. Default: `make vllm`'s, or one on the PATH.")


@dataclass(frozen=True, kw_only=True)
class Pace(VllmCommand):
    """How a server is started and how fast it is asked. These apply to both the model and the extractor."""

    concurrency: int | None = option(
        None,
        "Requests in flight. Default: 8; 128 a vllm: replica on GPUs; 1 for a function.",
        least=1,
    )
    rate_limit: float | None = option(None, "Requests a minute, for each process.", least=0.001)
    timeout: float = option(TIMEOUT, "Seconds to wait for a request, or for vllm: to do work.", least=0.001)
    retries: int = option(5, "Further tries of a request that fails.", least=0)


@dataclass(frozen=True, kw_only=True)
class Limits(Pace):
    budget: float | None = option(None, "Stop before the whole command has cost more dollars than this.", least=0)
    token_budget: int | None = option(None, "Stop once the run has used this many model tokens.", least=1)
    price_in: float | None = option(None, "Dollars for a million input tokens. Default: the list price.", least=0)
    price_out: float | None = option(None, "Dollars for a million output tokens.", least=0)
