"""The recordings and participants that --exclude leaves out."""

import re
from collections.abc import Sequence
from pathlib import Path

from hsri_eval.errors import InputError
from hsri_eval.files.text import read_text
from hsri_eval.process.progress import log


def participant_of(recording_id: str) -> str:
    return recording_id.partition("_")[0] or recording_id


class Exclusions:
    """Each entry is a recording or a participant, with an optional `SUBSET/` prefix, or a file of such names."""

    def __init__(self, given: Sequence[str]) -> None:
        self._sources: dict[str, str] = {}
        for entry in given:
            path = Path(entry).expanduser()
            if path.is_file():
                names = re.findall(r"[^\s,;\"'\[\]]+", re.sub(r"#.*", "", read_text(path)))
                self._sources |= dict.fromkeys(names, entry)
            else:
                self._sources[entry] = entry
        self._matched: set[str] = set()
        self.participants: dict[str, set[str]] = {}
        """Every participant of each subset, including those who are excluded."""

    def excludes(self, subset: str, recording_id: str, stated_participant: str = "") -> bool:
        participant = stated_participant or participant_of(recording_id)
        self.participants.setdefault(subset, set()).add(f"{subset}/{participant}")
        names = [prefix + name for prefix in ("", f"{subset}/") for name in (recording_id, participant)]
        matched = [name for name in names if name in self._sources]
        self._matched.update(matched)
        return bool(matched)

    def matched(self) -> tuple[str, ...]:
        """The names that excluded something. Raises for an entry that matched nothing, since it may be misspelt."""
        for entry in dict.fromkeys(self._sources.values()):
            if entry not in self._matched and entry not in map(self._sources.get, self._matched):
                raise InputError(f"--exclude {entry} is no recording or participant of this data, or file of such.")
        if unmatched := sorted(self._sources.keys() - self._matched):
            log.warning("--exclude lists %d names that this data lacks, such as %s.", len(unmatched), unmatched[0])
        return tuple(sorted(self._matched))
