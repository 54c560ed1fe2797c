"""Write the reference pages for commands, flags and metrics, from the product's own declarations."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import Field
from functools import cache
from pathlib import Path
from typing import Any

import typer

from hsri_eval.benchmarks.base import Benchmark, declared_metrics
from hsri_eval.cli import app
from hsri_eval.cli.flags import EVERYTHING, declarations, default_in_words
from hsri_eval.cli.help import OTHER, Entry, commands_by_group, entries_of, paragraphs_of, synopsis, usage_of
from hsri_eval.engine.growth import GROWING
from hsri_eval.records import Metric, grouped
from hsri_eval.report import glossary
from hsri_eval.report.reasons import REASON_MEANINGS
from hsri_eval.scoring.sections import STATUSES
from hsri_eval.settings.flat import OPTIONS, Settings, binds, changes_requests, names_in
from hsri_eval.settings.plugins import WITH_CODE, Group, available, load_class

FOLDER = Path(__file__).parent / "reference"
NOTICE = "`make docs` generates this page from the code."
PROGRAM: Any = typer.main.get_command(app)
SHARED_GROUPS = [group for group in dict.fromkeys(EVERYTHING.values()) if group != OTHER]
_CODE = re.compile(r"(`[^`]*`)")
_WORD_OF_CODE = re.compile(r"(?<![\w-])--[a-z][a-z-]*[a-z]|\b[a-z]+:[\w/-]+|\b[a-z]+(?:_[a-z0-9]+)+\b")


def prose(text: str) -> str:
    """Help as Markdown. Flags, models and names with an underscore become code."""
    pieces = _CODE.split(text)
    pieces[::2] = [_WORD_OF_CODE.sub(r"`\g<0>`", re.sub(r"[*|]", r"\\\g<0>", piece)) for piece in pieces[::2]]
    return "".join(pieces)


def code(text: str) -> str:
    return f"`{text}`"


def listing(words: Iterable[str], last_joint: str = "and") -> str:
    *first, last = words
    return f"{', '.join(first)} {last_joint} {last}" if first else last


def flag_and_meaning(entry: Entry, text: str) -> tuple[str, str]:
    """Choices go into the meaning, since MkDocs and GitHub disagree on how to escape a bar in a table's code."""
    flag, _, value = entry.typed.rpartition(" ")
    if "|" not in value:
        return code(entry.typed), prose(text)
    choices = [*map(code, value.split("|"))]
    is_explained = all(choice in text for choice in choices)
    return code(flag), prose(text) + ("" if is_explained else f" Takes {listing(choices, 'or')}.")


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])


def definitions(heading: str, meanings: Mapping[str, str]) -> str:
    return table([heading, "Definition"], [(code(name), prose(meaning)) for name, meaning in meanings.items()])


def link_to_group(group: str) -> str:
    return f"[{group}](flags.md#{group.lower()})"


@cache
def built_in(group: Group) -> dict[str, Any]:
    """Our benchmarks or models, without those that other installed packages add."""
    names = [name for name, point in available(group).items() if point.module.startswith("hsri_eval.")]
    return {name: load_class(group, name) for name in names if group == "models" or name in WITH_CODE}


def benchmark_in_words(name: str) -> str:
    return "`table` and described benchmarks" if name == "table" else f"`{name}`"


def commands_page() -> Iterator[str]:
    yield "# Commands"
    yield NOTICE
    yield from map(prose, paragraphs_of(PROGRAM)[1:])
    groups = commands_by_group(PROGRAM)
    commands = [command for members in groups.values() for command in members]
    rows = [(f"[`{command.name}`](#{command.name})", prose(paragraphs_of(command)[0])) for command in commands]
    yield table(["Command", "What it does"], rows)
    for command in commands:
        yield from command_section(command)


def command_section(command: Any) -> Iterator[str]:
    yield f"## {command.name}"
    yield code(synopsis(command))
    yield prose(" ".join(paragraphs_of(command)))
    yield f"```bash\n{usage_of(command).example}\n```"
    entries = entries_of(command)
    own = [flag_and_meaning(entry, entry.text) for entry in entries if entry.group not in SHARED_GROUPS]
    yield table(["Argument or flag", "Meaning"], own)
    taken = {entry.name for entry in entries}
    groups = [group for group in SHARED_GROUPS if any(entry.group == group for entry in entries)]
    if groups:
        missing = [entry for group in groups for entry in shared_flags()[group] if entry.name not in taken]
        exceptions = f", except for {listing(code(flag_of(entry)) for entry in missing)}" if missing else ""
        yield f"It also takes the shared flags under {listing(map(link_to_group, groups))}{exceptions}."


def flag_of(entry: Entry) -> str:
    return entry.typed.split()[0].rstrip(",")


def shared_flags() -> Mapping[str, list[Entry]]:
    """`run` takes every one of them."""
    return grouped(entries_of(PROGRAM.commands["run"]), lambda entry: entry.group)


def flags_page() -> Iterator[str]:
    yield "# Flags"
    yield NOTICE
    yield (
        "These are the flags that `run` shares with other commands. [Commands](commands.md) has each command's own. "
        "Every flag is also a key in a `--config` file and a keyword in Python: `--max-side` is `max_side` there. No "
        "count, size, rate or price can be negative."
    )
    yield (
        "The last column says whether another value makes a different run. A folder holds only one run, so a "
        "different run needs a new `--out`. A change that has no effect, such as `--base-frames` without the nested "
        "sampler, makes no different run."
    )
    yield table(["Different run?", "What happens if you change the flag and keep the folder"], DIFFERENT_RUN.items())
    settings = {setting.name: setting for setting, _, _ in declarations(EVERYTHING)}
    for group in SHARED_GROUPS:
        entries = shared_flags()[group]
        takers = {entry.name: who_takes(entry.name) for entry in entries}
        is_one_for_all = len(set(takers.values())) == 1
        yield f"## {group}"
        if is_one_for_all and takers[entries[0].name]:
            yield f"These flags are only for {takers[entries[0].name]}."
        rows = [
            flag_row(entry, settings[entry.name], "" if is_one_for_all else takers[entry.name]) for entry in entries
        ]
        yield table(["Flag", "Meaning", "Default", "Different run?"], rows)


DIFFERENT_RUN = {
    "No": "The run continues.",
    "Yes": "The command is refused, and names the change.",
    "Can grow": (
        "If the new value only adds work, the run keeps its replies and asks the rest. Otherwise it is refused."
    ),
    "By content": (
        "The run continues if the new value leads to the same thing, such as the same data in another folder."
    ),
}


def different_run(name: str) -> str:
    no, yes, can_grow, by_content = DIFFERENT_RUN
    if name in GROWING:
        return can_grow
    return yes if changes_requests(name) else by_content if binds(name) == "content" else no


def who_takes(name: str) -> str:
    """Empty for a flag that no benchmark or model declares as its own."""
    if name not in OPTIONS:
        return ""
    kinds = {benchmark_in_words(benchmark): kind for benchmark, kind in built_in("benchmarks").items()}
    kinds |= {f"`{model}:`": kind for model, kind in built_in("models").items()}
    takers = [words for words, kind in kinds.items() if name in names_in(kind.Options)]
    return ", ".join(takers) if " and " in takers[-1] else listing(takers)


def flag_row(entry: Entry, setting: Field[Any], takers: str) -> Sequence[str]:
    flag, meaning = flag_and_meaning(entry, setting.metadata["help"])
    least = setting.metadata["least"]
    sentences = [
        meaning,
        f"At least {least:g}." if least else "",
        "Can be repeated." if setting.default == () else "",
        f"Only for {takers}." if takers else "",
    ]
    default = default_in_words(setting) or ("off" if setting.default is False else "none")
    return flag, " ".join(filter(None, sentences)), prose(default), different_run(entry.name)


def metrics_page() -> Iterator[str]:
    yield "# Metrics, statuses and reasons"
    yield NOTICE
    yield (
        "Each metric has its name in scores.json, which `report --metrics` also takes. Tables print a share in "
        "percent, "
        "and scores.json holds it as a fraction of 1."
    )
    common = {metric.name: metric for metric in declared_metrics(Benchmark())}
    yield "## Any benchmark"
    yield metrics_table(common.values())
    for name, kind in built_in("benchmarks").items():
        benchmark = kind(Settings())
        yield f"## {'Tables' if name == 'table' else benchmark.title}"
        yield f"These metrics are only for {benchmark_in_words(name)}."
        own = {metric.name: metric for metric in declared_metrics(benchmark) if metric.name not in common}
        yield metrics_table(own.values())
    yield "## Baselines"
    yield "A baseline is a score to compare a model's with."
    yield definitions("Baseline", glossary.BASELINES)
    yield "## Controls"
    yield "A control changes what the model is given. `run --control` and `sweep --controls` take these names."
    yield definitions("Control", glossary.CONTROLS)
    yield "## Statuses"
    yield "Every item has one of these statuses. `audit --status` takes their names."
    yield definitions("Status", {status: glossary.STATUSES[glossary.words(status)] for status in STATUSES})
    yield "## Reasons"
    yield "A reason says why an item has its status. `audit --reason` takes these names."
    for status, reasons in REASON_MEANINGS.items():
        yield f"### {glossary.capitalised(glossary.words(status))}"
        yield definitions("Reason", reasons)


def metrics_table(metrics: Iterable[Metric]) -> str:
    rows = [(code(metric.name), prose(metric.meaning), metric.unit) for metric in metrics]
    return table(["Metric", "Definition", "Unit"], rows)


def pages() -> dict[Path, str]:
    blocks = {"commands.md": commands_page(), "flags.md": flags_page(), "metrics.md": metrics_page()}
    return {FOLDER / name: "\n\n".join(page) + "\n" for name, page in blocks.items()}


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8")
