"""Plan a sweep's cells, and give each its folder among those that the sweep already has."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from hsri_eval.analysis.sweep import setting_name, variant_name
from hsri_eval.api.grid import Cell, cells_of, model_entries, varied_values
from hsri_eval.engine.growth import GROWING
from hsri_eval.engine.plan import Plan, plan_runs
from hsri_eval.engine.provenance import as_begun, changed_settings, is_same_model, make_record, with_saved_limit
from hsri_eval.engine.resolve import full_model_name, model_class, with_full_paths
from hsri_eval.errors import InputError
from hsri_eval.files.digests import digest
from hsri_eval.files.write import slug, write_json
from hsri_eval.models.base import Model
from hsri_eval.process.progress import log
from hsri_eval.spec.flat import as_settings, flatten, names_in, parse, parse_recorded, split_list, update
from hsri_eval.spec.options import ModelOptions
from hsri_eval.spec.parts import Spec
from hsri_eval.store.codec import FORMAT
from hsri_eval.store.folder import RunFolder
from hsri_eval.store.sweeps import check_sweep_folder, is_sweep, started_folders, sweep_record

_SWEPT = ("frames", "video", "sampler", "control")
Placed = list[tuple[Plan, str]]
"""Plans, each with the name of its folder within the sweep's."""
Begun = Mapping[str, Mapping[str, Any]]
"""The run.json of each cell that the sweep already has."""


@dataclass(frozen=True)
class SweepPlan:
    values: Mapping[str, Any]
    groups: list[tuple[Model, Placed]]
    varied: list[str]
    skipped: dict[str, str]

    def save(self) -> None:
        out = Path(self.values["out"])
        earlier = [name for name in sweep_record(out)["runs"] if (out / name).exists()] if is_sweep(out) else []
        runs = list(dict.fromkeys([*earlier, *(name for _, cells in self.groups for _, name in cells)]))
        record = {"settings": self._settings(), "runs": runs, "varied": self.varied, "skipped": self.skipped}
        write_json(out / "sweep.json", {"format": FORMAT, **record})

    def _settings(self) -> dict[str, Any]:
        """As a config that repeats this command from any directory. With one model it pins the revision."""
        values, entries = self.values, model_entries(self.values)
        model, [(plan, _), *_] = self.groups[0]
        settings: dict[str, Any] = make_record(plan, model)["settings"]
        is_one_model = len(entries) == 1 and not self.varied
        unshared = [*self.varied, *_SWEPT, *([] if is_one_model else ["method", *names_in(ModelOptions)])]
        given = {name: values.get(name) for name in (*unshared, "benchmark") if name != "frames"}
        asked = flatten(parse(given | {"model": entries[0]["model"]}))
        settings |= with_full_paths({name: asked.get(name) for name in unshared})
        models = [{**entry, "model": full_model_name(entry["model"])} for entry in entries]
        return settings | {
            "model": [with_full_paths(entry) if len(entry) > 1 else entry["model"] for entry in models],
            "frames": split_list(values["frames"]) if values.get("frames") is not None else None,
            "controls": split_list(values.get("controls") or ()),
            "vary": with_full_paths(varied_values(values)),
        }


def plan_sweep(values: Mapping[str, Any]) -> SweepPlan:
    """A cell that its model cannot run is skipped, unless no cell can run."""
    out, begun, varied = Path(values["out"]) if values.get("out") else None, {}, []
    if out:
        check_sweep_folder(out)
    if out and is_sweep(out):
        begun = {path.relative_to(out).as_posix(): RunFolder(path).record() for path in started_folders(out)}
        varied = sweep_record(out)["varied"]
    cells = [_with_full_name(cell, begun, out) for cell in cells_of(values)]
    _check_one_key_for_each_server(values)
    varied = list(dict.fromkeys([*varied, *(name for cell in cells for name in cell.own)]))
    by_spec = {id(cell.spec): cell for cell in cells}
    refusals: list[tuple[Spec, InputError]] = []
    groups, names = [], set()
    for model, plans in plan_runs([cell.spec for cell in cells], refusals=refusals):
        placed: Placed = []
        for plan in plans:
            cell = by_spec[id(plan.asked)]
            name = _existing_name(plan, cell, begun, varied) or _new_name(cell, plan.spec, begun, varied)
            if name not in names:
                names.add(name)
                plan = replace(plan, label=cell.label)
                placed.append((as_begun(plan, RunFolder(out / name)) if out else plan, name))
        groups += [(model, placed)] if placed else []
    if not groups:
        raise refusals[0][1]
    skipped = {_new_name(by_spec[id(spec)], spec, begun, varied): str(error) for spec, error in refusals}
    for name, reason in skipped.items():
        log.warning("%s is skipped: %s", name, reason)
    if out:
        _check_same_sweep(out, [cell for _, placed in groups for cell in placed], begun, varied)
    return SweepPlan(values, groups, varied, skipped)


def _check_one_key_for_each_server(values: Mapping[str, Any]) -> None:
    sharing = [entry for entry in model_entries(values) if not entry.keys() & {"api_key_env", "base_url"}]
    apis = {model_class(entry["model"]).api for entry in sharing} - {""}
    if len(apis) > 1 and (values.get("api_key_env") or values.get("base_url")):
        raise InputError("--api-key-env and --base-url belong to one server. In a config, give each model its own.")


def _of_model(begun: Begun, model: str) -> list[str]:
    return [name for name, record in begun.items() if is_same_model(record["settings"]["model"], model)]


def _with_full_name(cell: Cell, begun: Begun, out: Path | None) -> Cell:
    spec = update(cell.spec, model=full_model_name(cell.spec.model.model))
    own = _of_model(begun, spec.model.model)
    return replace(cell, spec=with_saved_limit(spec, RunFolder(out / own[0])) if out and own else spec)


def _existing_name(plan: Plan, cell: Cell, begun: Begun, varied: Sequence[str]) -> str | None:
    """A cell keeps its folder when a later command varies a setting that was fixed, or fixes one that was varied."""
    now = as_settings(plan.spec).values()
    for name in _of_model(begun, plan.spec.model.model):
        before = as_settings(parse_recorded(begun[name]["settings"])).values()
        has_same_label = not cell.label or begun[name].get("label") in (None, cell.label)
        if has_same_label and all(before.get(setting) == now.get(setting) for setting in (*varied, *_SWEPT)):
            return name
    return None


def _new_name(cell: Cell, spec: Spec, begun: Begun, varied: Sequence[str]) -> str:
    model, settings = spec.model.model, as_settings(spec)
    siblings = [name for name in _of_model(begun, model) if begun[name].get("label") == cell.label]
    folder = siblings[0].partition("/")[0] if siblings else f"{slug(cell.label or model)}-{digest([model])[:4]}"
    name = f"{folder}/{setting_name(settings)}"
    own = {setting: settings.values().get(setting) for setting in varied}
    if not own:
        return name
    # The digest is there because two paths can end alike, and one model can come twice with settings of its own.
    variant = variant_name({setting: own[setting] for setting in cell.varied})
    return "_".join(filter(None, [name, slug(variant), digest([repr(sorted(own.items()))])[:4]]))


def _check_same_sweep(out: Path, cells: Placed, begun: Begun, varied: Sequence[str]) -> None:
    """Cells may come, and a whole sweep may grow. Any other difference would pass for an effect of frames."""
    kept = {name: record for name, record in begun.items() if RunFolder(out / name).journal.size()}
    asked = {name for _, name in cells}
    for plan, _ in cells if kept else ():
        siblings = _of_model(kept, plan.spec.model.model)
        free = [*varied, *_SWEPT, *([] if siblings else ["model", "method", *names_in(ModelOptions)])]
        free += GROWING if siblings and asked >= set(siblings) else []
        free += ["max_new_tokens", "method"] if "cot" in varied else []
        if changes := changed_settings(kept[siblings[0] if siblings else min(kept)], plan.spec, but=free):
            raise InputError(
                f"{out} holds a sweep with other settings: {'; '.join(changes)}. Add that setting to --vary, or name "
                "another --out."
            )
    if any(plan.warnings for plan, _ in cells) and not all(plan.saved_versions for plan, _ in cells):
        raise InputError(f"{out} was begun with older items or prompts, so no run can join it. Name another --out.")
