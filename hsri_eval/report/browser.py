"""The items whose text and frames the page holds, within a size that does not grow with the run."""

import base64
import json
import random
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from heapq import nlargest
from itertools import chain, islice, zip_longest
from pathlib import Path
from typing import Any

from jinja2.utils import htmlsafe_json_dumps

from hsri_eval.analysis.audit import Audit
from hsri_eval.benchmarks.base import scores_keys
from hsri_eval.engine.sheets import CLIPS_KEPT, clips_to_keep
from hsri_eval.records import Item, Outcome, Prompt
from hsri_eval.report.item_index import Codes, ItemIndex, confidence_of, line_of, value_text, verdict_of
from hsri_eval.report.table import percent, spans_text
from hsri_eval.report.timelines import STYLES, Timelines, has_timeline, timelines
from hsri_eval.scorers.choice.probabilities import option_probabilities
from hsri_eval.scorers.spans.events import marks_of
from hsri_eval.scorers.task import Task
from hsri_eval.scoring.run import Run

MAX_ITEMS = 2_000
TEXT_BYTES = 4_000_000
SHEET_BYTES = 8_000_000
LONGEST_TEXT = 6_000
_encode = json.JSONEncoder(separators=(",", ":")).encode
_WITHOUT_ANSWER = ("failed", "no_answer", "undecided")
_ORDER = (*_WITHOUT_ANSWER, "pending", "answered")


@dataclass(frozen=True)
class PageItems:
    """What the page embeds for its browser of items. `index` and `parts` are JSON that is safe in a script element.

    Each of the `items` is a run's number, a position in the index, and the places in `parts` of the objects that make
    up that run's item. A `prompt` and a `system` message there are the places of their paragraphs.
    """

    total: int
    index: str
    timelines: Timelines
    items: list[list[int]]
    parts: list[str]
    sheets: list[str]
    has_confidence: bool


class _Parts:
    """JSON values, each stored once however many runs and items have it."""

    def __init__(self) -> None:
        self._places, self._paragraphs = Codes(), dict[str, int]()
        self.texts: list[str] = []
        self.size = 0

    def add(self, value: Any) -> int:
        text = _encode(value)
        if (place := self._places[text]) == len(self.texts):
            self.texts.append(htmlsafe_json_dumps(text, dumps=str))
            self.size += len(self.texts[-1]) + 1
        return place

    def add_paragraphs(self, text: str) -> list[int]:
        """The tasks about one clip share a transcript, and the items of a task share their instructions."""
        paragraphs = _cut(text).split("\n\n")
        for paragraph in paragraphs:
            if paragraph not in self._paragraphs:
                self._paragraphs[paragraph] = self.add(paragraph)
        return [self._paragraphs[paragraph] for paragraph in paragraphs]


def hold_items(runs: Sequence[Run], audits: Mapping[Run, Audit] | None = None) -> PageItems:
    """The runs take turns to choose an item, and that item is embedded for every run that has it."""
    index, parts, sheets = ItemIndex(runs, audits or {}), _Parts(), _Sheets()
    disputed = _disputed(index)
    positions = [{at: position for position, at in enumerate(places)} for places in index.places]
    choices = [
        [places[position] for position in _choose(run, MAX_ITEMS, (own[at] for at in disputed if at in own))]
        for run, places, own in zip(runs, index.places, positions, strict=True)
    ]
    wanted = list(dict.fromkeys(_in_turn(choices)))[:MAX_ITEMS]
    prompts = [
        run.prompts_at([own[at] for at in wanted if at in own]) for run, own in zip(runs, positions, strict=True)
    ]
    rows: list[list[int]] = []
    size_of_rows = 0
    for at in wanted:
        if parts.size + size_of_rows >= TEXT_BYTES:
            break
        for number, run in enumerate(runs):
            if (position := positions[number].get(at)) is not None:
                outcome = run.outcomes[position]
                asked = _asked(prompts[number][outcome.item.id], parts)
                pieces = _question(outcome.item), asked, sheets.about(run, outcome), _answer(run, outcome)
                rows.append([number, at, *map(parts.add, pieces)])
                size_of_rows += len(str(rows[-1]))
    return PageItems(
        total=sum(len(run.outcomes) for run in runs),
        index=htmlsafe_json_dumps(index.as_json(), separators=(",", ":")),
        timelines=timelines(runs, index.places),
        items=sorted(rows),
        parts=parts.texts,
        sheets=sheets.encoded,
        has_confidence=any(scores_keys(run.benchmark) for run in runs),
    )


def _disputed(index: ItemIndex) -> list[int]:
    """The positions in the index of the items on which runs disagree, in a random order."""
    first: dict[int, int] = {}
    disputed = {
        at
        for places, answers in zip(index.places, index.answers, strict=True)
        for at, answer in zip(places, answers, strict=True)
        if answer is not None and first.setdefault(at, answer) != answer
    }
    return random.Random(0).sample(sorted(disputed), len(disputed))


def _choose(run: Run, room: int, disputed: Iterable[int]) -> list[int]:
    """The positions of the items to embed, the most wanted first.

    One item of each kind of outcome comes first. Disputed items get up to half of the room, and so do items that failed
    or have no answer. The most confident errors get up to a quarter. Then the kinds take turns.
    """
    kinds = defaultdict(list)
    for place, outcome in enumerate(run.outcomes):
        worst = min(outcome.rounds, key=lambda round_: _ORDER.index(round_.status)) if outcome.later else outcome
        detail = worst.correct if worst.status == "answered" else worst.cause or worst.reason
        if worst.grade and worst.status == "answered" and has_timeline(run, worst) and not marks_of(worst):
            detail = "no mark"  # Most stretches have none, and would crowd out those that a timeline links to.
        kinds[worst.status, detail, outcome.item.task].append(place)
    has_sheets = run.settings.sees_footage and (run.path / "frames").is_dir()
    clips = {outcome.item.unit: outcome.item for outcome in run.outcomes} if has_sheets else {}
    pictured = {unit for unit in clips_to_keep([*clips.values()]) if run.folder.sheet_path(clips[unit]).is_file()}
    generator, queues = random.Random(0), {}
    for kind in sorted(kinds, key=lambda kind: _ORDER.index(kind[0])):
        with_frames = [place for place in kinds[kind] if run.outcomes[place].item.unit in pictured] if pictured else []
        queues[kind] = with_frames + generator.sample(kinds[kind], min(room, len(kinds[kind])))
    # A page of many runs has no room for every kind, so one item of each outcome comes before one of each task.
    leaders = {kind[:2]: queue[0] for kind, queue in reversed(queues.items())}
    wanted = chain(
        reversed(leaders.values()),
        _in_turn([_confident_errors(run, room // 4), list(islice(disputed, room // 2))]),
        (queue[0] for queue in queues.values()),
        islice(_in_turn(queue for kind, queue in queues.items() if kind[0] in _WITHOUT_ANSWER), room // 2),
        _in_turn(queues.values()),
    )
    return list(dict.fromkeys(wanted))[:room]


def _in_turn(queues: Iterable[list[int]]) -> Iterator[int]:
    return (place for turn in zip_longest(*queues) for place in turn if place is not None)


def _confident_errors(run: Run, count: int) -> list[int]:
    if not scores_keys(run.benchmark):
        return []
    wrong = (place for place, outcome in enumerate(run.outcomes) if verdict_of(outcome) == "wrong")
    return nlargest(count, wrong, key=lambda place: confidence_of(run.outcomes[place]) or 0.0)


def _question(item: Item) -> dict[str, Any]:
    return {"id": item.id, "options": [[key, _cut(text)] for key, text in item.options.items()], "gold": item.gold}


def _asked(prompt: Prompt, parts: _Parts) -> dict[str, Any]:
    return {"system": parts.add_paragraphs(prompt.system), "prompt": parts.add_paragraphs(str(prompt))}


def _answer(run: Run, outcome: Outcome) -> dict[str, Any]:
    item, reply, answer = outcome.item, outcome.reply, outcome.answer
    totals = reply.loglikelihoods if reply else None
    task = run.tasks[item.task]
    is_judged = outcome.grade is not None and task.is_written
    evidence = answer.evidence if answer and (is_judged or task.is_spans or not outcome.grade) else None
    has_keys = scores_keys(run.benchmark)
    return {
        "task": [item.task, task.meaning],
        "outcome": verdict_of(outcome),
        "status": outcome.status.replace("_", " "),
        "method": answer and answer.method,
        "reason": _cut(outcome.reason or ""),
        "answer": outcome.chosen,
        "graded": not is_judged and _graded(run, outcome),
        **({"judged": [*map(_judged, outcome.rounds)]} if is_judged else {}),
        "reply": _marked(reply.reply, evidence) if reply and reply.reply is not None else None,
        "thinking": _cut(reply.thinking) if reply and reply.thinking else None,
        "first_reply": _cut(outcome.first_reply.reply or "") if outcome.first_reply else None,
        **({"rounds": [_round(round_, task) for round_ in outcome.rounds]} if outcome.later and not is_judged else {}),
        "finish": reply and reply.finish,
        "loglikelihoods": totals and [f"{total:.3f}" for total in totals],
        "probabilities": [*map(percent, option_probabilities(outcome))] if totals and has_keys else None,
        "outside": percent(reply.outside) if reply and reply.outside is not None else None,
    }


def _graded(run: Run, outcome: Outcome) -> list[list[str]] | None:
    """Titles and texts that stand in place of the options, for a task that has a scorer."""
    task = run.tasks[outcome.item.task]
    target = ["Gold" if task.is_spans else "Target", _cut(value_text(outcome.item.target, task))]
    if not outcome.grade:
        return None if outcome.item.options else [target]
    parts = [["Answer", _cut(value_text(outcome.value, task))], target]
    if has_timeline(run, outcome) and (marks := marks_of(outcome)):
        lines = [f"{STYLES[mark.kind].name}: {spans_text([(mark.start, mark.end)])}" for mark in marks]
        parts.append(["How they match", _cut("\n".join(lines))])
    return [*parts, ["Score", f"{outcome.grade.score:.3f}"]]


def _judged(outcome: Outcome) -> list[str]:
    """The references, the answer, the judge's verdict and its quote."""
    status, answer = outcome.status.replace("_", " "), outcome.answer
    verdict = outcome.reason if outcome.status == "answered" else f"{status} ({outcome.reason})"
    texts = ["\n\n".join(outcome.item.target or ()), outcome.grade and outcome.grade.answer, verdict]
    return [_cut(text or "") for text in (*texts, answer.evidence if answer else None)]


def _round(outcome: Outcome, task: Task) -> list[str]:
    return [verdict_of(outcome), line_of(outcome, task), _cut(outcome.text)]


def _cut(text: str) -> str:
    """Both ends stay, since the question ends a prompt and the answer often ends a reply."""
    if len(text) <= LONGEST_TEXT:
        return text
    half = LONGEST_TEXT // 2
    return f"{text[:half]}\n[… {len(text) - 2 * half:,} characters left out of this page …]\n{text[-half:]}"


def _marked(reply: str, evidence: str | None) -> list[str]:
    """The reply before, within and after its evidence. Of several places, the last that splits no word is marked."""
    if not evidence or evidence not in reply:
        return [_cut(reply), "", ""]
    start = reply.rfind(evidence)
    while start >= 0 and (_splits_word(reply, start) or _splits_word(reply, start + len(evidence))):
        start = reply.rfind(evidence, 0, start + len(evidence) - 1)
    if start < 0:
        start = reply.rfind(evidence)
    return [_cut(reply[:start]), _cut(evidence), _cut(reply[start + len(evidence) :])]


def _splits_word(text: str, at: int) -> bool:
    return at > 0 and re.fullmatch(r"\w\w", text[at - 1 : at + 1]) is not None


class _Sheets:
    """The page's contact sheets, until their room is used. Runs that saw the same frames share one."""

    def __init__(self) -> None:
        self.encoded: list[str] = []
        self._room = SHEET_BYTES
        self._by_path: dict[Path, int | None] = {}
        self._by_content: dict[str, int] = {}

    def about(self, run: Run, outcome: Outcome) -> dict[str, Any]:
        item, reply, settings = outcome.item, outcome.reply, run.settings
        if not item.clip:
            return {}
        end = "the end" if item.clip.end is None else f"{item.clip.end:g} s"
        window = f"The clip runs from {item.clip.start:g} s to {end}."
        if not settings.sees_footage:
            return {"frames": f"{window} The model was shown no frames."}
        if outcome.no_frames:
            return {"frames": f"{window} It has no frame, so the model was shown none."}
        sentences = [window]
        if reply and reply.frames:
            source = f" from {reply.frames_from}" if reply.frames_from else ""
            sentences.append(f"Frames sent{source}, in seconds: {', '.join(f'{time:.3f}' for time in reply.frames)}.")
        path = run.folder.sheet_path(item)
        if not path.is_file():
            why = f"a run keeps at most {CLIPS_KEPT}, fewer under vllm:, and none for a replay or a baseline"
            return {"frames": _cut(" ".join([*sentences, f"There is no contact sheet of this clip: {why}."]))}
        if path not in self._by_path:
            self._by_path[path] = self._add(path.read_bytes()) if path.stat().st_size < SHEET_BYTES else None
        if self._by_path[path] is None:
            sentences.append(
                f"The page has no room for its contact sheet, which is frames/{path.name} in the run folder."
            )
        elif settings.video:
            sentences.append("The model was given raw video, and this sheet is only a preview of it.")
        return {"frames": _cut(" ".join(sentences)), "sheet": self._by_path[path]}

    def _add(self, picture: bytes) -> int | None:
        encoded = base64.b64encode(picture).decode()
        if encoded not in self._by_content and len(encoded) <= self._room:
            self._room -= len(encoded)
            self._by_content[encoded] = len(self.encoded)
            self.encoded.append(encoded)
        return self._by_content.get(encoded)
