"""Mark a reply as cut off if it used exactly the token limit, although its server says that it ended by itself."""

from dataclasses import replace

from hsri_eval.engine.job import Call
from hsri_eval.engine.stages.base import Stage
from hsri_eval.models.base import part_thinking
from hsri_eval.records import FOOTAGE_CHECK, SavedReply
from hsri_eval.scoring.extractors import question_of
from postprocess.endings import has_whole_answer


class HiddenCutOffs(Stage):
    def before_save(self, call: Call, reply: SavedReply) -> SavedReply:
        if reply.finish != "stop" or reply.reply is None or call.query.name == FOOTAGE_CHECK:
            return reply
        # Some servers leave the thinking out of the limit.
        counts = (reply.output_tokens, reply.output_tokens - (reply.thinking_tokens or 0))
        if call.job.plan.settings.new_tokens not in counts or _has_answer(call, part_thinking(reply)):
            return reply
        return replace(reply, finish="length")


def _has_answer(call: Call, reply: SavedReply) -> bool:
    """A reply can also end by itself on its last allowed token."""
    if (task := call.job.plan.benchmark.task(call.item.task)).scorer:
        # A written answer or a list of spans could always have gone on.
        return not (task.is_written or task.is_spans) and task.scoring.answer(reply).status == "answered"
    return has_whole_answer(question_of(call.item), reply.reply or "")
