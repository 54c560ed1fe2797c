"""The run folder. Any number of processes may use one at once."""

import hashlib
import os
import tempfile
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import ujson

from hsri_eval.errors import InputError
from hsri_eval.files.digests import digest
from hsri_eval.files.write import scratch_beside, slug, write_json, write_lines, write_text
from hsri_eval.identity import Identity
from hsri_eval.process.progress import log
from hsri_eval.records import Item, Outcome, Prompt, SavedReply
from hsri_eval.settings.flat import Settings
from hsri_eval.settings.parts import ExtractorSettings
from hsri_eval.store import codec, older
from hsri_eval.store.answers import JUDGEMENTS, AnswerSet, Judgements
from hsri_eval.store.codec import SAVED_TEMPLATE
from hsri_eval.store.journal import Journal, named_uniquely, read_json, rows_of, unique_name
from hsri_eval.store.written import remove_result
from postprocess import VERSION

_BUFFER_BYTES = 1 << 20
_ROOM_BYTES = 1 << 18
OUR_NAMES = (
    *("items.jsonl", "scores.json", "report.html", "closed.json", "sweep.json", "progress.json", "served.json"),
    *("replies", "answers", JUDGEMENTS, "reviews", older.REVIEW, SAVED_TEMPLATE),
)
"""A run cannot start in a folder that holds one of these. attempts/ and frames/ can be shared with other files."""


def read_record(path: Path) -> dict[str, Any]:
    """A run.json of any format, as today's."""
    record = read_json(path)
    if not isinstance(record, dict) or not isinstance(record.get("format"), int):
        raise InputError(f"{path} was not written by hsri-eval.")
    if record["format"] > codec.FORMAT:
        raise InputError(f"{path.parent} has format {record['format']}. Upgrade hsri-eval to open it.")
    with rows_of(path):
        return older.run_record(record, path.parent)


def read_sweep_record(path: Path) -> dict[str, Any]:
    """A sweep.json of any format, as today's."""
    record = read_json(path)
    if not isinstance(record, dict) or not record.keys() >= {"format", "settings", "runs"}:
        raise InputError(f"{path} was not written by hsri-eval.")
    return older.sweep_record(record)


def identity_of(record: Mapping[str, Any]) -> Identity:
    return Identity(**record["identity"])


def _create(target: Path, content: Any) -> None:
    """Write a file unless it is there. Of several processes that try at once, exactly one succeeds."""
    scratch = scratch_beside(target)
    write_json(scratch, content)
    try:
        os.link(scratch, target)
    except OSError:
        # Some file systems have no hard links.
        if not target.exists():
            scratch.replace(target)
    scratch.unlink(missing_ok=True)


class Replies(dict[str, SavedReply]):
    """The reply that counts for each request, by its key. The `superseded` replies do not count, but were paid for."""

    def __init__(self) -> None:
        self.superseded: list[SavedReply] = []


class RunFolder:
    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)
        self.journal = Journal(self.path / "replies")

    def exists(self) -> bool:
        return (self.path / "run.json").is_file()

    def started(self) -> bool:
        return self.exists() and (self.path / "items.jsonl").is_file()

    def record(self) -> dict[str, Any]:
        if not self.exists():
            raise InputError(f"{self.path} is not a run folder: it has no run.json.{self._runs_within()}")
        return read_record(self.path / "run.json")

    def _runs_within(self) -> str:
        if not (self.path / "sweep.json").is_file():
            return ""
        runs = read_sweep_record(self.path / "sweep.json")["runs"]
        example = f", such as {self.path / runs[0]}" if runs else ""
        return f" It is a sweep: name one of the runs within it{example}."

    def claim(self, record: Mapping[str, Any]) -> None:
        """Write run.json unless it is there."""
        if self.path.is_file():
            raise InputError(f"--out {self.path} is a file. Name a folder.")
        taken = [name for name in OUR_NAMES if (self.path / name).exists()]
        if self.exists():
            return
        if taken:
            raise InputError(f"--out {self.path} holds {taken[0]} and is not a run folder. Name another.")
        _create(self.path / "run.json", record)

    def needs_its_benchmark(self) -> bool:
        """Whether only the run's benchmark can say which answers are right."""
        return older.tasks_have_rules(self.record())

    def served_version(self) -> str | None:
        """What the model's server called it in its first reply."""
        path = self.path / "served.json"
        return str(read_json(path)["version"]) if path.is_file() else None

    def served_provider(self) -> str | None:
        """The provider behind a gateway that gave the first reply."""
        path = self.path / "served.json"
        return read_json(path).get("provider") if path.is_file() else None

    def claim_served_version(self, version: str, provider: str | None = None) -> str:
        """Record the version unless another process has recorded one. Returns the recorded version."""
        _create(self.path / "served.json", {"version": version} | ({"provider": provider} if provider else {}))
        return self.served_version() or version

    def start_again(self, record: Mapping[str, Any]) -> None:
        """Replace a run that has only failures. Files are deleted one by one, since a user's may lie among them."""
        sheets = [self.sheet_path(item) for item, _ in self.items()] if self.started() else []
        answers = [path for answer_set in self.answer_sets() for path in answer_set.files()]
        names = ("scores.json", "closed.json", "progress.json", "served.json", "items.jsonl")
        others = [self.path / name for name in names]
        remove_result(self.path / "report.html")
        for path in (*sheets, *answers, *self.attempt_files(), *others, self.path / SAVED_TEMPLATE):
            path.unlink(missing_ok=True)
        write_json(self.path / "run.json", record)

    def grow(self, record: Mapping[str, Any], items: Iterable[tuple[Item, Prompt]]) -> None:
        """Replace the items. The old scores are deleted first, so that no one takes them for the larger run's."""
        (self.path / "scores.json").unlink(missing_ok=True)
        remove_result(self.path / "report.html")
        write_lines(self.path / "items.jsonl", (codec.item_row(item, prompt) for item, prompt in items))
        write_json(self.path / "run.json", record)

    def keep_only(self, replies: Sequence[SavedReply]) -> None:
        """Start the journal again with these replies. What it held is moved aside."""
        if self.journal.folder.exists():
            (self.path / "earlier-replies").mkdir(exist_ok=True)
            self.journal.folder.rename(self.path / "earlier-replies" / unique_name())
        for reply in replies:
            self.add(reply)
        self.journal.close()

    def raised_limit(self) -> int | None:
        """The limit on new tokens, if it is no longer the one that the run began with."""
        record = self.record()
        was_raised = any("max_new_tokens" in step for step in record.get("grown_from", ()))
        return record["settings"]["max_new_tokens"] if was_raised else None

    def attempt_files(self) -> list[Path]:
        return named_uniquely(self.path / "attempts", ".json")

    def write_template(self, text: str) -> None:
        if not (self.path / SAVED_TEMPLATE).exists():
            write_text(self.path / SAVED_TEMPLATE, text)

    def write_items(self, items: Iterable[tuple[Item, Prompt]]) -> None:
        if not (self.path / "items.jsonl").exists():
            write_lines(self.path / "items.jsonl", (codec.item_row(item, prompt) for item, prompt in items))

    def items(self, *, verify: bool = True) -> list[tuple[Item, Prompt]]:
        items = list(self.each_item())
        if verify:
            self.verify(item for item, _ in items)
        return items

    def each_item(self, positions: Container[int] | None = None) -> Iterator[tuple[Item, Prompt]]:
        """Every item, or only those at these positions."""
        path, is_rotated_control = self._items_path(), self._is_rotated_control()
        with rows_of(path), path.open("rb", _BUFFER_BYTES) as lines:
            for position, line in enumerate(lines):
                if positions is None or position in positions:
                    item, prompt = codec.read_item(ujson.loads(line.decode()))
                    yield older.controlled_item(item) if is_rotated_control else item, prompt

    def items_fingerprint(self) -> str:
        """Equal for folders whose items are saved alike, whatever their prompts. It takes no parsing."""
        total = hashlib.sha256(b"rotated" if self._is_rotated_control() else b"plain")
        with self._items_path().open("rb", _BUFFER_BYTES) as lines:
            for line in lines:
                total.update(codec.without_prompt(line))
        return total.hexdigest()

    def _items_path(self) -> Path:
        if not (path := self.path / "items.jsonl").is_file():
            raise InputError(f"{self.path} has no items.jsonl. Run its command again.")
        return path

    def _is_rotated_control(self) -> bool:
        return bool(self.record()["settings"].get("control") == "rotated")

    def frames_may_be_dropped(self, outcomes: Iterable[Outcome], received: Sequence[SavedReply]) -> bool:
        """Whether the saved replies suggest that the server dropped the frames."""
        counted = {outcome.item.id: outcome.reply for outcome in outcomes}
        return older.frames_may_be_dropped(counted, received, self.each_item())

    def verify(self, items: Iterable[Item]) -> None:
        if codec.items_digest(items) != self.record()["data"]["digest"]:
            path = self.path / "items.jsonl"
            raise InputError(f"{path} no longer holds the items that were asked. Delete it and run its command again.")

    def check_room(self) -> None:
        """Raise OSError if the disk is full, before any reply is paid for and then lost."""
        if not self.journal.folder.exists():
            return
        with tempfile.TemporaryFile(dir=self.journal.folder) as probe:
            probe.write(os.urandom(_ROOM_BYTES))  # Zeros take no room where files are compressed.
            probe.flush()
            os.fsync(probe.fileno())

    def add(self, reply: SavedReply) -> None:
        self.journal.append(codec.reply_row(reply))

    def replies(self) -> Replies:
        """Each request's first reply, or else its latest failure. A reply cut off at a lower limit does not count."""
        replies, limit = Replies(), self.raised_limit()
        is_imported, saved_format = self.record()["source"] == "import", self.record()["format"]
        with rows_of(self.journal.folder):
            for row in self.journal.read():
                reply = codec.read_reply(older.reply_row(row, replies.get(row["id"])))
                if reply.clip_frames and saved_format < 4:
                    reply = older.with_thinning(reply)
                known = replies.get(key := reply.key)
                was_cut_off = limit and reply.finish == "length" and (reply.raised_limit or 0) < limit
                if was_cut_off or older.is_follow_up(reply) or (known and known.error is None):
                    replies.superseded.append(reply)
                    continue
                if known:
                    replies.superseded.append(known)
                replies[key] = older.imported(reply) if is_imported else reply
        return replies

    def bytes_written(self, answers: AnswerSet) -> int:
        """The size of the replies and these answers. Journals only grow, so any new row changes it."""
        return self.journal.size() + answers.size()

    def answer_set(self, settings: Settings) -> AnswerSet:
        """This extractor's answers, under today's rules."""
        label = settings.extractor + (" trusted" if settings.trust_extractor else "")
        label += " on every reply" if settings.extract_all else ""
        name = "rules" if label == "rules" else f"{slug(label)}-{digest([label])[:6]}"
        return AnswerSet(self.path / "answers" / f"{name}-v{VERSION}", label, Judgements.of(self.path, settings))

    def start_answers(self, settings: Settings) -> AnswerSet:
        answers = self.answer_set(settings)
        extractor = vars(settings.part(ExtractorSettings))
        saved = {name: value for name, value in extractor.items() if name != "extractor_device"}
        earlier = [other for other in self.answer_sets() if other.version < VERSION]
        if earlier and not answers.extractor_settings():
            log.warning(
                "The extraction rules have changed since this run was scored, from version %d to %d, so its scores "
                "may change. The earlier answers stay in %s.",
                earlier[0].version,
                VERSION,
                earlier[0].path,
            )
        if settings.judge and answers.judgements:
            answers.judgements.make_latest()
        if answers.extractor_settings() != saved:
            write_json(answers.path / "extractor.json", {"label": answers.label, "version": VERSION, "settings": saved})
        return answers

    def answer_sets(self) -> list[AnswerSet]:
        """The answers that scores.json was made from, and then the others, newest first."""
        scores = self.path / "scores.json"
        latest = read_json(scores)["answers"] if scores.is_file() else None
        files = sorted(
            self.path.glob("answers/*-v[0-9]*/extractor.json"),
            key=lambda p: (p.parent.name != latest, -p.stat().st_mtime),
        )
        return [AnswerSet(path.parent, read_json(path)["label"], Judgements.latest(self.path)) for path in files]

    def closed_without(self, answers: AnswerSet) -> set[str]:
        """The failed items that `score --allow-failed` has excused. Each extractor and judge has its own list."""
        folders = (self.path, answers.path, *([answers.judgements.path] if answers.judgements else []))
        paths = (folder / "closed.json" for folder in folders)
        return {name for path in paths if path.is_file() for name in read_json(path)["without"]}

    def close_without(self, failed: Sequence[Outcome], answers: AnswerSet) -> None:
        folders = {"model": self.path, "extractor": answers.path}
        folders |= {"judge": answers.judgements.path} if answers.judgements else {}
        for who, folder in folders.items():
            ids = [outcome.item.id for outcome in failed if (outcome.cause if outcome.answer else "model") == who]
            write_json(folder / "closed.json", {"without": sorted(ids)})

    def sheet_path(self, item: Item) -> Path:
        """Where the contact sheet of an item's clip lies, if it was kept."""
        return self.path / "frames" / f"{digest([item.unit])[:16]}.jpg"
