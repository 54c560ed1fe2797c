"""Give each reply its answer: by rule at once, and by the LLM either at once or after the model is unloaded."""

import threading
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from functools import partial
from pathlib import Path
from typing import Protocol

from hsri_eval.benchmarks.base import Benchmark
from hsri_eval.process.progress import Countdown
from hsri_eval.records import FOOTAGE_CHECK, Item, SavedReply
from hsri_eval.scorers.task import Task
from hsri_eval.scorers.written import WRITTEN, judged
from hsri_eval.scoring.extractors import RunExtractor, extract, extractor_for
from hsri_eval.scoring.judges import judge_of
from hsri_eval.settings.flat import Settings
from hsri_eval.settings.parts import AskingSettings, ExtractorSettings, Pace
from hsri_eval.store.answers import AnswerSet
from hsri_eval.store.rounds import in_round, round_count
from postprocess import Answer, Extractor

_TICK = 0.2


class Budget(Protocol):
    @property
    def is_empty(self) -> bool: ...

    def pay(self, cost: float | None) -> None: ...


class _Queue:
    """The work of one LLM: the extractor or the judge."""

    def __init__(self, settings: ExtractorSettings, pace: Pace, cancel: threading.Event, title: str) -> None:
        self._create, self._cancel, self._title = partial(extractor_for, settings, pace), cancel, title
        self.llm = self._create()
        self._pool = ThreadPoolExecutor(self.llm.threads)
        self.later: list[Callable[[], None]] = []
        self._started: list[Future[None]] = []
        self.countdown: Countdown | None = None

    def add(self, work: Callable[[], None], *, at_once: bool) -> None:
        if at_once:
            self._started.append(self._pool.submit(work))
        else:
            self.later.append(work)

    def finish(self) -> None:
        self._started += map(self._pool.submit, self.later)
        self.later.clear()
        # Some of the work was done alongside the model. Counting it now would make the rest look quick.
        unfinished = {future for future in self._started if not future.done()}
        self.countdown = Countdown({None: len(unfinished)}, self.llm.work_clock)
        with self.countdown.shown(self._title):
            for future in self._started:
                # A server may take minutes to start, and only closing the LLM cuts that short.
                while not wait([future], _TICK).done:
                    if self._cancel.is_set():
                        self.llm.close()
                future.result()
                if future in unfinished:
                    self.countdown.advance()
        self._started.clear()
        self.countdown = None

    def unload(self) -> None:
        """Give up any GPU. The LLM is loaded again if more work comes."""
        self.llm.close()
        self.llm = self._create()

    def close(self) -> None:
        self._pool.shutdown(wait=False, cancel_futures=True)
        self.llm.close()


class Extraction:
    """One loaded extractor and judge, which can serve runs of several benchmarks."""

    def __init__(self, settings: Settings, cancel: threading.Event, *, at_once: bool) -> None:
        self._settings, self._cancel, self._at_once = settings, cancel, at_once
        self._tasks: dict[tuple[Path, str], Task] = {}
        self._rules, self._extractor = Extractor(), _Queue(settings, settings, cancel, "Extracting")
        judge = judge_of(settings)
        self._judge = _Queue(judge, settings, cancel, "Judging") if judge else None
        self._queues = [self._extractor, *filter(None, [self._judge])]
        for queue in self._queues if at_once else ():
            queue.llm.import_libraries()
        self.payer: Budget | None = None

    def check_setup(self) -> None:
        for queue in self._queues:
            queue.llm.check_setup()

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
        return any(queue.later for queue in self._queues)

    @property
    def countdown(self) -> Countdown | None:
        """That of the extractor or the judge, while the run waits for it."""
        return next(filter(None, (queue.countdown for queue in self._queues)), None)

    def submit(self, benchmark: Benchmark, answers: AnswerSet, item: Item, reply: SavedReply) -> None:
        if not reply.final or reply.asking == FOOTAGE_CHECK:
            return
        if (answers.path, item.task) not in self._tasks:
            self._tasks[answers.path, item.task] = benchmark.task(item.task)
        if (task := self._tasks[answers.path, item.task]).is_written and item.target:
            self._submit_written(answers, item, reply)
            return
        if not task.is_extracted:
            answers.add(reply, task.scoring.answer(reply))
            return
        if reply.from_reasoning or not self._settings.extract_all:
            answer = extract(self._rules, item, reply)
            if answer.status != "undecided" or self._settings.extractor == "rules" or reply.from_reasoning:
                answers.add(reply, answer)
                return
        self._queue_up(self._extractor, answers, reply, lambda llm: extract(llm, item, reply), at_once=self._at_once)

    def _submit_written(self, answers: AnswerSet, item: Item, reply: SavedReply) -> None:
        """Without a judge even an empty reply waits, or the run would have a score of 0 from those alone."""
        if not self._judge:
            return
        if (answer := WRITTEN.answer(reply)).status == "no_answer":
            answers.add(reply, answer)
            return
        at_once = self._at_once and self._judge.llm.is_served
        self._queue_up(self._judge, answers, reply, lambda llm: judged(item, reply, llm.judge), at_once=at_once)

    def _queue_up(
        self,
        queue: _Queue,
        answers: AnswerSet,
        reply: SavedReply,
        ask: Callable[[RunExtractor], Answer],
        *,
        at_once: bool,
    ) -> None:
        def work() -> None:
            llm = queue.llm
            llm.logs = llm.logs or answers.path.parents[1] / "logs"
            if not self._cancel.is_set() and not (self.payer and self.payer.is_empty and llm.is_billed):
                answer = ask(llm)
                answers.add(reply, answer)
                if self.payer:
                    self.payer.pay(answer.cost)

        queue.add(work, at_once=at_once)

    def finish(self) -> None:
        self._extractor.finish()
        if not self._judge:
            return
        # A vLLM takes most of a GPU, so it cannot share one with the other LLM.
        specs = (self._settings.extractor, self._settings.judge or "")
        take_turns = self._judge.later and any(spec.startswith("vllm:") for spec in specs)
        if take_turns:
            self._extractor.unload()
        self._judge.finish()
        if take_turns:
            self._judge.unload()

    def close(self) -> None:
        for queue in self._queues:
            queue.close()
