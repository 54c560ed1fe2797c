"""Ask one of our vLLM servers."""

import re
import threading
from collections.abc import Collection
from contextlib import ExitStack
from functools import cache, partial
from typing import Any

from hsri_eval.errors import ItemFailure
from hsri_eval.models.chat_template import spelt_apart
from hsri_eval.models.keys import Masses, Tokens, spell, weigh
from hsri_eval.models.openai_chat import OpenAIModel, translate
from hsri_eval.models.server_errors import NOT_CACHED
from hsri_eval.models.vllm.footage import Footage, Medium, Sent
from hsri_eval.models.vllm.server import VllmServer
from hsri_eval.records import Part, Request, View


class Replica(OpenAIModel):
    """With `keeps_media`, the server has one cache of pictures, through which every request passes."""

    _server: VllmServer

    def __init__(
        self, of: OpenAIModel, server: VllmServer, footage: Footage, controls: Collection[str], *, keeps_media: bool
    ) -> None:
        super().__init__(of.name, of.settings)
        self._server, self._fields, self.notes = server, of._fields, of.notes
        self._footage, self._controls, self._keeps_media = footage, controls, keeps_media
        self._lock = threading.Lock()
        self._sending: dict[str, threading.Lock] = {}
        self._sent: set[str] = set()
        self._spell = cache(partial(spell, tokenize=self._tokenize))
        self.tokens_computed = 0

    def _about_clip(self, view: View | None) -> dict[str, Any]:
        return self._footage.sent(view).for_reply if view else {}

    def _tokenize(self, text: str) -> list[int]:
        return list(self._server.post("/tokenize", prompt=text, add_special_tokens=False)["tokens"])

    def _weigh_keys(self, question: Request, completions: list[Any]) -> Masses:
        """vLLM is made to write each beginning of a key, and gives the log-probabilities from before its choice.

        To order two or more tokens takes a pattern, which does rule out what could be no text, such as a stray byte.
        """

        def after(start: Tokens, tokens: list[int]) -> list[float]:
            body: dict[str, Any] = {"logprob_token_ids": tokens, "return_tokens_as_token_ids": True}
            if start:
                body["allowed_token_ids"] = sorted(set(start))
            if len(start) > 1:
                text = self._server.post("/detokenize", tokens=list(start))["prompt"]
                body["structured_outputs"] = {"regex": re.sub(r"[()\[*]", r"\\\g<0>", text) + r"[\s\S]*"}
            options = {"temperature": 0, "max_tokens": len(start) + 1, "top_logprobs": 1, "extra_body": body}
            *written, (_, listed) = self._steps(question, options, completions)
            if [token for token, _ in written] != [f"token_id:{token}" for token in start]:
                raise ItemFailure("no key", "vLLM did not write the beginning of a key as it was told to")
            return [listed[f"token_id:{token}"] for token in tokens]

        return weigh(self._spell(question.prompt.keys), after, thrifty=True)

    def _ask(self, request: Request, options: dict[str, Any]) -> Any:
        """vLLM decodes all the footage that a request carries, so each piece goes once, and is named after that."""
        if not request.view:
            return self._carrying(request, None, (), options)
        sent = self._footage.sent(request.view)
        if self._keeps_media:
            try:
                self._send_once(request, sent)
                return self._carrying(request, sent, (), options)
            except ItemFailure as error:
                if error.cause != NOT_CACHED:
                    raise
        return self._carrying(request, sent, sent.media.values(), options)

    def _send_once(self, request: Request, sent: Sent) -> None:
        """One token is asked for, so that a clip's other questions wait for its frames and not for a whole reply."""
        with self._lock:
            names = sorted({medium.uuid for medium in sent.media.values()} - self._sent)
            locks = [self._sending.setdefault(name, threading.Lock()) for name in names]
        with ExitStack() as held:
            for lock in locks:
                held.enter_context(lock)
            new = [medium for medium in sent.media.values() if medium.uuid not in self._sent]
            if not new:
                return
            options = {"max_tokens": 1, "temperature": 0}
            try:
                self._carrying(request, sent, new, options)
            except ItemFailure as error:
                if error.cause != NOT_CACHED:
                    raise
                self._carrying(request, sent, sent.media.values(), options)
            with self._lock:
                for medium in new:
                    self._sent.add(medium.uuid)
                    self._sending.pop(medium.uuid, None)

    def _carrying(
        self, request: Request, sent: Sent | None, carried: Collection[Medium], options: dict[str, Any]
    ) -> Any:
        def part(own: Part) -> dict[str, Any]:
            if isinstance(own, str):
                return {"type": "text", "text": own}
            assert sent is not None
            return sent.media[own].part(carried=sent.media[own] in carried)

        messages = translate(request, part, partial(spelt_apart, control_tokens=self._controls))
        fields = {name: self._fields.get(name, {}) | own for name, own in sent.fields.items()} if sent else {}
        completion = self._chat(messages, options | {"extra_body": fields | options.get("extra_body", {})})
        if usage := completion.usage:
            cached = getattr(usage.prompt_tokens_details, "cached_tokens", None) or 0
            with self._lock:
                self.tokens_computed += usage.prompt_tokens - cached
        return completion
