"""Extract an answer with an encoder-decoder such as flan-t5, which cannot write JSON.

We fill the schema from the likelihoods of the options' labels, and answer only if one label is clearly ahead.
"""

import json
import logging
from typing import Any

import torch
from openai.types.chat import ChatCompletion

from hsri_eval.models.hf.constrained import completion
from postprocess.evidence import overlap
from postprocess.markup import sentences, strip_markup
from postprocess.prompt import NO_ANSWER
from postprocess.records import Case

LEAST_PROBABILITY = 0.7
"""The least probability of the chosen label among all labels, "none" included. Tuned on development replies."""

# Limits in characters. These models were trained on 512 tokens, and a reply chooses at its start or its end.
_OPENING, _ENDING, _QUESTION, _OPTION = 250, 450, 300, 160

_WHICH = """\
Read the text and answer the question.

Text: {reply}

According to the text: {question}
Options:
{options}
Answer:"""
_WHETHER = """\
Question: {question}

A student replied: "{reply}"

Did the student choose ({key}) {option}?
Options:
- yes
- no
Answer:"""
_LETTERS = "ABCDEFGHIJKLMNOPQRSTUVW"  # Each is one token for T5, and X is not.
_NONE = "The text does not say"

# transformers rightly keeps flan-t5's two embeddings apart, and then warns of it with advice that users cannot follow.
logging.getLogger("transformers.modeling_utils").addFilter(lambda record: "NOT tie them" not in record.getMessage())


def rank_options(model: Any, tokenizer: Any, name: str, case: Case) -> ChatCompletion:
    """Read one reply, and return the completion that a chat model called `name` would give under the schema."""
    reader = _Reader(model, tokenizer, case)
    output = json.dumps(reader.read())
    return completion(name, output, reader.input_tokens, reader.output_tokens)


class _Reader:
    """Reads one reply, and counts the tokens."""

    def __init__(self, model: Any, tokenizer: Any, case: Case) -> None:
        self._model, self._tokenizer, self._question = model, tokenizer, case.question
        self._cut_off = case.cut_off
        text = strip_markup(case.reply)
        spans = sentences(text)
        kept = [span for span in spans if span[0] < _OPENING or span[1] > len(text) - _ENDING]
        self._is_whole = kept == spans
        self._sentences = [" ".join(text[start:end].split()) for start, end in kept]
        seen = " ".join(self._sentences)
        if len(seen) > 2 * (_OPENING + _ENDING):
            seen = f"{seen[:_OPENING]} ... {seen[-_ENDING:]}"
        self._fields = {"question": case.question.text[-_QUESTION:], "reply": seen}
        self.input_tokens = self.output_tokens = 0

    def read(self) -> dict[str, Any]:
        question = self._question
        candidates = [key for key in question.options if overlap(question, key, self._fields["reply"])]
        if self._cut_off:
            candidates = []  # A model this small would mistake an option under consideration for the choice.
        keys = self._several(candidates) if question.multiple else self._one(candidates)
        answer = keys or [f"{NO_ANSWER}hedged"]
        return {"evidence": self._evidence(keys) if keys else "", "answer": answer if question.multiple else answer[0]}

    def _one(self, candidates: list[str]) -> list[str]:
        options = self._question.options
        labels = _labels(list(options))
        if not candidates or not labels:
            return []
        texts = [*(" ".join(strip_markup(text).split())[:_OPTION] for text in options.values()), _NONE]
        listing = "\n".join(f"({label}) {text}" for label, text in zip(labels, texts, strict=True))
        probabilities = self._probabilities(_WHICH.format(options=listing, **self._fields), labels)
        return [key for key, share in zip(options, probabilities, strict=False) if share >= LEAST_PROBABILITY]

    def _several(self, candidates: list[str]) -> list[str]:
        """Ask about each option.

        There is no answer unless the whole reply was seen and every option is clearly decided.
        """
        keys = []
        for key in candidates if self._is_whole else ():
            prompt = _WHETHER.format(key=key, option=self._question.options[key][:_OPTION], **self._fields)
            yes, no = self._probabilities(prompt, ["yes", "no"])
            if max(yes, no) < LEAST_PROBABILITY:
                return []
            if yes > no:
                keys.append(key)
        return keys

    def _evidence(self, keys: list[str]) -> str:
        """The sentence that best matches the chosen options. In a tie, the last one."""
        return max(reversed(self._sentences), key=lambda said: sum(overlap(self._question, key, said) for key in keys))

    def _probabilities(self, prompt: str, labels: list[str]) -> list[float]:
        shares, input_tokens = label_shares(self._model, self._tokenizer, prompt, labels)
        self.input_tokens += input_tokens
        self.output_tokens += 1
        return shares


def label_shares(model: Any, tokenizer: Any, prompt: str, labels: list[str]) -> tuple[list[float], int]:
    """Each label's share of the labels' likelihood as the first token of the output, and the prompt's length."""
    inputs = tokenizer(prompt, return_tensors="pt", split_special_tokens=True, verbose=False)
    start = torch.tensor([[model.config.decoder_start_token_id]], device=model.device)
    with torch.inference_mode():
        logits = model(**inputs.to(model.device), decoder_input_ids=start, use_cache=False).logits
    tokens = [tokenizer(label, add_special_tokens=False)["input_ids"][0] for label in labels]
    return logits[0, 0, tokens].softmax(0).tolist(), inputs["input_ids"].shape[1]


def _labels(keys: list[str]) -> list[str]:
    """A label for each option and one for "none". The labels are the keys if those are single letters or digits."""
    for alphabet in (_LETTERS, "123456789"):
        spare = [label for label in alphabet if label not in keys]
        if set(keys) <= set(alphabet) and spare:
            return [*keys, next((label for label in spare if label > max(keys)), spare[0])]
    return list(_LETTERS[: len(keys) + 1]) if len(keys) < len(_LETTERS) else []
