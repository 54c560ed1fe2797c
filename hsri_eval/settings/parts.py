"""A run's settings, in typed parts. Each field is the flag, the config key and the Python keyword of the same name."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal

from hsri_eval.settings.dependence import Depends, Override, always, changed, other_address, other_provider, turned_on

DEFAULT_EXTRACTOR = "hf:google/flan-t5-large"
DEFAULT_FRAMES = 15
DEFAULT_COUNTS = "0,1,2,4,8,15"
"""The numbers of frames that a sweep tries."""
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
    default: Any,
    text: str,
    binds: Binds = "nothing",
    *,
    metavar: str | None = None,
    unset: str | None = None,
    least: float | None = None,
    depends: Sequence[Depends] = (),
) -> Any:
    """Declare a setting. `text` is its help, and `least` is the smallest value that it takes.

    `metavar` names its value in the help, such as DIR. `unset` is its default in words, where `default` does not say.
    """
    metadata = {"help": text, "metavar": metavar, "unset": unset, "binds": binds, "least": least, "depends": depends}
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
    benchmark: str = option(
        "",
        "The benchmark: a name that `hsri-eval list` shows, such as hsri, or a FILE.yaml that describes one.",
        "benchmark",
    )
    data: tuple[str, ...] = option(
        (),
        "A file or folder with the benchmark's data. Without it, HSRI, HellaSwag and WorldSense are downloaded.",
        "content",
        metavar="PATH",
        depends=[Depends("task_files"), Depends("subset")],
    )
    tasks: tuple[str, ...] = option(
        (),
        "The tasks to ask, with commas between them.",
        "questions",
        metavar="A,B",
        unset="all tasks, or for HSRI the paper's eight",
    )
    limit: int | None = option(
        None,
        "Ask a random sample of this many items from each task. --seed decides the sample.",
        "questions",
        least=1,
        depends=[Depends("sample", "conflict", always)],
    )
    sample: int | None = option(
        None,
        "Ask a random sample of about this many items in all. Items that belong together, such as the questions "
        "about one clip, are taken together.",
        "questions",
        least=1,
        depends=[Depends("limit", "conflict", always)],
    )
    only: tuple[str, ...] = option(
        (),
        "Ask only these items. Give an id, or a file with a list of ids or a column `id`.",
        "questions",
        metavar="ID|FILE",
    )
    split: Literal["train", "test"] | None = option(
        None,
        "Use only the training or the test items. HSRI is split by participant, and a table by video.",
        "questions",
    )
    test_share: float = option(
        0.2,
        "The share of the participants or videos that --split puts in the test set, above 0 and below 1. Give the "
        "same value for train and test.",
        "questions",
        metavar="SHARE",
        least=0,
        depends=[Depends("split")],
    )
    seed: int = option(
        0,
        "The random seed. It decides HSRI's wrong options and their order, which items --limit and --sample take, "
        "and any sampling of replies.",
        "questions",
    )


@dataclass(frozen=True, kw_only=True)
class PromptSettings:
    method: Literal["generate", "likelihood"] | None = option(
        None,
        "How the model answers. With `generate` it writes a reply. With `likelihood`, the option that it finds most "
        "probable is its answer.",
        "questions",
        unset="generate, or for HellaSwag likelihood if the model gives it",
        depends=[
            Depends("model"),
            Depends("cot", dropped_if=lambda cot: cot.value and cot.stored.get("method") == "likelihood"),
        ],
    )
    cot: bool = option(False, "Ask the model to reason before it answers (chain of thought).", "questions")
    prompt: str | None = option(
        None,
        "A Jinja template to use as the prompt. `hsri-eval prompt` writes out the built-in one for you to edit.",
        "content",
        metavar="FILE",
    )
    system: str | None = option(None, "A system message to send with every question.", "questions")
    interleave: bool = option(
        False,
        "Put each line of the transcript among the frames, at the time when it was spoken. This does not work with "
        "--video.",
        "questions",
    )
    control: Control | None = option(
        None,
        "Change what the model is given, to test what its score rests on: shuffle the frames, show another "
        "recording's, hide the transcript, show only the options, or move each option one place.",
        "questions",
    )


@dataclass(frozen=True, kw_only=True)
class AskingSettings:
    circular: bool = option(
        False,
        "Ask each single-choice item once for every rotation of its options. This adds the metric circular_accuracy, "
        "which needs all of them right.",
        "benchmark",
    )
    repeats: int = option(
        1,
        f"Ask each item this many times, up to {MOST_REPEATS}. It needs a --temperature above 0. This adds the metric "
        "vote_accuracy, which scores the most common answer.",
        "benchmark",
        least=1,
    )

    @property
    def round_kind(self) -> str | None:
        """Why an item is asked more than once: "rotation", "sample", or None if it is asked once."""
        return "rotation" if self.circular else "sample" if self.repeats > 1 else None


@dataclass(frozen=True, kw_only=True)
class ViewSettings:
    frames: int | None = option(
        None,
        "How many frames of each clip the model sees, up to 2,048. With 0 it gets only the text.",
        "view",
        unset=str(DEFAULT_FRAMES),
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
        "Give the model each clip as a silent video, in place of separate frames.",
        "view",
        depends=[Depends("frames", "conflict", always), Depends("sampler", "conflict", always)],
    )
    sampler: SamplerKind | None = option(
        None,
        "How frames are picked. `uniform` spaces them evenly. `nested` makes each count include the frames of every "
        f"smaller count. `rate` takes them at --fps. `authors` takes up to {AUTHORS_FRAMES}, as the HSRI authors' "
        "scripts do.",
        "view",
        unset="uniform, or nested in a sweep",
        depends=[
            Depends("frames", "default", lambda frames: frames.stored.get("sampler") == "rate"),
            Depends("video", "default", turned_on),
            Depends("fps", "default", lambda fps: fps.stored.get("sampler") != "rate"),
        ],
    )
    base_frames: int = option(
        DEFAULT_FRAMES,
        "The number of frames at which the nested sampler picks the same frames as the uniform one.",
        "view",
        least=1,
    )
    fps: float | None = option(
        None,
        "Show this many frames for each second of a clip, in place of a fixed number. With --video, this is the "
        "video's rate.",
        "view",
        metavar="RATE",
        least=0.001,
        depends=[
            Depends("frames", "conflict", always),
            Depends("video", "conflict", lambda video: video.changes_stored_value),
            Depends("sampler", "conflict", lambda sampler: sampler.value != "rate"),
        ],
    )
    max_frames: int | None = option(
        None,
        "The most frames that --fps or --video may take from a clip, up to 2,048. A longer clip's frames are spread "
        "evenly over all of it.",
        "view",
        unset=f"2,048, or {VIDEO_FRAMES} with --video",
        least=1,
        depends=[Depends("frames", "conflict", always)],
    )
    clip_tokens: int | None = option(
        None, "Shrink a clip's frames until together they cost the model at most this many tokens.", "view", least=1
    )
    lead_in: float = option(
        0.0,
        "Also show frames from up to this many seconds before the clip starts. This does not work with --video.",
        "view",
        metavar="SECONDS",
        least=0,
    )
    max_side: int | None = option(
        None,
        "Shrink each frame until its longer side has at most this many pixels, up to 4,096.",
        "view",
        metavar="PIXELS",
        least=1,
    )
    decoder: Decoder = option("pyav", "The library that reads video files. `pyav` is the fastest.", "view")

    @property
    def sees_footage(self) -> bool:
        return self.video or bool(self.frames) or self.has_rate

    @property
    def has_rate(self) -> bool:
        return self.fps is not None or self.sampler == "rate"


@dataclass(frozen=True, kw_only=True)
class ModelSettings:
    model: str = option(
        "",
        "The model to evaluate: hf:NAME (transformers), vllm:NAME, openai:NAME, anthropic:NAME, gemini:NAME, "
        "baseline:random, replay:FILE or people:DIR. `hsri-eval list` describes each kind.",
        "model",
        metavar="KIND:NAME",
    )
    model_version: str | None = option(
        None,
        "Your own name for this version of the model. Give one if the model can change while its name stays the "
        "same, so that a run never mixes two versions.",
        "model",
    )
    sampling_seed: int | None = option(
        None,
        "A seed for sampling replies. Unlike --seed, it does not change the items.",
        "decoding",
        unset="the value of --seed",
        depends=[Depends("temperature")],
    )


@dataclass(frozen=True, kw_only=True)
class ExtractorSettings:
    key_flag: ClassVar[str] = "--extractor-key-env"
    """The flag to name if its server has no key."""
    extractor: str = option(
        DEFAULT_EXTRACTOR,
        "What finds the answer in a reply when the built-in rules cannot: hf:NAME, vllm:NAME, openai:NAME or "
        "anthropic:NAME. Give `rules` to use the rules alone.",
        "extraction",
        metavar="KIND:NAME",
    )
    extract_all: bool = option(
        False,
        "Send every reply to the extractor's model, as the HSRI paper does, even if the rules can read it.",
        "extraction",
        depends=[_NEEDS_AN_LLM],
    )
    trust_extractor: bool = option(
        False,
        "Accept what the extractor's model finds, without checking it by a second reading. Use this only with a "
        "strong model.",
        "extraction",
        depends=[_NEEDS_AN_LLM],
    )
    extractor_url: str | None = option(None, "The address of the extractor's server.", metavar="URL")
    extractor_key_env: str | None = option(
        None,
        "The environment variable that holds the key for --extractor-url.",
        metavar="VARIABLE",
        depends=[
            Depends("extractor_url", "conflict", other_address),
            Depends("extractor", "conflict", other_provider("extractor_url")),
        ],
    )
    extractor_device: str = option(
        "auto",
        "The device for an `hf:` extractor or judge: `cpu`, `mps`, `cuda` or `cuda:N`. `auto` takes the best one "
        "available.",
        metavar="DEVICE",
    )


@dataclass(frozen=True, kw_only=True)
class JudgeSettings:
    judge: str | None = option(
        None,
        "The model that judges written answers: hf:NAME, vllm:NAME, openai:NAME or anthropic:NAME. Without a judge, "
        "written answers are saved but not scored.",
        "extraction",
        metavar="KIND:NAME",
    )
    judge_url: str | None = option(
        None, "The address of the judge's server.", metavar="URL", depends=[Depends("judge", "conflict", changed)]
    )
    judge_key_env: str | None = option(
        None,
        "The environment variable that holds the key for --judge-url.",
        metavar="VARIABLE",
        depends=[Depends("judge_url", "conflict", other_address), Depends("judge", "conflict", changed)],
    )


@dataclass(frozen=True, kw_only=True)
class VllmCommand:
    vllm: str | None = option(
        None,
        "The command that starts vLLM.",
        metavar="COMMAND",
        unset="the one that `make vllm` installed, or else `vllm` on the PATH",
    )


@dataclass(frozen=True, kw_only=True)
class Pace(VllmCommand):
    """How a server is started and how fast it is asked. These apply to both the model and the extractor."""

    concurrency: int | None = option(
        None,
        "How many requests each process sends at once.",
        unset="8; 128 for each `vllm:` replica on GPUs; 1 for a Python function",
        least=1,
    )
    rate_limit: float | None = option(
        None, "The most requests that each process sends in a minute, retries included.", metavar="RATE", least=0.001
    )
    timeout: float = option(
        TIMEOUT,
        "Give up on a request after this many seconds of silence. A `vllm:` run stops if its server computes nothing "
        "for this long.",
        metavar="SECONDS",
        least=0.001,
    )
    retries: int = option(5, "How many more times to try a request that fails.", least=0)


@dataclass(frozen=True, kw_only=True)
class Limits(Pace):
    budget: float | None = option(
        None,
        "Stop when the run or sweep has spent this many dollars, counting earlier attempts. Only the last request "
        "can go over. A larger budget continues the run.",
        metavar="DOLLARS",
        least=0,
    )
    token_budget: int | None = option(
        None, "Stop when the model has used this many tokens. The requests that were already sent can go over.", least=1
    )
    price_in: float | None = option(
        None,
        "The price of a million input tokens. Give it together with --price-out.",
        metavar="DOLLARS",
        unset="the provider's list price",
        least=0,
    )
    price_out: float | None = option(
        None,
        "The price of a million output tokens. Give it together with --price-in.",
        metavar="DOLLARS",
        unset="the provider's list price",
        least=0,
    )
