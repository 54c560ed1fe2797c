"""HSRI (Lee et al. 2025): eight questions about what a robot did well or badly in talking with people."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar, cast, get_args

from frame_sampling import Source
from hsri_eval.benchmarks.base import Dataset, FullBenchmark, estimate_of, headline
from hsri_eval.benchmarks.hsri import context, footage, prompts, published, scoring, summary, task_files
from hsri_eval.benchmarks.hsri.corpus import Corpus
from hsri_eval.benchmarks.hsri.local import UNKNOWN_SUBSET
from hsri_eval.benchmarks.hsri.names import ATTRIBUTES
from hsri_eval.benchmarks.hsri.release import SUBSETS
from hsri_eval.benchmarks.hsri.tasks import ALL_TASKS, FAR_EXCERPT, TASKS, HSRITask
from hsri_eval.benchmarks.hsri.transcript import MARGIN_SECONDS
from hsri_eval.benchmarks.summary import RecordingSummary
from hsri_eval.errors import InputError
from hsri_eval.metrics.columns import TASK, column
from hsri_eval.records import Estimate, Item, Outcome, Prompt, grouped
from hsri_eval.scorers.choice.labels import majority_accuracy
from hsri_eval.scorers.choice.rotation import rotated
from hsri_eval.settings.options import HSRIOptions
from hsri_eval.settings.parts import Control

DEMO_NOTICE = "The demo recordings are invented, drawn and model-labelled. Scores on them say nothing about HSRI."


class HSRI(FullBenchmark):
    description = "Social reasoning about people talking with a robot (frames or video; gated)"
    title, cluster_name = "HSRI", "participant"
    downloads_its_release = True
    citation = r"""@article{lee2025shrec,
  title = {Social Human Robot Embodied Conversation ({SHREC}) Dataset: Benchmarking Foundational Models' Social
    Reasoning},
  author = {Lee, Dong Won and Kim, Yubin and Guvenoz, Denison and Jeong, Sooyeon and Malachowsky, Parker and
    Morency, Louis-Philippe and Breazeal, Cynthia and Park, Hae Won},
  journal = {arXiv preprint arXiv:2504.13898},
  note = {Version 1 called the dataset {HSRI}},
  year = {2025},
}"""
    export_notice = "The HSRI release is gated and shows real people. Do not share a folder that holds its data."
    splits_itself = True
    version = 2
    tasks: Sequence[HSRITask] = ALL_TASKS
    other_metrics = (scoring.WITH_EXACT_MATCH,)
    supports = frozenset({"cot", "keys", *get_args(Control)})
    Options = HSRIOptions
    wording_files = ("hsri", "options")
    ablation_breakdown = "source"
    caveats: ClassVar[Mapping[str, str]] = {
        FAR_EXCERPT: f"have an excerpt with no word within {MARGIN_SECONDS} s of their window",
        **task_files.CAVEATS,
    }
    public_words = frozenset(
        {
            *ATTRIBUTES.values(),
            *prompts.DETECTION_OPTIONS.values(),
            *prompts.ERROR_OPTIONS.values(),
            *prompts.MULTI_OPTIONS.values(),
            *prompts.DETECTION_KEYS,
            *SUBSETS,
            UNKNOWN_SUBSET,
            "demo",
            "verbal",
            "non-verbal",
            DEMO_NOTICE,
            task_files.NOTICE,
            published.NOTICE,
        }
    )

    def task(self, name: str) -> HSRITask:
        return cast(HSRITask, self._tasks[name])

    def load(self) -> Dataset:
        tasks = [task for task in self.tasks if task.is_default or task.name in self.settings.tasks]
        self._corpus = Corpus(self.settings, self.options, tasks)
        dataset = self._corpus.load()
        self._pools = grouped(
            self._corpus.training_items if self.settings.split == "test" else dataset.items,
            lambda item: (item.meta["subset"], item.task),
        )
        return dataset

    def prompt_variables(self, item: Item) -> dict[str, Any]:
        settings, pool = self.settings, self._pools.get((item.meta["subset"], item.task), [])
        task, earlier, examples = self.task(item.task), [], []
        if settings.shots and task.is_spans:
            raise InputError(f"{task.name} takes no --shots, since an example's times would be of another recording.")
        to_hide = [] if task.classes or task.is_spans else context.answer_texts(item)
        if settings.context_turns and settings.control not in ("no-transcript", "options-only"):
            earlier = context.earlier_turns(to_hide, self._corpus.moments[item.id], settings.context_turns)
        if settings.shots and settings.control != "options-only":
            examples = context.examples(item, to_hide, pool, settings.shots, settings.seed)
        if settings.control == "rotated":
            examples = [*map(rotated, examples)]
        return super().prompt_variables(item) | {
            "subset": item.meta["subset"],
            "terms": task.terms,
            "earlier": earlier,
            "examples": [
                {"question": e.question, "options": dict(e.options), "answer": sorted(e.gold) or e.target[:1]}
                for e in examples
            ],
        }

    def without_footage(self, prompt: Prompt) -> Prompt:
        frames, video = prompts.FOOTAGE_SENTENCES
        return replace(prompt, setting=prompt.setting.removesuffix(frames).removesuffix(video))

    def open_footage(self, name: str) -> Source:
        return footage.open_footage(self._corpus.recording(name), self.settings)

    def footage_digest(self, name: str) -> str:
        return footage.footage_digest(self._corpus.recording(name))

    def summarise_recordings(self) -> RecordingSummary | None:
        recordings = self._corpus.on_this_side
        return summary.summarise(recordings, self.settings, self.options.annotators) if recordings else None

    def download_notice(self) -> Callable[[int], str] | None:
        return None if self.settings.data or self.settings.footage else _download_notice

    def overall(self, outcomes: Sequence[Outcome]) -> dict[str, Estimate]:
        tasks = column(outcomes, TASK).distinct
        metric = headline(self, tasks)
        metrics = {metric.name: estimate_of(self, metric, outcomes)}
        if all(self.task(task).is_default for task in tasks):
            metrics[scoring.WITH_EXACT_MATCH.name] = estimate_of(self, scoring.WITH_EXACT_MATCH, outcomes)
            if len(tasks) == len(TASKS):
                return metrics
            note = f"the mean of {len(tasks)} of the {len(TASKS)} tasks"
        else:
            note = f"this is not the mean of the paper's {len(TASKS)} tasks"
        return {name: estimate.with_note(note) for name, estimate in metrics.items()}

    def captions(self) -> dict[str, str]:
        """An option gets no caption if a control withholds what it would add to the prompt."""
        settings = self.settings
        has_transcript = settings.control not in ("no-transcript", "options-only")
        captions = {
            "shots": settings.shots and settings.control != "options-only" and f"{settings.shots}-shot",
            "context_turns": settings.context_turns and has_transcript and f"{settings.context_turns} earlier turns",
            "excerpt": settings.excerpt == "window" and has_transcript and "window excerpts",
            "annotators": settings.annotators == 1 and "one annotator",
            "task_files": settings.task_files and "the authors' items",
        }
        return {name: str(caption) for name, caption in captions.items() if caption}

    def strata(self, items: Sequence[Item]) -> list[str]:
        return [item.task for item in items]

    def cluster_names(self, items: Sequence[Item]) -> list[str]:
        """A recording whose ID shows no participant is a cluster of its own."""
        return sorted({"recording" if item.cluster.endswith(f"/{item.group}") else "participant" for item in items})

    def breakdowns(self, item: Item) -> Iterable[tuple[str, str]]:
        meta = item.meta
        parts = [(name, meta[name]) for name in ("subset", "kind") if name in meta]
        parts += [("attribute", ATTRIBUTES[key]) for key in meta.get("attributes", ())]
        return parts + [("source", source) for source in meta.get("sources", ())]

    def baselines(self, outcomes: Sequence[Outcome]) -> dict[str, float]:
        if self.task(outcomes[0].item.task).scorer:
            return super().baselines(outcomes)
        majority = {"majority": majority_accuracy([outcome.item.gold for outcome in outcomes])}
        return super().baselines(outcomes) | majority | self.task(outcomes[0].item.task).shortcut(outcomes)


def _download_notice(frames: int) -> str:
    wait = "under a minute" if frames < 1000 else f"about {frames / 1000:,.0f} min"
    limit = f"The Hub gives a free account 5,000 files in five minutes, which makes that {wait}."
    return f"{frames:,} frames are to be downloaded. {limit}"
