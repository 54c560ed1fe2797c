"""A `vllm serve` of our own: find it, start it, wait for it, and say why it ended."""

import os
import re
import secrets
import shlex
import shutil
import socket
import sys
import threading
import time
from pathlib import Path
from typing import Any

import openai

from hsri_eval.errors import Halt, InputError
from hsri_eval.models.openai_server import Server
from hsri_eval.models.server_errors import LONGEST_MESSAGE, Crashed, Transient
from hsri_eval.models.vllm.arguments import Arguments, as_flags
from hsri_eval.process.child import Child
from hsri_eval.process.progress import clock, log
from hsri_eval.spec.parts import Pace

MADE_BY_MAKE = Path(sys.prefix, "vllm", "bin", "vllm")
SECONDS_BETWEEN_LINES = 15.0
SECONDS_TO_DIE = 3.0
_POLL_SECONDS = 0.2
_HOST = "127.0.0.1"
_ERROR = re.compile(r"\b[\w.]*(Error|Exception): .*|\berror: .*")
_ONLY_POINTS_ABOVE = re.compile(r"root cause|EngineDeadError|Cache miss")
_COLOUR = re.compile(r"\x1b\[[\d;]*m")
# With these, vLLM's workers would take themselves for processes of our launcher's.
_LAUNCHERS = re.compile(r"(LOCAL_|GROUP_|ROLE_)?(RANK|WORLD_SIZE)|MASTER_(ADDR|PORT)|TORCHELASTIC_\w+|VLLM_PORT")


def find_command(given: str | None) -> list[str]:
    if not given:
        if not MADE_BY_MAKE.is_file():
            raise InputError(
                "vllm: needs vLLM, in an environment of its own. In the checkout, run: make vllm\n"
                "Or name one that you have, with --vllm COMMAND."
            )
        return [str(MADE_BY_MAKE)]
    try:
        program, *arguments = [given] if os.path.isfile(given) else shlex.split(given)  # noqa: PTH113
    except ValueError:
        raise InputError(f"--vllm {given!r} is not a command.") from None
    if not (found := shutil.which(os.path.expanduser(program))):  # noqa: PTH111
        raise InputError(f"--vllm: there is no program {program}. To install vLLM, run in the checkout: make vllm")
    return [found, *arguments]


class VllmServer(Server):
    """It is ready once it is built. `notes` gets what the run folder should know of it, even if it cannot start."""

    def __init__(
        self,
        model: str,
        arguments: Arguments,
        gpus: list[str],
        pace: Pace,
        stop: threading.Event,
        log_file: Path,
        notes: dict[str, Any],
    ) -> None:
        command = [*find_command(pace.vllm), "serve", model, *as_flags(arguments)]
        notes |= {"command": command, "gpus": gpus, "log": str(log_file)}
        self._log_file, key = log_file, secrets.token_urlsafe(32)
        self.crash: str | None = None
        with socket.socket() as reserved:
            # While we hold the port it is given to no one else, and Linux still lets vLLM listen on it.
            reserved.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            reserved.bind((_HOST, 0))
            port = reserved.getsockname()[1]
            if sys.platform != "linux":
                reserved.close()
            self._origin = f"http://{_HOST}:{port}"
            super().__init__(f"{self._origin}/v1", None, "", pace, stop, own_key=key)
            log.info("Starting vLLM for %s. Its log is %s.", model, log_file)
            self._child = Child([*command, f"--host={_HOST}", f"--port={port}"], _environment(key, gpus), log_file, key)
            try:
                notes["version"] = self._wait_until_ready(stop)
            except BaseException:
                self.close()
                raise
        self.opening_lines = list(self._child.lines)
        self._child.lines.clear()

    def close(self) -> None:
        self._child.stop()
        self._client.close()

    def post(self, route: str, **body: Any) -> Any:
        """For vLLM's own routes, outside /v1."""
        try:
            return self._client.post(self._origin + route, body=body, cast_to=object)
        except openai.APIConnectionError:
            raise Halt(self._why_it_ended("stopped answering")) from None

    def _wait_until_ready(self, stop: threading.Event) -> str:
        started = spoke = time.monotonic()
        while not self._child.ended.wait(_POLL_SECONDS):
            if stop.is_set():
                raise Halt("Stopped.")
            try:
                about: Any = self._client.get(f"{self._origin}/version", cast_to=object, options={"timeout": 2.0})
            except openai.APIError:
                if (now := time.monotonic()) - spoke >= SECONDS_BETWEEN_LINES:
                    spoke = now
                    log.info("Waiting for vLLM, %s so far. %s", clock(now - started), self._last_lines(1)[:200])
                continue
            log.info("vLLM %s is ready after %s.", about["version"], clock(time.monotonic() - started))
            return str(about["version"])
        if stop.is_set():
            raise Halt("Stopped.")
        raise InputError(self._why_it_ended("could not start"))

    def _send(self, request: dict[str, Any]) -> Any:
        try:
            return super()._send(request)
        except Crashed:
            self._child.ended.wait(SECONDS_TO_DIE)
            self.crash = self._why_it_ended("crashed")
            raise Crashed("server", self.crash) from None
        except Transient:
            if self._child.ended.wait(SECONDS_TO_DIE):
                raise Halt(self._why_it_ended("died")) from None
            raise

    def _last_lines(self, count: int) -> str:
        return _COLOUR.sub("", " ".join(list(self._child.lines)[-count:]))

    def _why_it_ended(self, what: str) -> str:
        errors = [found[0] for line in list(self._child.lines) if (found := _ERROR.search(_COLOUR.sub("", line)))]
        causes = [error for error in errors if not _ONLY_POINTS_ABOVE.search(error)]
        cause = f"{causes[-1][:LONGEST_MESSAGE]} {self._last_lines(1)}" if causes else self._last_lines(2)
        return (
            f"vLLM {what}: {cause[: 2 * LONGEST_MESSAGE]}\n"
            f"Its log is {self._log_file}. Every finished reply is saved, and the same command continues."
        )


def _environment(key: str, gpus: list[str]) -> dict[str, str]:
    environment = {name: value for name, value in os.environ.items() if not _LAUNCHERS.fullmatch(name)}
    importable = [str(Path(__file__).with_name("inside")), *filter(None, [os.environ.get("PYTHONPATH")])]
    environment |= {
        "VLLM_API_KEY": key,
        "VLLM_NO_USAGE_STATS": "1",
        "DO_NOT_TRACK": "1",
        "VLLM_HOST_IP": _HOST,
        "PYTHONPATH": os.pathsep.join(importable),
        "PYTHONUNBUFFERED": "1",
    }
    if gpus:
        environment["CUDA_VISIBLE_DEVICES"] = ",".join(gpus)
    return environment
