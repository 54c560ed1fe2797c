"""Every setting of a run, declared once. The flags, the config keys and the Python arguments all come from here."""

from dataclasses import dataclass, field, fields
from typing import Any, Literal

DEFAULT_EXTRACTOR = "hf:HuggingFaceTB/SmolLM2-360M-Instruct"
DEFAULT_FRAMES = 15
AUTHORS_FRAMES = 5
VIDEO_FRAMES = 64
"""The most frames in a raw clip. At the release's size, that many fit a context of 32,768 tokens."""
NEAR_SECONDS = 3
"""A frame that is further than this outside its window is never shown."""
NEW_TOKENS = 256
NEW_TOKENS_WITH_COT = 2048
NEW_TOKENS_SERVED = 4096

Control = Literal["shuffled", "other-recording", "no-transcript", "options-only", "rotated"]
Decoder = Literal["pyav", "decord", "opencv"]
SamplerKind = Literal["uniform", "nested", "rate", "authors"]


def _setting(default: Any, topic: str, text: str, *, binding: bool = True, least: float | None = None) -> Any:
    """A `binding` setting can change a reply, so a run cannot continue with another value of it."""
    metadata = {"topic": topic, "help": text, "binding": binding, "least": least}
    if default == {}:
        return field(default_factory=dict, metadata=metadata)
    return field(default=default, metadata=metadata)


def _free(default: Any, topic: str, text: str, *, least: float | None = None) -> Any:
    return _setting(default, topic, text, binding=False, least=least)


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The settings of one run. Each field is the flag of the same name."""

    benchmark: str = _setting("", "Items", "hsri, hellaswag, worldsense, or another that `list` shows.")
    # Where the data lies is free, because the run is bound to a digest of what it holds.
    data: tuple[str, ...] = _free((), "Items", "A data file or folder; can repeat. Without it the data is downloaded.")
    subset: tuple[str, ...] = _free((), "Items", "HSRI subsets to download or pick, or the subset of each --data.")
    footage: str | None = _free(None, "Items", "The folder of the frames or videos, if they are not with the data.")
    task_files: tuple[str, ...] = _free((), "Items", "Ask the HSRI authors' own items, from these pickles or a folder.")
    rename: tuple[str, ...] = _setting((), "Items", "OLD=NEW, for a column, a speaker or an attribute; can repeat.")
    exclude: tuple[str, ...] = _setting((), "Items", "A recording or participant to leave out, or a file of such.")
    annotators: int = _setting(2, "Items", "With 1, the first annotator's marks count as agreed.", least=1)
    excerpt: Literal["turns", "window"] = _setting(
        "turns", "Items", "The two turns at the window's start, or the words from 5 s before it to 5 s after."
    )
    tasks: tuple[str, ...] = _setting((), "Items", "The tasks to ask, with commas between. Default: all.")
    limit: int | None = _setting(None, "Items", "A seeded random sample of this many items for each task.", least=1)
    sample: int | None = _setting(
        None, "Items", "A seeded random sample of this many items in all, rounded up to whole clips or tuples.", least=1
    )
    seed: int = _setting(0, "Items", "Seeds the options, the samples and any sampling of replies.")

    method: Literal["generate", "likelihood"] | None = _setting(
        None, "Prompt", "Default: likelihood where both the benchmark and the model have it."
    )
    cot: bool = _setting(False, "Prompt", "Ask for reasoning before the answer (chain of thought).")
    shots: int = _setting(0, "Prompt", "Solved examples, from other participants, in each prompt.", least=0)
    context_turns: int = _setting(0, "Prompt", "Turns of transcript to add before the excerpt.", least=0)
    reask: bool = _setting(False, "Prompt", "Ask once more after a reply that is not an option (WorldSense).")
    control: Control | None = _setting(None, "Prompt", "Run a control in place of the real question.")

    frames: int | None = _setting(
        None, "Frames", f"Frames for each clip; 0 is the transcript alone. Default: {DEFAULT_FRAMES}.", least=0
    )
    video: bool = _setting(False, "Frames", f"Pass each clip as raw video, of {VIDEO_FRAMES} frames at most.")
    sampler: SamplerKind | None = _setting(
        None, "Frames", "Default: uniform, or nested in a sweep. authors takes 5 frames."
    )
    base_frames: int = _setting(DEFAULT_FRAMES, "Frames", "The count at which nested frames are uniform.", least=1)
    fps: float = _setting(1.0, "Frames", "Frames a second, for --sampler rate.", least=0.001)
    max_side: int | None = _setting(None, "Frames", "Shrink frames to this longest side, in pixels.", least=1)
    decoder: Decoder = _setting("pyav", "Frames", "The library that reads video files.")

    model: str = _setting("", "Model", "hf:NAME_OR_FOLDER, openai:NAME, gemini:NAME, replay:FILE or baseline:NAME.")
    revision: str | None = _free(None, "Model", "A Hub branch, tag or commit. The run is bound to the commit.")
    max_new_tokens: int | None = _setting(
        None,
        "Model",
        f"The longest reply. Default: {NEW_TOKENS}; {NEW_TOKENS_WITH_COT} with --cot; {NEW_TOKENS_SERVED} if served.",
        least=1,
    )
    temperature: float = _setting(0.0, "Model", "0 is greedy.", least=0)
    device: str = _free("auto", "Model", "cpu, mps, cuda or cuda:N. Default: the best there is.")
    device_map: str | None = _free(None, "Model", "Spread a model over GPUs: auto, balanced, or a JSON object.")
    dtype: Literal["auto", "float32", "bfloat16", "float16"] = _free(
        "auto", "Model", "Default: bfloat16 on CUDA, else float32. The run is bound to the type used."
    )
    batch_size: int = _free(8, "Model", "Questions answered at once.", least=1)
    reuse: bool = _free(True, "Model", "Share frame features and the prompt's prefix between questions.")
    cache_mb: int = _free(1024, "Model", "Memory for frame features, in megabytes.", least=0)
    trust_remote_code: bool = _setting(False, "Model", "Let the model's repository run its own code.")
    model_args: dict[str, Any] = _setting({}, "Model", "A JSON object of further from_pretrained arguments.")
    processor_args: dict[str, Any] = _setting({}, "Model", "A JSON object of further processor arguments.")

    base_url: str | None = _free(None, "Server", "The address of an OpenAI-compatible server.")
    api_key_env: str | None = _free(None, "Server", "The environment variable that holds the key for --base-url.")
    request_args: dict[str, Any] = _setting({}, "Server", "A JSON object of further fields for each request.")
    concurrency: int | None = _free(None, "Server", "Requests in flight. Default: 8, or 1 for a function.", least=1)
    rate_limit: float | None = _free(None, "Server", "Requests a minute, for each process.", least=0.001)
    timeout: float = _free(300.0, "Server", "Seconds to wait for one request.", least=0.001)
    retries: int = _free(5, "Server", "Further tries of a request that fails.", least=0)
    token_budget: int | None = _free(None, "Server", "Stop once the run has used this many model tokens.", least=1)
    price_in: float | None = _free(None, "Server", "The price of a million input tokens.", least=0)
    price_out: float | None = _free(None, "Server", "The price of a million output tokens.", least=0)

    extractor: str = _free(DEFAULT_EXTRACTOR, "Extraction", "rules, hf:NAME_OR_FOLDER or openai:NAME.")
    extract_all: bool = _free(False, "Extraction", "Send every reply to the LLM, as the paper does.")
    trust_extractor: bool = _free(False, "Extraction", "Let a strong LLM weigh the options that a reply discusses.")
    extractor_url: str | None = _free(None, "Extraction", "The address of the extractor's server.")
    extractor_key_env: str | None = _free(None, "Extraction", "The variable that holds the key for --extractor-url.")
    extractor_device: str = _free("auto", "Extraction", "The device of an in-process extractor.")

    @property
    def new_tokens(self) -> int:
        return self.max_new_tokens or (NEW_TOKENS_WITH_COT if self.cot else NEW_TOKENS)

    @property
    def sees_footage(self) -> bool:
        return self.video or bool(self.frames) or self.sampler == "rate"

    def cost(self, input_tokens: float, output_tokens: float) -> float | None:
        if self.price_in is None or self.price_out is None:
            return None
        return (input_tokens * self.price_in + output_tokens * self.price_out) / 1e6


BINDING = tuple(setting.name for setting in fields(Settings) if setting.metadata["binding"])


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")
