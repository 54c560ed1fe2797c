"""Draw a task's items from a subset. Each draw is seeded by its item's name, so draws are independent."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from typing import Any, NamedTuple

from hsri_eval.benchmarks.hsri.events import Moment
from hsri_eval.benchmarks.hsri.transcript import Turn
from hsri_eval.files.digests import rank, seeded
from hsri_eval.records import grouped

COMMONEST_ATTRIBUTE = "C"


@dataclass(frozen=True)
class Draft:
    """The parts of an item that its task decides. If `shown` has turns, they replace the moment's excerpt."""

    moment: Moment
    options: Mapping[str, str]
    gold: Sequence[str]
    shown: Sequence[Turn] = ()
    meta: Mapping[str, Any] = field(default_factory=dict)
    target: Any = None
    """For an item with no options."""


@dataclass
class Subset:
    """One subset's moments, and the selections that several tasks share. Each selection counts its omissions once."""

    moments: Sequence[Moment]
    seed: int
    left_out: Counter[str]

    @cached_property
    def events(self) -> list[Moment]:
        return [moment for moment in self.moments if moment.mark]

    @cached_property
    def events_and_gaps(self) -> list[Moment]:
        """From each recording, equally many agreed events and gaps."""
        drawn = []
        for moments in grouped(self.moments, lambda moment: moment.recording.id).values():
            shuffled = sorted(moments, key=lambda moment: rank(self.seed, "detection", moment.name))
            agreed, gaps = [m for m in shuffled if m.agreed], [m for m in shuffled if m.mark is None]
            count, surplus = min(len(agreed), len(gaps)), abs(len(agreed) - len(gaps))
            self.left_out["detection: events that are not agreed"] += len(moments) - len(agreed) - len(gaps)
            self.left_out["detection: agreed events or gaps beyond an equal number of each"] += surplus
            drawn += agreed[:count] + gaps[:count]
        return drawn

    @cached_property
    def agreed_with_attributes(self) -> list[Moment]:
        kept = [event for event in self.events if event.agreed and event.attributes]
        self.left_out["attribute: events that are not agreed or have no attribute"] += len(self.events) - len(kept)
        return kept

    @cached_property
    def exchanges(self) -> list[Moment]:
        competences = [event for event in self.events if event.kind == "competence"]
        kept = [event for event in competences if _is_exchange(event.turns)]
        reason = "pre_condition, post_condition: competences that are not a user's turn, then the robot's"
        self.left_out[reason] += len(competences) - len(kept)
        return kept


def _is_exchange(turns: Sequence[Turn]) -> bool:
    is_user_then_robot = [turn.by_robot for turn in turns] == [False, True]
    return is_user_then_robot and not turns[1].after_loss and all(normalized(turn.text) for turn in turns)


def normalized(text: str) -> str:
    """A text without its case, spacing and punctuation."""
    return re.sub(r"[\W_]+", "", text.casefold())


class _Option(NamedTuple):
    event: Moment
    text: str
    normalized: str

    @classmethod
    def of(cls, event: Moment, text: str) -> "_Option":
        return cls(event, text, normalized(text))


def hidden_turn(subset: Subset, task: str, hidden: int) -> Iterator[Draft]:
    """Show one turn of each exchange.

    The `hidden` turn is the gold, and turns of other exchanges are the distractors.
    """
    candidates = [_Option.of(event, event.turns[hidden].text) for event in subset.exchanges]
    pool = _distinct(candidates)
    for gold in candidates:
        if choices := _five_options(subset, task, gold, pool):
            yield _draft(gold, choices, shown=[gold.event.turns[1 - hidden]])


def explanations(subset: Subset, field: str, events: Iterable[Moment]) -> Iterator[Draft]:
    """The gold is an event's rationale or correction.

    The distractors come from events of the same kind that share no attribute with it.
    """
    classes = defaultdict(list)
    for event in events:
        option = _Option.of(event, getattr(event.mark, field))
        if option.normalized and event.attributes:
            classes[event.kind, event.attributes].append(option)
        else:
            subset.left_out[f"{field}: events with no {field} or no attribute"] += 1
    for (kind, attributes), golds in classes.items():
        unrelated = (options for (other, held), options in classes.items() if other == kind and not held & attributes)
        pool = _distinct(chain.from_iterable(unrelated))
        for gold in golds:
            if choices := _five_options(subset, field, gold, pool):
                about = sum(COMMONEST_ATTRIBUTE in option.event.attributes for option in choices)
                yield _draft(gold, choices, meta={"options_about_mechanics": about})


def written_twins(drafts: Iterable[Draft], field: str) -> Iterator[Draft]:
    """The same events with no options. The references are by each annotator who gave the event its label."""
    for draft in drafts:
        texts = (getattr(mark, field) for mark in (draft.moment.mark, draft.moment.second_mark) if mark)
        references = {normalized(text): text for text in reversed([*texts]) if normalized(text)}
        yield Draft(draft.moment, {}, (), target=[*reversed(references.values())])


def _distinct(options: Iterable[_Option]) -> list[_Option]:
    return list({option.normalized: option for option in options}.values())


def _five_options(subset: Subset, task: str, gold: _Option, pool: Sequence[_Option]) -> list[_Option]:
    """The gold at a random place among four wrong options, or nothing if there are not four."""
    generator = seeded(subset.seed, task, gold.event.name)
    drawn = generator.sample(pool, min(len(pool), 5))
    options = [option for option in drawn if option.normalized != gold.normalized][:4]
    if len(options) < 4:
        subset.left_out[f"{task}: items that cannot get four wrong options"] += 1
        return []
    options.insert(generator.randrange(5), gold)
    return options


def _draft(gold: _Option, choices: Sequence[_Option], **more: Any) -> Draft:
    options = {str(key): option.text for key, option in enumerate(choices, 1)}
    return Draft(gold.event, options, [key for key, text in options.items() if text == gold.text], **more)
