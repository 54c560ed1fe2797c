"""Read a window of a video file or frame folder, as the exact frames on screen or as a raw clip."""

from frame_sampling.clip import clip_times, encode_clip
from frame_sampling.folder import IMAGE_SUFFIXES, FrameFolder, read_picture
from frame_sampling.formats import DECODERS, VIDEO_SUFFIXES
from frame_sampling.geometry import MAX_SIDE
from frame_sampling.opening import open_source
from frame_sampling.playlist import Playlist
from frame_sampling.png import StoredPng
from frame_sampling.records import Frame, FrameError, Sample, Window
from frame_sampling.samplers import Sampler, sample
from frame_sampling.saving import save_frames
from frame_sampling.series import open_series, series_files
from frame_sampling.sheet import contact_sheet
from frame_sampling.source import MAX_FRAMES, Source

__all__ = [
    "DECODERS",
    "IMAGE_SUFFIXES",
    "MAX_FRAMES",
    "MAX_SIDE",
    "VIDEO_SUFFIXES",
    "Frame",
    "FrameError",
    "FrameFolder",
    "Playlist",
    "Sample",
    "Sampler",
    "Source",
    "StoredPng",
    "Window",
    "clip_times",
    "contact_sheet",
    "encode_clip",
    "open_series",
    "open_source",
    "read_picture",
    "sample",
    "save_frames",
    "series_files",
]
