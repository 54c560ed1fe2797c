"""Our counts for the empathic subset beside those of the authors' script, as a check of the reader."""

from collections import Counter
from collections.abc import Sequence

from hsri_eval.benchmarks.base import Count
from hsri_eval.records import Item

SUBSET = "empathic"
_NO_ATTRIBUTE = "They ask about every agreed pair, and we leave out those with no attribute."
_FLOW = "They need an attribute, and take each line for a turn. We need four wrong options that differ."
_PUBLISHED = {
    "recordings": (143, "Rows may be missing, damaged or excluded, and then every other count differs too."),
    "agreed pairs": (
        1389,
        "They keep a mark that ends before it starts, and a pair with no `error`. We leave out damaged marks. "
        "A larger difference than those explain means that the files were misread.",
    ),
    "detection": (
        1016,
        "They take at most one fewer than a recording's agreed events, keep gaps under a second, and reject a gap "
        "only against agreed events.",
    ),
    "error_detection": (2794, "Theirs holds only errors, and repeats them. Ours has the detection task's clips."),
    "attribute": (1389, _NO_ATTRIBUTE),
    "multi_attribute": (1389, _NO_ATTRIBUTE),
    "pre_condition": (310, _FLOW),
    "post_condition": (310, _FLOW),
    "rationale": (2637, "They need the first annotator's attribute, where we take either's. We leave out an N/A."),
    "correction": (1320, "We leave out an N/A, and an item that cannot get four wrong options that differ."),
}


def published_counts(items: Sequence[Item], recordings: int, agreed_pairs: int) -> list[Count]:
    ours = Counter(item.task for item in items if item.meta["subset"] == SUBSET)
    ours.update({"recordings": recordings, "agreed pairs": agreed_pairs})
    return [
        Count(name, ours[name], count, "" if ours[name] == count else why) for name, (count, why) in _PUBLISHED.items()
    ]
