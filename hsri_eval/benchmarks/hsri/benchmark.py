"""HSRI (Lee et al. 2025): eight questions about what a robot did well or badly in talking with people."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import ClassVar, get_args

from frame_sampling import Source
from hsri_eval.benchmarks.base import Benchmark, Dataset
from hsri_eval.benchmarks.hsri import context, footage, prompts, scoring
from hsri_eval.benchmarks.hsri.annotations import ATTRIBUTES
from hsri_eval.benchmarks.hsri.events import Moment, agreement, find_moments
from hsri_eval.benchmarks.hsri.local import local_tables
from hsri_eval.benchmarks.hsri.release import Table, read_recordings
from hsri_eval.benchmarks.hsri.tasks import ALIASES, FIXED_OPTION_TASKS, TASKS, build_items
from hsri_eval.files.text import read_text
from hsri_eval.records import Estimate, Item, Outcome, Prompt
from hsri_eval.settings import Control

NOTICE_FILE = "NOTICE.txt"


class HSRI(Benchmark):
    description = "Social reasoning about people talking with a robot (frames or video; gated)"
    tasks = TASKS
    task_aliases: ClassVar[Mapping[str, str]] = ALIASES
    supports = frozenset({"footage", "subset", "cot", "shots", "context_turns", *get_args(Control)})
    ablation_breakdown = "source"

    def load(self) -> Dataset:
        tables = self._tables()
        self._recordings = {recording.name: recording for recording in read_recordings(tables)}
        left_out: Counter[str] = Counter()
        subsets: dict[str, list[Moment]] = defaultdict(list)
        pairs = []
        for _, recording in sorted(self._recordings.items()):
            moments, own_pairs = find_moments(recording, left_out)
            subsets[recording.table.subset] += moments
            pairs += own_pairs
        asked = [pair for moments in subsets.values() for pair in build_items(moments, self.settings.seed, left_out)]
        asked.sort(key=lambda pair: (pair[0].footage, pair[1].start, pair[1].end, TASKS.index(pair[0].task)))
        self._moments: dict[str, Moment] = {item.id: moment for item, moment in asked}
        self._pools = defaultdict(list)
        for item, _ in asked:
            self._pools[item.meta["subset"], item.task].append(item)
        commits = tuple(dict.fromkeys(f"{t.subset}@{t.repository[1]}" for t in tables if t.repository))
        return Dataset(
            items=[item for item, _ in asked],
            left_out=dict(sorted((+left_out).items())),
            baselines={task: {"second_annotator": value} for task, value in agreement(pairs).items()},
            notices=_notices(tables),
            pinned={"subset": commits} if commits else {},
        )

    def _tables(self) -> list[Table]:
        if self.settings.data:
            return local_tables(self.settings.data, self.settings.subset)
        from hsri_eval.benchmarks.hsri.hub import hub_tables

        return list(hub_tables(self.settings.subset))

    def prompt(self, item: Item) -> Prompt:
        settings, pool = self.settings, self._pools[item.meta["subset"], item.task]
        earlier = context.earlier_turns(item, self._moments[item.id], settings.context_turns)
        examples = context.examples(item, pool, settings.shots, settings.seed) if settings.shots else []
        if settings.control == "rotated":
            examples = [example.rotated() for example in examples]
        return prompts.compose(item, settings, earlier, examples)

    def open_footage(self, name: str) -> Source:
        return footage.open_footage(self._recordings[name], self.settings)

    def footage_digest(self, name: str) -> str:
        return footage.footage_digest(self._recordings[name])

    def metrics(self, outcomes: Sequence[Outcome]) -> dict[str, Estimate]:
        return super().metrics(outcomes) | scoring.label_metrics(outcomes)

    def overall(self, outcomes: Sequence[Outcome]) -> dict[str, Estimate]:
        return scoring.overall_metrics(outcomes)

    def strata(self, items: Sequence[Item]) -> list[str]:
        return [item.task for item in items]

    def breakdowns(self, item: Item) -> Iterable[tuple[str, str]]:
        yield from ((name, item.meta[name]) for name in ("subset", "kind") if name in item.meta)
        yield from (("attribute", ATTRIBUTES[key]) for key in item.meta.get("attributes", ()))
        yield from (("source", source) for source in item.meta.get("sources", ()))

    def baselines(self, outcomes: Sequence[Outcome]) -> dict[str, float]:
        return super().baselines(outcomes) | scoring.shortcut_baselines(outcomes)

    def classes(self, task: str) -> bool:
        return task in FIXED_OPTION_TASKS


def _notices(tables: Sequence[Table]) -> list[str]:
    """What a data folder says of itself, such as that it is invented."""
    paths: set[Path] = {root / NOTICE_FILE for table in tables for root in table.roots}
    return [" ".join(read_text(path).split())[:1000] for path in sorted(paths) if path.is_file()]
