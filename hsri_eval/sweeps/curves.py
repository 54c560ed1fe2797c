"""Open a sweep's folder as curves: along the footage, and along each numeric setting that it varied."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from hsri_eval.errors import InputError
from hsri_eval.records import Note, grouped
from hsri_eval.scoring.run import Run, load_run, notices, with_reviews
from hsri_eval.scoring.sections import NO_FRAMES
from hsri_eval.scoring.unrotated import unrotated
from hsri_eval.scoring.warnings import caveat_notes, unshuffled
from hsri_eval.sweeps.axes import SEEDS, Axis, FootageAxis, applies, footage_axis, setting_axis
from hsri_eval.sweeps.checkpoints import CHECKPOINT_SETTINGS, CheckpointAxis, checkpoint_axis
from hsri_eval.sweeps.folder import is_sweep, started_folders, sweep_folders, sweep_record, varies_extractor
from hsri_eval.sweeps.points import Point, Step, points_of, steps_of
from hsri_eval.sweeps.same_cells import Originals, find_originals, same_cell_notes, without_repeats
from hsri_eval.sweeps.series import series_along


@dataclass(frozen=True)
class Curves:
    """Every series along one axis, for runs of one benchmark. Each point is a mean over the seeds in `mean_over`."""

    axis: Axis
    runs: list[Run]
    points: list[Point]
    mean_over: Sequence[str] = ()

    @property
    def is_of_footage(self) -> bool:
        """If so, its points are tested against the transcript alone, and it holds the controls."""
        return isinstance(self.axis, FootageAxis)

    @property
    def has_several_stops(self) -> bool:
        return len({point.stop for point in self.points if not point.control}) > 1

    @cached_property
    def steps(self) -> dict[str, list[Step]]:
        """By the name of the series."""
        by_folder = {run.path: run for run in self.runs}
        series = grouped(self.points, lambda point: point.model)
        return {name: steps_of(points, self.axis, by_folder, self.mean_over) for name, points in series.items()}


@dataclass(frozen=True)
class Sweep:
    """`points` has each run's own figures. The first of the `curves` is along the footage, even if that is fixed.

    A suite holds the points and the curves of each of its benchmarks in turn. `by_benchmark` takes them apart.
    """

    path: Path
    runs: list[Run]
    points: list[Point]
    remarks: list[Note]
    complete: bool
    planned: int = 0
    """How many runs the sweep will have once all have begun."""
    curves: list[Curves] = field(default_factory=list)
    copies: Originals = field(default_factory=dict)
    """For the folder of each run that sent the same requests as an earlier run, that run's folder."""

    @property
    def notes(self) -> list[str]:
        return [*map(str, self.remarks), *notices(self.runs)]

    @property
    def drawn(self) -> list[Curves]:
        return [curves for curves in self.curves if curves.has_several_stops]

    @property
    def distinct_runs(self) -> list[Run]:
        return [run for run in self.runs if run.path not in self.copies]

    def by_benchmark(self) -> dict[str, "Sweep"]:
        """A sweep of each benchmark alone. The remarks stay with the whole, where each names its benchmark."""
        return {
            name: replace(
                self,
                runs=runs,
                points=[point for point in self.points if point.benchmark == name],
                curves=[curves for curves in self.curves if curves.runs[0].benchmark_name == name],
                remarks=[],
            )
            for name, runs in grouped(self.runs, lambda run: run.benchmark_name).items()
        }

    def rows(self) -> list[dict[str, Any]]:
        """One flat record for each item of each run. `setting` is the name of the run's folder."""
        return [
            row | {"setting": run.path.name, "benchmark": run.benchmark_name} for run in self.runs for row in run.rows()
        ]

    def __repr__(self) -> str:
        return f"<Sweep {self.path}: {len(self.runs)} runs, {'complete' if self.complete else 'incomplete'}>"


def load_runs(paths: Sequence[str | Path]) -> list[Run]:
    """A sweep's folder stands for those of its runs that have started."""
    runs = []
    for path in paths:
        folders = started_folders(path) if is_sweep(path) else [Path(path)]
        runs += [load_run(folder) for folder in folders]
    return runs


def load_sweep(path: str | Path, *, reviewed: bool = False) -> Sweep:
    """Open a sweep's folder. Each p-value is corrected for the tests that ask the same question of the same curve."""
    planned, runs = sweep_folders(path), _in_order(load_runs([path]))
    record = sweep_record(path)
    remarks = [Note("A run is skipped", detail=f"{name}: {why}") for name, why in record["skipped"].items()]
    of_benchmarks = grouped(runs, lambda run: run.benchmark_name)
    names = [name for name in dict.fromkeys([*record.get("benchmarks", ()), *of_benchmarks]) if name in of_benchmarks]
    parts = [_of_one_benchmark(path, of_benchmarks.get(name, []), record["varied"], reviewed) for name in names or [""]]
    for name, part in zip(names, parts, strict=False):
        remarks += [replace(note, text=f"{name}: {note.text}") if len(parts) > 1 else note for note in part.remarks]
    return Sweep(
        Path(path),
        runs=[run for part in parts for run in part.runs],
        points=[point for part in parts for point in part.points],
        remarks=remarks,
        complete=len(runs) == len(planned) and all(part.complete for part in parts),
        planned=len(planned),
        curves=[curves for part in parts for curves in part.curves],
        copies={copy: original for part in parts for copy, original in part.copies.items()},
    )


def _of_one_benchmark(path: str | Path, runs: list[Run], varied: Sequence[str], reviewed: bool) -> Sweep:
    remarks = _copied_between_servers(runs) if "vllm_args" in varied else []
    notes = []
    extracted = [run for run in runs if run.settings.method != "likelihood"]
    if len({run.answers.path.name for run in extracted}) > 1 and not varies_extractor(path):
        alike = dict(zip(extracted, _with_one_extractor(path, extracted), strict=True))
        runs, label = [alike.get(run, run) for run in runs], alike[extracted[0]].answers.label
        text = "Some runs were scored again. These figures use the extractor that all of them have"
        remarks.append(Note(text, detail=f"{label}."))
    if reviewed and any(run.verdicts for run in runs):
        runs = with_reviews(runs)
        count = sum(bool(run.as_extracted) for run in runs)
        notes.append(f"REVIEWED: {count} of the runs have a reviewer's corrections.")
    originals = find_originals(runs)
    footage = footage_axis([run.settings for run in runs])
    each_run = series_along(footage, runs, varied, ())
    figures = {series.name: points_of(series, footage, originals, ()) for series in each_run}
    curves, of_curves = _all_curves(runs, varied, originals, footage, figures)
    copies = {folder: original for folder, original in originals.items() if folder != original}
    remarks += [*of_curves, *same_cell_notes(copies)]
    shuffled = [run for run in runs if run.settings.control == "shuffled"]
    notes += dict.fromkeys(note for run in shuffled for note in unshuffled(run.outcomes))
    notes += dict.fromkeys(str(note.public()) for run in runs for note in unrotated(run.items, run.settings))
    notes += _caveats(runs)
    has_transcript_alone = any(run.settings.frames == 0 and not run.settings.control for run in runs)
    asks_of_frames = curves[0].has_several_stops or "benchmarks" not in sweep_record(path)
    if asks_of_frames and any(run.settings.sees_footage for run in runs) and not has_transcript_alone:
        notes.append("Add 0 to --frames for the differences from the transcript alone.")
    is_complete = all(run.complete for run in runs)
    points = [point for of_series, _ in figures.values() for point in of_series]
    return Sweep(Path(path), runs, points, [*remarks, *map(Note, notes)], is_complete, len(runs), curves, copies)


def _all_curves(
    runs: Sequence[Run],
    varied: Sequence[str],
    originals: Originals,
    footage: Axis,
    of_each_run: Mapping[str, tuple[list[Point], list[Note]]],
) -> tuple[list[Curves], list[Note]]:
    """Along the footage, and then along each numeric setting in which a series' runs differ, and along checkpoints."""
    settings = [run.settings for run in runs]
    seeds = [name for name in SEEDS if name in varied and len({getattr(one, name) for one in settings}) > 1]
    names = [name for name in dict.fromkeys(["fps", *varied]) if name != footage.name]
    curves, notes = [], []
    others = [setting_axis(name, settings) for name in names]
    others += [checkpoint_axis(name, settings) for name in CHECKPOINT_SETTINGS if name in ("model", *varied)]
    for axis in (footage, *filter(None, others)):
        on_axis = [
            run for run in runs if axis is footage or (applies(axis.name, run.settings) and not run.settings.control)
        ]
        every = series_along(axis, on_axis, varied, seeds)
        if axis is footage or any(len(series.cells) > 1 for series in every):
            points = []
            distinct, repeats = without_repeats(every, originals, seeds)
            notes += repeats if any(len(series.cells) > 1 for series in every) else []
            for series in distinct:
                is_known = axis is footage and not seeds
                found, remarks = of_each_run[series.name] if is_known else points_of(series, axis, originals, seeds)
                points += found
                notes += remarks
            curves.append(Curves(axis, on_axis, points, seeds))
    return curves, list(dict.fromkeys(notes))


def _copied_between_servers(runs: Sequence[Run]) -> list[Note]:
    """Earlier releases copied replies between such cells, and a folder that they wrote still holds the copies."""
    flags = {run.path: run.settings.vllm_args for run in runs}
    text = "A run holds replies that were copied from a server with other --vllm-args, so it compares nothing"
    notes = []
    for run in runs:
        sources = {outcome.reply.copied_from for outcome in run.outcomes if outcome.reply and outcome.reply.copied_from}
        if any(flags.get(run.path.parent / source, flags[run.path]) != flags[run.path] for source in sources):
            notes.append(Note(text, detail=f"delete {run.path}, and repeat the sweep's command.", is_fatal=True))
    return notes


def _in_order(runs: Sequence[Run]) -> list[Run]:
    """For each model: the frame counts from the lowest, then the rates, then raw video, then the controls."""
    for name in CHECKPOINT_SETTINGS:
        if axis := checkpoint_axis(name, [run.settings for run in runs]):
            runs = _by_step(runs, axis)
    models = list(dict.fromkeys(run.path.parent for run in runs))

    def place(run: Run) -> tuple[int, bool, bool, float, int]:
        settings, model = run.settings, models.index(run.path.parent)
        if settings.control:
            return model, True, False, 0, 0
        return model, False, settings.video, settings.fps or 0, settings.frames or 0

    return sorted(runs, key=place)


def _by_step(runs: Sequence[Run], axis: CheckpointAxis) -> list[Run]:
    training_runs = grouped(runs, lambda run: axis.training_run(run.settings)).values()
    return [run for alike in training_runs for run in sorted(alike, key=lambda run: axis.stop(run.settings).order)]


def _caveats(runs: Sequence[Run]) -> list[str]:
    """The data's caveats, from the run that has the most items with no frame. Other counts are equal in every run."""
    if not runs:
        return []
    run = max(runs, key=lambda run: (run.scores.overall.caveats.get(NO_FRAMES, 0), run.scores.overall.n))
    overall = run.scores.overall
    notes = caveat_notes(overall.caveats, overall.n, run.benchmark)
    if NO_FRAMES in overall.caveats:
        notes.append("The items with no frame are in the scores, and outside the paired differences.")
    return notes


def _with_one_extractor(path: str | Path, runs: Sequence[Run]) -> list[Run]:
    """The runs as read by an extractor that all have. Otherwise extractors could explain an effect of frames."""
    first, *others = ([answers.path.name for answers in run.folder.answer_sets()] for run in runs)
    # A run that has no answers yet suits any extractor.
    shared = [name for name in first or max(others, key=len) if all(name in names for names in others if names)]
    if not shared:
        raise InputError(f"The runs of {path} have no extractor in common. Repeat its command to score them all.")
    return [load_run(run.path, shared[0]) if run.folder.answer_sets() else run for run in runs]
