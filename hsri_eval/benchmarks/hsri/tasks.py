"""HSRI's tasks. Each is one record: its items, its question, what counts as right, and its metrics."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

from hsri_eval.benchmarks.hsri import prompts, scoring
from hsri_eval.benchmarks.hsri.events import Moment
from hsri_eval.benchmarks.hsri.items import Draft, Subset, explanations, hidden_turn, written_twins
from hsri_eval.benchmarks.hsri.names import ATTRIBUTES
from hsri_eval.benchmarks.hsri.stretches import stretches, timed_line
from hsri_eval.benchmarks.hsri.transcript import is_near, spoken_near
from hsri_eval.records import Clip, Item
from hsri_eval.scorers.spans.events import EVENT_METRICS, EVENTS, recall_of
from hsri_eval.scorers.task import Task
from hsri_eval.scorers.written import WRITTEN

FAR_EXCERPT = "far_excerpt"


@dataclass(frozen=True, kw_only=True)
class HSRITask(Task):
    """`ask` is the question, which may hold the moment's {kind}. `terms` are the definitions that the prompt gives."""

    drafts: Callable[[Subset], Iterable[Draft]]
    ask: str
    terms: tuple[str, ...] = ("conduct",)
    multiple: bool = False
    has_gaps: bool = False
    """Whether it also asks about the stretches between events."""
    shortcut: scoring.Shortcut = lambda outcomes: {}
    """Gives the baselines that only this task has."""

    def item(self, draft: Draft, excerpt: str) -> tuple[Item, Moment]:
        """The item, and its moment with the span of the turns that it shows."""
        moment, recording = draft.moment, draft.moment.recording
        turns, is_far = draft.shown or moment.turns, not is_near(moment.turns, moment.start, moment.end)
        if excerpt == "window" and not draft.shown:
            near = spoken_near(recording.turns, moment.start, moment.end)
            turns, is_far = list(near.values()), not near
            moment = replace(moment, span=range(min(near), max(near) + 1)) if near else moment
        meta = {
            "subset": recording.table.subset,
            "kind": moment.kind,
            "attributes": sorted(moment.attributes),
            "sources": sorted(moment.mark.sources) if moment.mark else [],
            **draft.meta,
        }
        item = Item(
            id=f"{moment.name}/{self.name}",
            task=self.name,
            group=recording.id,
            **prompts.words(self.ask.format(kind=moment.kind), [str(turn) for turn in turns]),
            lines=tuple(turn.line for turn in turns),
            options=draft.options,
            gold=tuple(draft.gold),
            target=draft.target,
            multiple=self.multiple,
            clip=Clip(moment.start, moment.end),
            cluster=recording.participant,
            footage=recording.name,
            meta=meta | {FAR_EXCERPT: True} if is_far else meta,
        )
        return item, moment


@dataclass(frozen=True, kw_only=True)
class _StretchTask(HSRITask):
    """Its `ask` holds the stretch's {start} and {end}, and its transcript is all that is said there, with times."""

    def item(self, draft: Draft, excerpt: str) -> tuple[Item, Moment]:
        moment, recording = draft.moment, draft.moment.recording
        clip = Clip(moment.start, moment.end)
        lines = tuple(timed_line(turn, clip) for turn in draft.shown)
        item = Item(
            id=f"{moment.name}/{self.name}",
            task=self.name,
            group=recording.id,
            **prompts.words(self.ask.format(start=moment.start, end=moment.end), [line.text for line in lines]),
            lines=lines,
            target=draft.target,
            clip=clip,
            cluster=recording.participant,
            footage=recording.name,
            meta={"subset": recording.table.subset, **draft.meta},
        )
        return item, moment


def _written_twin(twin: HSRITask, meaning: str) -> HSRITask:
    return HSRITask(
        f"{twin.name}_written",
        meaning,
        # The twin has already counted the events that both leave out.
        drafts=lambda subset: written_twins(twin.drafts(replace(subset, left_out=Counter())), twin.name),
        ask=f"{twin.ask} Answer in one or two sentences.",
        scorer=WRITTEN,
        is_default=False,
    )


TASKS = (
    HSRITask(
        "detection",
        "Did the robot do well, badly or neither?",
        drafts=lambda subset: (
            Draft(moment, prompts.DETECTION_OPTIONS, [prompts.DETECTION_KEYS[moment.kind]])
            for moment in subset.events_and_gaps
        ),
        ask="Does the robot show a social competence here, make a social error, or do neither?",
        metrics=(scoring.MACRO_F1,),
        classes=True,
        has_gaps=True,
        shortcut=scoring.duration_only,
    ),
    HSRITask(
        "error_detection",
        "Did the robot make a social error?",
        aliases=("detection_error_only",),
        drafts=lambda subset: (
            Draft(moment, prompts.ERROR_OPTIONS, ["A" if moment.kind == "error" else "B"])
            for moment in subset.events_and_gaps
        ),
        ask="Does the robot make a social error here?",
        metrics=(scoring.MACRO_F1,),
        classes=True,
        has_gaps=True,
        shortcut=scoring.duration_only,
    ),
    HSRITask(
        "attribute",
        "Which of seven social attributes does its behaviour involve? An answer is right if it includes every gold "
        "attribute, even with others beside them.",
        drafts=lambda subset: (Draft(e, ATTRIBUTES, sorted(e.attributes)) for e in subset.agreed_with_attributes),
        ask="The robot's behaviour here is a social {kind}. Which attributes does it involve?",
        terms=("conduct", "attributes"),
        multiple=True,
        is_right=scoring.contains_the_gold,
        metrics=(scoring.MACRO_F1, *scoring.SET_METRICS),
        classes=True,
        shortcut=scoring.choosing_as_many,
    ),
    HSRITask(
        "multi_attribute",
        "Does its behaviour involve more than one attribute?",
        aliases=("attribute_agreed_multiple_subj",),
        drafts=lambda subset: (
            Draft(event, prompts.MULTI_OPTIONS, ["TRUE" if len(event.attributes) > 1 else "FALSE"])
            for event in subset.agreed_with_attributes
        ),
        ask="The robot's behaviour here is a social {kind}. True or false: it involves more than one attribute.",
        terms=("conduct", "attributes"),
        metrics=(scoring.MACRO_F1,),
        classes=True,
    ),
    HSRITask(
        "pre_condition",
        "Given the robot's turn, which of five user turns came before?",
        aliases=("pre",),
        drafts=lambda subset: hidden_turn(subset, "pre_condition", hidden=0),
        ask="What did the user say just before the robot said this?",
        terms=(),
    ),
    HSRITask(
        "post_condition",
        "Given the user's turn, which of five robot turns followed?",
        aliases=("post",),
        drafts=lambda subset: hidden_turn(subset, "post_condition", hidden=1),
        ask="What did the robot say just after the user said this?",
        terms=(),
    ),
    HSRITask(
        "rationale",
        "Which of five reasons makes its behaviour an error or a competence?",
        drafts=lambda subset: explanations(subset, "rationale", subset.events),
        ask="The robot's behaviour here is a social {kind}. Why?",
        shortcut=scoring.mechanics_only,
    ),
    HSRITask(
        "correction",
        "Which of five things should it have done instead?",
        drafts=lambda subset: explanations(subset, "correction", [e for e in subset.events if e.kind == "error"]),
        ask="The robot's behaviour here is a social error. What should it have done instead?",
        shortcut=scoring.mechanics_only,
    ),
)
"""The paper's eight tasks."""
*_FIRST_SIX, _RATIONALE, _CORRECTION = TASKS
ALL_TASKS = (
    *_FIRST_SIX,
    _RATIONALE,
    _written_twin(_RATIONALE, "In the model's own words, why is its behaviour an error or a competence?"),
    _CORRECTION,
    _written_twin(_CORRECTION, "In the model's own words, what should it have done instead?"),
    _StretchTask(
        "find_errors",
        "When does the robot make a social error in a minute of conversation, if at all?",
        drafts=stretches,
        ask=(
            "This stretch runs from second {start} to second {end} of the recording. When does the robot make a "
            "social error in it, if at all? List each such moment."
        ),
        scorer=EVENTS,
        metrics=(*EVENT_METRICS, *map(recall_of, (*ATTRIBUTES.values(), "verbal", "non-verbal"))),
        is_default=False,
    ),
)
