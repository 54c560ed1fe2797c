"""Make a run folder from the output files of the authors' scripts, so that it can be scored and audited."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from hsri_eval.api.rescoring import score
from hsri_eval.benchmarks.base import Dataset
from hsri_eval.benchmarks.hsri.benchmark import HSRI
from hsri_eval.benchmarks.hsri.published import NOTICE, find_task, read_published
from hsri_eval.config import listed, make_settings
from hsri_eval.engine.folder import RunFolder
from hsri_eval.engine.plan import Plan
from hsri_eval.engine.provenance import open_folder
from hsri_eval.engine.run import Run
from hsri_eval.errors import InputError
from hsri_eval.files import PathLike
from hsri_eval.files.digests import digest
from hsri_eval.records import Item, Prompt, Reply


class _Published(HSRI):
    prompts: dict[str, str]

    def prompt(self, item: Item) -> Prompt:
        return Prompt(self.prompts[item.id])


def import_results(
    files: PathLike | Sequence[PathLike], out: PathLike, *, task: str | None = None, **settings: Any
) -> Run:
    """As `hsri-eval import` does. The files are one model's, and `settings` are the extractor's flags."""
    paths = [Path(file) for file in listed(files)]
    if len({path.resolve() for path in paths}) < len(paths):
        raise InputError("A file is given twice, which would count its entries twice.")
    entries = [
        (replace(item, id=f"{number}/{item.id}"), prompt, reply)
        for number, path in enumerate(paths)
        for item, prompt, reply in read_published(path, find_task(path, task))
    ]
    name = paths[0].name + (f" and {len(paths) - 1} more" if len(paths) > 1 else "")
    chosen = make_settings(settings | {"benchmark": "hsri", "model": f"imported:{name}", "method": "generate"})
    benchmark, items = _Published(chosen), [item for item, _, _ in entries]
    benchmark.prompts = {item.id: prompt for item, prompt, _ in entries}
    folder = RunFolder(out)
    identity = {"replies": digest(reply for _, _, reply in entries)}
    open_folder(folder, Plan(chosen, benchmark, Dataset(items, notices=[NOTICE]), items), identity)
    saved = folder.replies()
    for item, _, reply in entries:
        if item.id not in saved:
            folder.add(Reply(reply, id=item.id))
    folder.journal.close()
    settings.pop("extractor", None)
    return score(out, chosen.extractor, **settings)
