"""Stop a run whose server silently drops the footage. The token counts show it, or else a plain picture does."""

import re
import tempfile
import threading
from dataclasses import replace
from pathlib import Path

from PIL import Image

from frame_sampling import FrameFolder, Window
from hsri_eval.engine.job import Call, Query
from hsri_eval.engine.stages.base import Save, Stage
from hsri_eval.errors import Halt, InputError, ItemFailure
from hsri_eval.models.base import Backend, attempt, part_thinking
from hsri_eval.records import FOOTAGE_CHECK, Picture, Prompt, Reply, Request, SavedReply, Video, View
from hsri_eval.scoring.warnings import FEWEST_TOKENS_A_FRAME
from hsri_eval.settings.options import NEW_TOKENS

DROPPED = "footage dropped"
FEWEST_BYTES_A_TOKEN = 2.5
TOKENS_FOR_A_GAP = 5
"""What a server may put in the place of a picture, such as a line break or the word "image"."""
_COLOUR = "green"
_TELLING_WORDS = re.compile(r"green|\b(?:red|blue|yellow|orange|purple|black|white|gr[ae]y|no|not|cannot|unable)\b|n't")
"""A model that sees nothing may say so, or list several colours."""
_VIDEO_SECONDS = 2
_CANNOT_CHECK = "could not check that the server takes the footage"


class FootageCheck(Stage):
    """If a reply used suspiciously few tokens, ask its question again without the footage, and compare the counts."""

    def __init__(self, model: Backend, save: Save) -> None:
        self._model, self._save, self._lock = model, save, threading.Lock()
        self._server_reads: dict[str, bool] = {}
        """Whether the server reads "pictures", and whether it reads "video"."""

    def before_save(self, call: Call, reply: SavedReply) -> SavedReply:
        request, view = call.request, call.request.view
        if not (view or request.pictures) or call.query.name == FOOTAGE_CHECK or reply.copied_from:
            return reply
        medium = "video" if view and view.video else "pictures"
        if reply.error is not None or not self._is_suspect(request, reply):
            return reply
        with self._lock:
            if medium not in self._server_reads:
                try:
                    with self._model.work_clock.paused():
                        self._server_reads[medium] = self._is_counted(call, reply) or self._names_a_colour(call)
                except (Halt, ItemFailure) as error:
                    return reply.failed("server", f"{_CANNOT_CHECK}: {error}")
        if self._server_reads[medium]:
            return reply
        sign = "a question took as many tokens without" if reply.input_tokens else "it reports no token counts"
        signs = f"{sign}, and the model could not name a plain colour"
        return reply.failed(DROPPED, f"The server drops the {medium}: {signs}. It would run blind.")

    def halt_if_needed(self, call: Call, reply: SavedReply) -> None:
        if reply.cause == DROPPED:
            raise InputError(f"{reply.error} Serve a model that takes footage, or use --frames 0.")

    def _is_suspect(self, request: Request, reply: Reply) -> bool:
        if not reply.input_tokens:
            return bool(self._model.api) and not reply.is_refusal  # A plug-in need not report any counts.
        text_bytes = sum(len(message.text.encode(errors="replace")) for message in request.messages)
        fewest = text_bytes / FEWEST_BYTES_A_TOKEN + FEWEST_TOKENS_A_FRAME * _frame_count(request)
        return bool(reply.model) and reply.input_tokens / request.prompt.question_count < fewest

    def _is_counted(self, call: Call, reply: Reply) -> bool:
        if not reply.input_tokens:
            return False
        for_footage = reply.input_tokens - self._probe(call, _without_footage(call.request)).input_tokens
        return for_footage / call.request.prompt.question_count > TOKENS_FOR_A_GAP * _frame_count(call.request)

    def _names_a_colour(self, call: Call) -> bool:
        """Some servers show the model its footage, but leave it out of the token count, or give no count."""
        plain, window = Image.new("RGB", (224, 224), _COLOUR), Window(0, _VIDEO_SECONDS)
        with tempfile.TemporaryDirectory() as folder:
            plain.save(path := Path(folder, "plain.png"))
            if call.request.view and call.request.view.video:
                view = View(
                    window, video=Video(FrameFolder([(0, path), (_VIDEO_SECONDS, path)], name="plain", fps=4), window)
                )
            else:
                view = View(window, (Picture("colour", 0.0, plain),))
            prompt = Prompt(f"Which colour fills this {'video' if view.video else 'picture'}? Answer with one word.")
            # The run's own limit may leave a model no room to think.
            decoding = call.request.decoding and replace(call.request.decoding, new_tokens=NEW_TOKENS)
            reply = self._probe(call, Request(call.request.id, prompt, {}, view=view, decoding=decoding))
        if reply.is_cut_off and not part_thinking(reply).reply:
            raise ItemFailure("server", "the reply about a plain picture was cut off")
        said = part_thinking(reply).reply or (reply.thinking or "").strip().rpartition("\n")[2]
        return set(_TELLING_WORDS.findall(said.lower())) == {_COLOUR}

    def _probe(self, call: Call, request: Request) -> Reply:
        """The reply is saved too, since it is paid for."""
        reply = attempt(self._model, request)
        probe = Call(call.job, Query(call.query.item, name=FOOTAGE_CHECK), None, request)
        self._save(probe, SavedReply.of(reply, request.id))
        if reply.error is not None:
            raise ItemFailure("server", reply.error)
        return reply


def _frame_count(request: Request) -> int:
    return (len(request.view.pictures) if request.view else 0) + len(request.pictures) or 1


def _without_footage(request: Request) -> Request:
    """The same text, including the frames' labels."""
    prompt = request.prompt
    [asked] = [message for message in replace(request, turns=()).messages if message.role == "user"]
    words = replace(prompt, setting=asked.text.removesuffix(prompt.text), between=())
    return replace(request, view=None, pictures=(), prompt=words)
