"""Turn a request into a model's input tensors, through its chat template."""

import threading
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from functools import cache, cached_property, partial
from typing import Any

import numpy as np
import torch
from PIL import Image
from transformers import LlavaOnevisionProcessor, PaliGemmaProcessor
from transformers.video_utils import VideoMetadata

from hsri_eval.errors import InputError
from hsri_eval.models import chat_template
from hsri_eval.models.chat_template import Layout, Turns
from hsri_eval.models.hf import tiling
from hsri_eval.models.hf.video import FramePicker, token_side
from hsri_eval.models.parts import media_in, through_last_medium
from hsri_eval.records import Message, Part, Picture, Prompt, Request, Video
from postprocess.thinking import MARK_TOKENS, ends_in_thinking

Inputs = dict[str, Any]
PER_TOKEN = ("attention_mask", "token_type_ids", "mm_token_type_ids", "cross_attention_mask")
_PREFIXES_KEPT = 256


def is_pixels(name: str) -> bool:
    return name.startswith("pixel") or name == "image_patches"


def shared_length(rows: Sequence[Sequence[int]]) -> int:
    columns = zip(*rows, strict=False)
    return next((index for index, column in enumerate(columns) if len(set(column)) > 1), min(map(len, rows)))


class Chat:
    """Wraps the processor. Both the model's thread and the thread that prepares the next clip may use it."""

    def __init__(self, processor: Any, arguments: Mapping[str, Any]) -> None:
        self._processor = processor
        self.tokenizer = getattr(processor, "tokenizer", processor)
        self.untiled = tiling.untiled(processor, arguments)
        self.arguments = self.untiled | dict(arguments)
        self._call_arguments = tiling.for_call(processor, self.arguments)
        self._template_arguments = dict(self._call_arguments.pop("chat_template_kwargs", {}))
        self._lock = threading.RLock()
        self._known_prefixes: dict[Any, tuple[Inputs, list[int]]] = {}
        self.media_tokens = cache(self._count_media_tokens)
        given = self._template_arguments.pop("chat_template", None) or getattr(processor, "chat_template", None)
        self._published: str = (given.get("default") if isinstance(given, dict) else given) or ""
        self.template = self._published
        if self.template and processor is not self.tokenizer:
            self.template = chat_template.adapted(self.template, self._renderer, self.tokenizer)

    @property
    def is_adapted(self) -> bool:
        return self.template != self._published

    @property
    def takes_parts(self) -> bool:
        """Whether the template takes a message as a list of parts, and not only as a string."""
        return bool(self.template) and not chat_template.problem(self._renderer(self.template), Layout())

    @property
    def tiles_only_a_lone_picture(self) -> bool:
        return isinstance(self._processor, LlavaOnevisionProcessor)

    def adapts(self, layouts: Collection[Layout]) -> bool:
        """Whether the adapted template renders any of these layouts differently from the published one."""
        published = self._renderer(self._published)
        return self.is_adapted and any(chat_template.problem(published, layout) for layout in layouts)

    def check(self, layouts: Collection[Layout]) -> None:
        if self.template:
            chat_template.check(self._renderer(self.template), layouts)
        elif any(layout.labels for layout in layouts):
            raise InputError("This model takes all its pictures before any text, so frames can have no labels.")

    def can_show(self, layout: Layout) -> bool:
        try:
            self.check([layout])
        except InputError:
            return False
        return not layout.video or "video" in self.media()

    @cached_property
    def tokenizer_adds_tokens(self) -> bool:
        """Whether the tokenizer adds tokens to what the template writes, as LLaVA's adds the first token."""
        if not self.takes_parts:
            return False
        turns = Layout().turns()
        encoded = self._apply(turns, self._call_arguments, sanitize=False)["input_ids"].shape[1]
        return bool(encoded > len(self.bare_tokens(self._render(self.template, turns))))

    def _renderer(self, template: str) -> chat_template.Render:
        return partial(self._render, template)

    def _render(self, template: str, turns: Turns) -> str:
        options = self._template_arguments
        if self._processor is self.tokenizer:
            turns = [turn | {"content": "".join(part["text"] for part in turn["content"])} for turn in turns]
            options = self._call_arguments | options
        with self._lock:
            return str(
                self._processor.apply_chat_template(
                    turns,
                    chat_template=self._unless_own(template),
                    add_generation_prompt=True,
                    tokenize=False,
                    **options,
                )
            )

    def _unless_own(self, template: str) -> str | None:
        """SmolVLM2's published template has no video. Its processor has another, and uses it unless it is given one."""
        return None if template == getattr(self._processor, "chat_template", None) else template

    def media(self) -> set[str]:
        parts = {"images": "image_processor", "video": "video_processor"}
        return {medium for medium, part in parts.items() if getattr(self._processor, part, None) is not None}

    def can_place_media(self) -> bool:
        has_layout = self.template or isinstance(self._processor, PaliGemmaProcessor)
        return bool(self.media() and has_layout)

    def decode(self, tokens: Sequence[int]) -> str:
        """A reply's text, with its thinking marks even if they are special tokens or the template wrote the first."""
        with self._lock:
            text = str(self.tokenizer.decode([token for token in tokens if token not in self._hidden_tokens])).strip()
        return f"<think>{text}" if self._opens_thinking else text

    @cached_property
    def _hidden_tokens(self) -> set[int]:
        special = {token for token, added in self.tokenizer.added_tokens_decoder.items() if added.special}
        special.update(self.tokenizer.all_special_ids)
        return {token for token in special if self.tokenizer.convert_ids_to_tokens(token) not in MARK_TOKENS}

    @cached_property
    def _opens_thinking(self) -> bool:
        asked = "Which one?"
        rendered = self.tokenizer.decode(self._without_media(Request("", Prompt(asked), {})))
        # A system message may speak of the marks, so only what follows the question counts.
        return ends_in_thinking(rendered.rpartition(asked)[2])

    def tokens(self, text: str) -> list[int]:
        """Tokenize text without the chat template."""
        with self._lock:
            return list(self.tokenizer(text, verbose=False)["input_ids"])

    def bare_tokens(self, text: str) -> list[int]:
        with self._lock:
            return list(self.tokenizer(text, add_special_tokens=False)["input_ids"])

    def encode(self, request: Request) -> Inputs:
        """The processor's own inputs for one request."""
        inputs = self._encode(request.messages)
        if media := media_in(request):
            fewest_tokens = len(self._without_media(request)) + len(media)
            if not any(map(is_pixels, inputs)) or inputs["input_ids"].shape[1] < fewest_tokens:
                medium = "video" if isinstance(media[0], Video) else "image"
                raise InputError(f"The model's chat template leaves out the {medium}, so it would run blind.")
        return inputs

    def _encode(self, messages: Sequence[Message]) -> Inputs:
        arguments = dict(self._call_arguments)
        turns: Sequence[Any]
        if self._processor is not self.tokenizer:
            turns = [[self._part(part, arguments) for part in message.parts] for message in messages]
        elif self.template:
            turns = [self._as_text(message.text) for message in messages]
        else:
            ids = torch.tensor([self.tokens("\n\n".join(message.text for message in messages))])
            return {"input_ids": ids, "attention_mask": torch.ones_like(ids)}
        chat = [{"role": message.role, "content": turn} for message, turn in zip(messages, turns, strict=True)]
        inputs = self._template(chat, arguments)
        if "video_second_per_grid" in inputs:
            # Omni's processor takes every video to have two frames a second, whichever frames it is given.
            seconds = self._processor.video_processor.temporal_patch_size / arguments["video_metadata"][0].sampled_fps
            inputs["video_second_per_grid"] = torch.tensor([seconds])
        return inputs

    def _part(self, part: Part, arguments: dict[str, Any]) -> dict[str, Any]:
        """Translate one part of a message. For a video, this also adds its metadata to `arguments`."""
        if isinstance(part, str):
            return {"type": "text", "text": self._as_text(part)}
        if isinstance(part, Picture):
            return self._picture(part.image)
        picked = self.picker.pick(part)
        arguments |= picked.processing
        return self._video(picked.read(), picked.metadata(), arguments)

    def _video(self, images: Sequence[Any], metadata: Mapping[str, Any], arguments: dict[str, Any]) -> dict[str, Any]:
        about = VideoMetadata(**metadata, width=images[0].width, height=images[0].height)
        arguments |= {"video_metadata": [about], "do_sample_frames": False}
        return {"type": "video", "video": np.stack(images)}

    def measure(self, image: Image.Image, frames: int = 0) -> tuple[int, int]:
        """Count the tokens and the pixel values of an image, or of a video that repeats it `frames` times."""
        inputs = self._encode_still(image, frames)
        return inputs["input_ids"].shape[1], sum(inputs[name].numel() for name in inputs if is_pixels(name))

    def _count_media_tokens(self, size: tuple[int, int], frames: int = 0) -> int:
        """How often a picture, or a video of `frames` frames, repeats its placeholder. No marker around it counts."""
        tokens = Counter(self._encode_still(Image.new("RGB", size), frames)["input_ids"][0].tolist())
        added = tokens - Counter(self._without_media(Request("", Prompt("?"), {})))
        with self._lock:
            return max((added[token] for token in self.tokenizer.added_tokens_decoder), default=0)

    def _encode_still(self, image: Image.Image, frames: int) -> Inputs:
        arguments = dict(self._call_arguments)
        metadata = {"total_num_frames": frames, "fps": 1, "duration": frames, "frames_indices": list(range(frames))}
        part = self._video([image] * frames, metadata, arguments) if frames else self._picture(image)
        return self._template([{"role": "user", "content": [part]}], arguments)

    @property
    def token_side(self) -> int | None:
        return token_side(getattr(self._processor, "image_processor", None))

    def encode_image(self, image: Image.Image) -> Inputs:
        return self._template([{"role": "user", "content": [self._picture(image)]}], self._call_arguments)

    def _picture(self, image: Image.Image) -> dict[str, Any]:
        return {"type": "image", "image": tiling.fit(self._processor, self.arguments, image)}

    def encode_tokens(self, requests: Sequence[Request], first: Inputs | None = None) -> list[Inputs]:
        """The inputs, without pixels, of requests that are the same up to their last picture or video.

        `first` is the first request's inputs, if known. Image tokens depend only on the images' sizes. So each
        question's tokens are joined to a prefix that is already encoded, and no image is processed again.
        """
        parts = through_last_medium(requests[0])
        key = (requests[0].prompt.system, *(part.size if isinstance(part, Picture) else part for part in parts))
        known = None if first else self._known_prefixes.get(key)
        encoded = []
        for request in requests:
            text = self._without_media(request)
            inputs = _replace_ending(*known, text) if known else None
            if inputs is None:
                whole = first if first and request is requests[0] else self.encode(request)
                inputs = {name: value for name, value in whole.items() if not is_pixels(name)}
                known = (inputs, text)
            encoded.append(inputs)
        has_video = any(isinstance(part, Video) for part in parts)
        if known and not has_video and len(self._known_prefixes) < _PREFIXES_KEPT:
            self._known_prefixes[key] = known
        return encoded

    @cached_property
    def picker(self) -> FramePicker:
        return FramePicker(self._processor.video_processor, self.arguments, self.media_tokens)

    def _without_media(self, request: Request) -> list[int]:
        messages = [Message(message.role, (message.text,)) for message in request.messages]
        return list(self._encode(messages)["input_ids"][0].tolist())

    def _as_text(self, text: str) -> str:
        return text if self._sanitizes else chat_template.escape_control_tokens(text, self._special_tokens)

    @cached_property
    def _special_tokens(self) -> list[str]:
        with self._lock:
            return [added.content for added in self.tokenizer.added_tokens_decoder.values() if added.special]

    @cached_property
    def _sanitizes(self) -> bool:
        """Whether transformers can keep control tokens as text here.

        It cannot for processors that count placeholders in the text, such as Idefics3's, InternVL's and Gemma 3's, nor
        where the tokenizer adds the first token in the template's place.
        """
        if not self.template:
            return False
        content: Any = " ".join(["Hello", *self._special_tokens])
        if self._processor is not self.tokenizer:
            content = [{"type": "text", "text": content}]
        if "images" in self.media():
            content.insert(0, self._picture(Image.new("RGB", (112, 84), "red")))
        try:
            self._apply([{"role": "user", "content": content}], self._call_arguments, sanitize=True)
        except Exception:  # A fault of any other kind comes again with the first request.
            return False
        return True

    def _template(self, messages: list[dict[str, Any]], arguments: Mapping[str, Any]) -> Inputs:
        if isinstance(self._processor, PaliGemmaProcessor) and not self.template:
            return self._pictures_then_text([part for message in messages for part in message["content"]], arguments)
        return self._apply(messages, arguments, self._sanitizes)

    def _pictures_then_text(self, parts: list[dict[str, Any]], arguments: Mapping[str, Any]) -> Inputs:
        """The one layout that PaliGemma was trained on. Its processor refuses text alone."""
        images = [part["image"] for part in parts if part["type"] == "image"]
        text = "".join(part["text"] for part in parts if part["type"] == "text")
        with self._lock:
            if images:
                text = self._processor.image_token * len(images) + text
                inputs = self._processor(images=[images], text=[text], return_tensors="pt", **arguments)
            else:
                text = f"{self.tokenizer.bos_token}{text}\n"
                inputs = self.tokenizer(text, add_special_tokens=False, return_token_type_ids=True, return_tensors="pt")
        return {name: value for name, value in inputs.items() if name != "labels"}

    def _apply(self, messages: list[dict[str, Any]], arguments: Mapping[str, Any], sanitize: bool) -> Inputs:
        for_processor = arguments if self._processor is self.tokenizer else {"processor_kwargs": dict(arguments)}
        options = {**for_processor, **self._template_arguments}
        with self._lock:
            return dict(
                self._processor.apply_chat_template(
                    messages,
                    chat_template=self._unless_own(self.template),
                    add_generation_prompt=True,
                    tokenize=True,
                    return_dict=True,
                    return_tensors="pt",
                    sanitize_control_tokens=sanitize,
                    **options,
                )
            )


def _replace_ending(known: Inputs, known_text: list[int], text: list[int]) -> Inputs | None:
    """`known` with another question's ending, or None unless the two texts diverge well after the last image."""
    fork = shared_length([known_text, text]) - 2
    ids, ending = known["input_ids"][0].tolist(), known_text[fork:]
    if fork < 0 or ids[-len(ending) :] != ending:
        return None
    kept = len(ids) - len(ending)
    inputs = known | {"input_ids": torch.tensor([ids[:kept] + text[fork:]])}
    for name in known.keys() & PER_TOKEN:
        inputs[name] = torch.cat([known[name][:, :kept], known[name][:, -1:].repeat_interleave(len(text) - fork, 1)], 1)
    return inputs
