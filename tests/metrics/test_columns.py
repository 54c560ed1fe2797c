from operator import attrgetter
from types import SimpleNamespace

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from hsri_eval.metrics.columns import CLUSTER, Selection, column

SCORE = attrgetter("score")


def outcome(cluster, score):
    return SimpleNamespace(item=SimpleNamespace(cluster=cluster), score=score)


def plus_one(one):
    return outcome(one.item.cluster, one.score + 1)


@given(st.lists(st.tuples(st.sampled_from("abcd"), st.integers(0, 3), st.booleans(), st.booleans()), min_size=1))
def test_a_part_of_a_part_has_the_values_and_the_codes_of_its_own_outcomes(rows):
    whole = Selection(outcome(cluster, score) for cluster, score, *_ in rows)
    column(whole, SCORE)
    outer = [row for row in rows if row[2]]
    part = whole.part(np.flatnonzero([row[2] for row in rows])).part(np.flatnonzero([row[3] for row in outer]))
    clusters, scores = ([row[place] for row in outer if row[3]] for place in (0, 1))
    in_order = sorted(set(clusters), key=clusters.index)
    for selection, added in ((part, 0), (part.changed(plus_one), 1)):
        assert column(selection, SCORE).floats.tolist() == [score + added for score in scores]
        assert (column(selection, CLUSTER), column(selection, CLUSTER).distinct) == (clusters, in_order)
        assert column(selection, CLUSTER).codes.tolist() == [*map(in_order.index, clusters)]


def test_a_parts_metric_is_never_given_the_outcomes_outside_that_part():
    part = Selection([outcome("a", 0), outcome("a", 4)]).part(np.array([1]))
    assert column(part, lambda one: 1 / one.score) == [0.25]
