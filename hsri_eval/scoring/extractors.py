"""From an extractor's settings to the extractor, and from a reply to its answer. Each kind imports what it needs."""

import threading
from collections.abc import Callable
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hsri_eval.errors import Halt, InputError, ItemFailure
from hsri_eval.models.base import DEFAULT_CONCURRENCY, UNKNOWN_FINISH, Workload
from hsri_eval.models.providers import listed_as, server_class_of
from hsri_eval.prices import Prices
from hsri_eval.process.gpus import Claims, assigned_gpus
from hsri_eval.process.progress import WorkClock, log
from hsri_eval.records import Item, Reply, grouped
from hsri_eval.scorers.choice.scoring import likeliest
from hsri_eval.settings.parts import DEFAULT_EXTRACTOR, ExtractorSettings, Pace
from postprocess import Answer, Extractor, Question
from postprocess.records import AnyCase, WrittenCase

if TYPE_CHECKING:
    from hsri_eval.models.openai_server import Server

REASONING_TOKENS = 4096
REQUESTS_FOR_VLLM = 64
NO_LLM: dict[str, Any] = {"extractor": "rules", "extract_all": False, "trust_extractor": False}
"""The extractor's settings for a run by likelihood, which has no text to read."""


class RunExtractor(Extractor):
    """Extracts by rules alone. A subclass adds an LLM, which is started once, when a reply first needs it."""

    has_weights = is_served = is_billed = False
    threads = 1
    logs: Path | None = None
    """Where the log of a server that it starts should go."""

    def __init__(self, settings: ExtractorSettings, pace: Pace) -> None:
        self._name, self._settings, self._pace = settings.extractor.partition(":")[2], settings, pace
        self._lock, self._stop = threading.Lock(), threading.Event()
        self.work_clock = WorkClock()
        self._started: Callable[..., Any] | Exception | None = None
        create = self._ask if self._name else None
        super().__init__(create, self._name, extract_all=settings.extract_all, trusted=settings.trust_extractor)

    def import_libraries(self) -> None:
        """Call this before any thread sends a request.

        instructor imports httpx, and the openai client fails if it finds that module half imported by another thread.
        """
        if self._name:
            from postprocess.llm import finish_importing

            finish_importing()

    def check_setup(self) -> None:
        """Raise InputError if a program that it needs is missing."""

    def close(self) -> None:
        """Stop its server, and give up its GPU."""

    def _start(self) -> Callable[..., Any]:
        raise NotImplementedError

    def _ask(self, **request: Any) -> Any:
        with self._lock:
            if not self._started:
                try:
                    with self.work_clock.paused():
                        self._started = self._start()
                except (InputError, Halt) as error:
                    self._started = error
            started = self._started
        if isinstance(started, Exception):
            raise started
        return started(**request)


class _InProcess(RunExtractor):
    has_weights = True

    def __init__(self, settings: ExtractorSettings, pace: Pace) -> None:
        super().__init__(settings, pace)
        self._claims = Claims()

    def close(self) -> None:
        """Free the memory, since the model under evaluation may be loaded again after this."""
        was_loaded = callable(self._started)
        self._started = Halt("Stopped.")
        if was_loaded:
            from hsri_eval.models.hf.devices import free_memory

            free_memory()
        self._claims.release()

    def _can_write_times(self) -> bool:
        return not self._is_encoder_decoder

    @cached_property
    def _is_encoder_decoder(self) -> bool:
        """This reads the config, and loads no weights."""
        from hsri_eval.models.checkpoint import Checkpoint

        if self._settings.extractor == DEFAULT_EXTRACTOR:
            return True
        try:
            return bool(Checkpoint(self._name).raw_config.get("is_encoder_decoder"))
        except InputError:
            return False  # The request then fails, and its answer records why.

    def _complete(self, case: AnyCase, /, **request: Any) -> Any:
        return self._ask(case=case, **request)

    def _start(self) -> Callable[..., Any]:
        from hsri_eval.models.hf.constrained import LEAST_PROBABILITY, Constrained
        from hsri_eval.models.hf.devices import choose_dtype, take_extractor_device
        from hsri_eval.models.hf.loading import TransformersCheckpoint
        from hsri_eval.models.hf.ranking import rank_options
        from hsri_eval.models.hf.verdicts import LikelihoodJudge

        log.info("Loading %s to read the replies.", self._name)
        checkpoint = TransformersCheckpoint(self._name)
        device = take_extractor_device(self._settings.extractor_device, self._claims)
        processor = checkpoint.load_processor()
        version = f"{self._name}@{checkpoint.version}"
        if checkpoint.config.is_encoder_decoder:
            # T5 overflows in float16, and is small enough for float32 anywhere.
            model = checkpoint.load_model(device, "float32")
            rank, judge = partial(rank_options, model, processor, version), LikelihoodJudge(model, processor, version)
            return lambda case, **request: judge(case) if isinstance(case, WrittenCase) else rank(case)
        model = checkpoint.load_model(device, choose_dtype("auto", device))
        tokenizer = getattr(processor, "tokenizer", processor)
        create: Callable[..., Any] = Constrained(model, tokenizer, 0 if self._trusted else LEAST_PROBABILITY)
        return lambda case, **request: create(**request | {"model": version})


class _Served(RunExtractor):
    is_served = True

    def __init__(self, settings: ExtractorSettings, pace: Pace) -> None:
        super().__init__(settings, pace)
        self.threads = pace.concurrency or DEFAULT_CONCURRENCY
        # Creating the client now reveals a missing key before any reply is paid for.
        connect = server_class_of(settings.extractor)
        server = connect(settings.extractor_url, settings.extractor_key_env, settings.key_flag, pace, self._stop)
        prices = Prices(listed_as(settings.extractor, settings.extractor_url))
        self.is_billed = prices.is_known or prices.awaits_a_reply
        self._started = lambda **request: _with_cost(_with_room_to_think(server, **request), prices)
        self.import_libraries()


class _InVllm(RunExtractor):
    """Its server starts once the evaluated model's server has stopped."""

    has_weights = True

    def __init__(self, settings: ExtractorSettings, pace: Pace) -> None:
        from hsri_eval.models.vllm.fleet import Fleet

        super().__init__(settings, pace)
        self._fleet = Fleet(pace, self._stop)
        self.threads = pace.concurrency or (REQUESTS_FOR_VLLM if assigned_gpus() else DEFAULT_CONCURRENCY)
        self.import_libraries()

    def check_setup(self) -> None:
        from hsri_eval.models.vllm.command import find_command

        find_command(self._pace.vllm)

    def _start(self) -> Callable[..., Any]:
        from hsri_eval.models.checkpoint import Checkpoint
        from hsri_eval.models.vllm.arguments import implied, overridden

        checkpoint, workload = Checkpoint(self._name), Workload(logs=self.logs)
        if checkpoint.adapter:
            raise InputError(f"The extractor {self._name} has an adapter. Merge it into its base first.")
        version = f"{self._name}@{checkpoint.version}"
        self._fleet.start(checkpoint, overridden(implied(checkpoint, version, workload), {}), workload, fill=False)
        [server] = self._fleet.servers
        return lambda **request: _with_room_to_think(server, **request | {"model": version})

    def close(self) -> None:
        self._stop.set()
        with self._lock:
            self._fleet.close()
            self._started = Halt("Stopped.")


_LOCAL: dict[str, type[RunExtractor]] = {"hf": _InProcess, "vllm": _InVllm}


def extractor_class(settings: ExtractorSettings) -> type[RunExtractor]:
    kind, _, name = settings.extractor.partition(":")
    if name and (kind in _LOCAL or server_class_of(settings.extractor)):
        return _LOCAL.get(kind, _Served)
    if settings.extractor != "rules":
        raise InputError(
            f"--extractor {settings.extractor!r} is not rules, hf:NAME, vllm:NAME, openai:NAME or anthropic:NAME."
        )
    if settings.extract_all or settings.trust_extractor:
        raise InputError("--extract-all and --trust-extractor need an LLM, and --extractor rules has none.")
    return RunExtractor


def extractor_for(settings: ExtractorSettings, pace: Pace) -> RunExtractor:
    return extractor_class(settings)(settings, pace)


def download_extractor(settings: ExtractorSettings) -> None:
    from hsri_eval.models.checkpoint import Checkpoint

    if extractor_class(settings).has_weights:
        Checkpoint(settings.extractor.partition(":")[2]).download()


def question_of(item: Item) -> Question:
    return Question(item.ask, item.options, item.multiple)


def extract(extractor: Extractor, item: Item, reply: Reply) -> Answer:
    """The extractor is given the question and the options, and never the gold."""
    if reply.loglikelihoods is not None:
        return likeliest(item, reply)
    if reply.is_refusal:
        return Answer((), "no_answer", "rule", "refusal")
    if reply.finish == UNKNOWN_FINISH:
        return Answer((), "undecided", "rule", "empty")
    if not item.options:
        return extractor.extract_spans(item.ask, reply.reply or "", cut_off=reply.is_cut_off)
    answer = extractor.extract(question_of(item), reply.reply or "", cut_off=reply.is_cut_off)
    if answer.reason == "several" and len(set(item.options.values())) < len(item.options):
        # The words of an option that is listed twice name both of its keys, and are still one choice.
        distinct = {keys[0]: text for text, keys in grouped(item.options, item.options.__getitem__).items()}
        again = Extractor().extract(Question(item.ask, distinct), reply.reply or "", cut_off=reply.is_cut_off)
        return again if again.status == "answered" and not item.multiple else answer
    return answer


def _with_cost(completion: Any, prices: Prices) -> Any:
    from hsri_eval.models.openai_server import usage_of

    used = Reply(**usage_of([completion]))
    if used.input_tokens:
        completion.usage.completion_tokens = used.output_tokens
        completion.cost = prices.cost(used) if used.cost is None else used.cost
    return completion


def _with_room_to_think(server: "Server", **request: Any) -> Any:
    try:
        # A reasoning model's thinking counts towards max_tokens.
        return server.chat(**request | {"max_tokens": request["max_tokens"] + REASONING_TOKENS})
    except ItemFailure as error:
        # A server with a short context refuses a max_tokens that does not fit in it.
        if error.cause not in ("prompt too long", "request refused"):
            raise
        return server.chat(**request)
