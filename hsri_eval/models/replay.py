"""Replies that were made earlier, read from a file."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import chain
from pathlib import Path
from string import ascii_uppercase

from hsri_eval.errors import InputError, ItemFailure
from hsri_eval.files.cells import Row, as_number
from hsri_eval.files.columns import Columns
from hsri_eval.files.nesting import ROW_KEY
from hsri_eval.files.rows import read_rows
from hsri_eval.identity import Difference, in_words, item_digest
from hsri_eval.models.base import LOG_ROUNDING, UNKNOWN_FINISH, ReplySource, part_thinking
from hsri_eval.models.server_errors import BROKE_OFF
from hsri_eval.records import REASK, Item, Note, Reply, Request, SavedReply, request_key
from hsri_eval.settings.flat import Settings
from hsri_eval.settings.options import NoOptions, TableOptions
from hsri_eval.settings.plugins import benchmark_class, given_class

ALIASES = {"key": "id", ROW_KEY: "id", "resp": "reply", "response": "reply"}
_COLUMNS = Columns(["id"], ALIASES, marks=("id", "reply", "prediction", "loglikelihoods", "error"))
_MADE_FOR = ("item_digest", "setting_seed", "setting_control")
"""The columns in which our exports record which item and settings each reply was made for."""
_INDEX = "index of the prediction"
"""An internal column. It cannot clash with a file's, since folded names have no spaces."""
_UNSET = {"false", "no", "0", "0.0", "none", "null", "nan", "{}", "[]"}
"""How tables and the programs that write them spell "no error"."""


class Replay(ReplySource):
    Options = NoOptions

    def __init__(self, name: str, settings: Settings) -> None:
        super().__init__(name, settings)
        self._replies: dict[str, Reply] = {}
        self._repeated: list[str] = []
        self._failures: dict[str, str] = {}
        self._made_for: dict[str, dict[str, str]] = {}
        self._indices: dict[str, int] = {}
        self.round_kinds: set[str | None] = set()
        for row in _with_predictions_as_replies(read_rows(Path(name), _COLUMNS), settings):
            if row.has("asking") and not row.text("asking").startswith(REASK):
                continue
            number = row.integer("round") if row.has("round") else 0
            key = request_key(row.name("id"), None, number)
            if number:
                self.round_kinds.add(_round_kind(row))
            elif row.has(_INDEX):
                self._indices[key] = row.cells[_INDEX]
            if failure := _failure(row):
                self._failures[key] = f"{row.where()}: {failure}"
                continue
            if _is_set(row, "follow_up"):
                continue
            reply = _read_reply(row)
            if key in self._replies:
                if self._replies[key] != reply:
                    raise InputError(f"{row.where()}: the id {key} repeats with another reply. Keep one of them.")
                self._repeated.append(key)
            self._replies[key] = reply
            if made_for := {column: row.name(column) for column in _MADE_FOR if row.has(column)}:
                self._made_for[key] = made_for
        if any(reply.loglikelihoods for reply in self._replies.values()):
            self.takes = frozenset({"likelihoods", "keys"})

    def reply(self, request: Request) -> Reply:
        if request.draw in self._replies:
            return self._replies[request.draw]
        if request.draw in self._failures:
            raise ItemFailure("failed in the replay file", self._failures[request.draw])
        place = f" and the round {request.round}" if request.round else ""
        raise ItemFailure("not in the replay file", f"{self.name} has no reply with the id {request.id}{place}")

    def check_items(self, known: Collection[str], wanted: Sequence[Item], settings: Settings) -> list[Note]:
        for item in wanted:
            self._check_item(item, settings)
            if 0 <= (index := self._indices.get(item.id, -1)) < len(item.options) and item.id in self._replies:
                # A table may list its letters out of order, so only the item knows which key an index means.
                self._replies[item.id] = replace(self._replies[item.id], reply=f"({[*item.options][index]})")
        ids = dict.fromkeys(item.id for item in wanted)
        empty = [key for key, reply in self._replies.items() if reply.finish == UNKNOWN_FINISH]
        findings = {
            "lacks ids that the run needs": [key for key in ids if key not in self._replies],
            "has ids that are unknown to the data": [
                key for key in self._replies if key.partition("\n")[0] not in known
            ],
            "has ids that repeat with the same reply": self._repeated,
            "has empty replies with no `finish`, which are undecided": [key for key in empty if key in ids],
        }
        rotated = "The replayed replies are read against rotated options, and must have been made for those."
        cautions = [Note(rotated)] if settings.control == "rotated" and not self._made_for else []
        for what, keys in findings.items():
            if keys:
                cautions.append(Note(f"The replay file {what}: {len(keys):,}", f"{keys[0]}."))
        return cautions

    def _check_item(self, item: Item, settings: Settings) -> None:
        made_for = self._made_for.get(item.id)
        if not made_for or made_for.get("item_digest") == item_digest(item):
            return
        found = []
        if "setting_seed" in made_for:
            for name in ("seed", "control"):
                before, now = made_for.get(f"setting_{name}"), getattr(settings, name)
                if str(before) != str(now):
                    found.append(Difference(name, before, now))
        if found or "item_digest" in made_for:
            why = in_words(found or [Difference("data", None, None)])
            raise InputError(
                f"{self.name} was made for other items, such as {item.id}: {why}. Replay it with the data and the "
                "settings of its own run."
            )

    def disowns(self, reply: SavedReply) -> bool:
        now = self._replies.get(reply.id)
        if now is None:
            return True
        now, saved = part_thinking(now), part_thinking(reply)
        return (now.reply, now.loglikelihoods) != (saved.reply, saved.loglikelihoods)


def _with_predictions_as_replies(read: Iterator[Row], settings: Settings) -> Iterable[Row]:
    """A file may have a `prediction` column in place of `reply`."""
    head = next(read)
    if "reply" in head.cells or "prediction" not in head.cells:
        return chain([head], read)
    rows = [replace(row, cells={**row.cells, "reply": row.cells.get("prediction")}) for row in (head, *read)]
    numbers = [str(row.cells["reply"]) for row in rows if row.has("reply")]
    if not all(map(str.isdecimal, numbers)) or not _indexes_options(settings):
        return rows
    first = 0 if 0 in map(int, numbers) else settings.first_index
    if first is None:
        raise InputError(f"{head.path}: its predictions could count from 0 or from 1. Give --first-index.")
    return [_with_index(row, first) if row.has("reply") else row for row in rows]


def _indexes_options(settings: Settings) -> bool:
    """Whether the benchmark takes --first-index. In any other, a number is an option's key or text."""
    kind = given_class(settings.benchmark) or benchmark_class(settings.benchmark, settings.description)
    return issubclass(kind.Options, TableOptions)


def _with_index(row: Row, first: int) -> Row:
    index = min(int(row.text("reply")) - first, len(ascii_uppercase) - 1)
    return replace(row, cells={**row.cells, _INDEX: index, "reply": f"({chr(ord('A') + index)})"})


def _round_kind(row: Row) -> str | None:
    kind = row.text("round_kind").strip() or None
    if kind not in ("rotation", "sample", None):
        raise InputError(f"{row.where('round_kind')} should be rotation or sample, not {kind!r}.")
    return kind


def _is_set(row: Row, column: str) -> bool:
    return row.has(column) and str(row.cells[column]).strip().lower() not in _UNSET


def _failure(row: Row) -> str | None:
    """Why a row stands for a failed request, if it does."""
    if _is_set(row, "error"):
        return str(row.cells["error"])
    for column in ("finish", "finish_reason"):
        if row.has(column) and BROKE_OFF.search(str(row.cells[column])):
            return f"its {column} is {row.cells[column]}"
    # pandas writes a missing value as NaN, which becomes a word in a text file.
    if not row.has("loglikelihoods") and str(row.cells.get("reply")) in ("nan", "NaN"):
        return "its reply is NaN"
    return None


def reply_text(row: Row) -> str:
    """A row's reply. A null is refused, because it may stand for a failed request as well as for silence."""
    if row.cells.get("reply") is None:
        raise InputError(f'{row.where()}: reply is missing or null. Write "" for an empty reply, or drop the line.')
    return row.text("reply")


def _read_reply(row: Row) -> Reply:
    if row.has("loglikelihoods"):
        where = row.where("loglikelihoods")
        totals = tuple(as_number(value, where) for value in row.sequence("loglikelihoods"))
        if any(total > LOG_ROUNDING for total in totals):
            raise InputError(f"{where} holds {max(totals):g}, and no log-probability is above 0. Negate a loss.")
        outside = as_number(row.text("outside"), row.where("outside")) if row.has("outside") else None
        return Reply(loglikelihoods=totals, outside=outside)
    finish = (row.text("finish") or row.text("finish_reason")).strip()
    thinking = row.text("thinking") or row.text("reasoning_content")
    text = reply_text(row)
    return _text_reply(text, finish or ("stop" if text.strip() or thinking else UNKNOWN_FINISH), thinking or None)


@lru_cache(maxsize=1024)
def _text_reply(text: str, finish: str, thinking: str | None) -> Reply:
    return Reply(text, finish=finish, thinking=thinking)
