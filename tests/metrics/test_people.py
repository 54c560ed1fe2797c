"""Agreement, and intervals over both participants and the people who answered."""

import numpy as np
import pytest
from scipy.special import expit

from hsri_eval.metrics.agreement import alpha_within, krippendorffs_alpha
from hsri_eval.metrics.intervals import Sample, mean_of_runs, paired_samples

ITEMS, PARTICIPANTS, STUDIES = 150, 15, 200


def test_alpha_is_that_of_the_krippendorff_package():
    raters = ["12332141.2..", "1233224125.3", ".333234225.1", "12332441251."]
    units = [[label for label in unit if label != "."] for unit in zip(*raters, strict=True)]
    assert krippendorffs_alpha(units) == pytest.approx(0.613861386138614)
    assert krippendorffs_alpha(["aa", "aa", "b"]) is None


def test_mixing_two_kinds_of_item_does_not_raise_alpha():
    kinds = [["aa", "ab", "ba", "bb"], ["cc", "cd", "dc", "dd"]]
    assert alpha_within(kinds) == pytest.approx(1 - 0.5 / (4 / 7))


def study(generator, people):
    """By symmetry, people and the model both have a true score of a half. A fifth of the items go to two people."""
    clusters = np.arange(ITEMS) % PARTICIPANTS
    ease = generator.normal(0, 0.5, PARTICIPANTS)[clusters] + generator.normal(0, 0.7, ITEMS)
    right = generator.random((ITEMS, people)) < expit(ease[:, None] + generator.normal(0, 0.7, people))
    firsts = generator.integers(people, size=ITEMS)
    who = [[first, (first + 1) % people][: 1 + (item < ITEMS / 5)] for item, first in enumerate(firsts)]
    values = [right[item, chosen].mean() for item, chosen in enumerate(who)]
    panel = [{str(one): right[item, one] - values[item] for one in chosen} for item, chosen in enumerate(who)]
    names = [*map(str, clusters)]
    return Sample(values, names, panels=(panel,)), Sample(1.0 * (generator.random(ITEMS) < expit(ease)), names)


@pytest.mark.parametrize("people", [3, 5, 10])
def test_intervals_and_tests_hold_for_people_of_unequal_skill(people):
    generator = np.random.default_rng(people)
    studies = [study(generator, people) for _ in range(STUDIES)]

    def coverage(samples):
        return np.mean([low <= 0.5 <= high for low, high in (mean_of_runs([sample]).ci95 for sample in samples)])

    held = coverage(sample for sample, _ in studies)
    without = coverage(sample._replace(panels=()) for sample, _ in studies)
    starred = np.mean([paired_samples([(model, sample)]).p < 0.05 for sample, model in studies])
    print(f"{people} people: {held:.1%} hold ({without:.1%} without their variance), {starred:.1%} get a star")
    assert without < held and 0.92 <= held < 1 and starred <= 0.08


def test_a_difference_is_the_same_whichever_side_people_are_on():
    people, model = study(np.random.default_rng(0), 4)
    assert paired_samples([(model, people)]).p == pytest.approx(paired_samples([(people, model)]).p)
