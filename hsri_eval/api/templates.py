"""Write out a benchmark's template, to edit."""

from pathlib import Path

from hsri_eval.benchmarks.base import open_benchmark
from hsri_eval.benchmarks.prompting import words_its_own
from hsri_eval.errors import InputError
from hsri_eval.files.write import write_text
from hsri_eval.process.progress import log
from hsri_eval.spec.flat import Settings


def write_template(benchmark: str, out: Path) -> None:
    opened = open_benchmark(Settings(benchmark=benchmark))
    text = opened.prompt_template.text
    if out.is_file() and out.read_bytes() not in (b"", text.encode()):
        raise InputError(f"{out} exists, and may hold someone's work. Name another file, or remove it first.")
    write_text(out, text)
    if words_its_own(opened):
        log.info("%s words some prompts in Python. This template can take their place.", benchmark)
