"""Records as the rows of a run folder, and back. This is the folder's format."""

import json
import zlib
from collections.abc import Iterable
from dataclasses import fields, replace
from functools import lru_cache
from operator import attrgetter, itemgetter
from sys import intern
from typing import Any

from hsri_eval.files.digests import digest
from hsri_eval.records import Clip, Item, Judgement, Prompt, SavedReply
from postprocess import Answer

FORMAT = 4
SAVED_TEMPLATE = "saved-prompt.jinja"
Row = dict[str, Any]
_ITEM_FIELDS = ("id", "task", "group", "question", "options", "multiple", "gold", "clip", "cluster", "footage", "meta")
_item_values = attrgetter(*_ITEM_FIELDS)
_REPLY_FIELDS = ("id", *(field.name for field in fields(SavedReply) if field.name != "id"))
_reply_values = attrgetter(*_REPLY_FIELDS)
_ANSWER_FIELDS = tuple(field.name for field in fields(Answer))
_REPEATING = {"id", "reply", "finish", "model", "footage_digest", "frames_digest", "request", "copied_from"}
_clip = lru_cache(1024, typed=True)(Clip)
# Most answers of a large run are one of a few.
_answer = lru_cache(1024, typed=True)(Answer)
_answer_fields_of = itemgetter(*_ANSWER_FIELDS)


def item_row(item: Item, prompt: Prompt) -> Row:
    row = dict(zip(_ITEM_FIELDS, _item_values(item), strict=True))
    row["clip"] = item.clip and {"start": item.clip.start, "end": item.clip.end}
    if item.target not in (None, item.gold):
        row["target"] = item.target
    if item.transcript or "\n\n" in item.ask:
        row |= {"transcript": item.transcript, "ask": item.ask}
    if item.pictures:
        row["pictures"] = item.pictures
    if item.answered_by:
        row["answered_by"] = item.answered_by
    if (prompt_row := _prompt_row(prompt)) != {"setting": "", "text": item.question, "endings": ()}:
        row["prompt"] = prompt_row
    return row


def without_prompt(line: bytes) -> bytes:
    """A line of items.jsonl up to its prompt, which comes last. Quotes within a text are escaped, so none matches."""
    start = line.rfind(b',"prompt":{"setting":')
    return line if start < 0 else line[:start]


def _prompt_row(prompt: Prompt) -> Row:
    row: Row = {"setting": prompt.setting, "text": prompt.text, "endings": prompt.endings}
    if prompt.system:
        row["system"] = prompt.system
    if prompt.frame_label:
        row["frame_label"] = prompt.frame_label
    if prompt.keys:
        row |= {"keys": prompt.keys, "each": prompt.each}
    if prompt.between:
        row["between"] = prompt.between
    if prompt.lead_in:
        row["lead_in"] = prompt.lead_in
    if prompt.no_frames:
        row["no_frames"] = _prompt_row(prompt.no_frames)
    return row


def _read_prompt(row: Row) -> Prompt:
    row |= {name: tuple(row[name]) for name in row.keys() & {"endings", "keys", "each", "lead_in"}}
    if "between" in row:
        row["between"] = tuple(map(tuple, row["between"]))
    if "no_frames" in row:
        row["no_frames"] = _read_prompt(row["no_frames"])
    return Prompt(**row)


def read_item(row: Row) -> tuple[Item, Prompt]:
    prompt = row.pop("prompt", None)
    row = _interned(row)
    row |= {name: tuple(row[name]) for name in row.keys() & {"pictures", "answered_by"}}
    row.update(gold=_shared(tuple(row["gold"])), clip=row["clip"] and _clip(**row["clip"]))
    row.update(options=_interned(row["options"]), meta=_interned(row["meta"]))
    return Item(**row), _read_prompt(prompt) if prompt else Prompt(row["question"])


def _interned(row: Row) -> Row:
    """Save memory: the same strings occur in many rows, and in every run of a sweep."""
    return {intern(name): intern(value) if type(value) is str else value for name, value in row.items()}


@lru_cache(1 << 15)
def _shared(values: tuple[Any, ...]) -> tuple[Any, ...]:
    return values


def items_digest(items: Iterable[Item]) -> str:
    return digest(
        f"{i.id}|{i.task}|{i.cluster}|{i.unit}|{i.question}|{[*i.options.items()]!a}|{_target(i)}{i.pictures or ''}"
        for i in items
    )


def _target(item: Item) -> str:
    return ascii(tuple(item.gold)) if item.target in (None, item.gold) else json.dumps(item.target, sort_keys=True)


def reply_row(reply: SavedReply) -> Row:
    return {name: value for name, value in zip(_REPLY_FIELDS, _reply_values(reply), strict=True) if value is not None}


def read_reply(row: Row) -> SavedReply:
    for name in row.keys() & _REPEATING:
        row[name] = intern(row[name]) if type(row[name]) is str else row[name]
    if "frames" in row:
        row["frames"] = _shared(tuple(row["frames"]))
    if "shrunk_to" in row:
        row["shrunk_to"] = _shared(tuple(row["shrunk_to"]))
    if "loglikelihoods" in row:
        row["loglikelihoods"] = tuple(row["loglikelihoods"])
    return SavedReply(**row)


def reply_check(reply: SavedReply) -> int:
    """A checksum that ties an answer to the reply that it was extracted from."""
    return zlib.crc32(ascii((reply.reply, reply.loglikelihoods)).encode(), reply.raised_limit or 0)


def answer_row(reply: SavedReply, answer: Answer) -> Row:
    row = {"id": reply.id, **{name: getattr(answer, name) for name in _ANSWER_FIELDS}, "check": reply_check(reply)}
    if isinstance(answer, Judgement):
        row["for_another_item"] = answer.for_another_item
    return row | {name: value for name in ("asking", "round") if (value := getattr(reply, name))}


def read_answer(row: Row) -> Answer:
    row.setdefault("model", None)
    row.setdefault("cost", None)
    keys, *others = _answer_fields_of(row)
    if "for_another_item" in row:
        return replace(Judgement((), *others), for_another_item=row["for_another_item"])
    return _answer(tuple(keys), *others)
