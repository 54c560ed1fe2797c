"""A model in a vLLM that this process starts, asks and stops."""

import re
import threading
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import cache, partial
from typing import Any

import openai

from hsri_eval.errors import Halt, InputError, ItemFailure
from hsri_eval.files.digests import digest
from hsri_eval.models.base import Deliver
from hsri_eval.models.checkpoint import Checkpoint, full_name
from hsri_eval.models.keys import Masses, Tokens, spell, weigh
from hsri_eval.models.openai_chat import OpenAIModel, translate
from hsri_eval.models.server_errors import NOT_CACHED
from hsri_eval.models.vllm.arguments import BASE_NAME, Arguments, binding, implied, overridden, read_overrides
from hsri_eval.models.vllm.server import VllmServer, find_command
from hsri_eval.process.progress import log
from hsri_eval.process.resources import own_gpus
from hsri_eval.records import Picture, Reply, Request
from hsri_eval.spec.flat import Settings
from hsri_eval.spec.options import VllmOptions
from postprocess.thinking import ends_in_thinking

REQUESTS_FOR_A_GPU = 128
_PROBE = "Which one?"
_IGNORES_VISION_LAYERS = "LoRA with tower connector is enabled, but"


class VllmModel(OpenAIModel):
    Options = VllmOptions  # type: ignore[assignment]
    options: VllmOptions  # type: ignore[assignment]
    api = "vllm"
    remote = False
    _server: VllmServer
    full_name = staticmethod(full_name)

    def __init__(self, name: str, settings: Settings) -> None:
        super().__init__(name, settings)
        self._overrides = read_overrides(self.options.vllm_args)
        revision = self._overrides.pop("revision", self.options.revision)
        self._checkpoint = Checkpoint(name, revision, self.options.adapter)
        self._processor_args = dict(self.options.processor_args)
        # Thinking marks can be special tokens.
        own: dict[str, Any] = {"skip_special_tokens": False, "spaces_between_special_tokens": False}
        if template_args := self._processor_args.pop("chat_template_kwargs", None):
            own["chat_template_kwargs"] = template_args
        self._fields = own | self._fields
        self._lock = threading.Lock()
        self._sending: dict[str, threading.Lock] = {}
        self._sent: set[str] = set()
        self._spell = cache(partial(spell, tokenize=self._tokenize))

    def _media_taken(self) -> frozenset[str]:
        """vLLM itself says so if the model takes less."""
        return frozenset({"images", "video", "likelihoods", "keys"})

    def identity(self) -> Mapping[str, Any]:
        pinned = self._checkpoint.identity()
        return {"adapter": "none", **pinned, "dtype": self.options.dtype, "vllm_args": binding(self._overrides)}

    def download(self) -> None:
        self._checkpoint.download()

    def check_setup(self) -> None:
        find_command(self.limits.vllm)

    def load(self) -> None:
        gpus = own_gpus()
        arguments = self._arguments(len(gpus))
        if gpus and not self.settings.concurrency:
            self.concurrency = REQUESTS_FOR_A_GPU
        used = arguments.get("tensor-parallel-size", 1)
        if used < len(gpus) and not any(name.endswith("parallel-size") for name in self._overrides):
            log.warning("This model's attention heads divide among only %d of the %d GPUs.", used, len(gpus))
        # Each of several front ends would have a cache of its own.
        front_ends = max(int(arguments.get(name, 1)) for name in ("api-server-count", "data-parallel-size"))
        self._keeps_pictures = front_ends == 1 and float(arguments.get("mm-processor-cache-gb", 1)) > 0
        # The heartbeat reads the notes at any time, so no key is added to them later.
        about = dict.fromkeys(("command", "gpus", "log", "version"))
        self.notes |= {"vllm": about, "concurrency": self.concurrency, "prompt_tokens_computed": 0}
        log_file = self.workload.log_file("vllm")
        self._server = VllmServer(self._checkpoint.base, arguments, gpus, self.limits, self.stop, log_file, about)
        self._server.counts_vary = self.settings.sampler == "rate"
        self._opens_thinking = self._template_opens_thinking()
        if self._checkpoint.adapter:
            self._check_adapter(arguments)

    def close(self) -> None:
        if hasattr(self, "_server"):
            self._server.close()

    def _arguments(self, gpus: int) -> Arguments:
        from_options = {
            "dtype": self.options.dtype,
            "trust-remote-code": self.options.trust_remote_code or None,
            "code-revision": self._checkpoint.commit if self._has_own_code() else None,
        }
        arguments = implied(self._checkpoint, self.name, self.workload, gpus) | from_options
        if self._processor_args:
            arguments = overridden(arguments, {"mm-processor-kwargs": self._processor_args})
        return overridden(arguments, self._overrides)

    def _has_own_code(self) -> bool:
        """Code that is named as REPOSITORY--MODULE lies elsewhere, where our commit means nothing."""
        classes = self._checkpoint.stated.get("auto_map")
        return bool(classes) and "--" not in str(classes)

    def _template_opens_thinking(self) -> bool:
        """Then a reply that is cut off has no mark at all, and its thoughts would be read as an answer."""
        asked = [{"role": "user", "content": _PROBE}]
        template_args = self._fields.get("chat_template_kwargs")
        try:
            tokens = self._server.post("/tokenize", messages=asked, chat_template_kwargs=template_args)["tokens"]
        except openai.APIStatusError:
            return False  # It has no chat template, which likelihoods do without.
        return ends_in_thinking(self._server.post("/detokenize", tokens=tokens)["prompt"].rpartition(_PROBE)[2])

    def _check_adapter(self, arguments: Arguments) -> None:
        """vLLM passes over the layers of an adapter that it cannot place, and answers as the base model."""
        way_out = "Merge the adapter into its base, or use hf:."
        if arguments.get("enable-tower-connector-lora"):
            if any(_IGNORES_VISION_LAYERS in line for line in self._server.opening_lines):
                raise InputError(f"vLLM cannot apply an adapter to this model's vision layers. {way_out}")
            return
        try:
            with_it, without = (
                self._server.complete(model=name, prompt=_PROBE, max_tokens=1, temperature=0, logprobs=5)
                for name in (self.name, BASE_NAME)
            )
        except ItemFailure as error:
            raise InputError(f"vLLM cannot run the adapter: {error}") from None
        if with_it.choices[0].logprobs == without.choices[0].logprobs:
            raise InputError(f"In vLLM the adapter changes nothing, so this would be the base model's run. {way_out}")

    def answer(self, batches: Iterable[Sequence[Request]], deliver: Deliver) -> None:
        super().answer(batches, deliver)
        if self._server.crash:
            raise Halt(self._server.crash)

    def reply(self, request: Request) -> Reply:
        reply = super().reply(request)
        if reply.reply is None:
            return reply
        # With a reasoning parser, vLLM has already taken the thinking out.
        opening = "<think>" if self._opens_thinking and not reply.thinking else ""
        return replace(reply, reply=opening + reply.reply.strip())

    def _tokenize(self, text: str) -> list[int]:
        return list(self._server.post("/tokenize", prompt=text, add_special_tokens=False)["tokens"])

    def _weigh_keys(self, question: Request, completions: list[Any]) -> Masses:
        """vLLM reports log-probabilities from before any constraint, so it can be made to write a key's beginning."""

        def after(start: Tokens, tokens: list[int]) -> list[float]:
            body: dict[str, Any] = {"logprob_token_ids": tokens, "return_tokens_as_token_ids": True}
            if start:
                body["allowed_token_ids"] = sorted(set(start))
            if len(start) > 1:
                text = self._server.post("/detokenize", tokens=list(start))["prompt"]
                body["structured_outputs"] = {"regex": re.sub(r"[()]", r"\\\g<0>", text) + ".*"}
            options = {"temperature": 0, "max_tokens": len(start) + 1, "top_logprobs": 1, "extra_body": body}
            *written, (_, listed) = self._steps(question, options, completions)
            if [token for token, _ in written] != [f"token_id:{token}" for token in start]:
                raise ItemFailure("no key", "vLLM did not write the beginning of a key as it was told to")
            return [listed[f"token_id:{token}"] for token in tokens]

        return weigh(self._spell(question.prompt.keys), after, thrifty=True)

    def _ask(self, request: Request, options: dict[str, Any]) -> Any:
        """vLLM decodes every picture that a request carries, so each goes once, and is named after that."""
        pictures = request.view.pictures if request.view else ()
        if not pictures or not self._keeps_pictures:
            return super()._ask(request, options)
        try:
            self._send_pictures(request, pictures)
            return self._chat(self._naming(request, carried=()), options)
        except ItemFailure as error:
            if error.cause != NOT_CACHED:
                raise
        return self._chat(self._naming(request, carried=pictures), options)

    def _send_pictures(self, request: Request, pictures: Sequence[Picture]) -> None:
        """One token is asked for, so that a clip's other questions wait for its frames and not for a whole reply."""
        with self._lock:
            keys = sorted({picture.key for picture in pictures} - self._sent)
            locks = [self._sending.setdefault(key, threading.Lock()) for key in keys]
        with ExitStack() as held:
            for lock in locks:
                held.enter_context(lock)
            if new := [picture for picture in pictures if picture.key not in self._sent]:
                self._chat(self._naming(request, carried=new), {"max_tokens": 1, "temperature": 0})
                with self._lock:
                    for picture in new:
                        self._sent.add(picture.key)
                        self._sending.pop(picture.key, None)

    def _naming(self, request: Request, carried: Sequence[Picture]) -> list[dict[str, Any]]:
        def part(own: Any) -> dict[str, Any]:
            if not isinstance(own, Picture):
                return self._part(own)
            content = self._part(own) if own in carried else {"type": "image_url", "image_url": None}
            return content | {"uuid": digest([own.key])}

        return translate(request, part)

    def _chat(self, messages: list[dict[str, Any]], options: dict[str, Any]) -> Any:
        completion = super()._chat(messages, options)
        if usage := completion.usage:
            cached = getattr(usage.prompt_tokens_details, "cached_tokens", None) or 0
            with self._lock:
                self.notes["prompt_tokens_computed"] += usage.prompt_tokens - cached
        return completion
