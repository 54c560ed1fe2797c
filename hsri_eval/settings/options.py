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
    footage: str | None = option(
        None, "The folder that holds the videos or frames, if they are not beside the data.", "content", metavar="DIR"
    )
    rename: tuple[str, ...] = option(
        (),
        "Read a column of your data under another name. For HSRI, this also renames a speaker or an attribute, as in "
        '`"Jibo=AI Agent"`.',
        "questions",
        metavar="OLD=NEW",
    )


@dataclass(frozen=True, kw_only=True)
class TableOptions(DataOptions):
    name: str | None = option(
        None,
        "What to call the benchmark in tables. Runs with the same name count as runs of one benchmark.",
        metavar="NAME",
    )
    description: str | None = option(
        None,
        "A benchmark's description, as one line of JSON. You seldom need this, since `hsri-eval run FILE.yaml` sets "
        "it from the file.",
        "content",
        metavar="JSON",
    )
    first_index: int | None = option(
        None,
        "The number of the first option, 0 or 1, in a table that gives its answers as numbers.",
        "questions",
        least=0,
    )
    written: bool = option(
        False,
        "Also ask the rows that have no options, and save the written answers to judge later. --judge turns this on.",
        "questions",
    )
    group_by: tuple[str, ...] = option((), "Also give the scores for each value of this column.", metavar="COLUMN")
    folder_fps: float | None = option(
        None,
        "The frames per second of any video that is stored as a folder of pictures.",
        "content",
        metavar="RATE",
        least=0,
    )


@dataclass(frozen=True, kw_only=True)
class HSRIOptions(DataOptions):
    subset: tuple[str, ...] = option(
        (),
        "The subsets to use: `wellness_home`, `wellness_dorm` or `empathic`. With --data, this picks among the "
        "folder's subsets, or names the subset of each file.",
        "questions",
        metavar="A,B",
        unset="all",
    )
    task_files: tuple[str, ...] = option(
        (),
        "Ask the items in the HSRI authors' own task files, in place of building them from the annotations. Give "
        "pickle files, or their folder.",
        "content",
        metavar="PATH",
    )
    exclude: tuple[str, ...] = option(
        (),
        "Leave out this recording or participant, or all those that a text file lists.",
        "questions",
        metavar="NAME|FILE",
    )
    annotators: int = option(
        2,
        "How many annotators must agree on an event: 2, or 1 to use only the first annotator's marks.",
        "questions",
        least=1,
    )
    excerpt: Literal["turns", "window"] = option(
        "turns",
        "How much of the transcript an item shows. `turns` shows two turns. `window` shows all that is said from 5 "
        "seconds before the clip to 5 seconds after it.",
        "questions",
    )
    shots: int = option(
        0,
        "Add this many solved examples to each prompt. They are text only, and come from other participants.",
        "questions",
        least=0,
    )
    context_turns: int = option(0, "Also show this many earlier turns of the transcript.", "questions", least=0)


@dataclass(frozen=True, kw_only=True)
class WorldSenseOptions:
    reask: bool = option(
        False,
        "If a reply is not one of the options, ask once more, as WorldSense's authors do.",
        "decoding",
        depends=[Depends("method")],
    )


@dataclass(frozen=True, kw_only=True)
class DecodingOptions:
    max_new_tokens: int | None = option(
        None,
        "The most tokens in a reply, thinking included. If you raise it later, only the replies that were cut off "
        "are asked again.",
        "decoding",
        unset=f"{NEW_TOKENS:,}",
        least=1,
        depends=[Depends(name, "default") for name in ("model", "cot", "method")],
    )
    temperature: float = option(
        0.0,
        "The sampling temperature. At 0 the model always takes its likeliest token. Recent Claude and Gemini models "
        "keep their provider's default instead.",
        "decoding",
        least=0,
        depends=[Depends("method")],
    )


@dataclass(frozen=True, kw_only=True)
class CheckpointOptions(DecodingOptions):
    """For a model whose weights we load, in transformers or in vLLM."""

    revision: str | None = option(
        None,
        "The model's branch, tag or commit on the Hugging Face Hub.",
        "content",
        metavar="NAME",
        unset="the main branch",
        depends=[Depends("model", "default", changed)],
    )
    adapter: str | None = option(None, "The folder of a LoRA adapter to apply to the model.", "content", metavar="DIR")
    dtype: Dtype = option(
        "auto",
        "The precision of the model's weights. `auto` is bfloat16 on a CUDA GPU (float16 on one that lacks it), and "
        "float32 elsewhere.",
        "content",
        depends=[Depends("model", "default")],
    )
    trust_remote_code: bool = option(False, "Let the model's repository run its own Python code.", "model")
    processor_args: dict[str, Any] = option(
        {}, "More arguments for the model's processor, such as `'{\"do_image_splitting\": true}'`.", "model"
    )


@dataclass(frozen=True, kw_only=True)
class TransformersOptions(CheckpointOptions):
    device: str = option(
        "auto",
        "Where the model runs: `cpu`, `mps`, `cuda` or `cuda:N`. `auto` takes the best one available.",
        metavar="DEVICE",
    )
    device_map: str | None = option(
        None,
        "Spread the model over several GPUs: `auto`, `balanced`, or a JSON object that places its modules.",
        metavar="MAP",
    )
    batch_size: int = option(
        8, "How many questions the model answers at once. This is halved if the GPU runs out of memory.", least=1
    )
    reuse: bool = option(
        True,
        "Encode a clip and the start of its prompt once for all of its questions. --no-reuse makes a separate call "
        "for each question, which is slower.",
    )
    cache_mb: int = option(
        1024, "The memory for keeping encoded frames between questions, in megabytes.", metavar="MB", least=0
    )
    model_args: dict[str, Any] = option({}, "More arguments for transformers' `from_pretrained`.", "model")


@dataclass(frozen=True, kw_only=True)
class RequestOptions(DecodingOptions):
    request_args: dict[str, Any] = option(
        {}, 'More fields to send in each request, such as `\'{"reasoning_effort": "low"}\'`.', "model"
    )
    image_format: ImageFormat = option(
        "jpeg",
        "The format in which frames are sent. `jpeg` is smaller, and `png` keeps every pixel exact.",
        "view",
        unset="jpeg, or png for `vllm:`",
        # A stored "jpeg" may only be the default, and another model may have a different one.
        depends=[
            Depends("model", dropped_if=lambda model: changed(model) and model.stored.get("image_format") == "jpeg")
        ],
    )


@dataclass(frozen=True, kw_only=True)
class ServerOptions(RequestOptions):
    tier: Literal["standard", "flex"] = option(
        "standard", "The provider's service tier. On OpenAI and Gemini, `flex` is slower and costs about half as much."
    )
    base_url: str | None = option(
        None, "The address of the model's server, if it is not the provider's own.", metavar="URL"
    )
    api_key_env: str | None = option(
        None,
        "The environment variable that holds the key for --base-url.",
        metavar="VARIABLE",
        depends=[
            Depends("base_url", "conflict", other_address),
            Depends("model", "conflict", other_provider("base_url")),
        ],
    )


@dataclass(frozen=True, kw_only=True)
class VllmOptions(CheckpointOptions, RequestOptions):
    image_format: ImageFormat = option("png", "The format in which frames are sent.", "view")
    vllm_args: dict[str, Any] = option(
        {},
        "Flags for `vllm serve`, such as `'{\"max_model_len\": 16384}'`. They override those that the run sets. "
        "Flags for memory and parallelism can change within a run.",
        "content",
    )


@dataclass(frozen=True, kw_only=True)
class BenchmarkOptions(HSRIOptions, TableOptions, WorldSenseOptions):
    """The options of all our benchmarks."""


@dataclass(frozen=True, kw_only=True)
class ModelOptions(TransformersOptions, ServerOptions, VllmOptions):
    """The options of all our models. A plug-in model that declares no options is assumed to read all of these."""


@dataclass(frozen=True, kw_only=True)
class SlurmOptions:
    """The options of `submit`. They are not part of a run."""

    shards: int | None = option(None, "Split the work into this many jobs, which Slurm runs as an array.", unset="1")
    partition: str | None = option(None, "The Slurm partition to submit to.", metavar="NAME")
    gpus: int | None = option(None, "How many GPUs each job gets.", unset="none")
    cpus: int | None = option(None, "How many CPU cores each job gets.", unset="6 for each GPU")
    memory_gb: int | None = option(
        None, "How much memory each job gets, in gigabytes.", metavar="GB", unset="24 for each GPU"
    )
    time: str | None = option(
        None,
        "Each job's time limit, in minutes or as HH:MM:SS. A job that needs longer requeues itself and continues.",
        metavar="TIME",
        unset="240",
    )
    sbatch: tuple[str, ...] = option((), "Any other option for sbatch, such as account=lab.", metavar="NAME=VALUE")
