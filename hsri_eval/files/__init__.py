from pathlib import Path

PathLike = str | Path
