"""The cores and the GPUs that this process was given. A launcher may have started others beside it."""

import os
import re
import shutil
import subprocess


def usable_cores() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    given = min(cores, launcher_number("SLURM_CPUS_PER_TASK") or cores)
    return max(1, given // (launcher_number("LOCAL_WORLD_SIZE") or 1))


def own_gpus() -> list[str]:
    """As CUDA_VISIBLE_DEVICES names them. Processes that see the same GPUs take equal parts."""
    gpus = _visible_gpus()
    rank, processes = _place_on_node()
    if not gpus:
        return []
    each = max(1, len(gpus) // processes)
    first = rank * each % len(gpus)
    return gpus[first : first + each]


def _visible_gpus() -> list[str]:
    if (named := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
        return [gpu.strip() for gpu in named.split(",") if gpu.strip() not in ("", "-1", "NoDevFiles")]
    if not shutil.which("nvidia-smi"):
        return []
    listing = subprocess.run(["nvidia-smi", "-L"], capture_output=True, text=True).stdout
    return re.findall(r"^GPU (\d+):", listing, re.MULTILINE)


def _place_on_node() -> tuple[int, int]:
    """This process's place among those that see the same GPUs, and their count."""
    if processes := launcher_number("LOCAL_WORLD_SIZE"):
        return launcher_number("LOCAL_RANK"), processes
    if "SLURM_GPUS_PER_TASK" in os.environ:
        return 0, 1
    # "2(x3),1" is three nodes with two tasks, and then a node with one.
    runs = re.findall(r"(\d+)(?:\(x(\d+)\))?", os.environ.get("SLURM_STEP_TASKS_PER_NODE", ""))
    tasks = [int(count) for count, nodes in runs for _ in range(int(nodes or 1))]
    node = launcher_number("SLURM_NODEID")
    return launcher_number("SLURM_LOCALID"), tasks[node] if node < len(tasks) else 1


def launcher_number(name: str, default: int = 0) -> int:
    """A variable that Slurm or torchrun sets."""
    value = os.environ.get(name, "")
    return int(value) if value.isdecimal() else default
