"""How a run differs from the protocol of a described benchmark's authors, in sentences for the methods."""

from collections.abc import Mapping

from hsri_eval.benchmarks.table import spans
from hsri_eval.benchmarks.table.description import Description, Protocol
from hsri_eval.benchmarks.table.faults import OPEN
from hsri_eval.settings.flat import Settings


def departures(
    description: Description, settings: Settings, left_out: Mapping[str, int], extraction: str, *, was_shown: bool
) -> list[str]:
    protocol = description.protocol or Protocol()
    sentences = _of_input(description, settings) if was_shown else []
    asked = [task.removesuffix(spans.SUFFIX) for task in settings.tasks or ()]
    if asked and (unasked := [task for task in description.tasks if task not in asked]):
        sentences.append(
            f"We left out {len(unasked)} of the benchmark's {len(description.tasks)} tasks, so our overall score is "
            "not comparable with the authors'."
        )
    if counts := [f"{reason} ({count:,})" for reason, count in left_out.items() if count]:
        sentences.append(f"We left out {' and '.join(counts)}.")
    if left_out.get(OPEN):
        sentences.append("The authors' score also covers the open questions, so ours is not comparable with it.")
    if protocol.extraction:
        sentences.append(f"The benchmark's authors {protocol.extraction}; we {_how_we_read(settings, extraction)}.")
    return [*sentences, *protocol.other]


def _of_input(description: Description, settings: Settings) -> list[str]:
    protocol = description.protocol or Protocol()
    sentences = _of_frames(protocol, settings)
    is_withheld = description.subtitles in (None, "hidden") or settings.control in ("no-transcript", "options-only")
    if protocol.subtitles and not is_withheld:
        sentences.append(f"The benchmark's authors {protocol.subtitles}; we showed all of a clip's subtitles.")
    if protocol.prompt:
        sentences.append(f"The benchmark's authors {protocol.prompt}; we used other wording.")
    elif description.protocol and (settings.prompt or settings.system or settings.cot):
        sentences.append("We changed the benchmark's prompt.")
    return [*sentences, *protocol.input]


def _how_we_read(settings: Settings, extractor: str) -> str:
    if settings.method == "likelihood":
        return "chose the option whose key was the most likely"
    return "used our own rules" if extractor in ("rules", "none") else f"used our own extractor, with {extractor}"


def _of_frames(protocol: Protocol, settings: Settings) -> list[str]:
    if not settings.sees_footage:
        return ["We showed no video."] if protocol.frames != 0 else []
    if settings.video:
        ours = "raw video"
    else:
        ours = f"{settings.frames} frames" if settings.frames else f"{settings.fps:g} frames a second"
    if protocol.sampling:
        return [f"The benchmark's authors {protocol.sampling}; we showed {ours}."]
    if protocol.frames not in (None, settings.frames):
        return [f"The benchmark's authors show {protocol.frames} frames; we showed {ours}."]
    return []
