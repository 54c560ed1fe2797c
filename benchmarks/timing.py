"""Time a command, or one side of a comparison, in a process of its own."""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

# A process's peak memory starts at its parent's, so a small parent has to stand between.
LAUNCHER = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(used.ru_maxrss, used.ru_utime + used.ru_stime)
"""


def timed(*command: Any) -> dict[str, Any]:
    started = time.perf_counter()
    kilobytes, cpu = subprocess.check_output([sys.executable, "-c", LAUNCHER, *map(str, command)]).split()
    return {"whole": time.perf_counter() - started, "whole_cpu": float(cpu), "gb": int(kilobytes) / 2**20}


def command(*arguments: Any) -> dict[str, Any]:
    return timed(sys.executable, "-m", "hsri_eval", *arguments)


def side(name: str, python: str = sys.executable, /, **arguments: Any) -> dict[str, Any]:
    with tempfile.NamedTemporaryFile() as out:
        cost = timed(python, Path(__file__).with_name("sides.py"), name, json.dumps(arguments, default=str), out.name)
        return cost | json.loads(Path(out.name).read_text())
