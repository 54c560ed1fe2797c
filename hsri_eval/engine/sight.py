"""Stop a run whose server drops the footage, as some do without a word. Only the token counts show it."""

import threading
from collections.abc import Callable
from dataclasses import replace

from PIL import Image

from frame_sampling import Window
from hsri_eval.errors import Halt, InputError
from hsri_eval.models.base import Model, attempt
from hsri_eval.records import Picture, Prompt, Reply, Request, View
from hsri_eval.scoring.warnings import FEWEST_TOKENS_A_FRAME

DROPPED = "footage dropped"
FEWEST_BYTES_A_TOKEN = 2.5
TOKENS_FOR_A_GAP = 5
"""What a server may put in the place of a picture, such as a line break or the word "image"."""
_COLOUR = "green"
Keep = Callable[[Reply], None]


class Sight:
    """A reply that took few tokens is held until one question without the footage has shown what that costs."""

    def __init__(self, model: Model) -> None:
        self._model, self._lock = model, threading.Lock()
        self._sees: dict[bool, bool] = {}
        """By whether the footage is raw video."""

    def checked(self, request: Request, reply: Reply, keep: Keep) -> Reply:
        """A reply that may be blind keeps its words, and becomes a failure. `keep` is given those of the check."""
        view = request.view
        if not (self._model.remote and view and reply.model and reply.input_tokens and reply.error is None):
            return reply
        is_video, frames = bool(view.video), len(view.pictures) or 1
        text = sum(len(message.text.encode(errors="replace")) for message in request.messages)
        questions = request.prompt.question_count
        if reply.input_tokens / questions >= text / FEWEST_BYTES_A_TOKEN + FEWEST_TOKENS_A_FRAME * frames:
            return reply
        with self._lock:
            if is_video not in self._sees:
                try:
                    keep(blind := attempt(self._model, _without_footage(request)))
                    if blind.error is not None:
                        return _failed(reply, f"could not check that the server takes the footage: {blind.error}")
                    added = (reply.input_tokens - blind.input_tokens) / questions
                    is_counted = added > TOKENS_FOR_A_GAP * frames
                    self._sees[is_video] = is_counted or (not is_video and self._names_a_colour(request, keep))
                except Halt as halt:
                    return _failed(reply, f"could not check that the server takes the footage: {halt}")
        if self._sees[is_video]:
            return reply
        what = "video" if is_video else "pictures"
        error = f"The server drops the {what}: a question took as many tokens without. It would run blind."
        return replace(_failed(reply, error), cause=DROPPED)

    def _names_a_colour(self, request: Request, keep: Keep) -> bool:
        """Some servers show the model its pictures, and leave them out of the count."""
        picture = Picture("colour", 0.0, Image.new("RGB", (224, 224), _COLOUR))
        prompt = Prompt("Which colour fills this picture? Answer with one word.")
        keep(reply := attempt(self._model, replace(request, prompt=prompt, view=View(Window(0, 1), (picture,)))))
        return _COLOUR in (reply.reply or "").lower()


def refuse_if_dropped(reply: Reply) -> None:
    if reply.cause == DROPPED:
        raise InputError(f"{reply.error} Serve a model that takes footage, or use --frames 0.")


def _without_footage(request: Request) -> Request:
    """With the same words, the frames' labels among them."""
    prompt = request.prompt
    [asked] = [message for message in replace(request, turns=()).messages if message.role == "user"]
    return replace(request, view=None, prompt=replace(prompt, setting=asked.text.removesuffix(prompt.text)))


def _failed(reply: Reply, error: str) -> Reply:
    return replace(reply, error=error, cause="server", finish="error")
