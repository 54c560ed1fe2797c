"""The likeliest tokens that a server lists beside a reply, however many it allows and however it lists them."""

import re
import threading
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from hsri_eval.errors import InputError, ItemFailure
from hsri_eval.models.keys import Step
from hsri_eval.models.server_errors import FILTERED, REFUSED

T = TypeVar("T")
MOST_LISTED = 20
_UNABLE = "The server gives no log-probabilities of a reply. Use --method generate."
_TRIES = 3
"""So many replies without any, before one with, show that the server gives none."""


class Listing:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._most: int | None = None
        self._has_listed, self._without = False, 0

    def with_most(self, ask: Callable[[int], T]) -> T:
        """Ask for as many as the server allows. One request finds that out, while the others wait."""
        with self._lock:
            count = MOST_LISTED
            while self._most is None:
                try:
                    result = ask(count)
                    self._most = count
                    return result
                except ItemFailure as error:
                    if error.cause != REFUSED or "logprob" not in str(error).lower():
                        raise
                    if count == 1:
                        raise InputError(f"{_UNABLE} {error}") from None
                    named = (int(number) for number in re.findall(r"\b\d+\b", str(error)))
                    count = max((number for number in named if 1 < number < count), default=count // 2)
        return ask(self._most)

    def steps_of(self, choice: Any) -> list[Step]:
        written = getattr(choice.logprobs, "content", None)
        if written and all(step.top_logprobs for step in written):
            self._has_listed = True
            return [(step.token, _by_text(step)) for step in written]
        if choice.finish_reason == "content_filter" or choice.message.refusal:
            raise ItemFailure(FILTERED, "the reply was filtered")
        self._without += 1
        if self._without >= _TRIES and not self._has_listed:
            raise InputError(_UNABLE)
        raise ItemFailure("server", "the server gave no log-probabilities for this reply")


def _by_text(step: Any) -> dict[str, float]:
    """Two tokens can read alike."""
    listed: dict[str, float] = {}
    for top in step.top_logprobs:
        listed[top.token] = float(np.logaddexp(listed.get(top.token, -np.inf), top.logprob))
    return listed
