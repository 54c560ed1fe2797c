"""The warnings that go with a run's scores."""

import math
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from statistics import fmean

from hsri_eval.benchmarks.base import FullBenchmark
from hsri_eval.records import REASK, Note, Outcome, SavedReply, Section
from hsri_eval.scorers.spans.matching import invalid_reasons
from hsri_eval.scoring.sections import NO_FRAMES, failures, versions
from hsri_eval.settings.parts import VIDEO_FRAMES
from hsri_eval.store.attempts import Attempt

DROPPED_FRAMES = (
    "The server counted too few input tokens to have read the frames. Check that this model takes pictures."
)
WARNING_SHARE = 0.02
MOSTLY = 0.5
FEWEST_TOKENS_A_FRAME = 32


def caveat_notes(counts: Mapping[str, int], total: int, benchmark: FullBenchmark) -> list[str]:
    words = {NO_FRAMES: "have no frame in or near their window, so the model gets no pictures", **benchmark.caveats}
    return [f"{count:,} of {total:,} items {words[name]}." for name, count in counts.items()]


def unshuffled(outcomes: Sequence[Outcome]) -> list[str]:
    in_order = [outcome.reply.saw_frames_in_order for outcome in outcomes if outcome.reply and outcome.reply.frames]
    note = f"{sum(in_order):,} of {len(in_order):,} items have one frame, which the shuffled control cannot reorder."
    return [f"{note} They are outside a sweep's paired differences."] if any(in_order) else []


def beside_twins(tasks: Collection[str]) -> list[str]:
    note = (
        "A written task is not tested against its multiple-choice twin, since the gap mixes guessing with the "
        "judge's strictness."
    )
    return [note] if any(f"{task}_written" in tasks for task in tasks) else []


def invalid_spans(outcomes: Sequence[Outcome]) -> list[str]:
    reasons = Counter(reason for outcome in outcomes if outcome.scored for reason in invalid_reasons(outcome))
    counts = f"{reasons['reversed']:,} reversed and {reasons['outside']:,} outside their clip"
    return [f"Invalid spans count against the model, and are never repaired: {counts}."] if reasons else []


def share_in_words(share: float) -> str:
    return "<0.1%" if 0 < share < 0.0005 else f"{share:.1%}"


def mostly_undecided(share: float) -> list[Note]:
    """A warning that comes before all others, if most of the replies are undecided."""
    text = (
        f"UNDECIDED: {share_in_words(share)} of the replies could not be read. They count as wrong, "
        "so these scores say little about the model."
    )
    return [Note(text, topic="replies", is_fatal=True)] if share > MOSTLY else []


def fair_sample(
    outcomes: Sequence[Outcome], overall: Section, attempts: Sequence[Attempt], *, has_grown: bool
) -> list[str]:
    """Says whether a run that its budget stopped is a fair sample. Only a budget makes the order of clips random."""
    shards = {attempt.shard for attempt in attempts if attempt.shards == attempts[-1].shards}
    is_capped = all(
        attempt.settings.get("budget") is not None or attempt.settings["token_budget"] for attempt in attempts
    )
    if not (attempts and overall.counts["pending"] and is_capped and len(shards) == attempts[-1].shards):
        return []
    if waiting := sum(outcome.status == "pending" and outcome.reply is not None for outcome in outcomes):
        return [
            f"Its budget ran out while {waiting:,} items waited for a re-ask or for the extractor. The scores leave "
            "out just those hard replies, so they are no fair estimate of the whole run's."
        ]
    # The items that a run had before it grew were asked first, and may have been picked.
    if has_grown or not overall.n:
        return []
    return [
        f"Its budget has reached {overall.n:,} of {len(outcomes):,} items. Their clips are a seeded "
        "sample, spread over participants and tasks, so these scores are a fair estimate of the whole run's."
    ]


def warnings_about(outcomes: Sequence[Outcome]) -> list[Note]:
    replies = [outcome.reply for outcome in outcomes if outcome.reply and outcome.reply.final]
    warnings = []
    if (cut := sum(reply.finish == "length" for reply in replies)) > WARNING_SHARE * len(replies):
        warnings.append(f"{cut:,} of {len(replies):,} replies were cut off. Consider a larger --max-new-tokens.")
    if (looped := sum(reply.finish == "repetition" for reply in replies)) > WARNING_SHARE * len(replies):
        warnings.append(f"{looped:,} of {len(replies):,} replies were ended because they only repeated themselves.")
    scored = [outcome for outcome in outcomes if outcome.scored]
    if (undecided := sum(outcome.status == "undecided" for outcome in scored)) > WARNING_SHARE * len(scored):
        text = f"{undecided:,} of {len(scored):,} replies are undecided, and count as wrong."
        if any(reply.low_option_probability for reply in replies):
            text += " Where the model would have begun with no key, --method generate lets it go on."
        warnings.append(text)
    if misplaced := sum(bool(reply.from_reasoning) for reply in replies):
        warnings.append(
            f"{misplaced:,} of {len(replies):,} replies had no content, and were read from the answer that ended their "
            "reasoning field."
        )
    if unread := sum(bool(reply.thinking and reply.finish == "stop" and not reply.reply) for reply in replies):
        warnings.append(f"{unread:,} of {len(replies):,} replies ended with thinking alone, and count as wrong.")
    if cut := sum(reply.window_cut_at is not None for reply in replies):
        warnings.append(f"{cut:,} items' windows ran past the end of their footage, and were cut there.")
    warnings += _about_frames(replies)
    if again := sum((reply.asking or "").startswith(REASK) for reply in replies):
        warnings.append(f"{again:,} items were asked once more after a reply that was not an option.")
    for who, names in versions(outcomes).items():
        if len(names) > 1:
            warnings.append(f"{len(names)} versions of the {who} worked on this run. Each line names its own `model`.")
    of_failures = [
        Note(f"{len(failed):,} failed ({cause})", f"{failed[0].item.id}: {failed[0].reason}")
        for cause, failed in failures(outcomes).items()
    ]
    return [*of_failures, *map(Note, warnings)]


def _about_frames(replies: Sequence[SavedReply]) -> Iterator[str]:
    if thinned := [reply for reply in replies if reply.thinned_from]:
        wanted = fmean(reply.thinned_from or 0 for reply in thinned)
        kept = fmean(reply.window_frames for reply in thinned)
        yield (
            f"{len(thinned):,} of {len(replies):,} items' clips were thinned evenly, from {wanted:,.1f} frames to "
            f"{kept:,.1f} on average."
        )
    if uncounted := sum(reply.thinned_from == 0 for reply in replies):
        yield f"{uncounted:,} items' raw clips were thinned to {VIDEO_FRAMES} frames."
    if sizes := sorted({reply.shrunk_to for reply in replies if reply.shrunk_to}, key=math.prod):
        span = " to ".join(dict.fromkeys(f"{width}x{height}" for width, height in (sizes[0], sizes[-1])))
        shrunk = sum(bool(reply.shrunk_to) for reply in replies)
        yield (
            f"{shrunk:,} of {len(replies):,} items' frames were shrunk to fit the budget of tokens. They have {span} "
            "pixels."
        )
    if without := sum(reply.lead_in_frames == 0 for reply in replies):
        yield (
            f"{without:,} of {len(replies):,} items got no lead-in, since it holds no earlier frame at their window's "
            "spacing."
        )
