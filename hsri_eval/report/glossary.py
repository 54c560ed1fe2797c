"""What the words in a table or a chart mean. Tasks and metrics say so themselves; baselines and controls are here."""

from collections.abc import Sequence
from dataclasses import dataclass

from hsri_eval.records import Metric
from hsri_eval.scoring.run import Run
from hsri_eval.scoring.sections import OVERALL, sections


@dataclass(frozen=True)
class Term:
    name: str
    meaning: str


def _by_name(*terms: Term) -> dict[str, Term]:
    return {term.name: term for term in terms}


BASELINES = _by_name(
    Term("chance", "The accuracy of choosing at random. It can depend on how many options the model chose."),
    Term("majority", "The accuracy of always giving the run's most common gold answer."),
    Term("duration_only", "The accuracy of answering from the clip's length alone."),
    Term("mechanics_only", "The accuracy of picking an option about Conversational Mechanics, the usual attribute."),
    Term("second_annotator", "The second annotator's accuracy, if the first one's marks were the gold."),
)
CONTROLS = _by_name(
    Term("shuffled", "The same frames in another order. If the score holds, the model does not use time."),
    Term("other-recording", "Frames from another recording. If the score holds, the model does not use the pictures."),
    Term("no-transcript", "The frames and the question alone. If the score holds, the pictures are enough."),
    Term("options-only", "The options alone. If the score holds, the options give the answer away."),
    Term("rotated", "Each option one place further down. If the choice changes, the model goes by position."),
)
_COUNTS = {
    "n": "The items scored. Failed and pending items are outside it.",
    "no answer": "Replies that chose no option. They count as wrong.",
    "undecided": "Replies whose choice the extractor could not settle. They count as wrong.",
    "failed": "Items that failed on our side or the server's. They are outside the scores.",
    "pending": "Items that have not been asked or read yet. They are outside the scores.",
    "unread": "Replies in which no answer was found. They count as wrong.",
}
_HIGHER_IS_BETTER = {"macro_f1", "partial_match", "exact_match", "accuracy_with_exact_match", "weighted_accuracy"}
_HIGHER_IS_BETTER |= {"gold_probability"}
_LOWER_IS_BETTER = {"brier", "ece"}


def words(name: str) -> str:
    return name.replace("_", " ")


def baseline(name: str) -> Term:
    return BASELINES.get(name) or Term(name, "An accuracy that this benchmark gives to read the scores against.")


def direction(metric: Metric) -> int:
    """1 where more is better, -1 where less is, and 0 where neither is known to be, so that nothing is called best."""
    if metric.against_baselines or metric.name in _HIGHER_IS_BETTER:
        return 1
    return -1 if metric.name in _LOWER_IS_BETTER else 0


def overall_meaning(run: Run) -> str:
    """Words that follow "Overall accuracy is"."""
    items = [outcome.item for outcome in run.outcomes[:1]]
    strata = run.benchmark.strata(items)
    if strata is None:
        return "the mean over all items, so a larger task weighs more"
    parts = "tasks" if strata == [item.task for item in items] else "benchmark's parts"
    return f"the mean of the {parts}, which weigh alike whatever their size"


def meanings(runs: Sequence[Run]) -> dict[str, str]:
    """By each word as a table prints it. The runs are of one benchmark."""
    benchmark = runs[0].benchmark
    parts = [(task, section) for run in runs for task, section in sections(run.scores).items()]
    found = _COUNTS | {name: term.meaning for name, term in CONTROLS.items()}
    for name in dict.fromkeys(name for _, section in parts for name in section.baselines):
        found[words(name)] = baseline(name).meaning
    for metric in map(benchmark.metric, dict.fromkeys(name for _, section in parts for name in section.metrics)):
        found[str(metric)] = metric.meaning
    for task in dict.fromkeys(task for task, _ in parts if task != OVERALL):
        found[task] = found[words(task)] = benchmark.task(task).meaning
    found[OVERALL] = f"Overall accuracy is {overall_meaning(runs[0])}."
    return {word: meaning for word, meaning in found.items() if meaning}
