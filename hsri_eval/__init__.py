"""Evaluate video language models on HSRI, and language models on HellaSwag and WorldSense.

The names here are the public surface. Each is imported when first used, which keeps `hsri-eval --help` quick.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from hsri_eval.analysis.audit import audit as audit
    from hsri_eval.analysis.compare import compare as compare
    from hsri_eval.analysis.review import export_review as export_review
    from hsri_eval.analysis.review import import_review as import_review
    from hsri_eval.analysis.status import status as status
    from hsri_eval.analysis.sweep import load_sweep as load_sweep
    from hsri_eval.api.data import check_data as check_data
    from hsri_eval.api.data import load_items as load_items
    from hsri_eval.api.demo import demo_data as demo_data
    from hsri_eval.api.importing import import_results as import_results
    from hsri_eval.api.preflight import dry_run as dry_run
    from hsri_eval.api.preflight import fetch as fetch
    from hsri_eval.api.problems import get_benchmark as get_benchmark
    from hsri_eval.api.replies import extract_file as extract_file
    from hsri_eval.api.reporting import write_report as write_report
    from hsri_eval.api.rescoring import score as score
    from hsri_eval.api.running import aevaluate as aevaluate
    from hsri_eval.api.running import evaluate as evaluate
    from hsri_eval.api.slurm import submit as submit
    from hsri_eval.api.sweeping import sweep as sweep
    from hsri_eval.benchmarks.base import Benchmark as Benchmark
    from hsri_eval.benchmarks.base import Dataset as Dataset
    from hsri_eval.benchmarks.base import share_of as share_of
    from hsri_eval.errors import InputError as InputError
    from hsri_eval.models.base import Model as Model
    from hsri_eval.records import Clip as Clip
    from hsri_eval.records import Estimate as Estimate
    from hsri_eval.records import Item as Item
    from hsri_eval.records import Message as Message
    from hsri_eval.records import Metric as Metric
    from hsri_eval.records import Outcome as Outcome
    from hsri_eval.records import Picture as Picture
    from hsri_eval.records import Prompt as Prompt
    from hsri_eval.records import Reply as Reply
    from hsri_eval.records import Request as Request
    from hsri_eval.records import Task as Task
    from hsri_eval.records import Video as Video
    from hsri_eval.scoring.run import Run as Run
    from hsri_eval.scoring.run import load_run as load_run

_HOMES = {
    "analysis.audit": ["audit"],
    "analysis.compare": ["compare"],
    "analysis.review": ["export_review", "import_review"],
    "analysis.status": ["status"],
    "analysis.sweep": ["load_sweep"],
    "api.data": ["check_data", "load_items"],
    "api.preflight": ["dry_run", "fetch"],
    "api.demo": ["demo_data"],
    "api.importing": ["import_results"],
    "api.problems": ["get_benchmark"],
    "api.replies": ["extract_file"],
    "api.reporting": ["write_report"],
    "api.rescoring": ["score"],
    "api.running": ["aevaluate", "evaluate"],
    "api.slurm": ["submit"],
    "api.sweeping": ["sweep"],
    "benchmarks.base": ["Benchmark", "Dataset", "share_of"],
    "scoring.run": ["Run", "load_run"],
    "errors": ["InputError"],
    "models.base": ["Model"],
    "records": [
        "Clip",
        "Estimate",
        "Item",
        "Message",
        "Metric",
        "Outcome",
        "Picture",
        "Prompt",
        "Reply",
        "Request",
        "Task",
        "Video",
    ],
}
__all__ = [name for names in _HOMES.values() for name in names]


def __getattr__(name: str) -> Any:
    for home, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"hsri_eval.{home}"), name)
    raise AttributeError(f"module 'hsri_eval' has no attribute {name!r}")
