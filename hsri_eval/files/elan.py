"""The tiers of an ELAN file, with a time for every annotation, including those that borrow their parent's."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from typing import Any
from urllib.parse import unquote

from hsri_eval.errors import InputError


@dataclass(frozen=True, slots=True)
class Entry:
    """One annotation, in seconds on ELAN's timeline. `anchor` names the annotation whose times it has.

    A subdivision that was never aligned has the nearest times around it, and is not `is_aligned`.
    """

    start: float
    end: float
    text: str
    anchor: str
    is_aligned: bool


@dataclass(frozen=True)
class Tier:
    name: str
    parent: str
    annotator: str
    entries: tuple[Entry, ...]


@dataclass(frozen=True)
class Media:
    """A linked file. `offset` is the second of that file at which ELAN's timeline starts."""

    stem: str
    is_video: bool
    offset: float


@dataclass(frozen=True)
class ElanFile:
    path: Path
    tiers: Mapping[str, Tier]
    media: tuple[Media, ...]


def read_elan(path: Path) -> ElanFile:
    from pympi import Eaf

    try:
        document = Eaf(path, suppress_version_warning=True)
        tiers = {name: _tier(document, name) for name in document.tiers}
        return ElanFile(path, tiers, tuple(map(_media, document.media_descriptors)))
    except Exception as error:  # pympi raises plain exceptions.
        cause = error.__context__ or error
        raise InputError(f"{path} cannot be read as an ELAN file: {cause}. Open it in ELAN and save it.") from None


def _media(descriptor: Mapping[str, str]) -> Media:
    # A Windows path takes either kind of slash.
    stem = PureWindowsPath(unquote(descriptor.get("MEDIA_URL", ""))).stem
    is_video = not descriptor.get("MIME_TYPE", "").startswith("audio")
    return Media(stem, is_video, int(descriptor.get("TIME_ORIGIN", 0)) / 1000)


def _tier(document: Any, name: str) -> Tier:
    aligned, referring, attributes, _ = document.tiers[name]
    texts = {key: fields[2] for key, fields in aligned.items()} | {key: fields[1] for key, fields in referring.items()}
    entries = tuple(_entry(document, key, text.strip()) for key, text in texts.items())
    return Tier(name, attributes.get("PARENT_REF", ""), attributes.get("ANNOTATOR", ""), entries)


def _entry(document: Any, key: str, text: str) -> Entry:
    aligned, referring, *_ = document.tiers[document.annotations[key]]
    if key in referring:
        return _entry(document, referring[key][0], text)

    def seconds(slot: str, side: int) -> float:
        """A slot with no time takes that of the next slot outwards. `side` is 0 for a start and 1 for an end."""
        if document.timeslots[slot] is None:
            return seconds({slots[1 - side]: slots[side] for slots in aligned.values()}[slot], side)
        return float(document.timeslots[slot] / 1000)

    start, end = aligned[key][:2]
    is_aligned = None not in (document.timeslots[start], document.timeslots[end])
    return Entry(seconds(start, 0), seconds(end, 1), text, key, is_aligned)
