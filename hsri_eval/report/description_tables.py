"""The tables of `hsri-eval describe`."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from hsri_eval.analysis.description import Description, ItemFigures
from hsri_eval.analysis.suspect_items import SuspectItems
from hsri_eval.benchmarks.summary import Agreement, RecordingFigures, RecordingSummary
from hsri_eval.files.write import slug
from hsri_eval.report.table import MISSING, Cell, Rows, Table, percent, table_of

Column = Mapping[tuple[str, str], str | Cell]
"""Cells by their group and their row's name."""


def description_tables(description: Description) -> list[Table]:
    """All that the terminal shows."""
    tables = data_tables(description)
    if description.left_out:
        rows = [[reason, f"{count:,}"] for reason, count in description.left_out.items()]
        tables.append(Table("Left out of the items", ["", "count"], rows))
    if description.suspects:
        tables.append(_suspects_table(description.suspects))
    return tables


def data_tables(description: Description) -> list[Table]:
    """The tables for a paper. Any of them may be pasted alone, so each has the data's notices."""
    tables = {}
    if summary := description.recordings:
        notes = [*summary.notes, "A mark can have several attributes and sources, or none."]
        tables["recordings"] = _by_subset("recordings and marks", summary, _recording_column, notes)
        if summary.overall.agreement:
            legend = (
                "Cohen's kappa, with the percentage of units that agree in brackets. Kappa has no value where both "
                "annotators always give the same one label."
            )
            notes = [legend, *summary.agreement_notes]
            tables["agreement"] = _by_subset("agreement between annotators", summary, _agreement_column, notes)
    tables["items"] = _items_table(description)
    return [
        replace(
            table,
            title=f"{description.benchmark}: {table.title}",
            caveats=description.notices,
            label=f"tab:{slug(description.benchmark).lower()}-{name}",
        )
        for name, table in tables.items()
    ]


def _by_subset(
    title: str, summary: RecordingSummary, column_of: Callable[[RecordingFigures], Column], notes: Sequence[str]
) -> Table:
    subsets = summary.subsets if len(summary.subsets) > 1 else {}
    columns = [*map(column_of, subsets.values()), column_of(summary.overall)]
    rows: Rows = [[*names, *(column.get(names, MISSING) for column in columns)] for names in columns[-1]]
    return Table(title, ["", "", *subsets, "all"], rows, notes, labels=2)


def _recording_column(figures: RecordingFigures) -> Column:
    column = {
        ("size", "recordings"): f"{figures.recordings:,}",
        ("size", "hours"): f"{figures.hours:,.2f}",
        ("size", "participants"): f"{figures.participants:,}",
        ("size", "marks"): f"{figures.marks:,}",
    }
    if figures.windows:
        for name in ("shortest", "median", "mean", "longest"):
            column["window (s)", name] = f"{getattr(figures.windows, name):,.1f}"
        for kind, counts in figures.labels.items():
            for name, count in counts.items():
                column[f"{kind} (% of marks)", name] = percent(count / figures.marks)
    return column


def _agreement_column(figures: RecordingFigures) -> Column:
    if not (found := figures.agreement):
        return {}
    return {
        ("counts", "recordings"): f"{found.recordings:,}",
        ("counts", "seconds"): f"{found.seconds:,}",
        ("counts", "pairs of marks"): f"{found.pairs:,}",
        ("counts", "unpaired marks"): f"{found.unpaired_marks:,}",
        **{("kappa by second", name): _kappa_cell(agreement) for name, agreement in found.by_second.items()},
        **{("kappa by pair", name): _kappa_cell(agreement) for name, agreement in found.by_pair.items()},
    }


def _kappa_cell(agreement: Agreement) -> Cell:
    kappa = MISSING if agreement.kappa is None else f"{agreement.kappa:.2f}"
    return Cell(kappa, "" if agreement.observed is None else f"({percent(agreement.observed)})")


def _items_table(description: Description) -> Table:
    overall = description.overall

    def row(task: str, figures: ItemFigures) -> dict[str, str | int | None]:
        cells: dict[str, str | int | None] = {"task": task, "items": figures.items}
        if overall.videos:
            cells["videos"] = figures.videos
        for name in ("shortest", "median", "longest") if overall.clips else ():
            cells[f"{name} clip (s)"] = f"{getattr(figures.clips, name):,.1f}" if figures.clips else None
        for place, count in enumerate(figures.gold_places, 1):
            cells[f"gold {place}"] = percent(count / figures.with_gold)
        return cells

    rows = [row(task, figures) for task, figures in description.tasks.items()]
    notes = []
    if overall.clips:
        notes.append("A clip counts once in a row, however many items ask about it.")
    if overall.open_ended_clips:
        notes.append(f"Clips that run to the end of their video are not measured ({overall.open_ended_clips:,}).")
    if overall.with_gold:
        notes.append(
            "Gold 1 is the percentage of a task's multiple-choice items whose gold has the first option. A gold of "
            "several options counts at each place."
        )
    return table_of("items", [*rows, row("all", replace(overall, gold_places=()))] if len(rows) > 1 else rows, notes)


def _suspects_table(suspects: SuspectItems) -> Table:
    lists = {
        "right without the video": suspects.right_without_video,
        "agreed against the gold": suspects.agreed_against_gold,
    }
    rows = [
        [name, f"{len(found.ids):,}", f"{found.compared:,}", f"{found.by_chance:,.1f}", ", ".join(found.models)]
        for name, found in lists.items()
        if found
    ]
    notes = [
        "The items compared are the multiple-choice ones with a gold that every model has scored. An item is listed "
        "only if every run, rotation and sample of every model bears it out.",
        "By chance is the number expected if each model guessed once, choosing as many options as it did. With more "
        "runs, rotations or samples, guessing would list fewer. Models "
        "that share a bias exceed it, so a listed item is one to check, and need not be faulty.",
        *suspects.notes,
    ]
    return Table("Items to check", ["", "items", "compared", "by chance", "models"], rows, notes, prose=[4])
