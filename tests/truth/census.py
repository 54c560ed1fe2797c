"""Name the cases that a study has met, so that none can drop out of the tests unnoticed."""

from truth.oracle import scores
from truth.oracle.outcomes import OVERALL
from truth.oracle.verdicts import TRENDS, WITHHELD
from truth.world import CLOSENESS, F1


def _is_a_tie_between_twins(outcome):
    reply = outcome.replies[0]
    return reply.status == "answered" and reply.probabilities.count(max(reply.probabilities)) > 1


def _replies(run):
    return [reply for outcome in run.scored() for reply in outcome.replies]


def _cut_off(run, status, *, has_options):
    return any(r.is_cut_off and (r.status, bool(r.shown)) == (status, has_options) for r in _replies(run))


_OF_A_RUN = {
    "mean of fractional scores": lambda run: scores.headline(run) == CLOSENESS,
    "pooled ratio": lambda run: scores.headline(run) == F1,
    "mixed headlines": lambda run: scores.headline(run) == scores.MEAN_SCORE,
    "ratio with nothing to count": lambda run: run.scored() and scores.estimate(run, scores.HEADLINE).value is None,
    "empty answer": lambda run: any(reply.answer in (0, ()) for reply in _replies(run)),
    "cut off before a choice": lambda run: _cut_off(run, "no_answer", has_options=True),
    "cut off after a choice": lambda run: _cut_off(run, "answered", has_options=True),
    "cut off under a scorer": lambda run: _cut_off(run, "no_answer", has_options=False),
    "mislabelled replies": lambda run: run.job.subject.mislabels,
    "report put off": lambda run: run.job.defers_report,
    "dry run": lambda run: run.job.forecasts,
    "pooled items": lambda run: not run.world.tasks_weigh_alike and len(run.tasks) > 1,
    "tasks that weigh alike": lambda run: run.world.tasks_weigh_alike and len(run.tasks) > 1,
    "right option twice": lambda run: any(o.question.options.count(o.question.right) > 1 for o in run.scored()),
    "circular": lambda run: run.job.circular,
    "repeats": lambda run: run.job.repeats > 1,
    "likelihood": lambda run: run.job.likelihood,
    "tie between twins": lambda run: run.job.likelihood and any(map(_is_a_tie_between_twins, run.scored())),
    "control": lambda run: run.job.control,
    "limit": lambda run: run.job.limit and len(run.outcomes) < sum(run.world.sizes),
    "only": lambda run: run.job.only,
    "some tasks": lambda run: run.job.tasks,
    "split": lambda run: run.job.split,
    "stopped by a budget": lambda run: run.count("pending"),
    "continued after a budget": lambda run: run.job.resumes and run.job.budget < len(run.outcomes),
    "shards": lambda run: run.job.shards > 1,
    "growth": lambda run: run.job.grows,
    "rescoring": lambda run: run.job.rescored,
    "failed items": lambda run: run.count("failed") and not run.is_closed,
    "closed without failed items": lambda run: run.count("failed") and run.is_closed,
    "refusals": lambda run: scores.counts(run)["no_answer"],
    "undecided replies": lambda run: scores.counts(run)["undecided"],
    "mostly undecided": scores.is_unreadable,
    "no interval": lambda run: not scores.estimate(run, scores.HEADLINE).interval,
    "score of 0 or 100": lambda run: scores.estimate(run, scores.HEADLINE).value in (0, 1),
}


def _tests(table, *, same_items):
    return [test for test in table.tests.values() if test.has_the_same_items == same_items]


def _best_figures(table):
    return [table.figures[cell].value for cell in table.places if cell[1] == OVERALL and table.is_bold(cell)]


_OF_A_TABLE = {
    "star": lambda table: any(test.has_star for test in _tests(table, same_items=True)),
    "no star": lambda table: any(test.p_corrected and not test.has_star for test in table.tests.values()),
    "star on shared items": lambda table: any(test.has_star for test in _tests(table, same_items=False)),
    "star lost to Holm": lambda table: any(
        test.p_corrected and test.difference.p < 0.05 and not test.has_star for test in table.tests.values()
    ),
    "dagger on a test": lambda table: any(test.has_dagger for test in table.tests.values()),
    "dagger on bold": lambda table: any(map(table.bold_could_change, table.places)),
    "tie": lambda table: len(_best_figures(table)) > len(set(_best_figures(table))),
    "tie only as printed": lambda table: len({round(value, 9) for value in _best_figures(table)}) > 1,
}
_OF_A_RANKING = {
    "dagger on a rank": lambda places: any(place.best != place.worst for place in places if place),
    "no rank": lambda places: None in places,
}
_OF_A_VERDICT = {
    "dagger on a verdict": lambda verdict: verdict.has_dagger,
    "verdict without a dagger": lambda verdict: verdict.measured and not verdict.has_dagger,
    "more frames add nothing": lambda verdict: verdict.plateau and not verdict.could_hide_a_gain,
    "gain that could be hidden": lambda verdict: verdict.could_hide_a_gain,
    "dagger on a step": lambda verdict: any(step.has_dagger for step in verdict.falls.values()),
    "fall under a withheld verdict": lambda verdict: verdict.falls and not verdict.measured,
}
_OF_A_CURVE = {
    "curve over fps": lambda study: study.setting == "fps",
    "curve over max_frames": lambda study: study.setting == "max_frames",
    "curve over lead_in": lambda study: study.setting == "lead_in",
    "interleaved lines": lambda study: study.interleaves,
    "verdict over seeds": lambda study: study.seeds > 1,
    "cells that are the same": lambda study: len(study.frames_at) > len({frames for _, frames in study.frames_at}),
}
CASES = {
    *_OF_A_CURVE,
    *TRENDS.values(),
    "dagger on a trend",
    *_OF_A_RUN,
    *_OF_A_TABLE,
    *_OF_A_RANKING,
    *_OF_A_VERDICT,
    "grid over adapter",
    "grid over vllm_args",
    "mean over seed",
    "mean over sampling_seed",
    WITHHELD,
    "Frames help",
    "Frames hurt",
    "No evidence that frames help",
    "Frames help at some counts and hurt at others",
    "A few frames help, and more do worse",
    "More frames do worse than fewer",
}


def _met(cases, subjects):
    return {name for name, is_met in cases.items() if any(map(is_met, subjects))}


def of_run(run):
    return _met(_OF_A_RUN, [run])


def of_table(study, tables, ranked):
    runs = tables[0].runs
    met = _met(_OF_A_RUN, runs) | _met(_OF_A_TABLE, tables)
    if study.mean_over:
        return met | {f"mean over {study.mean_over}"}
    return met | _met(_OF_A_RANKING, [[*map(ranked.get, runs)]])


def of_grid(study, runs):
    return _met(_OF_A_RUN, runs) | {f"grid over {study.setting}"}


def of_curve(study, trends):
    marked = {"dagger on a trend" for trend in trends.values() if trend.has_dagger}
    return _met(_OF_A_CURVE, [study]) | {trend.answer for trend in trends.values()} | marked


def of_sweep(runs, verdicts):
    answers = {verdict.answer for verdict in verdicts.values()}
    return _met(_OF_A_RUN, runs) | _met(_OF_A_VERDICT, verdicts.values()) | answers
