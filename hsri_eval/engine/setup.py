"""Find the mistakes in a model's set-up that show without loading its weights or sending a request."""

from collections.abc import Sequence

from hsri_eval.engine.plan import Plan
from hsri_eval.engine.workload import workload_of
from hsri_eval.models.base import Backend
from hsri_eval.scoring.extractors import extractor_for
from hsri_eval.scoring.judges import llms_of


def check_setup(model: Backend, plans: Sequence[Plan]) -> None:
    for extractor in dict.fromkeys(llm for plan in plans for llm in llms_of(plan.settings)):
        extractor_for(extractor, model.settings).check_setup()
    model.workload = workload_of(plans)
    model.check_setup()
    if model.remote:
        # This reads the key, and sends nothing.
        model.load()
        model.close()
