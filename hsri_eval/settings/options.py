"""The options that our models and benchmarks declare. They are kept here so that --help imports no model."""

from dataclasses import dataclass
from typing import Any, Literal

from hsri_eval.settings.dependence import Depends, changed, other_address, other_provider
from hsri_eval.settings.parts import option

NEW_TOKENS = 4096
Dtype = Literal["auto", "float32", "bfloat16", "float16"]
ImageFormat = Literal["png", "jpeg"]


@dataclass(frozen=True, kw_only=True)
class NoOptions:
    pass


@dataclass(frozen=True, kw_only=True)
class DataOptions:
    footage: str | None = option(None, "The folder of the frames or videos, if not the data's.", "content")
    rename: tuple[str, ...] = option(
        (), "OLD=NEW, for a column, or HSRI's speakers and attributes; can repeat.", "questions"
    )


@dataclass(frozen=True, kw_only=True)
class TableOptions(DataOptions):
    name: str | None = option(None, "The benchmark's name in tables. Runs with one name are of one benchmark.")
    description: str | None = option(None, "A description as one line of JSON. `run FILE.yaml` sets it.", "content")
    first_index: int | None = option(
        None, "0 or 1: the first option's index, where answers are indices.", "questions", least=0
    )
    written: bool = option(False, "Ask the rows with no options too, as --judge does.", "questions")
    group_by: tuple[str, ...] = option((), "A column by which to break the scores down; can repeat.")
    folder_fps: float | None = option(
        None, "Pictures a second, where a video is a folder of frames.", "content", least=0
    )


@dataclass(frozen=True, kw_only=True)
class HSRIOptions(DataOptions):
    subset: tuple[str, ...] = option((), "Subsets to download or pick, or the subset of each --data.", "questions")
    task_files: tuple[str, ...] = option((), "Ask the authors' own items, from these pickles or a folder.", "content")
    exclude: tuple[str, ...] = option((), "A recording or participant to leave out, or a file of such.", "questions")
    annotators: int = option(2, "With 1, the first annotator's marks count as agreed.", "questions", least=1)
    excerpt: Literal["turns", "window"] = option(
        "turns", "Two turns, or all words within 5 s of the window.", "questions"
    )
    shots: int = option(0, "Solved examples, from other participants, in each prompt.", "questions", least=0)
    context_turns: int = option(0, "Turns of transcript to add before the excerpt.", "questions", least=0)


@dataclass(frozen=True, kw_only=True)
class WorldSenseOptions:
    reask: bool = option(
        False, "Ask once more after a reply that is not an option.", "decoding", depends=[Depends("method")]
    )


@dataclass(frozen=True, kw_only=True)
class DecodingOptions:
    max_new_tokens: int | None = option(
        None,
        f"The longest reply. Default: {NEW_TOKENS}.",
        "decoding",
        least=1,
        depends=[Depends(name, "default") for name in ("model", "cot", "method")],
    )
    temperature: float = option(0.0, "0 is greedy.", "decoding", least=0, depends=[Depends("method")])


@dataclass(frozen=True, kw_only=True)
class CheckpointOptions(DecodingOptions):
    """For a model whose weights we load, in transformers or in vLLM."""

    revision: str | None = option(
        None,
        "A Hub branch, tag or commit. The run is bound to the commit.",
        "content",
        depends=[Depends("model", "default", changed)],
    )
    adapter: str | None = option(None, "The folder of a LoRA adapter. The run is bound to its digest.", "content")
    dtype: Dtype = option(
        "auto",
        "Default: bfloat16 on CUDA, else float32. The run is bound to the type.",
        "content",
        depends=[Depends("model", "default")],
    )
    trust_remote_code: bool = option(False, "Let the model's repository run its own code.", "model")
    processor_args: dict[str, Any] = option({}, "A JSON object of further processor arguments.", "model")


@dataclass(frozen=True, kw_only=True)
class TransformersOptions(CheckpointOptions):
    device: str = option("auto", "cpu, mps, cuda or cuda:N. Default: the best there is.")
    device_map: str | None = option(None, "Spread a model over GPUs: auto, balanced, or a JSON object.")
    batch_size: int = option(8, "Questions answered at once.", least=1)
    reuse: bool = option(True, "Share frame features and the prompt's prefix between questions.")
    cache_mb: int = option(1024, "Memory for frame features, in megabytes.", least=0)
    model_args: dict[str, Any] = option({}, "A JSON object of further from_pretrained arguments.", "model")


@dataclass(frozen=True, kw_only=True)
class RequestOptions(DecodingOptions):
    request_args: dict[str, Any] = option({}, "A JSON object of further fields for each request.", "model")
    image_format: ImageFormat = option(
        "jpeg",
        "How frames are sent. png is exact, and is what vllm: sends.",
        "view",
        # A stored "jpeg" may only be the default, and another model may have a different one.
        depends=[
            Depends("model", dropped_if=lambda model: changed(model) and model.stored.get("image_format") == "jpeg")
        ],
    )


@dataclass(frozen=True, kw_only=True)
class ServerOptions(RequestOptions):
    tier: Literal["standard", "flex"] = option("standard", "flex is slower, at about half the price.")
    base_url: str | None = option(None, "The server's address, if it is not the provider's own.")
    api_key_env: str | None = option(
        None,
        "The environment variable that holds the key for --base-url.",
        depends=[
            Depends("base_url", "conflict", other_address),
            Depends("model", "conflict", other_provider("base_url")),
        ],
    )


@dataclass(frozen=True, kw_only=True)
class VllmOptions(CheckpointOptions, RequestOptions):
    image_format: ImageFormat = option("png", "How frames are sent.", "view")
    vllm_args: dict[str, Any] = option({}, "A JSON object of flags for `vllm serve`, over ours.", "content")


@dataclass(frozen=True, kw_only=True)
class BenchmarkOptions(HSRIOptions, TableOptions, WorldSenseOptions):
    """The options of all our benchmarks."""


@dataclass(frozen=True, kw_only=True)
class ModelOptions(TransformersOptions, ServerOptions, VllmOptions):
    """The options of all our models. A plug-in model that declares no options is assumed to read all of these."""


@dataclass(frozen=True, kw_only=True)
class SlurmOptions:
    """The options of `submit`. They are not part of a run."""

    shards: int | None = option(None, "Jobs in the array. Default: 1.")
    partition: str | None = option(None, "The partition.")
    gpus: int | None = option(None, "GPUs for each shard. Default: none.")
    cpus: int | None = option(None, "Cores for each shard. Default: 6 a GPU.")
    memory_gb: int | None = option(None, "Memory for each shard. Default: 24 a GPU.")
    time: str | None = option(None, "The limit before a requeue: minutes or HH:MM:SS. Default: 240.")
    sbatch: tuple[str, ...] = option((), "Another sbatch option, such as account=lab; can repeat.")
