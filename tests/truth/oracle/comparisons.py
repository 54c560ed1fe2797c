"""The true figures, ranks and paired tests of rows. A row is one run, or the runs that a mean is taken over."""

from collections import Counter
from statistics import fmean
from typing import NamedTuple

from truth.oracle import scores
from truth.oracle.statistics import Figure, difference_of_runs, holm, mean_of_figures, share

SIGNIFICANCE = 0.05


class Place(NamedTuple):
    """`best` is the rank with the row's undecided replies all right, and `worst` with its rivals'."""

    rank: int
    best: int
    worst: int


class PairedTest(NamedTuple):
    """A row less its reference, on the `n` items that both scored in each run.

    `outcome` is "rise", "fall" or "none". `possible` also has the outcomes with either side's open replies right,
    and `highest` is the most that the difference itself then comes to.
    """

    n: int
    has_the_same_items: bool
    difference: Figure
    p_corrected: float | None
    outcome: str
    possible: frozenset[str]
    highest: float | None

    @property
    def has_star(self):
        return self.outcome != "none"

    @property
    def has_dagger(self):
        return len(self.possible) > 1


def _pooled(samples):
    return [row._replace(run=number) for number, sample in enumerate(samples) for row in sample]


def figure_of(row, metric, section):
    figures = [scores.estimate(run, metric, section) for run in row]
    if any(figure.value is None for figure in figures):
        return Figure(None)
    if len(row) == 1:
        return figures[0]
    if metric == "ece":
        return mean_of_figures(figures)
    return share(_pooled(scores.observations(run, metric, run.scored(section)) for run in row))


def contenders(rows, section):
    """The places of the rows that can have a rank in this section's column."""

    def tasks(run):
        return {outcome.question.task for outcome in run.scored(section)}

    def is_finished(run):
        return not run.count("pending", section) and (run.is_closed or not run.count("failed", section))

    rivals = [run for row in rows for run in row if not run.job.control]
    eligible = [run for run in rivals if is_finished(run) and run.scored(section)]
    every_task = set().union(*map(tasks, eligible))
    rivals = [run for run in rivals if every_task <= {*run.tasks}]
    eligible = [
        run
        for run in eligible
        if tasks(run) == every_task
        and not any(_left_out_items_of(run, rival, every_task) for rival in rivals)
        and not any(_was_closed_without_items_of(run, rival, every_task) for rival in rivals)
    ]
    return [at for at, row in enumerate(rows) if all(run in eligible for run in row)]


def _left_out_items_of(run, rival, tasks):
    """Whether a rival that scored half as many items or more was asked one that the run was not, except by chance."""
    own, theirs = ({o.question.id for o in one.outcomes if o.question.task in tasks} for one in (run, rival))
    own_size, their_size = (sum(len(one.scored(task)) for task in tasks) for one in (run, rival))
    limit, their_limit = run.job.limit, rival.job.limit
    is_by_chance = run.job.seed != rival.job.seed and limit and their_limit and limit >= their_limit
    return 2 * their_size >= own_size and not own >= theirs and not is_by_chance


def _was_closed_without_items_of(run, rival, tasks):
    """Whether it failed on over 1% of a task's items, of those that the rival scored."""
    scored = {outcome.question.id for outcome in rival.scored()}
    lost = Counter(o.question.task for o in run.outcomes if o.state == "failed" and o.question.id in scored)
    asked = Counter(outcome.question.task for outcome in run.outcomes)
    return any(100 * lost[task] > asked[task] for task in tasks)


def _merit(value, metric):
    """The figure as it is printed, with the sign that makes a higher one better."""
    return -round(value, 3) if metric in scores.PLAIN_NUMBERS else round(100 * value, 1)


def places(rows, metric, section):
    """By each ranked row's place in the table."""
    values = {at: figure_of(rows[at], metric, section).value for at in contenders(rows, section)}
    now = {at: _merit(value, metric) for at, value in values.items() if value is not None}
    raised = now
    if metric in scores.IMPROVE_WITH_RIGHT_ANSWERS:
        raised = {at: _merit(fmean(scores.at_best(run, metric, section) for run in rows[at]), metric) for at in now}

    def rank(at, figures, rivals):
        return 1 + sum(rivals[rival] > figures[at] for rival in now if rival != at)

    return {at: Place(rank(at, now, now), rank(at, raised, now), rank(at, now, raised)) for at in now}


def _shared_outcomes(reference, run, section, source):
    before = {outcome.question.id: outcome for outcome in reference.scored(section, source)}
    return [(before[new.question.id], new) for new in run.scored(section, source) if new.question.id in before]


def _ratio(row):
    return row.value / row.size if row.size else 1.0


def _raised(truth, metric, outcomes, rivals, counts_no_answer):
    """With the undecided replies right. Those with no answer may raise an item too, as far as its rival's score."""
    outcomes = [outcome.with_right("undecided") for outcome in outcomes]
    read = scores.observations(truth, metric, outcomes)
    if not counts_no_answer:
        return read
    most = scores.observations(truth, metric, [outcome.with_right("no_answer") for outcome in outcomes])
    return [
        max(low, min(rival, high, key=_ratio), key=_ratio) if low != high else low
        for low, high, rival in zip(read, most, rivals, strict=True)
    ]


def _sides(reference, run, metric, pairs, counts_no_answer):
    """The two sides as they are, then with the run's open replies right, and then with the reference's."""
    old, new = zip(*pairs, strict=True)
    before, after = scores.observations(reference, metric, old), scores.observations(run, metric, new)
    highest_before = _raised(reference, metric, old, after, counts_no_answer)
    highest_after = _raised(run, metric, new, before, counts_no_answer)
    return (before, after), (before, highest_after), (highest_before, after)


def _outcome(figure, p):
    return "none" if p is None or p >= SIGNIFICANCE else "rise" if figure.value > 0 else "fall"


def family_of_tests(comparisons, metric=scores.HEADLINE, *, counts_no_answer=False):
    """`comparisons` maps any key to a reference row, a row, a section and a source. Holm corrects them together."""
    step = 0.01 if metric in scores.PROBABILITIES else 1.0
    sizes, figures = {}, {}
    for key, (references, runs, section, source) in comparisons.items():
        sides, both = list(zip(references, runs, strict=True)), [*references, *runs]
        pairs = [_shared_outcomes(reference, run, section, source) for reference, run in sides]
        if all(pairs) and all(metric in (scores.HEADLINE, *scores.metrics(run, section, source)) for run in both):
            by_run = [_sides(*side, metric, some, counts_no_answer) for side, some in zip(sides, pairs, strict=True)]
            figures[key] = [difference_of_runs(samples, step) for samples in zip(*by_run, strict=True)]
            n = sum(map(len, pairs))
            sizes[key] = round(n / len(runs)), 2 * n == sum(len(run.scored(section, source)) for run in both)
    tests = {}
    for key, three in figures.items():
        others = [found[0].p for other, found in figures.items() if other != key]
        corrected = [holm(figure.p, [figure.p, *others]) for figure in three]
        outcomes = [*map(_outcome, three, corrected)]
        highest = max((figure.value for figure in three if figure.value is not None), default=None)
        tests[key] = PairedTest(*sizes[key], three[0], corrected[0], outcomes[0], frozenset(outcomes), highest)
    return tests
