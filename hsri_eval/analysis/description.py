"""What a benchmark holds: its items by task, and the recordings behind them if it has any."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from hsri_eval.analysis.suspect_items import SuspectItems
from hsri_eval.benchmarks.summary import Lengths, RecordingSummary, lengths_of
from hsri_eval.records import Item, grouped


@dataclass(frozen=True)
class ItemFigures:
    """`clips` has each distinct clip once, but for the `open_ended_clips`, which only their videos could measure.

    `gold_places` counts the items whose gold has the first option, the second, and so on, of those `with_gold`.
    """

    items: int
    videos: int
    clips: Lengths | None
    open_ended_clips: int
    with_gold: int
    gold_places: Sequence[int]


@dataclass(frozen=True)
class Description:
    benchmark: str
    overall: ItemFigures
    tasks: Mapping[str, ItemFigures]
    gold_by_option_count: Mapping[int, Sequence[int]]
    """The places of the gold among the items that take one option, by their number of options."""
    recordings: RecordingSummary | None
    left_out: Mapping[str, int]
    notices: Sequence[str]
    suspects: SuspectItems | None = None


def item_figures(items: Sequence[Item]) -> ItemFigures:
    clips = {item.unit: item.clip for item in items if item.clip}.values()
    with_gold = [item for item in items if item.options and item.gold]
    places = Counter(list(item.options).index(key) for item in with_gold for key in item.gold)
    return ItemFigures(
        items=len(items),
        videos=len({item.footage for item in items if item.clip}),
        clips=lengths_of([(clip.start, clip.end) for clip in clips if clip.end is not None]),
        open_ended_clips=sum(clip.end is None for clip in clips),
        with_gold=len(with_gold),
        gold_places=[places[place] for place in range(max((len(item.options) for item in with_gold), default=0))],
    )


def gold_by_option_count(items: Sequence[Item]) -> dict[int, Sequence[int]]:
    """Pooling items with different numbers of options would make the first places look favoured."""
    alike = grouped((item for item in items if item.gold and not item.multiple), lambda item: len(item.options))
    return {count: item_figures(alike[count]).gold_places for count in sorted(alike)}
