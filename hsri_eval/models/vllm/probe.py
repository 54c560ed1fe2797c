"""Before the first question, check that vLLM gives the model as many tokens as transformers would.

The test questions have the run's layouts and footage, and go the way that its own questions will.
"""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from frame_sampling import FrameError, Window
from hsri_eval.errors import InputError, ItemFailure
from hsri_eval.models.base import Workload
from hsri_eval.models.chat_template import Layout
from hsri_eval.models.checkpoint import Checkpoint
from hsri_eval.models.vllm.command import versions_that_work
from hsri_eval.process.progress import log
from hsri_eval.records import Decoding, Prompt, Reply, Request, View

if TYPE_CHECKING:
    from hsri_eval.models.hf.chat import Chat

VIDEO_SECONDS = 5.0
_ONE_TOKEN = Decoding(new_tokens=1, temperature=0, seed=0)
_CHANGE_PROMPTS = {
    *("chat-template", "chat-template-content-format", "chat-template-kwargs", "default-chat-template-kwargs"),
    *("tokenizer", "tokenizer-mode", "tokenizer-revision", "add-special-tokens", "add-generation-prompt"),
    *("mm-processor-kwargs", "media-io-kwargs", "interleave-mm-strings", "video-pruning-rate"),
    *("reasoning-effort", "tools", "truncate-prompt-tokens"),
}
"""The server's flags and the request's fields with which a user asks for other tokens than those of transformers."""


def text_chat(checkpoint: Checkpoint, processor_args: Mapping[str, Any]) -> "Chat | None":
    """The tokenizer of a text model, if transformers has it. vLLM renders gpt-oss with its makers' library instead."""
    is_ours = "vision_config" not in checkpoint.whole_config and checkpoint.raw_config.get("model_type") != "gpt_oss"
    if not is_ours or not checkpoint.read("tokenizer_config.json"):
        return None
    from hsri_eval.models.hf.chat import Chat
    from hsri_eval.models.hf.loading import TransformersCheckpoint

    try:
        return Chat(TransformersCheckpoint(checkpoint.base, checkpoint.commit).load_processor(), processor_args)
    except InputError as error:
        log.debug("Only vLLM knows this model's tokenizer. %s", error)
        return None


def check(
    ask: Callable[[Request], Reply], chat: "Chat | None", workload: Workload, given: Mapping[str, Any]
) -> dict[str, int]:
    """Stop if the counts differ, and return those that agree. `given` holds the user's own flags and fields."""
    agreed = {}
    reasons = sorted(name for name, value in given.items() if _changes_prompts(name.replace("_", "-"), value))
    for kind, request, expected in _questions(chat, workload) if chat else ():
        try:
            served = ask(request).input_tokens
        except ItemFailure as error:
            raise InputError(f"vLLM cannot answer a test question with {kind}: {error}") from None
        difference = (
            f"vLLM gives the model {served} tokens for a test question with {kind}, and transformers {expected}"
        )
        if served == expected:
            agreed[kind] = expected
        elif reasons:
            log.warning("%s. The run goes on, since you set %s.", difference, ", ".join(reasons))
        else:
            raise InputError(
                f"{difference}, so the model would be shown something else. "
                f"Use hf: in place of vllm:, or another version of vLLM. {versions_that_work()}"
            )
    if unconfirmed := sorted({*map(_kind, workload.layouts)} - agreed.keys()):
        log.info("vLLM's prompts with %s are not confirmed by a transformers processor.", " or ".join(unconfirmed))
    return agreed


def _changes_prompts(name: str, value: Any) -> bool:
    if name == "hf-overrides":  # Most of a model's config, such as its RoPE, has no bearing on its tokens.
        return bool(re.search("image|video|vision|patch", str(value)))
    return name in _CHANGE_PROMPTS


def _questions(chat: "Chat", workload: Workload) -> Iterator[tuple[str, Request, int]]:
    """Each test question, with the name of its kind and its count of tokens under transformers."""
    # A window can have fewer frames than the run asks for, and some families treat a lone picture differently.
    fewer = {replace(layout, pictures=1) for layout in workload.layouts if layout.pictures}
    for layout in sorted(workload.layouts | fewer):
        if not chat.can_show(layout):
            continue
        for view in _views(workload, layout):
            # Bad footage is reported when its item's turn comes.
            with suppress(ItemFailure, FrameError):
                request = _request(layout, view)
                yield _kind(layout), request, chat.encode(request)["input_ids"].shape[1]
                break


def _views(workload: Workload, layout: Layout) -> Iterator[View | None]:
    """Short pieces of the run's footage that fit the layout."""
    if not (layout.video or layout.pictures):
        yield None
        return
    for view in workload.largest_views():
        start, end = view.window.start, view.window.end
        if layout.video and view.video:
            window = Window(start, min(end, start + VIDEO_SECONDS))
            yield replace(view, window=window, video=replace(view.video, window=window))
        elif layout.pictures and not layout.video and view.pictures:
            yield replace(view, pictures=(view.pictures * 2)[: layout.pictures])


def _request(layout: Layout, view: View | None) -> Request:
    prompt = Prompt(
        "Which one?",
        setting="A robot talks.\n" if layout.opening else "",
        system="Be brief." if layout.system else "",
        frame_label="At {time} s: " if layout.labels else "",
    )
    turns = ("The first.", "Give its letter.") if layout.reask else ()
    return Request("probe", prompt, {}, view=view, turns=turns, decoding=_ONE_TOKEN)


def _kind(layout: Layout) -> str:
    return "a video" if layout.video else ("text alone", "one picture", "several pictures")[layout.pictures]
