"""One time that an item is put to the model, and the words with which it is followed up."""

from typing import NamedTuple

from hsri_eval.records import FOLLOW_UP, Item, Reply, asking_key
from hsri_eval.scoring.extractors import NO_CHOICE


class Asking(NamedTuple):
    """The first has no `name`. One that `follows` a reply goes on with that conversation.

    `item` is as it stands in the first round, and `shown` as it does in this one.
    """

    item: Item
    shown: Item
    name: str = ""
    follows: Reply | None = None
    round: int = 0

    @property
    def key(self) -> str:
        return asking_key(self.item.id, self.name, self.round)

    @property
    def is_follow_up(self) -> bool:
        """Whether it asks only what a reply chose, for which it needs no footage."""
        return self.name.startswith(FOLLOW_UP)

    @property
    def turns(self) -> tuple[str, ...]:
        if self.follows is None:
            return ()
        return self.follows.reply or "", self.follows.follow_up or _which_option(self.shown)


def _which_option(item: Item) -> str:
    which, label = ("options", "labels") if item.multiple else ("option", "label")
    options = "\n".join(f"({key}) {text}" for key, text in item.options.items())
    return (
        f"Which {which} did your reply above choose? Do not answer the question anew.\n\n{options}\n\n"
        f"Give only the {label}. If your reply chose no option, write {NO_CHOICE}."
    )
