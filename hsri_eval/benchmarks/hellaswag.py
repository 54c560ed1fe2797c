"""HellaSwag (Zellers et al. 2019): which of four endings continues a context."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import ClassVar

from hsri_eval.benchmarks.base import Dataset, FullBenchmark, share_of
from hsri_eval.benchmarks.download import Download, data_files
from hsri_eval.errors import InputError
from hsri_eval.files.cells import Row
from hsri_eval.files.columns import Columns
from hsri_eval.files.rows import read_rows
from hsri_eval.records import Estimate, Item, Metric, Outcome, Prompt
from hsri_eval.scorers.choice.labels import highest
from hsri_eval.scorers.task import Task

VALIDATION = Download(
    "https://huggingface.co/datasets/Rowan/hellaswag/resolve/218ec52e09a7e7462a5400043bb9a69a41d06b76"
    "/data/validation-00000-of-00001.parquet",
    "899813071e1e95efafec90f856e1987d2150fa4d020fc005df6962c259f660cd",
)
ASK = "Which ending is the most likely to continue this text?"
KEYS = "ABCD"


def _best_per_character(outcome: Outcome) -> bool:
    assert outcome.reply is not None and outcome.reply.loglikelihoods is not None
    totals = zip(outcome.item.options.items(), outcome.reply.loglikelihoods, strict=True)
    return highest({key: total / len(ending) for (key, ending), total in totals}) == outcome.item.gold


def _accuracy_norm(outcomes: Sequence[Outcome]) -> Estimate | None:
    reply = outcomes[0].reply
    return share_of(_best_per_character)(outcomes) if reply and reply.loglikelihoods else None


ACCURACY_NORM = Metric(
    "accuracy_norm",
    "Accuracy when each ending's log-likelihood is divided by its length in characters.",
    _accuracy_norm,
    shown="chart",
    against_baselines=True,
    of_item=_best_per_character,
)


class HellaSwag(FullBenchmark):
    description = "Pick which of four endings continues a context (text; MIT licence)"
    tasks = (Task("hellaswag", "Which of four endings continues a text?", (ACCURACY_NORM,)),)
    title, cluster_name = "HellaSwag", "context"
    downloads_its_release = True
    citation = r"""@inproceedings{zellers2019hellaswag,
  title = {{HellaSwag}: Can a Machine Really Finish Your Sentence?},
  author = {Zellers, Rowan and Holtzman, Ari and Bisk, Yonatan and Farhadi, Ali and Choi, Yejin},
  booktitle = {Proceedings of the 57th Annual Meeting of the Association for Computational Linguistics},
  year = {2019},
}"""
    version = 2
    supports = frozenset({"likelihood", "cot", "rotated"})
    public_words = frozenset({"activitynet", "wikihow", "indomain", "zeroshot"})
    references: ClassVar[Mapping[str, float]] = {
        "BERT-Large": 0.479,
        "GPT-3": 0.789,
        "Claude 3 Opus": 0.88,
        "Claude 3.5 Sonnet": 0.89,
        "o1": 0.942,
        "GPT-4": 0.953,
        "people": 0.956,
    }

    def load(self) -> Dataset:
        files = data_files(self.settings.data, VALIDATION)
        rows = (row for path in files for row in read_rows(path, Columns(["activity_label", "ctx", "endings"])))
        return Dataset([_item(number, row) for number, row in enumerate(rows)], files=files)

    def prompt(self, item: Item) -> Prompt:
        if self.settings.method != "likelihood":
            return super().prompt(item)
        return Prompt(item.transcript, endings=tuple(" " + ending for ending in item.options.values()))

    def breakdowns(self, item: Item) -> Iterable[tuple[str, str]]:
        return item.meta.items()


def clean(text: str) -> str:
    """Remove WikiHow's markup, step for step as lm-evaluation-harness does."""
    return re.sub(r"\[[^\]\n]*\]", "", text.strip().replace(" [title]", ". ")).replace("  ", " ")


def _item(number: int, row: Row) -> Item:
    if not row.has("label"):
        raise InputError(f"{row.where()} has no label. The test split has none and cannot be scored: use validation.")
    label, endings = row.integer("label"), row.sequence("endings")
    if len(endings) != len(KEYS) or not all(isinstance(ending, str) and clean(ending) for ending in endings):
        raise InputError(f"{row.where('endings')} should be a list of four texts.")
    if not 0 <= label < len(KEYS):
        raise InputError(f"{row.where('label')} is {label}, and should be 0 to 3.")
    if not row.has("ctx"):
        raise InputError(f"{row.where('ctx')} is empty.")
    in_two = row.has("ctx_a") and "ctx_b" in row.cells
    context = f"{row.text('ctx_a')} {row.text('ctx_b').capitalize()}" if in_two else row.text("ctx")
    activity = row.name("activity_label")
    meta = {
        "source": row.text("source_id").partition("~")[0],
        "split_type": row.text("split_type"),
        "activity": activity,
    }
    query = clean(f"{activity}: {context}")
    # `ind` repeats, so an item is known by its place in the data.
    return Item(
        id=str(number),
        task="hellaswag",
        group=str(number),
        question=f"{query}\n\n{ASK}",
        transcript=query,
        ask=ASK,
        options={key: clean(ending) for key, ending in zip(KEYS, endings, strict=True)},
        gold=(KEYS[label],),
        meta={name: value for name, value in meta.items() if value},
    )
