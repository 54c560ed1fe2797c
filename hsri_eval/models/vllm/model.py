"""A model in vLLM servers that this process starts, asks and stops."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import Any, cast

from hsri_eval.errors import Halt, InputError, ItemFailure
from hsri_eval.models.adapters import Adapter
from hsri_eval.models.base import ADAPTED_TEMPLATE, CHARACTERS_A_TOKEN, Deliver
from hsri_eval.models.chat_template import Layout
from hsri_eval.models.checkpoint import VIDEO_LIKE_PICTURES, Checkpoint, full_name, name_without_path
from hsri_eval.models.hf.tiling import GRIDS
from hsri_eval.models.loops import REPETITION
from hsri_eval.models.openai_chat import OpenAIModel
from hsri_eval.models.parts import text_in
from hsri_eval.models.vllm import lora, probe, rendering
from hsri_eval.models.vllm.arguments import (
    Arguments,
    binding,
    for_footage,
    implied,
    number,
    overridden,
    read_overrides,
    size_hints,
    tile_grid,
)
from hsri_eval.models.vllm.command import find_command
from hsri_eval.models.vllm.fleet import Fleet
from hsri_eval.models.vllm.footage import ViewEncoder, load_chat
from hsri_eval.models.vllm.replica import Replica
from hsri_eval.models.vllm.routing import CacheSpace, Router
from hsri_eval.process.resources import allow_open_files
from hsri_eval.records import Reply, Request, View
from hsri_eval.settings.flat import Settings
from hsri_eval.settings.options import VllmOptions
from hsri_eval.settings.parts import ViewSettings
from postprocess.thinking import MARK_TOKENS

REQUESTS_FOR_A_REPLICA = 128
PICTURE_CACHE_GB = 4
"""vLLM's own default."""
USUAL_REPLY_TOKENS = 256


class VllmModel(OpenAIModel):
    Options = VllmOptions  # type: ignore[assignment]
    options: VllmOptions  # type: ignore[assignment]
    api = "vllm"
    remote = False
    price_list = None
    can_outrun_client = True
    full_name = staticmethod(full_name)
    name_without_path = staticmethod(name_without_path)

    def __init__(self, name: str, settings: Settings) -> None:
        super().__init__(name, settings)
        self._overrides = read_overrides(self.options.vllm_args)
        revision = self._overrides.pop("revision", self.options.revision)
        self._checkpoint = Checkpoint(name, revision, self.options.adapter)
        self._processor_args = dict(self.options.processor_args)
        # Thinking marks can be special tokens, so we take the others out ourselves.
        fields: dict[str, Any] = {"skip_special_tokens": False, "spaces_between_special_tokens": False}
        fields["repetition_detection"] = REPETITION
        if template_args := self._processor_args.pop("chat_template_kwargs", None):
            fields["chat_template_kwargs"] = template_args
        self._fields = fields | self._fields
        self._fleet = Fleet(self.settings, self.stop)

    def _media_taken(self) -> frozenset[str]:
        """Assume that the model takes everything. vLLM reports an error if it does not."""
        return frozenset({"images", "video", "likelihoods", "keys"})

    @cached_property
    def _encoder(self) -> ViewEncoder:
        reading = self._overrides.get("media-io-kwargs") or self._fields.get("media_io_kwargs") or {}
        return ViewEncoder(load_chat(self._checkpoint, self.options), self.options, vllm_picks="video" in reading)

    def identity(self) -> Mapping[str, Any]:
        return self._checkpoint.identity() | {"dtype": self.options.dtype, "vllm_args": binding(self._overrides)}

    def delivery(self, layouts: Collection[Layout]) -> list[str]:
        chat = self._encoder.chat
        ways = {
            ADAPTED_TEMPLATE: chat and "chat-template" not in self._overrides and chat.adapts(layouts),
            "the frames that hf: takes from a video": self._encoder.picks_frames
            and any(layout.video for layout in layouts),
            "one tile at most for a frame": tile_grid(self._checkpoint) and any(layout.pictures for layout in layouts),
            VIDEO_LIKE_PICTURES: self._checkpoint.video_corrections and any(layout.video for layout in layouts),
            "the tokenizer's first token": chat and layouts and chat.tokenizer_adds_tokens,
        }
        return [way for way, is_used in ways.items() if is_used]

    def picture_tokens(self, size: tuple[int, int]) -> int | None:
        return self._encoder.chat.media_tokens(size) if self._encoder.chat else None

    @property
    def token_side(self) -> int | None:
        return self._encoder.chat.token_side if self._encoder.chat else None

    @property
    def frames_sharing_tokens(self) -> int:
        return self._encoder.chat.picker.group if self._encoder.chat and self._encoder.picks_frames else 1

    def check_video(self, view: ViewSettings) -> None:
        if self._encoder.chat and self._encoder.picks_frames:
            self._encoder.chat.picker.check(view)
        else:
            super().check_video(view)

    def download(self) -> None:
        self._checkpoint.download()

    def shared_base(self) -> str | None:
        checkpoint = self._checkpoint
        try:
            lora.check_servable(checkpoint)
        except InputError:
            return None  # It is refused when its own turn comes.
        return f"{checkpoint.base}@{checkpoint.commit}" if checkpoint.commit else str(Path(checkpoint.base).resolve())

    def _variants(self) -> "Mapping[str, VllmModel]":
        """The models that the servers answer for, by the `variant` of their requests."""
        return cast("Mapping[str, VllmModel]", self.workload.variants) or {"": self}

    def _adapters(self) -> dict[str, Adapter]:
        """By the name that each is served under."""
        adapters = {variant or self.name: model._checkpoint.adapter for variant, model in self._variants().items()}
        return {name: adapter for name, adapter in adapters.items() if adapter}

    def _served_name(self, variant: str) -> str:
        name, adapters = variant or self.name, self._adapters()
        if name in adapters:
            return name
        return lora.BASE_NAME if adapters else self.name

    def check_setup(self) -> None:
        for model in self._variants().values():
            lora.check_servable(model._checkpoint)
        chat = self._encoder.chat
        # vLLM converts messages itself for a template that takes only strings, so `load` checks those on the server.
        if chat and chat.takes_parts and "chat-template" not in self._overrides:
            chat.check(self.workload.layouts)
        find_command(self.settings.vllm)

    def load(self) -> None:
        self.check_setup()
        if self._encoder.chat and self._encoder.chat.tokenizer_adds_tokens:
            self._fields = {"add_special_tokens": True} | self._fields
        if self.workload.count_pictures:
            self.workload = replace(self.workload, pictures=self.workload.count_pictures())
        arguments = self._arguments()
        config = arguments.get("hf-overrides")
        self._encoder.grid = config.get(GRIDS) if isinstance(config, dict) else None
        self.notes |= {"vllm": self._fleet.notes, "concurrency": None, "probe": None, "prompt_tokens_computed": 0}
        self._fleet.start(self._checkpoint, arguments, self.workload, fill=True, clip_tokens=self._encoder.most_tokens)
        servers = self._fleet.servers
        self._encoder.urls.server = servers[0]
        if not self.settings.concurrency:
            self.concurrency = REQUESTS_FOR_A_REPLICA * len(servers) if servers[0].gpus else self.concurrency
        self.notes["concurrency"] = self.concurrency
        allow_open_files(2 * self.concurrency)
        # With several front ends each has a separate picture cache, so we cannot rely on what is cached.
        front_ends = max(number(arguments, name, 1) for name in ("api-server-count", "data-parallel-size"))
        cache = number(arguments, "mm-processor-cache-gb", PICTURE_CACHE_GB) * 2**30 if front_ends == 1 else 0
        controls = [token.text for token in self._checkpoint.added_tokens if token.special]
        self._hidden = re.compile("|".join(re.escape(token) for token in controls if token not in MARK_TOKENS))
        self._replicas: dict[tuple[str, int], Replica] = {}
        for variant, (index, server) in product(self._variants(), enumerate(servers)):
            replica = Replica(self, server, self._encoder, controls, keeps_media=cache > 0)
            replica.name = self._served_name(variant)
            self._replicas[variant, index] = replica
        spaces = [CacheSpace(server.cache_tokens(), cache or CacheSpace.pixel_bytes) for server in servers]
        self._router = Router(spaces, self.stop)
        for server in servers:
            server.counts_vary = self.workload.counts_vary
        layouts, template_args = self.workload.layouts, self._fields.get("chat_template_kwargs")
        rendering.check(servers[0], layouts, template_args)
        self._opens_thinking = bool(layouts) and rendering.opens_thinking(servers[0], template_args)
        for name, adapter in self._adapters().items():
            lora.check_applied(servers[0], name, adapter, arguments)
        if layouts:
            chat = self._encoder.chat or probe.text_chat(self._checkpoint, self.options.processor_args)
            given = self._overrides | self.options.request_args
            self.notes["probe"] = probe.check(next(iter(self._replicas.values())).reply, chat, self.workload, given)

    def close(self) -> None:
        self._fleet.close()

    def _arguments(self) -> Arguments:
        checkpoint, workload, chat = self._checkpoint, self.workload, self._encoder.chat
        arguments = implied(checkpoint, self.name, workload) | {
            "dtype": self.options.dtype,
            "trust-remote-code": self.options.trust_remote_code or None,
            "code-revision": checkpoint.commit if self._has_code_in_repository() else None,
        }
        if workload.pictures or workload.video:
            picks_frames = workload.video and self._encoder.picks_frames
            arguments |= for_footage(checkpoint, self._processor_args, picks_frames=picks_frames)
            budget = arguments["max-num-batched-tokens"] = self._encoder.budget(workload)
            arguments |= size_hints(checkpoint, workload, budget, self._overrides)
        if chat and chat.is_adapted and "chat-template" not in self._overrides:
            arguments |= {"chat-template": chat.template, "chat-template-content-format": "openai"}
        return overridden(arguments | lora.arguments_for(self._adapters()), self._overrides)

    def _has_code_in_repository(self) -> bool:
        """Whether the model has custom code at our commit. Code named REPOSITORY--MODULE is in another repository."""
        classes = self._checkpoint.raw_config.get("auto_map")
        return bool(classes) and "--" not in str(classes)

    def encode_ahead(self, view: View) -> None:
        self._encoder.sent(view)

    def answer(self, batches: Iterable[Sequence[Request]], deliver: Deliver) -> None:
        super().answer(self._admitted(batches), deliver)
        for server in self._fleet.servers:
            if server.crash:
                raise Halt(server.crash)

    def _admitted(self, batches: Iterable[Sequence[Request]]) -> Iterator[Sequence[Request]]:
        for batch in batches:
            view = batch[0].view
            if view and not self._router.admit(batch, view.clip, self._space_for(view, batch)):
                return
            yield batch

    def _space_for(self, view: View, batch: Sequence[Request]) -> CacheSpace:
        try:
            footage = self._encoder.sent(view).space
        except (ItemFailure, ValueError):  # Each request will hit the same failure, and record it.
            footage = CacheSpace(0, 0)
        words = len(text_in(batch[0])) + sum(len(request.prompt.text) for request in batch[1:])
        replies = sum(min(self._decoding(request).new_tokens, USUAL_REPLY_TOKENS) for request in batch)
        return replace(footage, tokens=footage.tokens + words / CHARACTERS_A_TOKEN + replies)

    def reply(self, request: Request) -> Reply:
        with self._router.placed(request) as index:
            reply = self._replicas[request.variant, index].reply(request)
        self.notes["prompt_tokens_computed"] = sum(replica.tokens_computed for replica in self._replicas.values())
        if request.variant and reply.model:  # The served name lasts only as long as these servers.
            reply = replace(reply, model=self._variants()[request.variant].name)
        if reply.reply is None:
            return reply
        # With a reasoning parser, vLLM has already taken the thinking out.
        opening = "<think>" if self._opens_thinking and not reply.thinking else ""
        return replace(reply, reply=opening + self._hidden.sub("", reply.reply).strip())
