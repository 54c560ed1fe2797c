"""The axis of training: checkpoints, in the order of the step in their names."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from hsri_eval.records import grouped
from hsri_eval.settings.flat import Settings
from hsri_eval.sweeps.axes import Axis, Stop

CHECKPOINT_SETTINGS = ("model", "adapter", "revision")
# A number counts only after one of these words. Any other may be a size, a version, a rank or a seed.
_PROGRESS = re.compile(
    r"(?<![a-z])(?P<word>checkpoint|ckpt|steps?|iter(?:ation)?|epoch)[-_=]?(?P<number>\d+(?:\.\d+)?)(?P<thousands>k?)"
    r"(?:-tokens\d+[bt])?(?![a-z\d])",
    re.IGNORECASE,
)
_STEPS, _EPOCHS = ("step", "steps"), ("epoch", "epochs")


@dataclass(frozen=True)
class CheckpointAxis(Axis):
    """`name` is the setting that names the checkpoint."""

    def _progress(self, settings: Settings) -> re.Match[str] | None:
        """The last count in the name that is in this axis's unit. An earlier one belongs to a parent folder."""
        found = _PROGRESS.finditer(getattr(settings, self.name) or "")
        in_unit = [match for match in found if (match["word"].lower() == "epoch") == (self.unit == _EPOCHS)]
        return in_unit[-1] if in_unit else None

    def is_base(self, settings: Settings) -> bool:
        """The model without an adapter, from which every curve of adapters starts."""
        return self.name == "adapter" and not settings.adapter

    def stop(self, settings: Settings) -> Stop:
        if self.is_base(settings):
            return Stop("base", -1, "the base model")
        if (match := self._progress(settings)) is None:
            return Stop(f"no {self.unit[0]}", None, f"a name with no {self.unit[0]}")
        count = float(match["number"]) * (1000 if match["thousands"] else 1)
        return Stop(f"{count:.12g}", count)

    def training_run(self, settings: Settings) -> str | None:
        """The name with a * for its step. Checkpoints that share it are on one curve."""
        name: str | None = getattr(settings, self.name)
        if not name or (match := self._progress(settings)) is None:
            return name
        # The part of a path that holds the step may hold the epoch too.
        start = name.rfind("/", 0, match.start()) + 1
        return name[:start] + without_step(name[start:])


def without_step(name: str) -> str:
    return _PROGRESS.sub(lambda found: name[found.start() : found.start("number")] + "*", name)


def checkpoint_axis(name: str, runs: Sequence[Settings]) -> CheckpointAxis | None:
    """None unless two of the runs have names that differ in nothing but their step, or else their epoch."""
    for title, unit in (("training step", _STEPS), ("epoch", _EPOCHS)):
        axis = CheckpointAxis(name, title, "later checkpoints", unit)
        if any(len({*map(axis.stop, alike)}) > 1 for alike in grouped(runs, axis.training_run).values()):
            return axis
    return None
