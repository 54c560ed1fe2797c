"""Before a run or a sweep starts: what it would cost, and the downloads that it needs."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from hsri_eval.api.data import DataCheck, check_plans, plan_data
from hsri_eval.api.running import plan_run
from hsri_eval.api.sweeping import as_single_run, is_sweep_request, plan_sweep
from hsri_eval.engine.estimate import DryRun, estimate
from hsri_eval.engine.plan import Plan
from hsri_eval.files import PathLike
from hsri_eval.models.base import Model
from hsri_eval.scoring.extractors import download_extractor
from hsri_eval.spec.configs import gather


def plan_request(values: Mapping[str, Any]) -> list[tuple[Model, list[tuple[Plan, str]]]]:
    """As `plan_sweep` gives it, whether this is a sweep or one run, whose folder has no name."""
    if is_sweep_request(values):
        return plan_sweep(values)
    plan, model = plan_run(as_single_run(values), values.get("out"))
    return [(model, [(plan, "")])]


def dry_run(benchmark: str | None = None, *, config: PathLike | None = None, **settings: Any) -> list[DryRun]:
    """What a run or a sweep would still ask and cost, as `--dry-run` gives it."""
    values = gather(config, settings | {"benchmark": benchmark})
    out = Path(values["out"]) if values.get("out") else None
    return [
        estimate(plan, model, out and out / name, name or plan.spec.model.model)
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
    download_extractor(plans[0].spec.extractor)
    return check_plans(plans)
