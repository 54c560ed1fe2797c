"""Short warnings to print beside a run's figures, about anything that undermines them."""

from collections.abc import Sequence

from hsri_eval.records import NO_OPTION, Note, Section
from hsri_eval.scorers.written import JUDGE_CHANCE
from hsri_eval.scoring.run import Run
from hsri_eval.scoring.sections import NO_FRAMES, OVERALL
from hsri_eval.scoring.warnings import MOSTLY, WARNING_SHARE, share_in_words


def score_warnings(run: Run) -> dict[str, list[Note]]:
    """The warnings about each task's score, and about the overall score."""
    shared = []
    if run.frames_may_be_dropped:
        shared.append(Note("the server may have dropped the frames", is_fatal=True, topic="frames"))
    parts = {**run.scores.tasks, OVERALL: run.scores.overall}
    return {
        task: [*shared, *_of_replies(part, unanswered_in_words([run], task)), *_of_section(part), *_of_judge(part)]
        for task, part in parts.items()
    }


def unanswered_in_words(runs: Sequence[Run], task: str) -> str:
    """What the task's undecided replies, and those with no answer, have in common."""
    has_scorer = any(kind.scorer for run in runs for name, kind in run.tasks.items() if task in (name, OVERALL))
    return "had no usable answer" if has_scorer else "chose no option"


def _of_replies(section: Section, unanswered: str) -> list[Note]:
    if (no_option := section.share_of_replies(*NO_OPTION)) >= MOSTLY:
        undecided = f" ({share_in_words(section.undecided_share)} undecided)" if section.undecided_share else ""
        text = f"{share_in_words(no_option)} of replies {unanswered}{undecided}"
        return [Note(text, is_fatal=True, topic="replies")]
    texts = [f"{share_in_words(section.undecided_share)} undecided"] if section.undecided_share else []
    if (no_answer := section.share_of_replies("no_answer")) > WARNING_SHARE:
        texts.append(f"{share_in_words(no_answer)} with no answer")
    return [Note(text, topic="replies") for text in texts]


def _of_judge(section: Section) -> list[Note]:
    """A judged score is read against its chance, which becomes a warning once it is half of the score."""
    chance = section.metrics.get(JUDGE_CHANCE.name)
    if chance is None or chance.value is None:
        return []
    is_high = chance.value > 0 and chance.value >= (section.score.value or 0.0) / 2
    return [Note(f"judge chance {share_in_words(chance.value)}", topic="" if is_high else "chance")]


def _of_section(section: Section) -> list[Note]:
    warnings = []
    if count := section.caveats.get(NO_FRAMES):
        text = f"{count:,} of {section.n:,} windows have no frame"
        warnings.append(Note(text, is_fatal=count == section.n, topic="frames"))
    if missing := section.counts["failed"] + section.counts["pending"]:
        warnings.append(Note(f"{missing:,} of {section.n + missing:,} items not scored"))
    return warnings
