"""The words that name a run, and the warnings that go with its figures, in any table or chart."""

from collections import Counter
from collections.abc import Iterable, Sequence

from hsri_eval.analysis.sweep import Point
from hsri_eval.scoring.run import Run


def what_it_saw(run: Run) -> str:
    """The frames and their sampler, or a text benchmark's method."""
    settings, sent = run.settings, run.scores.mean_frames_sent
    if run.record["source"] == "import":
        return "imported replies"
    if settings.frames is None and not settings.sees_footage:
        seen = f"method {settings.method}"
    elif settings.frames == 0:
        seen = "no frames"
    elif settings.video:
        seen = "raw video" if sent is None else f"raw video ({sent:.1f} sent)"
    else:
        count = f"{settings.fps:g} a second" if settings.sampler == "rate" else f"{settings.frames}"
        seen = f"{count} {settings.sampler} {'frame' if settings.frames == 1 else 'frames'}"
        seen += " (none sent)" if sent is None else f" ({sent:.1f} sent)"
    extras = {
        f"control {settings.control}": settings.control,
        "chain of thought": settings.cot,
        f"{settings.shots}-shot": settings.shots,
        f"{settings.context_turns} earlier turns": settings.context_turns,
        "one re-ask": settings.reask,
        "window excerpts": settings.excerpt == "window",
        "one annotator": settings.annotators == 1,
        "the authors' items": settings.task_files,
    }
    return ", ".join([seen, *(name for name, used in extras.items() if used)])


def extractor_name(run: Run) -> str:
    return "none" if run.settings.method == "likelihood" else run.scores.extractor


def heading(run: Run) -> str:
    return f"{run.settings.benchmark} · {run.settings.model} · {what_it_saw(run)} · extractor {extractor_name(run)}"


def missing_items_note(run: Run) -> str | None:
    """What must be said first of a run that lacks items."""
    counts = run.scores.overall.counts
    if run.scores.closed_without_failed:
        return f"CLOSED WITHOUT {counts['failed']:,} FAILED ITEMS, which are outside these scores."
    if run.complete:
        return None
    return (
        f"INCOMPLETE: of {len(run.outcomes):,} items, {counts['failed']:,} failed and {counts['pending']:,} are "
        "pending. They are outside these scores, and the same command continues the run."
    )


def shortfall(run: Run) -> str:
    """What follows a run's name wherever its figures stand."""
    if not run.complete:
        return " (incomplete)"
    return " (items failed)" if run.scores.closed_without_failed else ""


def unlike_items(runs: Sequence[Run]) -> list[str]:
    differ = len(runs) > 1 and len({(frozenset(run.prompts), run.settings.seed) for run in runs}) > 1
    return ["These runs did not all ask the same items."] if differ else []


def run_names(runs: Sequence[Run]) -> list[str]:
    """What tells the runs apart in a legend."""
    extractors_differ = len(set(map(extractor_name, runs))) > 1
    names = []
    for run in runs:
        extractor = f" · extractor {extractor_name(run)}" if extractors_differ else ""
        names.append(f"{run.settings.model} · {what_it_saw(run)}{extractor}{shortfall(run)}")
    return numbered(names)


def numbered(names: Iterable[str], form: str = "{} ({})") -> list[str]:
    """The names, with a number on each that repeats an earlier one."""
    seen: Counter[str] = Counter()
    distinct = []
    for name in names:
        seen[name] += 1
        distinct.append(name if seen[name] == 1 else form.format(name, seen[name]))
    return distinct


def samplers(points: Iterable[Point]) -> str:
    return ", ".join(dict.fromkeys(point.sampler for point in points if point.sampler)) or "none"


def extractor_note(runs: Sequence[Run]) -> str:
    return f"Extractor: {', '.join(dict.fromkeys(map(extractor_name, runs)))}."
