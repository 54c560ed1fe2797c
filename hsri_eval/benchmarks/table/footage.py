"""A row's footage: a video file, a folder of frames, or several of them in turn."""

from collections.abc import Iterable, Sequence
from contextlib import ExitStack

from frame_sampling import FrameError, Playlist, Source, open_series, open_source, series_files
from hsri_eval.benchmarks.table.media import Media, without_suffix
from hsri_eval.errors import InputError
from hsri_eval.files.digests import digest, quick_digest
from hsri_eval.records import Clip, Item, Prompt
from hsri_eval.settings.flat import Settings
from hsri_eval.settings.parts import AUTHORS_FRAMES, DEFAULT_FRAMES

_THEN = " + "


class Footage:
    """Opens the footage that rows name. `folder_fps` is the rate of any folder of frames, if the user stated it."""

    def __init__(self, media: Media, folder_fps: float | None) -> None:
        if folder_fps == 0:
            raise InputError("--folder-fps must be above 0.")
        self._media, self._folder_fps = media, folder_fps
        self._videos: dict[str, Sequence[str]] = {}
        self.without_rate: set[str] = set()
        """The footage that has a folder of frames whose rate is unknown, and so has no real times."""

    def add(self, videos: Sequence[str]) -> str:
        """The name under which these videos are opened."""
        name = _THEN.join(videos)
        if name not in self._videos:
            self._videos[name] = videos
            if any(map(self._lacks_rate, videos)):
                self.without_rate.add(name)
        return name

    def _lacks_rate(self, video: str) -> bool:
        return self._folder_fps is None and self._media.is_frame_folder(video)

    def open(self, name: str, decoder: str, max_side: int | None) -> Source:
        with ExitStack() as opened:
            videos = self._videos.get(name, [name])
            sources = [opened.enter_context(self._open_one(video, decoder, max_side)) for video in videos]
            opened.pop_all()
        return Playlist(sources) if sources[1:] else sources[0]

    def _open_one(self, video: str, decoder: str, max_side: int | None) -> Source:
        path = self._media.video(video)
        if path.is_dir():
            return open_series(path, fps=self._folder_fps, max_side=max_side)
        return open_source(path, decoder=decoder, max_side=max_side)

    def duration(self, video: str) -> float | None:
        """A video's seconds, or None if it has no rate or cannot be opened. Its frames are then never shown."""
        if self._lacks_rate(video):
            return None
        try:
            with self._open_one(video, "pyav", max_side=1) as source:
                return source.duration
        except FrameError:
            return None

    def digest(self, name: str) -> str:
        try:
            digests = [*map(self._digest_one, self._videos.get(name, [name]))]
        except (FrameError, OSError):
            return ""  # Its items fail when their frames are read.
        return (digest(digests) if digests[1:] else digests[0])[:16]

    def _digest_one(self, video: str) -> str:
        path = self._media.video(video)
        if not path.is_dir():
            return quick_digest(path)
        sizes = (f"{file.name} {file.stat().st_size}" for file in series_files(path).values())
        return digest([str(self._folder_fps), *sizes])

    def check_can_show(self, item: Item, prompt: Prompt, settings: Settings) -> None:
        """Refuse settings that need times which the footage lacks, or that would leave out one of its videos."""
        if item.footage in self.without_rate and (use := _use_of_times(item, prompt, settings)):
            raise InputError(
                f"{item.footage}: a folder of frames does not say how many it has for each second, which {use} "
                "needs. State that with --folder-fps N."
            )
        count = len(self._videos.get(item.footage, ()))
        if count < 2:
            return
        if settings.video:
            raise InputError(
                f"The item {item.id} has {count} videos, and in one raw clip the model could miss a short one, and "
                "could not tell where each ends. Use --frames or --fps."
            )
        if (most := _most_frames(settings)) is not None and most < count:
            raise InputError(f"The item {item.id} has {count} videos, so it needs at least {count} frames, not {most}.")


def _use_of_times(item: Item, prompt: Prompt, settings: Settings) -> str | None:
    uses = {
        "a row's start or end": item.clip != Clip(),
        "--fps": settings.fps is not None or settings.sampler == "rate",
        "--video": settings.video,
        "placing its subtitles": bool(item.lines),
        "a frame's time in the prompt": "{time" in prompt.frame_label,
    }
    return next((use for use, is_used in uses.items() if is_used), None)


def _most_frames(settings: Settings) -> int | None:
    if settings.sampler == "rate" or settings.fps is not None:
        return settings.max_frames
    return settings.frames or (AUTHORS_FRAMES if settings.sampler == "authors" else DEFAULT_FRAMES)


def group_name(videos: Iterable[str]) -> str:
    return _THEN.join(map(without_suffix, videos))


def clusters(videos_of_rows: Iterable[Sequence[str]]) -> dict[str, str]:
    """The cluster of each video. Rows that share a video are not independent, so a row joins its videos' clusters."""
    members: dict[str, set[str]] = {}
    for videos in videos_of_rows:
        found = [members.setdefault(name, {name}) for name in map(without_suffix, videos)]
        for smaller in found[1:]:
            larger = members[without_suffix(videos[0])]
            if smaller is not larger:
                larger |= smaller
                members.update(dict.fromkeys(smaller, larger))
    names: dict[str, str] = {}
    for video, cluster in members.items():
        if video not in names:
            names.update(dict.fromkeys(cluster, min(cluster)))
    return names
