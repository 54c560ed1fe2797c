"""What tables and the methods say of a run of people's answers."""

from collections.abc import Sequence

from hsri_eval.analysis.conditions import model_name
from hsri_eval.analysis.contenders import ranked_runs
from hsri_eval.metrics.agreement import ALPHA
from hsri_eval.report.glossary import clusters_of
from hsri_eval.scoring.people import answered_twice
from hsri_eval.scoring.run import Run


def _alpha(run: Run) -> str:
    alpha = run.scores.overall.metrics.get(ALPHA.name)
    if alpha is None or alpha.value is None:
        return ""
    count = len(answered_twice([outcome for outcome in run.outcomes if outcome.scored]))
    return f" Krippendorff's alpha is {alpha.value:.2f}, on {count:,} multiple-choice items that two or more answered."


def _intervals(run: Run) -> str:
    if not any(section.score.ci95 for section in (run.scores.overall, *run.scores.tasks.values())):
        return ""
    if len(run.people) == 1:
        return " With one person, intervals and tests are not over people."
    return f" Their intervals and tests are over both {clusters_of([run], 's')} and the people who answered."


def _sets_of_forms(run: Run) -> str:
    forms = len({person.partition(" of ")[2] for person in run.people})
    return f" They answered {forms} sets of forms, and each page counts as another person." if forms > 1 else ""


def people_notes(runs: Sequence[Run]) -> list[str]:
    notes = []
    for run in (run for run in runs if run.people):
        unranked = "" if len(runs) == 1 or run in ranked_runs(runs) else ", and are not ranked"
        details = _sets_of_forms(run) + _intervals(run) + _alpha(run)
        notes.append(f"{model_name(run)} answered {len(run.items):,} items{unranked}.{details}")
    return notes


def people_methods(run: Run) -> str:
    who = "one person" if len(run.people) == 1 else f"{len(run.people):,} people"
    shown = "the words and the silent footage" if run.settings.sees_footage else "the words"
    return (
        f"The answers were given by {who}, on forms that showed {shown} that a model would get. Only the "
        f"{len(run.items):,} items that someone answered count, and each scores the mean of its answers."
        f"{_sets_of_forms(run)}{_intervals(run)}{_alpha(run)}"
    )
