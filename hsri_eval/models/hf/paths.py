"""The ways to answer a group of requests, from the plain path to the one that shares the most computation."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import Any, Literal

from hsri_eval.models.hf import copied, endings, keys, packed, plain
from hsri_eval.models.hf.chat import Chat, Inputs, is_pixels
from hsri_eval.models.hf.features import Features, FrameFeatures, encode_pixels
from hsri_eval.models.keys import (
    KeyProbabilities,
    KeyTokens,
    Tokens,
    key_probabilities,
    next_tokens_by_prefix,
    questions_of,
    tokenize_keys,
)
from hsri_eval.models.parts import media_in, pictures_in, text_before_endings
from hsri_eval.records import Request


@dataclass(frozen=True)
class Reuse:
    """Whether vision features are kept for each frame or each clip, and whether questions are answered together."""

    features: Literal["frame", "clip"] | None = None
    together: bool = False
    by_copy: bool = False
    """Whether questions that go together share their prefix through a copy of its cache, rather than in one row."""

    @property
    def is_packed(self) -> bool:
        return self.together and not self.by_copy


PLAIN = Reuse()


@dataclass
class Prepared:
    """A group of requests after all the preprocessing that needs no model. They share their media, or have none."""

    requests: Sequence[Request]
    reuse: Reuse
    questions: list[Inputs] = field(default_factory=list)
    choices: list[plain.Choice] = field(default_factory=list)
    pixels: dict[str, Inputs] = field(default_factory=dict)
    whole: Inputs = field(default_factory=dict)
    features: Features = field(default_factory=dict)
    spans: list[range] = field(default_factory=list)
    """When keys are scored, the indices in `questions` that belong to each request."""

    def length(self, index: int) -> int:
        """The length in tokens of the longest sequence that this request needs."""
        if self.choices:
            context, tails = self.choices[index]
            return len(context) + max(map(len, tails))
        questions = self.spans[index] if self.spans else [index]
        return max(int(self.questions[place]["input_ids"].shape[1]) for place in questions)


class Paths:
    def __init__(self, model: Any, chat: Chat, cache_megabytes: int) -> None:
        self.model, self.chat = model, chat
        self.ends = plain.drop_decoding_defaults(model, chat.tokenizer)
        self.frames = FrameFeatures(model, chat, cache_megabytes)
        self._tokenize_keys = cache(partial(tokenize_keys, tokenize=chat.bare_tokens))

    def prepare(self, requests: Sequence[Request], reuse: Reuse) -> Prepared:
        if not requests[0].prompt.keys:
            return self._prepare(requests, reuse)
        questions: list[Request] = []
        spans = []
        for asked in map(questions_of, requests):
            spans.append(range(len(questions), len(questions) + len(asked)))
            questions += asked
        return replace(self._prepare(questions, reuse), requests=requests, spans=spans)

    def _prepare(self, requests: Sequence[Request], reuse: Reuse) -> Prepared:
        prepared, has_media = Prepared(requests, reuse), bool(media_in(requests[0]))
        if requests[0].prompt.endings:
            prepared.choices = [self._choice(request) for request in requests]
        elif has_media and reuse.features == "frame":
            prepared.questions = self.chat.encode_tokens(requests)
            prepared.pixels = self.frames.prepare(pictures_in(requests[0]))
        elif has_media and (reuse.features == "clip" or reuse.by_copy):
            prepared.whole = self.chat.encode(requests[0])
            prepared.questions = self.chat.encode_tokens(requests, prepared.whole)
        else:
            prepared.questions = [self.chat.encode(request) for request in requests]
        return prepared

    def _choice(self, request: Request) -> plain.Choice:
        query = text_before_endings(request)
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

    def score_keys(self, prepared: Prepared, indices: Sequence[int]) -> Iterator[tuple[int, list[KeyProbabilities]]]:
        """Each request's index, with the key probabilities for each of its questions."""
        key_tokens: dict[int, KeyTokens] = {}
        for index in indices:
            tokens = self._tokenize_keys(prepared.requests[index].prompt.keys)
            key_tokens |= dict.fromkeys(prepared.spans[index], tokens)
        if media_in(prepared.requests[0]):
            found = self._key_probabilities_after_footage(prepared, key_tokens)
        else:
            found = {at: self._key_probabilities_after_text(prepared, at, tokens) for at, tokens in key_tokens.items()}
        return ((index, [found[at] for at in prepared.spans[index]]) for index in indices)

    def _key_probabilities_after_footage(
        self, prepared: Prepared, key_tokens: dict[int, KeyTokens]
    ) -> dict[int, KeyProbabilities]:
        prefixes = {}
        for at, tokens in key_tokens.items():
            # Markup is cheap in a packed row. Elsewhere it costs a pass, so it is run only if it turns out likely.
            prefixes[at] = list(next_tokens_by_prefix(tokens.every if prepared.reuse.is_packed else tokens.plain))
        return {
            at: key_probabilities(key_tokens[at], partial(self._logprobs_after, prepared, at, seen))
            for at, seen in zip(prefixes, self._next_tokens(prepared, prefixes), strict=True)
        }

    def _logprobs_after(
        self, prepared: Prepared, at: int, seen: keys.NextTokens, start: Tokens, tokens: list[int]
    ) -> list[float]:
        if start not in seen:
            seen |= self._next_tokens(prepared, {at: [start]})[0]
        return list(seen[start].float().log_softmax(dim=0)[tokens].tolist())

    def _key_probabilities_after_text(self, prepared: Prepared, at: int, key_tokens: KeyTokens) -> KeyProbabilities:
        context = prepared.questions[at]["input_ids"][0].tolist()
        totals: dict[Tokens, float] = {(): 0.0}

        def score(wanted: dict[Tokens, list[int]]) -> None:
            paths = [(*start, token) for start, tokens in wanted.items() for token in tokens]
            if new := [path for path in paths if path not in totals]:
                [(_, found)] = self.score(replace(prepared, choices=[(context, [*map(list, new)])]), [0])
                totals.update(zip(new, found, strict=True))

        def after(start: Tokens, tokens: list[int]) -> list[float]:
            score({start: tokens})
            return [totals[(*start, token)] - totals[start] for token in tokens]

        score(key_tokens.first_prefixes())
        return key_probabilities(key_tokens, after)

    def _next_tokens(self, prepared: Prepared, starts: dict[int, list[Tokens]]) -> list[keys.NextTokens]:
        if prepared.reuse.is_packed:
            self._encode_footage(prepared)
            questions = [prepared.questions[at] for at in starts]
            return keys.read(self.model, questions, prepared.features, [*starts.values()])
        seen: list[keys.NextTokens] = [{} for _ in starts]
        asked, choosers = [], []
        for (at, prefixes), logits in zip(starts.items(), seen, strict=True):
            for longest in set(prefixes) - {start[:-1] for start in prefixes if start}:
                asked.append(at)
                choosers.append(keys.ForcedTokens(longest, logits))
        steps = 1 + max(len(start) for prefixes in starts.values() for start in prefixes)
        list(self.generate(prepared, asked, choosers, steps))
        return seen

    def _encode_footage(self, prepared: Prepared) -> None:
        reuse = prepared.reuse
        if reuse.features and not prepared.features:
            prepared.features = (
                self.frames.features(pictures_in(prepared.requests[0]), prepared.pixels)
                if reuse.features == "frame"
                else encode_pixels(self.model, prepared.whole)
            )

    def generate(
        self, prepared: Prepared, indices: Sequence[int], choosers: Sequence[plain.Choose], limit: int
    ) -> Iterator[tuple[int, list[int]]]:
        questions = [prepared.questions[index] for index in indices]
        reuse = prepared.reuse
        self._encode_footage(prepared)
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
        elif media_in(prepared.requests[0]):
            replies = packed.generate(self.model, questions, prepared.features, choosers, limit, self.ends)
        else:
            replies = enumerate(plain.generate(self.model, questions, choosers, limit, self.ends))
        for row, tokens in replies:
            yield indices[row], tokens
