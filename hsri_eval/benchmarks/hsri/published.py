"""The output files of the authors' own scripts, as items and replies."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from hsri_eval.benchmarks.hsri.annotations import ATTRIBUTES, attribute_keys
from hsri_eval.benchmarks.hsri.prompts import MULTI_OPTIONS, QUESTIONS
from hsri_eval.benchmarks.hsri.tasks import ALIASES, TASKS
from hsri_eval.errors import InputError
from hsri_eval.files.cells import Row, as_flag
from hsri_eval.files.replies import ALIASES as REPLY_ALIASES
from hsri_eval.files.replies import reply_text
from hsri_eval.files.rows import read_rows
from hsri_eval.records import Item

NOTICE = (
    "Imported from the output of the authors' scripts: their items and prompts, with our extraction and metrics. "
    "The files name no participants, so there are no intervals."
)
# Their scripts ask this three-way question for the error task too.
_THREE_WAY = {"A": "Social Competence", "B": "Social Error", "C": "None"}
_NAMES = (
    {task: task for task in TASKS}
    | ALIASES
    | {"attribute_agreed_multiple": "attribute", "attribute_disagree": "attribute"}
)
_FIVE = re.compile(r"\(1\) (.*?)\s\(2\) (.*?)\s\(3\) (.*?)\s\(4\) (.*?)\s\(5\) (.*)", re.DOTALL)


def find_task(path: Path, given: str | None) -> str:
    if given:
        if given not in _NAMES:
            raise InputError(f"--task {given} is unknown. The tasks are {', '.join(TASKS)}.")
        return _NAMES[given]
    names = "|".join(sorted(_NAMES, key=len, reverse=True))
    found = {_NAMES[name] for name in re.findall(rf"(?<![a-z])({names})(?![a-z])", path.name.lower())}
    if len(found) != 1:
        raise InputError(f"The name of {path} does not say which one task it holds. Give --task.")
    return found.pop()


def read_published(path: Path, task: str) -> Iterator[tuple[Item, str, str]]:
    """Each entry's item, its prompt and its reply."""
    for number, row in enumerate(read_rows(path, ["question", "reply", "label"], REPLY_ALIASES)):
        options, gold = _options_and_gold(row, task)
        ask = QUESTIONS["detection" if options is _THREE_WAY else task].format(kind="error or competence")
        item = Item(
            id=f"{task}/{number}",
            task=task,
            group="unknown",
            # The prompt tells one entry from another. The last paragraph is what the extractor is shown.
            question=f"{row.text('question')}\n\n{ask}",
            options=options,
            gold=gold,
            multiple=task == "attribute",
        )
        yield item, row.text("question"), reply_text(row)


def _options_and_gold(row: Row, task: str) -> tuple[Mapping[str, str], tuple[str, ...]]:
    where = row.where("label")
    if task in ("detection", "error_detection"):
        return _THREE_WAY, ("C" if not row.has("label") else "B" if as_flag(row.cells["label"], where) else "A",)
    if task == "multi_attribute" and isinstance(row.cells["label"], bool):
        return MULTI_OPTIONS, (str(row.cells["label"]).upper(),)
    if task in ("attribute", "multi_attribute"):
        keys = tuple(sorted(attribute_keys(row.value("label"), where)))
        if not keys:
            raise InputError(f"{where} has no attribute, so nothing could be scored against it. Remove the entry.")
        return (ATTRIBUTES, keys) if task == "attribute" else (MULTI_OPTIONS, ("TRUE" if len(keys) > 1 else "FALSE",))
    label = re.fullmatch(r"\(?([1-5])\)?", row.text("label").strip())
    if not label:
        raise InputError(f"{where} should be such as (3) for the task {task}, not {row.cells['label']!r}.")
    question = row.text("question")
    # The options end the prompt. An earlier "(1) " may be a sample answer.
    starts = [match.start() for match in re.finditer(r"\(1\) ", question)][-20:]
    listed = next(filter(None, (_FIVE.fullmatch(question, start) for start in reversed(starts))), None)
    return {key: listed[int(key)].strip() if listed else key for key in "12345"}, (label[1],)
