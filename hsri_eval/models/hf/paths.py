"""The ways in which a loaded model can answer a group of requests, from the plain one to the most shared."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from hsri_eval.models.hf import copied, endings, packed, plain
from hsri_eval.models.hf.chat import Chat, Inputs, is_pixels
from hsri_eval.models.hf.features import Features, FrameFeatures, encode_pixels
from hsri_eval.records import Request


@dataclass(frozen=True)
class Reuse:
    """Whether vision features are kept for each frame or each clip, and whether questions are answered together."""

    features: Literal["frame", "clip"] | None = None
    together: bool = False
    by_copy: bool = False
    """Whether questions that go together share their prefix through a copy of its cache, rather than in one row."""


PLAIN = Reuse()


@dataclass
class Prepared:
    """A group of requests with the work done that needs no model. They share a view, or have none."""

    requests: Sequence[Request]
    reuse: Reuse
    questions: list[Inputs] = field(default_factory=list)
    choices: list[plain.Choice] = field(default_factory=list)
    pixels: dict[str, Inputs] = field(default_factory=dict)
    whole: Inputs = field(default_factory=dict)
    features: Features = field(default_factory=dict)

    def length(self, index: int) -> int:
        """The longest stretch that the model must attend over."""
        if self.choices:
            context, tails = self.choices[index]
            return len(context) + max(map(len, tails))
        return int(self.questions[index]["input_ids"].shape[1])


class Paths:
    def __init__(self, model: Any, chat: Chat, cache_megabytes: int) -> None:
        self.model, self.chat = model, chat
        self.ends = plain.drop_decoding_defaults(model, chat.tokenizer)
        self.frames = FrameFeatures(model, chat, cache_megabytes)

    def prepare(self, requests: Sequence[Request], reuse: Reuse) -> Prepared:
        prepared, view = Prepared(requests, reuse), requests[0].view
        if requests[0].prompt.endings:
            prepared.choices = [self._choice(request) for request in requests]
        elif view and reuse.features == "frame":
            prepared.questions = self.chat.encode_tokens(requests)
            prepared.pixels = self.frames.prepare(view.pictures)
        elif view and (reuse.features == "clip" or reuse.by_copy):
            prepared.whole = self.chat.encode(requests[0])
            prepared.questions = self.chat.encode_tokens(requests, prepared.whole)
        else:
            prepared.questions = [self.chat.encode(request) for request in requests]
        return prepared

    def _choice(self, request: Request) -> plain.Choice:
        query = str(request.prompt)
        # Spaces that end the query belong to the ending's first token.
        context = self.chat.tokens(query.rstrip())
        return context, [self.chat.tokens(query + ending)[len(context) :] for ending in request.prompt.endings]

    def score(self, prepared: Prepared, indices: Sequence[int]) -> Iterator[tuple[int, tuple[float, ...]]]:
        choices = [prepared.choices[index] for index in indices]
        if prepared.reuse.by_copy:
            return ((index, copied.score(self.model, prepared.choices[index])) for index in indices)
        if prepared.reuse.together:
            return zip(indices, endings.score(self.model, choices), strict=True)
        return ((index, plain.score(self.model, prepared.choices[index])) for index in indices)

    def generate(
        self, prepared: Prepared, indices: Sequence[int], choosers: Sequence[plain.Choose], limit: int
    ) -> Iterator[tuple[int, list[int]]]:
        questions = [prepared.questions[index] for index in indices]
        view, reuse = prepared.requests[0].view, prepared.reuse
        if view and reuse.features and not prepared.features:
            prepared.features = (
                self.frames.features(view.pictures, prepared.pixels)
                if reuse.features == "frame"
                else encode_pixels(self.model, prepared.whole)
            )
        media = {name: value for name, value in prepared.whole.items() if is_pixels(name)}
        if prepared.features:
            media = {"mm_encoder_outputs": prepared.features}
        replies: Iterable[tuple[int, list[int]]]
        if reuse.by_copy and len(questions) > 1:
            replies = copied.generate(self.model, questions, media, choosers, limit, self.ends)
        elif reuse.by_copy or not reuse.together:
            replies = (
                (row, plain.generate(self.model, [question | media], [choosers[row]], limit, self.ends)[0])
                for row, question in enumerate(questions)
            )
        elif view:
            replies = packed.generate(self.model, questions, prepared.features, choosers, limit, self.ends)
        else:
            replies = enumerate(plain.generate(self.model, questions, choosers, limit, self.ends))
        for row, tokens in replies:
            yield indices[row], tokens
