"""Read recordings from the release's parquet files, or from the authors' CSV."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from hsri_eval.benchmarks.hsri.annotations import Annotation, parse_annotation
from hsri_eval.benchmarks.hsri.transcript import Turn, parse_transcript
from hsri_eval.errors import InputError
from hsri_eval.files.cells import Row, as_number
from hsri_eval.files.rows import read_rows

SUBSETS = ("wellness_home", "wellness_dorm", "empathic")
_ANNOTATORS = ("annotations_a", "annotations_b", "annotations_c")
_COLUMNS = ("id", "transcript", *_ANNOTATORS[:2])
_SUBSET_IN_NAME = re.compile(r"(?<![a-z])(wellness[-_ ]?(?:home|dorm)|empathic)(?![a-z])")
_FRAME_NUMBER = re.compile(r"(\d+)\.\w+$")


@dataclass(frozen=True)
class Table:
    """A file of recordings. Their footage lies in one of `roots`, or comes there from a Hub `repository` and commit."""

    path: Path
    subset: str
    roots: tuple[Path, ...]
    repository: tuple[str, str] | None = None


@dataclass(frozen=True)
class Recording:
    table: Table
    id: str
    turns: tuple[Turn, ...]
    annotators: tuple[tuple[Annotation | str, ...], ...]
    """Those who marked anything. A string is the reason why an annotation cannot be used."""
    framerate: float
    frame_paths: Sequence[str]

    @property
    def name(self) -> str:
        return f"{self.table.subset}/{self.id}"

    @property
    def participant(self) -> str:
        return f"{self.table.subset}/{self.id.partition('_')[0] or self.id}"

    def frames(self) -> list[tuple[float, str]]:
        return [(int(_FRAME_NUMBER.findall(path)[0]) / self.framerate, path) for path in self.frame_paths]


def subset_in(name: str) -> str | None:
    match = _SUBSET_IN_NAME.search(name.lower())
    return match and re.sub(r"wellness[-_ ]?", "wellness_", match[1])


def read_recordings(tables: Sequence[Table]) -> Iterator[Recording]:
    seen: dict[str, str] = {}
    for table in tables:
        for row in read_rows(table.path, _COLUMNS, {"file_name": "id"}, skip=["sample_frame"]):
            recording = _recording(table, row)
            if recording.name in seen:
                raise InputError(
                    f"{row.where()}: the recording {recording.id} is also in {seen[recording.name]}. "
                    "Remove one, or give each --data its own --subset."
                )
            seen[recording.name] = row.where()
            yield recording


def _recording(table: Table, row: Row) -> Recording:
    name, paths = row.name("id"), row.sequence("frame_paths")
    _check_inside(name, row.where("ID"))
    for path in paths:
        if not isinstance(path, str) or not _FRAME_NUMBER.search(path):
            raise InputError(f"{row.where('frame_paths')}: {path!r} is not named by its number, as in ID/0013.png.")
        if ".." in path or ":" in path or path[0] in "/\\":
            _check_inside(path, row.where("frame_paths"))
    if paths and not row.has("framerate"):
        raise InputError(f"{row.where('framerate')} is missing, and the frames' times depend on it.")
    framerate = as_number(row.cells["framerate"], row.where("framerate")) if row.has("framerate") else 15.0
    if framerate <= 0:
        raise InputError(f"{row.where('framerate')} should be above 0, not {framerate:g}.")
    annotators = (
        tuple(
            parse_annotation(mark, row.where(f"{column}[{index}]")) for index, mark in enumerate(row.sequence(column))
        )
        for column in _ANNOTATORS
    )
    turns = parse_transcript(row.text("transcript"), row.where("transcript"))
    return Recording(table, name, turns, tuple(filter(None, annotators)), framerate, paths)


def _check_inside(path: str, where: str) -> None:
    """The path is judged as written, because the Hub's cache is made of symbolic links that lead elsewhere."""
    pure = PurePosixPath(path.replace("\\", "/"))
    if pure.is_absolute() or ".." in pure.parts or re.match(r"[A-Za-z]:", path):
        raise InputError(f"{where}: {path!r} leaves the dataset's folder. Write it relative to that folder.")
