"""Which files of a lab's folder hold its marks, its transcripts and its participants."""

from collections.abc import Sequence
from pathlib import Path

from hsri_eval.errors import InputError
from hsri_eval.files.rows import WORKBOOKS

ELAN_SUFFIX = ".eaf"
TRANSCRIPT_SUFFIXES = (".json", ".vtt", ".srt")
_SHEET_SUFFIXES = (".csv", ".tsv", *WORKBOOKS)


def mark_files(given: Path) -> list[Path]:
    """The files that may hold a lab's marks. A file that is given by name stands alone."""
    if not given.is_dir():
        return [given] if given.name.lower().startswith("annotations") else []
    return [*sheets(given, "annotations"), *_files(given, ("annotations", "elan"), (ELAN_SUFFIX,))]


def check_one_source(marks: Sequence[Path]) -> None:
    if len(marks) > 1 and marks[0].suffix.lower() != ELAN_SUFFIX:
        raise InputError(
            f"{marks[0].parent} has marks in both {marks[0].name} and {marks[1].name}. "
            "Give the sheet to read as --data, or move the other marks out of the folder."
        )


def sheets(folder: Path, stem: str) -> list[Path]:
    return [path for path in _files(folder, (), _SHEET_SUFFIXES) if path.stem.lower() == stem]


def transcript_files(folder: Path) -> dict[str, list[Path]]:
    """Each recording's transcripts, in the order of `TRANSCRIPT_SUFFIXES`."""
    found: dict[str, list[Path]] = {}
    for path in _files(folder, ("transcripts", "videos"), TRANSCRIPT_SUFFIXES):
        found.setdefault(path.stem, []).append(path)
    return found


def _files(folder: Path, subfolders: Sequence[str], suffixes: Sequence[str]) -> list[Path]:
    paths = [path for place in ("", *subfolders) for path in sorted((folder / place).glob("[!.]*"))]
    return [path for suffix in suffixes for path in paths if path.suffix.lower() == suffix]
