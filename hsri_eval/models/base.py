"""`Model`, which a plug-in subclasses, and `Backend`, which adds the hooks that our own back ends use."""

import re
import tempfile
import threading
import time
import uuid
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any, ClassVar, TypeVar

from hsri_eval.errors import Halt, InputError, ItemFailure
from hsri_eval.identity import decoding_of
from hsri_eval.models.chat_template import Layout
from hsri_eval.models.fitting import FrameFit as FrameFit
from hsri_eval.models.fitting import Size, fit
from hsri_eval.models.parts import text_in
from hsri_eval.models.request_queue import RequestQueue
from hsri_eval.prices import Listed, PriceList, Prices
from hsri_eval.process.progress import WorkClock
from hsri_eval.records import Decoding, Item, Note, Prompt, Reply, Request, SavedReply, View
from hsri_eval.settings.flat import Settings
from hsri_eval.settings.options import ModelOptions
from hsri_eval.settings.parts import ViewSettings, flag
from postprocess import split_thinking

A_FOLDER = "a folder"
ADAPTED_TEMPLATE = "an adapted chat template"
TILING_OFF = "tiling off"
UNKNOWN_FINISH = "unknown"
"""The finish of an empty reply in a replay file, which could be silence or a failed request."""
LOG_ROUNDING = 1e-3
"""How far above 0 rounding can put a log-probability."""
CHARACTERS_A_TOKEN = 4
DEFAULT_CONCURRENCY = 8
TOKENS_A_FRAME = 258
_GPU_LOST = re.compile(
    r"(CUDA|HIP) (driver )?error(?!: out of memory)|device-side assert|CU\w+_STATUS_EXECUTION_FAILED"
)
Deliver = Callable[[Request, Reply], None]
AnyReply = TypeVar("AnyReply", bound=Reply)


@dataclass(frozen=True)
class Workload:
    """What a model should know of its requests before it loads."""

    pictures: int = 0
    """No request has more than this."""
    own_pictures: int = 0
    """The most that belong to one question, beside its footage."""
    video: bool = False
    logs: Path | None = None
    layouts: frozenset[Layout] = frozenset()
    """The layouts of the requests that go through a chat template."""
    counts_vary: bool = False
    """Whether the number of pictures depends on the length of the clip."""
    shards: int = 1
    """How many processes the run has, on this node or others."""
    largest_views: Callable[[], Iterable[View]] = tuple
    """Opens the footage, to give views that are as large as any that will come."""
    count_pictures: Callable[[], int] | None = None
    """Opens the footage, to give a closer bound than `pictures`."""
    variants: Mapping[str, "Backend"] = field(default_factory=dict)
    """If models with one `shared_base` are loaded as one: those that will be asked, by their requests' `variant`."""

    def log_file(self, program: str) -> Path:
        folder = self.logs or Path(tempfile.mkdtemp(prefix="hsri-eval-"))
        return folder / f"{program}-{time.strftime('%Y%m%dT%H%M%S', time.gmtime())}-{uuid.uuid4().hex[:8]}.log"


class Model:
    """Turns requests into replies. A new model sets `takes` and writes `reply`.

    Building one must be cheap: weights and connections wait for `load`.
    """

    description = ""
    Options: ClassVar[Any] = ModelOptions
    """A dataclass of the model's options. Each becomes a flag, and `self.options` holds their values."""
    takes: frozenset[str] = frozenset()
    """Any of "images", "video", "likelihoods" (of a prompt's endings) and "keys". Every model takes text."""
    remote = False
    """Whether another machine does the work. An LLM extractor can then run here at the same time."""

    def __init__(self, name: str, settings: Settings) -> None:
        self.name = name
        self.settings = settings
        """If this model answers several runs of a sweep, a setting in which the runs differ is None."""
        self.options = settings.part(self.Options)
        self.concurrency = settings.concurrency or 1
        """How many threads call `reply` at once."""
        self.stop = threading.Event()
        """The engine sets this when the model should start no new work."""
        self.notes: dict[str, Any] = {}
        """Details of how the model ran, such as its device. They are saved in the run folder."""

    def reply(self, request: Request) -> Reply:
        """If this raises an exception, the item fails and the run goes on."""
        raise NotImplementedError

    def identity(self) -> Mapping[str, Any]:
        """What the name does not pin down, such as the weights' version. A run cannot continue if this changes."""
        return {}

    def picture_tokens(self, size: tuple[int, int]) -> int | None:
        """Exactly how many tokens a picture of this width and height costs. --clip-tokens needs this, before `load`."""
        return None

    def check_video(self, view: ViewSettings) -> None:
        """Raise InputError unless the model will keep to each `Video`'s `fps`, `max_frames` and `tokens`."""
        if given := [flag(name) for name in ("fps", "max_frames", "clip_tokens") if getattr(view, name)]:
            raise InputError(
                f"{self.name} reads raw video by itself, and does not say that it keeps to {given[0]}. "
                "Leave out --video, so that the model is given frames, or define its check_video."
            )

    def load(self) -> None:
        """Get ready for requests. A run with nothing left to ask never calls this."""

    def download(self) -> None:
        """Fetch what `load` needs, for a machine with no network."""

    def close(self) -> None:
        """Free what the model holds."""


class Backend(Model):
    """A model with the hooks that our own back ends need. The engine sees every model as one, through `as_backend`."""

    source = "model"
    """Or "file" or "function", if the model's name is not enough for someone else to repeat the run."""
    api = ""
    """Models with the same API can share an address and a key."""
    reads_prompts = True
    """False for a baseline or a replay, for which no frame needs decoding."""
    repeats_its_samples = False
    """Whether a sampled reply is sure to come out the same when it is asked for again."""
    decodes_by_request = False
    """Whether the model follows each request's `decoding`. One loaded model can then serve runs that differ in it."""
    can_outrun_client = False
    """Whether the model may answer as fast as this process can ask, so that any other work here holds it up."""
    may_mislabel_replies = False
    """Whether its server may put an answer among the thinking, or say that a cut-off reply ended by itself."""
    price_list: ClassVar[PriceList | None] = None
    provider: str | None = None
    """The provider behind a gateway that answered this run before. The engine sets this before `load`."""
    least_cached: int | None = None
    """The shortest prefix, in tokens, that the provider caches. None if the provider has no cache."""
    workload = Workload()
    """The engine sets this before `load`."""

    @classmethod
    def full_name(cls, name: str) -> str:
        """A name that means the same from any directory."""
        return name

    @classmethod
    def name_without_path(cls, name: str) -> str:
        """The name as the run's identity holds it."""
        return name

    @classmethod
    def keeps_own_temperature(cls, name: str) -> bool:
        """Whether the model is sent no temperature unless the user gives one."""
        return False

    @classmethod
    def listed(cls, name: str, url: str | None) -> Listed | None:
        return Listed(name, cls.price_list, url) if cls.price_list else None

    def __init__(self, name: str, settings: Settings) -> None:
        super().__init__(name, settings)
        self.work_clock = WorkClock()
        """Pause this during a check that is made only once, to keep the check out of the estimate of the time left."""
        if self.api and not settings.concurrency:
            self.concurrency = DEFAULT_CONCURRENCY

    @cached_property
    def prices(self) -> Prices:
        settings = self.settings
        return Prices(self.listed(self.name, settings.base_url), settings.price_in, settings.price_out)

    def _decoding(self, request: Request) -> Decoding:
        return request.decoding or decoding_of(self.settings, is_greedy_at_zero=self.decodes_by_request)

    def delivery(self, layouts: Collection[Layout]) -> list[str]:
        """How the back end alters such requests, beyond translating them. A run cannot continue if this changes."""
        return []

    def shared_base(self) -> str | None:
        """Names the weights under this model's adapter, if one loaded copy can serve several adapters."""
        return None

    def count_requests(self, request: Request) -> int:
        """How many calls to the model one request takes."""
        return request.prompt.question_count

    def count_tokens(self, request: Request) -> int:
        """Roughly the input tokens of a request's text, in all of its calls."""
        calls = request.prompt.question_count
        return (calls * len(text_in(request)) + len("".join(request.prompt.endings))) // CHARACTERS_A_TOKEN

    def frame_tokens(self, size: tuple[int, int], *, is_video: bool) -> float:
        """Roughly the tokens of a picture of this size, or of a frame of raw video."""
        return TOKENS_A_FRAME

    @property
    def token_side(self) -> int | None:
        """The side in pixels of the square that one token covers, if the model cuts pictures into such a grid."""
        return None

    @property
    def frames_sharing_tokens(self) -> int:
        """How many frames in a row of a raw video cost as much as one picture."""
        return 1

    def fit_frames(self, count: int, size: Size, budget: int, *, may_thin: bool) -> FrameFit | None:
        """The size, no larger than `size`, at which `count` pictures cost at most `budget` by the model's own count.

        If no size is small enough, then `may_thin` gives the most pictures that fit. None means that nothing fits.
        """
        return self._cached_fit(count, size, budget, self._known_tokens, grid=self.token_side, may_thin=may_thin)

    @cached_property
    def _cached_fit(self) -> Callable[..., FrameFit | None]:
        return cache(fit)

    def _known_tokens(self, size: Size) -> int:
        tokens = self.picture_tokens(size)
        if tokens is None:
            raise InputError(
                f"--clip-tokens needs the model's own count of a picture's tokens, and that of {self.name} is not "
                "known. Use --max-side and --max-frames instead, or a Model class that defines picture_tokens."
            )
        if tokens < 1:
            raise InputError(f"{self.name} counts {tokens} tokens for a picture, and --clip-tokens needs at least 1.")
        return tokens

    def check_setup(self) -> None:
        """Raise InputError if `load` would lack a program, or could not serve the `workload`. This starts nothing."""

    def encode_ahead(self, view: View) -> None:
        """Prepare a view once for all of its requests. The threads that decode clips call this."""
        view.decode()

    def answer(self, batches: Iterable[Sequence[Request]], deliver: Deliver) -> None:
        """Deliver each reply as soon as it exists. A batch holds one clip's questions, or many text questions."""

        def send(request: Request) -> Reply:
            reply = attempt(self, request)
            deliver(request, reply)
            return reply

        RequestQueue((request for batch in batches for request in batch), send, self.concurrency, self.stop).run()


def as_backend(model_class: type[Model]) -> type[Backend]:
    """Give a plug-in the default of each `Backend` hook. Any hook that the plug-in defines takes precedence."""
    if issubclass(model_class, Backend):
        return model_class
    return type(model_class.__name__, (model_class, Backend), {"__module__": model_class.__module__})


def attempt(model: Backend, request: Request) -> Reply:
    """The model's reply. An exception becomes a failed reply, unless it should end the run."""
    started = time.perf_counter()
    try:
        reply = model.reply(request)
    except (Halt, InputError):
        raise
    except Exception as error:
        halt_if_gpu_is_lost(error)
        reply = failure(error)
    return replace(reply, seconds=time.perf_counter() - started) if model.reads_prompts else reply


class ReplySource(Backend):
    """A model whose replies were made earlier, so that they can be checked against the run. Its name is a path."""

    source = "file"
    reads_prompts = False
    round_kinds: Collection[str | None] = ()
    """The kinds of later round that its replies name: "rotation", "sample", or None for a reply that names none."""

    takes_in_more = False
    """Whether a run follows its files as they change. The `identity` then has a digest of them, called "answers"."""

    @classmethod
    def full_name(cls, name: str) -> str:
        return str(Path(name).expanduser().absolute())

    @classmethod
    def name_without_path(cls, name: str) -> str:
        return Path(name).name

    def answered_items(
        self, wanted: Sequence[Item], others: Iterable[Item], prompt_of: Callable[[Item], Prompt], settings: Settings
    ) -> Sequence[Item]:
        """The `wanted` items that the run consists of. `others` are the rest of the data set."""
        return wanted

    def check_items(self, known: Collection[str], wanted: Sequence[Item], settings: Settings) -> list[Note]:
        """Refuse replies that were made for other items. `known` has the ids of the whole data set."""
        raise NotImplementedError

    def disowns(self, reply: SavedReply) -> bool:
        """Whether a run's saved reply differs from the reply that this model would give now."""
        raise NotImplementedError


def part_thinking(reply: AnyReply) -> AnyReply:
    """The reply with any marked thinking moved out of its text."""
    thinking, answer = split_thinking(reply.reply or "")
    if answer == (reply.reply or ""):
        return reply
    return replace(reply, reply=answer, thinking="\n".join(filter(None, (reply.thinking, thinking))) or None)


def halt_if_gpu_is_lost(error: Exception) -> None:
    """After one of these errors, every later call to the GPU in this process fails too."""
    if isinstance(error, RuntimeError) and _GPU_LOST.search(str(error)):
        cause = str(error).partition("\n")[0]
        raise Halt(
            f"The GPU can do no more in this process ({cause}). Repeat the command, on another GPU if it recurs."
        )


def failure(error: Exception) -> Reply:
    if isinstance(error, ItemFailure):
        return Reply(error=str(error), cause=error.cause, finish="error")
    return Reply(error=f"{type(error).__name__}: {error}", cause="model", finish="error")
