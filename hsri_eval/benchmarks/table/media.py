"""The videos, subtitle files and pictures that a table's rows name."""

import os
import re
from collections.abc import Collection, Iterable, Sequence
from functools import cached_property
from pathlib import Path, PurePosixPath

from frame_sampling import IMAGE_SUFFIXES, VIDEO_SUFFIXES, FrameError
from hsri_eval.errors import InputError
from hsri_eval.files.subtitles import JSON_SUFFIX, SUBTITLE_SUFFIXES
from hsri_eval.records import grouped

_SUFFIXES = {*VIDEO_SUFFIXES, *SUBTITLE_SUFFIXES}
_USUAL_FOLDERS = ("videos", "video", "subtitles", "subtitle", "images", "image")
_LANGUAGE = re.compile(r"\.[a-z]{2,3}(?:[-_]\w+)*$")
"""As in NAME.en.vtt and NAME.en-US.srt."""
_ARCHIVE = re.compile(r"\.(zip|7z|rar|tar|tgz)(\.[\w.-]+)?$", re.IGNORECASE)
"""With the suffixes of compressed and split archives, as in NAME.tar.gz and NAME.tar.part.aa."""


def _as_path(name: str) -> PurePosixPath:
    return PurePosixPath(name.replace("\\", "/"))


def without_suffix(name: str) -> str:
    path = _as_path(name)
    return str(path.with_suffix("") if path.suffix.lower() in _SUFFIXES else path)


def in_folder(folder: str, name: str) -> str:
    """The path of `name` in `folder`, unless `name` already starts with that folder."""
    return (
        name
        if not folder or _as_path(name).is_relative_to(_as_path(folder))
        else str(_as_path(folder) / _as_path(name))
    )


def _suffix(name: str) -> str:
    return os.path.splitext(name)[1].lower()  # noqa: PTH122 - A Path is too slow for a million frames.


def _walk(root: Path) -> dict[Path, list[str]]:
    return {Path(folder): names for folder, _, names in os.walk(root, followlinks=True)}


class _Files:
    """The files of some folders. Of several that a name fits, those at that very path in `roots` are preferred."""

    def __init__(self, listing: dict[Path, list[str]], roots: Sequence[Path]) -> None:
        self._listing, self.roots = listing, roots
        self._by_stem = grouped(self.with_suffix(_SUFFIXES), lambda path: path.stem)

    def with_suffix(self, suffixes: Collection[str]) -> Iterable[Path]:
        return (folder / name for folder, names in self._listing.items() for name in names if _suffix(name) in suffixes)

    def _best(self, paths: Iterable[Path], wanted: PurePosixPath, *, has_suffix: bool) -> list[Path]:
        names = {path: path if has_suffix else path.with_suffix("") for path in sorted(paths)}
        found = [path for path, name in names.items() if name.absolute().parts[-len(wanted.parts) :] == wanted.parts]
        for folders in ([""], _USUAL_FOLDERS):
            places = {root / folder / wanted for root in self.roots for folder in folders} if found[1:] else ()
            if exact := [path for path in found if names[path] in places]:
                return exact
        return found

    def by_stem(self, name: str, suffixes: Collection[str]) -> list[Path]:
        """The files with one of these suffixes that `name` names. Its own suffix is preferred, but can differ."""
        wanted = PurePosixPath(without_suffix(name))
        paths = [path for path in self._by_stem.get(wanted.name, ()) if path.suffix.lower() in suffixes]
        same_suffix = [path for path in paths if path.suffix == Path(name).suffix]
        return self._best(same_suffix, wanted, has_suffix=False) or self._best(paths, wanted, has_suffix=False)

    def namesakes(self, name: str) -> list[Path]:
        """The videos that have this name, in any folder."""
        files = self._by_stem.get(PurePosixPath(without_suffix(name)).name, ())
        videos = [path for path in files if path.suffix.lower() in VIDEO_SUFFIXES]
        return sorted([*videos, *self._frame_folders.get(_as_path(name).name, ())])

    def by_name(self, name: str) -> list[Path]:
        """The pictures or JSON files that `name` names, with its suffix."""
        wanted = _as_path(name)
        paths = (folder / wanted.name for folder in self._folders_of.get(wanted.name, ()))
        return self._best(paths, wanted, has_suffix=True)

    def frame_folders(self, name: str) -> list[Path]:
        wanted = _as_path(name)
        return self._best(self._frame_folders.get(wanted.name, ()), wanted, has_suffix=True)

    @cached_property
    def _folders_of(self) -> dict[str, list[Path]]:
        folders: dict[str, list[Path]] = {}
        for folder, names in self._listing.items():
            for name in names:
                if _suffix(name) in (*IMAGE_SUFFIXES, ".gif", JSON_SUFFIX):
                    folders.setdefault(name, []).append(folder)
        return folders

    @cached_property
    def _frame_folders(self) -> dict[str, list[Path]]:
        folders = (
            folder for folder, names in self._listing.items() if any(_suffix(n) in IMAGE_SUFFIXES for n in names)
        )
        return grouped((folder for folder in folders if folder not in self.roots), lambda folder: folder.name)

    @cached_property
    def archives(self) -> list[Path]:
        listed = self._listing.items()
        paths = (folder / name for folder, names in listed for name in names if _ARCHIVE.search(name))
        return sorted(path for path in paths if path.suffix.lower() not in _SUFFIXES)


class Media:
    """Finds files at any depth in --footage, or else beside the tables and in videos/, subtitles/ and images/ there.

    A row can name no other file, so an untrusted table cannot have a private file sent to a model.
    """

    def __init__(self, footage: str | None, tables: Sequence[Path], *, may_be_flat: bool = False) -> None:
        """With `may_be_flat`, a video that is not in its own folder can lie directly in --footage."""
        if footage and not Path(footage).is_dir():
            advice = " Unpack it, and name the folder that this makes." if _ARCHIVE.search(footage) else ""
            raise InputError(f"--footage {footage} is not a folder.{advice}")
        self._tables, self._may_be_flat = tables, may_be_flat
        self._footage = _Files(_walk(Path(footage)), [Path(footage)]) if footage else self._beside_tables
        with_language = (path for path in self._footage.with_suffix(SUBTITLE_SUFFIXES) if _LANGUAGE.search(path.stem))
        self._by_stem_without_language = grouped(with_language, lambda path: _LANGUAGE.sub("", path.stem))

    @cached_property
    def _beside_tables(self) -> _Files:
        roots = list(dict.fromkeys(table.parent for table in self._tables))
        listing = {root: [path.name for path in root.glob("*") if not path.is_dir()] for root in roots}
        for root in roots:
            for folder in _USUAL_FOLDERS:
                listing |= _walk(root / folder)
        return _Files(listing, roots)

    def advice(self) -> str:
        """What to do about a file that is missing."""
        archives = [path for path in self._footage.archives if path not in self._tables]
        if not archives:
            return "If it lies elsewhere, pass --footage."
        others = f" or one of {len(archives) - 1:,} other archives" if archives[1:] else ""
        return f"If it is in {archives[0]}{others}, unpack that first, into a folder that you pass as --footage."

    def _videos(self, name: str) -> list[Path]:
        found = self._footage.by_stem(name, VIDEO_SUFFIXES) or self._footage.frame_folders(name)
        if found or not self._may_be_flat:
            return found
        namesakes = self._footage.by_stem(_as_path(name).name, VIDEO_SUFFIXES)
        return [path for path in namesakes if path.parent in self._footage.roots]

    def is_frame_folder(self, name: str) -> bool:
        return not self._footage.by_stem(name, VIDEO_SUFFIXES) and bool(self._footage.frame_folders(name))

    def has_namesakes(self, name: str) -> bool:
        """Whether a video in another folder has the same name as this one."""
        return any(path not in self._videos(name) for path in self._footage.namesakes(name))

    def video(self, name: str) -> Path:
        """A video file, or else a folder of frames that has exactly this name."""
        if found := self._videos(name):
            return _only(name, found)
        advice = self.advice()
        if namesakes := self._footage.namesakes(name):
            advice += f" {namesakes[0]} has its name, but is in another folder than the row's `video` or `prefix` says."
        raise FrameError(f"{name}: {self._footage.roots[0]} has no such video. {advice}")

    def picture(self, name: str) -> Path:
        if found := self._footage.by_name(name) or self._beside_tables.by_name(name):
            return _only(name, found)
        raise FrameError(f"{name}: {self._footage.roots[0]} has no such picture. {self.advice()}")

    def subtitles(self, name: str) -> Path | None:
        """The subtitle file for `name`, which names either that file or its video.

        JSON is found only by its own name, since a JSON file that is named after a video can hold anything.
        """
        if _suffix(name) == JSON_SUFFIX:
            found = self._footage.by_name(name) or self._beside_tables.by_name(name)
        else:
            found = self._footage.by_stem(name, SUBTITLE_SUFFIXES) or self._translated(name)
        if not found and _suffix(name) in SUBTITLE_SUFFIXES:
            found = self._beside_tables.by_stem(name, SUBTITLE_SUFFIXES)
        if len({path.stem for path in found}) == 1:
            found = [path for path in found if path.suffix.lower() == ".srt"] or found
        if len(found) > 1:
            raise InputError(f"The subtitles of {name} could be {found[0]} or {found[1]}. Name one in `transcript`.")
        return found[0] if found else None

    def _translated(self, name: str) -> list[Path]:
        wanted = PurePosixPath(without_suffix(name))
        folders = wanted.parts[:-1]
        paths = sorted(self._by_stem_without_language.get(wanted.name, ()))
        return [path for path in paths if not folders or path.parent.parts[-len(folders) :] == folders]


def _only(name: str, found: Sequence[Path]) -> Path:
    if len(found) > 1:
        raise FrameError(f"{name} could be {found[0]} or {found[1]}. Give more of its path in the table.")
    return found[0]
