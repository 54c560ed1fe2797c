"""A judge's score, corrected with people's verdicts on a random sample."""

import numpy as np
import pytest
from sklearn.metrics import cohen_kappa_score

from hsri_eval.metrics.agreement import cohens_kappa
from hsri_eval.metrics.correction import JudgedReply, corrected_share


def replies_of(by_judge, by_people, sampled, clusters):
    return [
        JudgedReply(str(n), str(cluster), "", float(judge), float(people) if n in sampled else None)
        for n, (judge, people, cluster) in enumerate(zip(by_judge, by_people, clusters, strict=True))
    ]


def simulate(generator, *, clusters, size, truth=0.5, lenient=0.1):
    """Clusters differ both in how often they are right, and in how lenient the judge is with them."""
    cluster = np.repeat(np.arange(clusters), size)
    right = generator.random(len(cluster)) < generator.beta(6 * truth, 6 * (1 - truth), clusters)[cluster]
    fooled = lenient / (1 - truth)
    accepted = right | (generator.random(len(cluster)) < generator.beta(4 * fooled, 4 - 4 * fooled, clusters)[cluster])
    return replies_of(accepted, right, {*generator.choice(len(cluster), 100, replace=False)}, cluster)


@pytest.mark.parametrize(("clusters", "size"), [(10, 30), (40, 8)])
def test_the_interval_covers_the_truth_though_the_judge_is_ten_points_lenient(clusters, size):
    generator = np.random.default_rng(0)
    runs = [simulate(generator, clusters=clusters, size=size) for _ in range(400)]
    estimates = [*map(corrected_share, runs)]
    assert np.mean([reply.by_judge for run in runs for reply in run]) == pytest.approx(0.6, abs=0.01)
    assert np.mean([estimate.value for estimate in estimates]) == pytest.approx(0.5, abs=0.01)
    assert 0.93 <= np.mean([estimate.ci95[0] <= 0.5 <= estimate.ci95[1] for estimate in estimates]) <= 0.99


def test_each_verdict_counts_as_often_as_people_agreed_with_it():
    by_judge = [1] * 60 + [0] * 40 + [1] * 640 + [0] * 260
    by_people = [1] * 45 + [0] * 15 + [1] * 4 + [0] * 936
    estimate = corrected_share(replies_of(by_judge, by_people, range(100), range(1000)))
    assert estimate.value == pytest.approx(0.7 * 45 / 60 + 0.3 * 4 / 40)


def test_a_sample_that_shows_no_error_leaves_room_for_rare_ones():
    verdicts = [0, 1] * 5000
    estimate = corrected_share(replies_of(verdicts, verdicts, range(100), range(10_000)))
    # A judge that is 2.5 points lenient shows no error in one sample of twelve.
    assert estimate.value == pytest.approx(0.5)
    assert 0.46 < estimate.ci95[0] < 0.475


def test_with_every_reply_reviewed_the_judge_does_not_matter():
    by_people = [1] * 9 + [0] * 21
    estimate = corrected_share(replies_of([1, 0, 1] * 10, by_people, range(30), range(30)))
    assert estimate.value == pytest.approx(0.3)


def test_strata_weigh_alike_and_a_reply_that_no_judge_saw_stays_zero():
    small = [JudgedReply(f"s{n}", str(n), "small", 0.0, 1.0 if n < 5 else None, "small") for n in range(10)]
    large = [JudgedReply(f"l{n}", str(n), "large", 1.0, n % 2 if n < 10 else None, "large") for n in range(40)]
    empty = [JudgedReply(f"l{n}", str(n), "large", 0.0, pool=None) for n in range(40)]
    assert corrected_share([*small, *large, *empty]).value == pytest.approx((1 + 0.25) / 2)


def test_kappa_is_scikit_learns_and_has_no_value_without_variety():
    one, other = np.random.default_rng(1).random((2, 80)) < [[0.7], [0.4]]
    assert cohens_kappa(one, one | other) == pytest.approx(cohen_kappa_score(one, one | other))
    assert cohens_kappa([1, 1], [1, 1]) is None
