"""Give each reply its answer: by rule at once, and by the LLM either at once or after the model is unloaded."""

import threading
from collections.abc import Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from functools import partial
from pathlib import Path
from typing import Protocol

from hsri_eval.benchmarks.base import Benchmark
from hsri_eval.process.progress import progress
from hsri_eval.records import FOOTAGE_CHECK, Item, SavedReply
from hsri_eval.scorers.task import Task
from hsri_eval.scoring.extractors import extract, extractor_for
from hsri_eval.settings.parts import AskingSettings, ExtractorSettings, Pace
from hsri_eval.store.folder import AnswerSet
from hsri_eval.store.rounds import in_round, round_count
from postprocess import Extractor

_TICK = 0.2


class Budget(Protocol):
    @property
    def is_empty(self) -> bool: ...

    def pay(self, cost: float | None) -> None: ...


class Extraction:
    """One loaded extractor, which can serve runs of several benchmarks."""

    def __init__(self, settings: ExtractorSettings, pace: Pace, cancel: threading.Event, *, at_once: bool) -> None:
        self._settings, self._cancel, self._at_once = settings, cancel, at_once
        self._tasks: dict[tuple[Path, str], Task] = {}
        self._rules, self.extractor = Extractor(), extractor_for(settings, pace)
        if at_once:
            self.extractor.import_libraries()
        self.payer: Budget | None = None
        self._pool = ThreadPoolExecutor(self.extractor.threads)
        self._later: list[partial[None]] = []
        self._started: list[Future[None]] = []

    def catch_up(
        self,
        benchmark: Benchmark,
        answers: AnswerSet,
        items: Sequence[Item],
        replies: Mapping[str, SavedReply],
        asked: AskingSettings,
    ) -> None:
        """Submit the saved replies that have no answer, or whose extraction failed."""
        known, by_id = answers.read(replies), {item.id: item for item in items}
        for key, reply in replies.items():
            is_counted = reply.id in by_id and (reply.round or 0) < round_count(by_id[reply.id], asked)
            if is_counted and (key not in known or known[key].status == "failed"):
                self.submit(benchmark, answers, in_round(by_id[reply.id], reply.round or 0, asked), reply)

    @property
    def waits_for_the_model(self) -> bool:
        return bool(self._later)

    def submit(self, benchmark: Benchmark, answers: AnswerSet, item: Item, reply: SavedReply) -> None:
        if not reply.final or reply.asking == FOOTAGE_CHECK:
            return
        if (answers.path, item.task) not in self._tasks:
            self._tasks[answers.path, item.task] = benchmark.task(item.task)
        if (task := self._tasks[answers.path, item.task]).scorer:
            answers.add(reply, task.scoring.answer(reply))
            return
        if reply.from_reasoning or not self._settings.extract_all:
            answer = extract(self._rules, item, reply)
            if answer.status != "undecided" or self._settings.extractor == "rules" or reply.from_reasoning:
                answers.add(reply, answer)
                return
        self.extractor.logs = self.extractor.logs or answers.path.parents[1] / "logs"
        work = partial(self._ask_llm, answers, item, reply)
        if self._at_once:
            self._started.append(self._pool.submit(work))
        else:
            self._later.append(work)

    def _ask_llm(self, answers: AnswerSet, item: Item, reply: SavedReply) -> None:
        if not self._cancel.is_set() and not (self.payer and self.payer.is_empty and self.extractor.is_billed):
            answer = extract(self.extractor, item, reply)
            answers.add(reply, answer)
            if self.payer:
                self.payer.pay(answer.cost)

    def finish(self) -> None:
        self._started += map(self._pool.submit, self._later)
        self._later.clear()
        with progress("Extracting", len(self._started)) as advance:
            for future in self._started:
                # A server may take minutes to start, and only closing the extractor cuts that short.
                while not wait([future], _TICK).done:
                    if self._cancel.is_set():
                        self.extractor.close()
                future.result()
                advance(1)
        self._started.clear()

    def close(self) -> None:
        self._pool.shutdown(wait=False, cancel_futures=True)
        self.extractor.close()
