"""Reviewers' verdicts on a run's replies, with one file for each reviewer."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass

from hsri_eval.files.digests import digest
from hsri_eval.files.write import slug, write_json
from hsri_eval.store import older
from hsri_eval.store.folder import RunFolder
from hsri_eval.store.journal import read_json

UNNAMED = "unnamed"
YES, NO = "yes", "no"


@dataclass(frozen=True)
class Verdict:
    """What a reviewer says a reply `chose`, whether it was `sampled` at random, and the reply's checksum, `check`.

    For a written answer, `chose` holds `YES` or `NO`: whether the reviewer finds it right.
    """

    chose: list[str]
    sampled: bool
    check: int


Reviews = dict[str, dict[str, Verdict]]
"""By reviewer, and then by item."""


def has_reviews(folder: RunFolder) -> bool:
    return (folder.path / older.REVIEW).is_file() or (folder.path / "reviews").is_dir()


def read_reviews(folder: RunFolder, checksums: Mapping[str, int]) -> Reviews:
    """`checksums` holds the checksum of each of the run's replies."""
    saved = {}
    if (folder.path / older.REVIEW).is_file():
        saved[UNNAMED] = older.verdicts(read_json(folder.path / older.REVIEW), checksums)
    for content in map(read_json, sorted(folder.path.glob("reviews/[!.]*.json"))):
        saved[content["reviewer"]] = content["verdicts"]
    return {reviewer: {name: Verdict(**row) for name, row in rows.items()} for reviewer, rows in saved.items()}


def write_review(folder: RunFolder, reviewer: str, verdicts: Mapping[str, Verdict]) -> None:
    path = folder.path / "reviews" / f"{slug(reviewer)}-{digest([reviewer])[:6]}.json"
    write_json(path, {"reviewer": reviewer, "verdicts": {name: asdict(verdict) for name, verdict in verdicts.items()}})


def acceptance(verdicts: Sequence[Verdict]) -> float:
    """For a written answer, its reviewers' majority as 1 or 0. A tie is a half, since dropping it biases a sample."""
    agreed = majority(verdicts)
    return float(agreed.chose == [YES]) if agreed else 0.5


def majority(verdicts: Sequence[Verdict]) -> Verdict | None:
    """The verdict of more than half of one item's reviewers, or None if there is no such majority."""
    [(chose, count)] = Counter(tuple(verdict.chose) for verdict in verdicts).most_common(1)
    if 2 * count <= len(verdicts):
        return None
    return Verdict(list(chose), any(verdict.sampled for verdict in verdicts), verdicts[0].check)
