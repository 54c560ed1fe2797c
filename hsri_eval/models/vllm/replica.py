"""Ask one of our vLLM servers."""

import re
import threading
from collections.abc import Collection
from contextlib import ExitStack
from functools import cache, partial
from typing import Any

from hsri_eval.errors import ItemFailure
from hsri_eval.models.chat_template import escape_control_tokens
from hsri_eval.models.keys import KeyProbabilities, Tokens, key_probabilities, tokenize_keys
from hsri_eval.models.openai_chat import OpenAIModel, translate
from hsri_eval.models.server_errors import NOT_CACHED
from hsri_eval.models.vllm.footage import EncodedView, MediaPart, ViewEncoder
from hsri_eval.models.vllm.server import VllmServer
from hsri_eval.records import Part, Request, View


class Replica(OpenAIModel):
    """With `keeps_media`, all requests share one picture cache, so a sent picture can be named by its uuid."""

    _server: VllmServer
    price_list = None

    def __init__(
        self, of: OpenAIModel, server: VllmServer, footage: ViewEncoder, controls: Collection[str], *, keeps_media: bool
    ) -> None:
        super().__init__(of.name, of.settings)
        self._server, self._fields, self.notes = server, of._fields, of.notes
        self._encoder, self._controls, self._keeps_media = footage, controls, keeps_media
        self._lock = threading.Lock()
        self._sending: dict[str, threading.Lock] = {}
        self._sent: set[str] = set()
        self._tokenize_keys = cache(partial(tokenize_keys, tokenize=self._tokenize))
        self.tokens_computed = 0

    def _about_clip(self, view: View | None) -> dict[str, Any]:
        return self._encoder.sent(view).for_reply if view else {}

    def _tokenize(self, text: str) -> list[int]:
        return list(self._server.post("/tokenize", prompt=text, add_special_tokens=False)["tokens"])

    def _key_probabilities(self, question: Request, completions: list[Any]) -> KeyProbabilities:
        """Force vLLM to write each prefix of a key, and read the log-probabilities from before the forcing.

        Forcing the order of two or more tokens needs a regex. That does remove tokens that are not valid text, such as
        a stray byte, from the distribution.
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

        return key_probabilities(self._tokenize_keys(question.prompt.keys), after, skip_negligible=True)

    def _ask(self, request: Request, options: dict[str, Any]) -> Any:
        """Send each picture or video once, and then only its uuid, since vLLM decodes all the data in a request."""
        sent = self._encoder.for_request(request)
        if sent is None:
            return self._send_request(request, None, (), options)
        if self._keeps_media:
            try:
                self._send_once(request, sent)
                return self._send_request(request, sent, (), options)
            except ItemFailure as error:
                if error.cause != NOT_CACHED:
                    raise
        return self._send_request(request, sent, sent.media.values(), options)

    def _send_once(self, request: Request, sent: EncodedView) -> None:
        """Upload the media that vLLM lacks.

        This asks for one token, so other questions need not wait for a whole reply.
        """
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
                self._send_request(request, sent, new, options)
            except ItemFailure as error:
                if error.cause != NOT_CACHED:
                    raise
                self._send_request(request, sent, sent.media.values(), options)
            with self._lock:
                for medium in new:
                    self._sent.add(medium.uuid)
                    self._sending.pop(medium.uuid, None)

    def _send_request(
        self, request: Request, sent: EncodedView | None, with_data: Collection[MediaPart], options: dict[str, Any]
    ) -> Any:
        def part(piece: Part) -> dict[str, Any]:
            if isinstance(piece, str):
                return {"type": "text", "text": piece}
            assert sent is not None
            return sent.media[piece].part(with_data=sent.media[piece] in with_data)

        messages = translate(request, part, partial(escape_control_tokens, control_tokens=self._controls))
        fields = {name: self._fields.get(name, {}) | value for name, value in sent.fields.items()} if sent else {}
        completion = self._chat(messages, options | {"extra_body": fields | options.get("extra_body", {})})
        if usage := completion.usage:
            cached = getattr(usage.prompt_tokens_details, "cached_tokens", None) or 0
            with self._lock:
                self.tokens_computed += usage.prompt_tokens - cached
        return completion
