"""Before a run or a sweep starts: what it would cost, and the downloads that it needs."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from hsri_eval.api.data import DataCheck, check_plans, plan_items
from hsri_eval.api.running import PathLike, gather, plan_run
from hsri_eval.api.sweeping import plan_sweep
from hsri_eval.engine.estimate import DryRun, estimate


def is_sweep_request(values: Mapping[str, Any]) -> bool:
    """Several counts, several models or any controls make a sweep."""
    several = isinstance(values.get("model"), list | tuple) and len(values["model"]) > 1
    return several or bool(values.get("controls")) or not str(values.get("frames", 0)).lstrip("-").isdigit()


def as_single_run(values: Mapping[str, Any]) -> dict[str, Any]:
    own = {name: value for name, value in values.items() if name not in ("out", "shard", "controls")}
    return own | ({"model": own["model"][0]} if isinstance(own.get("model"), list | tuple) else {})


def dry_run(benchmark: str | None = None, *, config: PathLike | None = None, **settings: Any) -> list[DryRun]:
    """What a run or a sweep would still ask and cost, as `--dry-run` gives it."""
    values = gather(config, settings | {"benchmark": benchmark})
    out = Path(values["out"]) if values.get("out") else None
    if is_sweep_request(values):
        return [
            estimate(p, model, out and out / name, name) for model, plans in plan_sweep(values) for p, name in plans
        ]
    plan, model = plan_run(as_single_run(values))
    return [estimate(plan, model, out, plan.settings.model)]


def fetch(benchmark: str | None = None, *, config: PathLike | None = None, **settings: Any) -> DataCheck:
    """Download the data, the frames and the models of a run or a sweep, as `hsri-eval fetch` does."""
    values = gather(config, settings | {"benchmark": benchmark})
    if not values.get("model"):
        plans, models = [plan_items(as_single_run(values))], []
    elif is_sweep_request(values):
        planned = list(plan_sweep(values))
        plans, models = [plan for plan, _ in planned[0][1]], [model for model, _ in planned]
    else:
        plan, model = plan_run(as_single_run(values))
        plans, models = [plan], [model]
    for model in models:
        model.download()
    if (extractor := plans[0].settings.extractor).startswith("hf:") and models:
        from hsri_eval.models.hf.loading import Checkpoint

        Checkpoint(extractor.removeprefix("hf:")).download()
    return check_plans(plans)
