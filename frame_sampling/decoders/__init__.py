"""The libraries that turn a video's packets into pictures. Each is imported only when it is chosen."""

from collections.abc import Sequence
from importlib import import_module
from typing import Protocol

from PIL import Image

from frame_sampling.geometry import Geometry
from frame_sampling.probe import Probe
from frame_sampling.records import FrameError
from frame_sampling.timeline import Timeline

_CLASSES = {"pyav": "PyAVDecoder", "decord": "DecordDecoder", "opencv": "OpenCVDecoder"}
DECODERS = tuple(_CLASSES)


class Decoder(Protocol):
    def images(self, indices: Sequence[int]) -> list[Image.Image]:
        """The pictures, as shown, of these frames of the timeline, whose indices are distinct and rising."""

    def close(self) -> None: ...


def open_decoder(name: str, probe: Probe, timeline: Timeline, geometry: Geometry) -> Decoder:
    try:
        module = import_module(f"{__name__}.{name}")
    except (ImportError, OSError) as error:
        raise FrameError(f"{probe.path}: {name} cannot be loaded ({error}); use the pyav decoder") from error
    decoder: Decoder = getattr(module, _CLASSES[name])(probe, timeline, geometry)
    return decoder
