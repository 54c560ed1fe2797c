import numpy as np
import pytest

from hsri_eval.metrics.intervals import Sample, paired_runs

CLUSTER_SIZE = 20


def a_test(generator, clusters, difference, spread):
    """A fifth of the items change, and each cluster has a difference of its own."""
    shifts = np.repeat(difference + generator.uniform(-spread, spread, clusters), CLUSTER_SIZE)
    draws = generator.random(len(shifts))
    values = (draws < 0.1 + shifts / 2).astype(float) - (draws > 0.9 + shifts / 2)
    return paired_runs([Sample(values, [str(place // CLUSTER_SIZE) for place in range(len(values))])])


@pytest.mark.parametrize("spread", [0, 0.12])
def test_the_detectable_difference_and_the_items_needed_give_about_four_finds_in_five(spread):
    generator = np.random.default_rng(0)
    powers = [a_test(generator, 30, 0, spread).power for _ in range(40)]
    detectable = np.median([power.detectable for power in powers])
    clusters = round(np.median([power.items_needed for power in powers]) / CLUSTER_SIZE)
    for size, difference in ((30, detectable), (clusters, 0.02)):
        found = np.mean([a_test(generator, size, difference, spread).p < 0.05 for _ in range(200)])
        assert found == pytest.approx(0.8, abs=0.09)


def test_runs_that_never_differ_do_not_seem_able_to_detect_a_single_item():
    power = paired_runs([Sample([0.0] * 100, [str(place // 10) for place in range(100)])]).power
    assert (power.detectable, power.items_needed) == (pytest.approx(0.0785, abs=1e-3), 400)


def test_a_small_task_that_happens_not_to_change_does_not_give_a_large_tasks_gain_a_star():
    """The two tasks weigh alike. One truly gains 5 points and the other loses 5."""
    generator, tasks = np.random.default_rng(0), ["large"] * 200 + ["small"] * 10
    signs, clusters = np.repeat([1, -1], [200, 10]), [*map(str, range(210))]
    tests = [paired_runs([Sample(signs * (generator.random(210) < 0.05), clusters, tasks)]) for _ in range(100)]
    assert np.mean([test.p < 0.05 for test in tests]) <= 0.05
    assert min(test.power.detectable for test in tests) > 0.25
