"""Turn an ELAN file's tiers into the rows that a sheet of marks would have."""

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass

from hsri_eval.benchmarks.hsri.lab.marks import PLURALS, says_error
from hsri_eval.benchmarks.hsri.names import Names, plain
from hsri_eval.errors import InputError
from hsri_eval.files.cells import Row, composed
from hsri_eval.files.elan import ElanFile, Entry, Tier

_SEPARATORS = {"attribute": ";", "source": ";", "rationale": " ", "correction": " "}
"""The fields beside `error`, and what joins a field's annotations when one mark has several."""


@dataclass(frozen=True)
class _Role:
    """The field that a tier holds, and its annotator if the tier names one."""

    field: str
    annotator: str


def recording_of(file: ElanFile, recordings: Collection[str]) -> str:
    """The recording with the file's name, or else the linked one, since each annotator may keep a file."""
    linked = {media.stem for media in file.media if media.stem in recordings}
    return linked.pop() if file.path.stem not in recordings and len(linked) == 1 else file.path.stem


def unread_tiers(file: ElanFile, names: Names) -> list[str]:
    unread = (tier for tier in file.tiers.values() if tier.entries and not _role(tier, names))
    return [tier.name for tier in unread if names.renames(tier.name)]


def mark_rows(file: ElanFile, recording: str, names: Names) -> Iterator[Row | InputError]:
    """A row for each annotation of an error tier, and an error for each other annotation that belongs to no row."""
    roles = {name: role for name, tier in file.tiers.items() if (role := _role(tier, names))}
    marks = _marks_by_annotator(file, roles)
    fields: dict[tuple[str, Entry], dict[str, list[str]]] = {}
    for name, role in roles.items():
        entries = [entry for entry in file.tiers[name].entries if entry.text]
        if role.field == "error" or not entries:
            continue
        annotator = _owner(file, name, roles, marks)
        for entry in sorted(entries, key=lambda entry: entry.start):
            if mark := _mark_of(entry, marks[annotator]):
                fields.setdefault((annotator, mark), {}).setdefault(role.field, []).append(entry.text)
            else:
                yield InputError(f"{file.path}, tier {name!r} at {entry.start:g} s is in no mark of the error tier.")
    offset = _offset(file, recording)
    for annotator, entries in marks.items():
        for mark in entries:
            texts = fields.get((annotator, mark), {})
            cells = {"recording": recording, "annotator": annotator or file.path.stem, "error": mark.text}
            cells |= {field: _SEPARATORS[field].join(parts) for field, parts in texts.items()}
            times = {"start": mark.start + offset, "end": mark.end + offset} if mark.is_aligned else {}
            yield Row(file.path, f"the mark by {cells['annotator']} at {mark.start:g} s", {**cells, **times})


def _role(tier: Tier, names: Names) -> _Role | None:
    """A tier's name holds a field, and the rest of it names the annotator: error@Ann, Ann_error or error (Ann)."""
    renamed = names.renames(tier.name)
    words = re.findall(r"[^\W\d_]+|\d+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", composed(renamed)))
    words = [plain(names.renames(word) if renamed == tier.name else word) for word in words]
    words = [PLURALS.get(word, word) for word in words]
    fields = [field for field in (*_SEPARATORS, "error") if field in words]
    rest = "".join(word for word in words if word not in (*fields, "social"))
    return _Role(fields[0], rest or plain(tier.annotator)) if fields else None


def _marks_by_annotator(file: ElanFile, roles: Mapping[str, _Role]) -> dict[str, list[Entry]]:
    marks: dict[str, list[Entry]] = {}
    for name, role in roles.items():
        entries = file.tiers[name].entries
        if role.field != "error":
            continue
        if entries and all(says_error(entry.text) is None for entry in entries):
            raise InputError(
                f"{file.path}: the tier {name!r} should hold yes or no, not {entries[0].text[:40]!r}. "
                f'If it is no tier of marks, ignore it with --rename "{name}=".'
            )
        marks.setdefault(role.annotator, []).extend(entries)
    if not marks:
        raise InputError(
            f"{file.path} has no tier such as error@Ann. Its tiers are: {', '.join(file.tiers)}. "
            'Say which holds an annotator\'s yes or no, as in --rename "TIER=error@Ann".'
        )
    return marks


def _owner(file: ElanFile, name: str, roles: Mapping[str, _Role], annotators: Collection[str]) -> str:
    """The annotator that a tier names, or else that of the nearest tier on which it depends."""
    tier = file.tiers.get(name)
    for _ in file.tiers:
        if tier and tier.name in roles and roles[tier.name].annotator in annotators:
            return roles[tier.name].annotator
        tier = tier and file.tiers.get(tier.parent)
    if len(annotators) == 1 and not roles[name].annotator:
        return next(iter(annotators))
    raise InputError(
        f"{file.path}: the tier {name!r} belongs to no annotator who has an error tier. Say whose it is, as in "
        f'--rename "{name}={roles[name].field}@{max(annotators) or "Ann"}", or ignore it with --rename "{name}=".'
    )


def _mark_of(entry: Entry, marks: list[Entry]) -> Entry | None:
    """The mark with the same anchor, or else the one that it overlaps most: independent tiers are aligned by hand."""

    def overlap(mark: Entry) -> float:
        return min(mark.end, entry.end) - max(mark.start, entry.start)

    near = [mark for mark in marks if mark.anchor == entry.anchor or overlap(mark) > 0]
    return max(near, key=lambda mark: (mark.anchor == entry.anchor, overlap(mark)), default=None)


def _offset(file: ElanFile, recording: str) -> float:
    videos = [media for media in file.media if media.is_video] or file.media
    offsets = {media.offset for media in [media for media in videos if media.stem == recording] or videos}
    if len(offsets) > 1:
        raise InputError(
            f"{file.path} links files with different offsets, and none alone is called {recording}. "
            "In ELAN, link the video that is in this folder."
        )
    return max(offsets, default=0)
