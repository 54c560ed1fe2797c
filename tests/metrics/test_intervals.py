import numpy as np
import pytest
from scipy import stats
from scipy.special import expit

from hsri_eval.metrics.intervals import Sample, holm, mean_of_runs, paired_runs, paired_samples, share
from hsri_eval.scorers.choice.labels import macro_f1

TRIALS = 1000


def paired(differences, clusters, strata=None):
    return paired_runs([Sample(differences, clusters, strata)])


def study(generator, people, effect=0.0, sizes=None, spread=0.3):
    """People differ in how many items they have, in how hard those are, and in how much frames help."""
    sizes = generator.integers(15, 60, people) if sizes is None else sizes
    skill = np.repeat(generator.normal(0.4, 0.7, people), sizes)
    gain = np.repeat(generator.normal(0, spread, people), sizes)
    without, with_frames = (
        generator.random(len(skill)) < expit(level) for level in (skill - gain, skill + gain + effect)
    )
    return without.astype(int), with_frames.astype(int), [str(n) for n in np.repeat(np.arange(people), sizes)]


def truth(effect):
    return stats.norm(0.4 + effect, np.hypot(0.7, 0.3)).expect(expit)


@pytest.mark.parametrize("people", [5, 10, 60])
def test_intervals_cover_the_truth_about_95_times_in_100(people):
    generator, level, gain = np.random.default_rng(people), truth(0), truth(0.5) - truth(0)
    covered = []
    for _ in range(TRIALS):
        without, with_frames, clusters = study(generator, people, effect=0.5)
        intervals = share(without, clusters).ci95, paired(with_frames - without, clusters).estimate.ci95
        covered.append([low <= value <= high for (low, high), value in zip(intervals, (level, gain), strict=True)])
    print(people, np.mean(covered, axis=0))
    assert np.mean(covered, axis=0) == pytest.approx([0.95, 0.95], abs=0.025)


@pytest.mark.parametrize(("effect", "least", "most"), [(0.0, 0.025, 0.075), (0.6, 0.95, 1)])
def test_a_planted_effect_of_frames_is_found_and_none_is_not(effect, least, most):
    generator = np.random.default_rng(1)
    studies = (study(generator, 60, effect) for _ in range(TRIALS))
    found = np.mean([paired(with_frames - without, clusters).p < 0.05 for without, with_frames, clusters in studies])
    print(effect, found)
    assert least <= found <= most


@pytest.mark.parametrize("tasks", [1, 3])
@pytest.mark.parametrize("sizes", [[60, 40, 10, 5, 3, 2], [100, 5, 5, 5, 5], [80, 30, 20, 12, 8, 8, 5, 4, 3, 2, 2, 1]])
def test_participants_of_unequal_size_keep_the_coverage_and_the_level(sizes, tasks):
    generator, level = np.random.default_rng(len(sizes)), stats.norm(0.4, np.hypot(0.7, 0.6)).expect(expit)
    covered, starred = [], []
    for _ in range(2 * TRIALS):
        without, with_frames, clusters = study(generator, len(sizes), sizes=np.array(sizes) * tasks, spread=0.6)
        strata = [str(number % tasks) for number in range(len(clusters))]
        low, high = share(without, clusters, strata).ci95
        covered.append(low <= level <= high)
        starred.append(paired(with_frames - without, clusters, strata).p < 0.05)
    print(sizes, tasks, np.mean(covered), np.mean(starred))
    assert (np.mean(covered) >= 0.93, np.mean(starred) <= 0.07) == (True, True)


@pytest.mark.parametrize("sizes", [[60, 40, 10, 5, 3, 2], [20] * 12])
def test_a_pooled_ratio_keeps_the_coverage_and_the_level(sizes):
    """An F1 over items with none to three events, of which a half are found, and with false alarms."""
    generator, clusters = np.random.default_rng(3), np.repeat(np.arange(len(sizes)), sizes)
    covered, starred = [], []
    for _ in range(TRIALS):
        events, samples = generator.integers(0, 4, len(clusters)), []
        for _ in range(2):
            hits = generator.binomial(events, expit(generator.normal(0, 0.7, len(sizes)))[clusters])
            mentions = events + hits + generator.poisson(0.5, len(clusters))
            samples.append(Sample(2 * hits, clusters.tolist(), sizes=mentions))
        if (ends := mean_of_runs(samples[:1]).ci95) is not None:
            covered.append(ends[0] <= 1.5 / 2.75 <= ends[1])
            starred.append((paired_samples([tuple(samples)]).p or 1) < 0.05)
    print(sizes, np.mean(covered), np.mean(starred))
    assert (np.mean(covered) >= 0.93, 0.005 < np.mean(starred) <= 0.07) == (True, True)


@pytest.mark.parametrize("predictions", [4, 5, 10, 20])
def test_a_precision_from_few_predictions_gets_no_false_star(predictions):
    generator, clusters = np.random.default_rng(4), [str(number % 40) for number in range(400)]
    sizes, starred = [np.ones(400), 1.0 * (np.arange(400) < predictions)], []
    for _ in range(400):
        eager, shy = (Sample(size * (generator.random(400) < 0.9), clusters, sizes=size) for size in sizes)
        starred.append((paired_samples([(eager, shy)]).p or 1) < 0.05)
    assert np.mean(starred) <= 0.07


def test_items_that_add_nothing_to_a_ratio_do_not_narrow_a_difference():
    def interval(padding):
        sample = Sample([1, 0] * 5 + [0] * padding, [*map(str, range(10 + padding))], sizes=[1] * 10 + [0] * padding)
        return paired_samples([(sample, sample)]).estimate.ci95

    assert interval(990) == pytest.approx(interval(0))


def test_with_equal_clusters_the_test_is_students_on_their_means():
    differences = np.random.default_rng(0).integers(0, 2, (8, 10)) * np.array([[1], [-1], [1], [1]] * 2)
    found = paired(differences.ravel(), [str(n) for n in np.repeat(range(8), 10)])
    expected = stats.ttest_1samp(differences.mean(axis=1), 0)
    assert (found.p, *found.estimate.ci95) == pytest.approx((expected.pvalue, *expected.confidence_interval()))


@pytest.mark.parametrize("values", [[1] * 12, [0] * 12, [0, 1] * 6])
def test_no_interval_has_zero_width(values):
    clusters = [str(n // 2) for n in range(12)]
    f1 = macro_f1([["A"]] * 12, [["A"] * value for value in values], clusters)
    for estimate in (share(values, clusters), paired(values, clusters).estimate, f1):
        assert estimate.ci95[0] <= estimate.value <= estimate.ci95[1]
        assert estimate.ci95[1] - estimate.ci95[0] > 0.1


def test_fewer_than_five_clusters_give_no_interval_and_say_why():
    estimate = share([1, 0] * 20, list("abcd") * 10)
    assert (estimate.value, estimate.ci95) == (0.5, None)
    assert "fewer than 5 clusters" in estimate.note


def test_where_only_one_task_has_too_few_clusters_the_note_does_not_say_so_of_the_whole():
    values, clusters, tasks = [1, 0] * 6, list("abcdefghijab"), ["large"] * 10 + ["small"] * 2
    for estimate in (share(values, clusters, tasks), paired(values, clusters, tasks).estimate):
        assert estimate.ci95 is None and estimate.note.startswith("a part of it, such as a task, has fewer than 5")


def test_holm_corrects_for_the_tests_that_could_be_made():
    assert holm([0.01, None, 0.04, 0.03]) == pytest.approx([0.03, None, 0.06, 0.06])


def test_clusters_that_agree_by_luck_give_the_interval_of_independent_items():
    values, clusters = [1, 0, 0, 0, 0] * 20 + [0], [str(n // 20) for n in range(100)] + ["0"]
    assert share(values, clusters).ci95 == pytest.approx(stats.binomtest(20, 101).proportion_ci(method="wilson"))
