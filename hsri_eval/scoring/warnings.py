"""What must be said beside a run's scores."""

from collections.abc import Iterable, Mapping, Sequence

from hsri_eval.benchmarks.base import Benchmark
from hsri_eval.records import Caution, Outcome
from hsri_eval.scoring.sections import NO_FRAMES, failures, versions
from hsri_eval.settings.parts import VIDEO_FRAMES

BLIND = "The server counted too few input tokens to have read the frames. Check that this model takes pictures."
WARNING_SHARE = 0.02
MOST_CHARACTERS_A_TOKEN = 4.6
FEWEST_TOKENS_A_FRAME = 32


def caveat_notes(counts: Mapping[str, int], total: int, benchmark: Benchmark) -> list[str]:
    words = {NO_FRAMES: "have no frame in or near their window, so the model gets no pictures", **benchmark.caveats}
    return [f"{count:,} of {total:,} items {words[name]}." for name, count in counts.items()]


def unshuffled(outcomes: Sequence[Outcome]) -> list[str]:
    counts = [len(outcome.reply.frames) for outcome in outcomes if outcome.reply and outcome.reply.frames]
    note = f"{counts.count(1):,} of {len(counts):,} items have one frame, which the shuffled control cannot reorder."
    return [note] if 1 in counts else []


def may_be_blind(outcomes: Sequence[Outcome], prompt_lengths: Sequence[int]) -> bool:
    """A server or a gateway may drop pictures without a word, and only its token counts show it."""
    too_few = [
        reply.input_tokens < length / MOST_CHARACTERS_A_TOKEN + FEWEST_TOKENS_A_FRAME * len(reply.frames)
        for outcome, length in zip(outcomes, prompt_lengths, strict=True)
        if (reply := outcome.reply) and reply.model and reply.frames and reply.input_tokens
    ]
    return bool(too_few) and all(too_few)


def count_astray(outcomes: Iterable[Outcome]) -> int:
    """The items on which most of the probability fell outside the options' keys."""
    return sum((outcome.reply.outside or 0) > 0.5 for outcome in outcomes if outcome.reply)


def warnings_about(outcomes: Sequence[Outcome]) -> list[Caution]:
    replies = [outcome.reply for outcome in outcomes if outcome.reply and outcome.reply.final]
    warnings = []
    if (cut := sum(reply.finish == "length" for reply in replies)) > WARNING_SHARE * len(replies):
        warnings.append(f"{cut:,} of {len(replies):,} replies were cut off. Consider a larger --max-new-tokens.")
    if (undecided := sum(outcome.status == "undecided" for outcome in outcomes)) > WARNING_SHARE * len(replies):
        warnings.append(
            f"{undecided:,} of {len(replies):,} replies are undecided, and count as wrong. Read them with `hsri-eval "
            "audit --status undecided`, or score again with a strong --extractor and --trust-extractor."
        )
    if astray := count_astray(outcomes):
        warnings.append(
            f"On {astray:,} of {len(replies):,} items, most of the probability fell outside the options' keys, so the "
            "model would have begun with something else. Compare with --method generate."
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
    failed = [
        Caution(f"{len(own):,} failed ({cause})", f"{own[0].item.id}: {own[0].reason}")
        for cause, own in failures(outcomes).items()
    ]
    return [*failed, *map(Caution, warnings)]
