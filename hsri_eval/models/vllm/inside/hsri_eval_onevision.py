"""vLLM's workers import this for LLaVA-OneVision, where videos of two lengths in one step would crash them."""

from typing import Any

from vllm.model_executor.models.llava_onevision import LlavaOnevisionForConditionalGeneration

_embed = LlavaOnevisionForConditionalGeneration._process_video_pixels


def _a_row_for_each_token(self: Any, inputs: Any) -> list[Any]:
    return [video.flatten(0, -2) for video in _embed(self, inputs)]


LlavaOnevisionForConditionalGeneration._process_video_pixels = _a_row_for_each_token


class Extension:
    """--worker-extension-cls has to name a class."""
