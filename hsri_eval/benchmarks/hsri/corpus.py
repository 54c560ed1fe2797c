"""One run's HSRI data: its items, from the recordings or from the authors' task files, and where their footage is."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from frame_sampling import FrameError
from hsri_eval.benchmarks.base import Dataset, Fault
from hsri_eval.benchmarks.hsri import counts, footage, task_files
from hsri_eval.benchmarks.hsri.events import (
    GAPS_LIKE_EVENTS,
    SHORT_GAPS,
    TOO_FEW_ANNOTATORS,
    Moment,
    agreement,
    find_moments,
)
from hsri_eval.benchmarks.hsri.exclusions import Exclusions
from hsri_eval.benchmarks.hsri.items import Subset
from hsri_eval.benchmarks.hsri.lab.reader import LabReader
from hsri_eval.benchmarks.hsri.local import UNKNOWN_SUBSET, local_tables
from hsri_eval.benchmarks.hsri.names import Names
from hsri_eval.benchmarks.hsri.release import SUBSETS, Recording, Table, subset_in
from hsri_eval.benchmarks.hsri.tasks import HSRITask
from hsri_eval.benchmarks.splits import held_out
from hsri_eval.errors import InputError
from hsri_eval.files.text import read_text
from hsri_eval.process.progress import log
from hsri_eval.records import Item
from hsri_eval.settings.options import HSRIOptions
from hsri_eval.settings.parts import ItemSettings

NOTICE_FILE = "NOTICE.txt"


class Corpus:
    def __init__(self, items: ItemSettings, options: HSRIOptions, tasks: Sequence[HSRITask]) -> None:
        if options.annotators > 2:
            raise InputError(f"--annotators is 1 or 2, not {options.annotators}.")
        if options.task_files and (options.context_turns or options.excerpt != "turns" or options.annotators != 2):
            raise InputError(
                "--task-files asks their items as they are: no --context-turns, --excerpt or --annotators."
            )
        if options.task_files and items.split:
            raise InputError(
                "The wrong options in --task-files were drawn from all participants, so no --split is clean."
            )
        self._items, self._options, self._tasks = items, options, tasks
        self._names, self._exclusions = Names(options.rename), Exclusions(options.exclude)
        # Task files need no annotations, so a table with one annotator is enough for them.
        self._reader = LabReader(self._names, self._exclusions, 1 if options.task_files else options.annotators)
        self._subsets = options.subset
        self._task_file_items: Sequence[Item] = ()
        self.on_this_side: list[Recording] = []
        """The recordings that --split keeps. Task files have none."""
        self.moments: dict[str, Moment] = {}
        self.training_items: Sequence[Item] = ()
        """The training side's items, from which --shots draws its examples when the test side is asked."""

    def load(self) -> Dataset:
        dataset = self._from_task_files() if self._options.task_files else self._from_recordings()
        for rename in self._names.renames.unused.values():
            log.warning("--rename %s changed nothing, as the data has no such name.", rename)
        pinned = {**dataset.pinned, "exclude": self._exclusions.matched()}
        files = [] if self._options.task_files else self._reader.files
        return replace(dataset, pinned=pinned, files=files)

    def recording(self, name: str) -> Recording:
        if name in self._recordings:
            return self._recordings[name]
        # A task file's name gives its subset, and the folder that holds the recordings may be called anything.
        recording_id = name.partition("/")[2]
        if unnamed := self._recordings.get(f"{UNKNOWN_SUBSET}/{recording_id}"):
            return unnamed
        raise FrameError(f"{name} is not among the recordings of the data")

    @cached_property
    def _tables(self) -> list[Table]:
        if self._items.data:
            return local_tables(self._items.data, self._options.subset, self._names)
        from hsri_eval.benchmarks.hsri.hub import hub_tables

        return list(hub_tables(self._subsets))

    @cached_property
    def _recordings(self) -> Mapping[str, Recording]:
        if self._has_no_table:
            places = {(item.meta["subset"], item.group) for item in self._task_file_items}
            found = [Recording(Table(Path(), s, ()), name, framerate=footage.RELEASE_FRAMERATE) for s, name in places]
        else:
            found = list(self._reader.read(self._tables).values())
        if self._options.footage:
            return footage.moved_to(found, Path(self._options.footage))
        return {recording.name: recording for recording in found}

    @property
    def _has_no_table(self) -> bool:
        return bool(self._options.task_files and self._options.footage and not self._items.data)

    def _from_recordings(self) -> Dataset:
        options, recordings, left_out = self._options, self._recordings, self._reader.left_out
        subsets: dict[str, list[Moment]] = defaultdict(list)
        pairs = []
        training: dict[str, list[Moment]] = defaultdict(list)
        test = self._test_side()
        for _, recording in sorted(recordings.items()):
            if self._items.split and (recording.participant in test) != (self._items.split == "test"):
                if options.shots and self._items.split == "test":
                    training[recording.table.subset] += find_moments(recording, options.annotators, Counter())[0]
                continue
            self.on_this_side.append(recording)
            moments, recording_pairs = find_moments(recording, options.annotators, left_out)
            subsets[recording.table.subset] += moments
            pairs += recording_pairs
        if left_out[TOO_FEW_ANNOTATORS] == len(recordings) > 0:
            raise InputError("No recording has marks by two annotators. For one annotator, pass --annotators 1.")
        if not any(task.has_gaps and self._is_asked(task) for task in self._tasks):
            del left_out[SHORT_GAPS], left_out[GAPS_LIKE_EVENTS]
        asked = self._draw_items(subsets, left_out)
        self.training_items = sorted((item for item, _ in self._draw_items(training, Counter())), key=_clip_order)
        self.moments = {item.id: moment for item, moment in asked}
        items = sorted((item for item, _ in asked), key=_clip_order)
        published = []
        if counts.SUBSET in subsets and not self._items.split:
            rows = sum(recording.table.subset == counts.SUBSET for recording in recordings.values())
            published = counts.published_counts(items, rows, sum(moment.agreed for moment in subsets[counts.SUBSET]))
        commits = tuple(dict.fromkeys(f"{t.subset}@{t.repository[1]}" for t in self._tables if t.repository))
        return Dataset(
            items=items,
            left_out=_left_out_counts(left_out, self._reader.faults),
            baselines={task: {"second_annotator": value} for task, value in agreement(pairs).items()},
            notices=self._notices(),
            pinned={"subset": commits} if commits else {},
            faults=self._reader.faults,
            published=published,
        )

    def _draw_items(self, subsets: Mapping[str, Sequence[Moment]], left_out: Counter[str]) -> list[tuple[Item, Moment]]:
        """Every task is drawn, but only those that are asked count what they leave out."""
        drawn = []
        for moments in subsets.values():
            of_asked, of_others = (Subset(moments, self._items.seed, counts) for counts in (left_out, Counter()))
            for task in self._tasks:
                drafts = task.drafts(of_asked if self._is_asked(task) else of_others)
                drawn += [task.item(draft, self._options.excerpt) for draft in drafts]
        return drawn

    def _is_asked(self, task: HSRITask) -> bool:
        """Whether the task is asked, in its own form or as its written twin."""
        named = self._items.tasks
        return not named or task.name in named or f"{task.name}_written" in named

    def _test_side(self) -> set[str]:
        """The test participants. Each subset is split alone, before --exclude, so no selection moves anyone across."""
        subsets = self._exclusions.participants.values() if self._items.split else ()
        return {name for names in subsets for name in held_out(names, self._items.test_share)}

    def _from_task_files(self) -> Dataset:
        """The release is downloaded only once a frame is needed, so a run on transcripts needs no access to it."""
        options = self._options
        notices = [task_files.NOTICE]
        subsets = {subset_in(name) or name for name in options.subset}
        if self._items.data:
            subsets = {recording.table.subset for recording in self._recordings.values()}
            notices += self._notices()
        unnamed_subset = subsets.pop() if len(subsets) == 1 else UNKNOWN_SUBSET
        files = task_files.TaskFiles(self._names, self._exclusions, unnamed_subset, self._items.seed)
        self._task_file_items = items = sorted(files.read(options.task_files), key=_clip_order)
        self._subsets = options.subset or tuple({item.meta["subset"] for item in items} & set(SUBSETS))
        if self._has_no_table:
            notices.append(f"No --data gives a framerate, so the release's {footage.RELEASE_FRAMERATE:g} is used.")
        return Dataset(items, _left_out_counts(files.left_out, files.faults), notices=notices, faults=files.faults)

    def _notices(self) -> list[str]:
        """The text of each NOTICE.txt, such as that the data is invented, and then the reader's notices."""
        paths = {root / NOTICE_FILE for table in self._tables for root in table.roots}
        stated = [" ".join(read_text(path).split())[:1000] for path in sorted(paths) if path.is_file()]
        return [*stated, *dict.fromkeys(self._reader.notices)]


def _clip_order(item: Item) -> tuple[str, float, float | None]:
    """The sort is stable, so a clip's items stay in the order of their tasks."""
    assert item.clip is not None
    return item.footage, item.clip.start, item.clip.end


def _left_out_counts(left_out: Counter[str], faults: Sequence[Fault]) -> dict[str, int]:
    return dict(sorted((left_out + Counter(fault.reason for fault in faults)).items()))
