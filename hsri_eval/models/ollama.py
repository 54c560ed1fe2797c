"""Ollama drops pictures that its model cannot take, and cuts a prompt to its context. It answers 200 to both."""

import threading
from collections.abc import Mapping
from functools import cache
from typing import Any

import openai
from openai.types.chat import ChatCompletion

from hsri_eval.errors import InputError, ItemFailure
from hsri_eval.models.serving import Transient
from hsri_eval.progress import log

FINGERPRINT = "fp_ollama"


class OllamaCheck:
    """Asks Ollama's own API, at the same address, what its OpenAI route does not say."""

    def __init__(self, client: openai.OpenAI, url: str) -> None:
        self._client, self._url = client, url.removesuffix("/v1")
        self._lock = threading.Lock()
        self._limits = cache(self._ask)

    def check(self, request: Mapping[str, Any], completion: ChatCompletion) -> None:
        if getattr(completion, "system_fingerprint", None) != FINGERPRINT or completion.usage is None:
            return
        with self._lock:
            sees, context = self._limits(request["model"])
        parts = [part for turn in request["messages"] if isinstance(turn["content"], list) for part in turn["content"]]
        pictures = sum(part["type"] == "image_url" for part in parts)
        if pictures and not sees:
            raise InputError(f"{request['model']} takes no pictures, and Ollama would run it blind. Use --frames 0.")
        # A picture is dropped whole, so what is left of a prompt can fall short of the context by one picture.
        read = completion.usage.prompt_tokens
        if (
            context
            and read + max(completion.usage.completion_tokens, read // pictures if pictures > 1 else 0) > context
        ):
            message = f"Ollama cuts what does not fit its context of {context:,} tokens; raise OLLAMA_CONTEXT_LENGTH"
            raise ItemFailure("prompt too long", message)

    def _ask(self, model: str) -> tuple[bool, int | None]:
        try:
            about: Any = self._client.post(f"{self._url}/api/show", body={"model": model}, cast_to=object)
            loaded: Any = self._client.get(f"{self._url}/api/ps", cast_to=object)
            names = (model.lower(), f"{model.lower()}:latest")
            context = next(own["context_length"] for own in loaded["models"] if own["name"].lower() in names)
            return "vision" in about["capabilities"], int(context)
        except (openai.APIConnectionError, openai.InternalServerError):
            raise Transient("connection", f"{self._url} did not say how long its context is") from None
        except (openai.APIError, KeyError, TypeError, StopIteration):
            log.warning("%s is Ollama, and does not say whether it sees frames or has room for a prompt.", self._url)
            return True, None
