"""Deal items to people. People remember, so none of a person's items may give another of theirs away."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice, product

from hsri_eval.files.digests import rank
from hsri_eval.records import Item, Prompt

ONE_SHARED_IN = 5
"""One in this many of a person's items also goes to the person before, so that agreement can be measured."""
_ITEMS_OF_A_FIXED_LIST = 3
_STOCK_OPTIONS = {" yes ", " no ", " true ", " false "}
# Outside ASCII each letter counts as a word, since many scripts put no space between words.
_WORD = re.compile(r"[a-z0-9]+|[^\W_]")


@dataclass(frozen=True, eq=False)
class Card:
    """What an item tells a person, and what the person's other items must not tell."""

    item: Item
    stretches: tuple[tuple[float, float], ...]
    """The seconds of the recording that the item shows or quotes."""
    words: str
    secrets: tuple[str, ...]


@dataclass(frozen=True)
class Deal:
    hands: list[list[Item]]
    """Each person's items, in that person's order."""
    people_to_cover: int


def _plain(text: str) -> str:
    return f" {' '.join(_WORD.findall(text.casefold()))} "


def cards_of(
    items: Sequence[Item], prompts: Mapping[str, Prompt], class_tasks: Collection[str], lead_in: float
) -> list[Card]:
    """A fixed list of options gives nothing away. A table does not declare such lists, so they are counted."""
    listed = Counter(tuple(item.options.items()) for item in items)

    def has_classes(item: Item) -> bool:
        is_stock = {*map(_plain, item.options.values())} <= _STOCK_OPTIONS
        return item.task in class_tasks or is_stock or listed[tuple(item.options.items())] >= _ITEMS_OF_A_FIXED_LIST

    return [_card(item, prompts[item.id], lead_in, has_classes=has_classes(item)) for item in items]


def _card(item: Item, prompt: Prompt, lead_in: float, *, has_classes: bool) -> Card:
    if not item.options:
        targets = item.target if isinstance(item.target, list | tuple) else [item.target]
        golds = [str(target) for target in targets if target is not None]
    elif has_classes:
        golds = []
    else:
        golds = [item.options[key] for key in item.gold]
    # A solved example in another item's prompt quotes this item's transcript, and then gives its answer.
    secrets = tuple(plain for plain in map(_plain, [*golds, item.transcript]) if plain.strip())
    stretches = []
    if clip := item.clip:
        stretches.append((clip.start - lead_in, float("inf") if clip.end is None else clip.end))
        if item.lines:
            stretches.append((min(line.start for line in item.lines), max(line.end for line in item.lines)))
    texts = [f"{wording.system}\n{wording}" for wording in (prompt, prompt.no_frames) if wording]
    return Card(item, tuple(stretches), _plain("\n".join([*texts, *item.options.values()])), secrets)


def _clash(one: Card, other: Card) -> bool:
    if one.item.unit == other.item.unit:
        return True
    if one.item.footage == other.item.footage and any(
        start < other_end and other_start < end
        for (start, end), (other_start, other_end) in product(one.stretches, other.stretches)
    ):
        return True
    return any(text in other.words for text in one.secrets) or any(text in one.words for text in other.secrets)


def _fill(hand: list[Card], offered: Iterable[Card], size: int) -> None:
    for card in offered:
        if len(hand) >= size:
            return
        if not any(_clash(card, held) for held in hand):
            hand.append(card)


def deal(cards: Sequence[Card], people: int, per_person: int, seed: int) -> Deal:
    """People are dealt to in turn, so more `people` leave the earlier hands as they were."""
    undealt = dict.fromkeys(sorted(cards, key=lambda card: rank(seed, "form", card.item.id)))
    times_dealt: Counter[Card] = Counter()
    hands: list[list[Item]] = []
    new_in_last_hand: list[Card] = []
    person = people_to_cover = 0
    while undealt or person < people:
        person += 1
        if undealt:
            people_to_cover = person
        # A new item comes first, or the shared items could keep it out of every hand.
        hand = list(islice(undealt, 1))
        _fill(hand, new_in_last_hand, min(per_person, len(hand) + max(1, per_person // ONE_SHARED_IN)))
        _fill(hand, undealt, per_person)
        new_in_last_hand = [card for card in hand if card in undealt]
        if person <= people:
            _fill(hand, sorted(times_dealt, key=times_dealt.__getitem__), per_person)
        for card in hand:
            undealt.pop(card, None)
        times_dealt.update(hand)
        if person <= people:
            ranks = {card.item.id: rank(seed, "order", str(person), card.item.id) for card in hand}
            hands.append(sorted((card.item for card in hand), key=lambda item: ranks[item.id]))
    return Deal(hands, people_to_cover)
