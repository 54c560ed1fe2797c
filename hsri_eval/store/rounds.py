"""An item is asked in rounds: one for each rotation of its options, each sample, or each person who answered."""

from collections.abc import Iterable, Mapping

from hsri_eval.records import Item, SavedReply
from hsri_eval.scorers.choice.rotation import rotated, rotations
from hsri_eval.settings.parts import AskingSettings
from hsri_eval.store.askings import settle_all
from postprocess import Answer


def round_count(item: Item, settings: AskingSettings) -> int:
    if item.answered_by:
        return len(item.answered_by)
    return rotations(item) if settings.circular and not item.multiple else settings.repeats


def in_round(item: Item, number: int, settings: AskingSettings) -> Item:
    """The item as it is shown in that round. Round 0 shows it as a plain run does."""
    return rotated(item, number) if settings.circular and number else item


def are_done(
    items: Iterable[Item],
    settings: AskingSettings,
    replies: Mapping[str, SavedReply],
    answers: Mapping[str, Answer],
) -> bool:
    rounds = (settle_all(item.id, replies, answers, round_count(item, settings)) for item in items)
    return all(first.answer and first.answer.status != "failed" for first, *_ in rounds)
