"""The commands that work on data, videos and reply files, with no run."""

from pathlib import Path
from shlex import quote
from typing import TYPE_CHECKING, Annotated, Any, get_args

import typer

import hsri_eval
from hsri_eval.cli import flags
from hsri_eval.cli.flags import BenchmarkName, Config, Json, takes
from hsri_eval.cli.help import usage
from hsri_eval.cli.output import emit, say
from hsri_eval.errors import InputError
from hsri_eval.settings.parts import AUTHORS_FRAMES, DEFAULT_FRAMES, Decoder, SamplerKind, ViewSettings

if TYPE_CHECKING:
    from hsri_eval.api.preflight import DataCheck

OutFile = Annotated[Path, typer.Option(metavar="FILE", help="The file to write, as .jsonl or .csv.")]


def _as_in_a_run(name: str, metavar: str) -> Any:
    return typer.Option(metavar=metavar, help=ViewSettings.__dataclass_fields__[name].metadata["help"])


def _finish_check(found: "DataCheck", as_json: bool) -> None:
    from hsri_eval.cli.check_tables import check_tables

    emit(found, lambda: check_tables(found), as_json)
    raise typer.Exit(1 if found.problems else 0)


@usage("items hsri --data data/demo --out items.jsonl", "--out", "--data", "--tasks", "--limit")
@takes(flags.ITEMS)
def items(
    out: OutFile, benchmark: BenchmarkName = None, config: Config = None, as_json: Json = False, **settings: Any
) -> None:
    """Write a benchmark's items to a file, with their prompts and right answers."""
    from hsri_eval.api.exporting import write_items
    from hsri_eval.api.preflight import plan_data, summarise
    from hsri_eval.store.configs import gather

    plan = plan_data(gather(config, settings | {"benchmark": benchmark}))[0]
    write_items(plan, out)
    say(f"Wrote {len(plan.items):,} items to {out}.")
    _finish_check(summarise(plan), as_json)


@usage(
    "export hsri --data data/demo --split train --frames 2 --out chats",
    "--out",
    "--data",
    "--split",
    "--tasks",
    "--frames",
)
@takes(flags.ITEMS, without=["video", "repeats", "method"])
def export(
    out: Annotated[Path, typer.Option(metavar="DIR", help="A new folder for the chats and their frames.")],
    benchmark: BenchmarkName = None,
    config: Config = None,
    **settings: Any,
) -> None:
    """Write the items as chats for fine-tuning, with their frames and the right reply.

    It prints how to load the folder in TRL, ms-swift and LLaMA-Factory.
    """
    from hsri_eval.api.chat_files import TAGGED_FILE

    done = hsri_eval.export(benchmark, out, config=config, **settings)
    say(f"Wrote {done.chats:,} chats and {done.frames:,} frames to {out}.")
    say(f"With datasets or TRL: load_dataset({str(out)!r})")
    say(f"With ms-swift: ROOT_IMAGE_DIR={quote(str(out))} swift sft --dataset {quote(str(out / TAGGED_FILE))}")
    say(f"With LLaMA-Factory: --dataset_dir {quote(str(out))} --dataset chats")


@usage("prompt hsri --out mine.jinja", "--out")
def prompt(
    benchmark: Annotated[str, typer.Argument(metavar="BENCHMARK", help=flags.BENCHMARK_HELP)],
    out: Annotated[Path, typer.Option(metavar="FILE", help="The template file to write.")],
) -> None:
    """Write a benchmark's prompt to a template file, which you can edit and pass to --prompt."""
    from hsri_eval.api.preflight import write_template

    write_template(benchmark, out)
    say(f"Wrote {out}. Edit it, and pass it to a run with --prompt.")


@usage("check hsri --data data/demo --frames 2", "--data", "--footage", "--frames")
@takes(flags.ITEMS)
def check(benchmark: BenchmarkName = None, config: Config = None, as_json: Json = False, **settings: Any) -> None:
    """Check a benchmark's data and videos before a run, without a model.

    It reads every frame that a run would, and lists what is missing or left out. It exits with 1 if an item would fail.
    """
    _finish_check(hsri_eval.check_data(benchmark, config=config, **settings), as_json)


@usage("fetch hsri --model hf:Qwen/Qwen2.5-VL-7B-Instruct", "--model", "--data", "--frames")
@takes(flags.GRID)
def fetch(
    benchmark: BenchmarkName = None,
    config: Config = None,
    as_json: Json = False,
    of_a_run: Annotated[
        list[str] | None,
        typer.Option(
            "--out",
            "--label",
            "--shard",
            metavar="VALUE",
            help="These are ignored, so that you can give a run's flags unchanged.",
        ),
    ] = None,
    **settings: Any,
) -> None:
    """Download the data, frames and models that a run or sweep needs, so that it can run offline."""
    _finish_check(hsri_eval.fetch(benchmark, config=config, **settings), as_json)


@usage("extract data/replies/labelled.jsonl --extractor rules --out answers.jsonl", "--out", "--extractor")
@takes(flags.EXTRACTOR)
def extract(
    file: Annotated[
        Path,
        typer.Argument(
            metavar="FILE",
            help=(
                "A table of replies, such as JSON Lines, with the columns `id`, `question`, `options`, `multiple` "
                "and `reply`."
            ),
        ),
    ],
    out: OutFile,
    as_json: Json = False,
    **settings: Any,
) -> None:
    """Find the option that each reply chose, in a file of replies from anywhere.

    If the file has a column `expected`, it also prints how often the extractor agrees with that column.
    """
    from hsri_eval.report.table import Table, percent

    done = hsri_eval.extract_file(file, out, **settings)
    counts = {status: (count, done.replies) for status, count in done.statuses.items()}
    counts["settled by rule"] = (done.by_rule, done.replies)
    if done.labelled:
        counts |= {"agreement": (done.agree, done.labelled), "wrong option": (done.wrong_option, done.labelled)}
    rows = [[name, f"{count:,} of {total:,}", percent(count / total)] for name, (count, total) in counts.items()]
    emit(done, lambda: [Table(f"Extracted to {out}", ["", "replies", "percent"], rows)], as_json)
    raise typer.Exit(1 if "failed" in done.statuses else 0)


@usage(
    "frames data/demo/videos/D01_s001-001.mp4 --start 12 --end 20.5 --frames 8 --sheet --out frames",
    *("--out", "--start", "--end", "--frames", "--sheet"),
)
def frames(
    source: Annotated[Path, typer.Argument(metavar="VIDEO", help="A video file, or a folder of numbered PNG files.")],
    out: Annotated[
        Path, typer.Option(metavar="DIR", help="The folder for the frames, and for frames.json with their times.")
    ],
    start: Annotated[float, typer.Option(metavar="SECONDS", help="When the clip starts.")] = 0,
    end: Annotated[
        float | None, typer.Option(metavar="SECONDS", help="When the clip ends. Default: the end of the video.")
    ] = None,
    count: Annotated[
        int | None, typer.Option("--frames", metavar="N", help=f"How many frames to take. Default: {DEFAULT_FRAMES}.")
    ] = None,
    sampler: Annotated[
        SamplerKind | None,
        typer.Option(
            metavar="|".join(get_args(SamplerKind)),
            help="How frames are picked, as in a run. Default: uniform, or rate with --fps.",
        ),
    ] = None,
    base_frames: Annotated[int, _as_in_a_run("base_frames", "N")] = DEFAULT_FRAMES,
    fps: Annotated[
        float | None,
        typer.Option(metavar="RATE", help="Take this many frames for each second, in place of a fixed number."),
    ] = None,
    max_frames: Annotated[
        int | None,
        typer.Option(metavar="N", help="The most frames that --fps may take. They are spread evenly over the clip."),
    ] = None,
    max_side: Annotated[int | None, _as_in_a_run("max_side", "PIXELS")] = None,
    decoder: Annotated[Decoder, _as_in_a_run("decoder", "|".join(get_args(Decoder)))] = "pyav",
    framerate: Annotated[
        float,
        typer.Option(
            metavar="RATE",
            help="For a folder of pictures: a picture's time in seconds is its number divided by this rate.",
        ),
    ] = 15,
    sheet: Annotated[bool, typer.Option("--sheet", help="Also draw all the frames on one picture, sheet.png.")] = False,
) -> None:
    """Save the frames that a model would see of one clip."""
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


@usage("list")
def list_everything(as_json: Json = False) -> None:
    """List the benchmarks and the kinds of model, including those that other packages add."""
    from hsri_eval.report.table import Table
    from hsri_eval.settings.plugins import describe

    found = {"benchmarks": describe("benchmarks"), "models": describe("models")}
    tables = [Table(group.capitalize(), ["name", "about"], [*rows.items()], labels=2) for group, rows in found.items()]
    emit(found, lambda: tables, as_json)
