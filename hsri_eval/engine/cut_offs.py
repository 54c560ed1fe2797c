"""Stop a run whose first replies all end at the token limit, before the rest are paid for."""

import threading

from hsri_eval.errors import Halt
from hsri_eval.models.base import Model
from hsri_eval.records import Item, Reply
from hsri_eval.scoring.extractors import extract
from hsri_eval.settings.options import NEW_TOKENS
from postprocess import Extractor

FIRST_REPLIES = 10
NEARLY_ALL = 9


class CutOffs:
    """A run that is not new has had this warning, and its user has chosen to go on."""

    def __init__(self, model: Model, *, is_new: bool) -> None:
        self._model = model
        self._left = FIRST_REPLIES if is_new and model.reads_prompts else 0
        self._wasted = 0
        self._lock = threading.Lock()

    def watch(self, item: Item, reply: Reply, limit: int) -> None:
        with self._lock:
            if not self._left or reply.error is not None:
                return
            self._left -= 1
            self._wasted += self._is_wasted(item, reply, limit)
            if not self._left and self._wasted >= NEARLY_ALL:
                raise Halt(
                    f"{self._wasted} of the first {FIRST_REPLIES} replies were cut off at "
                    f"{limit:,} tokens before they gave an answer. Raise --max-new-tokens, or turn the model's "
                    "thinking off and name another --out. To go on as it is, repeat the command."
                )

    def _is_wasted(self, item: Item, reply: Reply, limit: int) -> bool:
        if reply.finish != "length":
            return False
        # A server may hide a model's thinking. A local model's is in plain sight, and a short limit may be meant.
        if self._model.remote or limit >= NEW_TOKENS:
            return extract(Extractor(), item, reply).status != "answered"
        return bool(reply.thinking) and not reply.reply
