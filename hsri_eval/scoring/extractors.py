"""From an extractor's spec to the extractor, and from a reply to its answer."""

import math
import threading
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hsri_eval.errors import InputError, ItemFailure
from hsri_eval.models.base import DEFAULT_CONCURRENCY
from hsri_eval.process.progress import log
from hsri_eval.process.resources import own_gpus
from hsri_eval.records import Item, Reply
from hsri_eval.spec.parts import ExtractorSpec, Pace
from postprocess import Answer, Extractor, Question

if TYPE_CHECKING:
    from hsri_eval.models.openai_server import Server

REASONING_TOKENS = 4096
REQUESTS_FOR_VLLM = 64
NO_LLM: dict[str, Any] = {"extractor": "rules", "extract_all": False, "trust_extractor": False}
"""Likelihoods name their option themselves."""


class RunExtractor(Extractor):
    """An extractor that may have a server of its own."""

    def check_setup(self) -> None:
        """Raise InputError if a program that it needs is missing."""

    def keep_logs_in(self, folder: Path) -> None:
        """Say where its server's log should go."""

    def close(self) -> None:
        """Stop its server."""


class _InVllm(RunExtractor):
    def __init__(self, name: str, spec: ExtractorSpec, pace: Pace) -> None:
        from hsri_eval.models.vllm.extractor import ExtractorServer

        self._server, self._command = ExtractorServer(name, pace), pace.vllm
        import_llm_libraries(spec)
        super().__init__(self._ask, name, extract_all=spec.extract_all, trusted=spec.trust_extractor)

    def _ask(self, **request: Any) -> Any:
        server = self._server.started()
        request["model"] = self._server.version
        return _with_room_to_think(server, **request)

    def check_setup(self) -> None:
        from hsri_eval.models.vllm.server import find_command

        find_command(self._command)

    def keep_logs_in(self, folder: Path) -> None:
        self._server.logs = self._server.logs or folder

    def close(self) -> None:
        self._server.close()


def extractor_for(spec: ExtractorSpec, pace: Pace) -> RunExtractor:
    """A model on this machine is loaded when the first reply needs it."""
    kind, name = _kind_and_name(spec)
    if spec.extractor == "rules":
        if spec.extract_all or spec.trust_extractor:
            raise InputError("--extract-all and --trust-extractor need an LLM, and --extractor rules has none.")
        return RunExtractor()
    if kind not in ("hf", "vllm", "openai") or not name:
        raise InputError(f"--extractor {spec.extractor!r} is not rules, hf:NAME_OR_FOLDER, vllm:NAME or openai:NAME.")
    if kind == "vllm":
        return _InVllm(name, spec, pace)
    create = _InProcess(name, spec) if kind == "hf" else _served(spec, pace)
    return RunExtractor(create, name, extract_all=spec.extract_all, trusted=spec.trust_extractor)


def import_llm_libraries(spec: ExtractorSpec) -> None:
    """Call this before any thread sends a request.

    instructor imports httpx, and the openai client fails if it finds that module half imported by another thread.
    """
    if spec.extractor != "rules":
        from postprocess.llm import finish_importing

        finish_importing()


def extractor_threads(spec: ExtractorSpec, pace: Pace) -> int:
    if _kind_and_name(spec)[0] == "vllm":
        return pace.concurrency or (REQUESTS_FOR_VLLM if own_gpus() else DEFAULT_CONCURRENCY)
    return (pace.concurrency or DEFAULT_CONCURRENCY) if is_served(spec) else 1


def is_served(spec: ExtractorSpec) -> bool:
    return _kind_and_name(spec)[0] == "openai"


def download_extractor(spec: ExtractorSpec) -> None:
    kind, name = _kind_and_name(spec)
    if kind == "hf":
        from hsri_eval.models.hf.loading import Checkpoint

        Checkpoint(name).download()
    elif kind == "vllm":
        from hsri_eval.models.vllm import checkpoint

        checkpoint.Checkpoint(name).download()


def _kind_and_name(spec: ExtractorSpec) -> tuple[str, str]:
    kind, _, name = spec.extractor.partition(":")
    return kind, name


def extract(extractor: Extractor, item: Item, reply: Reply) -> Answer:
    """The extractor is given the question and the options, and never the gold."""
    if reply.loglikelihoods is not None and item.multiple:
        pairs = zip(item.options, reply.loglikelihoods, strict=True)
        chosen = tuple(key for key, yes in pairs if yes > math.log(0.5))
        return Answer(chosen, "answered" if chosen else "no_answer", "likelihood")
    if reply.loglikelihoods is not None:
        best = reply.loglikelihoods.index(max(reply.loglikelihoods))
        return Answer((list(item.options)[best],), "answered", "likelihood")
    if reply.finish in ("refusal", "content_filter"):
        return Answer((), "no_answer", "rule", "refusal")
    question = Question(item.ask, item.options, item.multiple)
    return extractor.extract(question, reply.reply or "", cut_off=reply.finish == "length")


def _served(spec: ExtractorSpec, pace: Pace) -> Callable[..., Any]:
    from hsri_eval.models.openai_server import Server

    server = Server(spec.extractor_url, spec.extractor_key_env, "--extractor-key-env", pace, threading.Event())
    import_llm_libraries(spec)
    return partial(_with_room_to_think, server)


def _with_room_to_think(server: "Server", *, max_tokens: int, **request: Any) -> Any:
    try:
        # A model that thinks spends its thoughts from the same allowance.
        return server.chat(max_tokens=max_tokens + REASONING_TOKENS, **request)
    except ItemFailure as error:
        # A server with a short context refuses an allowance that does not fit in it.
        if error.cause not in ("prompt too long", "request refused"):
            raise
        return server.chat(max_tokens=max_tokens, **request)


class _InProcess:
    """A `create` function that loads its model on first use, and tries that only once."""

    def __init__(self, name: str, spec: ExtractorSpec) -> None:
        self._name, self._device, self._trusted = name, spec.extractor_device, spec.trust_extractor
        self._lock = threading.Lock()
        self._loaded: Callable[..., Any] | InputError | None = None

    def __call__(self, **request: Any) -> Any:
        with self._lock:
            if self._loaded is None:
                try:
                    self._loaded = self._load()
                except InputError as error:
                    self._loaded = error
            if isinstance(self._loaded, InputError):
                raise self._loaded
            return self._loaded(**request)

    def _load(self) -> Callable[..., Any]:
        from hsri_eval.models.hf.constrained import LEAST_PROBABILITY, constrained_create
        from hsri_eval.models.hf.loading import Checkpoint, choose_device, choose_dtype
        from hsri_eval.models.hf.ranking import ranking_create

        log.info("Loading the extractor %s for the replies that the rules leave open.", self._name)
        checkpoint, device = Checkpoint(self._name), choose_device(self._device)
        processor = checkpoint.load_processor()
        if checkpoint.config.is_encoder_decoder:
            # T5 overflows in float16, and is small enough for float32 anywhere.
            create = ranking_create(checkpoint.load_model(device, "float32"), processor)
        else:
            model = checkpoint.load_model(device, choose_dtype("auto", device))
            tokenizer = getattr(processor, "tokenizer", processor)
            create = constrained_create(model, tokenizer, 0 if self._trusted else LEAST_PROBABILITY)
        version = "@".join([self._name, *checkpoint.identity().values()])
        return lambda **request: create(**request | {"model": version})
