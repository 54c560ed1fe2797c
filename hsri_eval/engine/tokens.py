"""Rough token counts of a request that has not been sent, for the budget and the dry run."""

import math
from typing import NamedTuple

from hsri_eval.models.base import CHARACTERS_A_TOKEN, Backend
from hsri_eval.records import Request, View
from hsri_eval.settings.parts import RELEASE_FRAME

BRIEF_REPLY = 10
REASONED_REPLY = 400
REASK_TOKENS = 100
"""About how long the text of a re-ask is."""


class InputTokens(NamedTuple):
    """The `prefix` ends with the footage, and is the part that a provider can cache."""

    prefix: int
    rest: int


def frame_count(view: View | None) -> int:
    """Raw video counts as one frame a second, unless it has a rate."""
    if view and view.video:
        seconds = view.window.end - view.window.start
        return min(view.video.max_frames, max(1, math.ceil(seconds * (view.video.fps or 1))))
    return len(view.pictures) if view else 0


def input_tokens(model: Backend, request: Request, video_size: tuple[int, int] = RELEASE_FRAME) -> InputTokens:
    view, text, questions = request.view, model.count_tokens(request), request.prompt.question_count
    own = questions * math.ceil(sum(model.frame_tokens(picture.size, is_video=False) for picture in request.pictures))
    if not view:
        return InputTokens(0, text + own)
    size = video_size if view.video else view.pictures[0].size
    frames = frame_count(view) / (model.frames_sharing_tokens if view.video and view.video.fps else 1)
    footage = math.ceil(frames * model.frame_tokens(size, is_video=bool(view.video)))
    if view.video and view.video.tokens:
        footage = min(footage, view.video.tokens)
    opening = sum(len(part) for part in request.prefix if isinstance(part, str)) // CHARACTERS_A_TOKEN
    return InputTokens(questions * (opening + footage), max(0, text - questions * opening) + own)
