"""Before a run or a sweep starts: what it would cost, and the downloads that it needs."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from hsri_eval.api.data import DataCheck, check_plans, plan_data
from hsri_eval.api.running import plan_run
from hsri_eval.api.sweeping import as_single_run, is_sweep_request, plan_sweep
from hsri_eval.config_files import gather
from hsri_eval.engine.estimate import DryRun, estimate
from hsri_eval.engine.folder import RunFolder
from hsri_eval.engine.plan import Plan
from hsri_eval.engine.provenance import with_saved_limit
from hsri_eval.files import PathLike
from hsri_eval.models.base import Model


def plan_request(values: Mapping[str, Any]) -> list[tuple[Model, list[tuple[Plan, str]]]]:
    """As `plan_sweep` gives it, whether this is a sweep or one run, whose folder has no name."""
    if is_sweep_request(values):
        return list(plan_sweep(values))
    own = as_single_run(values)
    plan, model = plan_run(with_saved_limit(own, RunFolder(values["out"])) if values.get("out") else own)
    return [(model, [(plan, "")])]


def dry_run(benchmark: str | None = None, *, config: PathLike | None = None, **settings: Any) -> list[DryRun]:
    """What a run or a sweep would still ask and cost, as `--dry-run` gives it."""
    values = gather(config, settings | {"benchmark": benchmark})
    out = Path(values["out"]) if values.get("out") else None
    return [
        estimate(plan, model, out and out / name, name or plan.settings.model)
        for model, plans in plan_request(values)
        for plan, name in plans
    ]


def fetch(benchmark: str | None = None, *, config: PathLike | None = None, **settings: Any) -> DataCheck:
    """Download the data, the frames and the models of a run or a sweep, as `hsri-eval fetch` does."""
    values = gather(config, settings | {"benchmark": benchmark})
    if not values.get("model"):
        return check_plans(plan_data(values))
    planned = plan_request(values)
    plans = [plan for plan, _ in planned[0][1]]
    for model, _ in planned:
        model.download()
    if (extractor := plans[0].settings.extractor).startswith("hf:"):
        from hsri_eval.models.hf.loading import Checkpoint

        Checkpoint(extractor.removeprefix("hf:")).download()
    return check_plans(plans)
