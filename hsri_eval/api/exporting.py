"""Write a benchmark's items out as a run would ask them: to read, or as chats to train on."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from frame_sampling import FrameError
from hsri_eval.api.chat_files import Chat, Turn, write_chats
from hsri_eval.api.handouts import decoded_clip, new_folder, question_pictures
from hsri_eval.api.preflight import plan_data
from hsri_eval.benchmarks.objects import GivenBenchmark
from hsri_eval.benchmarks.prompting import as_shown, prompt_without_footage
from hsri_eval.engine.plan import Plan, by_unit
from hsri_eval.engine.views import Views, decoding_threads
from hsri_eval.errors import InputError
from hsri_eval.files import PathLike
from hsri_eval.files.digests import digest
from hsri_eval.files.write import scratch_beside, write_lines, write_rows
from hsri_eval.models.media import encode
from hsri_eval.process.ahead import ahead
from hsri_eval.process.progress import progress
from hsri_eval.records import Item, Picture, Prompt, Request
from hsri_eval.store.codec import item_row
from hsri_eval.store.configs import gather
from hsri_eval.store.exports import check_export
from hsri_eval.store.rounds import in_round, round_count
from hsri_eval.store.written import exporting


@dataclass(frozen=True)
class Export:
    path: Path
    chats: int
    frames: int


def _rotations(plan: Plan, item: Item, *, has_no_frame: bool) -> Iterator[tuple[int, Item, Prompt]]:
    """The item and its prompt in each order of the options. Further samples would only repeat the first."""
    for number in range(round_count(item, plan.settings) if plan.settings.circular else 1):
        prompt = plan.prompt_in_round(item, number)
        prompt = prompt_without_footage(plan.benchmark, prompt) if has_no_frame else prompt
        yield number, in_round(item, number, plan.settings), prompt


def write_items(plan: Plan, out: Path) -> None:
    check_export(out, *plan.settings.data, *plan.settings.task_files)
    views, is_csv = Views(plan), out.suffix.lower() == ".csv"

    def rows() -> Iterator[dict[str, Any]]:
        for item in plan.items:
            has_no_frame = False
            # The items can be written on a machine that lacks the footage.
            with suppress(FrameError):
                has_no_frame = bool(item.clip and plan.settings.sees_footage) and not views.times(item, plan.settings)
            for number, shown, prompt in _rotations(plan, item, has_no_frame=has_no_frame):
                row = _flat_row(shown, prompt) if is_csv else item_row(shown, prompt)
                yield row | ({"round": number} if number else {})

    with exporting(out) as scratch:
        if is_csv:
            write_rows(scratch, [*rows()])
        else:
            write_lines(scratch, rows())


def _flat_row(item: Item, prompt: Prompt) -> dict[str, Any]:
    """An item for a spreadsheet, with a column for each option and the whole prompt as text."""
    return {
        **{name: getattr(item, name) for name in ("id", "task", "group", "cluster", "footage", "question")},
        "start": item.clip and item.clip.start,
        "end": item.clip and item.clip.end,
        "gold": item.gold or (item.target if isinstance(item.target, str | None) else json.dumps(item.target)),
        **{f"option_{key}": text for key, text in item.options.items()},
        "prompt": as_shown(prompt, ""),
        **{f"meta_{name}": value for name, value in item.meta.items()},
    }


def export(
    benchmark: GivenBenchmark | None = None,
    out: PathLike | None = None,
    *,
    config: PathLike | None = None,
    **settings: Any,
) -> Export:
    """Write chats with their frames and the right reply, as `hsri-eval export` does."""
    if not out:
        raise InputError("Name the export's folder with --out.")
    out, (plan, *others) = Path(out), plan_data(gather(config, settings | {"benchmark": benchmark}))
    if others:
        raise InputError("An export has one setting of each kind, and this config is a sweep's. Give --frames N.")
    if plan.settings.video or plan.settings.method == "likelihood":
        raise InputError("An export holds frames and a reply in words, so it takes no --video or --method likelihood.")
    if plan.settings.clip_tokens:
        raise InputError("--clip-tokens counts by a model, and an export has none. Give --max-side.")
    if not all(item.gold for item in plan.items):
        raise InputError("This data has no answers among options, so there is no right reply to export.")
    with new_folder(out, plan.benchmark.export_notice) as scratch:
        chats, frames = _write_folder(plan, scratch)
    return Export(out, chats, frames)


def _write_folder(plan: Plan, root: Path) -> tuple[int, int]:
    """Returns the counts of chats and frames."""
    views, side, rows = Views(plan), plan.settings.split or "train", []
    (root / side).mkdir(parents=True)
    units = list(by_unit(plan.items).values())
    if plan.settings.sees_footage:
        views.announce_downloads((first, plan.settings) for first, *_ in units if first.clip)

    def chats(items: list[Item]) -> list[Chat]:
        sees, view, names = bool(items[0].clip) and plan.settings.sees_footage, None, []
        if sees:
            shown = decoded_clip(views, items[0], plan.settings)
            view = shown.view
            names = [_save_picture(root / side, shown.footage, picture) for picture in view.pictures] if view else []
        made = []
        for item in items:
            pictures = question_pictures(views, item, plan.settings)
            all_names = names + [_save_picture(root / side, picture.key, picture) for picture in pictures]
            for _, rotated, prompt in _rotations(plan, item, has_no_frame=sees and not view):
                request = Request(item.id, prompt, rotated.options, item.multiple, view, pictures=pictures)
                made.append(Chat(item.id, item.task, _turns(plan, rotated, request), all_names))
        return made

    with progress("Exporting", len(units)) as advance:
        for unit_rows in ahead(chats, units, 2 * decoding_threads(), decoding_threads()):
            rows += unit_rows
            advance(1)
    write_chats(root, side, rows)
    return len(rows), len({name for chat in rows for name in chat.pictures})


def _save_picture(folder: Path, footage: str, picture: Picture) -> str:
    """The library would take a word such as "test" in a file's name for a split, so the name is a digest."""
    name = f"{digest([footage])[:12]}-{picture.time:010.3f}.png"
    if not (folder / name).exists():
        scratch = scratch_beside(folder / name)
        scratch.write_bytes(encode(picture, "png")[1])
        scratch.replace(folder / name)
    return name


def _turns(plan: Plan, item: Item, request: Request) -> list[Turn]:
    messages = request.messages
    turns = [Turn(turn.role, [part if isinstance(part, str) else None for part in turn.parts]) for turn in messages]
    return [*turns, Turn("assistant", [("Answer: " if plan.settings.cot else "") + ", ".join(item.gold)])]
