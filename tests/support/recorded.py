"""Stand-ins for `hf:` models, extractors and judges, which give back what the real ones once replied.

The manual's commands name real models, and it shows their real output. With these, the tests run those commands in
seconds. A request that is not on record fails, unless `may_record` lets the real model answer it.
"""

import hashlib
import json
from dataclasses import asdict
from functools import cache
from pathlib import Path

from openai.types.chat import ChatCompletion

from hsri_eval.engine import resolve
from hsri_eval.errors import InputError
from hsri_eval.models.base import Backend
from hsri_eval.records import Reply
from hsri_eval.scoring.extractors import _InProcess
from hsri_eval.settings.options import TransformersOptions

KEPT_FIELDS = ("reply", "finish", "input_tokens", "output_tokens")


class Recording:
    def __init__(self, path, may_record):
        self.path, self.may_record = path, may_record
        lines = path.read_text(encoding="utf-8").splitlines() if path.exists() else []
        self.replies = dict(map(json.loads, lines))

    def lacks(self, key):
        if key not in self.replies and not self.may_record:
            raise InputError(f"{self.path.name} has no reply to a request. Run `make record-docs`.")
        return key not in self.replies

    def add(self, key, reply):
        self.replies[key] = reply
        with self.path.open("a", encoding="utf-8") as file:
            file.write(json.dumps([key, reply]) + "\n")


def key_of(*parts):
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:16]


def model_from(recording):
    class Recorded(Backend):
        Options = TransformersOptions
        takes = frozenset({"images"})
        repeats_its_samples = decodes_by_request = True
        _real = None

        def _key(self, request):
            shown = [
                [part if isinstance(part, str) else [request.view.clip, round(part.time, 2)] for part in message.parts]
                for message in request.messages
            ]
            adapter = Path(self.options.adapter or "").name
            return key_of(self.name, adapter, self._decoding(request).new_tokens, shown)

        def _record(self, requests):
            from hsri_eval.models.hf.model import TransformersModel

            if not self._real:
                self._real = TransformersModel(self.name, self.settings)
                self._real.workload = self.workload
                self._real.load()

            def keep(request, reply):
                assert not reply.error, reply.error
                recording.add(self._key(request), {name: getattr(reply, name) for name in KEPT_FIELDS})

            self._real.answer([requests], keep)

        def answer(self, batches, deliver):
            for batch in batches:
                if missing := [request for request in batch if recording.lacks(self._key(request))]:
                    self._record(missing)
                for request in batch:
                    deliver(request, Reply(**recording.replies[self._key(request)]))

    return Recorded


def play_back(monkeypatch, path, may_record=False):
    recording = Recording(path, may_record)
    recorded, load_class, start = model_from(recording), resolve.load_class, _InProcess._start

    def start_recorded(extractor):
        start_real = cache(lambda: start(extractor))

        def complete(case, **request):
            key = key_of(extractor._name, asdict(case))
            if recording.lacks(key):
                recording.add(key, start_real()(case=case, **request).model_dump(exclude_none=True))
            return ChatCompletion(**recording.replies[key])

        return complete

    monkeypatch.setattr(
        resolve, "load_class", lambda group, name: recorded if name == "hf" else load_class(group, name)
    )
    monkeypatch.setattr(_InProcess, "_start", start_recorded)
