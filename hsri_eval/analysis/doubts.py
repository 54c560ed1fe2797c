"""What undermines a run's figures, so that it can stand beside them."""

from dataclasses import dataclass

from hsri_eval.records import Section
from hsri_eval.scoring.run import Run
from hsri_eval.scoring.sections import NO_FRAMES, OVERALL
from hsri_eval.scoring.warnings import WARNING_SHARE

MOSTLY = 0.5


@dataclass(frozen=True)
class Doubt:
    """With one that is `fatal`, the figure does not measure the model at all."""

    text: str
    fatal: bool = False
    about_frames: bool = False


def unread_share(run: Run, section: Section) -> float:
    """Of the scored replies, those in which no answer was found. By likelihood, a No for every option is an answer."""
    if run.settings.method == "likelihood" or not section.n:
        return 0.0
    return (section.counts["no_answer"] + section.counts["undecided"]) / section.n


def doubts(run: Run) -> dict[str, list[Doubt]]:
    """For each task, and overall."""
    shared = []
    if run.may_be_blind:
        shared.append(Doubt("the server may have dropped the frames", fatal=True, about_frames=True))
    parts = {**run.scores.tasks, OVERALL: run.scores.overall}
    return {task: [*shared, *_of_reading(run, part), *_of_section(part)] for task, part in parts.items()}


def _of_reading(run: Run, section: Section) -> list[Doubt]:
    if run.settings.method == "likelihood":
        count = section.counts["undecided"]
        text = f"the likelihoods chose no option for {count:,} of {section.n:,} items"
        return [Doubt(text, count >= MOSTLY * section.n)] if count > WARNING_SHARE * section.n else []
    unread = unread_share(run, section)
    return [Doubt(f"{unread:.0%} of replies could not be read", unread >= MOSTLY)] if unread > WARNING_SHARE else []


def _of_section(section: Section) -> list[Doubt]:
    found = []
    if count := section.caveats.get(NO_FRAMES):
        found.append(Doubt(f"{count:,} of {section.n:,} windows have no frame", count == section.n, about_frames=True))
    if missing := section.counts["failed"] + section.counts["pending"]:
        found.append(Doubt(f"{missing:,} of {section.n + missing:,} items not scored"))
    return found
