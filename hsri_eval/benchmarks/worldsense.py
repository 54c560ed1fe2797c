"""WorldSense (Benchekroun et al. 2023): reasoning about described worlds. Not the video benchmark of that name."""

import math
import sys
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial
from statistics import fmean

import numpy as np

from hsri_eval.benchmarks.base import Dataset, FullBenchmark
from hsri_eval.benchmarks.download import Download, data_files
from hsri_eval.errors import InputError
from hsri_eval.files.cells import Row
from hsri_eval.files.columns import Columns
from hsri_eval.files.rows import read_rows
from hsri_eval.records import Estimate, Item, Metric, Outcome, Prompt
from hsri_eval.scorers.task import Task
from hsri_eval.settings.options import WorldSenseOptions

TEST_SET = Download(
    "https://raw.githubusercontent.com/facebookresearch/worldsense/bd81d945077f169cf95ff39207f788f86e4645e9"
    "/data/worldsense/test_set/trials.jsonl.bz2",
    "00c94031fc435c5f13156d57fcf61dace875d5e7fa4c218a40029a2eb0f3deb9",
)
COLUMNS = ("key", "text", "expectedresp", "problemname", "problemsize", "tuple_id", "goldresp_obfusc")
# The data disguises its gold, to keep it out of training sets.
GOLD = {
    "Emmanuel": "TRUE",
    "Megi": "FALSE",
    "Dieuwke": "POSSIBLE",
    "Pascal": "IMPOSSIBLE",
    "Mark": "1",
    "Youssef": "2",
    "Yoda": "3",
}
DECIDABLE = {"1", "2"}
AFFIRMING = {"TRUE", "POSSIBLE", *DECIDABLE}
PROBLEMS = {
    "Infer": "Is a statement true of the world?",
    "Compl": "Does the description decide between two statements?",
    "Consist": "Is the description possible?",
}


@cache
def _options_and_gold(expected: tuple[str, ...], disguised: str) -> tuple[dict[str, str], tuple[str, ...]] | None:
    """All 87,000 trials share a handful of these."""
    gold = GOLD.get(disguised, "")
    if gold not in expected or not {*expected} <= {*GOLD.values()}:
        return None
    return {key: key for key in expected}, (gold,)


def _item(row: Row) -> Item:
    expected = tuple(map(str, row.sequence("expectedresp")))
    if not (answers := _options_and_gold(expected, row.name("goldresp_obfusc"))):
        raise InputError(
            f"{row.where('goldresp_obfusc')}: {row.text('goldresp_obfusc')!r} stands for none of {list(expected)}, "
            f"or those are not all among {list(GOLD.values())}."
        )
    if not row.has("text"):
        raise InputError(f"{row.where('text')} is empty.")
    options, gold = answers
    return Item(
        id=row.name("key"),
        task=sys.intern(row.name("problemname")),
        group=row.name("tuple_id"),
        question=row.text("text"),
        options=options,
        gold=gold,
        meta={"size": row.integer("problemsize")},
    )


@cache
def _accuracy_and_bias(trials: tuple[tuple[str, tuple[str, ...]], ...]) -> tuple[float, float]:
    """The accuracy and the bias of one tuple, from each trial's gold and choice."""
    weights = [0.25 if gold in DECIDABLE else 0.5 for gold, _ in trials]
    agrees = [chosen == (gold,) or (gold in DECIDABLE and not DECIDABLE.isdisjoint(chosen)) for gold, chosen in trials]
    leanings = [0 if not chosen else 1 if chosen[0] in AFFIRMING else -1 for _, chosen in trials]
    return fmean(agrees, weights), fmean(leanings, weights)


class _Trials(list[Outcome]):
    """Scored trials. They are sorted into tuples once, for both of the weighted metrics."""

    @cached_property
    def tuple_means(self) -> dict[str, dict[int, list[tuple[float, float]]]]:
        """By problem and size, the accuracy and the bias of each tuple that has a trial for every possible answer."""
        tuples = defaultdict(list)
        for trial in self:
            item = trial.item
            tuples[item.task, item.meta["size"], item.group, len(item.options)].append((item.gold[0], trial.chosen))
        means: dict[str, dict[int, list[tuple[float, float]]]] = defaultdict(lambda: defaultdict(list))
        for (problem, size, _, answers), trials in tuples.items():
            if len(dict(trials)) == answers:
                means[problem][size].append(_accuracy_and_bias(tuple(trials)))
        return means


@dataclass(frozen=True)
class _Moments:
    """A mean of means, and its interval, as the authors' analysis computes them."""

    n: int
    mean: float
    variance: float
    """NaN if any of the pooled cells has only one value."""

    def estimate(self) -> Estimate:
        if math.isnan(self.variance):
            return Estimate(self.mean, note="a problem size has fewer than two whole tuples, too few for an interval")
        if self.variance < 1e-12:
            return Estimate(self.mean, note="every tuple scored the same, which gives no interval")
        half = 1.96 * math.sqrt(self.variance / self.n)
        return Estimate(self.mean, (self.mean - half, self.mean + half))


def _cell(values: Sequence[float]) -> _Moments:
    return _Moments(len(values), float(np.mean(values)), float(np.var(values, ddof=1)) if len(values) > 1 else math.nan)


def _pool(children: Sequence[_Moments]) -> _Moments:
    """Children weigh alike, and each counts as no larger than the smallest."""
    mean = float(np.mean([child.mean for child in children]))
    variance = float(np.mean([child.variance + child.mean**2 for child in children])) - mean**2
    return _Moments(min(child.n for child in children) * len(children), mean, variance)


def _weighted(figure: int, trials: _Trials) -> Estimate:
    """`figure` is 0 for the accuracy and 1 for the bias."""
    if not trials.tuple_means:
        return Estimate(None, note="no whole tuples")
    problems = (sizes.values() for sizes in trials.tuple_means.values())
    return _pool([_pool([_cell([means[figure] for means in size]) for size in sizes]) for sizes in problems]).estimate()


def _stderr(outcomes: Sequence[Outcome]) -> Estimate:
    count = len(outcomes)
    accuracy = sum(trial.correct for trial in outcomes) / count
    return Estimate(math.sqrt(accuracy * (1 - accuracy) / (count - 1)) if count > 1 else None)


METRICS = (
    Metric("stderr", "Accuracy's standard error, if the trials were independent.", _stderr, shown="note"),
    Metric(
        "weighted_accuracy",
        "The authors' accuracy, in which problems, sizes and tuples weigh alike. In Compl, answers 1 and 2 count as "
        "one, so chance is 50 for every problem. Its interval is also the authors'.",
        partial(_weighted, 0),
        shown="chart",
        best="highest",
    ),
    Metric(
        "weighted_bias",
        "How far the answers lean to TRUE, POSSIBLE, 1 and 2 (+), or to the others (-).",
        partial(_weighted, 1),
        "signed share",
        "chart",
    ),
)


class WorldSense(FullBenchmark):
    description = "Inference, consistency and completeness in small described worlds (text; CC BY-NC 4.0)"
    tasks = tuple(
        Task(f"{problem}.{grade}", meaning, METRICS, classes=True)
        for problem, meaning in PROBLEMS.items()
        for grade in ("trivial", "normal")
    )
    title, cluster_name = "WorldSense", "tuple"
    downloads_its_release = True
    citation = r"""@article{benchekroun2023worldsense,
  title = {{WorldSense}: A Synthetic Benchmark for Grounded Reasoning in Large Language Models},
  author = {Benchekroun, Youssef and Dervishi, Megi and Ibrahim, Mark and Gaya, Jean-Baptiste and Martinet, Xavier
    and Mialon, Gr{\'e}goire and Scialom, Thomas and Dupoux, Emmanuel and Hupkes, Dieuwke and Vincent, Pascal},
  journal = {arXiv preprint arXiv:2311.15930},
  year = {2023},
}"""
    supports = frozenset()
    Options = WorldSenseOptions
    other_metrics = METRICS
    whole_groups = True
    wording_files = ("worldsense",)
    public_words = frozenset({*GOLD.values(), *map(str, range(100))})

    def task(self, name: str) -> Task:
        """The authors' generator can make problems of other names."""
        return self._tasks.get(name) or Task(name, metrics=METRICS, classes=True)

    def load(self) -> Dataset:
        files = data_files(self.settings.data, TEST_SET)
        return Dataset([_item(row) for path in files for row in read_rows(path, Columns(COLUMNS))], files=files)

    def prompt(self, item: Item) -> Prompt:
        """A trial's text is its whole prompt, so it needs no template unless a user gives one."""
        return Prompt(item.question)

    def metrics(self, outcomes: Sequence[Outcome]) -> dict[str, Estimate]:
        return super().metrics(_Trials(outcomes))

    def follow_up(self, item: Item, reply: str) -> str | None:
        if reply.strip(" \n\t'\".()").upper() in item.options:
            return None
        return f"That is not one of the options. Reply with exactly one of: {', '.join(item.options)}."

    def captions(self) -> dict[str, str]:
        return {"reask": "one re-ask"} if self.settings.reask else {}

    def label(self, key: str) -> str:
        return f"({key})" if key.isdigit() else key

    def breakdowns(self, item: Item) -> Iterable[tuple[str, str]]:
        return [("size", str(item.meta["size"]))]
