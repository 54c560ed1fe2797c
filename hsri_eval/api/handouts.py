"""What an export and a form share. Each is a new folder of what a run would show, written whole or not at all."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from frame_sampling import FrameError
from hsri_eval.engine.views import Shown, Views
from hsri_eval.errors import InputError
from hsri_eval.files.write import scratch_beside, write_text
from hsri_eval.process.progress import log
from hsri_eval.records import Item, Picture
from hsri_eval.settings.flat import Settings


@contextmanager
def new_folder(out: Path, notice: str) -> Iterator[Path]:
    """Yield a temporary folder, which becomes `out` if the block raises no error."""
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise InputError(f"{out} exists, and may hold someone's work. Name a new folder, or remove it first.")
    scratch = scratch_beside(out.absolute())
    try:
        yield scratch
        if notice:
            write_text(scratch / "NOTICE.txt", notice + "\n")
            log.warning("%s: %s", out, notice)
        scratch.replace(out)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def decoded_clip(views: Views, item: Item, settings: Settings) -> Shown:
    [shown] = views.show(item, [settings])
    try:
        if isinstance(shown, FrameError):
            raise shown
        if shown.view:
            shown.view.decode()
    except FrameError as error:
        listing = "`hsri-eval check`, with the same flags but --out, lists all such footage."
        raise InputError(f"{error} Nothing was written. {listing}") from None
    return shown


def question_pictures(views: Views, item: Item, settings: Settings) -> tuple[Picture, ...]:
    try:
        return views.question_pictures(item, settings)
    except FrameError as error:
        raise InputError(f"{error} Nothing was written.") from None
