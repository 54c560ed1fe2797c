"""The eight tasks' items. Each draw is seeded by the name of what it is for, so none depends on another."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any, NamedTuple

from hsri_eval.benchmarks.hsri import prompts
from hsri_eval.benchmarks.hsri.events import Moment
from hsri_eval.benchmarks.hsri.excerpts import is_near, spoken_near
from hsri_eval.benchmarks.hsri.names import ATTRIBUTES
from hsri_eval.benchmarks.hsri.transcript import Turn
from hsri_eval.files.digests import rank, seeded
from hsri_eval.records import Clip, Item

TASKS = tuple(prompts.QUESTIONS)
FIXED_OPTION_TASKS = TASKS[:4]
ALIASES = {
    "detection_error_only": "error_detection",
    "attribute_agreed_multiple_subj": "multi_attribute",
    "pre": "pre_condition",
    "post": "post_condition",
}
FLOW_TASKS = ("pre_condition", "post_condition")
FAR_EXCERPT = "far_excerpt"
COMMONEST_ATTRIBUTE = "C"
Asked = Iterator[tuple[Item, Moment]]


def essence(text: str) -> str:
    """A text without its case, spacing and punctuation."""
    return re.sub(r"[\W_]+", "", text.casefold())


class _Option(NamedTuple):
    event: Moment
    text: str
    essence: str

    @classmethod
    def of(cls, event: Moment, text: str) -> "_Option":
        return cls(event, text, essence(text))


def build_items(moments: Sequence[Moment], seed: int, left_out: Counter[str]) -> Asked:
    """Every item of one subset, with the moment that it asks about."""
    events = [moment for moment in moments if moment.mark]
    yield from _detection(moments, seed, left_out)
    yield from _attributes(events, left_out)
    yield from _flow(events, seed, left_out)
    yield from _explanations("rationale", events, seed, left_out)
    yield from _explanations("correction", [event for event in events if _kind(event) == "error"], seed, left_out)


def with_window_excerpt(item: Item, moment: Moment) -> tuple[Item, Moment]:
    """The item with the words spoken around its window, in place of its two turns."""
    if item.task in FLOW_TASKS:
        return item, moment
    near = spoken_near(moment.recording.turns, moment.start, moment.end)
    question = prompts.question(item.task, _kind(moment), [str(turn) for turn in near.values()])
    meta = {name: value for name, value in item.meta.items() if name != FAR_EXCERPT}
    if not near:
        return replace(item, question=question, meta=meta | {FAR_EXCERPT: True}), moment
    return replace(item, question=question, meta=meta), replace(moment, span=range(min(near), max(near) + 1))


def _kind(moment: Moment) -> str:
    return "neither" if moment.mark is None else "error" if moment.mark.error else "competence"


def _attributes_of(moment: Moment) -> frozenset[str]:
    return moment.mark.attributes if moment.mark else frozenset()


def _item(
    task: str,
    moment: Moment,
    options: Mapping[str, str],
    gold: Sequence[str],
    shown: Sequence[Turn] = (),
    **meta: Any,
) -> tuple[Item, Moment]:
    recording = moment.recording
    if not is_near(moment.turns, moment.start, moment.end):
        meta[FAR_EXCERPT] = True
    item = Item(
        id=f"{moment.name}/{task}",
        task=task,
        group=recording.id,
        question=prompts.question(task, _kind(moment), [str(turn) for turn in shown or moment.turns]),
        options=options,
        gold=tuple(gold),
        multiple=task == "attribute",
        clip=Clip(moment.start, moment.end),
        cluster=recording.participant,
        footage=recording.name,
        meta={
            "subset": recording.table.subset,
            "kind": _kind(moment),
            "attributes": sorted(_attributes_of(moment)),
            "sources": sorted(moment.mark.sources) if moment.mark else [],
            **meta,
        },
    )
    return item, moment


def _detection(moments: Sequence[Moment], seed: int, left_out: Counter[str]) -> Asked:
    recordings = defaultdict(list)
    for moment in moments:
        recordings[moment.recording.id].append(moment)
    for own in recordings.values():
        shuffled = sorted(own, key=lambda moment: rank(seed, "detection", moment.name))
        agreed, gaps = [m for m in shuffled if m.agreed], [m for m in shuffled if m.mark is None]
        count = min(len(agreed), len(gaps))
        left_out["detection: events that are not agreed"] += len(own) - len(agreed) - len(gaps)
        left_out["detection: agreed events or gaps beyond an equal number of each"] += abs(len(agreed) - len(gaps))
        for moment in agreed[:count] + gaps[:count]:
            kind = _kind(moment)
            yield _item("detection", moment, prompts.DETECTION_OPTIONS, prompts.DETECTION_KEYS[kind])
            yield _item("error_detection", moment, prompts.ERROR_OPTIONS, "A" if kind == "error" else "B")


def _attributes(events: Sequence[Moment], left_out: Counter[str]) -> Asked:
    for event in events:
        gold = sorted(_attributes_of(event))
        if event.agreed and gold:
            yield _item("attribute", event, ATTRIBUTES, gold)
            yield _item("multi_attribute", event, prompts.MULTI_OPTIONS, ["TRUE" if len(gold) > 1 else "FALSE"])
        else:
            left_out["attribute: events that are not agreed or have no attribute"] += 1


def _flow(events: Sequence[Moment], seed: int, left_out: Counter[str]) -> Asked:
    exchanges = []
    for event in (event for event in events if _kind(event) == "competence"):
        is_exchange = [turn.by_robot for turn in event.turns] == [False, True] and not event.turns[1].after_loss
        if is_exchange and all(essence(turn.text) for turn in event.turns):
            exchanges.append(event)
        else:
            left_out["pre_condition, post_condition: competences that are not a user's turn, then the robot's"] += 1
    for task, hidden in (("pre_condition", 0), ("post_condition", 1)):
        candidates = [_Option.of(event, event.turns[hidden].text) for event in exchanges]
        pool = _distinct(candidates)
        for gold in candidates:
            if five := _five(task, gold, pool, seed, left_out):
                yield _choice_item(task, gold, five, shown=[gold.event.turns[1 - hidden]])


def _explanations(task: str, events: Sequence[Moment], seed: int, left_out: Counter[str]) -> Asked:
    classes = defaultdict(list)
    for event in events:
        option = _Option.of(event, getattr(event.mark, task))
        if option.essence and _attributes_of(event):
            classes[_kind(event), _attributes_of(event)].append(option)
        else:
            left_out[f"{task}: events with no {task} or no attribute"] += 1
    for (kind, attributes), golds in classes.items():
        unrelated = (options for (other, held), options in classes.items() if other == kind and not held & attributes)
        pool = _distinct(chain.from_iterable(unrelated))
        for gold in golds:
            if five := _five(task, gold, pool, seed, left_out):
                about = sum(COMMONEST_ATTRIBUTE in _attributes_of(option.event) for option in five)
                yield _choice_item(task, gold, five, options_about_mechanics=about)


def _distinct(options: Iterable[_Option]) -> list[_Option]:
    return list({option.essence: option for option in options}.values())


def _five(task: str, gold: _Option, pool: Sequence[_Option], seed: int, left_out: Counter[str]) -> list[_Option]:
    """The gold at a random place among four wrong options, or nothing if there are not four."""
    generator = seeded(seed, task, gold.event.name)
    drawn = generator.sample(pool, min(len(pool), 5))
    options = [option for option in drawn if option.essence != gold.essence][:4]
    if len(options) < 4:
        left_out[f"{task}: items that cannot get four wrong options"] += 1
        return []
    options.insert(generator.randrange(5), gold)
    return options


def _choice_item(task: str, gold: _Option, five: Sequence[_Option], **more: Any) -> tuple[Item, Moment]:
    options = {str(key): option.text for key, option in enumerate(five, 1)}
    return _item(task, gold.event, options, [key for key, text in options.items() if text == gold.text], **more)
