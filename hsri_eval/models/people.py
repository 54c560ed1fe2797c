"""People's answers, from the files that their forms saved."""

import json
import math
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from hsri_eval.errors import InputError
from hsri_eval.files.digests import digest
from hsri_eval.files.text import read_text
from hsri_eval.identity import form_item_id
from hsri_eval.models.base import ReplySource, part_thinking
from hsri_eval.records import Item, Note, Prompt, Reply, Request, SavedReply, grouped, request_key
from hsri_eval.settings.flat import Settings
from hsri_eval.settings.options import NoOptions

KIND = "hsri-eval answers"


class Given(NamedTuple):
    reply: str
    seconds: float


@dataclass(frozen=True)
class AnswerFile:
    """One saved form. Its `answers` are by each item's `form_item_id`."""

    path: Path
    form: str
    person: str
    answers: Mapping[str, Given]

    def continues(self, earlier: "AnswerFile") -> bool:
        """Whether this is the same sitting, saved again. Going back to an item adds to its time.

        Two people may well choose alike, but do not take the same time over most of their items.
        """
        if not earlier.answers.keys() <= self.answers.keys():
            return False
        pairs = [(given, self.answers[name]) for name, given in earlier.answers.items()]
        changed = [(before, after) for before, after in pairs if before != after]
        return 2 * len(changed) <= len(pairs) and all(after.seconds > before.seconds for before, after in changed)


class People(ReplySource):
    Options = NoOptions
    takes_in_more = True

    def __init__(self, name: str, settings: Settings) -> None:
        super().__init__(name, settings)
        if settings.circular or settings.reask or (settings.repeats or 1) > 1:
            raise InputError("A person answers an item once, so people: takes no --circular, --repeats or --reask.")
        by_person = grouped(_answer_files(Path(name)), lambda file: file.person)
        if not by_person:
            raise InputError(f"{name} has no answers. Put the .json files that the forms saved in that folder.")
        self._files = [_last_saved(by_person[person]) for person in sorted(by_person)]
        self._replies: dict[str, Reply] = {}

    def identity(self) -> Mapping[str, Any]:
        return {"answers": digest(json.dumps([file.person, file.answers], sort_keys=True) for file in self._files)}

    def answered_items(
        self, wanted: Sequence[Item], others: Iterable[Item], prompt_of: Callable[[Item], Prompt], settings: Settings
    ) -> Sequence[Item]:
        items = {form_item_id(item, prompt_of(item), settings): item for item in wanted}
        unknown = {name for file in self._files for name in file.answers} - items.keys()
        for other in others if unknown else ():
            with suppress(InputError):  # These settings cannot ask that item, so no form showed it.
                unknown.discard(form_item_id(other, prompt_of(other), settings))
        answered_by: dict[str, list[str]] = defaultdict(list)
        for file in self._files:
            if foreign := len(unknown & file.answers.keys()):
                raise InputError(
                    f"{file.path}: {foreign:,} of its {len(file.answers):,} answers were made for other items, prompts "
                    "or frames. Give the data and the flags that made the form, or move the file away."
                )
            for name, given in file.answers.items():
                if item := items.get(name):
                    _check_choice(item, given.reply, file.path)
                    key = request_key(item.id, None, len(answered_by[item.id]))
                    self._replies[key] = Reply(given.reply, seconds=given.seconds)
                    answered_by[item.id].append(file.person)
        if not answered_by:
            raise InputError(f"Nobody in {self.name} answered any of these items. Give the flags that made the forms.")
        return [replace(item, answered_by=tuple(answered_by[item.id])) for item in wanted if item.id in answered_by]

    def reply(self, request: Request) -> Reply:
        return self._replies[request.draw]

    def check_items(self, known: Collection[str], wanted: Sequence[Item], settings: Settings) -> list[Note]:
        given = sum(len(file.answers) for file in self._files)
        unused = given - sum(len(item.answered_by) for item in wanted)
        text = f"{unused:,} of people's {given:,} answers are to items that this run does not select, and are left out."
        notes = [Note(text)] if unused else []
        if (forms := len({file.form for file in self._files})) > 1:
            notes.append(Note(f"The answers come from {forms} sets of forms. Each page counts as another person."))
        return notes

    def disowns(self, reply: SavedReply) -> bool:
        now = self._replies.get(reply.key)
        return now is None or (part_thinking(now).reply, round(now.seconds, 4)) != (reply.reply, reply.seconds)


def _answer_files(folder: Path) -> Iterator[AnswerFile]:
    """A mail program may rename a file, so one that is not called .json counts too if it begins as answers do."""
    if not folder.is_dir():
        raise InputError(f"--model people:{folder} should name the folder that holds the forms' saved answers.")
    for path in sorted(folder.rglob("[!.]*")):
        if not path.is_file():
            continue
        with path.open("rb") as opened:
            says_so = re.match(rb'\W*kind"\s*:\s*"' + KIND.encode(), opened.read(200))
        if (says_so or path.suffix.lower() == ".json") and (file := _read(path)) and file.answers:
            yield file


def _read(path: Path) -> AnswerFile | None:
    """None for JSON of another kind. A blank reply is an item that the person has not answered."""
    try:
        content = json.loads(read_text(path))
        if not isinstance(content, dict) or content.get("kind") != KIND:
            return None
        answers = {row["item"]: Given(row["reply"].strip(), float(row["seconds"])) for row in content["answers"]}
        if len(answers) < len(content["answers"]):
            raise ValueError("it answers an item twice")
        if not all(0 <= given.seconds < math.inf for given in answers.values()):
            raise ValueError("it holds an impossible time")
        person = f"{content['person']} of {content['form']}"
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path} is not as a form saves it ({error!r}). Save it again, or move it away.") from None
    return AnswerFile(
        path, str(content["form"]), person, {name: given for name, given in answers.items() if given.reply}
    )


def _last_saved(files: Sequence[AnswerFile]) -> AnswerFile:
    last = max(files, key=lambda file: (len(file.answers), sum(given.seconds for given in file.answers.values())))
    for file in files:
        if not last.continues(file):
            raise InputError(
                f"{file.path} and {last.path} come from the same page, and neither continues the other. If two people "
                'filled them in, change "person" in one file to a number that nobody has. If one did, move one away.'
            )
    return last


def _check_choice(item: Item, reply: str, path: Path) -> None:
    if not item.options:
        return
    labels = reply.split(", ")
    if not {f"({key})" for key in item.options}.issuperset(labels) or (len(labels) > 1 and not item.multiple):
        raise InputError(f"{path}: {reply!r} is not a choice that the form offers for {item.id}. Save the file again.")
