"""Write the scripted recordings into data/lab, as a lab would keep them: python data/demo_source/lab.py"""

import csv
import json

import av
import pysubs2
import yaml
from draw import HERE, ROBOT_STARTS, SCENE_SECONDS, draw

from hsri_eval.benchmarks.hsri.names import ATTRIBUTES, MARK_COLUMNS

OUT = HERE.parent / "lab"
RATE = 2
Scenes = list[dict[str, str]]


def write_video(name: str, person: int, scenes: Scenes) -> None:
    with av.open(str(OUT / f"{name}.mp4"), "w") as video:
        stream = video.add_stream("libx264", RATE, width=160, height=90, options={"crf": "30", "g": "20"})
        for number in range((len(scenes) * SCENE_SECONDS + 5) * RATE):
            index = min(number // (RATE * SCENE_SECONDS), len(scenes) - 1)
            image = draw(person, scenes[index].get("cue"), number / RATE - index * SCENE_SECONDS)
            video.mux(stream.encode(av.VideoFrame.from_image(image.resize((160, 90)))))
        video.mux(stream.encode())


def write_transcript(name: str, form: str, scenes: Scenes) -> None:
    cues = [
        (index * SCENE_SECONDS + delay, speaker, scene[role])
        for index, scene in enumerate(scenes)
        for speaker, role, delay in (("Participant", "user", 0), ("Jibo", "robot", ROBOT_STARTS))
    ]
    if form == "json":
        segments = [{"start": at, "end": at + 3.5, "text": f" {text}", "speaker": who} for at, who, text in cues]
        content = json.dumps({"segments": segments, "language": "en"}, indent=1) + "\n"
    else:
        line = "<v {}>{}" if form == "vtt" else "{}: {}"
        subtitles = pysubs2.SSAFile()
        subtitles += [pysubs2.SSAEvent(at * 1000, at * 1000 + 3500, line.format(who, text)) for at, who, text in cues]
        content = subtitles.to_string(form)
    (OUT / f"{name}.{form}").write_text(content, encoding="utf-8")


def mark(name: str, start: int, scene: dict[str, str], annotator: str) -> list[str]:
    is_second = annotator == "B"
    times = (start + 1 + 0.5 * is_second, start + SCENE_SECONDS + 0.5)
    about = "; ".join(ATTRIBUTES[key] for key in (scene["about"][0] if is_second else scene["about"]))
    source = "non-verbal" if scene.get("cue") in ("away", "leave") else "both" if "cue" in scene else "verbal"
    clocks = [f"0:{time // 60:02.0f}:{time % 60:04.1f}" for time in times]
    error = "yes" if "instead" in scene else "no"
    return [name, annotator, *clocks, error, about, scene["why"], scene.get("instead", ""), source]


if __name__ == "__main__":
    OUT.mkdir(exist_ok=True)
    rows = [[*MARK_COLUMNS, "source", "participant"]]
    for index, scenes in enumerate(yaml.safe_load((HERE / "script.yaml").read_text(encoding="utf-8")).values()):
        name, person = f"session{index + 1}", index % 5
        write_video(name, person, scenes)
        write_transcript(name, ("json", "srt", "vtt")[index % 3], scenes)
        rows += [
            [*mark(name, number * SCENE_SECONDS, scene, annotator), f"P{person + 1}"]
            for annotator in "AB"
            for number, scene in enumerate(scenes)
            if "why" in scene
        ]
    with (OUT / "annotations.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows(rows)
