"""What a dry run has in place of the model, the decoded frames and the run folder."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

from PIL import Image

from frame_sampling import Source, Window
from hsri_eval.engine.fitting import expected_size
from hsri_eval.engine.picking import Size
from hsri_eval.engine.plan import Plan
from hsri_eval.engine.provenance import make_record
from hsri_eval.engine.views import Shown, Views
from hsri_eval.models.base import Backend
from hsri_eval.records import Item, Picture, Reply, Request
from hsri_eval.settings.flat import Settings
from hsri_eval.store.folder import Replies, RunFolder


class InstantModel(Backend):
    """Gets the requests that `model` would get, and gives each an empty reply."""

    def __init__(self, model: Backend) -> None:
        super().__init__(model.name, model.settings)
        self.reads_prompts, self.least_cached, self.prices = model.reads_prompts, model.least_cached, model.prices
        self.concurrency = 1

    def reply(self, request: Request) -> Reply:
        return Reply("")


class BlankViews(Views):
    """Blank frames with the times and size of the real ones. Nothing is decoded or downloaded."""

    def __init__(self, plan: Plan) -> None:
        super().__init__(plan)
        self._blank = lru_cache(None)(lambda size: Image.new("1", size))
        self.sizes: dict[str, Size] = {}
        """The size of each recording that is shown as raw video."""

    def _size(self, source: Source) -> Size:
        return expected_size(self._plan.benchmark, source)

    def _pictures(self, footage: str, source: Source, times: Sequence[float], size: Size | None) -> list[Picture]:
        blank = self._blank(size or self._size(source))
        return [self._picture(footage, time, blank) for time in source.start_times(times)]

    def _as_video(self, item: Item, settings: Settings, source: Source, window: Window) -> Shown:
        self.sizes[item.footage] = self._size(source)
        return super()._as_video(item, settings, source, window)

    def frames_digest(self, footage: str, times: Sequence[float]) -> None:
        """No digest is made, since only a saved reply needs one."""


class MemoryFolder(RunFolder):
    """A run's record and replies as they would be, for a folder that may not exist."""

    def __init__(self, path: Path, plan: Plan, model: Backend, replies: Replies) -> None:
        super().__init__(path)
        self._plan, self._model, self._replies = plan, model, replies

    def record(self) -> dict[str, Any]:
        return make_record(self._plan, self._model)

    def replies(self) -> Replies:
        return self._replies
