"""Name each prefix that several requests share, so that the back end can ask its provider to cache it."""

from collections import Counter
from dataclasses import replace

from hsri_eval.engine.stages.base import Batches, Stage
from hsri_eval.files.digests import digest
from hsri_eval.records import Picture, Request


class SharedPrefixes(Stage):
    def send(self, batches: Batches) -> Batches:
        for batch in batches:
            prefixes = {call: _prefix(call.request) for call in batch if call.request.view}
            uses: Counter[str] = Counter()
            for call, prefix in prefixes.items():
                uses[prefix] += call.request.prompt.question_count
            for call, prefix in prefixes.items():
                if uses[prefix] > 1:  # Writing to a cache costs extra, so a prefix that is used once is not cached.
                    call.request = replace(call.request, shared=prefix)
            yield batch


def _prefix(request: Request) -> str:
    assert request.view is not None
    parts = (
        part if isinstance(part, str) else f"{part.time} {part.size}" if isinstance(part, Picture) else ""
        for part in request.prefix
    )
    return digest([request.prompt.system, request.view.clip, *parts])[:32]
