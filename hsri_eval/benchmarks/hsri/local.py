"""The tables of recordings under each --data, and the subset of each."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from hsri_eval.benchmarks.hsri.lab.layout import check_one_source, mark_files
from hsri_eval.benchmarks.hsri.names import Names
from hsri_eval.benchmarks.hsri.release import Table, subset_in
from hsri_eval.errors import InputError
from hsri_eval.files.cells import Row
from hsri_eval.files.rows import read_rows_or_errors
from hsri_eval.process.progress import log

UNKNOWN_SUBSET = "custom"


def local_tables(data: Sequence[str], subsets: Sequence[str], names: Names) -> list[Table]:
    """If a folder holds several subsets, `subsets` selects among them. Otherwise it says which subset the data is."""
    found = [list(_tables(Path(name).absolute(), names)) for name in data]
    wanted = [subset_in(name) or name for name in subsets]
    if wanted and any(len({table.subset for table in tables}) > 1 for tables in found):
        held = sorted({table.subset for tables in found for table in tables})
        if missing := [name for name in wanted if name not in held]:
            raise InputError(f"--subset {missing[0]} is not in --data, which holds {', '.join(held)}.")
        return [table for tables in found for table in tables if table.subset in wanted]
    if len(wanted) not in (0, 1, len(data)):
        raise InputError(f"Give one --subset for all --data, or one for each: there are {len(wanted)} and {len(data)}.")
    for index, tables in enumerate(found if wanted else ()):
        subset = wanted[index % len(wanted)]
        if tables[0].subset not in (subset, UNKNOWN_SUBSET):
            log.warning("By its name %s is %s, and --subset makes it %s.", data[index], tables[0].subset, subset)
        found[index] = [replace(table, subset=subset) for table in tables]
    return [table for tables in found for table in tables]


def _tables(given: Path, names: Names) -> Iterator[Table]:
    root = given if given.is_dir() else given.parent
    paths = _table_files(given) if given.is_dir() else [given]
    if (marks := mark_files(given)) and not any(_is_release_table(path, names) for path in paths):
        check_one_source(marks)
        yield Table(
            marks[0] if len(marks) == 1 else root, subset_in(root.name) or UNKNOWN_SUBSET, (root,), marks=(*marks,)
        )
        return
    if not paths:
        raise InputError(
            f"{given} holds no parquet or CSV file of recordings, and no annotations.csv, annotations.xlsx or ELAN "
            "file."
        )
    for path in paths:
        # The authors' recipe puts X.csv beside the folder X, and the release keeps its tables in data/.
        roots = (
            *(folder for folder in path.parents if folder.is_relative_to(root)),
            path.parent / _folder_name(path),
            *([root.parent] if root.name == "data" else []),
        )
        # Folders further up are not consulted, other than the Hub's cache: they may be named after anything.
        hints = [path.name, *(folder.name for folder in roots), *(p for p in path.parts if p.startswith("datasets--"))]
        yield Table(path, next(filter(None, map(subset_in, hints)), UNKNOWN_SUBSET), roots)


def _is_release_table(path: Path, names: Names) -> bool:
    try:
        rows = read_rows_or_errors(path, names.columns(annotators=1), skip=["sample_frame"])
        return any(isinstance(row, Row) for row in rows)
    except InputError:
        return False


def _folder_name(table: Path) -> str:
    return table.stem.removesuffix(".reprocessed")


def _table_files(folder: Path) -> list[Path]:
    files = sorted(_files_under(folder))
    parquets = [path for path in files if path.suffix == ".parquet"]
    csv_files = [path for path in files if path.suffix == ".csv"]
    csv_tables = (
        [path for path in csv_files if path.parent == folder]
        or [path for path in csv_files if path.parent.name == "data"]
        or [path for path in folder.parent.glob("*.csv") if _folder_name(path) == folder.name and not parquets]
    )
    for table in list(csv_tables):
        original = table.with_name(f"{_folder_name(table)}.csv")
        if original != table and original in csv_tables:
            log.warning("%s is not read, as %s is beside it. To read it, give it as --data.", table, original.name)
            csv_tables.remove(table)
    if parquets and csv_tables:
        # The authors' CSV holds the same recordings again.
        log.warning(
            "%s is not read, as there are parquet files beside it. If need be, give it its own --data.", csv_tables[0]
        )
    return parquets or csv_tables


def _files_under(folder: Path) -> Iterator[Path]:
    """The parquet and CSV files under a folder. Symbolic links are followed, and each real folder is visited once."""
    seen = {folder.resolve()}
    for parent, folders, names in os.walk(folder, followlinks=True):
        tables = [name for name in names if name.endswith((".parquet", ".csv")) and not name.startswith(".")]
        yield from (Path(parent, name) for name in tables)
        real = {Path(parent, name).resolve(): name for name in sorted(folders) if not name.startswith(".")}
        folders[:] = [name for place, name in real.items() if place not in seen]
        seen.update(real)
