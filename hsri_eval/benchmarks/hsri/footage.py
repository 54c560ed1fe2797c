"""A recording's pictures: a lab's own video file if there is one, and otherwise the release's frames."""

from collections.abc import Iterable
from pathlib import Path

from frame_sampling import VIDEO_SUFFIXES, Frame, FrameError, FrameFolder, Source, open_source
from hsri_eval.benchmarks.hsri.release import Recording
from hsri_eval.errors import InputError
from hsri_eval.files.digests import digest, quick_digest
from hsri_eval.settings import Settings


class _HubFrames(FrameFolder):
    """Downloads the frames that each read needs."""

    def __init__(self, recording: Recording, repository: str, commit: str, max_side: int | None) -> None:
        self._snapshot = recording.table.roots[0]
        self._origin = (repository, commit)
        frames = [(time, self._snapshot / path) for time, path in recording.frames()]
        super().__init__(frames, name=recording.name, fps=recording.framerate, max_side=max_side)

    def read(self, times: Iterable[float]) -> list[Frame]:
        from hsri_eval.benchmarks.hsri.hub import download

        times = list(times)
        try:
            download(*self._origin, [path.relative_to(self._snapshot).as_posix() for path in self.files(times)])
        except InputError:
            raise
        except Exception as error:  # The Hub's client lets its HTTP library's errors through.
            raise FrameError(f"{self.name}: cannot download its frames: {error}") from None
        return super().read(times)


def open_footage(recording: Recording, settings: Settings) -> Source:
    if video := _video(recording):
        return open_source(video, decoder=settings.decoder, max_side=settings.max_side)
    if not recording.frame_paths:
        raise FrameError(f"{recording.name} lists no frames, and there is no {recording.id}.mp4 or other video for it")
    if recording.table.repository:
        return _HubFrames(recording, *recording.table.repository, settings.max_side)
    root = _frames_root(recording)
    frames = [(time, root / path) for time, path in recording.frames()]
    return FrameFolder(frames, name=recording.name, fps=recording.framerate, max_side=settings.max_side)


def footage_digest(recording: Recording) -> str:
    if video := _video(recording):
        return quick_digest(video)[:16]
    return digest([str(recording.framerate), *recording.frame_paths, *_frame_versions(recording)])[:16]


def _frame_versions(recording: Recording) -> list[str]:
    if recording.table.repository:
        return list(recording.table.repository)
    root = _frames_root(recording)
    return [str(path.stat().st_size) for name in recording.frame_paths if (path := root / name).is_file()]


def _video(recording: Recording) -> Path | None:
    if recording.table.repository:
        return None
    stem = (
        recording.id.removesuffix(Path(recording.id).suffix)
        if Path(recording.id).suffix in VIDEO_SUFFIXES
        else recording.id
    )
    for folder in (folder for root in recording.table.roots for folder in (root, root / "videos")):
        for suffix in sorted(VIDEO_SUFFIXES, key=lambda suffix: (suffix != ".mp4", suffix)):
            for path in (folder / (stem + suffix), folder / (stem + suffix.upper())):
                if path.is_file():
                    return path
    return None


def _frames_root(recording: Recording) -> Path:
    roots, first = recording.table.roots, Path(next(iter(recording.frame_paths), ""))
    return next(
        (root for root in roots if (root / first).exists() or (first.parent.name and (root / first.parent).is_dir())),
        roots[-1],
    )
