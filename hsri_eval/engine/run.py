"""A run, as its folder holds it."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from hsri_eval.benchmarks.base import Benchmark
from hsri_eval.config import make_settings
from hsri_eval.engine import scoring
from hsri_eval.engine.attempts import read_attempts
from hsri_eval.engine.codec import FORMAT, migrate_imported
from hsri_eval.engine.folder import AnswerSet, RunFolder
from hsri_eval.engine.resolve import open_benchmark
from hsri_eval.errors import InputError
from hsri_eval.files.write import write_json
from hsri_eval.records import Item, Outcome, Prompt, Scores


class Run:
    """The items, replies and one extractor's answers of a run. Its scores are worked out from those when asked for."""

    def __init__(
        self, folder: RunFolder, answers: AnswerSet, items: Sequence[tuple[Item, Prompt]] | None = None
    ) -> None:
        self.folder, self.answers = folder, answers
        self.path = folder.path
        self.record = folder.record()
        self.settings = make_settings(self.record["settings"])
        items = folder.items() if items is None else items
        self.prompts: dict[str, Prompt] = {item.id: prompt for item, prompt in items}
        self._read_at = self._bytes_written()
        replies = folder.replies()
        if self.settings.model.startswith("imported:"):
            replies = {name: migrate_imported(reply) for name, reply in replies.items()}
        extracted = answers.read(replies)
        self.outcomes = [Outcome(item, replies.get(item.id), extracted.get(item.id)) for item, _ in items]
        for outcome in self.outcomes:
            if outcome.no_frames:
                self.prompts[outcome.item.id] = self.benchmark.without_footage(self.prompts[outcome.item.id])
        self.attempts = read_attempts(folder)
        self.excused = folder.closed_without(answers)

    def _bytes_written(self) -> int:
        return self.folder.journal.size() + self.answers.journal.size()

    def outdated(self) -> bool:
        """Whether another process has added to the folder since it was read."""
        return self._bytes_written() != self._read_at

    @cached_property
    def benchmark(self) -> Benchmark:
        return open_benchmark(self.settings)

    def settled(self, outcome: Outcome) -> bool:
        return outcome.scored or (outcome.status == "failed" and outcome.item.id in self.excused)

    @cached_property
    def complete(self) -> bool:
        return all(map(self.settled, self.outcomes))

    @property
    def accuracy(self) -> float | None:
        """The overall accuracy of the items that were scored. See `complete` before you quote it."""
        return self.scores.overall.metrics["accuracy"].value

    @cached_property
    def scores(self) -> Scores:
        overall, tasks = scoring.score_sections(self.outcomes, self.benchmark, self.record["data"]["baselines"])
        usage, settings = scoring.usage(self.outcomes), self.settings
        priced = [a.settings for a in self.attempts if a.settings["price_in"] is not None]
        prices = {name: priced[-1][name] for name in ("price_in", "price_out")} if priced else {}
        if (cost := replace(settings, **prices).cost(usage["input_tokens"], usage["output_tokens"])) is not None:
            usage["cost"] = cost
        own = list(self.attempts[-1].warnings) if self.attempts else []
        if any("temperature" in attempt.model.get("parameters_refused", ()) for attempt in self.attempts):
            own.append("The model takes no temperature, so its replies were sampled rather than greedy.")
        own += scoring.unshuffled(self.outcomes) if settings.control == "shuffled" else []
        own += scoring.blindness(self.outcomes, self.prompts)
        own += scoring.caveat_notes(overall.caveats, overall.n, self.benchmark)
        return Scores(
            format=FORMAT,
            complete=self.complete,
            closed_without_failed=self.complete and overall.counts["failed"] > 0,
            extractor=self.answers.label,
            answers=self.answers.path.name,
            mean_frames_sent=0.0 if settings.frames == 0 else scoring.frames_sent(self.outcomes),
            usage=usage,
            warnings=(*self.record["data"]["notices"], *own, *scoring.warnings_about(self.outcomes)),
            overall=overall,
            tasks=tasks,
        )

    def save_scores(self) -> None:
        content = asdict(self.scores)
        for folder in (self.answers.path, self.path):
            write_json(folder / "scores.json", content)

    def rows(self) -> list[dict[str, Any]]:
        """One flat record for each item: `pandas.DataFrame(run.rows())` is the run as a table."""
        return [outcome_row(outcome) for outcome in self.outcomes]

    def __repr__(self) -> str:
        done = sum(outcome.scored for outcome in self.outcomes)
        return f"<Run {self.path}: {self.settings.model}, {done} of {len(self.outcomes)} scored>"


def notices(runs: Sequence[Run]) -> list[str]:
    return list(dict.fromkeys(notice for run in runs for notice in run.record["data"]["notices"]))


def outcome_row(outcome: Outcome) -> dict[str, Any]:
    item, reply, answer = outcome.item, outcome.reply, outcome.answer
    return {
        "id": item.id,
        "task": item.task,
        "group": item.group,
        "cluster": item.cluster,
        "start": item.clip and item.clip.start,
        "end": item.clip and item.clip.end,
        "question": item.question,
        "options": dict(item.options),
        "gold": list(item.gold),
        "reply": reply and reply.reply,
        "loglikelihoods": reply and reply.loglikelihoods and list(reply.loglikelihoods),
        "finish": reply and reply.finish,
        "frames_sent": len(reply.frames) if reply and reply.frames is not None else None,
        "no_frames": outcome.no_frames,
        "status": outcome.status,
        "answer": list(outcome.chosen),
        "correct": outcome.correct if outcome.scored else None,
        "reason": outcome.reason,
        **{name: answer and getattr(answer, name) for name in ("method", "evidence", "attempts")},
        **{
            prefix + name: record and getattr(record, name)
            for prefix, record in (("", reply), ("extractor_", answer))
            for name in ("seconds", "input_tokens", "output_tokens")
        },
        **{f"meta_{name}": value for name, value in item.meta.items()},
    }


def load_run(path: str | Path, extractor: str | None = None) -> Run:
    """Open a run folder, with the answers of its latest extractor or of the one named."""
    folder = RunFolder(path)
    own = folder.answer_set(make_settings(folder.record()["settings"]))
    sets = folder.answer_sets() or [own]
    if extractor is None:
        return Run(folder, sets[0])
    for answers in sets:
        if extractor in (answers.label, answers.path.name):
            return Run(folder, answers)
    known = ", ".join(repr(answers.label) for answers in sets)
    raise InputError(f"{path} has no answers by {extractor}, only by {known}. Add them with `hsri-eval score`.")
