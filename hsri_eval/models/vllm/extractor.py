"""A vLLM for extraction. It starts when the first reply needs it, which is after the model's own has gone."""

import threading
from pathlib import Path

from hsri_eval.errors import Halt, InputError
from hsri_eval.models.base import Workload
from hsri_eval.models.vllm.arguments import implied, overridden
from hsri_eval.models.vllm.checkpoint import Checkpoint
from hsri_eval.models.vllm.server import VllmServer
from hsri_eval.process.resources import own_gpus
from hsri_eval.spec.parts import Pace


class ExtractorServer:
    """It tries to start only once. Its log goes in `logs`, or else in a temporary folder."""

    def __init__(self, name: str, pace: Pace) -> None:
        self.logs: Path | None = None
        self.version = name
        self._name, self._pace = name, pace
        self._lock, self._stop = threading.Lock(), threading.Event()
        self._started: VllmServer | Exception | None = None

    def started(self) -> VllmServer:
        with self._lock:
            if self._started is None:
                try:
                    self._started = self._start()
                except (InputError, Halt) as error:
                    self._started = error
            if isinstance(self._started, Exception):
                raise self._started
            return self._started

    def close(self) -> None:
        self._stop.set()
        with self._lock:
            if isinstance(self._started, VllmServer):
                self._started.close()
            self._started = Halt("Stopped.")

    def _start(self) -> VllmServer:
        checkpoint, gpus, workload = Checkpoint(self._name), own_gpus(), Workload(logs=self.logs)
        if checkpoint.adapter:
            raise InputError(f"The extractor {self._name} has an adapter. Merge it into its base first.")
        self.version = "@".join([self._name, *checkpoint.identity().values()])
        arguments = overridden(implied(checkpoint, self.version, workload, len(gpus)), {})
        log_file = workload.log_file("vllm-extractor")
        return VllmServer(checkpoint.base, arguments, gpus, self._pace, self._stop, log_file, {})
