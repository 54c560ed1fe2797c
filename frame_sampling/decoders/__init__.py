"""The libraries that turn a video's packets into pictures. decord and OpenCV are imported only when chosen."""

from frame_sampling.decoders.checked import CheckedDecoder, Reader, decoder_error
from frame_sampling.decoders.pyav import PyAVDecoder
from frame_sampling.geometry import Geometry
from frame_sampling.probe import Probe
from frame_sampling.timeline import Timeline

Decoder = PyAVDecoder | CheckedDecoder


def open_decoder(name: str, probe: Probe, timeline: Timeline, geometry: Geometry) -> Decoder:
    if name == "pyav":
        return PyAVDecoder(probe, timeline, geometry)
    if probe.pieces:
        raise decoder_error(name, probe, "mistimes an edit list such as this one")
    return CheckedDecoder(name, _open_reader(name, probe, timeline), probe, timeline, geometry)


def _open_reader(name: str, probe: Probe, timeline: Timeline) -> Reader:
    try:
        if name == "decord":
            from frame_sampling.decoders.decord import DecordReader

            return DecordReader(probe, timeline)
        from frame_sampling.decoders.opencv import OpenCVReader

        return OpenCVReader(probe, timeline)
    except (ImportError, OSError) as error:
        raise decoder_error(name, probe, f"cannot be loaded: {error}") from error
