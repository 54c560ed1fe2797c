"""The sides of the speed comparisons. Each runs in a process of its own, so that its peak memory is its own."""

import json
import sys
import time
from pathlib import Path
from typing import Any

from long_video import loads, our_frames, qwen_frames

Result = dict[str, Any]


def ours(benchmark: str, sweep: bool = False, **settings: Any) -> Result:
    """`seconds` runs from the first request to the written scores: the model is loaded and checked by then."""
    import hsri_eval
    from hsri_eval.models.hf.model import TransformersModel

    marks: list[float] = []
    prepare = TransformersModel._prepare
    TransformersModel._prepare = lambda *given: marks.append(time.perf_counter()) or prepare(*given)
    settings |= {"extractor": "rules"}
    run = hsri_eval.sweep(benchmark, **settings).runs[-1] if sweep else hsri_eval.evaluate(benchmark, **settings)
    assert run.complete
    return {
        "seconds": time.perf_counter() - marks[0],
        "outputs": [outcome.reply.loglikelihoods or outcome.text for outcome in run.outcomes],
        "metrics": {name: estimate.value for name, estimate in run.scores.overall.metrics.items()},
    }


def function(name: str, arguments: list[Any], keywords: dict[str, Any]) -> Result:
    """The first call of a public function, once it has been imported."""
    import hsri_eval

    imported = getattr(hsri_eval, name)
    started, cpu_before = time.perf_counter(), time.process_time()
    imported(*arguments, **keywords)
    return {"seconds": time.perf_counter() - started, "cpu": time.process_time() - cpu_before}


def lm_eval(model: str, pairs_file: str) -> Result:
    """Its batch size is chosen on the first fifth of the pairs, and all of them are then timed at that size."""
    from lm_eval.api.instance import Instance
    from lm_eval.models.huggingface import HFLM

    requests = [Instance("loglikelihood", {}, tuple(pair), 0) for pair in json.loads(Path(pairs_file).read_text())]
    harness = HFLM(model, dtype="float32", device="cpu")

    def timed(size: int, part: list[Any]) -> tuple[float, list[float]]:
        harness.batch_size_per_gpu, started = size, time.perf_counter()
        totals = [total for total, _ in harness.loglikelihood(part, disable_tqdm=True)]
        return time.perf_counter() - started, totals

    timed(1, requests[:4])
    best = min((1, 4, 8, 16), key=lambda size: timed(size, requests[: len(requests) // 5])[0])
    seconds, totals = timed(best, requests)
    return {"seconds": seconds, "batch_size": best, "outputs": [totals[i : i + 4] for i in range(0, len(totals), 4)]}


def lmms_eval(url: str, questions_file: str) -> Result:
    """The CPU time of its OpenAI client alone, without its imports, its tasks or its scoring."""
    from lmms_eval.api.instance import Instance
    from lmms_eval.models.chat.openai import OpenAICompatible

    def messages(question: dict[str, Any]) -> list[Any]:
        pictures = [{"type": "image", "url": path} for path in question["frames"]]
        return [{"role": "user", "content": [*pictures, {"type": "text", "text": question["text"]}]}]

    questions = json.loads(Path(questions_file).read_text())
    client = OpenAICompatible(model="mock", base_url=url, api_key="none", timeout=600, num_concurrent=128)
    client.task_dict = {"hsri": {"test": questions}}
    requests = [
        Instance(
            "generate_until",
            (question["clip"], messages, {"max_new_tokens": 16}, number, "hsri", "test"),
            number,
            {"task": "hsri", "doc_id": number, "repeats": 1},
        )
        for number, question in enumerate(questions)
    ]
    started = time.process_time()
    replies = [result.text for result in client.generate_until(requests)]
    return {"cpu": time.process_time() - started, "outputs": replies}


def decoding() -> Result:
    from decoding import measure

    return measure()


if __name__ == "__main__":
    name, arguments, out = sys.argv[1:]
    sides = (ours, function, lm_eval, lmms_eval, decoding, loads, qwen_frames, our_frames)
    side = {known.__name__: known for known in sides}[name]
    Path(out).write_text(json.dumps(side(**json.loads(arguments))))
