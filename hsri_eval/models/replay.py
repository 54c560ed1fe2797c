"""Replies that were made earlier, read from a file."""

from collections.abc import Collection
from functools import lru_cache
from pathlib import Path

from hsri_eval.errors import InputError, ItemFailure
from hsri_eval.files.cells import Row, as_number
from hsri_eval.files.replies import ALIASES, reply_text
from hsri_eval.files.rows import read_rows
from hsri_eval.models.base import Model
from hsri_eval.records import Reply, Request
from hsri_eval.settings import Settings


class Replay(Model):
    reads_prompts = False

    def __init__(self, name: str, settings: Settings) -> None:
        super().__init__(name, settings)
        self._replies: dict[str, Reply] = {}
        self._repeated: list[str] = []
        for row in read_rows(Path(name), ["id"], ALIASES):
            if row.has("error") or row.has("follow_up"):
                continue
            key, reply = row.name("id"), _read_reply(row)
            if key in self._replies:
                if self._replies[key] != reply:
                    raise InputError(f"{row.where()}: the id {key} repeats with another reply. Keep one of them.")
                self._repeated.append(key)
            self._replies[key] = reply
        if any(reply.loglikelihoods for reply in self._replies.values()):
            self.takes = frozenset({"likelihoods"})

    def reply(self, request: Request) -> Reply:
        if request.id not in self._replies:
            raise ItemFailure("not in the replay file", f"{self.name} has no reply with the id {request.id}")
        return self._replies[request.id]

    def check_ids(self, known: Collection[str], wanted: Collection[str]) -> list[str]:
        findings = {
            "lacks ids that the run needs": [key for key in wanted if key not in self._replies],
            "has ids that are unknown to the data": [key for key in self._replies if key not in known],
            "has ids that repeat with the same reply": self._repeated,
        }
        rotated = f"The replies in {self.name} are read against rotated options, and must have been made for those."
        return [rotated] * (self.settings.control == "rotated") + [
            f"{self.name} {what}: {len(ids):,}, such as {ids[0]}." for what, ids in findings.items() if ids
        ]

    def disowns(self, reply: Reply) -> bool:
        now = self._replies.get(reply.id)
        return now is None or (now.reply, now.loglikelihoods) != (reply.reply, reply.loglikelihoods)


def _read_reply(row: Row) -> Reply:
    if row.has("loglikelihoods"):
        where = row.where("loglikelihoods")
        return Reply(loglikelihoods=tuple(as_number(value, where) for value in row.sequence("loglikelihoods")))
    return _text_reply(reply_text(row), row.text("finish").strip() or "stop")


@lru_cache(maxsize=1024)
def _text_reply(text: str, finish: str) -> Reply:
    return Reply(text, finish=finish)
