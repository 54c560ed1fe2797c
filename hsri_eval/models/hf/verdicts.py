"""Judge a written answer with an encoder-decoder such as flan-t5, which cannot write JSON.

We fill the schema from the likelihoods of "yes" and "no", and quote the sentence that is nearest to a reference.
"""

import json
import threading
from typing import Any

from openai.types.chat import ChatCompletion

from hsri_eval.models.hf.constrained import completion
from hsri_eval.models.hf.ranking import label_shares
from postprocess.markup import sentences, stems, strip_markup
from postprocess.records import WrittenCase

LEAST_PROBABILITY = 0.5
"""The least probability of "yes" that accepts an answer."""

LONGEST_PROMPT = 6000
"""In characters. A longer prompt is not judged, since the part left out could take the answer back."""

_PROMPT = """\
Question: {question}
Correct answer: {references}
Student's answer: {answer}

Does the student's answer agree with the correct answer?
Options:
- yes
- no
Answer:"""


class LikelihoodJudge:
    """Gives the completion that a chat model called `name` would give under the schema. Threads take turns."""

    def __init__(self, model: Any, tokenizer: Any, name: str) -> None:
        self._model, self._tokenizer, self._name = model, tokenizer, name
        self._lock = threading.Lock()

    def __call__(self, case: WrittenCase) -> ChatCompletion:
        text = strip_markup(case.answer)
        references = " or ".join(case.references)
        prompt = _PROMPT.format(question=case.question, references=references, answer=" ".join(text.split()))
        if len(prompt) > LONGEST_PROMPT:
            return completion(self._name, "", 0, 0, finished=False)
        with self._lock:
            (yes, _), input_tokens = label_shares(self._model, self._tokenizer, prompt, ["yes", "no"])
        if yes < LEAST_PROBABILITY:
            output = {"evidence": "", "verdict": "rejected"}
        else:
            wanted = set(stems(references))
            said = [text[start:end] for start, end in sentences(text)]
            nearest = max(said, key=lambda sentence: len(wanted & set(stems(sentence))), default=case.answer)
            output = {"evidence": nearest, "verdict": "accepted"}
        return completion(self._name, json.dumps(output), input_tokens, 1)
