"""What the words in a table or a chart mean. Tasks and metrics say so themselves; baselines and controls are here."""

from collections.abc import Sequence

from hsri_eval.benchmarks.base import metric_of
from hsri_eval.scoring.run import Run
from hsri_eval.scoring.sections import OVERALL, sections

BASELINES = {
    "chance": "The score of answering at random.",
    "majority": "The score of always giving the run's most common gold answer.",
    "duration_only": "The score of answering from the clip's length alone.",
    "mechanics_only": "The score of picking an option about Conversational Mechanics, the usual attribute.",
    "always_none": "The score of always saying that there is no error.",
    "whole_stretch": "The score of giving each whole stretch as one error.",
    "whole_video": "The score of answering each query about time with the whole video.",
    "every_robot_turn": "The score of giving each of the robot's turns as an error.",
    "second_annotator_(inflated)": (
        "The second annotator's score. It is inflated, since those marks helped to define the gold."
    ),
    "second_annotator": "The second annotator's score, if the first one's marks were the gold.",
}
POOLED_NO_ANSWER = "In a pooled ratio, a reply with no answer adds only what its scorer counts, which can be nothing."
CONTROLS = {
    "shuffled": "The same frames in another order. If the score holds, the model does not use time.",
    "other-recording": "Frames from another recording. If the score holds, the model does not use the pictures.",
    "no-transcript": "The frames and the question alone. If the score holds, the pictures are enough.",
    "options-only": "The options alone. If the score holds, the options give the answer away.",
    "rotated": "Each option one place further down. If the choice changes, the model goes by position.",
}
STATUSES = {
    "answered": "Replies from which an answer was read.",
    "no answer": "Replies that refused, or clearly hold no answer. They count as wrong.",
    "undecided": "Replies whose answer the extractor could not settle. They count as wrong.",
    "failed": "Items that failed on our side or the server's. They are outside the scores.",
    "pending": "Items that have not been asked or read yet. They are outside the scores.",
}
EXTRACTION = {
    "by rule": "Answers that fixed rules read from the reply, with no LLM.",
    "by LLM": "Answers that the extractor's LLM read, with a quote from the reply.",
    "by review": "Answers that a reviewer read.",
    "by judge": "Written answers on which the judge gave a verdict.",
    "by likelihood": "Answers that are the model's likeliest choice. It wrote no reply.",
    "false positive": "The reply holds the gold's label, and did not choose it.",
    "false negative": "The reply chose the gold, and does not hold its label.",
    "disagreement": "A second extractor read another answer from the reply.",
}
_COUNTS = {"n": "The items scored. Failed and pending items are outside it."}


def words(name: str) -> str:
    return name.replace("_", " ")


def capitalised(text: object) -> str:
    """Unlike `str.capitalize`, this keeps the capitals of a name such as F1."""
    return str(text)[:1].upper() + str(text)[1:]


def clusters_of(runs: Sequence[Run], ending: str = "") -> str:
    """Such as "participant", or with the ending "s", "participants or recordings"."""
    names = {name for run in runs for name in run.benchmark.cluster_names(run.items)}
    return " or ".join(name + ending for name in sorted(names))


def overall_sentence(run: Run) -> str:
    metric, items = run.headline, run.items[:1]
    strata = run.benchmark.strata(items)
    if metric.by_task:
        return f"The overall {metric} is the mean of the tasks' headline metrics, which weigh alike."
    if strata is None:
        how = "pooled" if metric.size_of_item else "the mean"
        return f"Overall {metric} is {how} over all items, so a larger task weighs more."
    parts = "tasks" if strata == [item.task for item in items] else "benchmark's parts"
    return f"Overall {metric} is the mean of the {parts}, which weigh alike whatever their size."


def meanings(runs: Sequence[Run]) -> dict[str, str]:
    """The meaning of each term, by the words in which a table prints it. The runs are of one benchmark."""
    benchmark = runs[0].benchmark
    parts = [(task, section) for run in runs for task, section in sections(run.scores).items()]
    terms = _COUNTS | STATUSES | EXTRACTION | CONTROLS
    for name in dict.fromkeys(name for _, section in parts for name in section.baselines):
        terms[words(name)] = BASELINES.get(name, "A score that this benchmark gives to read the scores against.")
    if "chance" in terms and any(item.multiple for run in runs for item in run.items):
        terms["chance"] += " Where several options can be right, it can depend on how many the model chose."
    for name in dict.fromkeys(name for _, section in parts for name in section.metrics):
        metric = metric_of(benchmark, name)
        terms[str(metric)] = metric.meaning
    if any(run.has_pooled_ratio for run in runs):
        terms["no answer"] += f" {POOLED_NO_ANSWER}"
    for task in dict.fromkeys(task for task, _ in parts if task != OVERALL):
        terms[task] = terms[words(task)] = benchmark.task(task).meaning
    terms[OVERALL] = overall_sentence(runs[0])
    return {word: meaning for word, meaning in terms.items() if meaning}
