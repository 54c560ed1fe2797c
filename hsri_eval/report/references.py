"""Which row each row of a table is tested against, by --against."""

from collections.abc import Sequence
from pathlib import Path

from hsri_eval.analysis.conditions import conditions, differing, key, model_name, shown_conditions
from hsri_eval.errors import InputError
from hsri_eval.report.captions import setting_text, value_text
from hsri_eval.report.glossary import words
from hsri_eval.report.table_flags import TableFlags
from hsri_eval.scoring.run import Run

Rows = Sequence[Sequence[Run]]
_OF_FOOTAGE = ("video", "fps", "sampler", "max_side", "max_frames", "clip_tokens", "lead_in", "interleave")


def check_reference(tables: Sequence[Rows], choices: TableFlags) -> None:
    """Some benchmarks may lack the reference, but not all of them."""
    if choices.against is None:
        return
    references = [reference_rows(rows, choices) for rows in tables]
    if any(references) or any(_named(rows, choices.against) for rows in tables):
        return
    if "=" not in choices.against:
        raise _not_one_row(choices.against, 0, tables[0])
    others = ", ".join(differing([run for rows in tables for row in rows for run in row], choices.mean_over))
    raise InputError(
        f"--against {choices.against} tests nothing: no row has that value and also a row to compare with, of the same "
        f"model and otherwise alike. The rows differ in {others or 'no setting'}."
    )


def reference_rows(rows: Rows, choices: TableFlags) -> dict[int, int]:
    """For the place of each row that has a reference, the place of the reference."""
    if choices.against is None:
        return {}
    places = _named(rows, choices.against)
    if len(places) > 1:
        raise _not_one_row(choices.against, len(places), rows)
    if places:
        return {place: places[0] for place in range(len(rows)) if place != places[0]}
    return _by_setting(rows, choices) if "=" in choices.against else {}


def reference_name(rows: Rows, names: Sequence[str], choices: TableFlags) -> str:
    """Words to follow "a difference from". `names` are those of the rows."""
    if places := _named(rows, choices.against or ""):
        return names[places[0]]
    name, is_setting, value = (choices.against or "").partition("=")
    if not is_setting:
        return "the reference"
    if name == "model":
        return f"{Path(value).name} with the same settings"
    return "the same model with " + (
        "text alone" if (name, value) == ("frames", "0") else f"{words(name)} {Path(value).name}"
    )


def _not_one_row(name: str, count: int, rows: Rows) -> InputError:
    return InputError(
        f"--against {name} names {count} of the table's rows. Give a model's label, a run's folder, a row's number "
        f"from 1 to {len(rows)}, or a setting such as frames=0 or model=LABEL."
    )


def _named(rows: Rows, name: str) -> list[int]:
    """The rows with this model, folder or number."""

    def is_named(run: Run) -> bool:
        return name in (model_name(run), run.settings.model) or Path(name).resolve() == run.path.resolve()

    places = [place for place, row in enumerate(rows) if any(map(is_named, row))]
    return places or [place for place in range(len(rows)) if name == str(place + 1)]


def _has_value(run: Run, name: str, text: str) -> bool:
    values = shown_conditions(run)
    if name not in values:
        return False
    value = values[name]
    spellings = [setting_text(run, name), value_text(value), f"{value:g}" if isinstance(value, float) else None]
    return text in spellings or (isinstance(value, bool | None) and text.lower() == str(value).lower())


def _by_setting(rows: Rows, choices: TableFlags) -> dict[int, int]:
    name, _, value = (choices.against or "").partition("=")
    name = name.replace("-", "_")
    references = [place for place, row in enumerate(rows) if all(_has_value(run, name, value) for run in row)]
    apart = differing([run for row in rows for run in row], choices.mean_over, by_label=True)
    # A run without footage has none of its settings, so it is the reference for every sampler and size.
    ignored = (name, *(_OF_FOOTAGE if (name, value) == ("frames", "0") else ()))
    alike = [other for other in apart if other not in ignored]
    keys = [key(conditions(row[0]), alike) for row in rows]
    found = {}
    for place in (place for place in range(len(rows)) if place not in references):
        matches = [reference for reference in references if keys[reference] == keys[place]]
        if len(matches) > 1:
            folders = " and ".join(str(rows[match][0].path) for match in matches)
            raise InputError(f"--against {choices.against}: {folders} could each be the reference. Keep one of them.")
        if matches:
            found[place] = matches[0]
    return found
