"""Plan a sweep's cells, and give each its folder among those that the sweep already has."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from hsri_eval.benchmarks.base import open_benchmark
from hsri_eval.engine.growth import GROWING
from hsri_eval.engine.plan import Plan, plan_runs
from hsri_eval.engine.provenance import check_repeat, make_record, what_differs
from hsri_eval.engine.resolve import full_model_name, model_class, with_full_paths
from hsri_eval.errors import InputError
from hsri_eval.files.digests import digest
from hsri_eval.files.write import slug, write_json
from hsri_eval.identity import Difference, changed_settings, in_words
from hsri_eval.models.base import Backend
from hsri_eval.process.progress import log
from hsri_eval.records import grouped
from hsri_eval.settings.flat import REPEATED, Settings, binds, names_in, parse, parse_recorded, split_list
from hsri_eval.settings.options import ModelOptions
from hsri_eval.settings.parts import ExtractorSettings, ViewSettings
from hsri_eval.store.codec import FORMAT
from hsri_eval.store.folder import RunFolder, identity_of
from hsri_eval.sweeps.axes import applies
from hsri_eval.sweeps.folder import check_sweep_folder, is_sweep, started_folders, sweep_record
from hsri_eval.sweeps.grid import Cell, cells_of, model_entries, sweeps_of_suite, varied_values
from hsri_eval.sweeps.series import setting_name, variant_name
from hsri_eval.sweeps.suites import as_one_config, is_suite

PROMPTS_KEPT = 200_000
_SWEPT = ("frames", "fps", "video", "sampler", "control")
Placed = list[tuple[Plan, str]]
"""Plans, each with the name of its folder within the sweep's."""


@dataclass(frozen=True)
class _SavedCell:
    """A cell that the sweep's folder already holds."""

    name: str
    folder: RunFolder
    label: str | None
    settings: Settings

    @property
    def benchmark(self) -> str:
        """Its benchmark's name, which for a table may come from data that has since moved or changed."""
        benchmark, record = open_benchmark(self.settings), self.folder.record()
        benchmark.data_digest = identity_of(record).causes["data"]
        return benchmark.name


@dataclass(frozen=True)
class SweepPlan:
    values: Mapping[str, Any]
    groups: list[tuple[Backend, Placed]]
    varied: list[str]
    skipped: dict[str, str]
    budget: float | None

    def save(self) -> None:
        out = Path(self.values["out"])
        saved = [name for name in sweep_record(out)["runs"] if (out / name).exists()] if is_sweep(out) else []
        planned = [name for _, cells in self.groups for _, name in cells]
        record = {
            "format": FORMAT,
            "settings": self._config(),
            "runs": list(dict.fromkeys([*saved, *planned])),
            "earlier": [name for name in saved if name not in planned],
            "varied": self.varied,
            "skipped": self.skipped,
        }
        if is_suite(self.values):
            earlier = sweep_record(out).get("benchmarks", ()) if is_sweep(out) else ()
            record["benchmarks"] = list(dict.fromkeys([*earlier, *sweeps_of_suite(self.values)]))
        write_json(out / "sweep.json", record)

    def _config(self) -> dict[str, Any]:
        """A config that repeats this command from any directory. With one model, it also pins the revision."""
        runs = [(plan, model) for model, cells in self.groups for plan, _ in cells]
        if not is_suite(self.values):
            return self._settings(self.values, *runs[0])
        by_name = grouped(runs, lambda run: run[0].benchmark_name)
        configs = [self._settings(values, *by_name[name][0]) for name, values in sweeps_of_suite(self.values).items()]
        return as_one_config(configs)

    def _settings(self, values: Mapping[str, Any], plan: Plan, model: Backend) -> dict[str, Any]:
        """The config of one benchmark, from the first of its runs."""
        entries = model_entries(self.values)
        settings: dict[str, Any] = make_record(plan, model)["settings"]
        is_one_model = len(entries) == 1 and not self.varied
        # A cell with a count of frames drops the cap, so that is taken from the command too.
        unshared = [*self.varied, *_SWEPT, "max_frames"]
        unshared += [] if is_one_model else ["method", *names_in(ModelOptions)]
        # A benchmark's default method must not become a setting that keeps it from sharing the loaded model.
        unshared += ["method", *names_in(ExtractorSettings)] if is_suite(self.values) else []
        given = {name: values.get(name) for name in (*unshared, "benchmark") if name not in ("frames", "fps")}
        asked = parse(given | {"model": entries[0]["model"]}).recorded()
        settings |= with_full_paths({name: asked.get(name) for name in unshared})
        models = [{**entry, "model": full_model_name(entry["model"])} for entry in entries]
        return settings | {
            "model": [with_full_paths(entry) if len(entry) > 1 else entry["model"] for entry in models],
            "frames": split_list(values["frames"]) if values.get("frames") is not None else None,
            "fps": split_list(values["fps"]) if values.get("fps") is not None else None,
            "controls": split_list(values.get("controls") or ()),
            "vary": with_full_paths(varied_values(values)),
        }


def plan_sweep(values: Mapping[str, Any]) -> SweepPlan:
    """A cell that its model cannot run is skipped, unless no cell of its benchmark can run."""
    out = Path(values["out"]) if values.get("out") else None
    if out:
        check_sweep_folder(out)
    if out and is_sweep(out) and is_suite(sweep_record(out)["settings"]) and not is_suite(values):
        values = {**values, "benchmark": [values.get("benchmark")]}
    # Each benchmark of a suite is placed and checked among its own cells alone.
    in_folder = _saved_cells(out) if out else []
    saved = defaultdict(list, grouped(in_folder, lambda cell: cell.benchmark if is_suite(values) else ""))
    cells = [replace(cell, settings=_with_full_name(cell.settings)) for cell in cells_of(values)]
    _check_one_key_for_each_server(values)
    earlier = sweep_record(out)["varied"] if out and is_sweep(out) else []
    varied = list(dict.fromkeys([*earlier, *(name for cell in cells for name in cell.unshared)]))
    by_settings = {id(cell.settings): cell for cell in cells}
    refusals: list[tuple[Settings, InputError]] = []
    planned = plan_runs([cell.settings for cell in cells], refusals)
    plan_of = {by_settings[id(plan.asked)]: plan for _, plans in planned for plan in plans}
    under_test: dict[Cell, tuple[str, ...]] = {}
    existing: dict[Cell, str] = {}
    for benchmark, of_benchmark in grouped(cells, lambda cell: cell.benchmark).items():
        runnable = {cell: plan for cell, plan in plan_of.items() if cell.benchmark == benchmark}
        if not runnable:
            raise next(error for asked, error in refusals if by_settings[id(asked)] in of_benchmark)
        under_test |= _settings_under_test(runnable, saved[benchmark], varied)
        existing |= _existing_names(runnable, saved[benchmark], varied, under_test)
    groups, names = [], set()
    for model, plans in planned:
        placed: Placed = []
        for plan in plans:
            cell = by_settings[id(plan.asked)]
            name = existing.get(cell) or _new_name(cell, plan.settings, saved[cell.benchmark], varied)
            if name not in names:
                names.add(name)
                placed.append((replace(plan, label=cell.label, settings_under_test=under_test[cell]), name))
        if placed:
            groups.append((model, placed))
    budget, *other_budgets = {cell.settings.budget for cell in cells}
    if other_budgets:
        raise InputError("--budget is for the whole command, so it cannot differ between a sweep's models or cells.")
    refused = {by_settings[id(asked)]: str(error) for asked, error in refusals}
    skipped = {_new_name(cell, cell.settings, saved[cell.benchmark], varied): why for cell, why in refused.items()}
    for name, reason in skipped.items():
        log.warning("%s is skipped: %s", name, reason)
    for benchmark in dict.fromkeys(cell.benchmark for cell in cells):
        of_models = [
            (model, [(plan, name) for plan, name in placed if by_settings[id(plan.asked)].benchmark == benchmark])
            for model, placed in groups
        ]
        _check_cells(of_models, saved[benchmark], varied, values.get(REPEATED))
    return SweepPlan(values, groups, varied, skipped, budget)


def sibling_runs(out: Path, cells: Placed) -> list[Path]:
    """The folders of these cells, and of the sweep's other runs of the same models at the same address."""
    names, servers = {name for _, name in cells}, {(plan.settings.model, plan.settings.base_url) for plan, _ in cells}
    model_folders = {name.partition("/")[0] for name in names}

    def is_sibling(cell: _SavedCell) -> bool:
        is_same_server = (cell.settings.model, cell.settings.base_url) in servers
        return is_same_server and cell.name.partition("/")[0] in model_folders

    return [cell.folder.path for cell in _saved_cells(out) if cell.name in names or is_sibling(cell)]


def _saved_cells(out: Path) -> list[_SavedCell]:
    cells = []
    for folder in map(RunFolder, started_folders(out) if is_sweep(out) else ()):
        name, record = folder.path.relative_to(out).as_posix(), folder.record()
        cells.append(_SavedCell(name, folder, record.get("label"), parse_recorded(record["settings"])))
    return cells


def _check_one_key_for_each_server(values: Mapping[str, Any]) -> None:
    sharing = [entry for entry in model_entries(values) if not entry.keys() & {"api_key_env", "base_url"}]
    apis = {model_class(entry["model"]).api for entry in sharing} - {""}
    if len(apis) > 1 and (values.get("api_key_env") or values.get("base_url")):
        raise InputError("--api-key-env and --base-url belong to one server. In a config, give each model its own.")


def _with_full_name(settings: Settings) -> Settings:
    return settings.but(model=full_model_name(settings.model))


def _defining(varied: Sequence[str]) -> list[str]:
    """The settings in which two cells differ as runs."""
    return [name for name in ("model", *varied, *_SWEPT) if binds(name) != "nothing"]


def _settings_under_test(
    plan_of: Mapping[Cell, Plan], saved: Sequence[_SavedCell], varied: Sequence[str]
) -> dict[Cell, tuple[str, ...]]:
    """For each cell, the settings that should change no reply, and that the sweep compares to see whether they do.

    They are those of --vary, and any that alone tell two of a model's cells apart, in this command or in the folder.
    """
    compared: dict[tuple[str, str | None], set[str]] = {}
    planned = [(cell.label, plan.settings) for cell, plan in plan_of.items()]
    for runs in (planned, [(cell.label, cell.settings) for cell in saved]):
        twins = grouped(runs, lambda run: repr([run[0], *map(run[1].values().get, _defining(varied))]))
        for (label, first), *others in twins.values():
            names = compared.setdefault((first.model, label), set())
            names.update(name for _, other in others for name in changed_settings(first, other))
    return {
        cell: tuple(
            name
            for name in varied
            if binds(name) == "nothing" and name in {*cell.varied, *compared[plan.settings.model, cell.label]}
        )
        for cell, plan in plan_of.items()
    }


def _existing_names(
    plan_of: Mapping[Cell, Plan],
    saved: Sequence[_SavedCell],
    varied: Sequence[str],
    under_test: Mapping[Cell, Sequence[str]],
) -> dict[Cell, str]:
    """A cell keeps its folder when a later command varies a setting that was fixed, or changes its pace or label.

    Two servers can give their models one name, so a cell with both another label and another address is a new one.
    """
    matches = []
    for cell, plan in plan_of.items():
        defining = {*_defining(varied), *under_test[cell]}
        for other in saved:
            changed = changed_settings(other.settings, plan.settings)
            is_relabelled = bool(cell.label) and other.label not in (None, cell.label)
            if not changed & defining and not (is_relabelled and "base_url" in changed):
                matches.append(((is_relabelled, len(changed & {*varied})), cell, other.name))
    names: dict[Cell, str] = {}
    # The closest matches get their folders first. Two cells that match a folder exactly are one cell, given twice.
    for distance, cell, name in sorted(matches, key=lambda match: match[0]):
        is_exact = not any(distance)
        if cell not in names and (is_exact or name not in names.values()):
            names[cell] = name
    return names


def _new_name(cell: Cell, settings: Settings, saved: Sequence[_SavedCell], varied: Sequence[str]) -> str:
    model = settings.model
    siblings = [other.name for other in saved if other.settings.model == model and other.label == cell.label]
    folder = f"{slug(cell.label or model)}-{digest([model])[:4]}"
    if siblings:
        folder = siblings[0].partition("/")[0]
    elif cell.benchmark:
        folder = f"{slug(cell.benchmark)}_{slug(cell.label or model)}-{digest([cell.benchmark, model])[:4]}"
    name = f"{folder}/{setting_name(settings)}"
    values = {setting: settings.values().get(setting) for setting in varied}
    if not values:
        return name
    # The digest is needed because two paths can end alike, and a config can list one model twice with other settings.
    variant = variant_name({setting: values[setting] for setting in cell.varied})
    return "_".join(filter(None, [name, slug(variant), digest([repr(sorted(values.items()))])[:4]]))


def _check_cells(
    groups: Sequence[tuple[Backend, Placed]], saved: Sequence[_SavedCell], varied: Sequence[str], repeated: str | None
) -> None:
    """A sweep can take new cells, or grow as a whole. Any other difference would look like an effect of the grid."""
    with_replies = [cell for cell in saved if cell.folder.journal.size()]
    planned = {name for _, cells in groups for _, name in cells}
    for model, cells in groups:
        for plan, name in cells:
            record = make_record(plan, model)
            if len(plan.items) * len(planned) > PROMPTS_KEPT:
                plan.forget_prompts()
            if repeated and (config := Path(repeated).parent / name / "run.json").is_file():
                check_repeat(config, plan, record)
            siblings = [cell for cell in with_replies if cell.settings.model == plan.settings.model]
            may_grow = bool(siblings) and all(cell.name in planned for cell in siblings)
            for other in siblings or with_replies:
                changed = changed_settings(other.settings, plan.settings)
                allow = changed & {*varied, *_SWEPT} | {*(GROWING if may_grow else ())}
                if not siblings:
                    allow.add("model")
                # A cell that this command continues or grows has its items and prompts checked separately.
                if other.name in planned and (other.name != name or changed & {*GROWING}):
                    allow.add("version")
                found = what_differs(other.folder, plan.settings, record, allow)
                if found := found or _unswept_view(other.settings, plan.settings, varied):
                    raise _refusal(other, found, is_planned=other.name in planned)


def _unswept_view(saved: Settings, new: Settings, varied: Sequence[str]) -> list[Difference]:
    """Allowing another count or rate allows any other view, but another size or budget would bend the curve."""
    return [
        Difference(name, getattr(saved, name), getattr(new, name), "view")
        for name in names_in(ViewSettings)
        if name in changed_settings(saved, new) - {*varied, *_SWEPT} and applies(name, saved) and applies(name, new)
    ]


def _refusal(cell: _SavedCell, found: Sequence[Difference], *, is_planned: bool) -> InputError:
    way_out = "Add that setting to --vary, or name another --out."
    if any(difference.name == "version" for difference in found):
        way_out = "Name another --out."
        if not is_planned:
            way_out = f"Include {cell.name} in this command, so that its items are checked, or name another --out."
    return InputError(f"{cell.folder.path.parents[1]} holds a sweep with other settings: {in_words(found)}. {way_out}")
