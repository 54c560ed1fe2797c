"""Videos of one colour, for tests in which only their length and size matter."""

import av
from PIL import Image


def write_video(path, frames, rate, size):
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", rate=rate, options={"preset": "ultrafast", "g": "4"})
        stream.width, stream.height = size
        frame = av.VideoFrame.from_image(Image.new("RGB", size, "teal")).reformat(format="yuv420p")
        for number in range(frames):
            frame.pts = number
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    return path
