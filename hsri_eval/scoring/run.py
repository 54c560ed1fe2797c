"""A run, as its folder holds it."""

import copy
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import asdict, replace
from functools import cached_property, partial
from operator import attrgetter
from pathlib import Path
from typing import Any

from cachetools import LRUCache

from hsri_eval.benchmarks.base import FullBenchmark, metric_of, open_benchmark
from hsri_eval.benchmarks.objects import name_benchmark
from hsri_eval.benchmarks.prompting import prompt_without_footage
from hsri_eval.errors import InputError
from hsri_eval.files.write import write_json
from hsri_eval.identity import Identity
from hsri_eval.models.providers import listed_as
from hsri_eval.prices import Prices
from hsri_eval.records import Estimate, Item, Metric, Note, Outcome, Prompt, Scores, Section
from hsri_eval.scorers.choice.scoring import ACCURACY
from hsri_eval.scorers.task import Task
from hsri_eval.scoring import sections, spending, warnings
from hsri_eval.scoring.commands import next_step
from hsri_eval.scoring.correction import ByPeople, with_correction
from hsri_eval.scoring.items import saved_items, shared_items
from hsri_eval.scoring.rows import outcome_row
from hsri_eval.scoring.unrotated import unrotated
from hsri_eval.settings.flat import changes_requests, parse_recorded
from hsri_eval.settings.plugins import available
from hsri_eval.store.answers import AnswerSet
from hsri_eval.store.askings import settle, settle_all
from hsri_eval.store.attempts import read_attempts
from hsri_eval.store.codec import FORMAT, reply_check
from hsri_eval.store.folder import Replies, RunFolder, identity_of
from hsri_eval.store.reviews import Reviews, Verdict, acceptance, has_reviews, majority, read_reviews
from hsri_eval.store.rounds import in_round, round_count
from postprocess import Answer

_PROMPTS: "LRUCache[Run, dict[str, Prompt]]" = LRUCache(1)


class Run:
    """The items, replies and one extractor's answers of a run. Its scores are worked out from those when asked for."""

    def __init__(
        self, folder: RunFolder, answers: AnswerSet, items: Sequence[tuple[Item, Prompt]] | None = None
    ) -> None:
        self.folder, self.answers = folder, answers
        self.path = folder.path
        self.as_extracted: Run | None = None
        """For a run with a reviewer's corrections, the run without them."""
        self.record = folder.record()
        self.settings = parse_recorded(self.record["settings"])
        if self.record["identity"]["decoding"].get("temperature", 0) is None:
            self.settings = self.settings.but(temperature=None)
        digest = self.record["data"]["digest"]
        self.items = shared_items(digest, items) if items else saved_items(folder, digest)
        if self.people and not self.record.get("label"):
            self.record["label"] = f"People ({len(self.people)})"
        self.bytes_read = folder.bytes_written(answers)
        self.attempts = read_attempts(folder)
        replies = self._at_given_prices(folder.replies())
        extracted = answers.read(replies)
        self.tasks = {task: self._task(task) for task in self.record["data"]["task_versions"]}
        for name, task in self.tasks.items():
            if (saved := self.record["data"].get("scorers", {}).get(name)) != task.scorer_signature:
                raise InputError(
                    f"{self.path} scores {name} by {saved or 'multiple choice'}, and its benchmark now has "
                    f"{task.scorer_signature or 'multiple choice'}. Open it with load_run(path, benchmark=...), or "
                    "replay its replies into a new folder."
                )
        self.outcomes = [self._outcome(item, replies, extracted) for item in self.items]
        self.received = [*replies.values(), *replies.superseded]
        """Every reply in its folder, whether or not it counts."""
        self.frames_may_be_dropped = folder.frames_may_be_dropped(self.outcomes, self.received)
        self.excused = folder.closed_without(answers)
        if items:
            _PROMPTS[self] = self._as_asked(items)

    def _outcome(self, item: Item, replies: Replies, answers: Mapping[str, Answer]) -> Outcome:
        task, settings = self.tasks[item.task], self.settings
        count = round_count(item, settings)
        if count == 1 and not item.answered_by:
            reply, answer, first_reply, _ = settle(item.id, replies, answers)
            return task.scoring.graded(Outcome(item, reply, answer, task.is_right, first_reply))
        first, *later = (
            task.scoring.graded(Outcome(in_round(item, number, settings), reply, answer, task.is_right, first_reply))
            for number, (reply, answer, first_reply, _) in enumerate(settle_all(item.id, replies, answers, count))
        )
        return replace(first, later=tuple(later), is_sampled=settings.repeats > 1 or bool(item.answered_by))

    def _at_given_prices(self, replies: Replies) -> Replies:
        """The replies, priced at the latest --price-in and --price-out that the user gave, if any."""
        with_prices = [attempt.settings for attempt in self.attempts if attempt.settings["price_in"] is not None]
        if with_prices:
            given = with_prices[-1]
            prices = Prices(listed_as(self.settings.model, given["base_url"]), given["price_in"], given["price_out"])
            replies.update({key: spending.priced(reply, prices) for key, reply in replies.items()})
            replies.superseded = [spending.priced(reply, prices) for reply in replies.superseded]
        return replies

    @cached_property
    def people(self) -> frozenset[str]:
        """Who gave its answers. Empty for a model's run."""
        return frozenset(person for item in self.items for person in item.answered_by)

    def _task(self, name: str) -> Task:
        is_needed = self.folder.needs_its_benchmark()
        return (
            self.benchmark.task(name) if is_needed or self.settings.benchmark in available("benchmarks") else Task(name)
        )

    @cached_property
    def identity(self) -> Identity:
        """The run's identity, including the model's version if a server reported one."""
        identity = identity_of(self.record)
        if version := self.folder.served_version():
            return replace(identity, model=identity.model | {"served_version": version})
        return replace(identity, unknown=[*identity.unknown, "served_version"])

    @property
    def prompts(self) -> dict[str, Prompt]:
        """Each item's prompt, as it was asked. Only one run's prompts are kept in memory at a time."""
        if (prompts := _PROMPTS.get(self)) is None:
            prompts = _PROMPTS[self] = self._as_asked(self.folder.each_item())
        return prompts

    def prompts_at(self, positions: Collection[int]) -> dict[str, Prompt]:
        """The `prompts` of at least the items at these positions. This is quick, since the others are not read."""
        if self in _PROMPTS:
            return self.prompts
        prompts = self._as_asked(self.folder.each_item(set(positions)))
        # A folder that has grown since the run was opened has its items at other positions.
        return prompts if all(self.items[position].id in prompts for position in positions) else self.prompts

    def _as_asked(self, items: Iterable[tuple[Item, Prompt]]) -> dict[str, Prompt]:
        prompts = {item.id: prompt for item, prompt in items}
        for outcome in self.outcomes:
            if outcome.no_frames and outcome.item.id in prompts:
                prompts[outcome.item.id] = prompt_without_footage(self.benchmark, prompts[outcome.item.id])
        return prompts

    @property
    def values(self) -> dict[str, Any]:
        """The settings, with those of the extractor behind these scores, which may be newer than run.json's."""
        return self.settings.values() | self.answers.settings()

    @property
    def folder_name(self) -> str:
        return self.path.name

    @property
    def inputs(self) -> list[str]:
        return [*self.settings.data, *self.settings.task_files, self.settings.model.partition(":")[2]]

    def _checks(self) -> dict[str, int]:
        return {o.reply_name: reply_check(o.reply) for o in each_round(self.outcomes) if o.reply and o.reply.final}

    @property
    def reviews(self) -> Reviews:
        """Every reviewer's verdicts, including those on replies that have changed since."""
        return read_reviews(self.folder, self._checks()) if has_reviews(self.folder) else {}

    @property
    def current_verdicts(self) -> dict[str, dict[str, Verdict]]:
        """The verdicts on replies that are unchanged since their review, by the reply's name and the reviewer."""
        reviews = self.reviews
        checks = self._checks() if reviews else {}
        current: dict[str, dict[str, Verdict]] = {}
        for reviewer, by_reply in reviews.items():
            for name, verdict in by_reply.items():
                if verdict.check == checks.get(name):
                    current.setdefault(name, {})[reviewer] = verdict
        return current

    @property
    def verdicts(self) -> dict[str, Verdict]:
        """For each reply, the verdict of the majority of its reviewers, if there is one. Not for written answers."""
        agreed = {name: majority([*given.values()]) for name, given in self.current_verdicts.items()}
        written = self.by_people if agreed else {}
        return {name: verdict for name, verdict in agreed.items() if verdict and name not in written}

    @property
    def by_people(self) -> ByPeople:
        """Whether people accept each written answer that they reviewed."""
        current = self.current_verdicts if self.has_written else {}
        written = (o.reply_name for o in each_round(self.outcomes) if self.tasks[o.item.task].is_written)
        return {name: acceptance([*current[name].values()]) for name in written if name in current}

    def with_review(self) -> "Run":
        """This run with a reviewer's verdicts in place of the extractor's answers, or itself if it has none."""
        verdicts = self.verdicts
        if not verdicts or self.as_extracted:
            return self
        reviewed = copy.copy(self)
        for cached in ("scores", "complete", "_warnings_about_replies"):
            vars(reviewed).pop(cached, None)
        reviewed.as_extracted = self
        reviewed.outcomes = [_reviewed(outcome, verdicts, self.tasks[outcome.item.task]) for outcome in self.outcomes]
        return reviewed

    @property
    def extractor(self) -> str:
        """The name that every table, chart and page prints. It says whether the figures are reviewed."""
        return f"{self.answers.label} + review" if self.as_extracted else self.answers.label

    @property
    def has_written(self) -> bool:
        return any(task.is_written for task in self.tasks.values())

    @property
    def judge(self) -> str | None:
        """The judge behind the scores of its written answers."""
        return self.answers.judgements.judge if self.answers.judgements and self.has_written else None

    def awaits_a_judge(self, outcome: Outcome) -> bool:
        """Whether the item has its reply, and no judge has been named."""
        is_saved = outcome.status == "pending" and outcome.reply is not None and outcome.reply.final
        return is_saved and self.tasks[outcome.item.task].is_written and not self.answers.judgements

    @property
    def lacks_at_most_a_judge(self) -> bool:
        return all(self.settled(outcome) or self.awaits_a_judge(outcome) for outcome in self.outcomes)

    def next_step(self, verb: str, **flags: str | bool) -> str:
        """One of our commands on this run, to be pasted as it stands."""
        return next_step([self.settings.benchmark], verb, [self.path.absolute()], **flags)

    def outdated(self) -> bool:
        """Whether another process has added to the folder since it was read."""
        return self.folder.bytes_written(self.answers) != self.bytes_read

    @cached_property
    def benchmark(self) -> FullBenchmark:
        benchmark = open_benchmark(self.settings)
        benchmark.data_digest = self.identity.causes["data"] or self.record["data"]["digest"]
        return benchmark

    @property
    def benchmark_name(self) -> str:
        return self.benchmark.name

    def settled(self, outcome: Outcome) -> bool:
        return outcome.scored or (outcome.status == "failed" and outcome.item.id in self.excused)

    @cached_property
    def complete(self) -> bool:
        return all(map(self.settled, self.outcomes))

    @property
    def score(self) -> float | None:
        """The overall `headline` of the items that were scored. See `complete` before you quote it."""
        return self.scores.overall.score.value

    @property
    def headline(self) -> Metric:
        return metric_of(self.benchmark, self.scores.overall.headline)

    @property
    def accuracy(self) -> float | None:
        """The `score` of a multiple-choice run, and None for any other."""
        return self.score if self.headline.name == ACCURACY.name else None

    @property
    def has_pooled_ratio(self) -> bool:
        return any(task.scoring.headline.size_of_item for task in self.tasks.values())

    @property
    def has_extraction(self) -> bool:
        """Whether the extractor read any of its tasks."""
        return self.settings.method != "likelihood" and any(task.is_extracted for task in self.tasks.values())

    @cached_property
    def scores(self) -> Scores:
        overall, tasks = sections.score_sections(self.outcomes, self.benchmark, self.record["data"]["baselines"])
        if self.has_written:
            corrected = partial(with_correction, benchmark=self.benchmark, by_people=self.by_people)
            outcomes = sections.by_task(self.outcomes, self.benchmark)
            overall = corrected(overall, self.outcomes)
            tasks = {task: corrected(section, outcomes[task]) for task, section in tasks.items()}
        if overall.n and self.has_written and any(map(self.awaits_a_judge, self.outcomes)):
            # The other tasks' score would pass for that of the whole run.
            overall = replace(
                overall,
                metrics={overall.headline: Estimate(None, note="the written answers are not judged yet")},
                breakdowns={},
            )
        usage, settings = spending.usage((self.as_extracted or self).outcomes, self.received), self.settings
        return Scores(
            format=FORMAT,
            complete=self.complete,
            closed_without_failed=self.complete and overall.counts["failed"] > 0,
            extractor=self.extractor,
            answers=self.answers.path.name,
            mean_frames_sent=0.0 if settings.frames == 0 else sections.frames_sent(self.outcomes),
            usage=usage,
            warnings=tuple(map(str, self.notes(overall))),
            overall=overall,
            tasks=tasks,
            judge=self.judge,
        )

    @property
    def refused_its_temperature(self) -> bool:
        return any("temperature" in attempt.model.get("parameters_refused", ()) for attempt in self.attempts)

    def notes(self, overall: Section) -> list[Note]:
        """The warnings that go with the `overall` scores."""
        texts = []
        if self.refused_its_temperature:
            texts.append("The model takes no temperature, so its replies were sampled rather than greedy.")
        if self.settings.temperature is None:
            texts.append("The model kept its own default temperature, so its replies were sampled rather than greedy.")
        texts += warnings.fair_sample(
            self.outcomes, overall, self.attempts, has_grown=bool(self.record.get("grown_from"))
        )
        if self.settings.control == "shuffled":
            texts += warnings.unshuffled(self.outcomes)
        if self.frames_may_be_dropped:
            texts.append(warnings.DROPPED_FRAMES)
        texts += warnings.caveat_notes(overall.caveats, overall.n, self.benchmark)
        if self.has_written and (unjudged := sum(map(self.awaits_a_judge, self.outcomes))):
            texts.append(
                f"{unjudged:,} written answers are saved, and have no score until a judge is named with --judge."
            )
        if of_spans := {name for name, task in self.tasks.items() if task.is_spans}:
            texts += warnings.invalid_spans(each_round(o for o in self.outcomes if o.item.task in of_spans))
        texts += warnings.beside_twins(self.tasks)
        if self.as_extracted:
            texts.append(f"REVIEWED: a reviewer's verdicts on {len(self.verdicts):,} replies replace the extractor's.")
        of_attempt = self.attempts[-1].warnings if self.attempts else []
        return [
            *warnings.mostly_undecided(overall.undecided_share),
            *(Note(notice, topic="data") for notice in self.record["data"]["notices"]),
            *of_attempt,
            *map(Note, texts),
            *unrotated(self.items, self.settings),
            *self._warnings_about_replies,
        ]

    @cached_property
    def _warnings_about_replies(self) -> list[Note]:
        return warnings.warnings_about(each_round(self.outcomes))

    def save_scores(self) -> None:
        content = asdict(self.scores)
        for folder in (self.answers.path, self.path):
            write_json(folder / "scores.json", content)

    def rows(self) -> list[dict[str, Any]]:
        """One flat record for each item: `pandas.DataFrame(run.rows())` is the run as a table."""
        values, recorded = self.settings.values() | {"extractor": self.extractor}, self.record["settings"]
        names = [name for name in values if changes_requests(name) or name in ("prompt", "extractor")]
        names = [name for name in names if name not in ("model", "only")]
        prompts = self.prompts
        settings = {f"setting_{name}": values[name] for name in names if recorded.get(name) is not None}
        settings |= {"setting_judge": self.judge} if self.judge else {}
        settings |= {"label": self.record["label"]} if self.record.get("label") else {}
        return [
            outcome_row(outcome) | {"model": self.settings.model, "prompt": str(prompts[outcome.item.id])} | settings
            for outcome in self.outcomes
        ]

    def __repr__(self) -> str:
        done = sum(outcome.scored for outcome in self.outcomes)
        return f"<Run {self.path}: {self.settings.model}, {done} of {len(self.outcomes)} scored>"


def each_round(outcomes: Iterable[Outcome]) -> list[Outcome]:
    """One outcome for each reply: the items' first rounds, and their other rotations or samples."""
    firsts = list(outcomes)
    return [one for first in firsts for one in first.rounds] if any(map(attrgetter("later"), firsts)) else firsts


def _reviewed(outcome: Outcome, verdicts: Mapping[str, Verdict], task: Task) -> Outcome:
    if outcome.later:
        outcome = replace(outcome, later=tuple(_reviewed(later, verdicts, task) for later in outcome.later))
    if (verdict := verdicts.get(outcome.reply_name)) is None:
        return outcome
    chose = tuple(verdict.chose)
    answer = Answer(chose, "answered", "review") if chose else Answer((), "no_answer", "review", "reviewer")
    return task.scoring.graded(replace(outcome, answer=answer))


def inputs_of(runs: Sequence[Run]) -> list[str]:
    return [path for run in runs for path in run.inputs]


def notices(runs: Sequence[Run]) -> list[str]:
    return list(dict.fromkeys(notice for run in runs for notice in run.record["data"]["notices"]))


def with_reviews(runs: Sequence[Run]) -> list[Run]:
    if not any(run.verdicts for run in runs):
        if any(run.by_people for run in runs):
            raise InputError("People's verdicts on written answers give corrected_accuracy. Leave out --reviewed.")
        sheet = runs[0].next_step("review", out="sheet.csv")
        raise InputError(f"--reviewed: {runs[0].path} has no verdict on its replies. For a sheet to fill in: {sheet}")
    return [run.with_review() for run in runs]


def latest_answers(folder: RunFolder) -> AnswerSet:
    as_recorded = folder.answer_set(parse_recorded(folder.record()["settings"]))
    return next(iter(folder.answer_sets()), as_recorded)


def load_run(
    path: str | Path,
    extractor: str | None = None,
    *,
    reviewed: bool = False,
    benchmark: FullBenchmark | type[FullBenchmark] | None = None,
) -> Run:
    """Open a run folder, with the answers of its latest extractor or of the one named.

    With `reviewed`, a reviewer's verdicts take the place of the extractor's answers. A run of a `benchmark` that was
    given as an object needs it again in a new process.
    """
    if benchmark is not None:
        given, recorded = name_benchmark(benchmark)[0], RunFolder(path).record()["settings"]["benchmark"]
        if given != recorded:
            raise InputError(f"{path} is a run of {recorded}, not of {given}.")
    if reviewed:
        return with_reviews([load_run(path, extractor)])[0]
    folder = RunFolder(path)
    if extractor is None:
        return Run(folder, latest_answers(folder))
    sets = folder.answer_sets() or [latest_answers(folder)]
    for answers in sets:
        if extractor in (answers.label, answers.path.name):
            return Run(folder, answers)
    known = ", ".join(repr(answers.label) for answers in sets)
    adding = next_step([folder.record()["settings"]["benchmark"]], "score", [path], extractor=extractor)
    raise InputError(f"{path} has no answers by {extractor}, only by {known}. To add them: {adding}")
