"""What one file's reading left out, and the judgement of whether that is damage or a file that we misread."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

from hsri_eval.benchmarks.base import Fault
from hsri_eval.errors import InputError

Part = Literal["recordings", "annotations", "turns", "entries"]
COMMON_SHARE = 0.1
COMMON_COUNT = 5


class Damaged(InputError):
    """One part cannot be used. `reason` follows the part's name, as in "turns with no time"."""

    def __init__(self, reason: str, place: str) -> None:
        super().__init__(place)
        self.reason = reason


class Ledger:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.faults: list[Fault] = []
        self.met: Counter[Part] = Counter()
        self._lost: dict[Part, list[Fault]] = defaultdict(list)
        self._strangers: dict[tuple[Part, str, str], list[int]] = defaultdict(list)
        self._costly: set[str] = set()

    @contextmanager
    def reading(self, part: Part) -> Iterator[None]:
        """Count a part, and leave it out if the block cannot read it."""
        self.met[part] += 1
        try:
            yield
        except InputError as error:
            self.leave_out(part, error.reason if isinstance(error, Damaged) else "that cannot be read", str(error))

    def leave_out(self, part: Part, reason: str, place: str) -> None:
        self._lost[part].append(Fault(f"{part} {reason}", place))
        self.faults.append(self._lost[part][-1])

    def stranger(self, part: Part, kind: str, name: str, *, costly: bool = True) -> None:
        """Note an unknown name in the recording that is being read. An attribute that is not ticked costs nothing."""
        self._strangers[part, kind, name].append(self.met["recordings"])
        if costly:
            self._costly.add(name)

    def check(self) -> None:
        for (part, kind, name), recordings in self._strangers.items():
            # Leaving out every use of a common name would bias the scores, where a stray one only thins the data.
            is_common = len(recordings) >= max(COMMON_COUNT, COMMON_SHARE * self.met[part])
            is_spread = len(set(recordings)) > 1 or self.met["recordings"] <= 1
            if is_common and is_spread and name in self._costly:
                raise InputError(
                    f"{self.path}: {len(recordings):,} of {self.met[part]:,} {part} have the unknown {kind} {name!r}. "
                    f"{rename_advice(kind, name)}"
                )
        for part, lost in self._lost.items():
            if 2 * len(lost) > self.met[part]:
                raise InputError(f"{lost[0].place} Of the file's {self.met[part]:,} {part}, {len(lost):,} are damaged.")


def rename_advice(kind: str, name: str) -> str:
    example = {"speaker": "User B", "attribute": "Emotions", "source": "Verbal"}[kind]
    return f'Say which {kind} it is, as in --rename "{name}={example}".'
