"""A paper's paragraph of methods, made from the runs' own records so that every sentence is true of them."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from statistics import fmean

from hsri_eval.analysis.conditions import extractor_name
from hsri_eval.analysis.estimates import runs_shift
from hsri_eval.analysis.review import summarise_review
from hsri_eval.benchmarks.base import Benchmark, metric_of
from hsri_eval.metrics.correction import CORRECTED_ACCURACY
from hsri_eval.metrics.intervals import FEWEST_CLUSTERS
from hsri_eval.records import grouped
from hsri_eval.report.captions import by_benchmark, departures
from hsri_eval.report.citations import SOFTWARE, cite, data_name, with_latex_citations
from hsri_eval.report.glossary import CONTROLS, POOLED_NO_ANSWER, clusters_of, overall_sentence, words
from hsri_eval.report.latex import tex
from hsri_eval.report.people import people_methods
from hsri_eval.report.references import reference_name
from hsri_eval.report.run_grid import rows_of, tests_made
from hsri_eval.report.sharing import public_model, public_model_names, public_name
from hsri_eval.report.table_flags import TableFlags
from hsri_eval.scorers.spans.events import LEAST_IOU, SHORTEST, Events
from hsri_eval.scoring.correction import judged_replies, random_sample
from hsri_eval.scoring.run import Run, each_round, notices
from hsri_eval.scoring.sections import sections
from hsri_eval.scoring.unrotated import unrotated

Names = Mapping[Run, str]
"""Each run's model, as the tables name it."""
_SAMPLERS = {
    "uniform": "evenly spaced",
    "nested": "chosen so that each smaller count is part of every larger one",
    "authors": "chosen by the rule of the benchmark's authors",
}


def methods(runs: Sequence[Run], choices: TableFlags, *, latex: bool = False) -> str:
    """One paragraph for each benchmark. Outside LaTeX, a citation is written as Pandoc's [@key]."""
    names = public_model_names(runs)
    paragraphs = [" ".join(filter(None, _sentences(group, names, choices))) for group in by_benchmark(runs)]
    if latex:
        paragraphs = [with_latex_citations(tex(paragraph), runs) for paragraph in paragraphs]
    return "\n\n".join(paragraphs) + "\n"


def _listed(things: Iterable[object], last: str = "and") -> str:
    *first, final = dict.fromkeys(map(str, things))
    return f"{', '.join(first)} {last} {final}" if first else final


def _span(numbers: Iterable[float], form: str = ",") -> str:
    ordered = sorted(numbers)
    return " to ".join(dict.fromkeys(format(end, form) for end in (ordered[0], ordered[-1])))


def _each(runs: Sequence[Run], names: Names, say: Callable[[Run], str]) -> Iterator[str]:
    """What holds for all the runs is said once. Otherwise each sentence says how many runs it is about."""
    for sentence, group in grouped(runs, say).items():
        if not sentence or len(group) == len(runs):
            yield sentence
            continue
        models = [names[run] for run in group]
        is_by_model = all((names[run] in models) == (run in group) for run in runs)
        which = f"For {_listed(models)}" if is_by_model else f"In {len(group)} of the {len(runs)} runs"
        yield f"{which}, {sentence[0].lower()}{sentence[1:]}"


def _sentences(runs: Sequence[Run], names: Names, choices: TableFlags) -> Iterator[str]:
    models = _listed(_model(run, names[run]) for run in runs)
    yield (
        f"We evaluated {models} on {data_name(runs)}{cite(runs[0].benchmark.citation)}, with hsri-eval{cite(SOFTWARE)}."
    )
    yield from _each(runs, names, _data)
    yield from notices(runs)
    yield from _each(runs, names, _split)
    yield from _each(runs, names, _selection)
    yield _items(runs)
    yield from _frames(runs, names)
    for say in (
        _prompt,
        _control,
        _decoding,
        _rounds,
        _from_reasoning,
        _extraction,
        _scorers,
        _events,
        _judging,
        _correction,
    ):
        yield from _each(runs, names, say)
    yield from _each(runs, names, _unrotated)
    yield from _protocol(runs, names)
    yield from _outcomes(runs, names)
    yield from _statistics(runs, names, choices)
    yield from _other_metrics(runs, choices)
    yield from _each(runs, names, _versions)


def _versions(run: Run) -> str:
    libraries = ["hsri-eval", *(["torch", "transformers"] if run.settings.model.startswith("hf:") else [])]

    def named(versions: Mapping[str, str | None]) -> list[str]:
        return [f"{name} {versions[name]}" for name in libraries if versions.get(name)]

    begun = named(run.record["versions"])
    vllm = [attempt.model.get("vllm", {}).get("version") for attempt in run.attempts[:1]]
    later = [name for versions in run.record.get("grown_with", ()) for name in named(versions) if name not in begun]
    steps = {"begun": [*begun, *(f"vLLM {version}" for version in vllm if version)], "extended": later}
    parts = [f"{step} with {_listed(names)}" for step, names in steps.items() if names]
    return f"The evaluation was {', and '.join(parts)}." if parts else ""


def _model(run: Run, model: str) -> str:
    pinned = run.identity.model
    details = [public_model(run)] if run.record.get("label") and not run.people else []
    for name in ("revision", "served_version", "model_version", "adapter"):
        value = str(pinned.get(name) or "")
        if value and "/" not in value:
            details.append(f"{words(name)} {value[:12] if name in ('revision', 'adapter') else value}")
    providers = {outcome.reply.provider for outcome in run.outcomes if outcome.reply and outcome.reply.final}
    details += [f"served by {provider}" for provider in sorted(filter(None, providers)) if provider not in str(details)]
    details += [str(pinned["dtype"])] if pinned.get("dtype") not in (None, "auto") else []
    return model + (f" ({', '.join(details)})" if details else "")


def _data(run: Run) -> str:
    settings, parts = run.settings, []
    if settings.task_files:
        parts.append("the items came from the authors' task files")
    if settings.subset:
        parts.append(f"the subsets were {_listed(name.partition('@')[0] for name in settings.subset)}")
    if settings.exclude:
        parts.append(f"we left out {len(settings.exclude):,} named recordings or participants")
    if settings.annotators == 1:
        parts.append("the first annotator's marks counted as agreed")
    return _sentence(parts)


def _sentence(parts: Sequence[str]) -> str:
    text = _listed(parts) if parts else ""
    return text and f"{text[0].upper()}{text[1:]}."


def _split(run: Run) -> str:
    settings = run.settings
    if not settings.split:
        return ""
    side = "test" if settings.split == "test" else "training"
    before = ", before any wrong option was drawn" if run.benchmark.splits_itself else ""
    return (
        f"We divided the data by {clusters_of([run])}{before}, with a test share of {settings.test_share:g}, "
        f"and used the {side} side."
    )


def _selection(run: Run) -> str:
    settings = run.settings
    parts = [f"we kept to a list of {len(settings.only):,} items"] if settings.only else []
    if settings.limit or settings.sample:
        size = f"{settings.limit:,} items for each task" if settings.limit else f"{settings.sample:,} items"
        is_rounded = settings.sample or run.benchmark.whole_groups
        parts.append(f"we drew a seeded random sample of {'about' if is_rounded else 'at most'} {size}")
    return _sentence(parts)


def _items(runs: Sequence[Run]) -> str:
    tasks = _listed(words(task) for run in runs for task in run.scores.tasks)
    seeds = sorted({run.settings.seed for run in runs})
    clusters = _span(len({item.cluster for item in run.items}) for run in runs)
    noun = clusters_of(runs, "" if clusters == "1" else "s")
    return (
        f"{'Each' if len(runs) > 1 else 'The'} run had {_span(len(run.items) for run in runs)} items from {clusters} "
        f"{noun}, with the seed {_listed(seeds, 'or')}; the tasks were {tasks}."
    )


def _frames(runs: Sequence[Run], names: Names) -> Iterator[str]:
    if not all(map(_was_asked, runs)):
        yield from _each(runs, names, lambda run: "" if _was_asked(run) else _source(run))
    asked = [run for run in runs if _was_asked(run)]
    with_frames = [run for run in asked if run.settings.frames]
    for sampler, group in grouped(with_frames, lambda run: run.settings.sampler).items():
        counts = _listed(sorted({run.settings.frames or 0 for run in group}), "or")
        sent = _span(map(_mean_window_frames, group), ".1f")
        which = "The model" if len(group) == len(runs) else f"In {len(group)} of the {len(runs)} runs, the model"
        noun = "frame" if counts == "1" else "frames"
        yield f"{which} was shown up to {counts} {noun} of each clip ({sent} on average), {_SAMPLERS[str(sampler)]}."
    yield from _each(runs, names, _other_view)


def _was_asked(run: Run) -> bool:
    return run.record["source"] in ("model", "function") and not run.settings.model.startswith("baseline:")


def _source(run: Run) -> str:
    if run.people:
        return people_methods(run)
    if run.record["source"] == "model":
        return "The answers were chosen without reading the question."
    return "The replies were made elsewhere, and read from a file."


def _mean_window_frames(run: Run) -> float:
    replies = [outcome.reply for outcome in run.outcomes if outcome.reply and outcome.reply.final]
    counts = [reply.window_frames for reply in replies if reply.frames is not None]
    return fmean(counts) if counts else 0.0


def _other_view(run: Run) -> str:
    settings, parts = run.settings, []
    rate = settings.fps and f"{settings.fps:g} {'frame' if settings.fps == 1 else 'frames'} a second"
    if settings.video:
        parts.append("each clip was passed as raw video" + (f" at {rate}" if rate else ""))
    elif rate:
        parts.append(f"the model was shown {rate} ({_mean_window_frames(run):.1f} a clip on average)")
    elif settings.frames == 0:
        parts.append("the model was shown no footage")
    if not settings.sees_footage:
        return _sentence(parts) if _was_asked(run) else ""
    if settings.max_frames:
        parts.append(f"a clip had at most {settings.max_frames:,} frames")
    if settings.max_side:
        parts.append(f"frames were at most {settings.max_side} pixels on their longest side")
    if settings.clip_tokens:
        parts.append(f"a clip's frames were fitted to {settings.clip_tokens:,} tokens by the model's own count")
    if thinned := sum(bool(outcome.reply and outcome.reply.thinned_from) for outcome in run.outcomes):
        parts.append(f"{thinned:,} items' clips were thinned evenly")
    if settings.lead_in:
        beyond = ", beyond that budget" if settings.clip_tokens else ""
        parts.append(f"frames from up to {settings.lead_in:g} s before each clip were added at its spacing{beyond}")
    return _sentence(parts) if _was_asked(run) else ""


def _prompt(run: Run) -> str:
    settings = run.settings
    source = "the training side" if settings.split else f"other {clusters_of([run], 's')}"
    additions = {
        "shots": f"{settings.shots} solved examples from {source}",
        "context_turns": f"{settings.context_turns} earlier turns of the transcript",
        "excerpt": "all the words spoken near the clip as the excerpt",
        "interleave": "the transcript's lines among the frames, by time",
        "cot": "a request to reason step by step",
    }
    used = [text for name, text in additions.items() if name in departures(run)]
    wording = "a template of our own" if settings.prompt else "hsri-eval's default wording"
    if used:
        # A user's template is given these additions, and may not use them.
        wording += f", {'which was given' if settings.prompt else 'with'} {_listed(used)}"
    system = "a system message and " if settings.system else ""
    return f"The prompts had {system}{wording}." if _was_asked(run) else ""


def _control(run: Run) -> str:
    control = run.settings.control
    return f"We ran the control {control}: {CONTROLS[control].partition('.')[0].lower()}." if control else ""


def _decoding(run: Run) -> str:
    settings = run.settings
    if settings.method == "likelihood":
        return "The answer was the likeliest option, unless two tied or most of the probability fell outside the keys."
    # Nothing shows whether a Python model follows the settings of decoding.
    if (
        run.record["source"] == "function"
        or not _was_asked(run)
        or run.record["settings"].get("max_new_tokens") is None
    ):
        return ""
    how = f"sampled at a temperature of {settings.temperature:g}" if settings.temperature else "decoded greedily"
    if settings.temperature is None or run.refused_its_temperature:
        how = "sampled at the provider's default temperature"
    elif settings.request_args:
        how = f"asked for at a temperature of {settings.temperature:g}, with our own {_listed(settings.request_args)}"
    return f"Replies were {how}, with at most {settings.new_tokens:,} new tokens."


def _from_reasoning(run: Run) -> str:
    if not any(reply.from_reasoning for outcome in run.outcomes for reply in outcome.replies):
        return ""
    return "Where the server sent no content, we read an answer that ended its reasoning field, by rules alone."


def _rounds(run: Run) -> str:
    if run.settings.circular:
        return (
            "Each single-choice item was asked in every rotation of its options, and counts towards circular accuracy "
            "only if all were right; plain accuracy is that of the first order."
        )
    if run.settings.repeats > 1:
        text = f"Each item was sampled {run.settings.repeats} times, and its score is the mean of its samples."
        if run.has_extraction:
            text += " In a vote, an answer wins only if it leads whatever the undecided samples chose."
        return text
    return "A reply that was not an option was asked for once more." if run.settings.reask else ""


def _unrotated(run: Run) -> str:
    return " ".join(str(note.public()) for note in unrotated(run.items, run.settings))


def _extraction(run: Run) -> str:
    if not run.has_extraction:
        return ""
    settings, extractor = run.answers.settings(), public_name(run.answers.label)
    steps = [f"by rules (version {run.answers.version})"]
    if settings.get("extractor", "rules") != "rules":
        steps.append(f"by {extractor}" if settings["extract_all"] else f"by {extractor} where the rules could not tell")
    review = run.as_extracted and summarise_review(run, run.tasks)
    reviewed = f" Reviewers' verdicts then changed {len(review.corrected_ids):,} of the answers." if review else ""
    return f"Answers were read from the replies {', then '.join(steps)}.{reviewed}"


def _protocol(runs: Sequence[Run], names: Names) -> Iterator[str]:
    """How the runs depart from the protocol of the benchmark's authors."""
    said = {
        run: run.benchmark.protocol_departures(
            run.record["data"]["left_out"],
            public_name(extractor_name(run)),
            was_shown=_was_asked(run) or bool(run.people),
        )
        for run in runs
    }
    for sentence in dict.fromkeys(sentence for sentences in said.values() for sentence in sentences):
        yield from _each(runs, names, {run: sentence if sentence in said[run] else "" for run in runs}.__getitem__)


def _scorers(run: Run) -> str:
    tasks = [
        f"{words(name)} ({task.scoring.headline})"
        for name, task in run.tasks.items()
        if not (task.is_extracted or task.is_written)
    ]
    return f"Replies to {_listed(tasks)} were read and scored by the task's own code." if tasks else ""


def _correction(run: Run) -> str:
    parts = sections(run.scores).values()
    estimates = [part.metrics[CORRECTED_ACCURACY.name] for part in parts if CORRECTED_ACCURACY.name in part.metrics]
    if not (run.by_people and any(estimate.value is not None for estimate in estimates)):
        return "Judged scores are not corrected for the judge's errors." if estimates else ""
    sample = random_sample(judged_replies(run.outcomes, run.benchmark), run.by_people)
    return (
        f"People reviewed a random {len(sample):,} of the judged answers, blind to the judge's verdicts, and corrected "
        "accuracy combines the two by prediction-powered inference; tests use the uncorrected scores."
    )


def _events(run: Run) -> str:
    if not any(isinstance(task.scorer, Events) for task in run.tasks.values()):
        return ""
    return (
        f"To score the finding of errors, spans under {SHORTEST:g} s were widened, and predictions were matched one to "
        f"one with the agreed errors at an IoU of {LEAST_IOU:g} or more; an error that only one annotator marked "
        "excused one further prediction, and hits, misses and false alarms were pooled over the stretches."
    )


def _judging(run: Run) -> str:
    if not run.judge:
        return ""
    return (
        f"Written answers were judged by {public_name(run.judge)}, which saw the question, the references and the "
        "answer, and had to quote an answer to accept it; judge chance is how often it accepted an answer for an item "
        f"of another {clusters_of([run])}."
    )


def _undecided_share(run: Run) -> float:
    rounds = each_round(outcome for outcome in run.outcomes if outcome.scored)
    return fmean(outcome.status == "undecided" for outcome in rounds) if rounds else 0.0


def _outcomes(runs: Sequence[Run], names: Names) -> Iterator[str]:
    rounds = each_round(outcome for run in runs for outcome in run.outcomes if outcome.scored)
    counts = Counter(outcome.status for outcome in rounds)
    no_answer, undecided = counts["no_answer"], counts["undecided"]
    yield (
        f"Of {len(rounds):,} scored replies, {no_answer:,} had no answer and {undecided:,} stayed undecided; "
        "both kinds count as wrong."
    )
    if undecided and len(runs) > 1:
        worst = max(runs, key=_undecided_share)
        share = _undecided_share(worst)
        yield f"The largest share of undecided replies in one run was {share:.1%}, for {names[worst]}."
    if any(run.has_pooled_ratio for run in runs):
        yield POOLED_NO_ANSWER
    if unjudged := sum(run.awaits_a_judge(outcome) for run in runs for outcome in run.outcomes):
        yield f"No judge has scored {unjudged:,} written answers, which are outside the scores."
    if missing := sum(not outcome.scored for run in runs for outcome in run.outcomes) - unjudged:
        yield f"Another {missing:,} items failed or were not asked, and are outside the scores."


def _other_metrics(runs: Sequence[Run], choices: TableFlags) -> Iterator[str]:
    """The sentences before are about the headline, and a table can show other metrics."""
    measured = {name for run in runs for part in sections(run.scores).values() for name in part.metrics}
    for name in choices.metrics:
        metric = metric_of(runs[0].benchmark, name)
        if name in measured and metric != runs[0].headline and metric.meaning:
            yield f"We report {metric}, defined as follows. {metric.meaning}"


def _row_names(names: Sequence[str]) -> list[str]:
    """A model's name stands for its row only if the model has no other row."""
    return [name if names.count(name) == 1 else f"the reference row of {name}" for name in names]


def _statistics(runs: Sequence[Run], names: Names, choices: TableFlags) -> Iterator[str]:
    cluster, clusters = clusters_of(runs), clusters_of(runs, "s")
    if cluster == Benchmark.cluster_name:
        cluster = "the benchmark's groups of items"
    if any(len(run.scores.tasks) > 1 for run in runs):
        yield overall_sentence(runs[0])
    has_interval = {bool(part.score.ci95) for run in runs for part in sections(run.scores).values() if part.n}
    over = _listed(f"{words(name)}s" for name in choices.mean_over) if choices.mean_over else ""
    if over:
        sizes = _span(map(len, rows_of(runs, choices.mean_over)))
        deviation = " and the sample standard deviation" if choices.cells == "sd" else ""
        yield f"We report the mean{deviation} over {over}, with {sizes} runs in a row."
    if True in has_interval:
        yield (
            f"The 95% intervals of {runs[0].headline} are Wilson's, at the sample size implied by a variance "
            f"clustered by {cluster}, with Bell and McCaffrey's correction and degrees of freedom."
        )
    if True in has_interval and over:
        term = f"with a term for the variance between {over}" if runs_shift(choices.mean_over) else f"by {cluster}"
        yield f"The interval of a mean pools the items of its runs, {term}."
    if False in has_interval:
        yield f"A score from fewer than {FEWEST_CLUSTERS} {clusters} has no interval."
    if choices.against and tests_made(runs, choices):
        pooled = f" and pooled over {over}" if over else ""
        rows = rows_of(runs, choices.mean_over)
        reference = reference_name(rows, _row_names([names[row[0]] for row in rows]), choices)
        yield (
            f"Differences from {reference} were tested with two-sided tests, paired by item, clustered by {cluster}"
            f"{pooled}, and Holm-corrected for each metric, with the overall scores as one family and the tasks' "
            "scores as another."
        )
