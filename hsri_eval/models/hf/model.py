"""A transformers model in this process."""

import math
import time
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import torch
from PIL import Image

from hsri_eval.errors import Halt, InputError, ItemFailure
from hsri_eval.models.base import ADAPTED_TEMPLATE, TILING_OFF, Backend, Deliver, failure, halt_if_gpu_is_lost
from hsri_eval.models.chat_template import Layout
from hsri_eval.models.checkpoint import VIDEO_LIKE_PICTURES, full_name, name_without_path
from hsri_eval.models.hf.batch_size import BatchSize
from hsri_eval.models.hf.chat import Chat
from hsri_eval.models.hf.devices import choose_device, choose_dtype, free_memory, take_device
from hsri_eval.models.hf.loading import TransformersCheckpoint
from hsri_eval.models.hf.paths import PLAIN, Paths, Prepared, Reuse
from hsri_eval.models.hf.plain import chooser, ending_loops, reads_both_ways
from hsri_eval.models.hf.selfcheck import Kind, choose_reuse, describe, kind_of
from hsri_eval.models.hf.tiling import GRIDS
from hsri_eval.models.keys import reply_from
from hsri_eval.models.loops import is_looping
from hsri_eval.models.parts import media_in, text_in, through_last_medium
from hsri_eval.process.ahead import ahead
from hsri_eval.process.gpus import Claims
from hsri_eval.process.progress import log
from hsri_eval.records import Reply, Request, grouped
from hsri_eval.settings.flat import Settings
from hsri_eval.settings.options import TransformersOptions
from hsri_eval.settings.parts import ViewSettings

LEAST_ROOM = 256
"""A prompt fails unless the context has room for this many new tokens. The reply then gets what is left."""
CPU_LIKELIHOOD_TOKENS = 1500
"""The most tokens in one row of likelihoods on a CPU. A longer row takes more memory and is no faster."""


class TransformersModel(Backend):
    Options = TransformersOptions
    options: TransformersOptions
    repeats_its_samples = True
    decodes_by_request = True
    full_name = staticmethod(full_name)
    name_without_path = staticmethod(name_without_path)

    def __init__(self, name: str, settings: Settings) -> None:
        super().__init__(name, settings)
        options = self.options
        self._checkpoint = TransformersCheckpoint(name, options.revision, options.trust_remote_code, options.adapter)
        config = self._checkpoint.config
        self._device = choose_device(self.options.device)
        self._dtype = choose_dtype(self.options.dtype, self._device)
        self._context = getattr(config.get_text_config(), "max_position_embeddings", None)
        self._batch_size = BatchSize(self.options.batch_size)
        self._claims = Claims()
        self._frame_tokens: dict[tuple[int, int], int] = {}
        self._reuse: dict[Kind, Reuse] = {}
        gives_likelihoods = not config.is_encoder_decoder and not reads_both_ways(config)
        self.takes = frozenset({"likelihoods", "keys"} if gives_likelihoods else ())
        if self._checkpoint.has_vision:
            if not self._chat.can_place_media():
                raise InputError(
                    f"transformers cannot show frames to {name}, which has no processor with a chat template. "
                    f"Use --model vllm:{name}."
                )
            self.takes |= self._chat.media()

    @cached_property
    def _chat(self) -> Chat:
        return Chat(self._checkpoint.load_processor(), self.options.processor_args)

    def identity(self) -> Mapping[str, Any]:
        return self._checkpoint.identity() | {"dtype": self._dtype}

    def delivery(self, layouts: Collection[Layout]) -> list[str]:
        found = [ADAPTED_TEMPLATE] if self._checkpoint.has_vision and self._chat.adapts(layouts) else []
        if any(layout.pictures for layout in layouts) and self._chat.untiled.keys() - {"do_image_splitting"}:
            found.append(TILING_OFF)
        has_time_positions = self._checkpoint.config.model_type.startswith("qwen2_5")
        if has_time_positions and self._dtype != "float32" and any(layout.video for layout in layouts):
            found.append("time positions in 32 bits")
        if self._checkpoint.video_corrections and any(layout.video for layout in layouts):
            found.append(VIDEO_LIKE_PICTURES)
        return found

    def count_tokens(self, request: Request) -> int:
        text = text_in(request) * request.prompt.question_count + "".join(request.prompt.endings)
        return len(self._chat.tokens(text))

    def frame_tokens(self, size: tuple[int, int], *, is_video: bool) -> float:
        if size not in self._frame_tokens:
            self._frame_tokens[size] = int(self._chat.encode_image(Image.new("RGB", size))["input_ids"].shape[1])
        return self._frame_tokens[size]

    def picture_tokens(self, size: tuple[int, int]) -> int | None:
        return self._chat.media_tokens(size)

    @property
    def token_side(self) -> int | None:
        return self._chat.token_side

    @property
    def frames_sharing_tokens(self) -> int:
        return self._chat.picker.group

    def check_video(self, view: ViewSettings) -> None:
        self._chat.picker.check(view)

    def download(self) -> None:
        self._checkpoint.download()

    def check_setup(self) -> None:
        if self.workload.layouts:
            self._chat.check(self.workload.layouts)

    def load(self) -> None:
        self.check_setup()
        self._device = take_device(self._device, self._claims)
        log.info("Loading %s on %s in %s.", self.name, self.options.device_map or self._device, self._dtype)
        model = self._checkpoint.load_model(self._device, self._dtype, self.options.device_map, self.options.model_args)
        if GRIDS in self._chat.arguments:
            setattr(model.config, GRIDS, self._chat.arguments[GRIDS])
        self._paths = Paths(model, self._chat, self.options.cache_mb)
        self.notes |= {"device": str(self._device), "processor_args": self._chat.arguments, "reuse": {}}

    def close(self) -> None:
        if vars(self).pop("_paths", None):
            free_memory()
        self._claims.release()

    @torch.inference_mode()
    def answer(self, batches: Iterable[Sequence[Request]], deliver: Deliver) -> None:
        alike = (same for batch in batches for same in grouped(batch, self._group_key).values())
        groups = ((batch, self._reuse_for(batch[0])) for batch in alike)
        for requests, prepared in ahead(lambda group: (group[0], self._prepare(*group)), groups, depth=1):
            if self.stop.is_set():
                return
            self._answer_group(requests, prepared, deliver)

    def _group_key(self, request: Request) -> object:
        return self._decoding(request), through_last_medium(request)

    def _reuse_for(self, request: Request) -> Reuse:
        if len({type(part) for part in media_in(request)}) > 1:
            return PLAIN  # The shared paths hold the features of pictures or of a video, and not of both.
        kind = kind_of(request)
        if kind not in self._reuse:
            try:
                with self.work_clock.paused():
                    reuse, reasons = choose_reuse(self._paths, kind) if self.options.reuse else (PLAIN, [])
            except InputError:
                raise
            except Exception as error:
                halt_if_gpu_is_lost(error)
                raise InputError(
                    f"{self.name} fails on a small test of {kind} ({failure(error).error}). "
                    f"If only vLLM can run it, use --model vllm:{self.name}."
                ) from None
            if reasons:
                log.warning("For %s, %s runs with %s (%s).", kind, self.name, describe(reuse), "; ".join(reasons))
            self.notes["reuse"] = self.notes["reuse"] | {kind: {"used": describe(reuse), "turned_down": reasons}}
            self._reuse[kind] = reuse
        return self._reuse[kind]

    def _prepare(self, requests: Sequence[Request], reuse: Reuse) -> Prepared | Exception:
        try:
            return self._paths.prepare(requests, reuse)
        except Exception as error:
            return error

    def _answer_group(self, requests: Sequence[Request], prepared: Prepared | Exception, deliver: Deliver) -> None:
        waiting = dict(enumerate(requests))
        try:
            if isinstance(prepared, Exception):
                raise prepared
            for index, reply in self._replies(prepared):
                deliver(waiting.pop(index), reply)
            return
        except (Halt, InputError, OSError):
            raise
        except Exception as error:
            halt_if_gpu_is_lost(error)
            failed = failure(error)
        if len(requests) == 1 and (isinstance(prepared, Exception) or prepared.reuse == PLAIN):
            deliver(requests[0], failed)
            return
        # Retry one by one on the plain path, so that neither one bad request nor a shared path fails the rest.
        log.warning("Asking %d questions one at a time after: %s", len(waiting), failed.error)
        for request in waiting.values():
            if not self.stop.is_set():
                self._answer_group([request], self._prepare([request], PLAIN), deliver)

    def _replies(self, prepared: Prepared) -> Iterator[tuple[int, Reply]]:
        is_scored = prepared.choices or prepared.spans
        room = 0 if is_scored else min(LEAST_ROOM, self._decoding(prepared.requests[0]).new_tokens)
        waiting = []
        for index in sorted(range(len(prepared.requests)), key=prepared.length):
            if self._context and prepared.length(index) + room > self._context:
                message = (
                    f"the prompt's {prepared.length(index)} tokens and {room} new ones exceed the model's context of "
                    f"{self._context}; lower --frames, --max-side or --max-new-tokens"
                )
                yield index, failure(ItemFailure("prompt too long", message))
            else:
                waiting.append(index)
        while waiting and not self.stop.is_set():
            batch, since = self._next_batch(prepared, waiting), time.perf_counter()
            try:
                for index, reply in self._run(prepared, batch):
                    waiting.remove(index)
                    yield index, replace(reply, seconds=time.perf_counter() - since)
                    since = time.perf_counter()
                self._batch_size.fitted()
                continue
            except torch.OutOfMemoryError:
                pass  # Handled below, once the traceback no longer holds the tensors.
            self._paths.frames.clear()
            torch.cuda.empty_cache()
            if len(batch) > 1:
                self._batch_size.ran_out(len(batch))
                self.notes["batch_size"] = self._batch_size.smallest
                log.warning("Out of memory. Going on for now with batches of %d.", self._batch_size.now)
            else:
                message = "one question does not fit in the GPU's memory; lower --frames or --max-side"
                yield waiting.pop(0), failure(ItemFailure("out of memory", message))

    def _next_batch(self, prepared: Prepared, waiting: list[int]) -> list[int]:
        batch = waiting[: self._batch_size.now if prepared.reuse.together else 1]
        if prepared.choices and self._device.type == "cpu":
            while len(batch) > 1 and sum(_size(prepared, index) for index in batch) > CPU_LIKELIHOOD_TOKENS:
                batch.pop()
        return batch

    def _run(self, prepared: Prepared, batch: list[int]) -> Iterator[tuple[int, Reply]]:
        if prepared.choices:
            for index, totals in self._paths.score(prepared, batch):
                yield index, Reply(loglikelihoods=totals, input_tokens=_size(prepared, index))
            return
        decoding, view = self._decoding(prepared.requests[0]), prepared.requests[0].view
        clip = self._chat.picker.pick(view.video).for_reply() if view and view.video else {}
        if prepared.spans:
            for index, per_question in self._paths.score_keys(prepared, batch):
                read = sum(prepared.questions[at]["input_ids"].shape[1] for at in prepared.spans[index])
                yield index, replace(reply_from(prepared.requests[index], per_question), input_tokens=read, **clip)
            return
        context, ends = self._context or math.inf, self._paths.ends
        limits = {index: int(min(decoding.new_tokens, context - prepared.length(index))) for index in batch}
        choosers = [chooser(decoding.temperature, decoding.seed, prepared.requests[index].draw) for index in batch]
        choosers = [ending_loops(choose, ends) for choose in choosers]
        for index, tokens in self._paths.generate(prepared, batch, choosers, min(limits.values())):
            ended = tokens[-1] in ends
            written = tokens[:-1] if ended else tokens
            if not ended and len(tokens) < limits[index]:
                continue  # A longer prompt in the batch cut this reply short, so ask it again.
            finish = "length" if not ended else "repetition" if is_looping(written) else "stop"
            count = len(written if finish == "repetition" else tokens)
            reply = Reply(self._chat.decode(written), None, finish, prepared.length(index), count)
            yield index, replace(reply, **clip)


def _size(prepared: Prepared, index: int) -> int:
    context, endings = prepared.choices[index]
    return len(context) + sum(map(len, endings))
