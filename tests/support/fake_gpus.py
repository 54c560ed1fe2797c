"""An nvidia-smi on the PATH that tells of GPUs which are not there."""

import os
import uuid


def install(monkeypatch, folder, count=8, gib=80, used=(), status=0):
    """`used` has the GiB that other programs hold on the first GPUs."""
    names = [f"GPU-{uuid.uuid4()}" for _ in range(count)]
    taken = [*used, *[0] * count]
    listing = "\n".join(f"GPU {index}: NVIDIA H100 (UUID: {name})" for index, name in enumerate(names))
    memory = "\n".join(f"{name}, {gib << 10}, {own << 10}" for name, own in zip(names, taken, strict=False))
    program = folder / "bin" / "nvidia-smi"
    program.parent.mkdir(exist_ok=True)
    program.write_text(f'#!/bin/sh\n[ "$1" = -L ] && echo "{listing}" || echo "{memory}"\nexit {status}\n')
    program.chmod(0o755)
    monkeypatch.setenv("PATH", os.pathsep.join([str(program.parent), os.environ["PATH"]]))
    for name in ("CUDA_VISIBLE_DEVICES", "LOCAL_RANK", "LOCAL_WORLD_SIZE", "SLURM_LOCALID"):
        monkeypatch.delenv(name, raising=False)
