"""Any function from prompt to reply, plain or async, as a model."""

import asyncio
import inspect
import threading
from collections.abc import Awaitable, Callable, Mapping
from functools import partial
from typing import Any

from hsri_eval.errors import ItemFailure
from hsri_eval.files.digests import digest
from hsri_eval.models.base import Model
from hsri_eval.models.fingerprint import fingerprint
from hsri_eval.records import Reply, Request
from hsri_eval.spec.flat import Settings
from hsri_eval.spec.options import NoOptions

ReplyFunction = Callable[[str], str | Awaitable[str]]
_BEFORE_RUNNING: dict[str, str] = {}
"""From a function's digest after a run in this process to its digest before it."""


def function_spec(function: ReplyFunction) -> str:
    while isinstance(function, partial):
        function = function.func
    named = function if hasattr(function, "__qualname__") else type(function)
    return f"function:{named.__module__}.{named.__qualname__}"


class FunctionModel(Model):
    """Coroutines run on the caller's `loop`, where their clients were made, or else on a loop of our own."""

    Options = NoOptions
    source = "function"

    def __init__(self, function: ReplyFunction, settings: Settings, loop: asyncio.AbstractEventLoop | None) -> None:
        super().__init__(function_spec(function), settings)
        self._function = function
        now = self._digest_now()
        self._digest = _BEFORE_RUNNING.get(now, now)
        self._own_loop = loop is None
        self._loop = loop or asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        if self._own_loop:
            self._thread.start()

    def identity(self) -> Mapping[str, Any]:
        """In a notebook, an edited function keeps its name, and every lambda has the same one."""
        return {"bound values or code": self._digest}

    def _digest_now(self) -> str:
        return digest([self.name, fingerprint(self._function)])[:16]

    def reply(self, request: Request) -> Reply:
        text = self._function("\n\n".join((str(request.prompt), *request.turns)))
        if inspect.isawaitable(text):
            text = asyncio.run_coroutine_threadsafe(_awaited(text), self._loop).result()
        if not isinstance(text, str):
            raise ItemFailure("model", f"{self.name} returned {type(text).__name__}, not text")
        return Reply(text)

    def close(self) -> None:
        # What a run changed is the function's state, even where its code does not show that.
        _BEFORE_RUNNING[self._digest_now()] = self._digest
        if self._own_loop and not self._loop.is_closed():
            self._loop.call_soon_threadsafe(self._loop.stop)
            self._thread.join()
            self._loop.close()


async def _awaited(reply: Awaitable[str]) -> str:
    return await reply
