"""Frames that are stored as files, each decoded once although neighbouring clips overlap."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from pathlib import Path

from frame_sampling import Frame, FrameFolder
from hsri_eval.records import Picture

FRAMES_KEPT = 128
_Key = tuple[str, Path]


class StoredFrames:
    """Safe in any thread. `as_picture` is given a recording's name, a frame and its file."""

    def __init__(self, as_picture: Callable[[str, Frame, Path], Picture]) -> None:
        self._as_picture = as_picture
        self._lock = threading.Lock()
        self._recent: OrderedDict[_Key, Future[Picture | None]] = OrderedDict()

    def read(self, footage: str, source: FrameFolder, times: Sequence[float]) -> list[Picture]:
        keys = [(footage, source.files([time])[0]) for time in times]
        time_of = dict(zip(keys, times, strict=True))

        def decode(wanted: Sequence[_Key]) -> dict[_Key, Picture]:
            frames = source.read([time_of[key] for key in wanted]) if wanted else []
            return {key: self._as_picture(footage, frame, key[1]) for key, frame in zip(wanted, frames, strict=True)}

        futures, ours = self._claim(list(time_of))
        pictures = {}
        try:
            pictures = decode(ours)
        finally:
            for key in ours:
                futures[key].set_result(pictures.get(key))
        pictures |= {key: picture for key, future in futures.items() if (picture := future.result())}
        # Another clip's failure may have come from a frame that this one does not show.
        pictures |= decode([key for key in futures if key not in pictures])
        return [pictures[key] for key in keys]

    def _claim(self, keys: Sequence[_Key]) -> tuple[dict[_Key, Future[Picture | None]], list[_Key]]:
        """A future for each frame, and the frames that no other thread has begun."""
        with self._lock:
            ours = [key for key in keys if key not in self._recent]
            self._recent.update({key: Future() for key in ours})
            futures = {key: self._recent[key] for key in keys}
            for key in keys:
                self._recent.move_to_end(key)
            while len(self._recent) > FRAMES_KEPT:
                self._recent.popitem(last=False)
        return futures, ours
