"""Stop a run whose first replies all end at the token limit, before the rest are paid for."""

import threading

from hsri_eval.engine.job import Call
from hsri_eval.engine.stages.base import Stage
from hsri_eval.errors import Halt
from hsri_eval.records import SavedReply
from hsri_eval.scoring.extractors import extract
from hsri_eval.settings.options import NEW_TOKENS
from postprocess import Extractor

FIRST_REPLIES = 10
NEARLY_ALL = 9


class CutOffGuard(Stage):
    def __init__(self, *, is_remote: bool) -> None:
        self._is_remote = is_remote
        self._seen = self._wasted = 0
        self._lock = threading.Lock()

    def halt_if_needed(self, call: Call, reply: SavedReply) -> None:
        with self._lock:
            if self._seen == FIRST_REPLIES or reply.error is not None or call.query.follows:
                return
            self._seen += 1
            self._wasted += self._is_wasted(call, reply)
            if self._seen == FIRST_REPLIES and self._wasted >= NEARLY_ALL:
                raise Halt(
                    f"{self._wasted} of the first {FIRST_REPLIES} replies were cut off at "
                    f"{call.job.plan.settings.new_tokens:,} tokens before they gave an answer. Raise --max-new-tokens, "
                    "or turn the model's thinking off and name another --out. To go on as it is, repeat the command."
                )

    def _is_wasted(self, call: Call, reply: SavedReply) -> bool:
        if reply.finish != "length":
            return False
        if not (task := call.job.plan.benchmark.task(call.item.task)).is_extracted:
            return task.scoring.answer(reply).status != "answered"
        # A server may hide a model's thinking. A local model's thinking is visible, and a short limit may be intended.
        if self._is_remote or call.job.plan.settings.new_tokens >= NEW_TOKENS:
            return extract(Extractor(), call.item, reply).status != "answered"
        return bool(reply.thinking) and not reply.reply
