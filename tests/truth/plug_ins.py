"""The simulated benchmark and model as a user would plug them in, and the record of all that the model was asked."""

import math
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from support.number_tasks import Closeness
from truth.world import CHOICE, CLOSENESS, F1, LINES, Subject, World, behaviour, questions

import frame_sampling
import hsri_eval
from hsri_eval.records import Line

KEYS = "ABCDE"
REFUSAL = "I'm sorry, but I can't help with that request."
RAMBLING = "The guest walks in, and the robot turns its head towards the door."
UNFINISHED = "The guest walks in, and the"
TRANSCRIPT = "\n".join(text for _, _, text in LINES)
TOKENS_A_REPLY = 100
ENTRY_POINTS = {
    "benchmarks": {"pooled": f"{__name__}:Pooled", "balanced": f"{__name__}:Balanced"},
    "models": {"simulated": f"{__name__}:Simulated"},
}


class Asked(NamedTuple):
    model: str
    id: str
    shown: tuple[str, ...]
    frames: int
    sample: tuple[int, int] | None
    """The sampling seed and the sample's number, where the reply is sampled."""


@dataclass
class Stage:
    """What the plug-ins read and write. The product builds them by name, so it cannot be passed to them."""

    world: World = field(default_factory=World)
    subjects: dict[str, Subject] = field(default_factory=dict)
    footage: Path = Path()
    requests: list[Asked] = field(default_factory=list)
    second_turns: list[Asked] = field(default_factory=list)
    loads: int = 0
    exchanges: set[tuple[str, str, int, str, str, str | None]] = field(default_factory=set)
    """Of each first round: the model, the item, its count of frames, the system message, the prompt and the reply."""
    layouts: list[tuple[list[float], list[int]]] = field(default_factory=list)
    """For each request with frames: their times, and how many of them come before each line."""


STAGE = Stage()


def has_the_right_text(item, chosen):
    return len(chosen) == 1 and item.options[chosen[0]] == item.options[item.gold[0]]


class EventF1(hsri_eval.Scorer):
    name = F1

    def read(self, reply):
        return [*map(int, re.findall(r"\d+", reply))] if reply.startswith("The answer is") else None

    def score(self, answer, target):
        part, whole = self.counts(answer, target)
        return part / whole if whole else 1.0

    def counts(self, answer, target):
        listed = answer or []
        return 2 * len({*listed} & {*target}), len(listed) + len(target)


def _task(name):
    headline = STAGE.world.headline(name)
    if headline == CHOICE:
        return hsri_eval.Task(name, is_right=has_the_right_text)
    return hsri_eval.Task(name, scorer={CLOSENESS: Closeness, F1: EventF1}[headline]())


def _key_or_target(question):
    if not question.options:
        return {"target": question.right}
    options = dict(zip(KEYS, question.options, strict=False))
    return {"options": options, "gold": (KEYS[question.options.index(question.right)],)}


class Pooled(hsri_eval.Benchmark):
    description = "A simulated benchmark whose items weigh alike"
    cluster_name = "participant"
    supports = frozenset({"keys", "rotated"})
    ablation_breakdown = "source"

    @property
    def tasks(self):
        return tuple(map(_task, STAGE.world.tasks))

    def load(self):
        items = [
            hsri_eval.Item(
                id=question.id,
                task=question.task,
                group=question.recording,
                cluster=question.participant,
                clip=hsri_eval.Clip(STAGE.world.clip_start),
                question=f"{TRANSCRIPT}\n\nWhich token belongs to {question.id}?",
                transcript=TRANSCRIPT,
                lines=tuple(Line(*line) for line in LINES),
                meta={"source": question.source},
                **_key_or_target(question),
            )
            for question in questions(STAGE.world, self.settings.seed).values()
        ]
        return hsri_eval.Dataset(items)

    def open_footage(self, name):
        frames = [(float(second), path) for second, path in enumerate(sorted(STAGE.footage.iterdir()))]
        return frame_sampling.FrameFolder(frames, name=name)

    def breakdowns(self, item):
        return [("source", item.meta["source"])]


class Balanced(Pooled):
    description = "A simulated benchmark whose tasks weigh alike"

    def strata(self, items):
        return [item.task for item in items]


def _layout(request):
    times, before = [], {}
    for part in request.messages[-1].parts:
        if isinstance(part, str):
            before |= {text: len(times) for _, _, text in LINES if text in part}
        else:
            times.append(part.time)
    return times, [before.get(text) for _, _, text in LINES]


class Simulated(hsri_eval.Model):
    description = "simulated:NAME, whose replies are known"
    takes = frozenset({"images", "keys"})
    may_mislabel_replies = True

    def shared_base(self):
        return self.name

    def load(self):
        STAGE.loads += 1

    def _subject(self, request):
        """An adapter or a server's flag can name another subject. A server's flags are those that it started with."""
        adapter = self.workload.variants.get(request.variant, self).options.adapter
        return STAGE.subjects[self.options.vllm_args.get("subject") or Path(adapter or self.name).name]

    def reply(self, request):
        reply = self._reply(request)
        if not request.round:
            frames = len(request.view.pictures) if request.view else 0
            asked = self._subject(request).name, request.id, frames, request.prompt.system, str(request.prompt)
            # An empty reply is read from the end of its thinking.
            STAGE.exchanges.add((*asked, None if reply.thinking else reply.reply))
        return reply

    def _reply(self, request):
        subject, settings = self._subject(request), self.settings
        asked = Asked(
            model=subject.name,
            id=request.id,
            shown=tuple(request.options.values()),
            frames=len(request.view.pictures) if request.view else 0,
            sample=(settings.sampling_seed or 0, request.round) if settings.temperature else None,
        )
        # No seed changes what the model needs of a question: its task, its right answer and its difficulty.
        does = behaviour(subject, questions(STAGE.world, 0)[request.id], *asked[2:])
        label = f"({KEYS[does.choice]})" if asked.shown else f"The answer is {does.choice}."
        usage = {"input_tokens": TOKENS_A_REPLY - 1, "output_tokens": 1}
        if len([message for message in request.messages if message.role != "system"]) > 1:
            STAGE.second_turns.append(asked)
            return hsri_eval.Reply(label, **usage)
        STAGE.requests.append(asked)
        if request.view:
            STAGE.layouts.append(_layout(request))
        if request.id in subject.fails_on:
            raise RuntimeError("The simulated server failed.")
        if does.manner == "refuses":
            return hsri_eval.Reply(REFUSAL, finish="refusal" if request.prompt.keys else "stop", **usage)
        if not request.prompt.keys:
            if does.manner.startswith("stops"):
                declared = f"The answer is {label}." if asked.shown else label
                text = UNFINISHED if does.manner == "stops early" else f"{declared} {UNFINISHED}"
                if subject.mislabels and asked.shown:
                    return hsri_eval.Reply(text, **usage | {"output_tokens": request.decoding.new_tokens})
                return hsri_eval.Reply(text, finish="max_tokens", **usage)
            if subject.mislabels and asked.shown and does.manner == "plain" and does.choice % 2:
                return hsri_eval.Reply("", thinking=f"{RAMBLING}\nAnswer: {label}", **usage)
            return hsri_eval.Reply(RAMBLING if does.manner == "rambles" else label, **usage)
        outside = 0.9 if does.manner == "rambles" and not does.ties else 0.2
        logs = tuple(math.log(probability * (1 - outside)) for probability in does.probabilities)
        return hsri_eval.Reply(loglikelihoods=logs, outside=outside, **usage)
