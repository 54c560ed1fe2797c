"""One run's scores, baselines and breakdowns as tables."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace

from hsri_eval.benchmarks.base import metric_of
from hsri_eval.records import NO_OPTION, Estimate, Metric, Section
from hsri_eval.report.captions import heading, missing_items_note, what_it_saw
from hsri_eval.report.glossary import capitalised, overall_sentence, words
from hsri_eval.report.people import people_notes
from hsri_eval.report.table import MISSING, Cell, Rows, Table, count_of_items, percent, with_interval
from hsri_eval.report.undecided import ways_to_read, with_undecided
from hsri_eval.scoring.run import Run
from hsri_eval.scoring.sections import OVERALL, sections
from hsri_eval.scoring.warnings import mostly_undecided, share_in_words

HEADLINE = ("chart", "headline")
_UNSCORED = ("no_answer", "undecided", "failed", "pending")
_LONGEST_BREAKDOWN = 12
_ROWS_NAMED = 12


def figure(metric: Metric, estimate: Estimate | None, *, interval: bool = True) -> Cell:
    if estimate is None or (value := estimate.value) is None:
        return Cell(MISSING)
    ends = estimate.ci95 if interval else None
    if metric.unit != "number":
        return with_interval(replace(estimate, ci95=ends), signed=metric.unit == "signed share")
    text, *spread = (f"{number:.{metric.decimals(number)}f}" for number in (value, *(ends or ())))
    return Cell(text, f"[{', '.join(spread)}]" if spread else "", number=metric.as_printed(value))


def metrics_in(run: Run, parts: Iterable[Section], shown: Collection[str]) -> list[Metric]:
    """The metrics that these sections have, of those that are `shown` at these levels."""
    names = dict.fromkeys(name for section in parts for name in section.metrics)
    metrics = [metric_of(run.benchmark, name) for name in names]
    return [metric for metric in metrics if metric.shown in shown]


def levels_of(section: Section, metric: Metric) -> Mapping[str, float]:
    """The baselines that a metric is read against."""
    chance = section.metrics.get(metric.chance) if metric.chance else None
    if chance and chance.value is not None:
        return {"chance": chance.value}
    return section.baselines if metric.against_baselines else {}


def units(metrics: Sequence[Metric]) -> str:
    plain = dict.fromkeys(str(metric) for metric in metrics if metric.unit == "number")
    if all(metric.unit == "number" for metric in metrics):
        return "Figures are plain numbers"
    return f"Figures other than {', '.join(plain)} are percentages" if plain else "Figures are percentages"


def of_task(task: str, **filters: str) -> dict[str, str]:
    """The page's filters, narrowed to the task of a table's row."""
    return filters if task == OVERALL else {"task": task, **filters}


def _count(task: str, section: Section, status: str) -> Cell:
    cell = count_of_items(section.counts[status], of_task(task, status=words(status)))
    has_share = status == "undecided" and section.undecided_share
    return replace(cell, spread=f"({share_in_words(section.undecided_share)})") if has_share else cell


def _headlines(run: Run) -> list[Metric]:
    names = dict.fromkeys(section.headline for section in sections(run.scores).values())
    return [metric_of(run.benchmark, name) for name in names]


def bare_scores(run: Run, *, brief: bool = False) -> Table:
    """The scores without most of their notes.

    A `brief` table omits counts of 0, and all intervals but the headline's.
    """
    parts, overall, headlines = sections(run.scores), run.scores.overall, _headlines(run)
    others = [metric for metric in metrics_in(run, parts.values(), HEADLINE) if metric not in headlines]
    chance = ["chance"] if any("chance" in section.baselines for section in parts.values()) else []
    counts = [name for name in _UNSCORED if overall.counts[name] or (name == "no_answer" and not brief)]
    rows: Rows = [
        [
            task,
            count_of_items(section.n, of_task(task, outcome="scored")),
            *(figure(metric, section.metrics.get(metric.name)) for metric in headlines),
            *(percent(section.baselines.get(name)) for name in chance),
            *(figure(metric, section.metrics.get(metric.name), interval=not brief) for metric in others),
            *(_count(task, section, name) for name in counts),
        ]
        for task, section in parts.items()
    ]
    shown = metrics_in(run, parts.values(), (*HEADLINE, "table", "note"))
    has_intervals = any(estimate.ci95 for section in parts.values() for estimate in section.metrics.values())
    notes = [units(shown) + (", with 95% intervals in brackets." if has_intervals else ".")]
    if {*counts} & {*NO_OPTION} and (run.settings.circular or run.settings.repeats > 1):
        rounds = "rotation" if run.settings.circular else "sample"
        notes.append(f"No answer and undecided count the replies of every {rounds}.")
    columns = ["task", "n", *map(str, headlines), *chance, *map(str, others), *map(words, counts)]
    lead = [*map(str, mostly_undecided(overall.undecided_share))]
    return Table(heading(run), columns, rows, notes, lead=lead, advice=ways_to_read([run]) if lead else ())


def score_table(run: Run) -> Table:
    table, parts = bare_scores(run), sections(run.scores)
    notes = list(table.notes)
    if OVERALL in parts:
        notes.append(overall_sentence(run))
    notes += [*other_figures(run, ("table", "note")), *remarks_on(parts)]
    notes += [*people_notes([run]), *reference_notes(run), *spending_notes(run)]
    notes += [str(warning) for warning in run.notes(run.scores.overall) if not warning.is_fatal]
    if missing := missing_items_note(run):
        notes.append(missing)
    return replace(table, notes=notes)


def reference_notes(run: Run) -> list[str]:
    references = [f"{who} {percent(level)}" for who, level in run.benchmark.references.items()]
    return [f"As others report them: {', '.join(references)}."] if references else []


def dollars(amount: float) -> str:
    return f"${amount:,.{2 if amount >= 1 else 4}f}"


def spending_notes(run: Run) -> list[str]:
    usage = run.scores.usage
    if not usage["input_tokens"]:
        return []
    cached = f" ({usage['cached_tokens']:,} cached)" if "cached_tokens" in usage else ""
    thinking = f" ({usage['thinking_tokens']:,} thinking)" if "thinking_tokens" in usage else ""
    read, written = usage["input_tokens"], usage["output_tokens"]
    tokens = f"The model used {read:,} input{cached} and {written:,} output tokens{thinking}."
    if "cost" not in usage:
        return [tokens]
    extractor, llms = "", {"the extractor": run.answers.label, "the judge": run.judge or "rules"}
    hosted = " and ".join(name for name, spec in llms.items() if not spec.startswith(("hf:", "vllm:", "rules")))
    if "extractor_cost" in usage:
        extractor = f", of which {hosted} took {dollars(usage['extractor_cost'])}"
    elif usage["extractor_input_tokens"] and hosted:
        extractor = f", without {hosted}, whose price is unknown"
    return [f"{tokens} The run cost {dollars(usage['cost'])}{extractor}."]


def other_figures(run: Run, shown: Collection[str], *, interval: bool = True) -> list[str]:
    """One note with the metrics that are `shown` at these levels, or no note if there are none."""
    sentences = []
    for task, section in sections(run.scores).items():
        figures = [
            f"{metric} {figure(metric, section.metrics[metric.name], interval=interval)}"
            for metric in metrics_in(run, [section], shown)
        ]
        sentences += [f"{task}: {'; '.join(figures)}."] if figures else []
    return [" ".join(sentences)] if sentences else []


def remarks_on(parts: Mapping[str, Section]) -> list[str]:
    tasks: dict[str, dict[str, None]] = {}
    for task, section in parts.items():
        for estimate in section.metrics.values():
            if estimate.note:
                tasks.setdefault(estimate.note, {})[task] = None
    notes = []
    for note, noted in tasks.items():
        rows = (
            ", ".join(noted)
            if len(noted) <= _ROWS_NAMED
            else f"{len(noted):,} of the rows, such as {next(iter(noted))}"
        )
        notes.append(f"{'Every row' if len(noted) == len(parts) else rows}: {note}.")
    return notes


def baseline_table(run: Run) -> Table | None:
    parts = sections(run.scores)
    names = list(dict.fromkeys(name for section in parts.values() for name in section.baselines))
    if names in ([], ["chance"]):  # The table of scores has chance already.
        return None
    rows: Rows = [
        [task, percent(section.score.value), *(percent(section.baselines.get(name)) for name in names)]
        for task, section in parts.items()
    ]
    return Table(
        f"{capitalised(run.headline)} beside its baselines · {what_it_saw(run)}",
        ["task", " or ".join(map(str, _headlines(run))), *map(words, names)],
        rows,
    )


def breakdown_tables(run: Run, *, brief: bool = False) -> list[Table]:
    """A table for each breakdown. With `brief`, one table of the overall figures, without the longest breakdowns."""
    parts = {OVERALL: run.scores.overall} if brief else sections(run.scores)
    breakdowns = [
        name
        for name, values in run.scores.overall.breakdowns.items()
        if not brief or 1 < len(values) <= _LONGEST_BREAKDOWN
    ]
    tables = []
    for names in [breakdowns] if brief and breakdowns else [[name] for name in breakdowns]:
        cells = [
            (task, f"{words(name)}: {value}" if brief else value, part)
            for task, section in parts.items()
            for name in names
            for value, part in section.breakdowns.get(name, {}).items()
        ]
        metrics = metrics_in(run, [part for _, _, part in cells], HEADLINE)
        rows: Rows = [
            [*([] if brief else [task]), value, *_figures_of_part(part, metrics, task, {f"by-{names[0]}": value})]
            for task, value, part in cells
        ]
        labels = ["part"] if brief else ["task", words(names[0])]
        title = f"Overall, by part · {what_it_saw(run)}" if brief else f"By {words(names[0])}"
        notes = remarks_on({value if brief else f"{task} · {value}": part for task, value, part in cells})
        tables.append(Table(title, [*labels, "n", *map(str, metrics)], rows, notes, len(labels)))
    return tables


def _figures_of_part(part: Section, metrics: Sequence[Metric], task: str, filters: Mapping[str, str]) -> list[Cell]:
    items = of_task(task, **filters, outcome="scored")
    figures = {metric.name: figure(metric, part.metrics.get(metric.name)) for metric in metrics}
    if headline := figures.get(part.headline):
        figures[part.headline] = with_undecided(replace(headline, leads_to=items), part.undecided_share)
    return [Cell(f"{part.n:,}", leads_to=items), *figures.values()]


def left_out_table(left_out: Mapping[str, int]) -> Table | None:
    rows = [[reason, f"{count:,}"] for reason, count in left_out.items()]
    return Table("Left out of the data", ["reason", "count"], rows) if rows else None


def overall_last(tasks: Iterable[str]) -> list[str]:
    return sorted(dict.fromkeys(tasks), key=lambda task: task == OVERALL)
