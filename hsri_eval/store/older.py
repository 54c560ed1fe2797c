"""Read the run folders of formats 1 to 3 as if they were today's. No other module knows how they differ."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from hsri_eval.files.digests import digest
from hsri_eval.files.text import read_text
from hsri_eval.identity import identify
from hsri_eval.models.base import A_FOLDER, TILING_OFF
from hsri_eval.records import FOOTAGE_CHECK, Item, Note, Prompt, SavedReply, request_key
from hsri_eval.scorers.choice.rotation import ROTATED, may_change_meaning, rotations
from hsri_eval.settings.flat import Settings, names_in, parse_recorded
from hsri_eval.settings.options import ModelOptions
from hsri_eval.store.askings import reask_name
from hsri_eval.store.codec import SAVED_TEMPLATE

REVIEW = "review.json"
"""This file held one verdict for each item, without the reviewer's name."""
_RETIRED = ("follow_up",)
_SOURCES = {"replay": "file", "function": "function", "imported": "import"}
_GREEDY_AT_ZERO = ("hf", "vllm", "openai")
_FINGERPRINTS = ("code", "code or bound values")
_VIDEO_FRAMES = 64
_MOST_CHARACTERS_A_TOKEN = 4.6
_FEWEST_TOKENS_A_FRAME = 32


def settings_of(saved: Mapping[str, Any]) -> dict[str, Any]:
    """Without the settings that no longer exist, or the rate of 1 that used to be saved beside a count of frames."""
    unused = (*_RETIRED, *(["fps"] if _has_unused_rate(saved) else []))
    return {name: value for name, value in saved.items() if name not in unused}


def _has_unused_rate(saved: Mapping[str, Any]) -> bool:
    return "max_frames" not in saved and saved.get("sampler") != "rate"


def _identity_of(saved: dict[str, Any]) -> dict[str, Any]:
    """With the defaults of the settings that came later."""
    view = saved["view"]
    if "decoder" in view:
        view = {"lead_in": 0.0} | view | ({"fps": None} if _has_unused_rate(view) else {})
    return saved | {"view": view, "causes": {"interleave": False, "written": False} | saved["causes"]}


def is_follow_up(reply: SavedReply) -> bool:
    """Format 3 asked a model which option an undecided reply chose. That was a second try, so it no longer counts."""
    return (reply.asking or "").startswith("follow-up")


def run_record(record: dict[str, Any], folder: Path) -> dict[str, Any]:
    """A run.json of any format, as today's. Formats 1 and 2 had no identity, so it is built from what they had."""
    record = record | {"settings": settings_of(record["settings"])}
    if "grown_from" in record and "grown_with" not in record:
        # Up to format 3, growing replaced the versions that the run began with.
        record |= {"versions": {}, "grown_with": [record["versions"]]}
    if record["format"] > 2:
        return record | {"identity": _identity_of(record["identity"])}
    settings, data = parse_recorded(record["settings"]), record["data"]
    kind, _, name = settings.model.partition(":")
    source = record.get("source") or _SOURCES.get(kind, "model")
    if record["format"] == 1 and (source != "model" or kind == "baseline"):
        # Format 1 recorded every model's options, whether or not this one took them.
        settings = settings.but(**{option: getattr(Settings(), option) for option in names_in(ModelOptions)})
    pinned = {key: value for key, value in record["model"].items() if key not in (*_FINGERPRINTS, "tiling")}
    if pinned.get("adapter") == "none":
        pinned["adapter"] = None
    name = A_FOLDER if "files" in pinned else Path(name).name if source == "file" else name
    has_pictures = settings.sees_footage and not settings.video
    template = folder / SAVED_TEMPLATE
    identity = identify(
        settings,
        model={"model": f"{kind}:{name}", **pinned},
        version=min(data["task_versions"].values()),
        items=data["digest"],
        prompts=data["prompt_digest"],
        template=digest([read_text(template)]) if template.is_file() else None,
        data=None,
        delivery=[TILING_OFF] if has_pictures and "tiling" in record["model"] else [],
        is_greedy_at_zero=kind in _GREEDY_AT_ZERO,
    )
    # Large local weights were hashed from a sample of their bytes. That digest differs from today's, so such a run
    # cannot be continued.
    return record | {"source": source, "identity": asdict(identity)}


def tasks_have_rules(record: Mapping[str, Any]) -> bool:
    """Under format 1 a plug-in had no rule of its own, so its run opens where it is not installed."""
    return bool(record["format"] > 1)


def reply_row(row: dict[str, Any], first: SavedReply | None) -> dict[str, Any]:
    """The line after a re-ask held the first reply too, and counted its tokens. `first` is that first reply."""
    is_second = row.pop("first_reply", None) is not None or ("follow_up" in row and "error" in row)
    if not is_second or first is None:
        return row
    row.pop("follow_up", None)
    tokens = {name: row[name] - getattr(first, name) for name in ("input_tokens", "output_tokens")}
    return row | tokens | {"asking": reask_name(first)}


def with_thinning(reply: SavedReply) -> SavedReply:
    """Up to format 3, a raw clip that had as many frames as the cap counted as thinned."""
    return replace(reply, thinned_from=0) if reply.clip_frames == _VIDEO_FRAMES and not reply.thinned_from else reply


def answered(row: Mapping[str, Any], replies: Mapping[str, SavedReply]) -> str:
    """The key of the reply that an answer belongs to. The answer to a re-ask used to name only the item."""
    first = replies.get(key := request_key(row["id"], None, row.get("round")))
    asking = row.get("asking") or (reask_name(first) if first and first.follow_up else None)
    return request_key(row["id"], asking, row.get("round")) if asking else key


def imported(reply: SavedReply) -> SavedReply:
    """Format 1 kept a call that the authors' script marked as failed as if it were a reply."""
    if not (reply.reply or "").lstrip().startswith("[ERROR]"):
        return reply
    return SavedReply(id=reply.id, error=reply.reply, cause="imported", finish="error")


def controlled_item(item: Item) -> Item:
    """An item of the `rotated` control, which up to format 3 did not mark the items that it rotated.

    It also rotated options that refer to each other. Their gold is in doubt, which the mark None says.
    """
    if ROTATED in item.meta:
        return item
    return replace(item, meta={**item.meta, ROTATED: None if may_change_meaning(item) else rotations(item) > 1})


def frames_may_be_dropped(
    counted: Mapping[str, SavedReply | None], received: Collection[SavedReply], items: Iterable[tuple[Item, Prompt]]
) -> bool:
    """Whether a server counted too few tokens to have read the frames of any item. Early releases did not check."""
    shown = {
        name: reply for name, reply in counted.items() if reply and reply.model and reply.frames and reply.input_tokens
    }
    if not shown or any(reply.asking == FOOTAGE_CHECK for reply in received):
        return False
    return all(
        shown[item.id].input_tokens < _fewest_tokens(prompt, shown[item.id])
        for item, prompt in items
        if item.id in shown
    )


def _fewest_tokens(prompt: Prompt, reply: SavedReply) -> float:
    characters = len(prompt.setting) + len(prompt.text)
    return characters / _MOST_CHARACTERS_A_TOKEN + _FEWEST_TOKENS_A_FRAME * len(reply.frames or ())


def note(saved: str | Mapping[str, Any]) -> Note:
    """An attempt used to save each warning as a sentence."""
    return Note(*saved.partition(", such as ")[::2]) if isinstance(saved, str) else Note(**saved)


def verdicts(saved: Mapping[str, Mapping[str, Any]], checks: Mapping[str, int]) -> dict[str, dict[str, Any]]:
    """Format 1 did not tie a verdict to its reply."""
    return {name: {"check": checks.get(name), **verdict} for name, verdict in saved.items()}


def sweep_record(record: dict[str, Any]) -> dict[str, Any]:
    """Format 1 could vary nothing but the view."""
    varied = [name for name in record.get("varied", ()) if name not in _RETIRED]
    return {"skipped": {}} | record | {"varied": varied, "settings": settings_of(record["settings"])}
