"""Extract and score saved replies again, without the model."""

import threading
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path
from typing import Any

from hsri_eval.api.publishing import publish_sweep, write_run
from hsri_eval.api.reading import Source, folder_of, runs_in
from hsri_eval.engine.shards import Shard
from hsri_eval.errors import InputError
from hsri_eval.files import PathLike
from hsri_eval.scoring.answers import Extraction
from hsri_eval.scoring.extractors import NO_LLM
from hsri_eval.scoring.judges import llms_of
from hsri_eval.scoring.run import Run, load_run
from hsri_eval.settings.configs import override
from hsri_eval.settings.flat import REPORT, Settings, parse, parse_recorded
from hsri_eval.settings.parts import ExtractorSettings
from hsri_eval.settings.plugins import PREFIX, remember
from hsri_eval.store.configs import gather
from hsri_eval.sweeps.curves import Sweep
from hsri_eval.sweeps.folder import is_sweep, started_folders, varies_extractor


class _Extractions:
    """Keeps an LLM extractor loaded from one run to the next, until a run needs another LLM."""

    def __init__(self, cancel: threading.Event | None) -> None:
        self._cancel = cancel or threading.Event()
        self._open: dict[tuple[ExtractorSettings, ...], Extraction] = {}

    def of(self, settings: Settings) -> Extraction:
        llms = llms_of(settings)
        if llms not in self._open:
            if settings.extractor != "rules" or settings.judge:
                self.close()
            self._open[llms] = Extraction(settings, self._cancel, at_once=True)
        return self._open[llms]

    def close(self) -> None:
        while self._open:
            self._open.popitem()[1].close()


def score(
    path: Source,
    extractor: str | None = None,
    *,
    allow_failed: bool = False,
    cancel: threading.Event | None = None,
    **settings: Any,
) -> Run | Sweep:
    """Extract and score the replies in the folder of a run or a sweep again, with no call to the model.

    `settings` are the extractor's flags, and `report`. Without `extractor`, a run's latest one is used. `allow_failed`
    closes a run without its failed items.
    """
    for run in runs_in(path) if isinstance(path, Run | Sweep) else ():
        if run.settings.benchmark.startswith(PREFIX):
            remember(run.settings.benchmark, type(run.benchmark))  # A later object may have taken its name.
    folder, values = folder_of(path), gather(None, settings | {"extractor": extractor})
    if values.get("judge") and not any(run.has_written for run in runs_in(path)):
        raise InputError(
            f"{folder} has no written answers to judge. To ask a table's open questions, run it with --judge."
        )
    if not is_sweep(folder):
        return score_run(folder, values, allow_failed=allow_failed, cancel=cancel)
    if extractor and varies_extractor(folder):
        raise InputError(f"{folder} varies the extractor, so score its runs one by one.")
    with closing(_Extractions(cancel)) as extractions:
        for cell in started_folders(folder):
            _score_run(cell, values, allow_failed, extractions)
    return publish_sweep(Path(folder), Shard(0, 1), report=values.get(REPORT, True))


def score_run(
    path: PathLike, values: Mapping[str, Any], *, allow_failed: bool = False, cancel: threading.Event | None = None
) -> Run:
    with closing(_Extractions(cancel)) as extractions:
        return _score_run(path, values, allow_failed, extractions)


def _score_run(path: PathLike, values: Mapping[str, Any], allow_failed: bool, extractions: _Extractions) -> Run:
    run = load_run(path)
    latest = (
        {} if values.get("extractor") else run.answers.extractor_settings() or {"extractor": run.settings.extractor}
    )
    latest |= run.answers.judgements.settings if run.answers.judgements else {}
    parse(values)  # Refuses a bad flag, which `parse_recorded` would let through.
    chosen = parse_recorded(override(latest, values))
    if run.settings.method == "likelihood":
        chosen = chosen.but(**NO_LLM)
    if not run.has_written:
        chosen = chosen.but(judge=None)
    extraction = extractions.of(chosen)
    answers = run.folder.start_answers(chosen)
    items = [(outcome.item, run.prompts[outcome.item.id]) for outcome in run.outcomes]
    try:
        extraction.catch_up(run.benchmark, answers, [item for item, _ in items], run.folder.replies(), run.settings)
        extraction.finish()
    except BaseException:
        extraction.close()  # Its threads must stop before their journal closes.
        raise
    finally:
        answers.close()
    if allow_failed:
        outcomes = Run(run.folder, answers, items).outcomes
        if run.has_written and not answers.judgements:
            raise InputError(f"{path} has written answers and no judge, so it cannot be closed. Give --judge.")
        if pending := sum(outcome.status == "pending" for outcome in outcomes):
            raise InputError(
                f"{path} has {pending:,} items that were never tried, so it cannot be closed. Continue it."
            )
        run.folder.close_without([outcome for outcome in outcomes if outcome.status == "failed"], answers)
    scored = Run(run.folder, answers, items)
    write_run(scored, report=values.get(REPORT, True))
    return scored
