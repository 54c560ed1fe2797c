"""What a sweep truly shows. A row is the runs that were sent one count of frames, one for each seed."""

from itertools import combinations, product
from typing import NamedTuple

from truth.oracle.comparisons import PairedTest, family_of_tests
from truth.oracle.outcomes import OVERALL
from truth.oracle.scores import HEADLINE, share_of_replies

WITHHELD = "Could not be measured"
TRENDS = {
    (True, True): "The score rises and falls",
    (True, False): "{More} help",
    (False, True): "{More} hurt",
    (False, False): "No evidence that {more} help",
}
"""By whether any step rises, and whether any falls."""


class Trend(NamedTuple):
    answer: str
    has_dagger: bool
    steps: dict[tuple[int, int], PairedTest]


class Verdict(NamedTuple):
    """`measured` has the tests against no frames by count, and `steps` those from a count to a larger one."""

    answer: str
    has_dagger: bool
    measured: dict[int, PairedTest]
    steps: dict[tuple[int, int], PairedTest]

    @property
    def falls(self):
        return {counts: test for counts, test in self.steps.items() if test.outcome == "fall"}

    @property
    def plateau(self):
        """The steps onward from the fewest frames that help and that no larger count beats."""
        for frames, test in sorted(self.measured.items()):
            onward = {counts: step for counts, step in self.steps.items() if counts[0] == frames}
            if test.outcome == "rise" and all(step.outcome != "rise" for step in onward.values()):
                return onward
        return {}

    @property
    def could_hide_a_gain(self):
        return any("rise" in step.possible for step in self.plateau.values())


def without_an_option(run, section):
    return share_of_replies(run.scored(section), "undecided", "no_answer")


def _tests(pairs, metric, source):
    """By the two counts and the section. The overall row is corrected apart from the tasks."""
    tests = {}
    for is_overall in (True, False):
        comparisons = {
            (fewer[0].job.frames, more[0].job.frames, section): (fewer, more, section, source)
            for fewer, more in pairs
            for section in more[0].sections
            if (section == OVERALL) == is_overall
            # The overall difference of a single task would be that task's, told twice.
            if not is_overall or len({outcome.question.task for outcome in more[0].scored(OVERALL, source)}) > 1
        }
        tests |= family_of_tests(comparisons, metric, counts_no_answer=True)
    return tests


def against_no_frames(rows, metric=HEADLINE, source=None):
    """The first row has no frames."""
    return _tests([(rows[0], row) for row in rows[1:]], metric, source)


def _answer(measured, falls):
    helps = {frames for frames, test in measured.items() if test.outcome == "rise"}
    hurts = any(test.outcome == "fall" for test in measured.values())
    if not measured:
        return WITHHELD
    if hurts:
        return "Frames help at some counts and hurt at others" if helps else "Frames hurt"
    if not falls:
        return "Frames help" if helps else "No evidence that frames help"
    if any(fewer in helps for fewer, _ in falls):
        return "A few frames help, and more do worse"
    return (
        "Frames help at some counts, and the score falls between others" if helps else "More frames do worse than fewer"
    )


def _could_be_overturned(measured, steps):
    """Try every way that the tests could end. A verdict says if frames help, if they hurt, and if the score falls."""
    claims = {
        ("rise" in curve, "fall" in curve, "fall" in (*curve, *onward))
        for curve in product(*(test.possible for test in measured.values()))
        for onward in product(*(test.possible for test in steps.values()))
    }
    return bool(measured) and len(claims) > 1


def _usable(tests, rows, section):
    readable = {row[0].job.frames for row in rows if all(without_an_option(run, section) < 0.5 for run in row)}
    return {
        (fewer, more): test
        for (fewer, more, where), test in tests.items()
        if where == section and {fewer, more} <= readable and test.p_corrected is not None
    }


def trends(rows):
    """By section. The rows are in the order of the setting."""
    between, found = _tests(list(combinations(rows, 2)), HEADLINE, None), {}
    for section in rows[0][0].sections:
        steps = _usable(between, rows, section)
        possible = product(*(test.possible for test in steps.values()))
        claims = {("rise" in outcomes, "fall" in outcomes) for outcomes in possible}
        outcomes = {test.outcome for test in steps.values()}
        answer = TRENDS["rise" in outcomes, "fall" in outcomes] if steps else WITHHELD
        found[section] = Trend(answer, len(claims) > 1, steps)
    return found


def verdicts(rows):
    """By section."""
    curve, between = against_no_frames(rows), _tests(list(combinations(rows[1:], 2)), HEADLINE, None)
    found = {}
    for section in rows[0][0].sections:
        usable = _usable(curve | between, rows, section)
        measured = {more: test for (fewer, more), test in usable.items() if not fewer}
        steps = {counts: test for counts, test in usable.items() if counts[0]}
        falls = {counts: test for counts, test in steps.items() if test.outcome == "fall"}
        found[section] = Verdict(_answer(measured, falls), _could_be_overturned(measured, steps), measured, steps)
    return found
