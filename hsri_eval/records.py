"""The records that pass from one step of an evaluation to the next."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeVar, cast

from postprocess.records import Answer

if TYPE_CHECKING:
    from PIL.Image import Image

    from frame_sampling import Source, StoredPng, Window

K = TypeVar("K")
T = TypeVar("T")
REASK = "re-ask"
FOOTAGE_CHECK = "sight check"  # Run folders hold this spelling.
NO_OPTION = ("no_answer", "undecided")
"""The statuses of a reply that counts as wrong without having chosen anything."""


@dataclass(frozen=True, slots=True)
class Clip:
    """A stretch of a recording, in seconds. `Clip()` is the whole of it."""

    start: float = 0.0
    end: float | None = None


@dataclass(frozen=True, slots=True)
class Line:
    """A line of a transcript, as the transcript prints it, and the seconds of the recording in which it is said."""

    start: float
    end: float
    text: str

    @property
    def middle(self) -> float:
        return (self.start + self.end) / 2


@dataclass(frozen=True, slots=True, kw_only=True)
class Item:
    """One question, and the `target` that its task's scorer scores an answer against.

    A multiple-choice item has `options`, and its target is the `gold` keys. Any other target is a JSON value.

    `group` is the item's recording, or its tuple in WorldSense. Items in one `cluster` are not independent.
    `footage` is the name that `Benchmark.open_footage` gets. Both default to the group.

    `question` is all the text before the options. `transcript` and `ask` are its parts, for a template or an extractor
    that needs them apart. Unless it is given, `ask` is the last paragraph. `lines` are the transcript's lines with
    their times, for --interleave. `pictures` name images that belong to the question, for `Benchmark.open_picture`.
    """

    id: str
    task: str
    group: str
    question: str
    target: Any = None
    options: Mapping[str, str] = field(default_factory=dict)
    gold: tuple[str, ...] = ()
    multiple: bool = False
    clip: Clip | None = None
    cluster: str = ""
    footage: str = ""
    meta: Mapping[str, Any] = field(default_factory=dict)
    transcript: str = ""
    ask: str = ""
    lines: tuple[Line, ...] = field(default=(), compare=False)
    pictures: tuple[str, ...] = ()
    answered_by: tuple[str, ...] = ()
    """In a run of people's answers, who gave each of the item's rounds."""
    unit: str = field(init=False, compare=False, repr=False)
    """Names the clip, or else the group. Items with the same unit are sampled, sharded and asked together."""

    def __post_init__(self) -> None:
        keys = self._as_keys(self.target)
        if self.gold and (self.target is None or keys not in ((), self.gold)):
            object.__setattr__(self, "target", self.gold)
        elif not self.gold:
            object.__setattr__(self, "gold", keys)
        if not self.ask:
            object.__setattr__(self, "ask", self.question.rstrip().rpartition("\n\n")[2])
        if not self.cluster:
            object.__setattr__(self, "cluster", self.group)
        if self.clip and not self.footage:
            object.__setattr__(self, "footage", self.group)
        object.__setattr__(
            self, "unit", f"{self.footage} {self.clip.start} {self.clip.end}" if self.clip else self.group
        )

    def _as_keys(self, target: Any) -> tuple[str, ...]:
        """Empty unless the target is one of the options' keys, or several."""
        keys = target if isinstance(target, list | tuple) else [target]
        return tuple(keys) if all(isinstance(key, str) and key in self.options for key in keys) else ()


@dataclass(frozen=True, slots=True)
class Prompt:
    """The words of a request. `setting` describes the scene before any pictures, and `text` comes after them.

    `frame_label` goes before each picture, with its second in the recording in place of `{time}`. `no_frames` is a
    user's template as it reads for a window that has no frame. `between` holds texts that go among the pictures, in
    this order, each after the last picture that is no later than its time. `lead_in` holds the words that open a
    lead-in, and those that end it.

    With `endings` or `keys`, the model writes no reply. It gives the likelihood of each ending after the text, or of
    each key as the start of a reply. Where several options can be right, the keys are Yes and No, and `each` holds
    one question for each option, to be asked in place of `text`.
    """

    text: str
    setting: str = ""
    endings: tuple[str, ...] = ()
    system: str = ""
    frame_label: str = ""
    no_frames: Prompt | None = None
    keys: tuple[str, ...] = ()
    each: tuple[str, ...] = ()
    between: tuple[tuple[float, str], ...] = ()
    lead_in: tuple[str, ...] = ()

    @property
    def question_count(self) -> int:
        """One, or one for each option that is asked about in turn."""
        return len(self.each) or 1

    @property
    def opening(self) -> str:
        """All the words that come before `text`."""
        return self.setting + "".join(text for _, text in self.between)

    def __str__(self) -> str:
        return self.opening + self.text


@dataclass(frozen=True, slots=True, weakref_slot=True)
class Picture:
    """A frame. Pictures with the same `key` have the same pixels. A stored PNG is decoded when `image` is read."""

    key: str
    time: float
    pixels: Image | StoredPng = field(compare=False)

    @property
    def image(self) -> Image:
        return cast("Image", getattr(self.pixels, "image", None) or self.pixels)

    @property
    def size(self) -> tuple[int, int]:
        return self.pixels.size


@dataclass(frozen=True, slots=True)
class Video:
    """A stretch of a recording, for a model's own video input."""

    source: Source
    window: Window
    max_frames: int = 64
    fps: float | None = None
    """The rate at which the model must see it. None leaves the rate to the model."""
    tokens: int | None = None
    """The most that its frames may cost, by the model's own count."""


Part = str | Picture | Video


@dataclass(frozen=True, slots=True)
class Message:
    role: Literal["system", "user", "assistant"]
    parts: tuple[Part, ...]

    @property
    def text(self) -> str:
        return "".join(part for part in self.parts if isinstance(part, str))


@dataclass(frozen=True, slots=True, eq=False, weakref_slot=True)
class View:
    """What a model sees of a clip: `pictures`, or raw `video`. `clip` is the item's unit."""

    window: Window
    pictures: tuple[Picture, ...] = ()
    video: Video | None = None
    clip: str = ""
    lead_in: int = 0
    """How many of the first pictures come from before the window."""
    stands_for: tuple[float, ...] = ()
    """If the pictures are another recording's, the times of the item's own that they replace."""
    video_starts: tuple[float, ...] = ()
    """If the item has several videos, the second at which each starts."""

    def decode(self) -> None:
        """Decode the pictures now. This raises FrameError for a stored file whose checksums hid its damage."""
        for picture in self.pictures:
            picture.image.load()

    @property
    def media(self) -> tuple[Picture | Video, ...]:
        return (self.video,) if self.video else self.pictures


@dataclass(frozen=True, slots=True)
class Decoding:
    """How a reply is generated. Runs that differ only in this can share a loaded model."""

    new_tokens: int
    temperature: float
    seed: int


@dataclass(frozen=True, slots=True, eq=False)
class Request:
    """What a model is given. It holds no gold. In a re-ask, `turns` are the first reply and our follow-up."""

    id: str
    prompt: Prompt
    options: Mapping[str, str]
    multiple: bool = False
    view: View | None = None
    turns: tuple[str, ...] = ()
    decoding: Decoding | None = None
    shared: str | None = None
    """Names the prompt up to the end of the footage, if other requests share that prefix and the model has a cache."""
    round: int = 0
    """The number of the item's rotation or sample, from 0."""
    variant: str = ""
    """Which of the workload's `variants` must answer, if there are any."""
    pictures: tuple[Picture, ...] = ()
    """The pictures that belong to the question. They follow the footage."""

    @property
    def draw(self) -> str:
        """Names the item and the round. A sampled reply is seeded by this name, and a replay is looked up by it."""
        return request_key(self.id, None, self.round)

    @property
    def prefix(self) -> tuple[Part, ...]:
        """The first user message up to the end of the footage. Empty if there is no footage."""
        parts = self._opening()
        while parts and isinstance(parts[-1], str):
            parts.pop()
        return tuple(self._tidied(parts))

    def _tidied(self, parts: Iterable[Part]) -> list[Part]:
        """Some chat templates put a line break between two texts, so those that we add join their neighbours."""
        joins = self.prompt.between or self.prompt.lead_in or self.pictures or (self.view and self.view.video_starts)
        tidied: list[Part] = []
        for part in filter(None, parts):
            if joins and tidied and isinstance(tidied[-1], str) and isinstance(part, str):
                tidied[-1] += part
            else:
                tidied.append(part)
        return tidied

    def _opening(self) -> list[Part]:
        """The footage, and all the words that come before the prompt's `text`."""
        prompt, view = self.prompt, self.view
        if view is None or view.video:
            return [prompt.opening, *(view.media if view else ())]
        # The labels rise even where the pictures are shuffled, or they would give the true order away.
        times = view.stands_for or sorted(picture.time for picture in view.pictures)
        waiting = list(reversed(prompt.between))
        parts: list[Part] = [prompt.setting]

        def add_texts_before(time: float) -> None:
            while waiting and waiting[-1][0] < time:
                parts.append(waiting.pop()[1])

        unnamed, video_start = list(enumerate(view.video_starts, 1))[::-1], 0.0
        for place, (time, picture) in enumerate(zip(times, view.pictures, strict=True)):
            if view.lead_in and prompt.lead_in and place == 0:
                parts.append(prompt.lead_in[0])
            elif view.lead_in and prompt.lead_in and place == view.lead_in:
                add_texts_before(view.window.start)
                parts.append(prompt.lead_in[1])
            while unnamed and unnamed[-1][1] <= time:
                number, video_start = unnamed.pop()
                add_texts_before(video_start)
                parts.append(f"\nVideo {number}:\n")
            add_texts_before(time)
            parts += [prompt.frame_label.replace("{time}", f"{time - video_start:.1f}"), picture]
        return [*parts, *(text for _, text in reversed(waiting))]

    @property
    def messages(self) -> list[Message]:
        """The chat for a back end to send. The most shared parts come first, so a prefix cache reads a clip once."""
        parts: list[Part] = [str(self.prompt)]
        if self.view or self.pictures:
            parts = self._opening()
            for number, picture in enumerate(self.pictures, 1):
                parts += [f"\nImage {number} of the question:", picture]
            parts = self._tidied([*parts, self.prompt.text])
        later = [Message("user" if index % 2 else "assistant", (turn,)) for index, turn in enumerate(self.turns)]
        system = [Message("system", (self.prompt.system,))] if self.prompt.system else []
        return [*system, Message("user", tuple(parts)), *later]


@dataclass(frozen=True, slots=True)
class Reply:
    """What a model returns for a request: `reply` or `loglikelihoods`, or an `error` with its `cause`."""

    reply: str | None = None
    loglikelihoods: tuple[float, ...] | None = None
    finish: str = "stop"
    """Why the reply ended: "stop", "length", "repetition", "refusal", "content_filter" or "error".

    The engine also reads the providers' words for these, such as "max_tokens". Any other word fails the item.
    """
    input_tokens: int = 0
    output_tokens: int = 0
    seconds: float = 0.0
    error: str | None = None
    cause: str | None = None
    frames: tuple[float, ...] | None = None
    """The times of the frames that the model saw. A model fills this in only for a raw clip."""
    model: str | None = None
    """The model's version, as its server names it."""
    thinking: str | None = None
    """What the model thought before its `reply`. No answer is read from it."""
    clip_frames: int | None = None
    """How many frames the raw clip had."""
    thinned_from: int | None = None
    """How many frames the rate or the raw clip would have given, if a cap or a budget made them fewer.

    0 says that the clip was thinned, and that its count was not recorded.
    """
    shrunk_to: tuple[int, int] | None = None
    """The frames' width and height, if a budget of tokens made them smaller."""
    outside: float | None = None
    """The probability that the reply would have begun with something other than an option's key."""
    cached_tokens: int | None = None
    written_tokens: int | None = None
    """How many of the input tokens were read from a provider's cache, and how many were written to it."""
    thinking_tokens: int | None = None
    """Thinking tokens are counted in `output_tokens` too."""
    tier: str | None = None
    """The service tier, if the server names one."""
    provider: str | None = None
    """The company that ran the model, if a gateway names one."""
    cost: float | None = None
    """In dollars. The engine works it out from the tokens, unless the server says what it charged."""

    @property
    def from_cache(self) -> int:
        return self.cached_tokens or 0

    @property
    def to_cache(self) -> int:
        return self.written_tokens or 0

    @property
    def is_refusal(self) -> bool:
        return self.finish in ("refusal", "content_filter")

    @property
    def is_cut_off(self) -> bool:
        return self.finish in ("length", "repetition")

    @property
    def low_option_probability(self) -> bool:
        """Whether most of the probability fell outside the options' keys."""
        return (self.outside or 0) > 0.5


@dataclass(frozen=True, slots=True, kw_only=True)
class SavedReply(Reply):
    """One line of a run's journal: the model's reply, and what the engine notes about it."""

    id: str = ""
    asking: str | None = None
    """Names the re-ask or the footage check that this reply answers. None for the item's question."""
    round: int | None = None
    """The number of the rotation or sample. None for the first."""
    round_kind: str | None = None
    """Whether that `round` is a "rotation" or a "sample", so that a replay cannot mistake one for the other."""
    follow_up: str | None = None
    """The text of the re-ask that this reply needs. The reply to the re-ask is scored in its place."""
    no_frames: bool | None = None
    """Whether the item was asked without pictures, because its window has none."""
    window_cut_at: float | None = None
    """The end of the recording, if the clip runs past it."""
    lead_in_frames: int | None = None
    """With a lead-in, how many of the `frames` come from before the window."""
    frames_from: str | None = None
    """The recording that the frames came from, if it is not the item's."""
    footage_digest: str | None = None
    frames_digest: str | None = None
    """Digests of the whole recording, and of the frame files that the model saw."""
    pictures_digest: str | None = None
    """A digest of the pictures that belong to the question."""
    raised_limit: int | None = None
    """The limit on new tokens for this reply, if the run began with a smaller limit."""
    request: str | None = None
    """In a sweep, a digest of the request, so that other runs can reuse this reply."""
    copied_from: str | None = None
    """For a reused reply, the run of the sweep that paid for it."""
    from_reasoning: bool | None = None
    """Whether the server sent no content, and `reply` is the answer that ended its `thinking`."""

    @classmethod
    def of(cls, reply: Reply, item_id: str) -> SavedReply:
        """A field that the model left as None gets its default."""
        values = {name: value for name in Reply.__match_args__ if (value := getattr(reply, name)) is not None}
        return cls(**values, id=item_id)

    @property
    def key(self) -> str:
        return request_key(self.id, self.asking, self.round)

    @property
    def window_frames(self) -> int:
        """How many frames of the window itself the model was given."""
        return len(self.frames) - (self.lead_in_frames or 0) if self.frames else self.clip_frames or 0

    @property
    def saw_frames_in_order(self) -> bool:
        return bool(self.frames) and list(self.frames or ()) == sorted(self.frames or ())

    @property
    def final(self) -> bool:
        """Whether an answer is read from this reply, which is so unless it failed or needs a re-ask."""
        return self.error is None and self.follow_up is None

    def failed(self, cause: str, error: str) -> SavedReply:
        """This reply as a failure. It keeps its text and token counts, and is never scored."""
        return replace(self, error=error, cause=cause, finish="error")


def request_key(item_id: str, asking: str | None, number: int | None = None) -> str:
    """The key of a request, and of its reply and answer. `asking` is as in `SavedReply`; `number` is the round."""
    return f"{item_id}\n{number or 0} {asking or ''}" if asking or number else item_id


@dataclass(frozen=True, slots=True)
class Note:
    """A warning, or anything else that must be said beside a figure. It stays a record until it is printed.

    `text` is in our own words. The `example`, the `detail` and the `command` may name an item or a file, so a shared
    page leaves those out. `subject` is the run or the curve that the note is about.
    """

    text: str
    example: str = ""
    detail: str = ""
    command: str = ""
    subject: str = ""
    topic: Literal["", "data", "frames", "replies", "chance"] = ""
    is_fatal: bool = False
    """Whether the figure does not measure the model at all."""

    def __str__(self) -> str:
        text = f"{self.text}, such as {self.example}" if self.example else self.text
        return f"{': '.join(filter(None, (self.subject, text, self.detail)))} {self.command}".rstrip()

    def public(self) -> Note:
        return replace(self, text=f"{self.text}." if self.example else self.text, example="", detail="", command="")


def chose_the_gold(item: Item, chosen: tuple[str, ...]) -> bool:
    return chosen == item.gold or set(chosen) == set(item.gold)


@dataclass(frozen=True)
class Judgement(Answer):
    """A judge's verdict on a written answer. Its `reason` is "accepted" or "rejected", and its `evidence` the quote."""

    for_another_item: str | None = None
    """Its verdict on the same answer to another participant's item, or "undecided"."""


class Grade(NamedTuple):
    """The `answer` that a scorer read, its `score`, and its part of the headline's numerator and denominator."""

    answer: Any
    score: float
    counts: tuple[float, float]
    size_if_right: float | None = None
    """Its part of the denominator if the answer had been right, where that would be another."""


@dataclass(frozen=True, slots=True)
class Outcome:
    """All that a run knows of one item. `correct` comes from `is_right`, or with a `grade` from a score of 1."""

    item: Item
    reply: SavedReply | None = None
    answer: Answer | None = None
    is_right: Callable[[Item, tuple[str, ...]], bool] = field(default=chose_the_gold, compare=False, repr=False)
    first_reply: SavedReply | None = None
    """Where the item was asked once more, the reply that `reply` replaced."""
    later: tuple[Outcome, ...] = ()
    """The outcomes of the item's other rotations or samples."""
    is_sampled: bool = False
    grade: Grade | None = None
    """The scorer's result. None for multiple choice."""
    # Every metric of every breakdown reads these, so they are worked out once.
    text: str = field(init=False)
    chosen: tuple[str, ...] = field(init=False)
    scored: bool = field(init=False)
    correct: bool = field(init=False)
    status: str = field(init=False)

    def __post_init__(self) -> None:
        chosen = self.answer.answer if self.answer else ()
        object.__setattr__(self, "text", (self.reply.reply or "") if self.reply else "")
        object.__setattr__(self, "chosen", chosen)
        object.__setattr__(self, "scored", self.answer is not None and self.answer.status != "failed")
        correct = self.grade.score == 1 if self.grade else bool(chosen) and self.is_right(self.item, chosen)
        object.__setattr__(self, "correct", correct)
        unanswered = "failed" if self.reply and self.reply.error is not None else "pending"
        object.__setattr__(self, "status", self.answer.status if self.answer else unanswered)

    @property
    def value(self) -> Any:
        """The answer as JSON: a list of the chosen keys, or what the task's scorer read."""
        return self.grade.answer if self.grade else list(self.chosen)

    @property
    def replies(self) -> list[SavedReply]:
        return [reply for outcome in self.rounds for reply in (outcome.reply, outcome.first_reply) if reply]

    @property
    def rounds(self) -> tuple[Outcome, ...]:
        return self, *self.later

    def has_status(self, *statuses: str) -> bool:
        """Whether any of the item's rounds has one of these statuses."""
        return self.status in statuses or (bool(self.later) and any(one.status in statuses for one in self.later))

    @property
    def reply_name(self) -> str:
        """The item's id as a person is shown it, with the round's number after the first round."""
        number = self.reply and self.reply.round
        return f"{self.item.id} (round {number + 1})" if number else self.item.id

    @property
    def score(self) -> float:
        """From 0 to 1. A sampled item scores the mean over its samples."""
        if not self.is_sampled:
            return self.grade.score if self.grade else self.correct
        return sum(sample.grade.score if sample.grade else sample.correct for sample in self.rounds) / len(self.rounds)

    @property
    def counts(self) -> tuple[float, float]:
        """What the item adds to the numerator and the denominator of its task's headline metric."""
        if not self.grade:
            return self.score, 1.0
        counts = [outcome.grade.counts for outcome in self.rounds if outcome.grade]
        return sum(part for part, _ in counts) / len(counts), sum(whole for _, whole in counts) / len(counts)

    @property
    def no_frames(self) -> bool:
        return bool(self.reply and self.reply.no_frames)

    @property
    def reason(self) -> str | None:
        """Why the item has no answer, or which rule found it."""
        if self.answer:
            return self.answer.reason
        return self.reply.error if self.reply else None

    @property
    def cause(self) -> str | None:
        return cause_of(self.reply, self.answer)


def cause_of(reply: Reply | None, answer: Answer | None) -> str | None:
    """For a failed item, what failed, such as the server or the extractor."""
    if answer:
        return None if answer.status != "failed" else "judge" if isinstance(answer, Judgement) else "extractor"
    return reply.cause if reply and reply.error is not None else None


@dataclass(frozen=True, slots=True)
class Estimate:
    """A figure and its 95% interval. `note` says why either is missing.

    `value` counts undecided replies as wrong. `at_most` is the figure with all of them right, where that differs.
    """

    value: float | None
    ci95: tuple[float, float] | None = None
    note: str | None = None
    at_most: float | None = None

    def with_note(self, note: str) -> Estimate:
        return replace(self, note=f"{self.note}; {note}" if self.note else note)


@dataclass(frozen=True)
class Metric:
    """A score, and all that a table or a chart needs to know of it.

    `measure` is given scored outcomes, at least one, and may give None where the metric does not apply. A share is
    printed in percent. `shown` is the most prominent place that has the metric, and the later places have it too: a
    chart, a column of the run's own table, a column of the paper's table, a note under the run's table, and
    scores.json. `best` says which figure a table puts in bold. A metric with `against_baselines` is best when highest.
    """

    name: str
    meaning: str
    measure: Callable[[Sequence[Outcome]], Estimate | float | None] = lambda outcomes: None
    unit: Literal["share", "signed share", "number"] = "share"
    shown: Literal["chart", "headline", "table", "note", "file"] = "headline"
    label: str = ""
    against_baselines: bool = False
    best: Literal["highest", "lowest"] | None = None
    of_item: Callable[[Outcome], float] | None = None
    """For a mean over items, each item's value. With this function, runs can be tested against each other."""
    size_of_item: Callable[[Outcome], float] | None = None
    """For a pooled ratio, what each item adds to the denominator. `of_item` is then its part of the numerator."""
    covers: Callable[[Item], bool] | None = None
    """Whether the metric applies to an item. None means every item."""
    by_task: bool = False
    """Whether the metric gives each task equal weight, whatever the benchmark's `strata` are."""
    chance: str | None = None
    """The name of the metric that holds this metric's level of chance."""
    step: float = 1.0
    """The smallest change in one item's value. A difference's standard error is at least this, over the item count."""
    limits: tuple[float, float] | None = None
    """The least and the most that a `number` can be, if it has limits."""

    @property
    def bounds(self) -> tuple[float, float]:
        return self.limits or {"share": (0.0, 1.0), "signed share": (-1.0, 1.0)}.get(self.unit, (-math.inf, math.inf))

    def decimals(self, value: float) -> int:
        """How many decimal places a table prints."""
        if self.unit != "number":
            return 1
        if 0 < abs(value) < 0.01:
            return 2 - math.floor(math.log10(abs(value)))
        return 0 if abs(value) >= 100 else 2 if abs(value) >= 1 else 3

    def as_printed(self, value: float) -> float:
        return round(value if self.unit == "number" else 100 * value, self.decimals(value))

    @property
    def improves_with_right_answers(self) -> bool:
        return self.against_baselines or self.best == "highest" or bool(self.best and self.of_item)

    def __str__(self) -> str:
        return self.label or self.name.replace("_", " ")


@dataclass(frozen=True, slots=True)
class Section:
    """The scores of a task, of part of one, or of a whole run. Failed and pending items are outside `n`.

    `counts` is by status. It counts failed and pending items, and the other items' replies in all their rounds.
    """

    n: int
    metrics: Mapping[str, Estimate]
    counts: Mapping[str, int] = field(default_factory=dict)
    baselines: Mapping[str, float] = field(default_factory=dict)
    breakdowns: Mapping[str, Mapping[str, Section]] = field(default_factory=dict)
    caveats: Mapping[str, int] = field(default_factory=dict)
    """How many of the `n` items have each mark, such as `no_frames`."""
    headline: str = ""
    """The name of the metric by which the section is ranked and tested."""
    undecided_share: float = field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "undecided_share", self.share_of_replies("undecided"))

    @property
    def score(self) -> Estimate:
        return self.metrics[self.headline]

    def share_of_replies(self, *statuses: str) -> float:
        replies = sum(self.counts.get(status, 0) for status in ("answered", *NO_OPTION))
        return sum(self.counts[status] for status in statuses) / replies if replies else 0.0


@dataclass(frozen=True, slots=True)
class Scores:
    """The content of scores.json. `answers` names the extractor's folder under answers/."""

    format: int
    complete: bool
    closed_without_failed: bool
    extractor: str
    answers: str
    mean_frames_sent: float | None
    usage: Mapping[str, float]
    warnings: tuple[str, ...]
    overall: Section
    tasks: Mapping[str, Section]
    judge: str | None = None


def grouped(records: Iterable[T], key: Callable[[T], K]) -> dict[K, list[T]]:
    """The records that have each key, in the order that they came."""
    groups = defaultdict(list)
    for record in records:
        groups[key(record)].append(record)
    return dict(groups)
