"""Draw the scripted recordings into data/demo, in the release's layout: python data/demo_source/draw.py"""

from pathlib import Path

import av
import pyarrow as pa
import pyarrow.parquet as pq
import yaml
from PIL import Image, ImageDraw

from hsri_eval.benchmarks.hsri.names import ATTRIBUTES

HERE = Path(__file__).parent
OUT = HERE.parent / "demo"
RATE, SCENE_SECONDS, ROBOT_STARTS = 15, 10, 4
SHIRTS = ("#c0504d", "#4f81bd", "#6a9a45", "#8064a2", "#e08a2e", "#3a9ca6")
SKINS = ("#f1c7a5", "#a9714b", "#e0ac80", "#7a4b2e", "#f5d5bb", "#c68d62")


def draw(person: int, cue: str | None, second: float) -> Image.Image:
    image = Image.new("RGB", (320, 180), "#e9e4d8")
    pen = ImageDraw.Draw(image)
    pen.rectangle((4, 30, 44, 150), "#8a6a48")
    pen.rectangle((0, 150, 320, 180), "#b9a58a")
    cue = cue if second >= 2 else None
    x = 110 - (45 * (second - 2) if cue == "leave" else 0)
    pen.rounded_rectangle((x - 28, 92, x + 28, 170), 14, SHIRTS[person])
    pen.ellipse((x - 26, 36, x + 26, 94), "#3b2b20" if cue in ("away", "leave") else SKINS[person])
    if cue not in ("away", "leave"):
        pen.chord((x - 27, 34, x + 27, 76), 195, 345, "#3b2b20")
        for eye in (x - 4, x + 13):
            pen.ellipse((eye - 3, 58, eye + 3, 64), "black")
        if cue == "sad":
            pen.arc((x - 6, 76, x + 16, 92), 200, 340, "black", 2)
            pen.ellipse((x - 7, 66, x - 2, 74), "#4aa3ff")
        elif cue == "glad":
            pen.chord((x - 7, 66, x + 17, 86), 0, 180, "white", "black")
        else:
            pen.ellipse((x, 77, x + 11, 79 + 5 * (second < ROBOT_STARTS and int(second * 4) % 2)), "black")
    pen.rectangle((170, 132, 310, 140), "#6b4f32")
    pen.rectangle((232, 140, 246, 178), "#6b4f32")
    pen.polygon([(222, 132), (256, 132), (250, 96), (228, 96)], "white", "grey")
    pen.ellipse((212, 54, 266, 106), "white", "grey")
    pen.ellipse((215, 61, 253, 99), "black")
    radius = 6 + 3 * (ROBOT_STARTS <= second < 8 and int(second * 4) % 2)
    pen.ellipse((232 - radius, 80 - radius, 232 + radius, 80 + radius), "#9fe3ff")
    return image


def turn(speaker: str, second: int, text: str, timed_words: bool) -> str:
    time = f"(00:{second // 60:02}:{second % 60:02})"
    return (
        f"{speaker}:\n" + " ".join(f"{time} {w}" for w in text.split()) if timed_words else f"{speaker}: {time} {text}"
    )


def annotation(scene: dict[str, str], start: float, second_annotator: bool) -> str:
    about = scene["about"][0] if second_annotator else scene["about"]
    return repr(
        {
            "timestamp": {"start": start + 1 + 0.5 * second_annotator, "end": start + SCENE_SECONDS + 0.5},
            "error": "instead" in scene,
            "source": {"Verbal": scene.get("cue") not in ("away", "leave"), "Non-Verbal": "cue" in scene},
            "attribute": {name: key in about for key, name in ATTRIBUTES.items()},
            "rationale": scene["why"],
            "correction": scene.get("instead", ""),
        }
    )


def recording(person: int, name: str, scenes: list[dict[str, str]]) -> dict[str, object]:
    def frame(number: int) -> Image.Image:
        index = min(number // (RATE * SCENE_SECONDS), len(scenes) - 1)
        return draw(person, scenes[index].get("cue"), number / RATE - index * SCENE_SECONDS)

    numbers = range((len(scenes) * SCENE_SECONDS + 1) * RATE)
    # The last recording is a sparse frame folder, as in the release. The others are videos, as in a lab's own data.
    paths = {f"{name}/{number:04}.png": number for number in numbers[::13]} if person == len(SHIRTS) - 1 else {}
    (OUT / (name if paths else "videos")).mkdir(parents=True, exist_ok=True)
    for path, number in paths.items():
        frame(number).quantize(32).save(OUT / path, optimize=True)
    if not paths:
        with av.open(str(OUT / "videos" / f"{name}.mp4"), "w") as video:
            stream = video.add_stream("libx264", RATE, width=320, height=180, options={"crf": "26", "g": "75"})
            for number in numbers:
                video.mux(stream.encode(av.VideoFrame.from_image(frame(number))))
            video.mux(stream.encode())
    timed = [(index * SCENE_SECONDS, scene) for index, scene in enumerate(scenes)]
    lines = [
        turn(speaker, start + delay, scene[role], timed_words=person % 2 == 1)
        for start, scene in timed
        for speaker, role, delay in (("User A", "user", 0), ("AI Agent", "robot", ROBOT_STARTS))
    ]
    return {
        "ID": name,
        "transcript": "\n".join(lines),
        "Annotations_A": [annotation(scene, start, False) for start, scene in timed if "why" in scene],
        "Annotations_B": [annotation(scene, start, True) for start, scene in timed if "why" in scene],
        "Annotations_C": [],
        "framerate": float(RATE),
        "frame_paths": list(paths),
    }


if __name__ == "__main__":
    script = yaml.safe_load((HERE / "script.yaml").read_text(encoding="utf-8"))
    rows = [recording(person, name, scenes) for person, (name, scenes) in enumerate(script.items())]
    (OUT / "data").mkdir(exist_ok=True)
    pq.write_table(pa.Table.from_pylist(rows), OUT / "data" / "demo.parquet")
