"""What was made of a run's replies: an extractor's answers, and a judge's verdicts on the written ones."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from hsri_eval.files.digests import digest
from hsri_eval.files.write import slug, write_json
from hsri_eval.records import Judgement, SavedReply
from hsri_eval.settings.parts import JudgeSettings
from hsri_eval.store import codec, older
from hsri_eval.store.journal import Journal, read_json, rows_of
from postprocess import JUDGE_VERSION, Answer

JUDGEMENTS = "judgements"
_LATEST = "latest.json"


class Judgements:
    """One judge's verdicts. They lie apart from the answers, so that another extractor or judge repeats no work."""

    def __init__(self, run: Path, settings: Mapping[str, Any], version: int = JUDGE_VERSION) -> None:
        self.settings, self.version, self.judge = dict(settings), version, str(settings["judge"])
        self.path = run / JUDGEMENTS / f"{slug(self.judge)}-{digest([self.judge])[:6]}-v{version}"
        self.journal = Journal(self.path)

    @classmethod
    def latest(cls, run: Path) -> "Judgements | None":
        path = run / JUDGEMENTS / _LATEST
        return cls(run, **read_json(path)) if path.is_file() else None

    @classmethod
    def of(cls, run: Path, settings: JudgeSettings) -> "Judgements | None":
        """Those of the judge that these settings name, or else those of the latest."""
        names = JudgeSettings.__dataclass_fields__
        return cls(run, {name: getattr(settings, name) for name in names}) if settings.judge else cls.latest(run)

    def make_latest(self) -> None:
        write_json(self.path.parent / _LATEST, {"settings": self.settings, "version": self.version})


class AnswerSet:
    """One extractor's answers and their scores, with the verdicts of the judge that is in use."""

    def __init__(self, path: Path, label: str, judgements: Judgements | None = None) -> None:
        self.path, self.label, self.judgements = path, label, judgements
        self.journal = Journal(path)
        self.version = int(path.name.rpartition("-v")[2])
        """The version of the extraction rules."""

    def settings(self) -> dict[str, Any]:
        """The flags that select this extractor and this judge."""
        return self.extractor_settings() | (self.judgements.settings if self.judgements else {})

    def extractor_settings(self) -> dict[str, Any]:
        path = self.path / "extractor.json"
        return older.settings_of(read_json(path)["settings"]) if path.is_file() else {}

    def files(self) -> list[Path]:
        return [self.path / name for name in ("extractor.json", "scores.json", "closed.json")]

    def _journals(self) -> list[Journal]:
        return [self.journal, *([self.judgements.journal] if self.judgements else [])]

    def size(self) -> int:
        return sum(journal.size() for journal in self._journals())

    def close(self) -> None:
        for journal in self._journals():
            journal.close()

    def add(self, reply: SavedReply, answer: Answer) -> None:
        journal = self.judgements.journal if self.judgements and isinstance(answer, Judgement) else self.journal
        journal.append(codec.answer_row(reply, answer))

    def read(self, replies: Mapping[str, SavedReply]) -> dict[str, Answer]:
        """For each final reply, its first answer, or else its latest failure."""
        answers: dict[str, Answer] = {}
        for journal in self._journals():
            with rows_of(journal.folder):
                for row in journal.read():
                    key = older.answered(row, replies)
                    reply, known = replies.get(key), answers.get(key)
                    current = reply and reply.final and row["check"] == codec.reply_check(reply)
                    if current and (known is None or known.status == "failed"):
                        answer = codec.read_answer(row)
                        answers[key] = _with_usage_of(known, answer) if known else answer
        return answers


def _with_usage_of(failure: Answer, answer: Answer) -> Answer:
    """An extraction that failed was paid for too."""
    return replace(
        answer,
        input_tokens=answer.input_tokens + failure.input_tokens,
        output_tokens=answer.output_tokens + failure.output_tokens,
        cost=(answer.cost or 0.0) + failure.cost if failure.cost else answer.cost,
    )
