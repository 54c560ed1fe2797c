"""Earlier turns and solved examples for a prompt. Neither may contain the text of one of the item's options."""

import re
from collections.abc import Sequence

from hsri_eval.benchmarks.base import list_options
from hsri_eval.benchmarks.hsri.events import Moment
from hsri_eval.errors import InputError
from hsri_eval.files.digests import seeded
from hsri_eval.records import Item

WITHHELD = "[A turn is left out.]"
_FIRST_DRAW = 50


def _words(text: str) -> str:
    return " " + " ".join(re.findall(r"[^\W_]+", text.casefold())) + " "


def _gives_away(option_texts: Sequence[str], text: str) -> bool:
    return any(_words(option) in _words(text) for option in option_texts)


def answer_texts(item: Item) -> list[str]:
    """An item's options, or the references of a written item."""
    return list(item.options.values() or item.target)


def earlier_turns(option_texts: Sequence[str], moment: Moment, count: int) -> list[str]:
    turns = moment.recording.turns[max(0, moment.span.start - count) : moment.span.start]
    return [WITHHELD if _gives_away(option_texts, turn.text) else str(turn) for turn in turns]


def examples(item: Item, option_texts: Sequence[str], pool: Sequence[Item], count: int, seed: int) -> list[Item]:
    """Draw `count` solved examples from other participants. `pool` holds the task's items in the same subset."""
    # Shuffling the whole pool for every item would take quadratic time, and is seldom needed.
    for size in (min(len(pool), _FIRST_DRAW + count), len(pool)):
        chosen = []
        for other in seeded(seed, "examples", item.id).sample(pool, size):
            text = f"{other.question}\n{list_options(other) or other.target[0]}"
            if other.cluster != item.cluster and not _gives_away(option_texts, text):
                chosen.append(other)
                if len(chosen) == count:
                    return chosen
    raise InputError(
        f"--shots {count} is too many for {item.id}: only {len(chosen)} items of other participants hold none of "
        "its options. Ask for fewer, or leave the task out."
    )
