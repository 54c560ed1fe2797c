"""A Python object as a model: any function from prompt to reply, plain or async, or a `Model` class or instance."""

import asyncio
import inspect
import threading
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

from cachetools import cached

from hsri_eval.errors import InputError, ItemFailure
from hsri_eval.models.base import Backend, Model, as_backend
from hsri_eval.models.parts import pictures_in
from hsri_eval.records import Reply, Request
from hsri_eval.settings.flat import Settings
from hsri_eval.settings.options import NoOptions
from hsri_eval.settings.plugins import PREFIX

ReplyFunction = Callable[..., str | Awaitable[str]]
"""A function that takes the prompt, and may have a parameter `frames`."""
GivenModel = str | ReplyFunction | Model | type[Model]


def function_spec(function: ReplyFunction) -> str:
    while isinstance(function, partial):
        function = function.func
    named = function if hasattr(function, "__qualname__") else type(function)
    return f"function:{named.__module__}.{named.__qualname__}"


def wants_frames(function: ReplyFunction) -> bool:
    """A `frames` parameter with another default than None or empty, such as a count, is not meant for pictures."""
    try:
        _, *after_the_prompt = inspect.signature(function).parameters.values()
    except ValueError:  # It has no parameter, or is built in.
        return False
    for parameter in after_the_prompt:
        if parameter.name == "frames" and parameter.kind in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
            return parameter.default is parameter.empty or parameter.default is None or parameter.default in ((), [])
    return False


def name_model(given: Any, loop: asyncio.AbstractEventLoop | None) -> tuple[str, type[Model]]:
    """A spec for the object, and a class that builds it from a name and settings, as other models are built."""
    kind = given if isinstance(given, type) else type(given)
    if issubclass(kind, Model):
        instance_name = "" if given is kind else vars(given).get("name")
        return PREFIX + kind.__name__ + (f"-{instance_name}" if instance_name else ""), _as_given(given, kind)
    if not callable(given):
        raise InputError(f"A model is a spec, a function, or a Model class or instance, not {type(given).__name__}.")

    class Function(FunctionModel):
        takes = frozenset({"images"} if wants_frames(given) else ())

        def __init__(self, name: str, settings: Settings) -> None:
            super().__init__(given, settings, loop)

    return function_spec(given), Function


def _as_given(given: Any, kind: type[Model]) -> type[Model]:
    """Each run gets a shallow copy of an instance, since the runs of a sweep can differ in their settings."""

    class Given(as_backend(kind)):  # type: ignore[misc]
        source = "function"

        @classmethod
        def full_name(cls, name: str) -> str:
            return name

        def __init__(self, name: str, settings: Settings) -> None:
            if given is kind:
                super().__init__(name, settings)
            else:
                self.__dict__.update(vars(given))
                Backend.__init__(self, vars(given).get("name") or name, settings)

    return Given


class FunctionModel(Backend):
    """Coroutines run on the caller's `loop`, where their clients were made, or else on a loop of our own."""

    Options = NoOptions
    source = "function"

    def __init__(self, function: ReplyFunction, settings: Settings, loop: asyncio.AbstractEventLoop | None) -> None:
        super().__init__(function_spec(function), settings)
        self._function = function
        self._loop = loop

    def reply(self, request: Request) -> Reply:
        prompt = "\n\n".join(message.text for message in request.messages)
        pictures = pictures_in(request)
        if "images" in self.takes:
            # Other questions are shown the same pictures, and the function might draw on them.
            text = self._function(prompt, frames=[picture.image.copy() for picture in pictures])
        elif pictures:
            raise InputError(f"Item {request.id} has pictures of its own. Give {self.name} a parameter `frames`.")
        else:
            text = self._function(prompt)
        if inspect.isawaitable(text):
            text = asyncio.run_coroutine_threadsafe(_awaited(text), self._loop or _background_loop()).result()
        if not isinstance(text, str):
            raise ItemFailure("model", f"{self.name} returned {type(text).__name__}, not text")
        return Reply(text)


@cached({}, condition=threading.Condition())
def _background_loop() -> asyncio.AbstractEventLoop:
    """One loop for the whole process, since a client stays bound to the loop that it first ran on."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return loop


async def _awaited(reply: Awaitable[str]) -> str:
    return await reply
