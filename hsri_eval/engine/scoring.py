"""From a run's outcomes to its scores."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from statistics import fmean

from hsri_eval.benchmarks.base import Benchmark
from hsri_eval.engine.plan import order_tasks
from hsri_eval.records import Estimate, Item, Outcome, Prompt, Section
from hsri_eval.settings import VIDEO_FRAMES

STATUSES = ("answered", "no_answer", "undecided", "failed", "pending")
NO_FRAMES = "no_frames"
WARNING_SHARE = 0.02
MOST_CHARACTERS_A_TOKEN = 4.6
FEWEST_TOKENS_A_FRAME = 32
Measure = Callable[[Sequence[Outcome]], Mapping[str, Estimate]]


def by_task(outcomes: Sequence[Outcome], benchmark: Benchmark) -> dict[str, list[Outcome]]:
    tasks = defaultdict(list)
    for outcome in outcomes:
        tasks[outcome.item.task].append(outcome)
    return {task: tasks[task] for task in order_tasks(tasks, benchmark)}


def score_sections(
    outcomes: Sequence[Outcome], benchmark: Benchmark, known: Mapping[str, Mapping[str, float]]
) -> tuple[Section, dict[str, Section]]:
    """The overall section and each task's. `known` holds the baselines that came with the data."""
    tasks = {}
    for task, own in by_task(outcomes, benchmark).items():
        scored = [outcome for outcome in own if outcome.scored]
        baselines = benchmark.baselines(scored) | dict(known.get(task, {})) if scored else {}
        tasks[task] = _section(own, benchmark, benchmark.metrics, baselines)
    baselines = {}
    if parts := [section for section in tasks.values() if section.n]:
        pooled = benchmark.strata([outcome.item for outcome in outcomes]) is None
        weights = [section.n if pooled else 1 for section in parts]
        names = [name for name in parts[0].baselines if all(name in section.baselines for section in parts)]
        baselines = {name: fmean([section.baselines[name] for section in parts], weights) for name in names}
    return _section(outcomes, benchmark, benchmark.overall, baselines), tasks


def _section(
    outcomes: Sequence[Outcome], benchmark: Benchmark, measure: Measure, baselines: dict[str, float]
) -> Section:
    counts = Counter(outcome.status for outcome in outcomes)
    scored = [outcome for outcome in outcomes if outcome.scored]
    parts: dict[str, dict[str, list[Outcome]]] = defaultdict(lambda: defaultdict(list))
    for outcome in scored:
        for name, value in benchmark.breakdowns(outcome.item):
            parts[name][value].append(outcome)
    return Section(
        n=len(scored),
        metrics=measure(scored) if scored else {"accuracy": Estimate(None, note="no item was scored")},
        counts={status: counts[status] for status in STATUSES},
        baselines=baselines,
        breakdowns={
            name: {value: _part(part, measure) for value, part in sorted(values.items())}
            for name, values in sorted(parts.items())
        },
        caveats=count_caveats([o.item for o in scored], sum(o.no_frames for o in scored), benchmark),
    )


def _part(outcomes: Sequence[Outcome], measure: Measure) -> Section:
    no_frames = sum(outcome.no_frames for outcome in outcomes)
    return Section(len(outcomes), measure(outcomes), caveats={NO_FRAMES: no_frames} if no_frames else {})


def count_caveats(items: Sequence[Item], no_frames: int, benchmark: Benchmark) -> dict[str, int]:
    counts = {name: sum(name in item.meta for item in items) for name in benchmark.caveats} | {NO_FRAMES: no_frames}
    return {name: count for name, count in counts.items() if count}


def caveat_notes(counts: Mapping[str, int], total: int, benchmark: Benchmark) -> list[str]:
    words = {NO_FRAMES: "have no frame in or near their window, so the model gets no pictures", **benchmark.caveats}
    return [f"{count:,} of {total:,} items {words[name]}." for name, count in counts.items()]


def frames_sent(outcomes: Sequence[Outcome]) -> float | None:
    """The mean over items; None where no reply says, as for a replay or a server that samples a video itself."""
    counts = [len(outcome.reply.frames) for outcome in outcomes if outcome.reply and outcome.reply.frames is not None]
    return fmean(counts) if counts else None


def usage(outcomes: Sequence[Outcome]) -> dict[str, float]:
    replies, answers = [o.reply for o in outcomes if o.reply], [o.answer for o in outcomes if o.answer]
    return {
        prefix + name: round(sum(getattr(record, name) for record in records), 3)
        for prefix, records in (("", replies), ("extractor_", answers))
        for name in ("input_tokens", "output_tokens", "seconds")
    }


def versions(outcomes: Sequence[Outcome]) -> dict[str, list[str]]:
    """A served model's name can stand for other weights from one day to the next."""
    return {
        "model": sorted({str(o.reply.model) for o in outcomes if o.reply and o.reply.model}),
        "extractor": sorted({str(o.answer.model) for o in outcomes if o.answer and o.answer.model}),
    }


def failures(outcomes: Sequence[Outcome]) -> dict[str, list[Outcome]]:
    """The failed items, by cause."""
    causes = defaultdict(list)
    for outcome in outcomes:
        if cause := outcome.cause:
            causes[cause].append(outcome)
    return dict(sorted(causes.items()))


def unshuffled(outcomes: Sequence[Outcome]) -> list[str]:
    counts = [len(outcome.reply.frames) for outcome in outcomes if outcome.reply and outcome.reply.frames]
    note = f"{counts.count(1):,} of {len(counts):,} items have one frame, which the shuffled control cannot reorder."
    return [note] * (1 in counts)


def blindness(outcomes: Sequence[Outcome], prompts: Mapping[str, Prompt]) -> list[str]:
    """A server or a gateway may drop pictures without a word, and only its token counts show it."""
    served = [o.reply for o in outcomes if o.reply and o.reply.model and o.reply.frames and o.reply.input_tokens]
    fewest = (
        len(str(prompts[reply.id])) / MOST_CHARACTERS_A_TOKEN + FEWEST_TOKENS_A_FRAME * len(reply.frames or ())
        for reply in served
    )
    if not served or any(reply.input_tokens >= least for reply, least in zip(served, fewest, strict=True)):
        return []
    return ["The server counted too few input tokens to have read the frames. Check that this model takes pictures."]


def warnings_about(outcomes: Sequence[Outcome]) -> list[str]:
    replies = [outcome.reply for outcome in outcomes if outcome.reply and outcome.reply.final]
    warnings = [
        f"{len(failed):,} failed ({cause}), such as {failed[0].item.id}: {failed[0].reason}"
        for cause, failed in failures(outcomes).items()
    ]
    if (cut := sum(reply.finish == "length" for reply in replies)) > WARNING_SHARE * len(replies):
        warnings.append(f"{cut:,} of {len(replies):,} replies were cut off. Consider a larger --max-new-tokens.")
    if (undecided := sum(outcome.status == "undecided" for outcome in outcomes)) > WARNING_SHARE * len(replies):
        warnings.append(
            f"{undecided:,} of {len(replies):,} replies are undecided, and count as wrong. Read them with `hsri-eval "
            "audit --status undecided`, or score again with a strong --extractor and --trust-extractor."
        )
    if cut := sum(reply.window_cut_at is not None for reply in replies):
        warnings.append(f"{cut:,} items' windows ran past the end of their footage, and were cut there.")
    if thinned := sum(reply.clip_frames == VIDEO_FRAMES for reply in replies):
        warnings.append(f"{thinned:,} items' raw clips were thinned to {VIDEO_FRAMES} frames.")
    if again := sum(reply.first_reply is not None for reply in replies):
        warnings.append(f"{again:,} items were asked once more after a reply that was not an option.")
    for who, names in versions(outcomes).items():
        if len(names) > 1:
            warnings.append(f"{len(names)} versions of the {who} worked on this run. Each line names its own `model`.")
    return warnings
