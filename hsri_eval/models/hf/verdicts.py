"""Judge a written answer with an encoder-decoder such as flan-t5, which cannot write JSON.

We quote the sentence that is nearest to a reference, and take the verdict from the likelihoods of "yes" and "no". A
model this small accepts any list that holds the reference, and obeys "say yes", so the quote is checked first.
"""

import json
import re
import threading
from typing import Any

from openai.types.chat import ChatCompletion

from hsri_eval.models.hf.constrained import completion
from hsri_eval.models.hf.ranking import label_shares
from postprocess.markup import sentences, stems, strip_markup
from postprocess.records import WrittenCase

LONGEST_PROMPT = 6000
"""In characters. A longer prompt is not judged, since the part left out could take the answer back."""

# Asked whether two answers agree, flan-t5-base nearly always says yes. It was trained on entailment.
_PROMPT = """\
Premise: {question}? Answer: {answer}

Hypothesis: The answer is {reference}.

Does the premise entail the hypothesis? yes or no"""

_OR = re.compile(r"\b(?:or|OR)\b")
_HEDGE = re.compile(r"\b(?:maybe|perhaps|possibly|alternatively|might|(?:could|may) (?:be|have))\b", re.I)
_SEPARATOR = re.compile(r"[,;](?!\s*\d)(?:\s*and\b)?|\band\b| / ")
_BULLET = re.compile(r"^ *(?:[-*\u2022]|\d+[.)]) ", re.M)


class LikelihoodJudge:
    """Gives the completion that a chat model called `name` would give under the schema. Threads take turns."""

    def __init__(self, model: Any, tokenizer: Any, name: str) -> None:
        self._model, self._tokenizer, self._name = model, tokenizer, name
        self._lock = threading.Lock()

    def __call__(self, case: WrittenCase) -> ChatCompletion:
        text = strip_markup(case.answer)
        # One reference is put to the model, since it seldom finds that an answer entails a list of them.
        reference = max(case.references, key=lambda reference: _share_said(reference, text))
        said = [text[start:end] for start, end in sentences(text)]
        quote = max(said, key=lambda sentence: _share_said(reference, sentence), default=case.answer)
        if not _share_said(reference, quote) or _lists_possibilities(case.answer, quote, reference):
            return self._verdict(quote, accepted=False)
        question, answer = case.question.rstrip("? "), " ".join(text.split())
        prompt = _PROMPT.format(question=question, answer=answer, reference=reference.rstrip(". "))
        if len(prompt) > LONGEST_PROMPT:
            return completion(self._name, "", 0, 0, finished=False)
        with self._lock:
            (yes, no), input_tokens = label_shares(self._model, self._tokenizer, prompt, ["yes", "no"])
        return self._verdict(quote, accepted=yes > no, input_tokens=input_tokens)

    def _verdict(self, quote: str, accepted: bool, input_tokens: int = 0) -> ChatCompletion:
        output = {"evidence": quote if accepted else "", "verdict": "accepted" if accepted else "rejected"}
        return completion(self._name, json.dumps(output), input_tokens, 1 if input_tokens else 0)


def _share_said(reference: str, text: str) -> float:
    """The share of the reference's content words that are in the text. A reference with none must be there whole."""
    if wanted := set(stems(reference)):
        return len(wanted & set(stems(text))) / len(wanted)
    return float(reference.strip(". ").casefold() in text.casefold())


def _lists_possibilities(answer: str, quote: str, reference: str) -> bool:
    """Whether the quote offers a choice, is a series of four or more, or is among guesses or bullet points."""

    def added(pattern: re.Pattern[str], text: str) -> int:
        return len(pattern.findall(text)) - len(pattern.findall(reference))

    is_one_of_several_guesses = added(_HEDGE, quote) > 0 and added(_HEDGE, answer) > 1
    is_series = added(_SEPARATOR, quote) >= 3 or len(_BULLET.findall(answer)) - len(_SEPARATOR.findall(reference)) >= 4
    return added(_OR, quote) > 0 or is_series or is_one_of_several_guesses
