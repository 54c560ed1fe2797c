"""The commands that work on data, videos and reply files, with no run."""

from pathlib import Path
from shlex import quote
from typing import TYPE_CHECKING, Annotated, Any

import typer

import hsri_eval
from hsri_eval.cli import flags
from hsri_eval.cli.flags import BenchmarkName, Config, Json, takes
from hsri_eval.cli.output import emit, say
from hsri_eval.errors import InputError
from hsri_eval.settings.parts import AUTHORS_FRAMES, DEFAULT_FRAMES, Decoder, SamplerKind

if TYPE_CHECKING:
    from hsri_eval.api.preflight import DataCheck

OutFile = Annotated[Path, typer.Option(metavar="FILE", help="The file to write.")]


def _finish_check(found: "DataCheck", as_json: bool) -> None:
    from hsri_eval.cli.check_tables import check_tables

    emit(found, lambda: check_tables(found), as_json)
    raise typer.Exit(1 if found.problems else 0)


@takes(flags.ITEMS)
def items(
    out: OutFile, benchmark: BenchmarkName = None, config: Config = None, as_json: Json = False, **settings: Any
) -> None:
    """Write out a benchmark's questions, with their prompts and gold."""
    from hsri_eval.api.exporting import write_items
    from hsri_eval.api.preflight import plan_data, summarise
    from hsri_eval.store.configs import gather

    plan = plan_data(gather(config, settings | {"benchmark": benchmark}))[0]
    write_items(plan, out)
    say(f"Wrote {len(plan.items):,} items to {out}.")
    _finish_check(summarise(plan), as_json)


@takes(flags.ITEMS, without=["video", "repeats", "method"])
def export(
    out: Annotated[Path, typer.Option(metavar="DIR", help="A new folder.")],
    benchmark: BenchmarkName = None,
    config: Config = None,
    **settings: Any,
) -> None:
    """Write the items as chats to train on, with their frames and the right reply."""
    from hsri_eval.api.chat_files import TAGGED_FILE

    done = hsri_eval.export(benchmark, out, config=config, **settings)
    say(f"Wrote {done.chats:,} chats and {done.frames:,} frames to {out}.")
    say(f"With datasets or TRL: load_dataset({str(out)!r})")
    say(f"With ms-swift: ROOT_IMAGE_DIR={quote(str(out))} swift sft --dataset {quote(str(out / TAGGED_FILE))}")
    say(f"With LLaMA-Factory: --dataset_dir {quote(str(out))} --dataset chats")


def prompt(
    benchmark: Annotated[str, typer.Argument(help="hsri, table, or another that `list` shows.")],
    out: Annotated[Path, typer.Option(metavar="FILE", help="The file to write.")],
) -> None:
    """Write out a benchmark's prompt as a template, to edit and pass to --prompt."""
    from hsri_eval.api.preflight import write_template

    write_template(benchmark, out)
    say(f"Wrote {out}. Edit it, and pass it to a run with --prompt.")


@takes(flags.ITEMS)
def check(benchmark: BenchmarkName = None, config: Config = None, as_json: Json = False, **settings: Any) -> None:
    """Read a dataset and its footage without a model, and list what is missing or left out."""
    _finish_check(hsri_eval.check_data(benchmark, config=config, **settings), as_json)


@takes(flags.GRID)
def fetch(
    benchmark: BenchmarkName = None,
    config: Config = None,
    as_json: Json = False,
    of_a_run: Annotated[
        list[str] | None, typer.Option("--out", "--label", "--shard", help="Ignored, so that a run's flags serve.")
    ] = None,
    **settings: Any,
) -> None:
    """Download the data, frames and models of a run or sweep, for compute nodes with no network."""
    _finish_check(hsri_eval.fetch(benchmark, config=config, **settings), as_json)


@takes(flags.EXTRACTOR)
def extract(
    file: Annotated[Path, typer.Argument(help="Lines of id, question, options, multiple and reply.")],
    out: OutFile,
    as_json: Json = False,
    **settings: Any,
) -> None:
    """Turn any file of replies into options. Where it has `expected`, print the agreement."""
    from hsri_eval.report.table import Table, percent

    done = hsri_eval.extract_file(file, out, **settings)
    counts = {status: (count, done.replies) for status, count in done.statuses.items()}
    counts["settled by rule"] = (done.by_rule, done.replies)
    if done.labelled:
        counts |= {"agreement": (done.agree, done.labelled), "wrong option": (done.wrong_option, done.labelled)}
    rows = [[name, f"{count:,} of {total:,}", percent(count / total)] for name, (count, total) in counts.items()]
    emit(done, lambda: [Table(f"Extracted to {out}", ["", "replies", "percent"], rows)], as_json)
    raise typer.Exit(1 if "failed" in done.statuses else 0)


def frames(
    source: Annotated[Path, typer.Argument(help="A video file, or a folder of numbered PNG files.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where 000.png, 001.png, ... and frames.json go.")],
    start: Annotated[float, typer.Option(help="Seconds.")] = 0.0,
    end: Annotated[float | None, typer.Option(help="Seconds. Default: the end of the source.")] = None,
    count: Annotated[int | None, typer.Option("--frames", help=f"Default: {DEFAULT_FRAMES}.")] = None,
    sampler: Annotated[SamplerKind | None, typer.Option(help="Default: uniform, or rate with --fps.")] = None,
    base_frames: Annotated[int, typer.Option(help="The count at which nested frames are uniform.")] = DEFAULT_FRAMES,
    fps: Annotated[float | None, typer.Option(help="Frames a second, in place of a count.")] = None,
    max_frames: Annotated[int | None, typer.Option(help="Thin a rate evenly to this many frames.")] = None,
    max_side: Annotated[int | None, typer.Option(help="Shrink frames to this longest side.")] = None,
    decoder: Decoder = "pyav",
    framerate: Annotated[float, typer.Option(help="For a folder: frame numbers a second.")] = 15.0,
    sheet: Annotated[bool, typer.Option("--sheet", help="Draw sheet.png too.")] = False,
) -> None:
    """Save the frames that a model would be shown of a window."""
    import frame_sampling
    from hsri_eval.store.exports import check_export
    from hsri_eval.store.written import exporting, is_ours

    sheet_path = out / "sheet.png"
    if sheet:
        check_export(sheet_path)
    sampler = sampler or ("uniform" if fps is None else "rate")
    misplaced = count if sampler == "rate" else fps or max_frames
    if misplaced is not None:
        raise InputError("Give a rate, with --fps and --max-frames, or a count, with --frames and its --sampler.")
    if count is None:
        count = AUTHORS_FRAMES if sampler == "authors" else DEFAULT_FRAMES
    try:
        cap = frame_sampling.MAX_FRAMES if max_frames is None else max_frames
        rule = frame_sampling.Sampler(sampler, count, base_frames, 1.0 if fps is None else fps, cap)
    except frame_sampling.FrameError as error:
        raise InputError(f"{source}: {error}.") from None
    try:
        with frame_sampling.open_source(source, decoder=decoder, max_side=max_side, framerate=framerate) as opened:
            found = frame_sampling.sample(opened, start, end, rule)
        frame_sampling.save_frames(found, out)
        # An earlier sheet of ours would show other frames than those beside it.
        if sheet or (sheet_path.is_file() and is_ours(sheet_path)):
            with exporting(sheet_path) as scratch:
                frame_sampling.contact_sheet(found.frames).save(scratch)
    except frame_sampling.FrameError as error:
        raise InputError(str(error)) from None
    cut = f" The window was cut at the end, {found.window.end:g} s." if found.window.cut else ""
    at_rate = rule.count_at_rate(found.window.start, found.window.end)
    thinned = f" They were thinned from {at_rate:,}." if sampler == "rate" and at_rate > cap else ""
    say(f"Wrote {len(found.frames)} frames to {out}.{thinned}{cut}")


def list_everything(as_json: Json = False) -> None:
    """List the benchmarks and the kinds of model, with those that other packages add."""
    from hsri_eval.report.table import Table
    from hsri_eval.settings.plugins import describe

    found = {"benchmarks": describe("benchmarks"), "models": describe("models")}
    tables = [Table(group.capitalize(), ["name", "about"], [*rows.items()], labels=2) for group, rows in found.items()]
    emit(found, lambda: tables, as_json)
